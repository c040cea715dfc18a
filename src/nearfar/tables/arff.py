"""Weka's ARFF. SciPy's reader takes no text or sparse rows, and the others have no wheel."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.encoding.text import distinct_names
from nearfar.tables.source import Block, Source, reading

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)")
_CELL = re.compile(rf"""(?:^|,)((?:{_QUOTED}|[^,'"])*)""")
_COMMENT = re.compile(rf"({_QUOTED})|\s+%.*")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-7]{1,3}|.)")
_CONTROLS = dict(zip("tnrbf", "\t\n\r\b\f", strict=True))
_NUMERIC, _TEXT = ("integer", "real", "numeric"), ("string", "date")
Kind = type | list[str | None]  # float, str, or a nominal attribute's values


def read_arff(stream: Any, path: Path) -> Source:
    """Dense or sparse ARFF. Nominal attributes are categories, even if they are numerals."""
    content, titles, rows, in_data = stream.read(), [], [], False
    kinds: list[Kind] = []
    with reading(path, "ARFF"):
        for number, line in enumerate(map(str.strip, content.decode("utf-8-sig").split("\n")), 1):
            line = _COMMENT.sub(lambda found: found[1] or "", line) if "%" in line else line
            try:
                if in_data and line[:1] not in "%":
                    rows.append(_row(line, kinds))
                elif found := _ATTRIBUTE.match(line):
                    titles.append(_unquoted(found[1]) or "?")
                    kinds.append(_kind(found[2]))
                in_data = in_data or line.lower().startswith("@data")
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None
        if not in_data:
            raise ValueError("it has no @data line")
    if not rows:
        raise ValueError(f"{path} has no data rows.")
    columns = [
        np.array(cells, dtype=np.float64 if kind is float else object)
        for kind, cells in zip(kinds, zip(*rows, strict=True), strict=True)
    ]
    names = distinct_names(titles)
    nominal = tuple(name for name, kind in zip(names, kinds, strict=True) if isinstance(kind, list))
    block = Block(columns, np.arange(len(rows)) + 1)
    return Source(names, iter([block]), unit="Data row", categorical=nominal)


def _kind(text: str) -> Kind:
    if text.startswith("{") and text.endswith("}"):
        return [_unquoted(cell) for cell in _cells(text[1:-1])]
    if not text.lower().startswith(_NUMERIC + _TEXT):
        raise ValueError(f"{text!r} is not a type of attribute that can be read")
    return float if text.lower().startswith(_NUMERIC) else str


def _row(line: str, kinds: list[Kind]) -> list[float | str]:
    if line.startswith("{") and line.endswith("}"):  # sparse: what is left out is the first value
        cells = [kind[0] if isinstance(kind, list) else "0" for kind in kinds]
        for place, cell in (each.split(maxsplit=1) for each in _cells(line[1:-1]) if each):
            if not 0 <= int(place) < len(kinds):
                raise ValueError(f"there is no attribute number {place}")
            cells[int(place)] = _unquoted(cell)
    else:
        cells = [_unquoted(cell) for cell in _cells(line)]
    if len(cells) != len(kinds):
        raise ValueError(f"it has {len(cells)} values for {len(kinds)} attributes")
    return list(map(_value, cells, kinds))


def _value(cell: str | None, kind: Kind) -> float | str:
    if kind is float:
        return np.nan if cell is None else float(cell)
    if isinstance(kind, list) and cell is not None and cell not in kind:
        raise ValueError(f"{cell!r} is not among its attribute's values")
    return cell or ""


def _cells(text: str) -> list[str]:
    cells = _CELL.findall(" " + text)
    if sum(map(len, cells)) + len(cells) != len(text) + 2:
        raise ValueError("a quote is not closed")
    return [cell.strip() for cell in cells]


def _unquoted(cell: str) -> str | None:
    """None for a missing value."""
    if cell in ("", "?"):
        return None
    return _ESCAPE.sub(_unescaped, cell[1:-1]) if cell[0] == cell[-1] in "'\"" else cell


def _unescaped(found: re.Match[str]) -> str:
    code = found[1]
    if len(code) == 5:
        return chr(int(code[1:], 16))
    return chr(int(code, 8)) if code[0] in "01234567" else _CONTROLS.get(code, code)
