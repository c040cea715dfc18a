"""Scores of ranked documents. `found` has each query's best, and `grades` its judgements."""

import numpy as np
from scipy.sparse import block_array, csr_array
from scipy.sparse.csgraph import connected_components

from nearfar.base.arrays import Booleans, Floats, Integers, Matrix
from nearfar.scoring.folds import Fold, deal_groups, split_by


def gains_of(found: Integers, grades: Matrix) -> Floats:
    """The grade of each found document."""
    owners = np.arange(len(found)).repeat(found.shape[1])
    return np.asarray(grades[owners, found.ravel()]).reshape(found.shape)


def ndcg(gains: Floats, grades: Matrix, k: int) -> Floats:
    """NaN for a query without a relevant document."""
    owners = np.arange(len(gains)).repeat(np.diff(grades.indptr))
    best_first = grades.data[np.lexsort((-grades.data, owners))]
    places = np.arange(len(owners)) - grades.indptr[owners]
    ideal = np.bincount(owners, (places < k) * best_first / np.log2(places + 2), len(gains))
    earned = gains[:, :k] @ (1 / np.log2(np.arange(min(k, gains.shape[1])) + 2))
    return earned / np.where(ideal > 0, ideal, np.nan)


def measures(found: Integers, grades: Matrix, k: int) -> dict[str, Floats]:
    """For each query, within its first `k` documents."""
    gains = gains_of(found[:, :k], grades)
    hits = gains > 0
    return {
        "ndcg": ndcg(gains, grades, k),
        "mrr": hits.any(axis=1) / (hits.argmax(axis=1) + 1),
        "recall": hits.sum(axis=1) / np.diff(grades.indptr),
    }


def unseen_ndcg(found: Integers, grades: Matrix, seen: Booleans, k: int) -> Floats:
    """As if a query's relevant documents that are `seen` did not exist."""
    gains, unseen = gains_of(found, grades), grades.copy()
    unseen.data[seen[unseen.indices]] = 0
    unseen.eliminate_zeros()
    order = np.argsort(seen[found] & (gains > 0), axis=1, kind="stable")
    return ndcg(np.take_along_axis(gains * ~seen[found], order, axis=1), unseen, k)


def cited(grades: Matrix) -> Booleans:
    """Whether any of these queries has each document as relevant."""
    return np.bincount(grades.indices, minlength=grades.shape[1]) > 0


def query_folds(groups: Integers, n_folds: int, rng: np.random.Generator) -> list[Fold]:
    return split_by(deal_groups(np.unique(groups, return_inverse=True)[1], n_folds, rng), n_folds)


def copies(queries: Floats) -> Integers:
    """A number that equal queries share, so that a fold can keep them together."""
    return np.unique(queries, axis=0, return_inverse=True)[1].ravel()


def sharing_documents(sets: Integers, grades: Matrix) -> Integers:
    """These sets of queries, joined wherever they share a relevant document."""
    links = grades.tocoo()
    joined = csr_array((links.data, (sets[links.row], links.col)))
    graph = block_array([[None, joined], [joined.T, None]])
    return np.asarray(connected_components(graph, directed=False)[1][sets])
