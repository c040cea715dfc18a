"""The records to match, their candidate pairs, and those pairs' dissimilarities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from nearfar.base.arrays import Floats, Integers, blocks
from nearfar.base.resources import Workers
from nearfar.base.threads import cached
from nearfar.encoding.categories import Categories
from nearfar.matching.candidates import InvertedIndex
from nearfar.matching.comparisons import Comparison, Sides
from nearfar.matching.distance import as_levels
from nearfar.matching.fields import Field
from nearfar.matching.profiles import NUMBERED, Profiles
from nearfar.matching.records import Records
from nearfar.matching.tokens import overlap

K_WITHIN, K_BETWEEN = 20, 10  # candidates for each record, in one table and in two
N_RIVALRIES = 3  # the dissimilarities that follow the comparisons'
_PAIRS_AT_ONCE, _SHARING_NUMBERS = 50_000, 3


@dataclass(frozen=True)
class Problem:
    """In one table, `second` is `first`, and a pair has its lower record first."""

    first: Profiles
    second: Profiles

    @classmethod
    def of(cls, tables: Sequence[Records], fields: Sequence[Field]) -> "Problem":
        sides: list[Profiles] = []
        for side, table in enumerate(tables):
            columns = [table.joined(each[side]) for each in fields]
            sides.append(Profiles.of(columns, sides[0] if sides else None, True, table.marks))
        return cls(sides[0], sides[-1])

    @property
    def within(self) -> bool:
        return self.first is self.second

    @cached
    def index(self) -> InvertedIndex:
        """Of the first table."""
        return InvertedIndex(self.vectors(self.first))

    def vectors(self, profiles: Profiles) -> csr_array:
        return profiles.whole.tokens("both").matrix(self.first.whole.rarities("both").hashes)

    def candidates(self, workers: Workers) -> tuple[Integers, Floats]:
        """Sorted pairs of records, with their cosines."""
        if self.within:
            rows, cosines = self.index.nearest(self.index.rows, K_WITHIN + 1, workers)
            if (numbered := self._numbered_index()) is not None:
                more = numbered.nearest(numbered.rows, K_WITHIN + 1, workers)
                rows, cosines = np.hstack([rows, more[0]]), np.hstack([cosines, more[1]])
            asking = np.arange(len(rows), dtype=np.int32)[:, None]
            keys = self.keys(np.minimum(asking, rows), np.maximum(asking, rows))
            found = (rows >= 0) & (rows != asking)
            keys, cosines = keys[found], cosines[found]
        else:
            others = self.vectors(self.second)
            rows, back = self.index.nearest(others, K_BETWEEN, workers)
            partners, forth = InvertedIndex(others).nearest(self.index.rows, K_BETWEEN, workers)
            keys = np.append(
                self.keys(rows, np.arange(len(rows))[:, None])[rows >= 0],
                self.keys(np.arange(len(partners))[:, None], partners)[partners >= 0],
            )
            cosines = np.append(back[rows >= 0], forth[partners >= 0])
        keys, firsts = np.unique(keys, return_index=True)
        return np.column_stack(np.divmod(keys, len(self.second))).astype(np.int32), cosines[firsts]

    def _numbered_index(self) -> InvertedIndex | None:
        """One in which only records with the same numbers meet, if many share their numbers.

        Else the other flats of a building would crowd a flat's own duplicate out.
        """
        rows, texts = self.index.rows, self.first.whole.cells.names
        numbers = Categories.of([" ".join(sorted(NUMBERED.findall(text))) for text in texts], texts)
        if not 1 < len(numbers.names) <= len(texts) / _SHARING_NUMBERS:
            return None
        owners = numbers.codes.astype(np.int64)
        keys = np.repeat(owners, np.diff(rows.indptr)) * rows.shape[1] + rows.indices
        return InvertedIndex(
            csr_array((rows.data, np.unique(keys, return_inverse=True)[1], rows.indptr))
        )

    def keys(self, rows: Integers, others: Integers) -> Integers:
        """A number for each pair, which sorts as the pairs do."""
        return rows.astype(np.int64) * len(self.second) + others

    def sides(self, field: int, pairs: Integers) -> Sides:
        first, second = ([*each.fields, each.whole][field] for each in (self.first, self.second))
        return Sides(first, second, pairs[:, 0], pairs[:, 1], (self.first.whole, self.second.whole))

    def cosines(self, pairs: Integers) -> Floats:
        tokens = [each.whole.tokens("both") for each in (self.first, self.second)]
        return np.nan_to_num(overlap(tokens[0], pairs[:, 0], tokens[1], pairs[:, 1]).cosine)

    def best(self, pairs: Integers, scores: Floats) -> tuple[Floats, Floats]:
        """Each record's highest score, in the first table and in the second."""
        first = np.zeros(len(self.first), np.float32)
        second = first if self.within else np.zeros(len(self.second), np.float32)
        np.maximum.at(first, pairs[:, 0], scores)
        np.maximum.at(second, pairs[:, 1], scores)
        return first, second

    def levels(
        self,
        comparisons: Sequence[Comparison],
        pairs: Integers,
        cosines: Floats,
        best: tuple[Floats, Floats],
        workers: Workers,
        rivals: bool | None = None,
    ) -> Integers:
        """The comparisons' dissimilarities; then the cosine's, and its gaps to the `best` rivals.

        In one table a record has any number of partners, so those gaps are 0.
        """
        scale = 2 * (not self.within if rivals is None else rivals)

        def compare(part: slice) -> Integers:
            rows, others = pairs[part].T
            found = [d for c in comparisons for d in c.of(self.sides(c.field, pairs[part]))]
            gaps = scale * np.sort([best[0][rows], best[1][others]] - cosines[part], axis=0)
            return np.column_stack(list(map(as_levels, (*found, 1 - cosines[part], *gaps))))

        first, *rest = blocks(0, len(pairs), _PAIRS_AT_ONCE) or [slice(0)]
        return np.vstack(
            [compare(first), *workers.map(compare, rest)]
        )  # the first makes the tokens
