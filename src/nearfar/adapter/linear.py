"""The linear part: each query should pick its relevant documents, by a softmax among rivals."""

from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from scipy.sparse import csr_array

from nearfar.adapter.corpus import Corpus
from nearfar.base.arrays import Floats, Integers, Matrix, blocks
from nearfar.base.compiled import kernel
from nearfar.base.resources import Workers
from nearfar.solvers.lbfgs import Iterate, lbfgs

PENALTIES = 300, 60, 12, 2.4, 0.5, 0.1  # on the summed loss, from the firmest
_RIVALS, _MOST_RIVALS, _STEPS = 48, 256, 10


@dataclass(frozen=True)
class PickingLoss:
    """The summed cross-entropy of the queries' picks among their candidates, plus a penalty."""

    queries: Floats
    documents: Floats
    wanted: Matrix  # sparse: each query's candidates, with the share that each should get
    temperature: float
    penalty: float
    workers: Workers

    def __call__(self, weights: Floats) -> Iterate:
        def sums(rows: slice) -> tuple[float, Floats]:
            queries, starts = self.queries[rows], self.wanted.indptr[rows.start : rows.stop + 1]
            moved = (queries + queries @ narrowed) / number(self.temperature)
            loss, slopes = _picks(
                moved, self.documents, starts, self.wanted.indices, self.wanted.data
            )
            return loss, queries.T @ slopes

        number = self.queries.dtype.type
        narrowed = weights.astype(number)
        value = self.penalty * float(np.vdot(weights, weights))
        gradient = 2 * self.penalty * weights
        for loss, part in self.workers.map(sums, blocks(0, len(self.queries), 512)):
            value, gradient = value + loss, gradient + part / self.temperature
        return Iterate(weights, value, gradient)


@dataclass
class LinearPath:
    """The weights under each penalty in turn. Each starts from the last, and mines new rivals."""

    corpus: Corpus
    rows: Integers
    temperature: float
    _weights: list[Floats] = field(default_factory=list)
    _rivals: list[Integers] = field(default_factory=list)

    def at(self, place: int) -> Floats:
        while len(self._weights) <= place:
            self._weights.append(self._next())
        return self._weights[place]

    def _next(self) -> Floats:
        corpus, queries = self.corpus, self.corpus.queries[self.rows]
        start = self._weights[-1] if self._weights else np.zeros((queries.shape[1],) * 2)
        depth = min(_RIVALS + 5 * corpus.grades.nnz // len(corpus.queries), _MOST_RIVALS)
        # The raw queries' rivals stay, or the map would forget why it left them.
        self._rivals = [*self._rivals[:1], corpus.best(queries + queries @ start, depth)]
        loss = PickingLoss(
            queries.astype(np.float32),
            corpus.documents,
            _wanted(corpus.grades[self.rows], np.hstack(self._rivals)),
            self.temperature,
            PENALTIES[len(self._weights)],
            corpus.workers,
        )
        *_, last = (each.x for each in islice(lbfgs(loss, start, noise=1e-6), _STEPS + 1))
        return last


def temperature_of(corpus: Corpus) -> float:
    """A share of the spread of a query's products, which differs widely between embeddings."""
    queries, documents = (
        each[:: -(-len(each) // 500)] for each in (corpus.queries, corpus.documents)
    )
    return float((queries @ documents.T).std(axis=1).mean() / 2) or 1.0


def _wanted(grades: Matrix, rivals: Integers) -> Matrix:
    owners = np.arange(len(rivals)).repeat(rivals.shape[1])
    listed = csr_array((np.full(rivals.size, 1e-30), (owners, rivals.ravel())), grades.shape)
    return csr_array(listed + grades / grades.sum(axis=1)[:, None])


@kernel
def _picks(
    queries: Floats, documents: Floats, starts: Integers, candidates: Integers, wanted: Floats
) -> tuple[float, Floats]:
    """The summed loss, and its slope by each query."""
    slopes, loss = np.zeros_like(queries), 0.0
    for i in range(len(queries)):
        first, count = starts[i], starts[i + 1] - starts[i]
        logits = np.empty(count)
        for place in range(count):
            document, total = documents[candidates[first + place]], queries.dtype.type(0)
            for k in range(len(document)):
                total += queries[i, k] * document[k]
            logits[place] = total
        highest, mass = logits.max(), 0.0
        for place in range(count):
            mass += np.exp(logits[place] - highest)
        for place in range(count):
            log_chance = logits[place] - highest - np.log(mass)
            loss -= wanted[first + place] * log_chance
            excess = queries.dtype.type(np.exp(log_chance) - wanted[first + place])
            if abs(excess) > 1e-12:
                document = documents[candidates[first + place]]
                for k in range(len(document)):
                    slopes[i, k] += excess * document[k]
    return loss, slopes
