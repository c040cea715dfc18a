"""ITML, MMC and SDML, from pairs and from labels."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

import nearfar as nf
from nearfar.base.arrays import Floats
from nearfar.base.parameters import NON_NEGATIVE, POSITIVE, Rule, check
from nearfar.base.warning import warn
from nearfar.compat.metric_learn._classifiers import PairClassifier
from nearfar.compat.metric_learn._inputs import read_entries, read_setting
from nearfar.compat.metric_learn._starts import (
    default_bounds,
    named_metric,
    prior_problem,
    warn_if_tiny,
)
from nearfar.compat.metric_learn.base_metric import MahalanobisMixin
from nearfar.compat.metric_learn.constraints import Constraints, wrap_pairs
from nearfar.solvers.graphical_lasso import UnboundedError

_FIRMEST = 1e3  # for infinity: hard bounds can rarely all be met, and then have no solution
_LEAST_BOUND = 1e-9
_DEFAULT_BALANCE = 0.5
_GAMMA = NON_NEGATIVE | Rule("infinity", lambda value: isinstance(value, float) and value == np.inf)
_BOUNDS = Rule(
    "two finite numbers >= 0",
    lambda value: np.size(value) == 2 and all(map(NON_NEGATIVE.allows, np.ravel(value))),
)


class _FromLabels(TransformerMixin, MahalanobisMixin):
    def _draw(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Any, Any]:
        points = self._read(X)
        labels = Constraints(read_entries(y, len(points)))
        drawn = labels._training_pairs(self.n_constraints, self.random_state)
        rows, signs = wrap_pairs(np.arange(len(points)), drawn)
        used, indices = np.unique(rows, return_inverse=True)
        return points[used], indices.reshape(-1, 2), signs == 1


class _ITML(MahalanobisMixin):
    _rules: ClassVar[dict[str, Rule]] = {"gamma": _GAMMA}

    def _learn(self, X: Floats, indices: Any, similar: Any, bounds: Any) -> Self:
        prior = named_metric("prior", self.prior, X, self.random_state, definite=True)
        if bounds is None:
            warn_if_tiny(X, prior)
            bounds = default_bounds(X)
        check("bounds", bounds, _BOUNDS)
        gamma = self._setting("gamma")
        learner = nf.ITML(
            slack_weight=_FIRMEST if gamma == np.inf else gamma or 1e-100,
            prior=prior,
            squared_bounds=np.ravel(bounds).astype(float).clip(_LEAST_BOUND),
            **self._shared_options(),
        )
        learner.fit(*prior_problem(X, indices, similar))
        self.bounds_ = np.array(learner.squared_bounds_)
        return self._adopt(learner)


class _MMC(MahalanobisMixin):
    def _learn(self, X: Floats, indices: Any, similar: Any) -> Self:
        diagonal = bool(self.diagonal)
        size = read_setting("diagonal_c", self.diagonal_c, POSITIVE) if diagonal else 0
        init = named_metric("init", self.init, X, self.random_state, definite=False)
        pairs = nf.Pairs(indices, similar, n_samples=len(X))
        learner = nf.MMC(diagonal=diagonal, regularization=0, **self._shared_options())
        components = learner.fit(X, pairs).components_
        # The problem is convex, so `init` and `diagonal_c` settle only the metric's size: what
        # the similar pairs' squared distances add up to.
        near = np.subtract(*X[indices[pairs.similar].T])
        total = size / 2 if diagonal else np.vdot(near @ init, near) / 100
        components = components * np.sqrt(total / (len(near) * learner.objective_) or 1)
        self._keep(np.diag(np.abs(components).sum(axis=0)) if diagonal else components)
        self.n_iter_, self.converged_ = learner.n_iter_, learner.converged_
        self.A_ = self.get_mahalanobis_matrix()
        return self


class _SDML(MahalanobisMixin):
    _rules: ClassVar[dict[str, Rule]] = {
        "balance_param": NON_NEGATIVE,
        "sparsity_param": NON_NEGATIVE,
    }

    def _learn(self, X: Floats, indices: Any, similar: Any) -> Self:
        balance = self._setting("balance_param")
        prior = named_metric("prior", self.prior, X, self.random_state, definite=True)
        if balance == _DEFAULT_BALANCE:
            warn_if_tiny(X, prior)
        learner = nf.SDML(
            pair_weight=balance or 1e-300,
            regularization=self._setting("sparsity_param"),
            tol=1e-5,  # the objective is flat, so the usual tolerance leaves M rough
            prior=prior,
            **self._shared_options(),
        )
        given = prior_problem(X, indices, similar)
        try:
            learner.fit(*given)
        except ValueError as error:
            if not isinstance(error.__context__, UnboundedError):
                raise
            safe = learner.set_params(pair_weight="auto").fit(*given).pair_weight_
            fault = f"With balance_param={balance:g}, SDML's objective has no minimum."
            if balance != _DEFAULT_BALANCE:
                raise RuntimeError(f"{fault} Lower it: {safe:.3g} is safe here.") from None
            warn(f"{fault} It was lowered to {safe:.3g}; pass that to avoid this warning.")
        return self._keep(learner.components_)


@dataclass(repr=False, eq=False)
class ITML(_ITML, PairClassifier):
    """`nearfar.ITML` on pairs of points.

    Examples
    --------
    >>> pairs = [[[0, 0], [0, 3]], [[0, 0], [2, 0]]]
    >>> ITML().fit(pairs, [1, -1], bounds=(1, 9)).predict(pairs)
    array([ 1, -1])
    """

    gamma: float = 1.0
    max_iter: int = 1000
    tol: float = 1e-3
    prior: Any = "identity"
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None

    def fit(
        self, pairs: ArrayLike, y: ArrayLike, bounds: Any = None, calibration_params: Any = None
    ) -> Self:
        """Learn to keep squared distances below ``bounds[0]`` or above ``bounds[1]``, by y."""
        return self._fit_pairs(pairs, y, calibration_params, bounds=bounds)


@dataclass(repr=False, eq=False)
class ITML_Supervised(_ITML, _FromLabels):
    """`ITML` on pairs drawn from labels.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> ITML_Supervised(random_state=0).fit_transform(*load_iris(return_X_y=True)).shape
    (150, 4)
    """

    gamma: float = 1.0
    max_iter: int = 1000
    tol: float = 1e-3
    n_constraints: int | None = None
    prior: Any = "identity"
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None

    def fit(self, X: ArrayLike, y: ArrayLike, bounds: Any = None) -> Self:
        """Learn from the rows whose label is not negative. `bounds` is as in `ITML.fit`."""
        return self._learn(*self._draw(X, y), bounds)


@dataclass(repr=False, eq=False)
class MMC(_MMC, PairClassifier):
    """`nearfar.MMC` on pairs of points.

    Examples
    --------
    >>> pairs = [[[0, 0], [1, 3]], [[0, 0], [2, 0]]]
    >>> MMC().fit(pairs, [1, -1]).predict(pairs)
    array([ 1, -1])
    """

    max_iter: int = 100
    max_proj: int = 10000
    tol: float = 1e-3
    init: Any = "identity"
    diagonal: bool = False
    diagonal_c: float = 1.0
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None

    def fit(self, pairs: ArrayLike, y: ArrayLike, calibration_params: Any = None) -> Self:
        """Learn from pairs labelled 1 or -1, and calibrate `threshold_` on them."""
        return self._fit_pairs(pairs, y, calibration_params)


@dataclass(repr=False, eq=False)
class MMC_Supervised(_MMC, _FromLabels):
    """`MMC` on pairs drawn from labels.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> MMC_Supervised(random_state=0).fit_transform(*load_iris(return_X_y=True)).shape
    (150, 4)
    """

    max_iter: int = 100
    max_proj: int = 10000
    tol: float = 1e-6
    n_constraints: int | None = None
    init: Any = "identity"
    diagonal: bool = False
    diagonal_c: float = 1.0
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from the rows whose label is not negative."""
        return self._learn(*self._draw(X, y))


@dataclass(repr=False, eq=False)
class SDML(_SDML, PairClassifier):
    """`nearfar.SDML` on pairs of points.

    Examples
    --------
    >>> pairs = [[[0, 0], [0, 2]], [[0, 0], [1.2, 0]]]
    >>> SDML().fit(pairs, [1, -1]).predict(pairs)
    array([ 1, -1])
    """

    balance_param: float = _DEFAULT_BALANCE
    sparsity_param: float = 0.01
    prior: Any = "identity"
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None

    def fit(self, pairs: ArrayLike, y: ArrayLike, calibration_params: Any = None) -> Self:
        """Learn from pairs labelled 1 or -1, and calibrate `threshold_` on them."""
        return self._fit_pairs(pairs, y, calibration_params)


@dataclass(repr=False, eq=False)
class SDML_Supervised(_SDML, _FromLabels):
    """`SDML` on pairs drawn from labels.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> SDML_Supervised(balance_param=1e-5).fit_transform(*load_iris(return_X_y=True)).shape
    (150, 4)
    """

    balance_param: float = _DEFAULT_BALANCE
    sparsity_param: float = 0.01
    prior: Any = "identity"
    n_constraints: int | None = None
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from the rows whose label is not negative."""
        return self._learn(*self._draw(X, y))
