"""AutoMetric from pairs, ratings and several labels; and LLML's threshold."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
from common import load, print_header, print_row, run_parts, small_sets, standardised
from scipy.stats import spearmanr
from sklearn.cluster import KMeans
from sklearn.cross_decomposition import PLSRegression
from sklearn.metrics import adjusted_rand_score, f1_score, precision_recall_curve
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import nearfar as nf

SINGLES = "ITML", "LSML", "LLML", "SHLML", "MMC", "SDML", "RCA"


def random_pairs(y: np.ndarray, count: int, rng: np.random.Generator, half: bool) -> nf.Pairs:
    """Of different rows, with both kinds among them. If `half`, as many of each."""
    while True:
        drawn = rng.integers(len(y), size=(100 * count, 2))
        drawn = drawn[drawn[:, 0] != drawn[:, 1]]
        same = y[drawn[:, 0]] == y[drawn[:, 1]]
        if half:
            drawn = np.vstack([drawn[same][: count // 2], drawn[~same][: count // 2]])
        pairs = nf.Pairs(drawn[:count], np.equal(*y[drawn[:count].T]), n_samples=len(y))
        if 0 < pairs.similar.sum() < count:
            return pairs


def clusters(folder: Path) -> None:
    names = "AutoMetric", *SINGLES
    print_header("Pairs", "Plain", *names)
    warnings.simplefilter("ignore")  # so few pairs may join identical rows
    for count in 20, 100:
        scores = []
        for name in "iris", "wine", "thyroid", "dermatology", "ecoli":
            X, y = load(folder, name)
            X, means = scale(X), KMeans(y.max() + 1, n_init=10, random_state=0)
            for draw in range(10):
                pairs = random_pairs(y, count, np.random.default_rng(draw), half=False)
                mapped = [X, *(getattr(nf, each)().fit_transform(X, pairs) for each in names)]
                scores.append([adjusted_rand_score(y, means.fit_predict(Z)) for Z in mapped])
        print_row(count, *(f"{score:.3f}" for score in np.mean(scores, axis=0)))


def decisions(folder: Path) -> None:
    print_header("Set", "F1", "With hindsight", "Brier score", "Mean probability")
    rows, rng = {}, np.random.default_rng(0)
    for name in small_sets(folder):
        X, y = load(folder, name)
        if len(X) < 200:
            continue
        X, X_new, y, y_new = standardised(*train_test_split(X, y, test_size=0.3, random_state=0))
        learner = nf.AutoMetric().fit(X, random_pairs(y, 1000, rng, half=True))
        new = random_pairs(y_new, 4000, rng, half=True)
        (A, B), same = X_new[new.indices.T], new.similar
        precision, recall, _ = precision_recall_curve(same, -learner.metric_.distance(A, B))
        best = np.max(2 * precision * recall / (precision + recall + 1e-12))
        chances = learner.predict_pairs_proba(A, B)
        own = f1_score(same, learner.predict_pairs(A, B))
        rows[name] = own, best, np.mean((chances - same) ** 2), chances.mean()
        print_row(name, *(f"{value:.3f}" for value in rows[name]))
    print_row("mean", *(f"{value:.3f}" for value in np.mean(list(rows.values()), axis=0)))


def ratings(folder: Path) -> None:
    data = np.load(folder / "search" / "stsb_minilm.npz")
    X, count = np.vstack([data["A_train"], data["B_train"]]), len(data["s_train"])
    rated = nf.Ratings(np.arange(2 * count).reshape(2, -1).T, data["s_train"], n_samples=len(X))
    A, B = data["A_test"].astype(float), data["B_test"].astype(float)
    cosines = np.sum(A * B, axis=1) / np.linalg.norm(A, axis=1) / np.linalg.norm(B, axis=1)
    learned = -nf.AutoMetric().fit(X, rated).metric_.distance(A, B)
    print_header("STS benchmark", "Raw cosine", "AutoMetric")
    print_row(
        "Spearman", *(f"{100 * spearmanr(s, data['s_test'])[0]:.1f}" for s in (cosines, learned))
    )


def several_labels(folder: Path) -> None:
    """Eight labels, each decided by a random direction in 6 of 26 columns, and some noise."""
    scores = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1600, 26))
        Y = 1 * (X[:, :6] @ rng.normal(size=(6, 8)) + 0.5 * rng.normal(size=(1600, 8)) > 1)
        (old, new), (Y_old, Y_new) = np.split(X, [800]), np.split(Y, [800])
        sets = np.unique(Y_old, axis=0, return_inverse=True)[1].ravel().astype(str)
        partial = [PLSRegression(k).fit(old, Y_old).transform for k in range(2, 9)]
        learned = [nf.AutoMetric().fit(old, y).transform for y in (sets, Y_old)]
        found = [
            nf.evaluation.label_overlap(transform(new), Y_new, transform(old), Y_old)
            for transform in (np.asarray, *partial, *learned)
        ]
        scores.append([found[0], max(found[1:-2]), *found[-2:]])
    print_header("Labels shared", "Plain", "PLS at its best width", "Sets as classes", "AutoMetric")
    print_row("mean of 3", *(f"{score:.3f}" for score in np.mean(scores, axis=0)))


def thresholds(folder: Path) -> None:
    """From pairs of Banking77's training rows, on pairs of its test rows; half of each similar."""
    archive, rng = np.load(folder / "large" / "banking77_minilm.npz"), np.random.default_rng(5)
    new = random_pairs(archive["y_test"], 6000, rng, half=True)
    A, B = archive["X_test"][new.indices.T]
    print_header("Accuracy on new pairs", "The fitted c", "Saved threshold", "Best threshold")
    for count in 100, 200, 400, 1000:
        pairs = random_pairs(archive["y_train"], count, rng, half=True)
        learner = nf.LLML().fit(archive["X_train"], constraints=pairs)
        with tempfile.TemporaryDirectory() as scratch:
            learner.metric_.save(path := Path(scratch, "metric.npz"))
            saved = nf.load(path)
        squares = saved.distance(A, B, squared=True)
        cuts = learner._uncut_threshold, saved.squared_threshold, *squares
        own, chosen, *others = (np.mean((squares < cut) == new.similar) for cut in cuts)
        print_row(f"{count:,} pairs", *(f"{each:.3f}" for each in (own, chosen, max(others))))


if __name__ == "__main__":
    run_parts(
        __doc__,
        {
            "clusters": clusters,
            "decisions": decisions,
            "thresholds": thresholds,
            "ratings": ratings,
            "labels": several_labels,
        },
    )
