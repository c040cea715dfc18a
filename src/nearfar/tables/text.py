"""A text file as rows of text cells. DuckDB finds the separator, and `csv` splits the lines."""

import csv
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import duckdb

from nearfar.tables.database import connect
from nearfar.tables.decoding import read_lines
from nearfar.tables.layout import SAMPLE, Row, find_table
from nearfar.tables.options import FileOptions
from nearfar.tables.source import Source

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}


def read_text(stream: Any, path: Path, options: FileOptions, expected: Sequence[str]) -> Source:
    """Read the first lines now, and the rest as blocks are asked for."""
    notes: list[str] = []
    lines = islice(read_lines(stream, path, options.encoding, notes), options.skip, None)
    top, sample = [], []
    for line in lines:
        top.append(line)
        sample += [line] if line.strip() else []
        if len(sample) == SAMPLE:
            break
    if not sample:
        raise ValueError(f"{path} is empty{' after the skipped lines' if options.skip else ''}.")
    separator = _chosen(options.separator) or _sniff(sample)
    rows = _rows(chain(top, lines), separator, options.skip, path)
    return find_table(rows, separator, path, options, expected, notes=notes)


def _rows(lines: Iterable[str], separator: str, skipped: int, path: Path) -> Iterator[Row]:
    if separator == " ":
        lines = (" ".join(line.split()) + "\n" for line in lines)
    else:
        padding = re.compile(f'" +(?={re.escape(separator)}|$)')
        lines = (padding.sub('"', line) if '" ' in line else line for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for cells in reader:
            yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        limit = f", or a cell of over {csv.field_size_limit():,} characters"
        raise ValueError(
            f'Line {line} of {path} has a quote (") that is not closed at the end of its cell'
            f"{limit if 'limit' in str(error) else ''}; correct it."
        ) from error


def _chosen(name: str | None) -> str | None:
    separator = name and _SEPARATORS.get(name.lower(), name)
    if separator and (len(separator) != 1 or separator in '"\r\n'):
        raise ValueError(
            f"--separator must be comma, semicolon, tab, space or one character; got {name!r}."
        )
    return separator


def _sniff(sample: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder, connect() as database:
        copy = Path(folder, "sample.csv")
        copy.write_text("".join(sample), encoding="utf-8")
        try:
            [(separator,)] = database.execute(
                "SELECT Delimiter FROM sniff_csv(?, all_varchar = true, ignore_errors = true, "
                """comment = '', quote = '"', escape = '"')""",
                [str(copy)],
            ).fetchall()
        except duckdb.Error:
            separator = ","  # splitting will name the line that is at fault
    unquoted = re.sub(r'"[^"]*"', "", "".join(sample)).rstrip("\n").split("\n")

    def rows_with(mark: str) -> int:
        return sum(mark in line.strip(" ") for line in unquoted)

    # The sniffer takes decimal commas for separators, and never proposes spaces.
    for rival in ";\t":
        if rows_with(rival) >= max(rows_with(separator), len(unquoted) / 2):
            return rival
    if 2 * rows_with(separator) > len(unquoted):
        return str(separator)
    return " " if 2 * rows_with(" ") > len(unquoted) > 2 * rows_with(",") else ","
