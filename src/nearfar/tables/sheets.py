"""Formats that are read whole, a cell at a time: spreadsheets and ARFF."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from nearfar.encoding.text import distinct_names
from nearfar.tables.layout import find_table
from nearfar.tables.options import ReadOptions
from nearfar.tables.source import Block, Source, reading
from nearfar.wording import listed, quoted, suggestion

_ATTRIBUTE = r"""(?im)^([ \t]*@attribute)[ \t]+('[^'\n]*'|"[^"\n]*"|[^\s{]+)[ \t]*"""


def read_workbook(stream: Any, path: Path, options: ReadOptions, expected: Sequence[str]) -> Source:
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


def read_arff(stream: Any, path: Path) -> Source:
    """Dense or sparse ARFF. Nominal attributes are categories, even if they are numerals."""
    # scikit-learn's copy of liac-arff, which has no wheel. SciPy's reads no text or sparse rows.
    from sklearn.externals import _arff as arff

    content = stream.read()
    with reading(path, "ARFF"):
        text = content.decode("utf-8-sig")
        # liac-arff refuses dates and tabs here, and cuts the fraction off an "integer".
        text = re.sub(_ATTRIBUTE + r"date\b.*", r"\1 \2 string", text)
        text = re.sub(_ATTRIBUTE + r"(integer|real|numeric)\b.*", r"\1 \2 numeric", text)
        content = arff.loads(re.sub(_ATTRIBUTE, r"\1 \2 ", text))
    if not content["data"]:
        raise ValueError(f"{path} has no data rows.")
    titles, kinds = zip(*content["attributes"], strict=True)
    columns = [
        np.array(cells, dtype=np.float64)
        if kind == "NUMERIC"
        else np.array([_text(cell, ".") for cell in cells], dtype=object)
        for kind, cells in zip(kinds, zip(*content["data"], strict=True), strict=True)
    ]
    names = distinct_names(titles)
    nominal = tuple(name for name, kind in zip(names, kinds, strict=True) if isinstance(kind, list))
    block = Block(columns, np.arange(len(columns[0])) + 1)
    return Source(names, iter([block]), unit="Data row", categorical=nominal)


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
