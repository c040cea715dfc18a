"""Words that may be one word in two spellings: "Rd" and "Road", "Quary" and "Quarry"."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.compiled import inlined, kernel
from nearfar.encoding.features.terms import words_in

_MOST_WORDS, _SHORTEST_WITH_SLIP = 30, 5
_ZERO, _NINE = ord("0"), ord("9")


class Words(NamedTuple):
    """The words of some texts, end to end, and a last, empty text for a gap."""

    starts: Integers  # each text's first word
    bounds: Integers  # each word's first letter
    letters: Integers

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Words":
        split = [words_in(text)[:_MOST_WORDS] for text in texts]
        words = [word for each in split for word in each]
        letters = np.frombuffer("".join(words).encode("utf-32-le", "surrogatepass"), np.uint32)
        starts, bounds = np.cumsum([0, *map(len, split), 0]), np.cumsum([0, *map(len, words)])
        return cls(starts, bounds, letters.copy())


def strays(first: Words, rows: Integers, second: Words, others: Integers) -> Floats:
    """For each side of each pair, the share of its words that the other has in no spelling."""
    rows, others = (
        r.astype(np.intp) % (len(w.starts) - 1) for w, r in ((first, rows), (second, others))
    )
    found = np.array(
        [_strays(*first, rows, *second, others), _strays(*second, others, *first, rows)]
    )
    return np.where((found < 0).any(axis=0), np.nan, found)


@kernel
def _strays(
    starts: Integers,
    bounds: Integers,
    letters: Integers,
    rows: Integers,
    other_starts: Integers,
    other_bounds: Integers,
    other_letters: Integers,
    others: Integers,
) -> Floats:
    shares = np.full(len(rows), -1, np.float32)
    for pair in range(len(rows)):
        first, stop, n_found = starts[rows[pair]], starts[rows[pair] + 1], 0
        for i in range(first, stop):
            for j in range(other_starts[others[pair]], other_starts[others[pair] + 1]):
                if letters[bounds[i]] == other_letters[other_bounds[j]] and _one_word(
                    letters[bounds[i] : bounds[i + 1]],
                    other_letters[other_bounds[j] : other_bounds[j + 1]],
                ):
                    n_found += 1
                    break
        if stop > first:
            shares[pair] = 1 - n_found / (stop - first)
    return shares


@inlined
def _one_word(a: Integers, b: Integers) -> bool:
    """Letters may be left out, or one may be wrong. A word with a digit has one spelling."""
    short, long = (a, b) if len(a) <= len(b) else (b, a)
    n_kept, n_wrong, numbered = 0, 0, False
    for place in range(len(long)):
        numbered |= _ZERO <= long[place] <= _NINE
        n_kept += n_kept < len(short) and short[n_kept] == long[place]
        n_wrong += place >= len(short) or short[place] != long[place]
    if numbered:
        return n_wrong == 0
    return n_kept == len(short) or (n_wrong == 1 and len(short) >= _SHORTEST_WITH_SLIP)
