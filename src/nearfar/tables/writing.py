"""Writing a table piece by piece, in the format that its name asks for."""

import csv
import gzip
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from nearfar.base.files import replacing
from nearfar.base.wording import quoted

# Some rows, by column: arrays of numbers (NaN where empty), or object arrays of text.
# For Parquet, a column can also be a matrix, whose rows are written as lists.
Piece: TypeAlias = dict[str, Any]

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_HARMLESS = re.compile(r" *([-+][\d.,]*\d\.?(e[-+]?\d+)?%?|-+|\+) *", re.IGNORECASE)
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.([0-9]+))?")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_LIKE_ESCAPE = re.compile(r"_(?=x[0-9a-fA-F]{4}_)")  # a workbook reads _x0041_ as A
_SMALL = {"<f4", "|i1", "|u1"}  # .npy keeps these types, and makes float64 of the others
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH, _CELL_DIGITS = 1_048_575, 16_384, 32_767, 15


@dataclass
class Written:
    """An account of a table that was written."""

    columns: list[str]
    n_rows: int = 0
    n_guarded: int = 0  # cells that got an apostrophe, or a spreadsheet would run them
    left_out: Sequence[str] = ()  # the text columns, if the format holds only numbers


_Writer: TypeAlias = Callable[[BinaryIO, Iterator[Piece], Written], None]


def write_table(target: Path | BinaryIO, pieces: Iterable[Piece]) -> Written:
    """Write a file, which replaces an older one only when it is whole, or CSV to a stream."""
    pieces = iter(pieces)
    first = next(pieces, None)
    if first is None:
        raise ValueError("There are no data rows to write.")
    written = Written(list(first))

    def counted() -> Iterator[Piece]:
        for piece in chain([first], pieces):
            written.n_rows += len(next(iter(piece.values())))
            yield piece

    if isinstance(target, Path):
        with replacing(target) as stream:
            writer_for(target)(stream, counted(), written)
    else:
        _write_text(target, counted(), written)
    return written


def writer_for(path: Path) -> _Writer:
    """What writes a file of this name."""
    for ending, writer in WRITERS.items():
        if path.name.lower().endswith(ending):
            return writer
    raise ValueError(f"Cannot tell the format of {path}; end its name in {', '.join(WRITERS)}.")


def beside(carried: Piece, added: Piece) -> Piece:
    """The user's columns under their own names, then ours, with a prefix if any name clashes."""
    taken, prefix = {name.casefold() for name in carried}, ""
    while any((prefix + name).casefold() in taken for name in added):
        prefix += "nearfar_"
    return carried | {prefix + name: cells for name, cells in added.items()}


def dimensions(mapped: Any) -> Piece:
    """The columns of a matrix, as z1, z2 and so on."""
    return {f"z{number}": cells for number, cells in enumerate(mapped.T, start=1)}


def _values(cells: Any) -> list[Any]:
    if cells.dtype.kind == "f" and np.isnan(cells).any():
        cells = np.where(np.isnan(cells), None, cells)
    return list(cells.tolist())


def _write_text(
    stream: BinaryIO | gzip.GzipFile, pieces: Iterator[Piece], written: Written, mark: str = ","
) -> None:
    def guarded(text: str) -> str:
        if _FORMULA.match(text) and not _HARMLESS.fullmatch(text):
            written.n_guarded += 1
            return "'" + text
        return text

    def write(rows: Iterable[Iterable[Any]]) -> None:
        lines = _UnixLines()
        csv.writer(lines, delimiter=mark).writerows(rows)
        stream.write(lines.getvalue().encode())

    write([map(guarded, written.columns)])
    for piece in pieces:
        columns = [map(guarded, c) if c.dtype == object else _values(c) for c in piece.values()]
        write(zip(*columns, strict=True))


class _UnixLines(io.StringIO):
    """Told to end lines in LF, the csv module would leave a CR inside a cell unquoted."""

    def write(self, line: str) -> int:
        return super().write(line.removesuffix("\r\n") + "\n")


def _write_gzip(stream: BinaryIO, pieces: Iterator[Piece], written: Written, mark: str) -> None:
    # Digits compress little, so a higher level only takes longer.
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=stream, mtime=0) as packed:
        _write_text(packed, pieces, written, mark)


def _write_parquet(stream: BinaryIO, pieces: Iterator[Piece], written: Written) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    def arrow(cells: Any) -> Any:
        if cells.ndim == 2:
            return pa.FixedSizeListArray.from_arrays(cells.ravel(), cells.shape[1])
        return pa.array(cells, pa.string() if cells.dtype == object else None, from_pandas=True)

    tables = (pa.table({name: arrow(cells) for name, cells in piece.items()}) for piece in pieces)
    first = next(tables)
    with ParquetWriter(stream, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _write_xlsx(stream: BinaryIO, pieces: Iterator[Piece], written: Written) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def refuse(what: str) -> ValueError:
        return ValueError(f"An .xlsx sheet cannot hold {what}; write .csv or .parquet instead.")

    def as_text(text: str) -> Any:
        if len(text) > _CELL_LENGTH or _NOT_IN_XML.search(text):
            raise refuse(f"{quoted(text)}, which is too long or has a control character")
        cell = WriteOnlyCell(sheet, _LIKE_ESCAPE.sub("_x005F_", text))
        cell.data_type = "s"  # or a leading = would make it a formula
        return cell

    def as_written(value: Any) -> Any:
        if not isinstance(value, str) or not value:
            return None if value == "" else value
        number = _DECIMAL.fullmatch(value)
        if not number or sum(map(str.isdigit, value)) > _CELL_DIGITS:
            return as_text(value)
        cell = WriteOnlyCell(sheet, float(value))
        cell.number_format = "0." + "0" * len(number[1]) if number[1] else "0"
        return cell

    if len(written.columns) > _SHEET_COLUMNS:
        raise refuse(f"more than {_SHEET_COLUMNS:,} columns")
    book = Workbook(write_only=True)
    with closing(book.create_sheet("nearfar")) as sheet:
        sheet.freeze_panes = "A2"
        sheet.append([as_text(name) for name in written.columns])
        for piece in pieces:
            if written.n_rows > _SHEET_ROWS:
                raise refuse(f"more than {_SHEET_ROWS:,} rows")
            for row in zip(*map(_values, piece.values()), strict=True):
                sheet.append([as_written(value) for value in row])
    book.save(stream)


def _write_npy(stream: BinaryIO, pieces: Iterator[Piece], written: Written) -> None:
    def write_header() -> None:
        shape = written.n_rows, len(written.columns)
        header = {"descr": kind, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(stream, header)

    first = next(pieces)
    written.left_out = [name for name, cells in first.items() if cells.dtype == object]
    written.columns = [name for name, cells in first.items() if cells.dtype != object]
    kinds = {first[name].dtype.str for name in written.columns}
    kind = kinds.pop() if len(kinds) == 1 and kinds <= _SMALL else "<f8"
    write_header()
    for piece in chain([first], pieces):
        rows = np.column_stack([piece[name] for name in written.columns])
        stream.write(rows.astype(kind, copy=False).tobytes())
    stream.seek(0)
    write_header()  # NumPy pads a header so that the row count can grow in place


WRITERS: dict[str, _Writer] = {
    ".csv": _write_text,
    ".tsv": partial(_write_text, mark="\t"),
    ".csv.gz": partial(_write_gzip, mark=","),
    ".tsv.gz": partial(_write_gzip, mark="\t"),
    ".parquet": _write_parquet,
    ".xlsx": _write_xlsx,
    ".npy": _write_npy,
}
