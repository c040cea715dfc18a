"""What every learner shares: checks, scaling, supervision, and building the Metric."""

import time
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from nearfar.arrays import Booleans, Floats, Integers, Matrix, Rows, column_names
from nearfar.lazy import is_lazy
from nearfar.learners.docstrings import complete_docstring
from nearfar.learners.parameters import SHARED_RULES, Rule, check, generator
from nearfar.learners.preparation import Needs, make_task, read_rows, require_one_for_each_row
from nearfar.learners.space import comparable
from nearfar.learners.task import Task
from nearfar.learners.threshold import best_threshold
from nearfar.metric import Metric
from nearfar.resources import start_workers
from nearfar.supervision.constraints import Constraints, similarity_flags
from nearfar.supervision.conversion import conversion_for, warn_of_contradictions
from nearfar.supervision.labels import read_labels, require_classes, require_discrete
from nearfar.warning import warn


@dataclass_transform(kw_only_default=True, eq_default=False)
class _Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A subclass declares its parameters as dataclass fields, and inherits its parent's."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        complete_docstring(dataclass(cls, kw_only=True, repr=False, eq=False))


class Learner(_Estimator):
    """A scikit-learn transformer around one method, which a subclass supplies as `_learn`."""

    _constraint_kinds: ClassVar[tuple[type, ...]] = ()
    _rules: ClassVar[dict[str, Rule]] = {}  # for the parameters that are not shared
    _square_arrays: ClassVar[int] = 100  # how many d-by-d arrays the method holds at once
    _zero_metric_advice: ClassVar[str] = "The columns may say nothing about the supervision."

    n_components: int | None = None
    scale: str | None = "columns"

    def fit(self, X: Rows, y: Any = None, *, constraints: Constraints | None = None) -> Self:
        """Learn the metric.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), optional
            Class labels of any type. None and NaN mark rows without a label.
        constraints : Pairs, Triplets, Quadruplets or Chunks, optional
            Used instead of `y`, which may then still serve later steps of a pipeline. They may
            also be passed as `y`, which is how a scorer or a splitter gets to see them.

        Returns
        -------
        self
        """
        self._check_parameters()
        if isinstance(y, Constraints) and constraints is None:
            y, constraints = None, y
        return self._fit(X, y, constraints)

    def transform(self, X: Rows) -> Floats:
        """Map rows to the space where the learned distance is the Euclidean one.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            A Dask array or frame gives a lazy one.

        Returns
        -------
        ndarray of shape (n_samples, len(components_))
            ``(X - center_) @ components_.T``, at unit length if ``metric_.normalize``.
        """
        check_is_fitted(self)
        # Older scikit-learn does not see a new polars frame's names, so the Metric checks them.
        if is_lazy(X) or (column_names(X) and not hasattr(X, "iloc")):
            return self.metric_.transform(X)
        return self.metric_.transform(
            validate_data(self, X, reset=False, accept_sparse="csr", ensure_all_finite=False)
        )

    def get_mahalanobis_matrix(self) -> Floats:
        """The matrix M of the squared distance ``(a - b) @ M @ (a - b)``.

        Returns
        -------
        ndarray of shape (n_features, n_features)
        """
        return self._fitted_metric.matrix

    def predict_pairs(self, A: Rows, B: Rows) -> Booleans:
        """Whether each row of `A` is the same as that row of `B`, by `squared_threshold_`.

        Parameters
        ----------
        A, B : array-like of shape (n_pairs, n_features)

        Returns
        -------
        ndarray of bool of shape (n_pairs,)
        """
        return self._fitted_metric.predict_pairs(A, B)

    def calibrate_threshold(
        self,
        A: Rows,
        B: Rows,
        similar: ArrayLike,
        *,
        strategy: str = "accuracy",
        beta: float = 1.0,
        max_false_match_rate: float = 0.01,
    ) -> Self:
        """Set `squared_threshold_` from validation pairs that the fit has not seen.

        Parameters
        ----------
        A, B : array-like of shape (n_pairs, n_features)
        similar : array-like of bool of shape (n_pairs,)
        strategy : {"accuracy", "f_beta", "false_match_rate"}, default="accuracy"
            Maximise accuracy, maximise the F-beta score, or find the most matches within
            `max_false_match_rate`.
        beta : float, default=1.0
            For ``"f_beta"``: above 1 favours recall.
        max_false_match_rate : float, default=0.01
            For ``"false_match_rate"``: the share of dissimilar pairs that may be called the same.

        Returns
        -------
        self
        """
        distances = self._fitted_metric.distance(A, B, squared=True)
        flags = similarity_flags(similar, len(distances))
        threshold = best_threshold(distances, flags, strategy, beta, max_false_match_rate)
        self.metric_: Metric = replace(self._fitted_metric, squared_threshold=threshold)
        return self

    @property
    def components_(self) -> Floats:
        """The linear map in the data's own units, by falling variance of its outputs."""
        return self._fitted_metric.components

    @property
    def center_(self) -> Floats:
        """What `transform` subtracts from each row."""
        return self._fitted_metric.center

    @property
    def squared_threshold_(self) -> float | None:
        """The squared distance below which a pair is the same; None until there is one."""
        return self._fitted_metric.squared_threshold

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "metric_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = self._ignores_rotation()
        return tags

    @property
    def _fitted_metric(self) -> Metric:
        check_is_fitted(self)
        return self.metric_

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _check_parameters(self) -> None:
        parameters = self.get_params(deep=False)
        for name, rule in (SHARED_RULES | self._rules).items():
            if name in parameters:
                check(name, parameters[name], rule)

    def _fit(self, X: Rows, y: Any, constraints: Constraints | None) -> Self:
        started, rows = time.monotonic(), read_rows(X, self._needs())
        return self._fit_rows(X, rows, self._read_supervision(rows, y, constraints), started)

    def _fit_rows(
        self, X: Rows, rows: Matrix, supervision: Any, started: float, **stream: Any
    ) -> Self:
        """Fit on checked rows. X gives the columns' names, and `stream` replaces Task fields."""
        rng = generator(getattr(self, "random_state", 0))
        chosen = self._choose_rows(supervision, rng)
        with start_workers(getattr(self, "n_jobs", None), getattr(self, "device", None)) as workers:
            task = make_task(rows, chosen, supervision, self._needs(), rng, workers, started)
            return self._fit_task(X, replace(task, **stream))

    def _fit_task(self, X: Rows, task: Task) -> Self:
        factor, threshold = self._cut(task, self._learn(task))
        if not factor.any():
            warn(
                f"{type(self).__name__} learned the zero metric: every distance is 0. "
                + self._zero_metric_advice
            )
            factor = np.zeros((1, factor.shape[1]))
        validate_data(self, X, skip_check_array=True)  # only now, so a failed fit changes nothing
        if names := column_names(X):
            self.feature_names_in_ = np.array(names, dtype=object)
        self.metric_ = Metric(
            task.space.components(factor),
            center=task.space.center,
            squared_threshold=threshold,
            normalize=self._gives_unit_length(),
            feature_names=names,
        )
        return self

    def _learn(self, task: Task) -> Floats:
        """Run the method, and return a factor F of the metric F.T @ F on `task.rows`."""
        raise NotImplementedError

    def _needs(self) -> Needs:
        return Needs(
            name=type(self).__name__,
            scale=self.scale,
            constraint_kinds=self._constraint_kinds,
            in_span=self._ignores_rotation(),
            n_components=self.n_components,
            factored_beyond=self._factored_beyond(),
            square_arrays=self._square_arrays,
            most_rows=self._most_rows(),
        )

    def _factored_beyond(self) -> float:
        """The width of dense rows past which the method works on a narrow factor, if it can."""
        return np.inf

    def _most_rows(self) -> float:
        return np.inf

    def _choose_rows(self, supervision: Any, rng: np.random.Generator) -> Integers | None:
        """The rows to learn from, or None for all."""
        return None

    def _ignores_rotation(self) -> bool:
        """Whether rotating X only rotates the answer, so the method may work in the rows' span."""
        return True

    def _gives_unit_length(self) -> bool:
        return False

    def _cut(self, task: Task, factor: Floats) -> tuple[Floats, float | None]:
        """The leading `n_components` rows, and the threshold that goes with them, if any."""
        return task.principal_rows(factor)[: self.n_components], None

    def _read_supervision(self, X: Matrix, y: Any, constraints: Constraints | None) -> Any:
        name = type(self).__name__
        if constraints is not None:
            conversion_for(constraints, self._constraint_kinds, name)
            require_one_for_each_row(X, constraints)
            warn_of_contradictions(comparable(X), constraints)
            return constraints
        if y is None:
            raise ValueError(
                f"{name} requires y to be passed, but the target y is None and there are no "
                "constraints."
            )
        targets = self._read_targets(y)
        require_one_for_each_row(X, targets)
        return targets

    def _read_targets(self, y: Any) -> Any:
        labels = read_labels(y, getattr(self, "unlabeled", None))
        require_classes(labels)
        require_discrete(y)
        return labels
