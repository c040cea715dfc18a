"""A table to learn from, read whole and ready to encode."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.arrays import Floats, Integers
from nearfar.encoding.columns import DateColumn, Encoding, NumberColumn, learn_column
from nearfar.encoding.text import as_text
from nearfar.resources import require_memory
from nearfar.tables.cells import Cells, DecimalMark
from nearfar.tables.columns import LeftOut, Used, read_column, read_label_column
from nearfar.tables.formats import open_source
from nearfar.tables.options import ReadOptions
from nearfar.tables.source import Source
from nearfar.tables.wording import listed, quoted


@dataclass(frozen=True)
class Table:
    """The usable columns and the labels, with an account of everything else."""

    columns: dict[str, Any]  # floats with NaN where missing, or spellings with "" where missing
    label: str | None
    labels: Any  # text with None where a row has no label; floats with NaN if `continuous`
    left_out: dict[str, str]  # the reason, by column
    notes: tuple[str, ...] = ()
    options: ReadOptions = ReadOptions()  # noqa: RUF009 (frozen)
    ids: Any = None  # the --id column's text, as written
    continuous: bool = False
    dates: dict[str, str | None] = field(default_factory=dict)  # "dmy" or "mdy", where it matters
    decimal: str = "."
    file_columns: tuple[str, ...] = ()

    @property
    def n_rows(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def kinds(self) -> dict[str, str]:
        """Whether each column is of "numbers", "categories" or "dates"."""
        kinds = {
            n: "numbers" if c.dtype.kind == "f" else "categories" for n, c in self.columns.items()
        }
        return kinds | dict.fromkeys(self.dates, "dates")

    def encode(self, training: Integers | None = None) -> tuple[Encoding, Floats]:
        """Every row as numbers, with fill values and categories from the `training` rows only."""
        rows = slice(None) if training is None else training
        learned = []
        for name, cells in self.columns.items():
            column = learn_column(name, cells[rows])
            if name in self.dates and isinstance(column, NumberColumn):
                column = DateColumn(name, column.fill, self.dates[name])
            learned.append(column)
        encoding = Encoding(
            tuple(learned),
            self.options.markers,
            self.options.match_case,
            self.decimal,
            self.file_columns,
            self.label,
        )
        width = len(encoding.outputs)
        require_memory(
            16 * self.n_rows * width,
            f"Encoding the table as {width:,} columns",
            "Use fewer rows, or --ignore columns that have many categories.",
        )
        return encoding, encoding.encode(list(self.columns.values()))

    def missing_cells(self) -> dict[str, int]:
        """How many cells are missing, in each column that has any."""
        counts = {
            name: int(np.sum(np.isnan(cells) if cells.dtype.kind == "f" else cells == ""))
            for name, cells in self.columns.items()
        }
        return {name: number for name, number in counts.items() if number}


def read_table(path: Path, options: ReadOptions) -> Table:
    """Read a file of any format. What is in doubt is an error that names the place and the fix."""
    with open_source(path, options) as source:
        if len(source.names) < 2 and options.label is not None:
            raise ValueError(
                "Only one column was found, but a label and at least one more are needed; if the "
                "file has more, add --separator."
            )
        label, id_column = (name and source.find(name) for name in (options.label, options.id))
        ignored, kept, categorical = (
            set(map(source.find, group))
            for group in (options.ignore, options.keep, options.categorical)
        )
        if label in ignored:
            raise ValueError(f"Column {quoted(str(label))} is the label, so it cannot be ignored.")
        categorical |= set(source.categorical)
        unused: dict[str | None, str] = dict.fromkeys(source.attached, "not part of the matrix")
        unused |= dict.fromkeys(ignored, "--ignore") | {id_column: "--id"}
        unused.pop(label, None)
        take, decimal = _gather(source, options, {*unused, *categorical})

    notes = source.notes + ["Read commas in numbers as decimal marks."] * (decimal == ",")
    labels = read_label_column(take(label), decimal, label in categorical) if label else Used(None)
    used, left_out = {}, {}
    for name in source.names:
        try:
            if name in unused:
                raise LeftOut(unused[name])
            if name != label:
                used[name] = read_column(take(name), decimal, name in kept, name in categorical)
        except LeftOut as reason:
            left_out[name] = str(reason)
    if not used:
        reasons = listed(f"{quoted(name)} ({reason})" for name, reason in left_out.items())
        raise ValueError(
            f"No column is left to learn from: {reasons or 'there is only the label'}."
        )
    return Table(
        {name: column.values for name, column in used.items()},
        label or None,
        labels.values,
        left_out,
        (*notes, *(note for column in [labels, *used.values()] for note in column.notes)),
        options,
        ids=as_text(take(id_column).values) if id_column else None,
        continuous=bool(label) and labels.values.dtype.kind == "f",
        dates={name: column.order for name, column in used.items() if column.dates},
        decimal=decimal,
        file_columns=source.names[: len(source.names) - len(source.attached)],
    )


def _gather(
    source: Source, options: ReadOptions, not_numbers: set[Any]
) -> tuple[Callable[[str], Cells], str]:
    """Read every block. Returns a way to take one whole column, and the decimal mark."""
    pieces: dict[str, list[Any]] = {name: [] for name in source.names}
    spans, mark = [], DecimalMark(source, options)
    for block in source.blocks:
        spans.append(block.lines)
        columns = [
            Cells(name, values, block.lines, source.unit, options)
            for name, values in zip(source.names, block.columns, strict=True)
        ]
        mark.watch(cells for cells in columns if cells.name not in not_numbers)
        for cells in columns:
            pieces[cells.name].append(_packed(cells.values))
        if len(spans) % 16 == 0:
            size = 8 * len(source.names) * sum(map(len, spans))
            require_memory(size, "Reading this table", "Use fewer rows or columns.")
    lines = np.concatenate(spans)

    def take(name: str) -> Cells:
        parts = [
            np.fromiter(part.split("\0"), object) if isinstance(part, str) else part
            for part in pieces[name]
        ]
        if len({part.dtype == object for part in parts}) > 1:
            parts = list(map(as_text, parts))
        return Cells(name, np.concatenate(parts), lines, source.unit, options)

    return take, mark.settle()


def _packed(values: Any) -> Any:
    """Text cells as one string, which takes a sixth of the memory of a string for each."""
    if values.dtype != object:
        return values
    joined = "\0".join(values.tolist())
    return joined if joined.count("\0") == len(values) - 1 else values.copy()
