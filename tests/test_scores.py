"""The scores against naive versions that try every order of tied rows."""

from collections import Counter
from functools import partial
from itertools import groupby, permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics import (
    accuracy_score,
    balanced_accuracy_score,
    f1_score,
    get_scorer,
    make_scorer,
    r2_score,
    roc_auc_score,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from support import base_data, random_pairs, random_triplets

import nearfar as nf
from nearfar import evaluation

ROWS = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2)), min_size=3, max_size=7)


def orders(position, others):
    """The labels of the other rows, nearest first, in every order that ties allow."""
    by_distance = sorted((abs(place - position), label) for place, label in others)
    ties = [[label for _, label in tied] for _, tied in groupby(by_distance, lambda row: row[0])]
    return [np.concatenate(order) for order in product(*map(permutations, ties))]


def average_precision(hits):
    return sum(hits[: i + 1].mean() for i in range(hits.sum()) if hits[i]) / hits.sum()


def naive_scores(queries, k):
    scores = {name: [] for name in ("precision_at_1", "precision_at_k", "recall_at_k", "map_at_r")}
    scores["knn_accuracy"] = []
    for (position, label), others in queries:
        ranked = orders(position, others)
        hits = [order == label for order in ranked]
        scores["precision_at_1"].append(np.mean([h[0] for h in hits]))
        scores["precision_at_k"].append(np.mean([h[:k].mean() for h in hits]))
        scores["recall_at_k"].append(np.mean([h[:k].any() for h in hits]))
        if hits[0].any():
            scores["map_at_r"].append(np.mean([average_precision(h) for h in hits]))
        votes = Counter(vote for order in ranked for vote in order[:k])
        leaders = [vote for vote in votes if votes[vote] == max(votes.values())]
        scores["knn_accuracy"].append((label in leaders) / len(leaders))
    return scores


def arrays(rows):
    return [[0.1 * place + 1000] for place, _ in rows], ["xyz"[label] for _, label in rows]


@pytest.mark.filterwarnings("ignore:No query's class")
@given(ROWS, st.none() | ROWS, st.integers(1, 4))
def test_neighbor_scores(rows, reference, k):
    queries = [(row, reference or rows[:i] + rows[i + 1 :]) for i, row in enumerate(rows)]
    arguments = (*arrays(rows), *(arrays(reference) if reference else ()))
    for name, expected in naive_scores(queries, k).items():
        options = {} if name in ("precision_at_1", "map_at_r") else {"k": k}
        if expected:
            assert getattr(evaluation, name)(*arguments, **options) == pytest.approx(
                np.mean(expected)
            )
        else:
            with pytest.raises(ValueError, match="undefined"):
                evaluation.map_at_r(*arguments)


def test_across_tiles_against_scikit_learn():
    (A, a), (B, b) = base_data(700), base_data(500, seed=1)
    a, b = a > 0, b > 0
    expected = KNeighborsClassifier(5).fit(B, b).score(A, a)
    assert evaluation.knn_accuracy(A, a, B, b, k=5) == pytest.approx(expected)
    predicted = KNeighborsRegressor(3).fit(A, A[:, 1]).predict(None)
    assert evaluation.knn_r2(A, A[:, 1]) == pytest.approx(r2_score(A[:, 1], predicted))


def test_pair_and_triplet_scores_count_a_tie_as_half(rng):
    X, y = base_data()
    X, weights = np.round(X), rng.random(300)
    pairs, triplets = (
        random_pairs(y, 300, weights=weights),
        random_triplets(y, 300, weights=weights),
    )
    A, B = X[pairs.indices.T]
    expected = roc_auc_score(pairs.similar, -np.sum((A - B) ** 2, axis=1), sample_weight=weights)
    assert evaluation.pair_auc(0.1 * X, pairs) == pytest.approx(expected)
    anchor, near, far = X[triplets.indices.T]
    margins = np.sum((anchor - far) ** 2 - (anchor - near) ** 2, axis=1)
    assert (margins == 0).any()
    expected = np.average((margins > 0) + (margins == 0) / 2, weights=weights)
    assert evaluation.triplet_accuracy(0.1 * X, triplets) == pytest.approx(expected)
    assert evaluation.pair_auc(0 * X, y) == evaluation.triplet_accuracy(0 * X, y) == 0.5


def test_unlabeled_rows_are_left_out():
    X, y = base_data()
    partial = np.where(np.arange(120) % 4, y, np.nan)
    known = ~np.isnan(partial)
    assert evaluation.map_at_r(X, partial) == pytest.approx(evaluation.map_at_r(X[known], y[known]))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda X, y: evaluation.map_at_r(X, y[:5]), "120 rows"),
        (lambda X, y: evaluation.map_at_r(X, y, X), "both"),
        (lambda X, y: evaluation.map_at_r(X, y, X[:, :2], y), "columns"),
        (lambda X, y: evaluation.map_at_r(X, random_pairs(y, 9)), "needs y"),
        (lambda X, y: evaluation.knn_accuracy(X, y, k=0), "k must be"),
        (lambda X, y: evaluation.scorer("f1"), "name must be"),
        (lambda X, y: nf.AutoMetric(scoring="f1").fit(X, y), "scoring must be"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(*base_data())


def test_one_far_cell_leaves_the_other_rows_their_neighbours():
    X, y = base_data()
    X[5, 2] = 9_999_999_999
    nearest = (cdist(X, X) + np.diag(np.full(120, np.inf))).argmin(axis=1)
    assert evaluation.precision_at_1(X, y) == pytest.approx(np.mean(y[nearest] == y), abs=1 / 120)
    assert evaluation.precision_at_1(X, y) > 0.85


@pytest.mark.parametrize("use", [evaluation.knn_accuracy, partial(nf.plot.confused_classes, None)])
def test_labels_of_another_type_on_the_two_sides_are_pointed_out(use):
    X, y = base_data()
    with pytest.warns(UserWarning, match="No query's class is among the reference rows.*'0'"):
        use(X, y.astype(str), X, y)


@pytest.mark.parametrize(
    "rows", [[[1e15, 0], [1e15, 1], [1e15, 5], [1e15, 6]], [[0], [1e-200], [1], [1]]]
)
def test_a_huge_or_tiny_column_makes_no_ties(rows):
    assert evaluation.precision_at_1(rows, list("aabb")) == 1


def test_scores_for_rare_classes_against_scikit_learn():
    (A, a), (B, b) = base_data(300), base_data(500, seed=1)
    a, b = np.where(np.arange(300) < 200, a % 2, a), np.where(np.arange(500) < 400, b % 2, b)
    shares = KNeighborsClassifier(10).fit(B, b).predict_proba(A)
    assert evaluation.roc_auc(A, a, B, b) == pytest.approx(
        roc_auc_score(a, shares, multi_class="ovr")
    )
    brier = np.mean(np.sum((shares - np.eye(3)[a]) ** 2, axis=1))
    assert evaluation.neg_brier_score(A, a, B, b) == pytest.approx(-brier)
    expected = balanced_accuracy_score(a, KNeighborsClassifier(1).fit(B, b).predict(A))
    assert evaluation.balanced_accuracy(A, a, B, b, k=1) == pytest.approx(expected)


@pytest.mark.parametrize(
    "function",
    [evaluation.knn_accuracy, accuracy_score, get_scorer("accuracy")],
    ids=["ours", "a metric", "a scorer"],
)
def test_a_function_scores_as_its_name_does(function):
    X, y = base_data()
    y = np.where(y, "yes", "no")
    by_name, by_function = (
        evaluation.compare([nf.RCA()], X, y, scoring=each).results["RCA()"]["score"]
        for each in ("knn_accuracy", function)
    )
    assert by_function == pytest.approx(by_name)


@pytest.mark.usefixtures("hurried")
def test_autometric_maximises_a_function():
    X, y = base_data(240)
    X = np.c_[X, np.random.default_rng(9).normal(size=(240, 10))]
    learner = nf.AutoMetric(scoring=make_scorer(f1_score, pos_label="yes"))
    assert not learner.fit(X, np.where(y, "no", "yes")).choice_.startswith("plain")
