"""Scores of rows that a metric has transformed. Higher is better for all of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
from scipy.sparse import csr_array, issparse, vstack

from nearfar.base.arrays import Floats, Rows
from nearfar.base.parameters import COUNT, NONE, check, one_of
from nearfar.encoding.encoder import Encoder
from nearfar.encoding.frames import needs_encoding
from nearfar.evaluation.estimators import unlabeled_marker
from nearfar.evaluation.plain import plain_metric
from nearfar.fitting.inputs import read_whole
from nearfar.scoring.criterion import Criterion, judge_with_reference
from nearfar.scoring.scores import SCORES

Function = TypeVar("Function", bound=Callable[..., float])

_NEIGHBOR_PARAMETERS = """Parameters
    ----------
    X : array-like of shape (n_queries, n_features)
        The queries, after `transform`. A frame with text or gaps is encoded and standardised.
    y : array-like of shape (n_queries,)
        What is true of them. Rows with None or NaN are left out.
    X_reference, y_reference : array-like, optional
        The rows to search, such as the training rows. By default, the other queries."""


def _with_neighbor_parameters(function: Function) -> Function:
    function.__doc__ = (function.__doc__ or "").replace("{parameters}", _NEIGHBOR_PARAMETERS)
    return function


@_with_neighbor_parameters
def knn_accuracy(
    X: Rows, y: Any, X_reference: Rows = None, y_reference: Any = None, *, k: int = 3
) -> float:
    """The share of queries whose `k` nearest rows vote for their class.

    Rows tied for the last place share its vote, and classes tied for most votes share the credit.

    {parameters}
    k : int, default=3

    Examples
    --------
    >>> import nearfar as nf
    >>> nf.evaluation.knn_accuracy([[0], [9]], ["a", "a"], [[1], [8]], ["a", "b"], k=1)
    0.5
    """
    return _score("knn_accuracy", X, y, X_reference, y_reference, k)


@_with_neighbor_parameters
def precision_at_1(X: Rows, y: Any, X_reference: Rows = None, y_reference: Any = None) -> float:
    """The share of queries whose nearest row has their class, averaged over tied rows.

    {parameters}

    Examples
    --------
    >>> import nearfar as nf
    >>> nf.evaluation.precision_at_1([[0], [1], [5], [9]], ["a", "a", "b", "b"])
    0.875
    """
    return _score("precision_at_1", X, y, X_reference, y_reference)


@_with_neighbor_parameters
def precision_at_k(
    X: Rows, y: Any, X_reference: Rows = None, y_reference: Any = None, *, k: int = 5
) -> float:
    """The share of a query's `k` nearest rows that have its class, averaged over tied orders.

    {parameters}
    k : int, default=5

    Examples
    --------
    >>> import nearfar as nf
    >>> nf.evaluation.precision_at_k([[0], [1], [5], [6]], ["a", "a", "b", "b"], k=2)
    0.5
    """
    return _score("precision_at_k", X, y, X_reference, y_reference, k)


@_with_neighbor_parameters
def recall_at_k(
    X: Rows, y: Any, X_reference: Rows = None, y_reference: Any = None, *, k: int = 5
) -> float:
    """The share of queries with their class among the `k` nearest rows, averaged over tied orders.

    {parameters}
    k : int, default=5

    Examples
    --------
    >>> import nearfar as nf
    >>> nf.evaluation.recall_at_k([[0], [1], [3], [9]], ["a", "b", "a", "b"], k=2)
    0.75
    """
    return _score("recall_at_k", X, y, X_reference, y_reference, k)


@_with_neighbor_parameters
def map_at_r(X: Rows, y: Any, X_reference: Rows = None, y_reference: Any = None) -> float:
    """Mean average precision over a query's R nearest rows, where R rows have its class.

    It is averaged over tied orders. A query with R = 0 is left out.

    {parameters}

    Examples
    --------
    >>> import nearfar as nf
    >>> nf.evaluation.map_at_r([[0]], ["a"], [[1], [2], [3]], ["b", "a", "a"])
    0.25
    """
    return _score("map_at_r", X, y, X_reference, y_reference)


@_with_neighbor_parameters
def balanced_accuracy(
    X: Rows, y: Any, X_reference: Rows = None, y_reference: Any = None, *, k: int = 3
) -> float:
    """The mean, over the queries' classes, of `knn_accuracy` within each.

    {parameters}
    k : int, default=3

    Examples
    --------
    >>> import nearfar as nf
    >>> nf.evaluation.balanced_accuracy([[0], [1], [2], [9]], ["a", "a", "a", "b"], k=1)
    0.5
    """
    return _score("balanced_accuracy", X, y, X_reference, y_reference, k)


@_with_neighbor_parameters
def balanced_precision(
    X: Rows, y: Any, X_reference: Rows = None, y_reference: Any = None, *, k: int = 5
) -> float:
    """The mean, over the queries' classes, of `precision_at_k` within each.

    {parameters}
    k : int, default=5

    Examples
    --------
    >>> import nearfar as nf
    >>> nf.evaluation.balanced_precision([[0], [1], [2], [9]], ["a", "a", "a", "b"], k=2)
    0.5
    """
    return _score("balanced_precision", X, y, X_reference, y_reference, k)


@_with_neighbor_parameters
def roc_auc(
    X: Rows, y: Any, X_reference: Rows = None, y_reference: Any = None, *, k: int = 10
) -> float:
    """The chance that a class gets more of the vote from a row of its own than from another.

    It is the mean over the queries' classes, and a tie counts as half.

    {parameters}
    k : int, default=10

    Examples
    --------
    >>> import nearfar as nf
    >>> nf.evaluation.roc_auc([[0], [1], [5], [6]], ["a", "a", "b", "b"], k=1)
    1.0
    """
    return _score("roc_auc", X, y, X_reference, y_reference, k)


@_with_neighbor_parameters
def neg_brier_score(
    X: Rows, y: Any, X_reference: Rows = None, y_reference: Any = None, *, k: int = 10
) -> float:
    """Minus the squared error of the classes' shares of the vote, summed over the classes.

    {parameters}
    k : int, default=10

    Examples
    --------
    >>> import nearfar as nf
    >>> nf.evaluation.neg_brier_score([[0]], ["a"], [[1], [2]], ["a", "b"])
    -0.5
    """
    return _score("neg_brier_score", X, y, X_reference, y_reference, k)


@_with_neighbor_parameters
def knn_r2(
    X: Rows, y: Any, X_reference: Rows = None, y_reference: Any = None, *, k: int = 3
) -> float:
    """The share of a continuous target's variance that the mean of `k` nearest rows explains.

    {parameters}
    k : int, default=3

    Examples
    --------
    >>> import nearfar as nf
    >>> nf.evaluation.knn_r2([[0], [1], [5], [6]], [0.5, 0.5, 2.5, 2.5], k=1)
    1.0
    """
    return _score("knn_r2", X, y, X_reference, y_reference, k)


@_with_neighbor_parameters
def label_overlap(
    X: Rows, y: Any, X_reference: Rows = None, y_reference: Any = None, *, k: int = 5
) -> float:
    """The labels that a query shares with its `k` nearest rows, over those that either has.

    Here `y` is a 0/1 matrix, with a column for each label.

    {parameters}
    k : int, default=5

    Examples
    --------
    >>> import nearfar as nf
    >>> nf.evaluation.label_overlap([[0], [1]], [[1, 1], [1, 0]], k=1)
    0.5
    """
    return _score("label_overlap", X, y, X_reference, y_reference, k)


def spearman(X: Rows, y: Any) -> float:
    """The rank correlation of the rated pairs' nearness with their grades.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        Rows after `transform`.
    y : Ratings

    Examples
    --------
    >>> import nearfar as nf
    >>> ratings = nf.Ratings([[0, 1], [1, 2], [0, 2]], [5, 1, 2], n_samples=3)
    >>> round(nf.evaluation.spearman([[0], [1], [3]], ratings), 3)
    0.5
    """
    return _score("spearman", X, y)


def reciprocal_rank(X: Rows, y: Any, *, k: int = 20) -> float:
    """The mean of 1 over the place at which a similar pair's first row finds its second.

    It searches the second rows of all similar pairs, and passes over its own other matches.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        Rows after `transform`.
    y : Pairs
    k : int, default=20
        A match that is not among the first `k` scores 0.

    Examples
    --------
    >>> import nearfar as nf
    >>> matches = nf.Pairs([[0, 2], [1, 3]], [True, True], n_samples=4)
    >>> nf.evaluation.reciprocal_rank([[0], [2], [1], [9]], matches)
    0.75
    """
    return _score("reciprocal_rank", X, y, k=k)


def pair_auc(X: Rows, y: Any) -> float:
    """The chance that a similar pair is nearer than a dissimilar one. A tie counts as half.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        Rows after `transform`.
    y : Pairs, Triplets or array-like of shape (n_samples,)
        From labels, 20,000 pairs of each kind are drawn with a fixed seed.

    Examples
    --------
    >>> import nearfar as nf
    >>> pairs = nf.Pairs([[0, 1], [1, 2], [0, 2]], [True, False, False], n_samples=3)
    >>> nf.evaluation.pair_auc([[0], [1], [2]], pairs)
    0.75
    """
    return _score("pair_auc", X, y)


def triplet_accuracy(X: Rows, y: Any) -> float:
    """The share of triplets or quadruplets that are in the right order. A tie counts as half.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        Rows after `transform`.
    y : Triplets, Quadruplets or array-like of shape (n_samples,)
        From labels, 20,000 triplets are drawn with a fixed seed.

    Examples
    --------
    >>> import nearfar as nf
    >>> triplets = nf.Triplets([[0, 1, 2], [1, 0, 2]], n_samples=3)
    >>> nf.evaluation.triplet_accuracy([[0], [1], [2]], triplets)
    0.75
    """
    return _score("triplet_accuracy", X, y)


def scorer(name: str, *, k: int | None = None) -> Callable[[Any, Rows, Any], float]:
    """A score as a scikit-learn scorer for transformers: held-out rows search one another.

    Parameters
    ----------
    name : str
        The name of one of this module's scores.
    k : int, optional
        For the scores that take it.

    Returns
    -------
    callable
        For ``scoring=``. To search with constraints, pass them as `y`.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.model_selection import KFold, cross_val_score
    >>> X, y = load_wine(return_X_y=True)
    >>> folds = KFold(3, shuffle=True, random_state=0)
    >>> scores = cross_val_score(nf.NCA(), X, y, cv=folds, scoring=nf.evaluation.scorer("map_at_r"))
    >>> bool(scores.mean() > 0.8)
    True
    """
    check("name", name, one_of(*SCORES))
    if k is not None and SCORES[name].k is None:
        raise ValueError(f"{name} takes no k.")
    return partial(_score_estimator, name, k)


def _score_estimator(name: str, k: int | None, estimator: Any, X: Rows, y: Any) -> float:
    return _score(name, estimator.transform(X), y, k=k, unlabeled=unlabeled_marker(estimator))


def _score(
    name: str,
    X: Rows,
    y: Any,
    X_reference: Rows = None,
    y_reference: Any = None,
    k: int | None = None,
    unlabeled: Any = None,
) -> float:
    check("k", k, COUNT | NONE)
    if (X_reference is None) != (y_reference is None):
        raise ValueError("Pass both X_reference and y_reference, or neither.")
    if needs_encoding(X) or needs_encoding(X_reference):
        plain = plain_metric(read_whole(X if X_reference is None else X_reference, Encoder()), True)
        X, X_reference = (
            None if rows is None else plain.transform(rows) for rows in (X, X_reference)
        )
    Z = _checked(X, y)
    queries = np.arange(Z.shape[0])
    if X_reference is None:
        criterion = Criterion.of(name, y, unlabeled)
    else:
        rows = _checked(X_reference, y_reference)
        if rows.shape[1] != Z.shape[1]:
            raise ValueError(f"X has {Z.shape[1]} columns, but X_reference has {rows.shape[1]}.")
        Z = csr_array(vstack([Z, rows])) if issparse(Z) or issparse(rows) else np.vstack([Z, rows])
        criterion = judge_with_reference(name, y, y_reference)
    scores = replace(criterion, k=k).among(
        Z.__getitem__, np.arange(len(queries), Z.shape[0]), queries
    )
    if len(scores) == 0:
        raise ValueError(f"{name} is undefined here: it needs both similar and dissimilar rows.")
    return float(scores.mean())


def _checked(X: Rows, y: Any) -> np.ndarray:
    rows = cast(Floats, read_whole(X, sparse=True))
    if (count := y.shape[0] if issparse(y) else len(y)) != rows.shape[0]:
        raise ValueError(f"There are {rows.shape[0]} rows, but labels or constraints for {count}.")
    return rows
