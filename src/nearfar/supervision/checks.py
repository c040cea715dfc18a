"""Checking the row numbers, flags and weights that a user lists."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearfar.base.arrays import Booleans, Floats, Integers, as_array


def similarity_flags(similar: ArrayLike, n_pairs: int) -> Booleans:
    """Read booleans, 0 and 1, or -1 and +1."""
    flags = np.asarray(similar)
    if flags.shape != (n_pairs,):
        raise ValueError(f"similar must have shape ({n_pairs},); got {flags.shape}.")
    valid = (flags == 1) | (flags == 0) | (flags == -1)
    if not valid.all():
        first = int(np.argmin(valid))
        raise ValueError(
            f"similar must be True or False, but pair {first} has {flags[first]}. For grades, use "
            "Ratings."
        )
    if np.any(flags == 0) and np.any(flags == -1):
        raise ValueError("similar has both 0 and -1. Use one of them for dissimilar pairs.")
    return np.asarray(flags == 1)


def checked_grades(scores: ArrayLike, n_pairs: int) -> Floats:
    try:
        grades = as_array(scores).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"scores must be numbers ({error}).") from None
    if grades.shape != (n_pairs,):
        raise ValueError(f"scores must have shape ({n_pairs},); got {grades.shape}.")
    for first in np.flatnonzero(~np.isfinite(grades))[:1]:
        raise ValueError(f"pair {first} has the score {grades[first]}; it must be finite.")
    return grades


def as_table(indices: Any, width: int, noun: str) -> np.ndarray:
    expected = f"indices must have shape (m, {width})"
    try:
        table = np.asarray(indices)
    except ValueError:
        first = next(number for number, row in enumerate(indices) if np.shape(row) != (width,))
        raise ValueError(f"{expected}, but {noun} {first} is {indices[first]}.") from None
    if table.size and table.shape[1:] != (width,):
        raise ValueError(
            f"{expected}, not {table.shape}: {noun} 0 does not hold {width} row numbers."
        )
    return table


def row_numbers(values: np.ndarray, owners: Integers, n_samples: int, noun: str) -> Integers:
    try:
        if values.dtype.kind not in "iufO":
            raise TypeError
        numbers = values.astype(np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"Each {noun} must hold row numbers; got {values.dtype} values.") from None
    valid = (numbers >= 0) & (numbers < n_samples) & (numbers == np.floor(numbers))
    if not valid.all():
        first = int(np.argmin(valid))
        raise ValueError(
            f"{noun} {owners[first]} has row number {values[first]}, but row numbers are whole "
            f"numbers from 0 to {n_samples - 1}."
        )
    return numbers.astype(np.intp)


def checked_weights(weights: ArrayLike | None, count: int, noun: str) -> Floats:
    values = np.ones(count) if weights is None else np.array(weights, dtype=np.float64)
    if values.shape != (count,):
        raise ValueError(f"weights must have shape ({count},); got {values.shape}.")
    valid = np.isfinite(values) & (values >= 0)
    if not valid.all():
        first = int(np.argmin(valid))
        raise ValueError(f"{noun} {first} has weight {values[first]}; it must be finite and >= 0.")
    return values
