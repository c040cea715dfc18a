"""Columns that only number or name the rows."""

import re

import numpy as np

from nearfar.base.arrays import Floats, Integers

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|unnamed: 0|__index_level_\d+__)|.*[a-z](Id|ID)"
)
_NUMBERING_NAME = re.compile(
    r"(?i:(.*[\W_])?(no|nr|num|number|key|index|row|serial)\.?)|.*[a-z](No|Nr|Number)"
)
_FEWEST_IDS, _FEWEST_SCATTERED = 10, 20
# Measurements that fill this share of their range would repeat, so distinct ones were handed out.
_DENSE = 0.25
_DENSE_IF_SORTED = 0.1


def numbering(name: str, numbers: Floats) -> str | None:
    """Why these numbers only name rows, if they do."""
    if not are_whole(present := numbers[~np.isnan(numbers)]):
        return None
    gaps = np.diff(np.sort(present))
    if len(gaps) == 0 or np.mean(gaps > 0) <= 0.9:
        return None
    years = 1800 <= present.min() < present.max() <= 2100
    if gaps.all() and len(present) >= _FEWEST_IDS and not years:
        step = np.gcd.reduce(gaps.clip(max=2**62).astype(np.int64))
        if len(gaps) * step / gaps.sum() >= (
            _DENSE if len(present) >= 2 * _FEWEST_SCATTERED else 1
        ):
            return "a row counter"
    numbered = len(present) >= _FEWEST_SCATTERED and _NUMBERING_NAME.fullmatch(name)
    return "an ID, different in each row" if is_named_like_id(name) or numbered else None


def may_count_rows(numbers: Floats) -> bool:
    """Whether it moves one way in small whole steps, and never repeats though chance would."""
    if len(present := numbers[~np.isnan(numbers)]) <= _FEWEST_SCATTERED or not are_whole(present):
        return False
    steps = np.diff(present)
    if not ((steps > 0).all() or (steps < 0).all()):
        return False
    density = len(steps) / np.ptp(present)
    return bool(density >= _DENSE_IF_SORTED and density * len(steps) > 4)


def counts_sorted_classes(numbers: Floats, classes: Integers) -> bool:
    """Whether it may count the rows of a file that is sorted by class, and so give that away."""
    known = classes[classes >= 0]
    unbroken = np.count_nonzero(np.diff(known)) == len(np.unique(known)) - 1 > 0
    return bool(unbroken) and may_count_rows(numbers)


def are_whole(numbers: Floats) -> bool:
    parts = numbers[:50], numbers  # most columns are told by their first few
    return len(numbers) > 0 and all(
        np.isfinite(p).all() and (p == np.round(p)).all() for p in parts
    )


def is_named_like_id(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def repeating(codes: Integers) -> int:
    """How many different IDs there are, if many rows share theirs; else 0."""
    n_ids = len(np.unique(known := codes[codes >= 0]))
    return n_ids * (_FEWEST_IDS <= n_ids < 0.8 * len(known))
