"""Drawing pairs, triplets and chunks from labels."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearfar.base.arrays import Integers
from nearfar.base.parameters import COUNT, generator
from nearfar.base.resources import require_memory, start_workers
from nearfar.base.warning import warn
from nearfar.compat.metric_learn._inputs import read_entries, read_points, read_seed, read_setting
from nearfar.learners.scml import neighbor_triplets
from nearfar.supervision import UNLABELED, Labels
from nearfar.supervision.blocks import ranks_in_class
from nearfar.supervision.drawing import ClassSampler
from nearfar.supervision.labels import read_labels

__all__ = ["Constraints", "wrap_pairs"]


class Constraints:
    """Draws constraints, as row numbers, from class labels.

    Parameters
    ----------
    partial_labels : array-like of shape (n_samples,)
        A negative label marks a row whose class is unknown, and which is never drawn.

    Examples
    --------
    >>> Constraints([0, 0, -1, 1]).chunks(n_chunks=1)
    array([ 0,  0, -1, -1])
    """

    def __init__(self, partial_labels: ArrayLike) -> None:
        self.partial_labels = np.asarray(partial_labels)

    def positive_negative_pairs(
        self, n_constraints: int, same_length: bool = False, random_state: Any = None
    ) -> tuple[Integers, Integers, Integers, Integers]:
        """Draw `n_constraints` distinct ordered pairs of each kind, or warn and give all there are.

        Returns
        -------
        a, b, c, d : ndarray of int
            Rows ``a[i]`` and ``b[i]`` share a class, and rows ``c[i]`` and ``d[i]`` do not. With
            `same_length`, the larger kind is cut to the length of the smaller.
        """
        count = read_setting("n_constraints", n_constraints, COUNT)
        sampler = ClassSampler(self._labels(), generator(read_seed(random_state)))
        similar = _distinct_pairs(sampler, sampler.classmates, sampler.sizes - 1, count)
        n_strangers = len(sampler.rows) - sampler.sizes
        dissimilar = _distinct_pairs(sampler, sampler.strangers, n_strangers, count)
        fewest = min(len(similar), len(dissimilar))
        if fewest < count:
            warn(
                f"The labels give only {len(similar)} similar and {len(dissimilar)} dissimilar "
                f"pairs, of the {count} of each that were asked for.",
            )
        kept = slice(fewest if same_length else None)
        return similar[kept, 0], similar[kept, 1], dissimilar[kept, 0], dissimilar[kept, 1]

    def generate_knntriplets(self, X: ArrayLike, k_genuine: int, k_impostor: int) -> Integers:
        """Join each row to each of its nearest classmates and each of its nearest strangers.

        A row with fewer than `k_genuine` or `k_impostor` of them uses all it has, with a warning.

        Returns
        -------
        ndarray of int of shape (n_triplets, 3)
        """
        points = read_points(X, None)
        read_entries(self.partial_labels, len(points), "partial_labels")
        labels, k_genuine, k_impostor = self._neighborhoods(k_genuine, k_impostor)
        with start_workers(None) as workers:
            return neighbor_triplets(points, labels, k_genuine, k_impostor, workers)

    def chunks(
        self, n_chunks: int = 100, chunk_size: int = 2, random_state: Any = None
    ) -> Integers:
        """Draw disjoint groups of `chunk_size` classmates, from each class in turn.

        Returns
        -------
        ndarray of int of shape (n_samples,)
            Each row's chunk, or -1 if it is in none.
        """
        count = read_setting("n_chunks", n_chunks, COUNT, math.ceil)
        chunk_size = read_setting("chunk_size", chunk_size, COUNT)
        labels, rng = self._labels(), generator(read_seed(random_state))
        rows, room = labels.labeled, labels.class_sizes // chunk_size
        if len(labels) == 1 and chunk_size > 1:
            raise ValueError("There is only one sample, so no points are similar.")
        if room.sum() < count:
            raise ValueError(
                f"The labels give only {room.sum()} chunks of {chunk_size} rows, but n_chunks is "
                f"{count}. Lower n_chunks or chunk_size."
            )
        codes = labels.codes[rows]
        turns = ranks_in_class(codes, rng.permutation(len(rows))) // chunk_size
        whole = turns < room[codes]
        places = turns * len(room) + rng.permutation(len(room))[codes]
        chunks = np.full(len(labels), -1)
        chunks[rows[whole]] = np.unique(places[whole], return_inverse=True)[1]
        return np.where(chunks < count, chunks, -1)

    def _most_chunks(self, chunk_size: int) -> int:
        size = read_setting("chunk_size", chunk_size, COUNT)
        return int((self._labels().class_sizes // size).sum())

    def _labels(self) -> Labels:
        y = self.partial_labels
        labels = read_labels(
            np.where(y < 0, -1, y) if y.dtype.kind in "if" else y, UNLABELED, fractions=True
        )
        if len(labels.labeled) == 0:
            raise ValueError("No row has a label: negative labels mean that the class is unknown.")
        return labels

    def _neighborhoods(self, k_genuine: int, k_impostor: int) -> tuple[Labels, int, int]:
        k_genuine = read_setting("k_genuine", k_genuine, COUNT)
        k_impostor = read_setting("k_impostor", k_impostor, COUNT)
        (labels := self._labels()).require_enough()
        sizes = labels.class_sizes
        if sizes.min() <= k_genuine or sizes.sum() - sizes.max() < k_impostor:
            warn(
                f"Some rows have fewer than k_genuine={k_genuine} classmates or "
                f"k_impostor={k_impostor} rows in other classes, and use all that they have.",
            )
        return labels, k_genuine, k_impostor

    def _training_pairs(
        self, count: int | None, random_state: Any, same_length: bool = False
    ) -> tuple[Integers, Integers, Integers, Integers]:
        (labels := self._labels()).require_enough()
        count = 20 * len(labels.class_sizes) ** 2 if count is None else count
        return self.positive_negative_pairs(count, same_length, random_state)


def wrap_pairs(X: ArrayLike, constraints: Any) -> tuple[np.ndarray, Integers]:
    """The pairs of points that `Constraints.positive_negative_pairs` names, and their labels.

    Returns
    -------
    pairs : ndarray of shape (n_pairs, 2, n_features)
    y : ndarray of shape (n_pairs,)
        1 for the similar pairs, which come first, and -1 for the others.

    Examples
    --------
    >>> pairs, y = wrap_pairs([[0.0], [0.1], [5.0]], ([0], [1], [0], [2]))
    >>> pairs.shape, y
    ((2, 2, 1), array([ 1, -1]))
    """
    a, b, c, d = constraints
    indices = np.column_stack([np.append(a, c), np.append(b, d)])
    return np.asarray(X)[indices], np.repeat([1, -1], [len(a), len(c)])


def _distinct_pairs(
    sampler: ClassSampler, partners: Callable[[Integers], Integers], choices: Integers, count: int
) -> Integers:
    """Any row that has a partner among its `choices` is as likely an anchor as another."""
    n_rows, count = len(choices), min(count, int(choices[sampler.rows].sum()))
    require_memory(200 * count, f"Drawing {count:,} pairs", "Lower n_constraints.")
    keys: Integers = np.empty(0, np.intp)
    while len(keys) < count:
        anchors = sampler.anchors(count + count // 4, np.sign(choices))
        keys = np.append(keys, anchors * n_rows + partners(anchors))
        keys = keys[np.sort(np.unique(keys, return_index=True)[1])]
    return np.column_stack(np.divmod(keys[:count], n_rows))
