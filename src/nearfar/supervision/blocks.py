"""Sampling rows, and dealing them into blocks, so that every class stays represented.

Rows move in runs of classmates. A small class therefore keeps its similar pairs, and a large one
is spread evenly.
"""

from typing import NamedTuple

import numpy as np

from nearfar.base.arrays import Floats, Integers

_RUN = 8


class BlockSizes(NamedTuple):
    """Deals rows into blocks of at most about `size`, once there are more than `limit`."""

    size: int = 0
    limit: float = np.inf

    def count(self, n_rows: int) -> int:
        return -(-n_rows // self.size) if n_rows > self.limit else 1

    def deal(self, classes: Integers, rng: np.random.Generator) -> Integers:
        return deal_blocks(classes, self.count(len(classes)), rng)


def sample_rows(classes: Integers, count: int, rng: np.random.Generator) -> Integers:
    """`count` rows in proportion to their classes, except that rare classes are kept whole."""
    if count >= len(classes):
        return np.arange(len(classes))
    places, ranks = _spread(classes, rng)
    if (floor := class_floor(classes, count)) >= 2:
        places[ranks < floor] = -1
    else:  # so many classes that most may be single rows, which must not crowd out the others
        paired = np.flatnonzero(np.bincount(classes)[classes] > 1)
        places[paired[np.argsort(places[paired], kind="stable")[: count // 4]]] = -1
    return np.sort(np.argsort(places, kind="stable")[:count])


def class_floor(classes: Integers, count: int) -> int:
    """The rows that each class is sure of in a sample, which together are a tenth of it at most."""
    return count // (10 * int(np.count_nonzero(np.bincount(classes))))


def deal_blocks(classes: Integers, n_blocks: int, rng: np.random.Generator) -> Integers:
    """Each row's block. The blocks are about equal in size and in their mix of classes."""
    if n_blocks <= 1 or len(classes) == 0:
        return np.zeros(len(classes), dtype=np.intp)
    _, runs, sizes = np.unique(_spread(classes, rng)[0], return_inverse=True, return_counts=True)
    return ((np.cumsum(sizes) - sizes) * n_blocks // len(classes))[runs]


def ranks_in_class(classes: Integers, order: Integers) -> Integers:
    """How many of its classmates come before each row in `order`."""
    order = order[np.argsort(classes[order], kind="stable")]
    ranks = np.empty(len(classes), dtype=np.intp)
    ranks[order] = np.arange(len(classes)) - np.searchsorted(classes[order], classes[order])
    return ranks


def _spread(classes: Integers, rng: np.random.Generator) -> tuple[Floats, Integers]:
    """A place from 0 to 1 for each row, which its run shares, and its random rank in its class."""
    ranks, sizes = ranks_in_class(classes, rng.permutation(len(classes))), np.bincount(classes)
    n_runs = np.maximum(sizes // _RUN, 1)[classes]
    return (ranks * n_runs // sizes[classes] + rng.random(len(sizes))[classes]) / n_runs, ranks
