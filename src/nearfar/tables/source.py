"""What every format is read into: named columns, a block of rows at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.base.arrays import Integers
from nearfar.base.wording import quoted, suggestion
from nearfar.encoding.cells import Cells
from nearfar.encoding.decimal_mark import DecimalMark
from nearfar.encoding.options import ColumnOptions
from nearfar.encoding.text import tidy
from nearfar.tables.sparse import SparseFile


@dataclass(frozen=True)
class Block:
    """Some rows. Each column is an array of numbers or datetimes, or an object array of text."""

    columns: list[Any]
    lines: Integers  # where each row is in the file, from 1


@dataclass
class Source:
    """An open file. Its blocks can be read once, and may add to `notes` on the way."""

    names: tuple[str, ...]
    blocks: Iterator[Block]
    notes: list[str] = field(default_factory=list)
    named: bool = True  # False if the names are only column1, column2 and so on
    unit: str = "Row"  # what `Block.lines` counts
    separator: str = ""
    decimal: str | None = None  # if the format settles it
    categorical: tuple[str, ...] = ()  # if the format declares them
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of those that have an order
    vectors: dict[str, str] = field(default_factory=dict)  # the column that each element is from
    attached: tuple[str, ...] = ()  # the last columns, where they are not part of the matrix
    extra: tuple[str, ...] = ()  # what the format adds to a table, which 'last' never means
    weight: str | None = None  # the column of the rows' weights, if the format has them
    match_case: bool = False  # the format declares categories such as b and B
    unusable: dict[str, str] = field(default_factory=dict)  # why these can only be carried along
    sparse: SparseFile | None = None  # columns beyond the last are zeros, and the label comes first

    def cells(self, name: str, values: Any, lines: Integers, options: ColumnOptions) -> Cells:
        categorical = name in self.categorical or name in options.categorical
        levels, vector = self.levels.get(name, ()), self.vectors.get(name)
        return Cells(name, values, None, categorical, levels, vector, options, lines, self.unit)

    @property
    def bookkeeping(self) -> set[str]:
        """The columns that say nothing of a row, such as the nameless index of a pandas frame."""
        return set(self.extra) & set(self.attached)

    def mark(self, options: ColumnOptions, usual: str | None = None) -> DecimalMark:
        return DecimalMark(options.decimal or self.decimal, usual, self.separator)

    def find(self, wanted: str) -> str:
        """The column with this name, or else at this number from 1, or else the `last` one."""
        if wanted in self.names:
            return wanted
        if self.sparse and wanted == "1":
            return self.names[-1]
        own = [name for name in self.names if name not in self.extra]
        if wanted.casefold() == "last" and self.extra and own:
            return own[-1]
        if wanted.casefold() == "last" and len(self.attached) > 1:
            choices = " or ".join(map(quoted, self.attached))
            raise ValueError(f"Several arrays could be meant by 'last'; name {choices}.")
        return find_column(wanted, self.names)


def find_column(wanted: str, names: tuple[str, ...]) -> str:
    """The column with this name, or else at this number from 1, or else the `last` one."""
    wanted = tidy(wanted)
    if wanted in names:
        return wanted
    if re.fullmatch(r"-?[0-9]+", wanted):
        if not 1 <= int(wanted) <= len(names):
            raise ValueError(f"There is no column {wanted}; they are numbered 1 to {len(names)}.")
        return names[int(wanted) - 1]
    if wanted.casefold() == "last":
        return names[-1]
    matches = [name for name in names if name.casefold() == wanted.casefold()]
    if len(matches) == 1:
        return matches[0]
    if names[:2] == ("column1", "column2"):
        raise ValueError(
            f"There is no column {quoted(wanted)}, because no header was found; give a number "
            "from 1 or 'last', or add --header, with --skip if lines stand above it."
        )
    raise ValueError(f"There is no column {quoted(wanted)}; {suggestion(wanted, names)}")


def block_spans(n_rows: int, width: int) -> Iterator[tuple[slice, Integers]]:
    """Each block's rows, and their numbers from 1, for a format that holds real numbers."""
    size = max(256, 1_000_000 // max(width, 4))
    for start in range(0, n_rows, size):
        stop = min(start + size, n_rows)
        yield slice(start, stop), np.arange(start, stop) + 1


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Make one sentence of whatever a reader raises, which on damaged bytes is a dozen kinds."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0][:160].rstrip(".")
        raise ValueError(f"{path} cannot be read as {kind} ({reason}).") from error
