"""A predictor's metric, and how to rehearse with it on rows that it has not seen."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from nearfar.base.arrays import Floats, Integers, Matrix, Rows, as_array
from nearfar.base.warning import DataWarning
from nearfar.encoding.encoder import Encoder
from nearfar.encoding.frames import needs_encoding
from nearfar.encoding.table import Table
from nearfar.encoding.unusual import UnusualCells
from nearfar.fitting import Learner
from nearfar.fitting.inputs import read_whole
from nearfar.fitting.space import comparable
from nearfar.learners.plain import Plain
from nearfar.learners.rca import RCA
from nearfar.learners.tablemetric import TableMetric
from nearfar.metric import Metric
from nearfar.neighbors.kriging import Kernel
from nearfar.predictors.routing import has_few_examples
from nearfar.predictors.rows import KeptRows
from nearfar.predictors.tuning import Rehearsal, Tuner
from nearfar.scoring.folds import Fold
from nearfar.scoring.validation import Trial, Validation
from nearfar.supervision import Labels, Targets, TooLittleSupervision, Unsupervised

_EMBEDDING_COLUMNS = 100
_MANY_ROWS, _MOST_MAPPED_CELLS, _FEWEST_DIMENSIONS = 100_000, 48_000_000, 32


@dataclass(frozen=True)
class Lesson:
    """The rows that a predictor learns from, read once."""

    data: Table | Matrix | KeptRows  # the last under a given Metric
    supervision: Labels | Targets
    groups: Integers | None
    names: tuple[str, ...] | None

    @property
    def columns(self) -> Iterable[Any]:
        data: Any = self.data
        if isinstance(data, Table | KeptRows) and data.values:
            return data.values
        return comparable(getattr(data, "matrix", data)).T

    def under(self, metric: Metric) -> KeptRows:
        if isinstance(self.data, KeptRows):
            return self.data
        if isinstance(self.data, Table):
            return KeptRows(metric, self.data.values)
        return KeptRows(metric, None, self.data)

    def fit(self, learner: Any, rows: Integers) -> Any:
        learner, options = clone(learner), {}
        if self.groups is not None and has_fit_parameter(learner, "groups"):
            options["groups"] = self.groups[rows]
        supervised = Unsupervised not in learner._needs.kinds
        if supervised and type(self.supervision) not in learner._needs.kinds:
            wanted = "classes" if isinstance(self.supervision, Labels) else "a continuous target"
            raise ValueError(
                f"{type(learner).__name__} cannot learn from {wanted}. Use metric='auto'."
            )
        learner.fit(self.data[rows], self.supervision[rows] if supervised else None, **options)
        if not learner.metric_.encoding:
            learner.metric_ = replace(learner.metric_, feature_names=self.names)
        return learner


def read_data(X: Rows, metric: Any, encoder: Encoder | None) -> Any:
    """As the learner, or under "auto" as the rows themselves, ask for."""
    if isinstance(metric, Metric):
        if encoder:
            raise ValueError("A Metric has its own encoding, so encoder must be None.")
        rows = KeptRows.read(metric, X, unusual := UnusualCells())
        unusual.warn()
        return rows
    if isinstance(X, Table):
        return X
    encoder = encoder or getattr(metric, "encoder", None)
    if isinstance(metric, Learner):
        if issparse(X):
            return csr_array(X)
        table = metric._needs.curves
    else:
        table = needs_encoding(X) or not _is_embedding(X)
    encoder = encoder or (Encoder() if table else None)
    if not encoder or not table or encoder.curves:
        return read_whole(X, encoder)
    # Curves spare a warning of wild cells.
    curved: Any = read_whole(X, clone(encoder).set_params(curves=True))
    return curved if isinstance(metric, Learner) else curves_unless_embedding(curved)


def curves_unless_embedding(table: Table) -> Table:
    """For a table whose curves the user did not ask for."""
    plain = table.with_curves(False)
    return plain if _holds_embedding(plain) else table


def _holds_embedding(table: Table) -> bool:
    """As one column of vectors, or as a file's columns."""
    if table.draft.sources[0] == table.draft.vectors[:1]:
        return True
    numbers = all(column.kind == "number" for column in table.draft.columns)
    plain = numbers and not table.options.curves
    return plain and _is_embedding(np.column_stack(table[:: -(-len(table) // 1000)].values))


def _is_embedding(X: Rows) -> bool:
    """Many columns of numbers without gaps, which vary about as much as one another."""
    if issparse(X) or (rows := as_array(X)).ndim != 2 or rows.shape[1] < _EMBEDDING_COLUMNS:
        return False
    if rows.dtype.kind not in "biuf" or not np.isfinite(rows).all():
        return False
    deviations = rows[:: -(-len(rows) // 1000)].astype(float).std(axis=0)
    middle, high = np.quantile(deviations, [0.5, 0.98])
    return bool(high < 10 * middle)


def is_routing(lesson: Lesson, metric: Any, cases: Integers) -> bool:
    """Whether it is left to us to classify embeddings, from a few of these rows a class."""
    if isinstance(metric, Learner | Metric) or not isinstance(lesson.supervision, Labels):
        return False
    return not _is_table(lesson.data) and has_few_examples(lesson.supervision.codes[cases])


def _is_table(data: Any) -> bool:
    return isinstance(data, Table) and not _holds_embedding(data)


def candidates_for(lesson: Lesson, metric: Any, options: dict[str, Any]) -> list[tuple[Any, bool]]:
    """Learners to choose among, and whether each gives unit length."""
    if isinstance(metric, Learner):
        return [(metric, False)]
    if _is_table(lesson.data):
        # Every case is kept in the metric's dimensions, so many cases get only the leading ones.
        width = max(_FEWEST_DIMENSIONS, _MOST_MAPPED_CELLS // len(lesson.supervision))
        many = len(lesson.supervision) > _MANY_ROWS
        return [(TableMetric(n_components=width if many else None, **options), False)]
    # Kriging does the fine work on embeddings, so the metric need only damp what varies in a class.
    strengths = (3, 0.3) if isinstance(lesson.supervision, Labels) else ()
    learners = (
        Plain(scale="global"),
        *(RCA(regularization=each, scale="global") for each in strengths),
    )
    return [(learner, True) for learner in learners]


def rehearsals_of(learner: TableMetric, rows: Integers) -> list[Rehearsal]:
    """Those that it held itself, on the given rows."""
    metric = learner.metric_
    return [
        Rehearsal(
            metric if components is None else replace(metric, components=components),
            Kernel(*kernel),
            rows[held_out],
        )
        for held_out, components, kernel in vars(learner)["_held_out"]
    ]


def rehearse(
    lesson: Lesson,
    candidates: list[tuple[Any, bool]],
    rows: Integers,
    folds: list[Fold],
    tuner: Tuner,
) -> tuple[int, list[Rehearsal]]:
    """The place of the best candidate, and its fit on each of these folds of `rows`."""

    def fit(learner: Any, unit_length: bool, fold: int, training: Integers) -> Rehearsal:
        metric = lesson.fit(learner, rows[training]).metric_
        return Rehearsal(with_unit_length(metric, unit_length), None, rows[folds[fold][1]])

    def score(rehearsal: Rehearsal, _: Fold) -> Floats:
        return -tuner.best_move([tuner.ask(rehearsal)], 300)[1] if len(trials) > 1 else np.empty(0)

    trials = [Trial(repr(each[0]), partial(fit, *each)) for each in candidates]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        Validation(folds, score, (TooLittleSupervision,)).run(trials)
    margin = 2 if tuner.cases.routing else 0  # in standard errors; there the first is seldom beaten
    better = [each for each in trials[1:] if not each.failure and each.beats(trials[0], margin)]
    best = max(better, key=lambda trial: trial.score, default=trials[0])
    return trials.index(best), best.models


def with_unit_length(metric: Metric, wanted: bool) -> Metric:
    return replace(metric, normalize=True) if wanted else metric
