"""Every pair of rows under a distance, and the sets that those pairs connect."""

from typing import NamedTuple

import numpy as np

from nearfar.base.arrays import Floats, Integers, blocks
from nearfar.base.resources import Workers
from nearfar.neighbors.search import Search
from nearfar.neighbors.sieve import scattered
from nearfar.neighbors.ties import ROUNDING, TIE
from nearfar.supervision.links import linked_groups

_HEIGHT = 256  # queries at a time
_TRIED, _UNUSUAL = 64, 4  # queries, which say early whether the pairs will be far too many


class TooManyPairs(ValueError):
    """More pairs are close than the caller has room for."""

    def __init__(self, n_pairs: float) -> None:
        super().__init__(f"About {float(f'{n_pairs:.2g}'):,.0f} pairs or more")
        self.n_pairs = n_pairs


class ClosePairs(NamedTuple):
    """By query, then nearest first, then by row."""

    queries: Integers
    rows: Integers
    distances: Floats

    @classmethod
    def joined(cls, parts: list["ClosePairs"]) -> "ClosePairs":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, places: Integers) -> "ClosePairs":
        return ClosePairs(self.queries[places], self.rows[places], self.distances[places])

    def groups(self, among_themselves: bool) -> tuple[Integers, Integers]:
        """Each pair's connected set, from 0 in the order of the pairs; and each set's size."""
        if not len(self.rows):
            return self.rows, self.rows
        rows = self.rows if among_themselves else self.rows + self.queries.max() + 1
        nodes, ends = np.unique(np.append(self.queries, rows), return_inverse=True)
        links = ends.reshape(2, -1).T
        sets = linked_groups(links, len(nodes))
        order = np.argsort(np.unique(sets, return_index=True)[1])
        return np.argsort(order)[sets[links[:, 0]]], np.bincount(sets)[order]


def close_pairs(
    search: Search, queries: Floats | None, squared_limit: float, workers: Workers, most: int
) -> ClosePairs:
    """The pairs whose squared distance is below the limit, if there are at `most` so many.

    Without `queries`, the rows search one another, and a pair is given once, earlier row first.
    """
    asked = search.rows if queries is None else queries

    def find(numbers: Integers) -> ClosePairs:
        parts, n_pairs = [], 0
        after = numbers if queries is None else None
        for places, rows, distances in search.within(asked[numbers], squared_limit, after):
            parts.append(ClosePairs(numbers[places], rows, distances))
            if (n_pairs := n_pairs + len(rows)) > most:
                raise TooManyPairs(n_pairs)
        pairs = ClosePairs.joined(parts)
        return pairs.take(np.lexsort((pairs.rows, pairs.distances, pairs.queries)))

    if len(asked) > _HEIGHT:
        tried = find(scattered(len(asked), _TRIED)).queries
        # A few queries that happen to have many copies say little about the others.
        usual = np.sort(np.unique(tried, return_counts=True)[1])[:-_UNUSUAL].sum()
        if usual * len(asked) / _TRIED > 4 * most:
            raise TooManyPairs(len(tried) * len(asked) / _TRIED)
    found, total = [], 0
    runs = blocks(0, len(asked), _HEIGHT)
    for pairs in workers.map(lambda run: find(np.arange(run.start, run.stop)), runs):
        found.append(pairs)
        if (total := total + len(pairs.rows)) > most:
            raise TooManyPairs(total)
    return ClosePairs.joined(found)


def reaching(distance: float, search: Search) -> float:
    """The squared limit that takes in the pairs which tie with `distance`, even if that is 0."""
    size = float(np.median(np.abs(search.rows[:: len(search.rows) // 1000 + 1]).max(axis=1)))
    return max((distance * (1 + TIE) + ROUNDING * size) ** 2, 1e-300)
