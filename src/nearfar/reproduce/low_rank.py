"""The protocol behind Table I of Zhong, Huang and Liu."""

from typing import Any

import numpy as np
from sklearn.base import clone

from nearfar.base.arrays import Floats, Integers
from nearfar.learners.covariance import Covariance
from nearfar.learners.itml import ITML
from nearfar.learners.lmnn import LMNN
from nearfar.learners.lrmlmr import LRMLMR
from nearfar.learners.sml import SML
from nearfar.reproduce.low_rank_report import ALTERNATING, NO_MANIFOLD, PUBLISHED, report
from nearfar.reproduce.results import Row
from nearfar.reproduce.study import Data, Study, filled, on_one_thread
from nearfar.supervision import Labels, Triplets
from nearfar.supervision.drawing import ClassSampler

TRAINING_TRIPLETS, TEST_TRIPLETS, FOLDS = 1500, 1000, 3
GRID = (0.001, 0.01, 0.1, 1, 10)
Setting = dict[str, float]
# Rows and their triplets, for training and then for scoring.
Split = tuple[Floats, Triplets, Floats, Triplets]

_LRMLMR = LRMLMR(rank_penalty=1)
TUNED: dict[str, tuple[Any, list[Setting]]] = {
    "LMNN": (LMNN(regularization=1e-4), [{"push_weight": w} for w in (0.1, 0.3, 0.5, 0.7, 0.9)]),
    "ITML": (ITML(), [{"slack_weight": gamma} for gamma in GRID]),
    "SML": (SML(), [{"regularization": gamma} for gamma in GRID]),
    "LRMLMR": (
        _LRMLMR,
        [{"similarity_weight": a, "manifold_weight": b} for a in GRID for b in GRID],
    ),
    NO_MANIFOLD: (_LRMLMR, [{"similarity_weight": a, "manifold_weight": 0} for a in GRID]),
}


def has_triplets(y: Integers) -> bool:
    return len(np.unique(y)) > 1  # an anchor may be its own near row


def draw_triplets(y: Integers, count: int, rng: np.random.Generator) -> Triplets:
    return Triplets(ClassSampler(Labels(y), rng).triplets(count), n_samples=len(y))


def make_split(X: Floats, y: Integers, held_out: Integers, rng: np.random.Generator) -> Split:
    kept = np.setdiff1d(np.arange(len(y)), held_out)
    training = draw_triplets(y[kept], TRAINING_TRIPLETS, rng)
    return X[kept], training, X[held_out], draw_triplets(y[held_out], TEST_TRIPLETS, rng)


def shuffled_parts(y: Integers, cuts: Any, rng: np.random.Generator) -> list[Integers]:
    """Split the rows at random, again and again until each part admits a triplet."""
    while True:
        parts: list[Integers] = np.array_split(rng.permutation(len(y)), cuts)
        if all(has_triplets(y[part]) for part in parts):
            return parts


def accuracy(components: Floats, X: Floats, triplets: Triplets, tie: float) -> float:
    """The share of triplets in the right order, where a tie scores `tie`."""
    anchor, near, far = X[triplets.indices.T]
    close, distant = (np.sum(((anchor - other) @ components.T) ** 2, 1) for other in (near, far))
    return float(np.mean(np.where(np.isclose(close, distant, 1e-9, 0), tie, close < distant)))


def choose(learner: Any, settings: list[Setting], folds: list[Split]) -> Setting:
    """By cross-validation. A tie scores half here, or the zero metric would always win."""
    scores = np.zeros(len(settings))
    for X, triplets, X_held_out, held_out in folds:
        model = clone(learner).set_params(warm_start=True, tol=0.01)
        for place, setting in enumerate(settings):
            model.set_params(**setting).fit(X, constraints=triplets)
            scores[place] += accuracy(model.components_, X_held_out, held_out, tie=0.5)
    return settings[int(scores.argmax())]


def run(data: Data, rng: np.random.Generator) -> list[Row]:
    X, y = data
    kept, test = shuffled_parts(y, [round(0.85 * len(y))], rng)
    X = filled(X, kept)
    X = 2 * (X - X.min(axis=0)) / np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1) - 1
    X_train, triplets, X_test, test_triplets = make_split(X, y, test, rng)
    folds = [make_split(X[kept], y[kept], p, rng) for p in shuffled_parts(y[kept], FOLDS, rng)]

    def row(method: str, components: Floats, **more: Any) -> Row:
        # By the paper's rule alone, the zero metric would be perfect.
        score = accuracy(components, X_test, test_triplets, tie=1 if components.any() else 0.5)
        rank = int(np.linalg.matrix_rank(components, rtol=1e-6))
        return {"method": method, "accuracy": score, "rank": rank, **more}

    def fitted_row(method: str, learner: Any, setting: Setting) -> Row:
        model = clone(learner).set_params(**setting).fit(X_train, constraints=triplets)
        more: Row = {"converged": model.converged_, **setting}
        if isinstance(model, LRMLMR):
            more["neighbors_used"] = model.reconstruction_weights_.nnz / len(X_train)
        return row(method, model.components_, **more)

    rows = [
        row("Euclidean", np.eye(X.shape[1])),
        row("InvCov", Covariance(scale=None).fit(X_train).components_),
    ]
    for method, (template, settings) in TUNED.items():
        learner = on_one_thread(template).set_params(scale=None)
        setting = choose(learner, settings, folds)
        rows.append(fitted_row(method, learner, setting))
        if method == "LRMLMR":
            rows.append(
                fitted_row(ALTERNATING, learner.set_params(manifold="alternating"), setting)
            )
    return rows


STUDY = Study(tuple(PUBLISHED), run, report)
