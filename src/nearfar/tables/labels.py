"""A file's column of classes, or of a continuous target."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearfar.base.wording import listed, quoted
from nearfar.encoding.cells import Cells
from nearfar.encoding.columns.category import read_categories
from nearfar.encoding.columns.number import holds_numbers
from nearfar.encoding.numbers import parse_number
from nearfar.encoding.text import spelling, tidy

# "-" and "none" are common names for a class.
_NO_LABEL = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null")


class LabelColumn(NamedTuple):
    values: Any  # each row's class as it was first written, or None; or floats with NaN
    kind: str | None = None  # as `Encoding.label_kind`
    notes: tuple[str, ...] = ()


def read_label_column(cells: Cells, decimal: str, kind: str | None = None) -> LabelColumn:
    """Numbers with fractions are a target. If the cells are categorical, all but "" are classes."""
    if kind == "continuous" or (not cells.categorical and _has_fractions(cells)):
        return LabelColumn(replace(cells, training=kind is None).numbers(decimal), kind)
    markers = (*([""] if cells.categorical else _NO_LABEL), *map(spelling, cells.options.missing))
    classes, as_written, notes = read_categories(cells, markers)
    if kind == "as written":
        classes = cells.categories(markers, as_written=True)
    names = np.array([*classes.written, None], dtype=object)
    texts, codes = cells.distinct
    absent = {tidy(texts[code]) for code in np.unique(codes[classes.codes < 0])}
    if words := sorted(absent - {"", *cells.options.missing}):
        notes += (
            f"Took {listed(map(quoted, words))} in column {quoted(cells.name)} to mean no label; "
            "--categorical with that column makes it a class.",
        )
    kind = "as written" if as_written else "classes" if cells.categorical else None
    return LabelColumn(names[classes.codes], kind, notes)


def _has_fractions(cells: Cells) -> bool:
    if cells.values.dtype.kind in "fm":
        finite = (numbers := cells.numbers(".", infinite=True))[np.isfinite(numbers)]
        return bool((finite != np.round(finite)).any())
    for cell in cells.distinct[0] if cells.values.dtype == object else ():
        number = parse_number(cell, ".") or parse_number(cell, ",")
        if number is not None and not number.is_integer():
            return holds_numbers(cells)
    return False
