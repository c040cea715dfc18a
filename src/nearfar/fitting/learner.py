"""The estimator that every method is wrapped in."""

from contextlib import nullcontext
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from typing import Any, Self, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from nearfar.base.arrays import Booleans, Floats, Rows, comparable
from nearfar.base.lazy import is_lazy
from nearfar.base.parameters import checked_parameters, parameter
from nearfar.base.resources import SERIAL, start_workers
from nearfar.encoding.encoder import ENCODER, Encoder, require_width
from nearfar.encoding.frames import as_numbers, as_records, column_names, is_frame, needs_encoding
from nearfar.fitting.docstrings import complete_docstring
from nearfar.fitting.inputs import Input, read_input
from nearfar.fitting.plan import Needs, Plan
from nearfar.fitting.preparation import make_task
from nearfar.fitting.reservoir import Batch
from nearfar.fitting.result import Result, State, run_method
from nearfar.fitting.task import Task
from nearfar.metric import Metric
from nearfar.scoring.threshold import choose_threshold
from nearfar.storage.pickling import Stored
from nearfar.supervision import Constraints, Supervision, Unsupervised
from nearfar.supervision.checks import similarity_flags
from nearfar.supervision.conversion import warn_of_contradictions
from nearfar.supervision.reading import read_groups, read_supervision

_FEW_CELLS = 32_000  # below this, a closed form takes less time than starting threads


@dataclass_transform(kw_only_default=True, eq_default=False)
@dataclass(kw_only=True, repr=False, eq=False)
class Learner(Stored, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A scikit-learn transformer around one method.

    A subclass declares its parameters as dataclass fields, says what it `_needs`, and supplies
    the method as `_learn`.
    """

    n_components: float | None = None
    scale: str | None = "columns"
    encoder: Encoder | None = parameter(None, ENCODER)

    _decides = True  # False for a fit that is only scored by its distances

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        complete_docstring(dataclass(cls, kw_only=True, repr=False, eq=False))

    @property
    def _needs(self) -> Needs:
        return Needs()

    def _learn(self, task: Task[Any], previous: Result | None) -> Result:
        """The method. It reads the parameters, and writes nothing to the learner."""
        raise NotImplementedError

    def fit(self, X: Rows, y: Any = None, *, constraints: Constraints | None = None) -> Self:
        """Learn the metric.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_samples, n_features)
            A pandas or polars frame may have text, dates, gaps and vectors.
        y : array-like of shape (n_samples,), optional
            Class labels of any type. None and NaN mark rows without a label. A matrix holds a 0
            or 1 for each of several labels, or several continuous targets.
        constraints : Pairs, Ratings, Triplets, Quadruplets or Chunks, optional
            If there is a `y` too, both are learned from. They may also be passed as `y`, which is
            how a scorer or a splitter gets to see them.

        Returns
        -------
        self
        """
        return self._fit(X, y, constraints)

    def fit_transform(self, X: Rows, y: Any = None, **fit_params: Any) -> Floats:
        """`fit`, and then map the same rows.

        Where text or many categories get scores of the target, each row's are here made without
        its own. So a later model should learn from this, and not from ``transform(X)``.

        Parameters
        ----------
        X, y, **fit_params
            As for `fit`.

        Returns
        -------
        ndarray of shape (n_samples, len(components_))
        """
        if not is_frame(X):
            return self.fit(X, y, **fit_params).transform(X)
        given = fit_params.get("constraints"), fit_params.get("groups")
        data = self._read(X, y, *given, self._plan())[0]
        metric = self.fit(data, y, **fit_params).metric_
        return metric.transform(data.rows if data.encoding else X)

    def transform(self, X: Rows) -> Floats:
        """Map rows to the space where the learned distance is the Euclidean one.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_samples, n_features)
            A Dask array or frame gives a lazy one.

        Returns
        -------
        ndarray of shape (n_samples, len(components_))
            ``(X - center_) @ components_.T``, after any encoding, and at unit length if
            ``metric_.normalize``.
        """
        check_is_fitted(self)
        if self.metric_.encoding:
            require_width(X, self)
        if (
            self.metric_.encoding
            or column_names(X)
            or as_records(X)
            or is_lazy(X)
            or needs_encoding(X)
        ):
            return self.metric_.transform(X)
        rows = X if is_frame(X) or issparse(X) else as_numbers(X)
        return self.metric_.transform(
            validate_data(self, rows, reset=False, accept_sparse="csr", ensure_all_finite=False)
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
        threshold = choose_threshold(distances, flags, strategy, beta, max_false_match_rate)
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
        tags.target_tags.required = Unsupervised not in self._needs.kinds
        tags.input_tags.sparse = self._needs.in_span and self.encoder is None
        tags.input_tags.allow_nan = self.encoder is not None or self._needs.curves
        return tags

    @property
    def _fitted_metric(self) -> Metric:
        check_is_fitted(self)
        return self.metric_

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _plan(self) -> Plan:
        """Check the parameters, and gather those that all fits share."""
        given = checked_parameters(self)
        shared = {each.name: given[each.name] for each in fields(Plan) if each.name in given}
        if self.n_components is not None and self.n_components < 1:
            shared |= {"n_components": None, "variance_share": self.n_components}
        return Plan(type(self).__name__, self._needs, decides=self._decides, **shared)

    def _fit(self, X: Rows, y: Any, constraints: Any, groups: Any = None) -> Self:
        plan, encoder = self._plan(), None
        if (
            is_lazy(X)
            and plan.needs.scalable
            and plan.sampling == "never"
            and plan.block_sizes.size
        ):
            from nearfar.fitting.spread import gathered  # which imports Dask

            X, y, spread = gathered(X, y)
            plan = replace(plan, spread=spread)
        if is_lazy(X) and plan.needs.scalable and not plan.encoder:
            from nearfar.fitting.cluster import cluster_task  # which imports Dask

            with start_workers(1, plan.device) as workers:
                task = cluster_task(X, y if constraints is None else None, plan, workers)
                state = run_method(self._learn, task, vars(self))
            n_columns, names = X.shape[1], column_names(X)
        else:
            data, given = self._read(X, y, constraints, groups, plan)
            task, state = self._solve(data, given, groups, plan)
            encoder, n_columns, names = data.encoder, data.n_columns, data.column_names
        if plan.needs.scalable:  # a fit ends any stream, and is where the next one starts
            batch = Batch(state["metric_"], task.n_given, task.space.columns.deviation)
            state |= {"_memory": None, "_batch": batch}
        return self._commit(state | {"encoder_": encoder}, n_columns, names)

    def _read(
        self, X: Rows, y: Any, constraints: Any, groups: Any, plan: Plan
    ) -> tuple[Input, Supervision]:
        read = cache(partial(self._supervision, y, constraints, plan))

        def supervise(n_rows: int) -> tuple[Any, Any]:
            return getattr(read(n_rows), "outcomes", None), read_groups(groups, n_rows)

        data = read_input(X, plan, supervise=supervise)
        return data, read(data.rows.shape[0])

    def _supervision(self, y: Any, constraints: Any, plan: Plan, n_rows: int) -> Supervision:
        options = plan.unlabeled, plan.name, plan.target
        return read_supervision(y, constraints, n_rows, plan.needs.kinds, *options)

    def _solve(
        self, data: Input, given: Supervision, groups: Any, plan: Plan
    ) -> tuple[Task[Any], dict[str, Any]]:
        n_rows, n_columns = data.rows.shape
        if not given.per_row:
            warn_of_contradictions(comparable(data.numbers()), given)
        brief = n_rows * n_columns <= _FEW_CELLS and not (plan.max_iter or plan.needs.sample)
        with nullcontext(SERIAL) if brief else start_workers(plan.n_jobs, plan.device) as workers:
            if plan.spread and not plan.device:
                workers.spread = plan.spread
            task = make_task(data, given, read_groups(groups, n_rows), plan, workers)
            return task, run_method(self._learn, task, vars(self))

    def _commit(self, state: State, n_columns: int, names: tuple[str, ...] | None) -> Self:
        """The only step that changes the learner, so that a failed fit leaves it as it was."""
        columns: dict[str, Any] = {"n_features_in_": n_columns}
        if names:
            columns["feature_names_in_"] = np.array(names, dtype=object)
        kept = {name: value for name, value in vars(self).items() if name != "feature_names_in_"}
        self.__dict__ = {**kept, **columns, **state}
        return self


class IterativeLearner(Learner):
    """The parameters of a method that has a solver. They reach it as `Task.monitor`."""

    max_iter: int = 5000
    tol: float = 1e-3
    max_time: float | None = None
    warm_start: bool = False
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: int = 0
