"""Columns that only number or name the rows. The order of the rows plays no part."""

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


def numbering(name: str, numbers: Floats) -> str | None:
    """Why these numbers only name rows, if they do."""
    if not are_whole(present := numbers[~np.isnan(numbers)]):
        return None
    gaps = np.diff(np.sort(present))
    distinct = len(gaps) > 0 and np.mean(gaps > 0) > 0.9
    if (
        distinct
        and len(present) >= _FEWEST_IDS
        and not 1800 <= present.min() < present.max() <= 2100
    ):
        step = np.gcd.reduce(gaps.clip(max=2**62).astype(np.int64))
        density = len(gaps) * step / gaps.sum()
        if gaps.all() and density >= (_DENSE if len(present) >= 2 * _FEWEST_SCATTERED else 1):
            return "a row counter"
    numbered = len(present) >= _FEWEST_SCATTERED and _NUMBERING_NAME.fullmatch(name)
    return (
        "an ID, different in each row"
        if distinct and (is_named_like_id(name) or numbered)
        else None
    )


def counts_sorted_classes(numbers: Floats, classes: Integers) -> bool:
    """Whether it is a counter with wide gaps, which would give away the class of a sorted file.

    It never repeats though chance would make it, and each class has one unbroken stretch of it.
    """
    numbers, classes = numbers[classes >= 0], classes[classes >= 0]
    if np.isnan(numbers).any() or not are_whole(numbers) or not (steps := np.diff(numbers)).all():
        return False
    in_order = abs(np.sign(steps).sum()) == len(steps) >= _FEWEST_SCATTERED
    unbroken = np.count_nonzero(np.diff(classes)) == len(np.unique(classes)) - 1 > 0
    return bool(in_order and unbroken and len(numbers) ** 2 > 4 * np.ptp(numbers))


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
