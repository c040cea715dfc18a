"""LRMLMR's rank and held-out accuracy along its penalty."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

from nearfar.base.arrays import Floats, Integers, Rows
from nearfar.base.parameters import COUNT, check
from nearfar.base.warning import DataWarning, DegenerateWarning
from nearfar.fitting.inputs import read_whole
from nearfar.learners.lrmlmr import LRMLMR
from nearfar.metric import Metric, read_quietly
from nearfar.scoring.criterion import Criterion
from nearfar.scoring.folds import Fold
from nearfar.scoring.validation import Trial, Validation
from nearfar.supervision import Constraints
from nearfar.supervision.labels import read_labels
from nearfar.supervision.reading import one_for_each_row


@dataclass(frozen=True)
class RankPath:
    """What :func:`rank_path` found, from the largest penalty to the smallest.

    Attributes
    ----------
    rank_penalties : ndarray of shape (n_penalties,)
    ranks : ndarray of shape (n_penalties,)
        The rank of the metric fitted on all rows.
    accuracies : ndarray of shape (n_penalties,)
        The mean held-out nearest-neighbour accuracy.
    standard_errors : ndarray of shape (n_penalties,)
        Of that mean, over the folds.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_iris
    >>> path = nf.evaluation.rank_path(nf.LRMLMR(), *load_iris(return_X_y=True))
    >>> int(path.ranks[0])
    1
    """

    rank_penalties: Floats
    ranks: Integers
    accuracies: Floats
    standard_errors: Floats


def rank_path(
    learner: LRMLMR,
    X: Rows,
    y: Any,
    *,
    constraints: Constraints | None = None,
    rank_penalties: ArrayLike | None = None,
    n_folds: int = 5,
    n_neighbors: int = 1,
) -> RankPath:
    """The rank and held-out accuracy of LRMLMR along `rank_penalty`, each fit starting warm.

    Parameters
    ----------
    learner : LRMLMR
        Supplies every other parameter, and is left as it is.
    X : array-like of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
        Class labels. Unlabeled rows are in the training rows of every fold.
    constraints : Triplets or Pairs, optional
        Learn from these, and use `y` only to score.
    rank_penalties : array-like, optional
        By default 12 values, from just below the one that makes the metric zero to a thousandth of
        that. They hold for a fit on all rows; a fold scales them by its share of the triplets.
    n_folds : int, default=5
    n_neighbors : int, default=1
        For the vote that scores.

    Returns
    -------
    RankPath

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> path = nf.evaluation.rank_path(nf.LRMLMR(), X, y)
    >>> penalty = path.rank_penalties[path.accuracies.argmax()]
    >>> nf.LRMLMR(rank_penalty=penalty).fit(X, y).rank_ < 13
    True
    """
    if not isinstance(learner, LRMLMR):
        raise TypeError(f"rank_path needs an LRMLMR; got {type(learner).__name__}.")
    check("n_neighbors", n_neighbors, COUNT)
    rows = read_whole(X, learner.encoder)
    labels = one_for_each_row(read_labels(y, learner.unlabeled), len(rows))
    labels.require_enough()
    template = clone(learner).set_params(warm_start=True)

    def fit(model: LRMLMR, subset: Integers, penalty: float | str) -> LRMLMR:
        inside = None if constraints is None else constraints[subset]
        with warnings.catch_warnings():
            if len(subset) < len(rows):
                warnings.simplefilter("ignore", DataWarning)
            warnings.simplefilter("ignore", DegenerateWarning)  # a zero metric shows as rank 0
            model.set_params(rank_penalty=penalty)
            return model.fit(rows[subset], labels[subset] if inside is None else inside)

    everything = np.arange(len(rows))
    whole = fit(clone(template), everything, "auto")
    penalties = _penalties(rank_penalties, vars(whole)["_largest_rank_penalty"])
    ranks = np.array([fit(whole, everything, penalty).rank_ for penalty in penalties])

    known, splitter = labels.labeled, StratifiedKFold(n_folds, shuffle=True, random_state=0)
    held_out = [known[part] for _, part in splitter.split(known, labels.codes[known])]
    folds = [(np.setdiff1d(everything, part), part) for part in held_out]
    models = [fit(clone(template), training, "auto") for training, _ in folds]

    def step(penalty: float, fold: int, training: Integers) -> Metric:
        share = vars(models[fold])["_n_triplets_used"] / vars(whole)["_n_triplets_used"]
        return fit(models[fold], training, share * penalty).metric_

    trials = [Trial(str(penalty), partial(step, penalty)) for penalty in penalties]
    criterion = Criterion("knn_accuracy", labels, n_neighbors)

    def score(metric: Metric, fold: Fold) -> Floats:
        return criterion.scores(
            lambda numbers: metric.transform(read_quietly(metric, rows[numbers])), fold
        )

    Validation(folds, score).run(trials)
    table = np.column_stack([trial.fold_scores for trial in trials])
    return RankPath(penalties, ranks, table.mean(axis=0), table.std(axis=0, ddof=1) / n_folds**0.5)


def _penalties(given: ArrayLike | None, largest: float) -> Floats:
    if given is not None:
        return np.unique(np.asarray(given, dtype=float))[::-1]
    if largest <= 0:
        raise ValueError(
            "The metric is zero at every rank_penalty. Lower manifold_weight and similarity_weight."
        )
    return largest * np.geomspace(0.8, 1e-3, 12)
