"""The queries and documents that a fit works on: a bounded part of the user's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from nearfar.base.arrays import Floats, Integers, Matrix
from nearfar.base.linalg import unit_rows
from nearfar.base.resources import Workers
from nearfar.neighbors.products import ProductSearch, largest_products
from nearfar.supervision.judgements import Judged

MOST_QUERIES, MOST_DOCUMENTS = 20_000, 30_000  # of the latter: judged, mined and random, each
_DEEPEST = 100


@dataclass(frozen=True)
class Corpus:
    """Queries at unit length, each with a relevant document; and documents of mean length 1."""

    queries: Floats
    documents: Floats
    grades: Matrix
    workers: Workers

    @classmethod
    def of(cls, given: Judged, rng: np.random.Generator, workers: Workers) -> "Corpus":
        asked = rng.permutation(given.asked)[:MOST_QUERIES]
        kept: Integers = np.arange(len(given.documents))
        if len(kept) > MOST_DOCUMENTS:
            while len(asked) > 1 and len(np.unique(given.grades[asked].indices)) > MOST_DOCUMENTS:
                asked = asked[: 3 * len(asked) // 4]
            kept = _mined(given, asked, rng, workers)
        documents, asked = given.documents[kept].astype(np.float32), np.sort(asked)
        documents /= np.linalg.norm(documents, axis=1).mean() or 1
        grades = csr_array(given.grades[asked][:, kept])
        return cls(unit_rows(given.queries[asked]), documents, grades, workers)

    @cached_property
    def targets(self) -> Floats:
        """The direction of each query's relevant documents."""
        return unit_rows(self.grades @ self.documents)

    @cached_property
    def _search(self) -> ProductSearch:
        return ProductSearch(self.documents)

    def best(self, queries: Floats, k: int) -> Integers:
        return self._search.best(queries, k, self.workers)[1]


def _mined(given: Judged, asked: Integers, rng: np.random.Generator, workers: Workers) -> Integers:
    """The judged documents, those that the raw queries rank first, and some of the rest."""
    found = largest_products(given.queries[asked], given.documents, _DEEPEST, workers).T.ravel()
    rivals = found[np.sort(np.unique(found, return_index=True)[1])[:MOST_DOCUMENTS]]
    others = rng.choice(len(given.documents), MOST_DOCUMENTS // 3, replace=False)
    return np.unique(np.concatenate([given.grades[asked].indices, rivals, others]))
