"""Each record's nearest others by TF-IDF, from an inverted index read rarest token first."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from nearfar.base.arrays import Floats, Integers, blocks
from nearfar.base.compiled import inlined, kernel
from nearfar.base.resources import Workers

_MOST_ENTRIES, _FEWEST_ENTRIES, _ENTRIES_IN_ALL = 5000, 500, 5 * 10**7  # that are read
_RESCORED = 2  # times as many as are kept


@dataclass(frozen=True)
class InvertedIndex:
    """An exact sparse product would take a day at a million records."""

    rows: csr_array  # at unit length

    @cached_property
    def _lists(self) -> csr_array:
        return csr_array(self.rows.T)

    def nearest(self, queries: csr_array, k: int, workers: Workers) -> tuple[Integers, Floats]:
        """Rows and cosines of the shape (queries, k), nearest first, and padded with -1 and 0."""
        lists, n_rows = self._lists, self.rows.shape[0]
        budget = int(np.clip(_ENTRIES_IN_ALL // n_rows, _FEWEST_ENTRIES, _MOST_ENTRIES))
        arrays = *_arrays(self.rows), *_arrays(lists)

        def search(part: slice) -> tuple[Integers, Floats]:
            return _nearest(*_arrays(queries[part]), *arrays, k, budget)

        parts = workers.map(search, blocks(0, queries.shape[0], 4096))
        rows, cosines = map(np.concatenate, zip(*parts, strict=True))
        return rows, cosines


def _arrays(matrix: csr_array) -> tuple[Integers, Integers, Floats]:
    starts, places = matrix.indptr.astype(np.intp), matrix.indices.astype(np.int32, copy=False)
    return starts, places.view(np.uint32), matrix.data


@kernel
def _nearest(
    starts: Integers,
    tokens: Integers,
    weights: Floats,
    row_starts: Integers,
    row_tokens: Integers,
    row_weights: Floats,
    list_starts: Integers,
    list_rows: Integers,
    list_weights: Floats,
    k: int,
    budget: int,
) -> tuple[Integers, Floats]:
    n_queries = len(starts) - 1
    found, cosines = np.full((n_queries, k), -1, np.int32), np.zeros((n_queries, k), np.float32)
    scores, own = np.zeros(len(row_starts), np.float32), np.zeros(len(list_starts), np.float32)
    met, sizes = np.empty(2 * budget + 1, np.uint32), np.empty(np.diff(starts).max(), np.float32)
    rough, rough_scores = np.empty(_RESCORED * k, np.int32), np.empty(_RESCORED * k, np.float32)
    for query in range(n_queries):
        first, n_tokens, n_met, n_read = starts[query], starts[query + 1] - starts[query], 0, 0
        for place in range(n_tokens):
            token = tokens[first + place]
            own[token], sizes[place] = (
                weights[first + place],
                list_starts[token + 1] - list_starts[token],
            )
        for _ in range(n_tokens):
            if n_read >= budget:
                break
            rarest = sizes[:n_tokens].argmin()
            token, sizes[rarest] = tokens[first + rarest], 1e30
            stop = min(list_starts[token + 1], list_starts[token] + budget)
            for entry in range(list_starts[token], stop):
                row = list_rows[entry]
                met[n_met] = row
                n_met += scores[row] == 0
                scores[row] += own[token] * list_weights[entry]
            n_read += stop - list_starts[token]
        rough[:], rough_scores[:] = -1, 0
        for row in met[:n_met]:
            _insert(rough, rough_scores, row, scores[row])
            scores[row] = 0
        for near in rough[rough >= 0]:
            cosine = np.float32(0)
            for entry in range(row_starts[near], row_starts[near + 1]):
                cosine += own[row_tokens[entry]] * row_weights[entry]
            _insert(found[query], cosines[query], near, cosine)
        own[tokens[first : first + n_tokens]] = 0
    return found, cosines


@inlined
def _insert(rows: Integers, scores: Floats, row: int, score: float | np.float32) -> None:
    """Into a list of the highest scores, if it is one."""
    place = len(rows) - 1
    if score > scores[place]:
        while place and scores[place - 1] < score:
            rows[place], scores[place], place = rows[place - 1], scores[place - 1], place - 1
        rows[place], scores[place] = row, score
