"""The rows that a predictor learns from, read once."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from nearfar.base.arrays import Booleans, Floats, Integers, Rows
from nearfar.base.threads import cached
from nearfar.encoding.columns.vector import looks_like_embedding
from nearfar.encoding.copies import joined_groups, related_rows
from nearfar.encoding.encoded import Encoded
from nearfar.encoding.encoder import Encoder
from nearfar.encoding.frames import column_names, needs_encoding
from nearfar.encoding.ranges import ordinary_values
from nearfar.encoding.table import Table
from nearfar.fitting import Learner
from nearfar.fitting.inputs import read_input, read_whole
from nearfar.metric import Metric, read_rows
from nearfar.predictors.cases import Cases, merge
from nearfar.search.ids import RowIds
from nearfar.search.rows import MappedRows
from nearfar.supervision import Labels, Targets, Unsupervised

_FEWEST_CASES, _MANY_ROWS = 30, 100  # either is enough to hold some out
_NEGLIGIBLE = 1e-3  # of a usual weight


@dataclass(frozen=True)
class TrainingSet:
    """Each field has all of the user's rows, also those that do not become cases."""

    rows: Encoded
    y: Labels | Targets
    classes: np.ndarray | None
    weights: Floats
    groups: Integers | None
    ids: RowIds
    names: tuple[str, ...] | None  # of the columns
    n_jobs: int | None

    def __post_init__(self) -> None:
        if len(self.members) < 2:
            raise ValueError(
                "A predictor needs 2 rows that have a target, and a weight that is not zero; got "
                f"{len(self.members)} sample(s)."
            )
        if self.groups is not None and not np.ptp(self.groups[self.members]):
            raise ValueError("groups has only one value, so no rows can be held out.")

    @cached
    def members(self) -> Integers:
        """The rows that become cases."""
        return np.flatnonzero(self.y.known & (self.weights > 0))

    @cached
    def case_of(self) -> Integers:
        """Each row's case, or -1."""
        case_of = np.full(len(self.rows), -1)
        case_of[self.members] = merge(self.rows[self.members], self.y.outcomes[self.members])[1]
        return case_of

    @cached
    def firsts(self) -> Integers:
        """The first row of each case."""
        return self.members[np.unique(self.case_of[self.members], return_index=True)[1]]

    @property
    def few(self) -> bool:
        """Too few to hold any out. It must then not matter if a row is repeated or weighted."""
        return len(self.firsts) < _FEWEST_CASES and len(self.members) < _MANY_ROWS

    @cached
    def trusted(self) -> Floats:
        """The weights, with 1 for a usual row, and next to nothing for a wild target."""
        members, weights = self.members, self.weights.copy()
        weights /= self.weight_unit
        if self.classes is None:
            weights[members] *= trust(self.y.outcomes[members])
        return weights

    @cached
    def weight_unit(self) -> float:
        """The sample weight of a usual row, together with its copies."""
        case_of, weights = self.case_of[self.members], self.weights[self.members]
        if self.few:
            return min(1.0, float(np.median(np.bincount(case_of, weights))))
        totals = np.bincount(case_of, weights)[case_of]
        weights = np.where(self.copied[self.members], totals, weights)[
            self._stands_alone[self.members]
        ]
        return float(np.median(weights[weights > _NEGLIGIBLE * weights.mean()]))

    @cached
    def counted(self) -> Integers:
        """The members whose weight is not next to nothing."""
        weights = self.trusted[self.members]
        counted = self.members[
            weights > _NEGLIGIBLE * np.median(weights[weights > _NEGLIGIBLE * weights.mean()])
        ]
        return counted if len(np.unique(self.y.outcomes[counted])) > 1 else self.members

    @cached
    def _copies(self) -> Integers:
        """A number that copies of a row share."""
        numbers = len(self.members) + np.arange(len(self.rows))
        numbers[self.members] = related_rows(
            self.rows[self.members], self.y.outcomes[self.members], None
        )
        return np.unique(numbers, return_inverse=True)[1]

    @cached
    def copied(self) -> Booleans:
        return np.bincount(self._copies)[self._copies] > 1

    @cached
    def _stands_alone(self) -> Booleans:
        """All rows but the further copies in a case."""
        return ~self.copied | np.isin(np.arange(len(self.rows)), self.firsts)

    @cached
    def related(self) -> Integers | None:
        """A number that rows share if they must be held out together."""
        copies = self._copies if self.copied.any() else None
        if self.groups is None:
            return copies
        related = self.groups if copies is None else joined_groups(copies, self.groups)
        # A case is in its first row's group, and some cases must be left to answer.
        return related if np.ptp(related[self.firsts]) else copies

    @cached
    def taught(self) -> Integers:
        """The rows that the metric learns from: no copies, but those without a target too."""
        counted = self.counted[np.argsort(self.case_of[self.counted], kind="stable")]
        if self.few:
            return self.firsts[np.unique(self.case_of[counted])]
        unlabeled = np.flatnonzero(~self.y.known & (self.weights > 0))
        return np.append(counted[self._stands_alone[counted]], unlabeled)

    @cached
    def taught_weights(self) -> Floats:
        """A row that stands for its copies has their weight too."""
        totals = np.append(np.bincount(self.case_of[self.members], self.trusted[self.members]), 0)
        return np.where(self.copied, totals[self.case_of], self.trusted)

    def reweighted(self, weights: Floats) -> "TrainingSet":
        one_group = self.groups is not None and not np.ptp(
            self.groups[self.y.known & (weights > 0)]
        )
        return replace(self, weights=weights, groups=None if one_group else self.groups)

    @property
    def is_table(self) -> bool:
        """And not an embedding."""
        return isinstance(self.rows, Table) and not self.rows.holds_embedding

    @property
    def suits_trees(self) -> bool:
        if isinstance(self.rows, Table):
            return self.is_table
        sample = self.rows[:: -(-len(self.rows) // 1000)].numbers()
        return not (issparse(sample) or looks_like_embedding(sample))

    def encoded(self, learner: Any) -> "TrainingSet":
        """With the encoding that all its fits share."""
        if not isinstance(table := self.rows, Table):
            return self
        table, taught = (
            table.with_curves(table.options.curves or learner._needs.curves),
            self.taught,
        )
        groups = None if self.groups is None else self.groups[taught]
        weights = None if self.few else self.taught_weights[taught]
        learned = table[taught].learn(in_safe_unit(self.y[taught]).outcomes, weights, groups)
        derived = None
        if learned.derived is not None:
            derived = np.zeros((len(table), learned.derived.shape[1]), np.float32)
            # A case that taught nothing is as a new row; a copy is as its original.
            others = np.setdiff1d(self.firsts, taught)
            if len(others):
                derived[others] = Encoded(learned.encoding, table.values)[others].features()
            derived[taught] = learned.derived
        return replace(self, rows=Encoded(learned.encoding, table.values, derived=derived))

    def fit(self, learner: Any, rows: Integers) -> Any:
        """A clone of the learner, fitted on these rows."""
        learner, options = clone(learner), {}
        if self.groups is not None and has_fit_parameter(learner, "groups"):
            options["groups"] = self.groups[rows]
        supervised = Unsupervised not in learner._needs.kinds
        if supervised and type(self.y) not in learner._needs.kinds:
            wanted = "classes" if isinstance(self.y, Labels) else "a continuous target"
            raise ValueError(
                f"{type(learner).__name__} cannot learn from {wanted}. Use metric='auto'."
            )
        X = self.rows[rows].numbers() if self.rows.encoding.is_matrix else self.rows[rows]
        if not self.few and np.ptp(weights := self.taught_weights[rows]):
            X = read_input(X, learner._plan())._replace(weights=weights)
        learner.fit(X, in_safe_unit(self.y[rows]) if supervised else None, **options)
        if not learner.metric_.encoding:
            learner.metric_ = replace(learner.metric_, feature_names=self.names)
        return learner

    def cases(self, metric: Metric) -> Cases:
        case_of, weights = self.case_of[self.members], self.trusted[self.members]
        rows = MappedRows.of(metric, read_rows(metric, self.rows[self.firsts]).trimmed())
        targets, members = self.y.outcomes[self.firsts], self.ids[self.members]
        return Cases(rows, targets, self.classes, members, case_of, weights, self.weight_unit)


def in_safe_unit(y: Labels | Targets) -> Labels | Targets:
    """Learners square their errors, which must neither overflow nor vanish."""
    if isinstance(y, Labels):
        return y
    top = np.abs(y.numbers[y.known]).max(initial=0)
    return y if top == 0 or 1e-15 < top < 1e15 else replace(y, numbers=y.numbers / top)


def trust(targets: np.ndarray) -> Floats:
    """1, but for a few targets that lie far beyond even a heavy tail, as a slip of the hand does.

    Such a case is taken as noisy in proportion, so it cannot pull rows that are far from it.
    """
    ordinary, limits = ordinary_values(targets)
    if limits is None or len(targets) - len(ordinary) > max(2, len(targets) / 200):
        return np.ones(len(targets))
    beyond = np.abs(targets - targets.clip(*limits[0, :2])) / np.ptp(limits[0, :2])
    return np.where(beyond > 10, np.minimum(1 / beyond.clip(1, 1e150) ** 2, _NEGLIGIBLE / 2), 1)


def read_training_rows(X: Rows, metric: Any, encoder: Encoder | None, time: str | None) -> Encoded:
    """As the learner, or under "auto" as the rows themselves, ask for."""
    if isinstance(metric, Metric):
        if encoder:
            raise ValueError("A Metric has its own encoding, so encoder must be None.")
        return read_rows(metric, X)
    if isinstance(X, Table):
        return X
    chosen, encoder = isinstance(metric, Learner), encoder or getattr(metric, "encoder", None)
    if chosen and issparse(X):
        return Encoded.of_matrix(csr_array(X))
    if time != "auto" and time in (column_names(X) or ()):
        # A day's number may look like a row counter, and a plain matrix has no named columns.
        encoder = clone(encoder or Encoder())
        kept = encoder.keep
        several = isinstance(kept, Iterable) and not isinstance(kept, str)
        encoder.set_params(keep=[*(kept if several else [kept]), time])
    curves = (
        metric._needs.curves
        if chosen
        else needs_encoding(X, counters=True) or not looks_like_embedding(X)
    )
    if curves and not (encoder and encoder.curves):  # they spare a warning of wild cells
        table: Any = read_whole(X, clone(encoder or Encoder()).set_params(curves=True))
        return table if chosen else curves_unless_embedding(table)
    rows = read_whole(X, encoder)
    return rows if isinstance(rows, Table) else Encoded.of_matrix(rows, column_names(X))


def curves_unless_embedding(table: Table) -> Table:
    """For a table whose curves the user did not ask for."""
    plain = table.with_curves(False)
    return plain if plain.holds_embedding else table
