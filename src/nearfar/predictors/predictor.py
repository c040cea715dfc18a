"""What the classifier and the regressor share."""

import copy
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearfar.base.arrays import Floats, Integers, Rows, column_names
from nearfar.base.parameters import Rule, checked_parameters, one_of, parameter
from nearfar.encoding.encoder import ENCODER, Encoder, require_width
from nearfar.encoding.table import Table
from nearfar.encoding.unusual import UnusualCells
from nearfar.fitting import Learner
from nearfar.metric import Metric
from nearfar.neighbors.kriging import N_CASES, Kernel, Weighed
from nearfar.predictors.cases import Cases, isolation, targets_of
from nearfar.predictors.choosing import Lesson, read_data
from nearfar.predictors.learning import learn_cases
from nearfar.predictors.rows import KeptRows
from nearfar.predictors.tuning import Tuning
from nearfar.scoring.calibration import Calibration
from nearfar.search.explanation import Explanation, Shown
from nearfar.search.index import Index
from nearfar.storage.archive import VERSION, write_archive
from nearfar.supervision import Labels, Targets
from nearfar.supervision.checks import checked_weights
from nearfar.supervision.reading import read_groups

_METRIC = one_of("auto") | Rule("a learner or a Metric", lambda v: isinstance(v, Learner | Metric))

SHARED_DOC = """Parameters
    ----------
    metric : "auto", learner or Metric, default="auto"
        By default a :class:`TableMetric` is learned; or for embeddings, which have 100 columns or
        more that vary alike, a cosine distance that held-out rows choose. A learner is cloned
        and fitted. A Metric is used as it is.
    encoder : Encoder or None, default=None
        How a table's columns become numbers, in place of the learner's own.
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


class Answers(NamedTuple):
    """All that one search says of some queries."""

    means: Floats  # of the target; or the classes' shares, a row for each query
    spreads: Floats
    isolations: Floats
    found: Integers  # these three hold the heaviest cases, if any were asked for
    weights: Floats
    distances: Floats


@dataclass(kw_only=True, repr=False, eq=False)
class Predictor(BaseEstimator):
    """Cases, a metric, and a weighted mean."""

    _kind: ClassVar[str]

    metric: Any = parameter("auto", _METRIC)
    encoder: Encoder | None = parameter(None, ENCODER)
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: int = 0

    def fit(
        self, X: Rows, y: Any, sample_weight: ArrayLike | None = None, *, groups: Any = None
    ) -> Self:
        """Learn the metric, keep the rows as cases, and set their weights on held-out rows.

        Parameters
        ----------
        X : frame or array-like of shape (n_samples, n_features)
            It may have text, dates and gaps.
        y : array-like of shape (n_samples,)
            A row with None or NaN is not a case.
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight 2 counts as two in a prediction, and one of weight 0 is left out. The
            metric is learned from all other rows alike.
        groups : array-like of shape (n_samples,), optional
            Rows of one group, such as one patient's, are held out together, so that probabilities
            and intervals hold for new groups.

        Returns
        -------
        self
        """
        checked_parameters(self)
        data = read_data(X, self.metric, self.encoder)
        n_rows = data.shape[0] if issparse(data) else len(data)
        supervision, classes = self._read_y(y, n_rows)
        lesson = Lesson(data, supervision, read_groups(groups, n_rows), column_names(X))
        shared = {name: getattr(self, name) for name in ("random_state", "n_jobs", "verbose")}
        cases, tuning, weight_unit = learn_cases(
            lesson, checked_weights(sample_weight, n_rows, "row"), self.metric, shared
        )
        encoder, encoding = None, cases.index.metric.encoding
        if encoding and isinstance(data, Table):
            encoder = clone(self.encoder or Encoder())._adopt(X, data, encoding)
        columns = len(data.draft.file_columns) if isinstance(data, Table) else np.shape(X)[-1]
        return self._commit(
            cases, tuning, classes, [n_rows, columns, weight_unit], lesson.names, encoder
        )

    def add(self, X: Rows, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Take more cases, also of new classes, and leave the metric and the tuning as they are.

        Parameters
        ----------
        X : frame or array-like of shape (n_samples, n_features)
            In an explanation, these rows' positions follow those of the earlier ones.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        rows, old, (n_rows, n_columns, unit) = self._read(X), self._cases, self._counts
        (supervision, classes), targets = self._read_y(y, len(rows), self._classes), old.targets
        if classes is not None:
            targets = np.searchsorted(classes, self._classes)[targets]
        weights = checked_weights(sample_weight, len(rows), "row") / unit
        new = np.flatnonzero(supervision.known & (weights > 0))
        cases = Cases(
            copy.copy(old.index).add(rows[new], int(n_rows) + new),
            np.append(targets, targets_of(supervision)[new]),
            np.append(old.weights, weights[new]),
            np.append(old.copies, np.ones(len(new), np.intp)),
            old.routing,
        )
        counts, names = (
            [n_rows + len(rows), n_columns, unit],
            getattr(self, "feature_names_in_", None),
        )
        return self._commit(cases, self._tuning, classes, counts, names, self.encoder_)

    def explain(self, X: Rows) -> Explanation:
        """The cases behind each prediction, heaviest first.

        A regressor's prediction is exactly ``(why.weights * y[why.rows]).sum(axis=1)``. A
        classifier's shares are such sums too, before their calibration.

        Parameters
        ----------
        X : frame or array-like of shape (n_queries, n_features)

        Returns
        -------
        Explanation
            With up to 128 cases for each row.
        """
        queries = self._read(X)
        return self._explanation(queries, self._answer(queries, N_CASES))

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
        queries = self._read(X)
        return self._tuning.typicality(self._cases.isolations(queries.mapped()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an ``.npz`` file, which :func:`load` reads. It holds the training rows.

        Parameters
        ----------
        path : str or path
        """
        check_is_fitted(self)
        own = {name: getattr(self._cases, name) for name in ("targets", "weights", "copies")}
        own |= vars(self._tuning) | {"classes": self._classes, "counts": self._counts}
        if own.pop("routing"):  # under its own name, so that no reader mistakes what it measures
            own["centre_distances"] = own.pop("isolations")
        names = getattr(self, "feature_names_in_", None)
        own["columns"] = None if names is None else names.astype(str)
        kind = {"format": f"nearfar.{self._kind}", "version": VERSION}
        write_archive(path, kind | own | self._cases.index._entries())

    @property
    def metric_(self) -> Metric:
        check_is_fitted(self)
        return self._cases.index.metric

    _fitted_metric = metric_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_cases")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = isinstance(self.metric, str) or self.encoder is not None
        return tags

    def _read_y(self, y: Any, n_rows: int, earlier: Any = None) -> tuple[Labels | Targets, Any]:
        """The truth and, if it is classes, their sorted names, which include the `earlier` ones."""
        raise NotImplementedError

    def _in_words(self, answers: Answers) -> Sequence[str]:
        raise NotImplementedError

    def _commit(
        self,
        cases: Cases,
        tuning: Tuning,
        classes: Any,
        counts: Any,
        names: Any,
        encoder: Encoder | None,
    ) -> Self:
        """`counts` are the user's rows and columns, and the sample weight that stands for 1."""
        self._cases, self._tuning, self._classes, self._counts = cases, tuning, classes, counts
        self.n_features_in_, self.encoder_ = int(counts[1]), encoder
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    @classmethod
    def _from_entries(cls, entries: dict[str, Any]) -> Self:
        own = [entries.pop(name) for name in ("targets", "weights", "copies")]
        kernel, calibration, errors, least = (entries.pop(each.name) for each in fields(Tuning)[:4])
        routing = "centre_distances" in entries
        tuning = Tuning(
            Kernel(*kernel.tolist()),
            Calibration(*calibration.tolist()),
            errors,
            float(least),
            entries.pop("centre_distances" if routing else "isolations"),
            routing,
        )
        index, others = (
            Index._from_entries(entries),
            map(entries.get, ("classes", "counts", "columns")),
        )
        if any(each.shape != (len(index),) for each in own):
            raise ValueError("its cases differ in number")
        classes, counts, names = others
        return cls(metric=index.metric)._commit(
            Cases(index, own[0], own[1], own[2], routing), tuning, classes, counts, names, None
        )

    def _read(self, X: Rows) -> KeptRows:
        metric = self.metric_
        if not isinstance(X, KeptRows) and (self.encoder_ or not metric.encoding):
            require_width(X, self)
        rows = KeptRows.read(metric, X, unusual := UnusualCells())
        unusual.warn()
        if len(rows) == 0:
            raise ValueError("X has no rows.")
        return rows

    def _answer(self, queries: KeptRows, n_heaviest: int = 0) -> Answers:
        cases = self._cases

        def summary(weighed: Weighed) -> Answers:
            if self._classes is None:
                means = weighed.means(cases.targets)
            else:
                means = weighed.shares(cases.targets, len(self._classes))
            isolations = isolation(weighed.distances[:, :8], cases.copies[weighed.rows[:, :8]])
            order = np.argsort(
                -weighed.weights[0] if n_heaviest else weighed.rows[:, :0], axis=1, kind="stable"
            )[:, :n_heaviest]
            parts: Any = weighed.rows, weighed.weights[0], weighed.distances
            return Answers(
                means[0],
                weighed.spreads[0],
                isolations,
                *(np.take_along_axis(each, order, axis=1) for each in parts),
            )

        Z = queries.mapped()
        parts = cases.weigh(Z, self._tuning.kernel, summary)
        answers = Answers(*map(np.concatenate, zip(*parts, strict=True)))
        return answers._replace(isolations=cases.isolations(Z)) if cases.routing else answers

    def _explanation(self, queries: KeptRows, answers: Answers) -> Explanation:
        cases, index = self._cases, self._cases.index
        targets = cases.targets if self._classes is None else self._classes[cases.targets]
        shown = Shown(
            queries,
            index._rows,
            answers.found,
            index.ids,
            targets,
            self._in_words(answers),
            cases.copies,
        )
        return Explanation(index.ids[answers.found], answers.weights, answers.distances, shown)
