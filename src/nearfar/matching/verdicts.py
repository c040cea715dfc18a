"""Which records are the same, and the pairs of rows that follow from that."""

from dataclasses import dataclass

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers, positions_in
from nearfar.base.resources import require_memory
from nearfar.base.threads import cached
from nearfar.storage.parts import part

LEAST_DOUBTFUL = 0.1


@part("verdicts")
@dataclass(frozen=True)
class Verdicts:
    records: tuple[Integers, ...]  # for each table, each row's record
    pairs: Integers  # of records, sorted; those that are the same or doubtful
    probabilities: Floats
    groups: Integers | None = None  # in one table, each record's
    floors: Floats | None = None  # by group: the probability of the last merge that made it
    copies_pair_off: bool = False  # rather than all linking to all

    @cached
    def row_groups(self) -> Integers:
        """Numbered in the order of their first rows."""
        assert self.groups is not None
        groups = self.groups[self.records[0]]
        _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
        return np.argsort(np.argsort(firsts))[groups]

    @cached
    def row_probabilities(self) -> Floats:
        """In one table: of each row's likeliest pair in its group, or NaN if it is alone."""
        best = np.where(np.bincount(self.records[0]) > 1, 1, np.nan)
        same = self.probabilities > 0.5
        for side in self.pairs[same].T:
            np.fmax.at(best, side, self.probabilities[same])
        return best[self.records[0]]

    @cached
    def same(self) -> tuple[Integers, Floats]:
        """Sorted pairs of rows, and their probabilities."""
        if self.groups is None:
            return self._rows(self.probabilities > 0.5)
        assert self.floors is not None
        all_groups = np.flatnonzero(np.bincount(self.row_groups) > 1)
        rows, _ = _row_pairs(self.row_groups, self.row_groups, np.c_[all_groups, all_groups])
        rows = rows[rows[:, 0] < rows[:, 1]]
        rows = rows[np.lexsort(rows.T[::-1])]
        records, scale = np.sort(self.records[0][rows], axis=1), [len(self.groups), 1]
        places = positions_in(self.pairs @ scale, records @ scale)
        floors = self.floors[self.groups[records[:, 0]]]
        own = np.append(self.probabilities, 0)[places]
        return rows, np.where(records[:, 0] == records[:, 1], 1, np.maximum(own, floors))

    @cached
    def doubtful(self) -> tuple[Integers, Floats]:
        """Pairs of rows, likeliest first, and their probabilities."""
        rows, probabilities = self._rows(self.probabilities <= 0.5)
        order = np.argsort(-probabilities, kind="stable")
        return (rows if self.groups is None else np.sort(rows, axis=1))[order], probabilities[order]

    def _rows(self, chosen: Booleans) -> tuple[Integers, Floats]:
        ends = self.records[0], self.records[-1]
        rows, owners = _row_pairs(*ends, self.pairs[chosen], self.copies_pair_off)
        order = np.lexsort(rows.T[::-1])
        return rows[order], self.probabilities[chosen][owners[order]]


def _row_pairs(
    first: Integers, second: Integers, pairs: Integers, pair_off: bool = False
) -> tuple[Integers, Integers]:
    """The pairs of rows whose labels in `first` and `second` are one of `pairs`; and which."""
    sizes = [np.bincount(labels) for labels in (first, second)]
    m, n = sizes[0][pairs[:, 0]], sizes[1][pairs[:, 1]]
    counts = np.minimum(m, n) if pair_off else m * n
    remedy = "Drop exact copies first, or use groups_."
    require_memory(80.0 * counts.sum(), f"Listing {counts.sum():,} pairs", remedy)
    owners = np.repeat(np.arange(len(pairs)), counts)
    ranks = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    offsets = (ranks, ranks) if pair_off else np.divmod(ranks, n[owners])
    rows = [
        np.argsort(labels, kind="stable")[(np.cumsum(size) - size)[ends[owners]] + offset]
        for labels, size, ends, offset in zip((first, second), sizes, pairs.T, offsets, strict=True)
    ]
    return np.column_stack(rows), owners
