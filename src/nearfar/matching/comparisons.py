"""How two records differ: dissimilarities from 0 to 1, chosen by what each field holds."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA, JaroWinkler

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.matching.profiles import Column, Profiles
from nearfar.matching.spellings import strays
from nearfar.matching.tokens import Overlap, overlap
from nearfar.storage.parts import part

_SHORT, _LONG, _WORDY = 30, 80, 1.3  # characters; words in a cell
_LEAST_SHARE, _MOST_SAMPLED = 0.1, 2000  # of the cells, for a comparison to be worth making


class Sides(NamedTuple):
    """One field of some pairs of records."""

    first: Column
    second: Column
    rows: Integers
    others: Integers
    wholes: tuple[Column, Column]

    @property
    def known(self) -> Booleans:
        return (self.first.cells.codes[self.rows] >= 0) & (
            self.second.cells.codes[self.others] >= 0
        )

    def overlap(
        self, view: str, first: Column | None = None, second: Column | None = None
    ) -> Overlap:
        a, b = first or self.first, second or self.second
        return overlap(
            a.tokens(view), a.cells.codes[self.rows], b.tokens(view), b.cells.codes[self.others]
        )

    def strays(self) -> Floats:
        a, b = self.first, self.second
        return np.sort(
            strays(a.words, a.cells.codes[self.rows], b.words, b.cells.codes[self.others]), axis=0
        )

    def distance(self, scorer: Callable[..., float]) -> Floats:
        texts = self.first.texts[self.rows].tolist(), self.second.texts[self.others].tolist()
        return np.where(self.known, process.cpdist(*texts, scorer=scorer, dtype=np.float32), np.nan)


def _equal(sides: Sides) -> Iterator[Floats]:
    """Sharing a rare value says more than sharing a common one."""
    same = sides.first.hashes[sides.rows] == sides.second.hashes[sides.others]
    yield np.where(
        sides.known, np.where(same, 0.8 * (1 - sides.first.rarity[sides.rows]), 1), np.nan
    )


def _edits(sides: Sides) -> Iterator[Floats]:
    yield sides.distance(OSA.normalized_distance)


def _spelling(sides: Sides) -> Iterator[Floats]:
    yield (2 * sides.distance(JaroWinkler.distance)).clip(max=1)


def _trigrams(sides: Sides) -> Iterator[Floats]:
    found = sides.overlap("trigrams")
    yield from (1 - found.cosine, 1 - np.maximum(found.first_inside, found.second_inside))


def _sets(view: str) -> Callable[[Sides], Iterator[Floats]]:
    def compare(sides: Sides) -> Iterator[Floats]:
        found = sides.overlap(view)
        yield from (1 - found.cosine, 1 - np.maximum(found.first_inside, found.second_inside))
        yield 1 - found.rarest_shared
        yield np.minimum(found.rarest_of_first, found.rarest_of_second)
        yield np.maximum(found.rarest_of_first, found.rarest_of_second)

    return compare


def _elsewhere(sides: Sides) -> Iterator[Floats]:
    """The value may stand in another column of the other record."""
    own = sides.overlap("words", second=sides.wholes[1]).first_inside
    other = sides.overlap("words", first=sides.wholes[0]).second_inside
    yield 1 - np.fmax(own, other)


def _codes(sides: Sides) -> Iterator[Floats]:
    """Model codes, found anywhere in the other record, with or without their hyphens."""

    def search(column: Column, rows: Integers, whole: Column, others: Integers) -> Floats:
        codes, texts, found = column.codes, whole.squeezed, np.full((len(rows), 2), np.nan)
        for pair, (own, other) in enumerate(
            zip(column.cells.codes[rows].tolist(), others.tolist(), strict=True)
        ):
            if codes[own]:
                sizes = [len(code) for code in codes[own] if code in texts[other]]
                found[pair] = (
                    1 - len(sizes) / len(codes[own]),
                    1 - min(max(sizes, default=0), 10) / 10,
                )
        return found

    own = search(sides.first, sides.rows, sides.wholes[1], sides.others)
    other = search(sides.second, sides.others, sides.wholes[0], sides.rows)
    yield from (*np.fmin(own, other).T, np.maximum(own, other)[:, 0])


def _amount(sides: Sides) -> Iterator[Floats]:
    """Two records that say little agree on little, even if they are equal."""
    yield 1 - np.nan_to_num(sides.overlap("words").shared) / sides.first.usual_weight


def _gaps(sides: Sides) -> Iterator[Floats]:
    own, other = sides.first.numbers[sides.rows], sides.second.numbers[sides.others]
    sizes = np.maximum(np.abs(own), np.abs(other))
    yield np.sqrt(np.abs(own - other) / np.where(sizes > 0, sizes, 1)).clip(max=1)


_METHODS = {  # each with the number of its dissimilarities
    "equal": (_equal, 1),
    "edits": (_edits, 1),
    "spelling": (_spelling, 1),
    "trigrams": (_trigrams, 2),
    "words": (_sets("words"), 5),
    "digits": (_sets("digits"), 5),
    "numbered": (_sets("numbered"), 5),
    "elsewhere": (_elsewhere, 1),
    "codes": (_codes, 3),
    "strays": (lambda sides: iter(sides.strays()), 2),
    "gaps": (_gaps, 1),
    "amount": (_amount, 1),
}


@part("comparison")
class Comparison(NamedTuple):
    field: int  # or -1, for the whole record
    method: str  # among `_METHODS`

    @property
    def width(self) -> int:
        return _METHODS[self.method][1]

    def of(self, sides: Sides) -> Iterator[Floats]:
        return _METHODS[self.method][0](sides)


def choose_comparisons(first: Profiles, second: Profiles) -> tuple[Comparison, ...]:
    chosen, wordy = [], False
    for place, pair in enumerate(zip(first.fields, second.fields, strict=True)):
        texts = [t for c in pair for t in c.texts[:: -(-len(c.texts) // _MOST_SAMPLED)] if t]

        def share(pattern: str, texts: list[str] = texts) -> float:
            return float(np.mean([bool(re.search(pattern, text)) for text in texts]))

        length, n_words = np.mean(list(map(len, texts))), np.mean([t.count(" ") + 1 for t in texts])
        worded, words = share(r"[^\W\d]") > _LEAST_SHARE, n_words > _WORDY or length > _SHORT
        wanted = {
            "equal": length < _LONG,
            "edits": length < _LONG,
            "spelling": length < _SHORT and worded,
            "trigrams": length > 4 and worded,
            "words": words and worded,
            "strays": words and worded and length < _LONG,
            "digits": share(r"\d\D+\d") > _LEAST_SHARE
            and (words or not worded)
            and share(r"^\d{4}-\d\d-") < 0.5,
            "numbered": words and worded and share(r"\d") > _LEAST_SHARE,
            "elsewhere": len(first.fields) > 1 and length < _LONG and worded,
            "codes": length < 2 * _LONG
            and share(r"^[^@]*([a-z]-?\d{2}|\d{2}[a-z]{2})[^@]*$") > 2 * _LEAST_SHARE,
            "gaps": share(r"^-?[\d.]+$|^\d{4}-\d\d-") > 0.5,
        }
        chosen += [Comparison(place, method) for method in wanted if wanted[method]]
        wordy |= bool(length > _SHORT)
    chosen = [each for each in chosen if wordy or each.method != "codes"]  # of products
    whole = ["words", "numbered"] if wordy and len(first.fields) > 1 else []
    return (*chosen, *(Comparison(-1, method) for method in [*whole, "amount"]))
