"""How common a category is, and its mean target; also for a pair of columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearfar.base.arrays import Floats, Integers, mixed, positions_in
from nearfar.encoding.columns.column import FEWEST_KEPT, Role, Values
from nearfar.encoding.features.feature import N_FOLDS, Feature, Output, Target
from nearfar.storage.parts import part

_PRIOR = 3  # rows with the mean target
_MOST_RESPONSES = {1: 8, 2: 3}  # for one column, and for a pair
_COUNT_SCALE = 0.3


@part("category means")
@dataclass(frozen=True, eq=False)
class CategoryMeans(Feature):
    """Categories are kept as hashes. One of too few rows is as an unseen one: all zeros."""

    columns: tuple[int, ...]
    keys: Integers  # sorted
    table: Floats  # for each key: its means and, for one column, its count

    @classmethod
    def learned(
        cls,
        columns: tuple[int, ...],
        values: Sequence[Values],
        target: Target,
        fewest: int = FEWEST_KEPT,
    ) -> tuple[Self, Floats]:
        """With the training rows' outputs, each from the other folds."""
        keys, codes = np.unique(_keys(columns, values), return_inverse=True)
        Y, weights = target.responses(_MOST_RESPONSES[len(columns)]), target.weights
        parts = np.column_stack([weights > 0, weights, Y * weights[:, None]])
        places = codes * N_FOLDS + target.folds
        sums = np.column_stack([np.bincount(places, each, len(keys) * N_FOLDS) for each in parts.T])
        totals = sums.reshape(len(keys), N_FOLDS, -1).sum(axis=1)

        def outputs(sums: Floats) -> Floats:
            means = sums[:, 2:] / (sums[:, [1]] + _PRIOR)
            both = np.column_stack([means, _COUNT_SCALE * np.log1p(sums[:, 1].clip(0))])
            return both if len(columns) == 1 else means

        kept = totals[:, 0] >= fewest
        own, table = (
            outputs(totals[codes] - sums[places]) * kept[codes, None],
            outputs(totals[kept]),
        )
        # Means of noise stay small; those that tell more come up to the size of other columns.
        scale = 1 / np.sqrt(max(own[:, : Y.shape[1]].var(axis=0).sum(), 0.05) * len(columns) ** 2)
        for each in own, table:
            each[:, : Y.shape[1]] *= scale
        if len(columns) == 1:  # a count says nothing of the row's own target
            own[:, -1] = outputs(totals[codes] - parts)[:, -1] * kept[codes]
        return cls(columns, keys[kept], table.astype(np.float32)), own

    def outputs(self, names: Sequence[str]) -> list[Output]:
        name, counted = " & ".join(names[place] for place in self.columns), len(self.columns) == 1
        means = range(1, self.table.shape[1] + 1 - counted)
        found = [Output(f"{name}:mean{n}", Role.SCORE, self.columns) for n in means]
        return found + [Output(f"{name}:count", Role.SIZE, self.columns)] * counted

    def __call__(self, values: Sequence[Values]) -> Floats:
        places = positions_in(self.keys, _keys(self.columns, values))
        found = np.zeros((len(places), self.table.shape[1]))
        found[places >= 0] = self.table[places[places >= 0]]
        return found

    def forgetting(self, gone: Sequence[Values], kept: Sequence[Values]) -> Self:
        lost = np.setdiff1d(_keys(self.columns, gone), _keys(self.columns, kept))
        known = ~np.isin(self.keys, lost)
        return replace(self, keys=self.keys[known], table=self.table[known])


def _keys(columns: tuple[int, ...], values: Sequence[Values]) -> Integers:
    keys = values[columns[0]].hashes()
    return keys if len(columns) == 1 else mixed(keys, values[columns[1]].hashes())
