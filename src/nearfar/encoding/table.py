"""A training table whose cells are read, from which each fold learns an encoding of its own."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.warning import DataWarning, warn
from nearfar.base.wording import listed, quoted
from nearfar.encoding.cells import Categories, Cells
from nearfar.encoding.encoding import Encoded, Encoding
from nearfar.encoding.inference import LeftOut, read_column
from nearfar.encoding.options import ColumnOptions
from nearfar.encoding.ranges import FEWEST_ROWS, describe_wild, find_ranges, outside

_FEWEST_IDS = 10


@dataclass(frozen=True)
class Table:
    """The usable columns, with an account of the others."""

    draft: Encoding  # it has yet to learn its fill values, categories, curves and ranges
    values: tuple[Any, ...]  # for each of its columns
    options: ColumnOptions
    left_out: dict[str, str] = field(default_factory=dict)  # the reason, by column
    notes: tuple[str, ...] = ()
    repeating_ids: dict[str, int] = field(default_factory=dict)  # how many each column has

    @classmethod
    def read(
        cls,
        columns: Iterable[Cells],
        decimal: str,
        options: ColumnOptions,
        unused: dict[str, str],
        **layout: Any,
    ) -> "Table":
        """Read each column as what it is. `unused` has those that the caller has set aside."""
        used, left_out, repeats, vectors, wild = [], dict(unused), {}, dict[Any, None](), []
        for cells in columns:
            try:
                used.append(read_column(cells, decimal))
            except LeftOut as reason:
                left_out[cells.name] = str(reason)
                if "ID" in str(reason) and (size := repeating(cells)):
                    repeats[cells.name] = size
                continue
            vectors[cells.vector] = None
            if not options.curves and (found := _wild_cells(cells, used[-1].values)):
                wild.append(found)
        if not used:
            reasons = listed(f"{quoted(name)} ({reason})" for name, reason in left_out.items())
            raise ValueError(
                f"No column is left to learn from: {reasons or 'there is only the label'}."
            )
        if wild:
            warn(describe_wild(wild, options), DataWarning)
        kinds, values, notes = zip(*used, strict=True)
        draft = Encoding(
            kinds,
            options.markers,
            options.match_case,
            decimal,
            vectors=tuple(filter(None, vectors)),
            **layout,
        )
        return cls(draft, values, options, left_out, tuple(chain(*notes)), repeats)

    def __len__(self) -> int:
        return len(self.values[0])

    def __getitem__(self, rows: Any) -> "Table":
        return replace(self, values=tuple(each[rows] for each in self.values))

    @property
    def columns(self) -> dict[str, Any]:
        return {c.name: each for c, each in zip(self.draft.columns, self.values, strict=True)}

    def with_curves(self, curves: bool) -> "Table":
        return replace(self, options=replace(self.options, curves=curves))

    def learn(self) -> Encoding:
        columns, ranges = [], []
        curved = {*self.draft.sources[0]} - {*self.draft.vectors} if self.options.curves else ()
        for column, values in zip(self.draft.columns, self.values, strict=True):
            ordinary, limits = _ordinary(values)
            columns.append(column.learned(values, ordinary, column.name in curved))
            ranges.append(limits)
        return replace(self.draft, columns=tuple(columns), ranges=tuple(ranges))

    def under(self, encoding: Encoding) -> Encoded:
        """These rows under an encoding that was learned from some of them."""
        return Encoded(encoding, self.values)

    def missing_cells(self) -> dict[str, int]:
        """How many cells are missing, in each column that has any."""
        counts = {name: count_missing(values) for name, values in self.columns.items()}
        return {name: number for name, number in counts.items() if number}


def repeating(ids: Cells) -> int:
    """How many different IDs there are, if many rows share theirs; else 0."""
    values = ids.categories(ids.options.markers)
    return len(values.names) * (_FEWEST_IDS <= len(values.names) < 0.8 * values.sizes.sum())


def count_missing(values: Any) -> int:
    return int(np.sum(values.codes < 0 if isinstance(values, Categories) else np.isnan(values)))


def _ordinary(values: Any) -> tuple[Floats, tuple[float, ...] | None]:
    """The values that are neither missing nor wild, and their range if there is one."""
    present = np.empty(0) if isinstance(values, Categories) else values[~np.isnan(values)]
    if len(present) < FEWEST_ROWS or not np.isfinite(limits := find_ranges(present[:, None])).all():
        return present, None
    return present[~outside(present, limits)], tuple(limits[0].tolist())


def _wild_cells(cells: Cells, values: Any) -> tuple[str, float, Floats, int] | None:
    limits = _ordinary(values)[1]
    if not limits or not (wild := outside(values, np.array([limits]))).any():
        return None
    return cells.place(int(wild.argmax())), values[wild.argmax()], np.array(limits), int(wild.sum())
