"""What the classifier and the regressor share."""

import os
from dataclasses import dataclass
from html import escape
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from nearfar.base.arrays import Floats, Rows
from nearfar.base.parameters import (
    NATURAL,
    NONE,
    Rule,
    check,
    checked_parameters,
    one_of,
    parameter,
)
from nearfar.base.resources import start_workers
from nearfar.base.threads import CHANGING
from nearfar.base.wording import listed, visible
from nearfar.encoding.encoder import ENCODER, Encoder, require_width
from nearfar.encoding.frames import column_names, row_labels
from nearfar.encoding.table import Table, describe_columns
from nearfar.encoding.time_order import find_time
from nearfar.fitting import Learner
from nearfar.metric import Metric, read_rows
from nearfar.predictors.answers import Answers
from nearfar.predictors.approach import choose_approach
from nearfar.predictors.audit import Doubts, audit
from nearfar.predictors.building import Builder
from nearfar.predictors.fitted import Fitted, Schema
from nearfar.predictors.held_out import N_NEAREST
from nearfar.predictors.training_set import TrainingSet, read_training_rows
from nearfar.search.explanation import Explanation
from nearfar.search.ids import RowIds
from nearfar.search.rows import MappedRows
from nearfar.storage.archive import write_model
from nearfar.storage.parts import part
from nearfar.storage.pickling import Stored
from nearfar.supervision import Labels, Targets
from nearfar.supervision.checks import checked_weights
from nearfar.supervision.reading import read_groups

_METRIC = one_of("auto") | Rule("a learner or a Metric", lambda v: isinstance(v, Learner | Metric))
_TREES = one_of("auto") | Rule("False", lambda value: value is False)
_TIME = Rule("'auto' or a column's name", lambda value: isinstance(value, str)) | NONE

SHARED_DOC = """Parameters
    ----------
    metric : "auto", learner or Metric, default="auto"
        By default a :class:`TableMetric` is learned; or for embeddings, which have 100 columns or
        more that vary alike, a cosine distance that held-out rows choose. A learner is cloned
        and fitted. A Metric is used as it is.
    encoder : Encoder or None, default=None
        How a table's columns become numbers, in place of the learner's own.
    trees : "auto" or False, default="auto"
        Boosted trees get the share of the answer that held-out rows give them, and are dropped if
        they do not help. There are none for embeddings, under 100 rows or over 30 classes. With
        False, the answer is the cases' alone.
    time : "auto", str or None, default="auto"
        The column that says when each row came: by default the date that orders the rows, or else
        the latest one. A row that is later than all training rows is judged by how well the latest
        of those were predicted from the earlier, and a number follows their trend if that helped.
        A named column may hold numbers. With None, dates are ordinary columns.
    random_state : int, Generator or None, default=0
        Seeds all sampling. None takes fresh entropy.
    n_jobs : int or None, default=None
        The threads; None uses every core. It never changes the result.
    verbose : int, default=0
        1 prints progress to standard error.

    Attributes
    ----------
    metric_ : Metric
        The distance.
    encoder_ : Encoder or None
        The fitted encoder, whose `columns_` says what it did."""


@part("predictor settings")
class Settings(NamedTuple):
    """The parameters that a file keeps for a refit. The defaults stand in where it has none."""

    trees: Any = "auto"
    time: str | None = "auto"


@dataclass(kw_only=True, repr=False, eq=False)
class Predictor(Stored, BaseEstimator):
    """Cases, a metric, and a weighted mean."""

    _kind: ClassVar[str]

    metric: Any = parameter("auto", _METRIC)
    encoder: Encoder | None = parameter(None, ENCODER)
    trees: Any = parameter("auto", _TREES)
    time: str | None = parameter("auto", _TIME)
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: int = 0

    def fit(
        self,
        X: Rows,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        groups: Any = None,
        ids: ArrayLike | None = None,
    ) -> Self:
        """Learn the metric and the trees, keep the rows as cases, and tune on held-out rows.

        Parameters
        ----------
        X : frame or array-like of shape (n_samples, n_features)
            It may have text, dates and gaps.
        y : array-like of shape (n_samples,)
            A row with None or NaN is not a case.
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight 2 counts as two in a prediction, and one of weight 0 is left out.
            Weights also count in a `TableMetric`, in the trees, and in the held-out errors.
        groups : array-like of shape (n_samples,), optional
            For groups that no column shows, such as one patient's rows. They are held out
            together, so that probabilities and intervals hold for new groups.
        ids : array-like of shape (n_samples,), optional
            What explanations and `remove` call the rows. By default a pandas frame's index, or else
            the positions. The model's file holds them.

        Returns
        -------
        self
        """
        checked_parameters(self)
        rows = read_training_rows(X, self.metric, self.encoder, self.time)
        n_rows, names = len(rows), column_names(X)
        y, classes = self._read_y(y, n_rows)
        weights = checked_weights(sample_weight, n_rows, "row")
        if isinstance(rows, Table):
            rows = rows if classes is None else rows.without_leaks(y.outcomes)
            weights *= ~rows.failed_embeddings()
            if isinstance(self.metric, str) and not rows.holds_embedding:
                rows = rows.in_canonical_order(y.outcomes, y.known & (weights > 0))
        training = TrainingSet(
            rows,
            y,
            classes,
            weights,
            read_groups(groups, n_rows),
            RowIds.of(n_rows, ids, row_labels(X)),
            names,
            self.n_jobs,
        )
        shared = {name: getattr(self, name) for name in ("random_state", "n_jobs", "verbose")}
        approach = choose_approach(training, self.metric, shared)
        time = find_time(rows, self.time)
        with start_workers(self.n_jobs) as workers:
            builder = Builder(
                approach, self.trees == "auto" and training.suits_trees, self.random_state, workers
            )
            cases, tuning, trees = builder.build(training, time)
        if isinstance(rows, Table):
            described = describe_columns(
                read_rows(cases.rows.metric, rows[training.counted]), rows.left_out
            )
            schema = Schema(len(rows.encoding.file_columns), names, described)
        else:
            schema = Schema(np.shape(X)[-1], names, None)
        self._fitted = Fitted(cases, tuning, schema, trees, training.groups)
        return self

    def add(
        self,
        X: Rows,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        ids: ArrayLike | None = None,
    ) -> Self:
        """Take more cases, also of new classes, and leave the metric and the trees as they are.

        Where added cases have weight, the trees give way to the cases in proportion.

        Parameters
        ----------
        X : frame or array-like of shape (n_samples, n_features)
            In an explanation, these rows' positions follow those of the earlier ones.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
        ids : array-like of shape (n_samples,), optional
            Needed if `fit` was given them.

        Returns
        -------
        self
        """
        with CHANGING:
            fitted = self._state()
            rows, old = self._read(X, fitted), fitted.cases
            y, classes = self._read_y(y, len(rows), old.classes)
            weights = checked_weights(sample_weight, len(rows), "row")
            new, n_old = np.flatnonzero(y.known & (weights > 0)), len(old.case_of)
            members = old.members.extended(len(rows), ids, row_labels(X))
            members = members[np.append(np.arange(n_old), n_old + new)]
            cases = old.added(rows[new], y.outcomes[new], classes, members, weights[new])
            self._fitted = fitted.with_cases(cases)
        return self

    def remove(self, ids: ArrayLike) -> Self:
        """Remove rows, and all their cells. The other cases keep their rows and IDs.

        The metric, the tuning and the trees stay as they were learned, with these rows, until a
        refit. The trees hold no row, but still answer near one as it taught them to.

        Parameters
        ----------
        ids : array-like
            Every row that has one of these is removed. They are as in ``explain(X).ids``.

        Returns
        -------
        self
        """
        with CHANGING:
            fitted = self._state()
            cases = fitted.cases.without(ids, forget=fitted.schema.described is not None)
            if self.metric is fitted.cases.rows.metric:  # as in a loaded predictor
                self.metric = cases.rows.metric
            self._fitted = fitted.with_cases(cases)
        return self

    def answer(self, X: Rows, n_cases: int | None = 0) -> Answers:
        """Predictions, their doubt, typicality and cases, all for the cost of one search.

        Parameters
        ----------
        X : frame or array-like of shape (n_queries, n_features)
            Here and in every method that takes new rows, also a dict, a list of dicts or a Series.
        n_cases : int or None, default=0
            How many of each row's heaviest cases the explanation is to list. None lists all.

        Returns
        -------
        Answers
        """
        check("n_cases", n_cases, NATURAL | NONE)
        fitted, n_listed = self._state(), np.inf if n_cases is None else n_cases
        return fitted.answer(self._read(X, fitted), n_listed, self.n_jobs)

    def explain(self, X: Rows) -> Explanation:
        """Each column's contribution to each prediction, and its cases, heaviest first.

        The cases' part of a regressor's prediction is ``(why.weights * why.targets).sum(axis=1)``.
        A classifier's shares are such sums too, before their calibration.

        Parameters
        ----------
        X : frame or array-like of shape (n_queries, n_features)

        Returns
        -------
        Explanation
            With 128 cases for each row, and more where cases tie for the last place.
        """
        return cast(Explanation, self.answer(X, None).explanation)

    def typicality(self, X: Rows) -> Floats:
        """The share of rows like the training rows that lie at least as far from their cases.

        It is under 0.05 for about 5% of such rows, and for most rows that are unlike any case. It
        goes by the learned distance, so it does not see a column that does not matter. For
        embeddings with up to 50 examples a class, it goes by the nearest class's centre.

        Parameters
        ----------
        X : frame or array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries,)
            From 0 to 1.
        """
        fitted = self._state()
        return fitted.answer(self._read(X, fitted), 0, self.n_jobs, N_NEAREST).typicality

    def audit(self) -> Doubts:
        """Find the rows whose target is most doubtful, and those that are unlike all others.

        Each row is predicted without itself, its copies and its group: from the other cases and,
        if the predictor has trees, from trees that are grown without it. Only the distance has
        learned from all rows. The time is that of predicting every row, and of growing the trees.

        Returns
        -------
        Doubts
        """
        with start_workers(self.n_jobs) as workers:
            return audit(self._state(), workers)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an ``.npz`` file, which :func:`load` reads. It holds the training rows.

        Parameters
        ----------
        path : str or path
        """
        write_model(
            path, self._kind, fitted=self._state(), settings=Settings(self.trees, self.time)
        )

    @property
    def metric_(self) -> Metric:
        return self._state().cases.rows.metric

    _fitted_metric = metric_

    @property
    def encoder_(self) -> Encoder | None:
        _, names, described = self._state().schema
        if described is None or not (encoding := self.metric_.encoding):
            return None
        return clone(self.encoder or Encoder())._adopt(encoding, dict(described), names)

    @property
    def n_features_in_(self) -> int:
        return self._state().schema.n_columns

    @property
    def feature_names_in_(self) -> np.ndarray:
        if (names := self._state().schema.names) is None:
            raise AttributeError("The columns of the fit had no names.")
        return np.array(names, dtype=object)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        note = self._left_out()
        return super().__repr__(N_CHAR_MAX) + f" <{note}>" * bool(note)

    def _repr_html_inner(self) -> str:
        note = self._left_out()
        return str(estimator_html_repr(self)) + f"<p>{escape(note)}</p>" * bool(note)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        shown = dict(super()._repr_mimebundle_(**options))
        return shown | ({"text/html": self._repr_html_inner()} if "text/html" in shown else {})

    def _left_out(self) -> str:
        described = self.__sklearn_is_fitted__() and self._fitted.schema.described
        names = [
            f"{visible(name)} ({reason.removeprefix('left out: ').split(';')[0]})"
            for name, reason in (described or {}).items()
            if reason.startswith("left out") and reason != "left out: ignored"
        ]
        return f"left out: {listed(names, 5)}" if names else ""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = isinstance(self.metric, str) or self.encoder is not None
        return tags

    def _read_y(self, y: Any, n_rows: int, earlier: Any = None) -> tuple[Labels | Targets, Any]:
        """y and, if it is classes, their sorted names, which include the `earlier` ones."""
        raise NotImplementedError

    def _state(self) -> Fitted:
        check_is_fitted(self)
        return self._fitted

    def _read(self, X: Rows, fitted: Fitted) -> MappedRows:
        metric = fitted.cases.rows.metric
        own = fitted.schema.described is not None
        # A model of the command also takes the columns of a file, with or without its label.
        if not metric.encoding or (own and metric.encoding.raw_arrays):
            require_width(X, self)
        if len(rows := read_rows(metric, X)) == 0:
            raise ValueError("X has no rows.")
        return MappedRows(metric, rows.values)

    @classmethod
    def _from_fields(cls, fitted: Fitted, settings: Settings | None = None) -> Self:
        self = cls(metric=fitted.cases.rows.metric, **(settings or Settings())._asdict())
        self._fitted = fitted
        return self
