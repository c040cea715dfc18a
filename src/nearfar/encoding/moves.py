"""How far each of the user's columns, and each word, moves a row."""

from functools import cache
from typing import Any

import numpy as np

from nearfar.base.arrays import Booleans, Floats
from nearfar.encoding.encoded import Encoded
from nearfar.encoding.encoding import Encoding
from nearfar.encoding.features.terms import words_in

_MOST_WORDS = 4


def column_moves(
    encoding: Encoding, changes: Floats, components: Floats, differ: Booleans | None = None
) -> Floats:
    """The squared move that each source's part of these changes of the outputs makes alone.

    A move that several columns make together is shared among those of them that `differ`.
    """
    names, sources = encoding.sources
    if np.array_equal(sources, np.arange(len(names))):
        return changes**2 * np.sum(components**2, axis=0)
    moves, places = np.zeros((len(changes), len(names))), {n: p for p, n in enumerate(names)}
    for number, origin in enumerate(encoding.origins):
        own, members = sources == number, [places[name] for name in origin]
        parts = np.ones((1, len(members))) if differ is None else differ[:, members]
        move = np.sum((changes[:, own] @ components[:, own].T) ** 2, axis=1, keepdims=True)
        moves[:, members] += move * parts / parts.sum(axis=1, keepdims=True).clip(1)
    return moves


def differing(queries: Encoded, cases: Encoded) -> Booleans:
    """Whether each case's category or text is not its query's. For other columns, always."""
    names, n = cases.encoding.sources[0], len(cases) // len(queries)
    differ = np.ones((len(cases), len(names)), dtype=bool)
    if not (queries.encoding.is_matrix or cases.encoding.is_matrix):
        for (column, values), own in zip(cases.items(), queries.values, strict=True):
            if hasattr(values, "hashes"):
                differ[:, names.index(column.name)] = values.hashes() != own.hashes().repeat(n)
    return differ


class TellingWords:
    """The words of only one of two texts that move a row farthest."""

    def __init__(self, queries: Encoded, cases: Encoded, components: Floats) -> None:
        self._words, self._strengths = cache(lambda text: set(words_in(text or ""))), {}
        encoding, end = cases.encoding, components.shape[1]
        names = [column.name for column in encoding.columns]
        for feature in reversed(() if queries.encoding.is_matrix else encoding.features):
            start = end - len(feature.outputs(names))
            own, end = components[:, start:end], start
            for place in feature.text_columns:
                texts = *queries.cells(names[place]), *cases.cells(names[place])
                words = sorted(set().union(*map(self._words, texts)))
                strengths = np.linalg.norm(feature.word_moves(place, words) @ own.T, axis=1)
                self._strengths[names[place]] = dict(zip(words, strengths.tolist(), strict=True))

    def __call__(self, column: str, query: Any, case: Any) -> tuple[str, ...]:
        if (strengths := self._strengths.get(column)) is None:
            return ()
        own = self._words(case)
        apart = sorted((-strengths[word], word) for word in own ^ self._words(query))
        return tuple("-+"[word in own] + word for size, word in apart[:_MOST_WORDS] if size < 0)
