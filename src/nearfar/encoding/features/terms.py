"""The words, pairs of words and runs of letters in texts, as 32-bit hashes.

It needs only NumPy, so a saved metric reads text without scikit-learn, and holds no word.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress, groupby
from typing import NamedTuple

import numpy as np

from nearfar.base.arrays import Integers, mixed

_SPACE, _LETTER, _SIGN = range(3)  # a sign is a word by itself
# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces.
_UNSPACED = (0xE00, 0xEFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3040, 0x30FF), (0x3400, 0x9FFF)
_BASE, _CHARACTERS_AT_ONCE = 0x100000001B3, 2**20
LONGEST = 20_000  # characters of a text; the rest is not read


class Terms(NamedTuple):
    """Which to count."""

    words: bool = True
    pairs: bool = True
    runs: tuple[int, ...] = ()  # of so many letters


def words_in(text: str) -> list[str]:
    words: list[str] = []
    for kind, run in groupby(_folded(text), _kind):
        letters = "".join(run)
        words += [letters] if kind == _LETTER else letters * (kind == _SIGN)
    return words


def count_terms(
    texts: Sequence[str], wanted: Terms
) -> Iterator[tuple[Integers, Integers, Integers]]:
    """For one run of texts after another: each text's number, its terms, and their counts."""
    ends = np.cumsum([min(len(text), LONGEST) + 2 for text in texts]) // _CHARACTERS_AT_ONCE
    for numbers in np.split(np.arange(len(texts)), np.flatnonzero(np.diff(ends)) + 1):
        owners, terms = _terms([_folded(texts[number]) for number in numbers], wanted)
        both = numbers[owners].astype(np.uint64) << np.uint64(32) | terms >> np.uint64(32)
        both, counts = np.unique(both, return_counts=True)
        yield (both >> np.uint64(32)).astype(np.int32), both.astype(np.uint32), counts


def _terms(texts: list[str], wanted: Terms) -> tuple[Integers, Integers]:
    joined = "".join(f" {text} " for text in texts).encode("utf-32-le", "surrogatepass")
    points = np.frombuffer(joined, np.uint32)
    owners = np.repeat(np.arange(len(texts)), [len(text) + 2 for text in texts])
    present = np.flatnonzero(np.bincount(points))
    table = np.zeros(points.max(initial=0) + 1, np.int8)
    table[present] = [_kind(chr(point)) for point in present.tolist()]
    kinds = table[points]
    # With prefix sums of point * base**place, the hash of any stretch is one difference.
    powers, inverses = (
        np.full(len(points), base, np.uint64).cumprod() for base in (_BASE, pow(_BASE, -1, 2**64))
    )
    sums = np.cumsum(np.where(kinds == _SPACE, ord(" "), points) * powers)

    def hashed(firsts: Integers, lasts: Integers, salt: int) -> Integers:
        before = np.where(firsts > 0, sums[firsts - 1], np.uint64(0))
        return mixed(np.uint64(salt), (sums[lasts] - before) * inverses[firsts])

    inside = (kinds[1:] == _LETTER) & (kinds[:-1] == _LETTER)
    firsts = np.flatnonzero((kinds[1:] != _SPACE) & ~inside) + 1
    words = hashed(firsts, np.flatnonzero((kinds[:-1] != _SPACE) & ~inside), 0)
    pairs = np.flatnonzero(np.diff(owners[firsts]) == 0) if wanted.pairs else firsts[:0]
    found = [
        (owners[firsts], words),
        (owners[firsts[pairs]], mixed(words[pairs] + 1, words[pairs + 1])),
    ]
    found = list(compress(found, wanted[:2]))
    for size in wanted.runs:
        starts = np.flatnonzero(owners[: 1 - size] == owners[size - 1 :])
        found.append((owners[starts], hashed(starts, starts + size - 1, size)))
    return np.concatenate([o for o, _ in found]), np.concatenate([t for _, t in found])


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:LONGEST]).casefold()


@cache
def _kind(character: str) -> int:
    category, point = unicodedata.category(character), ord(character)
    if category[0] in "LMN":
        return _SIGN if any(low <= point <= high for low, high in _UNSPACED) else _LETTER
    return _SIGN if category in ("So", "Sc") or character in "!?%" else _SPACE
