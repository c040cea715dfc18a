"""A text file as rows of text cells."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any

from nearfar.encoding.columns.quantity import seconds_in
from nearfar.encoding.numbers import looks_numeric, split_unit
from nearfar.encoding.text import MISSING, spelling, tidy
from nearfar.tables.decoding import read_lines
from nearfar.tables.header import is_measure
from nearfar.tables.layout import SAMPLE, find_table
from nearfar.tables.options import FileOptions
from nearfar.tables.quoting import split_rows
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
    separator = _chosen(options.separator) or _guessed(sample, options.phrases)
    rows = split_rows(chain(top, lines), sample, separator, options.skip + 1, path)
    in_quotes = all(line.startswith('"') for line in sample)
    return find_table(rows, separator, path, options, expected, notes=notes, in_quotes=in_quotes)


def _chosen(name: str | None) -> str | None:
    separator = name and _SEPARATORS.get(name.lower(), name)
    if separator and (len(separator) != 1 or separator in '"\r\n'):
        raise ValueError(
            f"--separator must be comma, semicolon, tab, space or one character; got {name!r}."
        )
    return separator


def _is_one_column(sample: list[str]) -> bool:
    """Whether there is one name above values like 21,5 or 3 kg, whose marks separate nothing."""
    cells = list(dropwhile(lambda line: "," not in line and not _is_value(line), sample))
    if not 0 < len(cells) < len(sample) or re.search(r"[;\t|]", "".join(sample)):
        return False
    n_words = len(sample[-len(cells) - 1].split())
    return any("," in cell or len(cell.split()) > n_words for cell in cells) and all(
        _is_value(cell) or spelling(cell) in MISSING for cell in cells
    )


def _is_value(line: str) -> bool:
    cell = tidy(line).casefold()
    number, unit = split_unit(cell) or ("", "")
    with_unit = looks_numeric(number) and "," not in unit
    return is_measure(cell) or with_unit or seconds_in(cell) is not None


def _guessed(sample: list[str], phrases: bool) -> str:
    """The mark that splits the most lines into one number of cells; in a tie, into more cells."""
    if _is_one_column(sample):
        return ";"
    lines = re.sub(r'"[^"]*"', "", "".join(sample)).rstrip("\n").split("\n")
    tallies = {
        mark: Counter(n for line in lines if (n := line.strip(" ").count(mark)))
        for mark in ",|;\t "
    }
    found = {mark: tally.total() for mark, tally in tallies.items()}  # in how many lines
    usual = [(rows, n, mark) for mark in ";\t,|" for n, rows in tallies[mark].items()]
    steadiest = max(usual, key=lambda each: each[:2], default=(0, 0, ","))[2]
    for mark in ";\t":  # decimal commas can be as steady as the separator
        if found[mark] >= max(found[steadiest], len(lines) / 2):
            return mark
    if 2 * found[steadiest] > len(lines):
        return steadiest
    if phrases and len({len(line.split()) for line in lines}) > 1:
        return ","
    return " " if 2 * found[" "] > len(lines) > 2 * found[","] else ","
