"""Pairs, ratings, triplets, quadruplets and chunks of row numbers."""

import copy
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.base.parameters import FLAG, check
from nearfar.storage.pickling import Stored
from nearfar.supervision.checks import (
    as_table,
    checked_grades,
    checked_weights,
    row_numbers,
    similarity_flags,
)
from nearfar.supervision.kind import Supervision, TooLittleSupervision
from nearfar.supervision.labels import read_labels
from nearfar.supervision.links import connected_rows
from nearfar.supervision.sampling import RowSampler
from nearfar.supervision.target_matrix import has_several_columns
from nearfar.supervision.targets import looks_continuous


class Constraints(Stored, Supervision):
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
    def known(self) -> Booleans:
        marks = np.zeros(self.n_samples, dtype=bool)
        marks[self.links] = 1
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

    def __add__(self, other: Self) -> Self:
        """Both sets of constraints, which must be of one kind and on the same rows."""
        if type(other) is not type(self):
            raise TypeError(
                f"{type(self).__name__} can be added only to {type(self).__name__}, not to "
                f"{type(other).__name__}. For labels, use with_labels(y)."
            )
        if len(other) != len(self):
            raise ValueError(f"One side has n_samples={len(self)}, and the other {len(other)}.")
        return self._extended(other)

    def with_labels(self, y: ArrayLike, *, unlabeled: Any = None) -> Self:
        """These constraints, and more of their kind that follow from class labels.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            None and NaN mark rows without a label. A label weighs as much as two constraints.
        unlabeled : label, optional
            Another value that means no label, such as -1.

        Examples
        --------
        >>> import nearfar as nf
        >>> nf.Triplets([[0, 1, 2]], n_samples=5).with_labels([None, None, "a", "a", "b"])
        <31 Triplets among 5 rows>
        """
        return self + _drawn_like(self, y, unlabeled)

    def require_enough(self) -> None:
        if not self.weights.any():
            raise TooLittleSupervision(
                f"There are no constraints with a positive weight among these {len(self)} "
                "rows. In cross-validation, a fold keeps only those that lie inside its rows."
            )

    @abstractmethod
    def _renumber(self, new_numbers: Integers) -> None: ...

    @abstractmethod
    def _extended(self, other: Self) -> Self: ...


class Tuples(Constraints):
    """Constraints that each name the same number of rows."""

    _width: ClassVar[int]
    _noun: ClassVar[str]
    _per_tuple: ClassVar[tuple[str, ...]] = ("indices", "weights")

    def __init__(
        self, indices: ArrayLike, *, n_samples: int, weights: ArrayLike | None = None
    ) -> None:
        super().__init__(n_samples)
        table = as_table(indices, self._width, self._noun)
        owners = np.arange(table.size) // self._width
        rows = row_numbers(table.ravel(), owners, self.n_samples, self._noun)
        self.indices = rows.reshape(-1, self._width)
        self.weights = checked_weights(weights, len(self.indices), self._noun)

    def joined(self, later: Self) -> Self:
        both = self._extended(later)
        both.indices[len(self.indices) :] += len(self)
        both.n_samples += len(later)
        return both

    @property
    def default_score(self) -> str:
        return "triplet_accuracy"

    @property
    def links(self) -> Integers:
        return np.vstack([self.indices[:, [0, k]] for k in range(1, self._width)])

    def _where(self, kept: Booleans) -> Self:
        some = copy.copy(self)
        vars(some).update({name: getattr(self, name)[kept] for name in self._per_tuple})
        return some

    def _extended(self, other: Self) -> Self:
        both = copy.copy(self)
        for name in self._per_tuple:
            setattr(both, name, np.concatenate([getattr(self, name), getattr(other, name)]))
        return both

    def _renumber(self, new_numbers: Integers) -> None:
        self.indices = new_numbers[self.indices]
        vars(self).update(vars(self._where((self.indices >= 0).all(axis=1))))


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
    transitive : bool, default=False
        Whether a chain of similar pairs makes its ends similar, as with records of one person.
        It does not with queries and the documents that answer them.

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
        transitive: bool = False,
    ) -> None:
        super().__init__(indices, n_samples=n_samples, weights=weights)
        check("transitive", transitive, FLAG)
        self.similar, self.transitive = similarity_flags(similar, len(self.indices)), transitive

    @property
    def default_score(self) -> str:
        return "reciprocal_rank" if self.similar[self.weights > 0].all() else "pair_auc"

    def _extended(self, other: Self) -> Self:
        both = super()._extended(other)
        both.transitive = self.transitive and other.transitive
        return both


class Ratings(Tuples):
    """Pairs of rows with a grade, on any scale, that says how alike they are.

    Parameters
    ----------
    indices : array-like of shape (n_pairs, 2)
        Row numbers into X, from 0.
    scores : array-like of shape (n_pairs,)
        Higher is more alike.
    n_samples : int
        The number of rows of X.
    weights : array-like of shape (n_pairs,), optional
        A weight of 2 counts a pair twice.

    Examples
    --------
    >>> import nearfar as nf
    >>> nf.Ratings([[0, 1], [1, 3], [2, 3]], [5, 1, 3.5], n_samples=4)
    <3 Ratings among 4 rows>
    """

    _width, _noun = 2, "pair"
    _per_tuple = ("indices", "weights", "scores")
    default_score = "spearman"

    def __init__(
        self,
        indices: ArrayLike,
        scores: ArrayLike,
        *,
        n_samples: int,
        weights: ArrayLike | None = None,
    ) -> None:
        super().__init__(indices, n_samples=n_samples, weights=weights)
        self.scores = checked_grades(scores, len(self.indices))

    def require_enough(self) -> None:
        super().require_enough()
        if np.ptp(self.scores[self.weights > 0]) == 0:
            raise TooLittleSupervision("All pairs have the same score, so none is more alike.")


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
        rows = row_numbers(np.concatenate(chunks or [np.empty(0)]), owners, self.n_samples, "chunk")
        repeats = np.setdiff1d(np.arange(len(rows)), np.unique(rows, return_index=True)[1])
        if len(repeats):
            raise ValueError(
                f"chunk {owners[repeats[0]]} repeats row {rows[repeats[0]]}. Merge chunks that "
                "share a row."
            )
        self.indices: list[Integers] = [chunk.astype(np.intp) for chunk in chunks]
        self.weights = checked_weights(weights, len(chunks), "chunk")

    def joined(self, later: Self) -> "Chunks":
        chunks = [*self.indices, *(chunk + len(self) for chunk in later.indices)]
        weights = np.append(self.weights, later.weights)
        return Chunks(chunks, n_samples=len(self) + len(later), weights=weights)

    @property
    def links(self) -> Integers:
        chains = [np.column_stack([chunk[:-1], chunk[1:]]) for chunk in self.indices]
        return np.vstack([super().links, *chains])

    def require_enough(self) -> None:
        if not self.weights.any():
            raise TooLittleSupervision(
                "No chunk with a positive weight has two rows, so no rows are similar."
            )

    def _extended(self, other: Self) -> Any:
        """Chunks that share a row become one, with the greater weight."""
        weights, links = np.zeros(len(self)), [super().links]
        for side in self, other:
            for chunk, weight in zip(side.indices, side.weights, strict=True):
                weights[chunk] = np.maximum(weights[chunk], weight)
                links += [np.c_[chunk[:-1], chunk[1:]]] if weight else []
        chunks = connected_rows(np.vstack(links), len(self))
        return Chunks(chunks, n_samples=len(self), weights=[weights[c].max() for c in chunks])

    def _renumber(self, new_numbers: Integers) -> None:
        chunks = [new_numbers[chunk][new_numbers[chunk] >= 0] for chunk in self.indices]
        self.weights = self.weights[[len(chunk) > 1 for chunk in chunks]]
        self.indices = [chunk for chunk in chunks if len(chunk) > 1]


def _drawn_like(given: Constraints, y: Any, unlabeled: Any) -> Any:
    """Constraints of the same kind that follow from labels, weighing two for each label."""
    if has_several_columns(y) or looks_continuous(y):
        raise ValueError("with_labels takes one class for each row, not targets or several labels.")
    labels = read_labels(y, unlabeled)
    if len(labels) != len(given):
        raise ValueError(f"y has {len(labels)} entries, but n_samples is {len(given)}.")
    labels.require_enough()
    n_labeled, n_samples = len(labels.labeled), len(labels)
    sampler, count = RowSampler(labels, np.random.default_rng(0)), min(10 * n_labeled, 200_000)
    if isinstance(given, Chunks):
        classes = np.split(sampler.rows, np.cumsum(labels.class_sizes)[:-1])
        return Chunks([rows for rows in classes if len(rows) > 1], n_samples=n_samples)
    near, weights = sampler.similar_pairs(count), np.full(count, 2 * n_labeled / count)
    triplets = np.column_stack([near, sampler.strangers(near[:, 0])])
    if isinstance(given, Pairs):
        pairs = np.vstack([sampler.similar_pairs(count // 2), sampler.dissimilar_pairs(count // 2)])
        similar = np.arange(count) < count // 2
        return Pairs(pairs, similar, n_samples=n_samples, weights=weights, transitive=True)
    if isinstance(given, Triplets):
        return Triplets(triplets, n_samples=n_samples, weights=weights)
    if isinstance(given, Quadruplets):
        return Quadruplets(triplets[:, [0, 1, 0, 2]], n_samples=n_samples, weights=weights)
    raise ValueError(
        "Labels do not say what grade classmates should get. Rate some pairs of them, and add "
        "those Ratings with +."
    )
