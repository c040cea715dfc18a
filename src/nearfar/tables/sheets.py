"""Spreadsheets, which are read whole, a cell at a time."""

import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from nearfar.base.wording import listed, quoted, suggestion
from nearfar.tables.layout import find_table
from nearfar.tables.options import FileOptions
from nearfar.tables.source import Source, reading


def read_workbook(stream: Any, path: Path, options: FileOptions, expected: Sequence[str]) -> Source:
    """The sheet that --sheet names, or else the first visible one that holds a table."""
    with reading(path, "a spreadsheet"):
        if stream.seekable():
            stream.seek(0)
        book = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
    names = book.sheet_names
    shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    for name in shown if options.sheet is None else [_named(options.sheet, names, path)]:
        with reading(path, "a spreadsheet"):
            sheet = book.get_sheet_by_name(name)
        if options.sheet or len(shown) == 1 or min(sheet.height, sheet.width) > 1:
            break
    else:
        raise ValueError(f"No sheet of {path} holds a table.")
    with reading(path, "a spreadsheet"):
        cells = sheet.to_python(skip_empty_area=False)[options.skip :]
    mark = options.decimal or "."
    rows = (
        (line, [_text(cell, mark) for cell in row])
        for line, row in enumerate(cells, start=options.skip + 1)
    )
    source = find_table(rows, ",", path, options, expected, unit="Row")
    if any(isinstance(cell, float) and cell % 1 for row in cells for cell in row):
        source.decimal = mark  # so that text cells cannot outvote real numbers
    if options.sheet is None and len(names) > 1:
        others = listed(quoted(other) for other in names if other != name)
        source.notes.insert(0, f"Read the sheet {quoted(name)}; --sheet reads {others}.")
    return source


def sheet_names(path: Path) -> list[str]:
    """None if it is no workbook."""
    with suppress(OSError, CalamineError), path.open("rb") as stream:
        return CalamineWorkbook.from_filelike(stream).sheet_names
    return []


def _named(wanted: str, names: list[str], path: Path) -> str:
    folded = {name.strip().casefold(): name for name in names}
    numbered = {str(place): name for place, name in enumerate(names, start=1)}
    if found := (numbered | folded).get(wanted.strip().casefold()):
        return found
    raise ValueError(f"{path} has no sheet {quoted(wanted)}; {suggestion(wanted, names)}")


def _text(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return "" if cell is None else str(cell)
