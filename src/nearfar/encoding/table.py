"""A training table whose cells are read, from which each fold learns an encoding of its own."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

import numpy as np

from nearfar.base.warning import DataWarning, warn
from nearfar.base.wording import count, listed, quoted
from nearfar.encoding.cells import Cells
from nearfar.encoding.columns.column import KINDS, LeftOut, Recognised
from nearfar.encoding.columns.number import NumberColumn
from nearfar.encoding.columns.vector import looks_like_embedding
from nearfar.encoding.encoded import Encoded
from nearfar.encoding.encoding import Encoding
from nearfar.encoding.identifiers import repeating
from nearfar.encoding.options import ColumnOptions
from nearfar.encoding.ranges import describe_wild, wild_cells

FEWEST_KEPT = 3  # a Metric keeps no cell that fewer rows have


@dataclass(frozen=True)
class Table(Encoded):
    """The usable columns, whose encoding has yet to `learn`, with an account of the others."""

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
                used.append(found := recognise(cells, decimal))
            except LeftOut as reason:
                left_out[cells.name] = str(reason)
                if "ID" in str(reason) and (size := repeating(cells)):
                    repeats[cells.name] = size
                continue
            vectors[cells.vector] = None
            if isinstance(found.column, NumberColumn) and not options.curves:
                wild += wild_cells(cells, found.values)
        if not used:
            reasons = listed(f"{quoted(name)} ({reason})" for name, reason in left_out.items())
            raise ValueError(
                f"No column is left to learn from: {reasons or 'there is only the label'}."
            )
        if wild:
            warn(describe_wild(wild, options), DataWarning)
        kinds, values, notes = zip(*used, strict=True)
        layout["vectors"] = tuple(filter(None, vectors))
        encoding = Encoding(kinds, options.markers, options.match_case, decimal, **layout)
        return cls(encoding, values, options, left_out, tuple(chain(*notes)), repeats)

    @property
    def holds_embedding(self) -> bool:
        """As one column of vectors, or as a file's columns."""
        if self.encoding.layouts[-1] == self.encoding.vectors[:1]:
            return True
        plain = not (self.encoding.changed or self.options.curves)
        return plain and looks_like_embedding(self[:: -(-len(self) // 1000)].plain())

    def with_curves(self, curves: bool) -> Self:
        return replace(self, options=replace(self.options, curves=curves))

    def learn(self, fewest: int = FEWEST_KEPT) -> Encoded:
        """These rows, under the encoding that they teach."""
        columns = (
            c.learned(each, self.options.curves and not self.encoding.vector_of(c.name), fewest)
            for c, each in self.items()
        )
        return Encoded(replace(self.encoding, columns=tuple(columns)), self.values)

    def summary(self) -> list[str]:
        """What was read, a line for each finding."""
        used, reasons, filled = defaultdict(list), defaultdict(list), defaultdict(list)
        for column, values in self.items():
            used[column.noun].append(column.title(values))
            if size := int(column.gaps(values).sum()):
                filled[column.filling].append((f"{column.name} ({size:,})", size))
        for name, reason in self.left_out.items():
            reasons[reason].append(name)
        lines = [f"Used {count(len(v), 'column')} of {k}: {listed(v, 15)}" for k, v in used.items()]
        lines += [f"Left out: {listed(names)} ({reason})" for reason, names in reasons.items()]
        for how, columns in filled.items():
            names, sizes = zip(*columns, strict=True)
            lines.append(f"Filled in {count(sum(sizes), 'missing cell')} {how}: {listed(names, 8)}")
        return lines


def recognise(cells: Cells, decimal: str) -> Recognised:
    """Decide what a whole column is, and read it as that."""
    return next(filter(None, (kind.recognise(cells, decimal) for kind in KINDS)))


def describe_columns(rows: Encoded, left_out: dict[str, str]) -> dict[str, str]:
    """What was done with each of the table's columns."""
    encoding = rows.encoding
    found = {name: f"left out: {reason}" for name, reason in left_out.items()}
    found |= {column.name: column.describe(values) for column, values in rows.items()}
    names, sources = encoding.sources
    for name in encoding.vectors:
        found[name] = f"vectors of {count(np.sum(sources == names.index(name)), 'number')}"
    return {name: found[name] for name in encoding.file_columns if name in found}
