"""Columns that only number or name the rows."""

import re

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.encoding.cells import Cells

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|unnamed: 0|__index_level_\d+__)|.*[a-z](Id|ID)"
)
_NUMBERING_NAME = re.compile(
    r"(?i:(.*[\W_])?(no|nr|num|number|key|index)\.?)|.*[a-z](No|Nr|Number)"
)
_FEWEST_IDS = 10
_FEWEST_RISING = 20  # rows, from which a rise without a pause is no accident


def numbering(name: str, numbers: Floats) -> str | None:
    """Why these numbers seem only to name rows, if they do."""
    present = numbers[~np.isnan(numbers)]
    if len(present) == 0 or any((part != np.round(part)).any() for part in (present[:50], present)):
        return None
    steps, gaps = np.diff(present), np.diff(np.sort(present))
    if len(present) == len(numbers) >= 10 and (gaps == 1).all():
        return "a row counter"
    if len(present) >= _FEWEST_RISING and ((steps > 0).all() or (steps < 0).all()):
        return "a row counter"
    many = np.count_nonzero(gaps) >= _FEWEST_RISING
    serial = many and (np.mean(gaps > 0) > 0.9 or (steps >= 0).all())
    if is_named_like_id(name) or (serial and _NUMBERING_NAME.fullmatch(name)):
        return "named like an ID"
    return None


def is_named_like_id(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def repeating(ids: Cells) -> int:
    """How many different IDs there are, if many rows share theirs; else 0."""
    values = ids.categories(ids.options.markers)
    return len(values.names) * (_FEWEST_IDS <= len(values.names) < 0.8 * values.sizes.sum())
