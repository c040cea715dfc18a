"""Covariance, LFDA and RCA."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

import nearfar as nf
from nearfar.base.arrays import Floats
from nearfar.base.linalg import covariance_space, psd_factor, whitener
from nearfar.base.parameters import COUNT, NONE, Rule, one_of
from nearfar.base.warning import warn
from nearfar.compat.metric_learn._inputs import read_classes, read_entries, read_setting
from nearfar.compat.metric_learn._starts import inverse_covariance
from nearfar.compat.metric_learn.base_metric import MahalanobisMixin
from nearfar.compat.metric_learn.constraints import Constraints
from nearfar.fitting.parts.scatter import within_covariance

_EMBEDDINGS = {"weighted": "weighted", "orthonormalized": "orthonormal", "plain": "plain"}
_DEFAULT_CHUNKS = 100


class _ClosedForm(TransformerMixin, MahalanobisMixin):
    def _learn(self, kind: type, X: Floats, supervision: Any, **options: Any) -> Self:
        """Solve the paper's problem, or where that has no answer, the regularised one."""
        options |= {"scale": None, "n_components": self._n_outputs(X)}
        try:
            learner = kind(regularization=0, **options).fit(X, supervision)
        except ValueError:  # any other cause than a singular scatter raises again here
            learner = kind(**options).fit(X, supervision)
            warn("Similar rows do not vary in some direction, so their scatter was regularised.")
        return self._adopt(learner, learner.n_components)


@dataclass(repr=False, eq=False)
class Covariance(TransformerMixin, MahalanobisMixin):
    """The pseudo-inverse of the sample covariance.

    Examples
    --------
    >>> Covariance().fit([[0], [2], [4]]).get_mahalanobis_matrix().round(6)
    array([[0.25]])
    """

    preprocessor: Any = None

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn from the points alone."""
        return self._keep(psd_factor(inverse_covariance(self._read(X))))


@dataclass(repr=False, eq=False)
class LFDA(_ClosedForm):
    """`nearfar.LFDA`, where `k` is by default 7, or one less than the columns if that is fewer.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> LFDA(n_components=2).fit_transform(*load_iris(return_X_y=True)).shape
    (150, 2)
    """

    _rules: ClassVar[dict[str, Rule]] = {"embedding_type": one_of(*_EMBEDDINGS)}

    n_components: int | None = None
    k: int | None = None
    embedding_type: str = "weighted"
    preprocessor: Any = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from class labels, of which a negative one is a class like any other."""
        points = self._read(X)
        k = read_setting("k", self.k, COUNT | NONE, math.floor)
        labels = read_classes(y, len(points))
        if len(labels.names) == 1:
            warn(
                "y has only one class, so no direction separates classes. The map is the identity."
            )
            n_outputs = self._n_outputs(points)
            return self._keep(np.eye(n_outputs, points.shape[1]), n_outputs)
        count = k or max(min(7, points.shape[1] - 1), 1)
        embedding = _EMBEDDINGS[self.embedding_type]
        self._learn(nf.LFDA, points, labels, n_neighbors=count, embedding=embedding)
        if embedding != "orthonormal":  # the paper's scatter is a sum, and nearfar's a mean
            self.components_ /= np.sqrt(len(points))
        return self


@dataclass(repr=False, eq=False)
class RCA(_ClosedForm):
    """`nearfar.RCA`, on a chunk number for each point.

    Examples
    --------
    >>> RCA().fit([[0], [1], [5], [6], [9]], [0, 0, 1, 1, -1]).components_.round(6)
    array([[2.]])
    """

    n_components: int | None = None
    preprocessor: Any = None

    def fit(self, X: ArrayLike, chunks: ArrayLike) -> Self:
        """Learn from groups of points that share a class. A point of chunk -1 is in none."""
        points = self._read(X)
        return self._fit_chunks(points, read_entries(chunks, len(points), "chunks").astype(int))

    def _fit_chunks(self, X: Floats, chunks: np.ndarray) -> Self:
        rows = np.flatnonzero(chunks >= 0)
        _, codes, sizes = np.unique(chunks[rows], return_inverse=True, return_counts=True)
        if sizes.max(initial=0) < 2:
            raise ValueError("No chunk has two points, so no points are similar.")
        if self._n_outputs(X) == X.shape[1] < len(rows):  # no directions to choose among
            within = within_covariance(X[rows], codes, np.ones(len(sizes)))
            varies = within.diagonal() > 1e-20 * np.abs(X).max(axis=0) ** 2  # beyond rounding
            if varies.all() and covariance_space(within) is None:
                return self._keep(whitener(within))
        members = np.split(np.argsort(codes), sizes.cumsum()[:-1])
        return self._learn(nf.RCA, X[rows], nf.Chunks(members, n_samples=len(rows)))


class RCA_Supervised(RCA):
    """`RCA` on chunks drawn from labels.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> RCA_Supervised(n_chunks=30).fit_transform(*load_iris(return_X_y=True)).shape
    (150, 4)
    """

    def __init__(
        self,
        n_components: int | None = None,
        n_chunks: int = _DEFAULT_CHUNKS,
        chunk_size: int = 2,
        preprocessor: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_chunks, self.chunk_size, self.random_state = n_chunks, chunk_size, random_state
        super().__init__(n_components, preprocessor)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from the rows whose label is not negative."""
        points = self._read(X)
        labels = Constraints(read_entries(y, len(points)))
        count = self.n_chunks
        if count == _DEFAULT_CHUNKS and 0 < (most := labels._most_chunks(self.chunk_size)) < count:
            warn(f"The labels give only {most} chunks, of the {count} that were asked for.")
            count = most
        chunks = labels.chunks(count, self.chunk_size, self.random_state)
        return self._fit_chunks(points, chunks)
