"""LSML and SCML, from quadruplets or triplets and from labels."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

import nearfar as nf
from nearfar.base.arrays import Floats, Integers
from nearfar.base.parameters import COUNT, NON_NEGATIVE, NONE, Rule, one_of
from nearfar.compat.metric_learn._classifiers import QuadrupletClassifier, TripletClassifier
from nearfar.compat.metric_learn._inputs import distinct_points, read_entries, read_seed
from nearfar.compat.metric_learn._starts import MATRIX, named_metric, warn_if_tiny, with_spare_row
from nearfar.compat.metric_learn.base_metric import MahalanobisMixin
from nearfar.compat.metric_learn.constraints import Constraints

_BASES = {"triplet_diffs": "triplet_differences", "lda": "fisher"}
_LEAST_BETA = 1e-8  # the certificate needs a penalty


class _LSML(MahalanobisMixin):
    def _learn(self, X: Floats, indices: Integers, weights: Any) -> Self:
        quadruplets = nf.Quadruplets(indices, n_samples=len(X) + 1, weights=weights)
        prior = named_metric("prior", self.prior, X, self.random_state, definite=True)
        warn_if_tiny(X, prior)
        learner = nf.LSML(regularization=1, prior=prior, **self._shared_options())
        learner.fit(with_spare_row(X), quadruplets)
        self.w_ = quadruplets.weights / quadruplets.weights.sum()
        return self._adopt(learner)


class _SCML(MahalanobisMixin):
    _rules: ClassVar[dict[str, Rule]] = {
        "beta": NON_NEGATIVE,
        "basis": one_of("triplet_diffs") | MATRIX,
        "n_basis": COUNT | NONE,
    }

    def _learn(self, X: Floats, supervision: Any, **options: Any) -> Self:
        learner = nf.SCML(
            regularization=max(self._setting("beta"), _LEAST_BETA),
            basis=_BASES[self.basis] if isinstance(self.basis, str) else self.basis,
            n_directions=self._setting("n_basis") or "auto",
            random_state=read_seed(self.random_state),
            **self._shared_options(),
            **options,
        )
        return self._adopt(learner.fit(X, supervision))


@dataclass(repr=False, eq=False)
class LSML(_LSML, QuadrupletClassifier):
    """`nearfar.LSML` on quadruplets of points.

    Examples
    --------
    >>> quadruplets = [[[0, 0], [0, 20], [0, 0], [10, 0]]]
    >>> LSML().fit(quadruplets).get_mahalanobis_matrix().diagonal().round(1)
    array([1.6, 0.4])
    """

    tol: float = 1e-3
    max_iter: int = 1000
    prior: Any = "identity"
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None

    def fit(self, quadruplets: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Learn to put each quadruplet's first two points nearer together than its last two."""
        return self._learn(*distinct_points(self._read(quadruplets, 4)), weights)


@dataclass(repr=False, eq=False)
class LSML_Supervised(TransformerMixin, _LSML):
    """`LSML` on quadruplets drawn from labels, each a similar and a dissimilar pair.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> LSML_Supervised(random_state=0).fit_transform(*load_iris(return_X_y=True)).shape
    (150, 4)
    """

    tol: float = 1e-3
    max_iter: int = 1000
    prior: Any = "identity"
    n_constraints: int | None = None
    weights: Any = None
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from the rows whose label is not negative."""
        points = self._read(X)
        labels = Constraints(read_entries(y, len(points)))
        drawn = labels._training_pairs(self.n_constraints, self.random_state, same_length=True)
        used, indices = np.unique(np.column_stack(drawn), return_inverse=True)
        return self._learn(points[used], indices.reshape(-1, 4), self.weights)


@dataclass(repr=False, eq=False)
class SCML(_SCML, TripletClassifier):
    """`nearfar.SCML` on triplets of points.

    Examples
    --------
    >>> triplets = [[[0, 0], [0, 2], [1, 0]], [[1, 0], [1, 2], [0, 0]]]
    >>> SCML(random_state=0).fit(triplets).score(triplets)
    1.0
    """

    beta: float = 1e-5
    basis: Any = "triplet_diffs"
    n_basis: int | None = None
    gamma: float = 5e-3
    max_iter: int = 10000
    output_iter: int = 500
    batch_size: int = 10
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None

    def fit(self, triplets: ArrayLike) -> Self:
        """Learn to put each triplet's first point nearer to its second than to its third."""
        X, indices = distinct_points(self._read(triplets, 3))
        return self._learn(X, nf.Triplets(indices, n_samples=len(X)))


@dataclass(repr=False, eq=False)
class SCML_Supervised(TransformerMixin, _SCML):
    """`SCML` on the triplets of `Constraints.generate_knntriplets`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> SCML_Supervised(random_state=0).fit_transform(*load_iris(return_X_y=True)).shape
    (150, 4)
    """

    _rules: ClassVar[dict[str, Rule]] = _SCML._rules | {"basis": one_of(*_BASES) | MATRIX}

    k_genuine: int = 3
    k_impostor: int = 10
    beta: float = 1e-5
    basis: Any = "lda"
    n_basis: int | None = None
    gamma: float = 5e-3
    max_iter: int = 10000
    output_iter: int = 500
    batch_size: int = 10
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from the rows whose label is not negative."""
        points = self._read(X)
        given = Constraints(read_entries(y, len(points)))
        labels, k_genuine, k_impostor = given._neighborhoods(self.k_genuine, self.k_impostor)
        return self._learn(
            points[labels.known],
            labels.codes[labels.known],
            n_neighbors=k_genuine,
            n_impostors=k_impostor,
            n_triplets="all",
        )
