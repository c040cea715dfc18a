"""Weka's ARFF. SciPy's reader takes no text or sparse rows, and the others have no wheel."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nearfar.base.wording import quoted
from nearfar.encoding.dates import parse_date
from nearfar.encoding.text import distinct_names, spelling
from nearfar.tables.decoding import read_lines
from nearfar.tables.options import FileOptions
from nearfar.tables.source import Block, Source, reading

_QUOTED = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]++)\s*(.+)")
_CELL = re.compile(rf"""(?:^|,)((?:{_QUOTED}|[^,'"])*)""")
_WORD = re.compile(rf"""(?:{_QUOTED}|[^\s,'"])+""")
_COMMENT = re.compile(rf"({_QUOTED}|\d%(?=\s*(?:[,}}]|$)))|%.*")  # 10% is a value
_WEIGHT = re.compile(r"(?<=[,\s}])\{\s*([^\s,{}'\"]+)\s*\}$")
_ENTRY = re.compile(r"(-?\d{1,9})\s+(.+)")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-7]{1,3}|.)")
_CONTROLS = dict(zip("tnrbf", "\t\n\r\b\f", strict=True))
_NUMERIC = "integer", "real", "numeric"
# The letters of Java's SimpleDateFormat, and those whose meaning changes with their number.
_LETTERS = dict(zip("yMdDHkhKmsSaEzZX", "YmdjHHIIMSfpaZzz", strict=True))
_RUNS = {"yy": "y", "MMM": "b", "MMMM": "B", "EEEE": "A"}


class _Dates(NamedTuple):
    declared: str
    directives: str  # the same, for strptime


Kind = type | list[str | None] | _Dates  # float, str, a nominal attribute's values, or dates


def read_arff(stream: Any, path: Path, options: FileOptions) -> Source:
    """Dense or sparse ARFF. Nominal attributes are categories, even if they are numerals."""
    titles, rows, notes, in_data = [], list[list[float | str]](), list[str](), False
    kinds: list[Kind] = []
    weights: dict[int, float] = {}
    lines = list(read_lines(stream, path, options.encoding, notes))
    with reading(path, "ARFF"):
        for number, line in enumerate(lines, 1):
            line = _COMMENT.sub(lambda found: found[1] or "", line) if "%" in line else line
            line = line.strip()
            try:
                if not in_data and line.lower().startswith("@data"):
                    in_data, line = True, line.removeprefix(line.split()[0]).strip()
                if in_data and line:
                    if line.endswith("}") and (weight := _WEIGHT.search(line)):
                        weights[len(rows)] = float(weight[1])
                        line = line[: weight.start()].rstrip().removesuffix(",").rstrip()
                    rows.append(_row(line, kinds))
                elif found := _ATTRIBUTE.match(line):
                    titles.append(_unquoted(found[1]) or "?")
                    kinds.append(_kind(found[2]))
                elif line.lower().startswith("@attribute"):
                    raise ValueError("an attribute needs a name and a type")
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None
        if not in_data or not kinds:
            raise ValueError(f"it has no {'@attribute' if in_data else '@data'} line")
    if not rows:
        raise ValueError(f"{path} has no data rows.")
    columns = [
        np.array(cells, dtype=np.float64 if kind is float else object)
        for kind, cells in zip(kinds, zip(*rows, strict=True), strict=True)
    ]
    names = distinct_names(titles + ["weight"] * bool(weights))
    if added := names[len(titles) :]:
        columns.append(np.array([weights.get(row, 1.0) for row in range(len(rows))]))
        notes.append(f"Took the rows' weights as column {quoted(added[0])}, for --predictor.")
    nominal = {n: kind for n, kind in zip(names, kinds, strict=False) if isinstance(kind, list)}
    return Source(
        names,
        iter([Block(columns, np.arange(len(rows)) + 1)]),
        notes,
        unit="Data row",
        categorical=tuple(nominal),
        attached=added,
        extra=added,
        weight=added[0] if added else None,
        match_case=any(len({*map(spelling, each)}) < len({*each}) for each in nominal.values()),
    )


def _kind(text: str) -> Kind:
    if text.startswith("{") and text.endswith("}"):
        cells = _cells(text[1:-1])
        return list(map(_unquoted, cells if len(cells) > 1 else _WORD.findall(text[1:-1]) or cells))
    if text.lower().startswith("date"):
        return _dates(_unquoted(text[4:].strip()) or "")
    if not text.lower().startswith((*_NUMERIC, "string")):
        raise ValueError(f"{text!r} is not a type of attribute that can be read")
    return float if text.lower().startswith(_NUMERIC) else str


def _dates(declared: str) -> Kind:
    """A format without a year, or with rare letters, leaves the cells to be read as any text is."""
    parts = []
    for found in re.finditer(r"'([^']*)'|([a-zA-Z])\2*|.", declared):
        if not (letter := found[2]):
            parts.append((found[1] or found[0][0]).replace("%", "%%"))
        elif (
            letter in _LETTERS
            and (part := "%" + _RUNS.get(found[0], _LETTERS[letter])) not in parts
        ):
            parts.append(part)
        else:
            return str
    return _Dates(declared, "".join(parts)) if {"%y", "%Y"} & {*parts} else str


def _row(line: str, kinds: list[Kind]) -> list[float | str]:
    if line.startswith("{") and line.endswith("}"):  # sparse: what is left out is the first value
        values = [_value(_zero(kind), kind) for kind in kinds]
        for each in filter(None, _cells(line[1:-1])):
            if not (pair := _ENTRY.fullmatch(each)):
                raise ValueError(f"{quoted(each)} is not an attribute's number and a value")
            if not 0 <= (place := int(pair[1])) < len(kinds):
                raise ValueError(f"there is no attribute number {place}")
            values[place] = _value(_unquoted(pair[2]), kinds[place])
        return values
    cells = _cells(line)
    if len(cells) != len(kinds) and len(words := _WORD.findall(line)) == len(kinds):
        cells = words if all(cells[:-1]) else cells  # tabs and spaces separate too
    if len(cells) != len(kinds):
        raise ValueError(f"it has {len(cells)} values for {len(kinds)} attributes")
    return list(map(_value, map(_unquoted, cells), kinds))


def _zero(kind: Kind) -> str | None:
    return kind[0] if isinstance(kind, list) else "1970-01-01" if isinstance(kind, _Dates) else "0"


def _value(cell: str | None, kind: Kind) -> float | str:
    if kind is float:
        return np.nan if cell is None else float(cell)
    if isinstance(kind, list) and cell is not None and cell not in kind:
        raise ValueError(f"{cell!r} is not among its attribute's values")
    return _date(cell, kind) if cell and isinstance(kind, _Dates) else cell or ""


def _date(cell: str, kind: _Dates) -> str:
    """In a spelling that leaves no doubt. A year of two digits gets its column's century later."""
    with suppress(ValueError):
        moment = datetime.strptime(cell, kind.directives)
        day = f"{moment:%d-%b-%y}" if "%y" in kind.directives else moment.date().isoformat()
        return f"{day} {moment.timetz()}".removesuffix(" 00:00:00")
    if parse_date(cell, None) is None:
        raise ValueError(f"{cell!r} is not a date of the form {kind.declared}")
    return cell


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
