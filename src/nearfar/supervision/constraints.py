"""Pairs, triplets, quadruplets and chunks of row numbers."""

import copy
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from nearfar.arrays import Booleans, Floats, Integers


class Constraints:
    """Constraints act as one entry for each row of X, so cross-validation can slice them."""

    indices: Any
    weights: Floats

    def __init__(self, n_samples: int) -> None:
        self.n_samples = int(check_scalar(n_samples, "n_samples", (int, np.integer), min_val=1))

    @property
    def shape(self) -> tuple[int]:
        """``(n_samples,)``."""
        return (self.n_samples,)

    @property
    def _mentioned(self) -> Booleans:
        """Whether each row of X is in a constraint."""
        marks = np.zeros(self.n_samples, dtype=bool)
        marks[np.concatenate(self.indices) if isinstance(self.indices, list) else self.indices] = 1
        return marks

    def __len__(self) -> int:
        return self.n_samples

    def __repr__(self) -> str:
        return f"<{len(self.weights):,} {type(self).__name__} among {self.n_samples:,} rows>"

    def __getitem__(self, rows: Any) -> Self:
        """The constraints that lie inside `rows`, renumbered to fit ``X[rows]``."""
        chosen = np.arange(self.n_samples)[rows]
        if chosen.ndim != 1:
            raise TypeError(
                "Constraints are indexed by a slice, mask or list of rows of X, and are passed "
                "as fit(X, constraints=...). The constraints themselves are in .indices."
            )
        new_numbers = np.full(self.n_samples, -1)
        present, first_places = np.unique(chosen, return_index=True)
        new_numbers[present] = first_places
        subset = copy.copy(self)
        subset.n_samples = len(chosen)
        subset._renumber(new_numbers)
        return subset

    def _renumber(self, new_numbers: Integers) -> None:
        raise NotImplementedError


class Tuples(Constraints):
    """Constraints that each name the same number of rows."""

    _width: ClassVar[int]
    _noun: ClassVar[str]
    _per_tuple: ClassVar[tuple[str, ...]] = ("indices", "weights")

    def __init__(
        self, indices: ArrayLike, *, n_samples: int, weights: ArrayLike | None = None
    ) -> None:
        super().__init__(n_samples)
        table = _as_table(indices, self._width, self._noun)
        owners = np.arange(table.size) // self._width
        rows = _row_numbers(table.ravel(), owners, self.n_samples, self._noun)
        self.indices = rows.reshape(-1, self._width)
        self.weights = _checked_weights(weights, len(self.indices), self._noun)

    def _renumber(self, new_numbers: Integers) -> None:
        self.indices = new_numbers[self.indices]
        inside = (self.indices >= 0).all(axis=1)
        for name in self._per_tuple:
            setattr(self, name, getattr(self, name)[inside])


class Pairs(Tuples):
    """Pairs of rows that are known to be similar or dissimilar.

    Parameters
    ----------
    indices : array-like of shape (n_pairs, 2)
        Row numbers into X, from 0.
    similar : array-like of shape (n_pairs,)
        True or 1 for a similar pair; False, 0 or -1 for a dissimilar one.
    n_samples : int
        The number of rows of X.
    weights : array-like of shape (n_pairs,), optional
        A weight of 2 counts a pair twice.

    Examples
    --------
    >>> import nearfar as nf
    >>> pairs = nf.Pairs([[0, 1], [1, 3], [2, 3]], [True, False, True], n_samples=4)
    >>> pairs[[1, 2, 3]].indices
    array([[0, 2],
           [1, 2]])
    """

    _width, _noun = 2, "pair"
    _per_tuple = ("indices", "weights", "similar")

    def __init__(
        self,
        indices: ArrayLike,
        similar: ArrayLike,
        *,
        n_samples: int,
        weights: ArrayLike | None = None,
    ) -> None:
        super().__init__(indices, n_samples=n_samples, weights=weights)
        self.similar = similarity_flags(similar, len(self.indices))


class Triplets(Tuples):
    """Triplets (anchor, near, far): the anchor is closer to the second row than to the third.

    Parameters
    ----------
    indices : array-like of shape (n_triplets, 3)
        Row numbers into X, from 0. Repeats, and an anchor equal to its near row, are allowed.
    n_samples : int
        The number of rows of X.
    weights : array-like of shape (n_triplets,), optional
        A weight of 2 counts a triplet twice.

    Examples
    --------
    >>> import nearfar as nf
    >>> nf.Triplets([[0, 1, 2], [1, 0, 3]], n_samples=4)
    <2 Triplets among 4 rows>
    """

    _width, _noun = 3, "triplet"


class Quadruplets(Tuples):
    """Quadruplets (a, b, c, d): rows a and b are closer than rows c and d.

    Parameters
    ----------
    indices : array-like of shape (n_quadruplets, 4)
        Row numbers into X, from 0.
    n_samples : int
        The number of rows of X.
    weights : array-like of shape (n_quadruplets,), optional
        A weight of 2 counts a quadruplet twice.

    Examples
    --------
    >>> import nearfar as nf
    >>> nf.Quadruplets([[0, 1, 2, 3]], n_samples=4)
    <1 Quadruplets among 4 rows>
    """

    _width, _noun = 4, "quadruplet"


class Chunks(Constraints):
    """Groups of rows that share a class. Two chunks may or may not share theirs.

    Parameters
    ----------
    indices : sequence of sequences of int
        The row numbers of each chunk, from 0. A row is in at most one chunk.
    n_samples : int
        The number of rows of X.
    weights : array-like of shape (n_chunks,), optional
        A weight of 2 counts a chunk twice.

    Examples
    --------
    >>> import nearfar as nf
    >>> nf.Chunks([[0, 1, 4], [2, 3]], n_samples=6)[1:].indices
    [array([0, 3]), array([1, 2])]
    """

    def __init__(
        self, indices: Iterable[ArrayLike], *, n_samples: int, weights: ArrayLike | None = None
    ) -> None:
        super().__init__(n_samples)
        chunks = [np.asarray(chunk) for chunk in indices]
        for number, chunk in enumerate(chunks):
            if chunk.ndim != 1:
                raise ValueError(f"chunk {number} must be a list of row numbers; got {chunk}.")
        sizes = [len(chunk) for chunk in chunks]
        owners = np.repeat(np.arange(len(chunks)), sizes)
        rows = _row_numbers(
            np.concatenate(chunks or [np.empty(0)]), owners, self.n_samples, "chunk"
        )
        repeats = np.setdiff1d(np.arange(len(rows)), np.unique(rows, return_index=True)[1])
        if len(repeats):
            raise ValueError(
                f"chunk {owners[repeats[0]]} repeats row {rows[repeats[0]]}. Merge chunks that "
                "share a row."
            )
        self.indices: list[Integers] = [chunk.astype(np.intp) for chunk in chunks]
        self.weights = _checked_weights(weights, len(chunks), "chunk")

    def _renumber(self, new_numbers: Integers) -> None:
        chunks = [new_numbers[chunk][new_numbers[chunk] >= 0] for chunk in self.indices]
        self.weights = self.weights[[len(chunk) > 1 for chunk in chunks]]
        self.indices = [chunk for chunk in chunks if len(chunk) > 1]


def similarity_flags(similar: ArrayLike, n_pairs: int) -> Booleans:
    """Read booleans, 0 and 1, or -1 and +1."""
    flags = np.asarray(similar)
    if flags.shape != (n_pairs,):
        raise ValueError(f"similar must have shape ({n_pairs},); got {flags.shape}.")
    valid = (flags == 1) | (flags == 0) | (flags == -1)
    if not valid.all():
        first = int(np.argmin(valid))
        raise ValueError(f"similar must be True or False, but pair {first} has {flags[first]}.")
    if np.any(flags == 0) and np.any(flags == -1):
        raise ValueError("similar has both 0 and -1. Use one of them for dissimilar pairs.")
    return np.asarray(flags == 1)


def _as_table(indices: Any, width: int, noun: str) -> np.ndarray:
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


def _row_numbers(values: np.ndarray, owners: Integers, n_samples: int, noun: str) -> Integers:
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


def _checked_weights(weights: ArrayLike | None, count: int, noun: str) -> Floats:
    values = np.ones(count) if weights is None else np.array(weights, dtype=np.float64)
    if values.shape != (count,):
        raise ValueError(f"weights must have shape ({count},); got {values.shape}.")
    valid = np.isfinite(values) & (values >= 0)
    if not valid.all():
        first = int(np.argmin(valid))
        raise ValueError(f"{noun} {first} has weight {values[first]}; it must be finite and >= 0.")
    return values
