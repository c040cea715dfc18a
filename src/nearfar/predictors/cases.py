"""A predictor's cases: the training rows, with those that are equal taken as one."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from nearfar.base.arrays import Booleans, Floats, Integers, positions_in
from nearfar.base.threads import cached
from nearfar.encoding.copies import distinctive, signatures
from nearfar.encoding.encoded import Encoded
from nearfar.neighbors.neighborhoods import Outcomes
from nearfar.predictors.centres import Centres
from nearfar.search.ids import RowIds
from nearfar.search.rows import MappedRows
from nearfar.storage.parts import part


@part("cases")
@dataclass(frozen=True)
class Cases:
    """They never change: `added` and `without` give others."""

    rows: MappedRows
    targets: np.ndarray  # floats, or places among `classes`
    classes: np.ndarray | None  # sorted
    members: RowIds  # the user's rows, in order
    case_of: Integers  # for each member
    member_weights: Floats
    weight_unit: float  # the sample weight that stands for 1

    def __post_init__(self) -> None:
        if len(self.targets) != len(self.rows) or len(self.copies) != len(self.rows):
            raise ValueError("its cases differ in number")

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def outcomes(self) -> Outcomes:
        return Outcomes(self.targets, 0 if self.classes is None else len(self.classes))

    @cached
    def weights(self) -> Floats:
        return np.bincount(self.case_of, self.member_weights).astype(float)

    @cached
    def copies(self) -> Integers:
        return np.bincount(self.case_of)

    @cached
    def ids(self) -> RowIds:
        """Those of each case's first member."""
        return self.members[np.unique(self.case_of, return_index=True)[1]]

    @cached
    def overall(self) -> Floats:
        """The classes' shares of the weight; or the lowest target."""
        if self.classes is None:
            return self.targets.min(keepdims=True)
        return np.bincount(self.targets, self.weights, len(self.classes)) / self.weights.sum()

    @property
    def sized(self) -> bool:
        """Whether the targets are sizes, as prices and counts are."""
        return self.classes is None and bool(self.overall[0] >= 0 and self.targets.any())

    def added_since(self, n_rows: int) -> Floats | None:
        """The share of each case's weight that came after so many rows, if any did."""
        if self.members.positions[-1] < n_rows:
            return None
        late = self.member_weights * (self.members.positions >= n_rows)
        return np.bincount(self.case_of, late) / self.weights

    def lacks(self, column: int, rows: Encoded) -> Booleans:
        """Whether each row has a category in this column that no case has."""
        if rows.encoding.columns[column].codes(values := rows.values[column]) is None:
            return np.zeros(len(rows), dtype=bool)
        if column not in self._names:
            self._names[column] = dict.fromkeys(self.rows.values[column].names, 0)
        return np.asarray(values.places(self._names[column], -2) == -2)

    def originals(self, rows: Encoded) -> Integers:
        """The case that each row is a copy of, or -1."""
        marks, cases = self._distinctive
        return np.append(cases, -1)[positions_in(marks, signatures(rows))]

    def as_originals(self, copies: Encoded) -> Encoded:
        """With their cases' own features, so that nothing parts them from those."""
        derived = self.rows.derived
        return (
            copies if derived is None else replace(copies, derived=derived[self.originals(copies)])
        )

    @cached
    def _names(self) -> dict[int, dict[str, int]]:
        return {}

    @cached
    def _distinctive(self) -> tuple[Integers, Integers]:
        cases = np.flatnonzero(distinctive(self.rows.cells, len(self.case_of)))
        marks, firsts = np.unique(signatures(self.rows.cells)[cases], return_index=True)
        return marks, cases[firsts]

    @cached
    def centres(self) -> Centres:
        return Centres(self.rows.points, self.targets, self.weights)

    def added(
        self,
        rows: MappedRows,
        targets: np.ndarray,
        classes: np.ndarray | None,
        members: RowIds,
        weights: Floats,
    ) -> "Cases":
        """`classes` and `members` include the earlier ones."""
        earlier = self.targets
        if classes is not None and self.classes is not None:
            earlier = np.searchsorted(classes, self.classes)[earlier]
        rows, targets = self.rows.joined(rows), np.append(earlier, targets)
        firsts, merged = merge(rows.cells, targets)
        case_of = np.append(merged[self.case_of], merged[len(self) :])
        weights = np.append(self.member_weights, weights / self.weight_unit)
        return Cases(
            rows[firsts], targets[firsts], classes, members, case_of, weights, self.weight_unit
        )

    def without(self, ids: ArrayLike, forget: bool) -> "Cases":
        """With `forget`, the metric loses the names of categories that no case has any more."""
        kept = self.members.others(ids)
        living, case_of = np.unique(self.case_of[kept], return_inverse=True)
        rows, targets = self.rows[living], self.targets[living]
        if forget and not rows.cells.encoding.is_matrix:
            gone = self.rows.cells[self.case_of[~kept]].values
            encoding = rows.cells.encoding.forgetting(gone, rows.values)
            metric = replace(rows.metric, encoding=encoding, feature_names=encoding.outputs)
            rows = replace(rows, metric=metric)
        members, weights = self.members[kept], self.member_weights[kept]
        classes = self.classes
        if classes is not None:
            present, targets = np.unique(targets, return_inverse=True)
            classes = classes[present]
        return Cases(rows, targets, classes, members, case_of, weights, self.weight_unit)


def merge(rows: Encoded, targets: np.ndarray) -> tuple[Integers, Integers]:
    """The first row of each case, and each row's case.

    The cases' order is random but fixed by their values, so it favours none.
    """
    _, firsts, case_of = np.unique(rows.fingerprints(targets), True, True)
    return firsts, case_of
