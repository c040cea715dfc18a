"""Texts as sets of hashed tokens, weighted by rarity, and what two such sets share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nearfar.base.arrays import Floats, Integers, positions_in
from nearfar.base.compiled import kernel
from nearfar.encoding.features.terms import Terms, count_terms

WORDS, TRIGRAMS, BOTH = Terms(pairs=False), Terms(False, False, (3,)), Terms(True, False, (3,))


class Tokens(NamedTuple):
    """A set for each text, end to end, and a last, empty one for a gap. Each set is sorted."""

    starts: Integers
    hashes: Integers
    weights: Floats  # from 0 to 1, for a token of every record and of none

    @classmethod
    def of(cls, texts: Sequence[str], terms: Terms) -> "Tokens":
        """With weights of 1."""
        owners, hashes, _ = map(np.concatenate, zip(*count_terms(texts, terms), strict=True))
        starts = np.append(0, np.cumsum(np.bincount(owners, minlength=len(texts) + 1)))
        return cls(starts, hashes, np.ones(len(hashes), np.float32))

    def weighed(self, rarities: "Rarities") -> "Tokens":
        return self._replace(weights=rarities(self.hashes))

    def matrix(self, vocabulary: Integers) -> csr_array:
        """At unit length, without the tokens that are not in the vocabulary."""
        owners = np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))
        weights = (
            self.weights / np.sqrt(np.bincount(owners, self.weights**2), dtype=np.float32)[owners]
        )
        known = (places := positions_in(vocabulary, self.hashes)) >= 0
        starts = np.append(0, np.cumsum(np.bincount(owners[known], minlength=len(self.starts) - 2)))
        return csr_array(
            (weights[known], places[known], starts), (len(starts) - 1, len(vocabulary))
        )


class Rarities(NamedTuple):
    hashes: Integers  # sorted
    weights: Floats

    @classmethod
    def of(cls, tables: Sequence[tuple[Integers, Floats, int]]) -> "Rarities":
        """From each table's tokens, how many records have each entry, and its number of records.

        A token is as rare as in the table where it is rarest, so that a log in which one person
        has many rows does not make her name common.
        """
        hashes = np.unique(np.concatenate([each for each, _, _ in tables]))
        shares, most = np.ones(len(hashes)), max(n_records for *_, n_records in tables) + 1
        for own, sizes, n_records in tables:
            counts = np.bincount(np.searchsorted(hashes, own), sizes, len(hashes))
            shares = np.minimum(shares, np.where(counts > 0, counts / (n_records + 1), 1))
        return cls(hashes, (np.log(shares) / -np.log(most)).clip(0.01, 1).astype(np.float32))

    def __call__(self, hashes: Integers) -> Floats:
        return np.append(self.weights, np.float32(1))[positions_in(self.hashes, hashes)]


class Overlap(NamedTuple):
    """Each from 0 to 1, and NaN where either set is empty."""

    cosine: Floats
    first_inside: Floats  # the share of the first set's weight that the second has
    second_inside: Floats
    rarest_shared: Floats
    rarest_of_first: Floats  # that the second lacks
    rarest_of_second: Floats
    shared: Floats  # the sum of the shared tokens' weights, which can be over 1


def overlap(first: Tokens, rows: Integers, second: Tokens, others: Integers) -> Overlap:
    """Of each pair of sets. The row -1 is the empty one."""
    rows, others = (r % (len(t.starts) - 1) for t, r in ((first, rows), (second, others)))
    found = _overlap(*first, rows.astype(np.intp), *second, others.astype(np.intp))
    found[:, found[0] < 0] = np.nan
    return Overlap(*found)


@kernel
def _overlap(
    starts: Integers,
    hashes: Integers,
    weights: Floats,
    rows: Integers,
    other_starts: Integers,
    other_hashes: Integers,
    other_weights: Floats,
    others: Integers,
) -> Floats:
    found = np.full((7, len(rows)), -1, np.float32)
    for pair in range(len(rows)):
        i, end = starts[rows[pair]], starts[rows[pair] + 1]
        j, other_end = other_starts[others[pair]], other_starts[others[pair] + 1]
        if i == end or j == other_end:
            continue
        total = shared = own = other = rarest = rarest_own = rarest_other = 0.0
        while i < end or j < other_end:
            if j == other_end or (i < end and hashes[i] < other_hashes[j]):
                own, rarest_own, i = own + weights[i] ** 2, max(rarest_own, weights[i]), i + 1
            elif i == end or other_hashes[j] < hashes[i]:
                weight = other_weights[j]
                other, rarest_other, j = other + weight**2, max(rarest_other, weight), j + 1
            else:
                shared, rarest = shared + weights[i] * other_weights[j], max(rarest, weights[i])
                total, i, j = total + weights[i], i + 1, j + 1
        found[0, pair] = shared / np.sqrt((shared + own) * (shared + other))
        found[1, pair], found[2, pair] = shared / (shared + own), shared / (shared + other)
        found[3, pair], found[4, pair], found[5, pair] = rarest, rarest_own, rarest_other
        found[6, pair] = total
    return found
