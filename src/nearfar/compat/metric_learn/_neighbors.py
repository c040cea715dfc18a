"""LMNN, NCA and MLKR, which learn a map from a start."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

import nearfar as nf
from nearfar.base.arrays import Floats, Integers
from nearfar.base.parameters import COUNT, SHARE, Rule
from nearfar.base.warning import warn
from nearfar.compat.metric_learn._inputs import read_classes, read_entries
from nearfar.compat.metric_learn._starts import named_map, soft_start
from nearfar.compat.metric_learn.base_metric import MahalanobisMixin
from nearfar.supervision import TooLittleSupervision

_LEAST_RIDGE = 1e-6  # LMNN's certificate needs a penalty
_UNPENALISED: dict[str, Any] = {"regularization": 0, "tol": 3e-4}


class _FromStart(TransformerMixin, MahalanobisMixin):
    def _options(self, X: Floats, classes: Integers | None) -> dict[str, Any]:
        n_outputs = self._n_outputs(X)
        init = named_map(self.init, n_outputs, X, classes, self.random_state)
        if not isinstance(self.init, str):
            if len(init) > n_outputs or len(init) != (self.n_components or len(init)):
                raise ValueError(f"init has {len(init)} rows, but there are {n_outputs} outputs.")
            n_outputs = len(init)
        return self._shared_options() | {"init": init, "n_components": n_outputs}

    def _classes(self, X: Floats, y: ArrayLike) -> Integers:
        return np.unique(read_entries(y, len(X)), return_inverse=True)[1]

    def _descend(self, learner: nf.NCA | nf.MLKR, X: Floats, y: Any) -> Self:
        """Fit a soft-neighbour learner. Where every map is as good as another, keep the start."""
        if learner.init.shape[1] == X.shape[1]:  # the learner reports any other shape
            learner.init = soft_start(learner.init, X, given=not isinstance(self.init, str))
        try:
            learner.fit(X, y)
        except TooLittleSupervision as error:
            warn(f"{type(self).__name__} has nothing to learn, and keeps its start. {error}")
            self.n_iter_ = 0
            return self._keep(learner.init, len(learner.init))
        return self._adopt(learner, learner.n_components)


@dataclass(repr=False, eq=False)
class LMNN(_FromStart):
    """`nearfar.LMNN`, where `regularization` is the weight of the pull.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> LMNN(n_components=2).fit_transform(*load_iris(return_X_y=True)).shape
    (150, 2)
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "n_neighbors": COUNT,
        "regularization": Rule(
            "at least 0 and below 1", lambda value: SHARE.allows(value) and value < 1
        ),
    }

    init: Any = "auto"
    n_neighbors: int = 3
    min_iter: int = 50
    max_iter: int = 1000
    learn_rate: float = 1e-7
    regularization: float = 0.5
    convergence_tol: float = 0.001
    verbose: bool = False
    preprocessor: Any = None
    n_components: int | None = None
    random_state: Any = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from class labels, of which a negative one is a class like any other."""
        points = self._read(X)
        classes = self._classes(points, y)
        options = self._options(points, classes)
        if options["n_components"] == points.shape[1]:
            del options["init"]  # the problem is convex, so every start leads to one answer
        learner = nf.LMNN(
            n_neighbors=self._setting("n_neighbors"),
            push_weight=1 - self._setting("regularization"),
            regularization=_LEAST_RIDGE,
            n_passes=1,  # metric-learn chooses the target neighbours once
            **options,
        ).fit(points, read_classes(y, len(points)))
        self.labels_ = np.arange(classes.max() + 1)
        return self._adopt(learner, learner.n_components)


@dataclass(repr=False, eq=False)
class NCA(_FromStart):
    """`nearfar.NCA`, with no penalty.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> NCA(n_components=2).fit_transform(*load_iris(return_X_y=True)).shape
    (150, 2)
    """

    init: Any = "auto"
    n_components: int | None = None
    max_iter: int = 100
    tol: float | None = None
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from class labels, of which a negative one is a class like any other."""
        points = self._read(X)
        learner = nf.NCA(**_UNPENALISED, **self._options(points, self._classes(points, y)))
        return self._descend(learner, points, read_classes(y, len(points)))


@dataclass(repr=False, eq=False)
class MLKR(_FromStart):
    """`nearfar.MLKR`, with no penalty.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, _ = load_iris(return_X_y=True)
    >>> MLKR(n_components=2).fit_transform(X[:, :3], X[:, 3]).shape
    (150, 2)
    """

    n_components: int | None = None
    init: Any = "auto"
    tol: float | None = None
    max_iter: int = 1000
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from a continuous target."""
        points = self._read(X)
        learner = nf.MLKR(**_UNPENALISED, **self._options(points, None))
        return self._descend(learner, points, y)
