"""Graded pairs, and several labels or targets for a row."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import spearmanr
from support import numeric_gradient

import nearfar as nf
from nearfar import evaluation
from nearfar.base.resources import SERIAL
from nearfar.learners.ratingmetric import GradeLoss
from nearfar.pairwise.softmax import SoftNeighborLoss
from nearfar.supervision.grading import pairs_from_ratings, quadruplets_from_ratings


def rated(seed=0, n=400, count=300):
    """Grades from 1 to 5 that follow the distance in 3 of 15 columns."""
    rng = np.random.default_rng(seed)
    X, pairs = rng.normal(size=(n, 15)), rng.integers(n, size=(count, 2))
    true = np.linalg.norm(X[pairs[:, 0], :3] - X[pairs[:, 1], :3], axis=1)
    return X, nf.Ratings(pairs, 5 - np.digitize(true, [1.4, 1.9, 2.4, 3]), n_samples=n), true


def agreement(learner):
    X, ratings, true = rated(1, count=2000)
    return spearmanr(learner.metric_.distance(*X[ratings.indices.T]), true)[0]


def test_spearman_is_scipys_with_ties_and_weights(rng):
    X, ratings, _ = rated()
    X, times = X[:, :2].round(), rng.integers(3, size=300)
    distances = np.linalg.norm(np.subtract(*X[ratings.indices.T]), axis=1)
    weighted = nf.Ratings(ratings.indices, ratings.scores, n_samples=400, weights=times)
    expected = spearmanr(-distances.repeat(times), ratings.scores.repeat(times))[0]
    assert evaluation.spearman(X, weighted) == pytest.approx(expected)


@pytest.mark.parametrize("normalize", [False, True])
def test_the_grade_loss_is_a_correlation_with_the_right_gradient(normalize, rng):
    X, ratings, _ = rated(n=30, count=40)
    loss = GradeLoss(X, ratings.indices, ratings.scores, np.full(40, 1 / 40), normalize, SERIAL)
    factor = rng.normal(size=(3, 15))
    distances = nf.Metric(factor, normalize=normalize).distance(*X[ratings.indices.T])
    assert loss(factor)[0] == pytest.approx(1 + np.corrcoef(distances, ratings.scores)[0, 1], 1e-3)
    expected = numeric_gradient(lambda each: loss(each)[0], factor)
    np.testing.assert_allclose(loss(factor)[1], expected, atol=1e-7)


@pytest.mark.parametrize("method", [nf.AutoMetric, nf.RatingMetric, nf.LSML, nf.ITML, nf.LLML])
def test_ratings_recover_the_true_distance(method):
    X, ratings, _ = rated()
    assert agreement(method().fit(X, constraints=ratings)) > 0.75  # plain distance has 0.4


def test_the_grades_scale_plays_no_part():
    X, ratings, _ = rated()
    other = nf.Ratings(ratings.indices, 20 * ratings.scores - 7, n_samples=400)
    first, second = (nf.RatingMetric().fit(X, each).components_ for each in (ratings, other))
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_autometric_keeps_the_gain_from_quadruplets_that_share_their_pairs(rng):
    X, ratings, true = rated()
    drawn = rng.integers(300, size=(2000, 2))
    drawn = np.take_along_axis(drawn, np.argsort(true[drawn], axis=1), axis=1)
    given = nf.Quadruplets(ratings.indices[drawn].reshape(-1, 4), n_samples=400)
    best = max(agreement(nf.LSML(regularization=r).fit(X, given)) for r in (0.3, 0.03, 0.003))
    assert agreement(nf.AutoMetric().fit(X, given)) > max(best - 0.1, 0.75)


@pytest.mark.parametrize("grades", [[1, 2, 3, 4, 5, 6], [1, 1, 1, 1, 1, 5], [0, 5, 5, 5, 5, 5]])
def test_conversions_never_reverse_an_order(grades):
    ratings = nf.Ratings(np.arange(12).reshape(6, 2), grades, n_samples=12)
    near, far = ratings.scores[quadruplets_from_ratings(ratings).indices[:, [0, 2]].T // 2]
    assert (near > far).all()
    pairs = pairs_from_ratings(ratings)
    kept = ratings.scores[pairs.indices[:, 0] // 2]
    assert kept[pairs.similar].min() > kept[~pairs.similar].max()


@pytest.mark.parametrize(
    ("scores", "message"),
    [([1, None], "pair 1 has"), (["a", "b"], "numbers"), ([1], "shape"), ([3, 3], "same score")],
)
def test_bad_grades_are_named(scores, message):
    with pytest.raises(ValueError, match=message):
        nf.RatingMetric().fit(np.eye(3), nf.Ratings([[0, 1], [1, 2]], scores, n_samples=3))


def several(binary, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 12))
    Y = X[:, :3] @ [[1, 0, 1, 0], [0, 1, 1, 0], [0, 0, -1, 1]]
    return X, Y > 0.3 if binary else Y * [1, 1000, 0.001, 1]


@pytest.mark.parametrize("of_pick", [False, True])
def test_the_loss_of_several_targets_matches_a_naive_one(of_pick, rng):
    X, Y, factor = rng.normal(size=(40, 4)), rng.normal(size=(40, 3)), rng.normal(size=(2, 4))

    def naive(each):
        squares = nf.Metric(each).pairwise(X, squared=True) + np.diag(np.full(40, np.inf))
        chances, misses = softmax(-squares, axis=1), np.sum((Y[:, None] - Y) ** 2, axis=2) / 2
        return np.sum(chances * misses if of_pick else (chances @ Y - Y) ** 2) / 40

    value, gradient = SoftNeighborLoss(X, Y, of_pick, SERIAL)(factor)
    assert value == pytest.approx(naive(factor))
    np.testing.assert_allclose(gradient, numeric_gradient(naive, factor), atol=1e-7)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("method", [nf.AutoMetric, nf.MLKR, nf.NCA, nf.LSML, nf.LLML])
def test_several_labels_or_targets_bring_like_rows_together(method, binary):
    (X, Y), (X_new, Y_new) = several(binary), several(binary, 1)
    Y, score = Y.astype(float), evaluation.label_overlap if binary else evaluation.knn_r2
    Y[:10], Y[10:20, 0] = np.nan, np.nan
    assert score(method().fit(X, Y).transform(X_new), Y_new) > score(X_new, Y_new) + 0.1


def test_compare_takes_several_labels_and_a_method_for_classes_refuses_them():
    X, Y = several(True)
    found = evaluation.compare({"MLKR": nf.MLKR()}, X, Y)
    assert (found.scoring, found.results["MLKR"]["better"]) == ("label_overlap", True)
    with pytest.raises(ValueError, match="LFDA cannot learn from a y of several columns"):
        nf.LFDA().fit(X, Y)


def test_a_marker_for_no_label_holds_in_a_matrix():
    X, Y = several(True)
    marked, missing = (np.where(np.arange(300)[:, None] < 99, each, Y) for each in (-1, np.nan))
    expected = nf.NCA().fit(X, missing).components_
    np.testing.assert_array_equal(nf.NCA(unlabeled=-1).fit(X, marked).components_, expected)
    with pytest.raises(ValueError, match="only 0 and 1"):
        nf.AutoMetric(target="classes").fit(X, marked)
