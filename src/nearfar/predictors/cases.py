"""A predictor's cases: the training rows, with those that are equal taken as one."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from nearfar.base.arrays import Floats, Integers
from nearfar.base.threads import cached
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
