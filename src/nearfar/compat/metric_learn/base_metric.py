"""What every estimator shares: its parameters, its inputs, and using the learned map."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearfar.base.arrays import Floats
from nearfar.base.parameters import COUNT, NONE, Rule
from nearfar.compat.metric_learn._inputs import (
    ArrayIndexer,
    read_points,
    read_preprocessor,
    read_setting,
    read_tuples,
)
from nearfar.fitting import Learner
from nearfar.storage.pickling import Stored

__all__ = ["ArrayIndexer", "BaseMetricLearner", "MahalanobisMixin", "MetricTransformer"]


class BaseMetricLearner(Stored, BaseEstimator):
    """The base of every estimator.

    Parameters
    ----------
    preprocessor : array-like of shape (n_samples, n_features) or callable, optional
        Turns a 1-D array of indicators, such as row numbers, into points. With one, every method
        takes indicators in place of points.

    Examples
    --------
    >>> from nearfar.compat import metric_learn
    >>> isinstance(metric_learn.NCA(), BaseMetricLearner)
    True
    """

    _rules: ClassVar[dict[str, Rule]] = {}  # so that an error names the parameter that was given

    def __init__(self, preprocessor: Any = None) -> None:
        self.preprocessor = preprocessor

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = isinstance(self, TransformerMixin)  # tuples are always dense
        return tags

    def _setting(self, name: str) -> Any:
        """A parameter's value, as its rule wants it."""
        return read_setting(name, getattr(self, name), self._rules[name])

    def _read(self, X: Any, tuple_size: int | None = None) -> Floats:
        """Check the parameters, and read the points or tuples of a fit."""
        for name in self._rules:
            self._setting(name)
        preprocessor = read_preprocessor(self.preprocessor)
        if tuple_size is None:
            return read_points(X, preprocessor)
        return read_tuples(X, tuple_size, preprocessor)


class MetricTransformer:
    """Marks the estimators that have `transform`, which all of them do.

    Examples
    --------
    >>> from nearfar.compat import metric_learn
    >>> isinstance(metric_learn.ITML(), MetricTransformer)
    True
    """


class MahalanobisMixin(BaseMetricLearner, MetricTransformer):
    """A learned distance, which is the Euclidean one after the map `components_`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        Rows beyond the metric's rank are zero.

    Examples
    --------
    >>> from nearfar.compat import metric_learn
    >>> learner = metric_learn.Covariance().fit([[0], [2], [4]])
    >>> learner.pair_distance([[[0], [6]]]).round(6)
    array([3.])
    """

    components_: Floats

    def transform(self, X: ArrayLike) -> Floats:
        """``X @ components_.T``, with no centring."""
        check_is_fitted(self, "components_")
        return self._map(read_points(X, self.preprocessor_, keep_sparse=True))

    def pair_distance(self, pairs: ArrayLike) -> Floats:
        """The distance within each pair, of shape (n_pairs, 2, n_features) or of indicators."""
        return self._distances(pairs, 2, (0, 1))[0]

    def pair_score(self, pairs: ArrayLike) -> Floats:
        """Minus `pair_distance`, so that larger is more similar."""
        return -self.pair_distance(pairs)

    def get_metric(self) -> partial[float]:
        """A function ``(u, v, squared=False)`` of two points, which a later fit leaves alone."""
        check_is_fitted(self, "components_")
        return partial(_distance, np.array(self.components_, ndmin=2))

    def get_mahalanobis_matrix(self) -> Floats:
        """``components_.T @ components_``."""
        check_is_fitted(self, "components_")
        return self.components_.T @ self.components_

    def _map(self, points: Floats) -> Floats:
        if points.shape[1] != self.components_.shape[1]:
            raise ValueError(
                f"X has {points.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.components_.shape[1]} features as input."
            )
        return points @ self.components_.T

    def _distances(self, tuples: ArrayLike, size: int, *sides: tuple[int, int]) -> list[Floats]:
        """In each tuple, the distance between the two places that each side names."""
        check_is_fitted(self, "components_")
        points = read_tuples(tuples, size, self.preprocessor_)
        return [np.linalg.norm(self._map(points[:, a] - points[:, b]), axis=1) for a, b in sides]

    def _n_outputs(self, X: Floats) -> int:
        wanted = read_setting("n_components", getattr(self, "n_components", None), COUNT | NONE)
        if wanted is not None and wanted > X.shape[1]:
            raise ValueError(f"n_components is {wanted}, but X has only {X.shape[1]} columns.")
        return wanted or X.shape[1]

    def _keep(self, components: Floats, n_outputs: int | None = None) -> Self:
        """End a fit, with as many rows as users' code expects."""
        self.n_features_in_ = components.shape[1]
        self.components_ = np.zeros((n_outputs or self.n_features_in_, self.n_features_in_))
        self.components_[: len(components)] = components
        self.preprocessor_ = read_preprocessor(self.preprocessor)
        return self

    def _adopt(self, learner: Learner, n_outputs: Any = None) -> Self:
        if hasattr(learner, "n_iter_"):
            self.n_iter_ = learner.n_iter_
        return self._keep(learner.components_, n_outputs)

    def _shared_options(self) -> dict[str, Any]:
        """For an iterative learner. Its iterations are not those that `max_iter` once counted."""
        verbose, limit = self.__dict__["verbose"], self.__dict__.get("max_iter")
        return {
            "scale": None,
            "verbose": max(verbose, bool(verbose)) if isinstance(verbose, int) else bool(verbose),
            "max_iter": int(np.clip(float(limit or 0), 5000, 2**31 - 1)),
        }


def _distance(components: Floats, u: ArrayLike, v: ArrayLike, squared: bool = False) -> float:
    mapped = components @ np.subtract(np.ravel(u), np.ravel(v), dtype=float)
    return float(mapped @ mapped if squared else np.sqrt(mapped @ mapped))
