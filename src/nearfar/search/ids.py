"""Where rows stood among those that the user gave, and what the user calls them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearfar.base.arrays import Booleans, Integers
from nearfar.base.wording import listed
from nearfar.storage.parts import part


@part("row ids")
@dataclass(frozen=True)
class RowIds:
    positions: Integers
    ids: np.ndarray
    n_given: int  # also the rows that were left out or removed
    named: bool  # whether the user gave the IDs

    @classmethod
    def of(cls, n_rows: int, ids: ArrayLike | None, labels: ArrayLike | None = None) -> "RowIds":
        """Without `ids`, rows go by a frame's `labels`, or else by their positions."""
        given = labels if ids is None else ids
        names = np.arange(n_rows) if given is None else read_ids(given)
        if names.shape != (n_rows,):
            raise ValueError(
                f"ids must have shape ({n_rows},), one for each row; got {names.shape}."
            )
        return cls(np.arange(n_rows), names, n_rows, ids is not None)

    def __getitem__(self, rows: Any) -> "RowIds":
        return replace(self, positions=self.positions[rows], ids=self.ids[rows])

    def extended(
        self, n_rows: int, ids: ArrayLike | None, labels: ArrayLike | None = None
    ) -> "RowIds":
        return self.joined(self.following(n_rows, ids, labels))

    def following(
        self, n_rows: int, ids: ArrayLike | None, labels: ArrayLike | None = None
    ) -> "RowIds":
        """Of new rows alone, whose positions come after these."""
        if self.named != (ids is not None):
            raise ValueError(
                f"The earlier rows have {'' if self.named else 'no '}ids, so new rows must have "
                f"{'them too' if self.named else 'none'}."
            )
        new = RowIds.of(n_rows, ids, labels).ids
        if ids is None and labels is None:  # past any label, so that no two rows share an ID
            taken = int(self.ids.max()) + 1 if self.ids.dtype.kind in "iu" else 0
            new = new + max(self.n_given, taken)
        if self.named and (new.dtype.kind == "U") != (self.ids.dtype.kind == "U"):
            raise ValueError("ids must be all numbers or all text.")
        return RowIds(self.n_given + np.arange(n_rows), new, self.n_given + n_rows, self.named)

    def joined(self, later: "RowIds") -> "RowIds":
        alike = later.ids.dtype.kind == self.ids.dtype.kind
        names = np.append(self.ids, later.ids) if alike else read_ids([*self.ids, *later.ids])
        return replace(later, positions=np.append(self.positions, later.positions), ids=names)

    def others(self, ids: ArrayLike) -> Booleans:
        """The rows that have none of these IDs. Each ID must name a row, and a row must remain."""
        if (given := read_ids(ids)).dtype == bool:
            raise ValueError("remove takes IDs, and not a mask; pass those that the mask selects.")
        given = given.astype(self.ids.dtype) if self.ids.dtype.kind == "M" else given
        cells, removed = self.ids.tolist(), set(given.ravel().tolist())
        if unknown := sorted(map(repr, removed.difference(cells))):
            raise ValueError(f"No row has the ID {listed(unknown, 5)}, so nothing was removed.")
        kept = np.array([cell not in removed for cell in cells])
        if not kept.any():
            raise ValueError("That would remove every row, so nothing was removed.")
        return kept


def read_ids(ids: ArrayLike) -> np.ndarray:
    """Numbers, text and dates stay exactly what they are. Anything else becomes its text."""
    plain = isinstance(getattr(ids, "dtype", None), np.dtype)
    if plain and (array := np.array(ids, ndmin=1)).dtype.kind in "biufUM":
        return array
    cells = np.fromiter(
        ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids], object
    )
    items = [each.item() if isinstance(each, np.number | np.bool_) else each for each in cells]
    items = [each if isinstance(each, Real) else str(each) for each in items]
    array = np.array(items)
    exact = array.tolist() == items and len(set(map(type, items))) <= 1
    return array if exact else np.fromiter(items, object)
