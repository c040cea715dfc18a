"""QueryAdapter: a better search without re-indexing."""

import json
import os
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from nearfar.adapter.adaptation import Adaptation
from nearfar.adapter.choice import choose
from nearfar.adapter.corpus import Corpus
from nearfar.base.arrays import Floats, Rows, as_array
from nearfar.base.parameters import checked_parameters, generator
from nearfar.base.resources import start_workers
from nearfar.storage.archive import write_model
from nearfar.storage.pickling import Stored
from nearfar.supervision.judgements import read_judged, read_vectors


@dataclass(kw_only=True, repr=False, eq=False)
class QueryAdapter(Stored, BaseEstimator):
    """Moves queries towards the documents that answer them. The documents stay as they are.

    It has a linear part, which acts on every query, and a local part, which acts near the training
    queries. Validation chooses the strength of each, and refuses one that may harm the documents
    that no training query cites. If nothing clearly helps, it returns the queries unchanged.

    An adapter with a local part holds up to 4,000 of its training queries.

    Parameters
    ----------
    random_state : int, Generator or None, default=0
        Seeds the folds and all sampling.
    n_jobs : int or None, default=None
        The threads; None uses every core. It never changes the result.

    Attributes
    ----------
    choice_ : str
        The parts that were chosen, or ``"unchanged"``.
    results_ : list of dict
        What was tried: its ``name``; its held-out ``gain`` in nDCG@10 and its ``unseen_gain`` on
        documents that no training query cites, with their standard errors and the number of such
        documents, ``n_unseen``; and whether it was ``chosen``. For an honest figure, use
        :func:`nearfar.evaluation.compare_search`.
    n_features_in_ : int

    Examples
    --------
    >>> import nearfar as nf
    >>> import numpy as np
    >>> documents = np.random.default_rng(0).normal(size=(300, 8))
    >>> documents /= np.linalg.norm(documents, axis=1, keepdims=True)
    >>> queries = documents[:, ::-1]  # query i asks for document i, in another language
    >>> adapter = nf.QueryAdapter().fit(queries, documents, [(i, i) for i in range(200)])
    >>> int(np.argmax(documents @ adapter.transform(queries[250])))
    250
    """

    random_state: Any = 0
    n_jobs: int | None = None

    def fit(self, queries: Rows, documents: Rows, judgements: ArrayLike) -> Self:
        """Learn from documents that are known to answer some of the queries.

        Parameters
        ----------
        queries : array-like of shape (n_queries, n_features)
        documents : array-like of shape (n_documents, n_features)
            As they are stored, to be searched by inner product. A memory map is not copied.
        judgements : array-like of shape (n_judgements, 2 or 3)
            Rows of (query, document) or (query, document, grade), with row numbers from 0. A
            higher grade is better, and 0 or less is not relevant.

        Returns
        -------
        self
        """
        checked_parameters(self)
        given, rng = read_judged(queries, documents, judgements), generator(self.random_state)
        with start_workers(self.n_jobs) as workers:
            adaptation, results = choose(Corpus.of(given, rng, workers), rng)
        return self._commit(adaptation, results, given.queries.shape[1])

    def transform(self, queries: Rows) -> Floats:
        """The queries to search the unchanged documents with. Each keeps its length.

        Parameters
        ----------
        queries : array-like of shape (n_queries, n_features) or (n_features,)

        Returns
        -------
        ndarray of the same shape
        """
        check_is_fitted(self)
        if not hasattr(queries, "columns") and np.ndim(array := as_array(queries)) == 1:
            return self.transform(array[None])[0]
        rows = read_vectors(queries, "queries").astype(np.float64)
        if rows.shape[1] != self.n_features_in_:
            raise ValueError(
                f"The queries have {rows.shape[1]} columns, but the adapter was fitted on "
                f"{self.n_features_in_}."
            )
        return self._adaptation(rows)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an ``.npz`` file at exactly `path`, for :func:`nearfar.load`.

        Parameters
        ----------
        path : str or path
        """
        check_is_fitted(self)
        own = {"results": json.dumps(self.results_), "n_features": self.n_features_in_}
        write_model(path, "QueryAdapter", **own, **self._adaptation._asdict())

    @classmethod
    def _from_fields(
        cls, results: str, n_features: int, sharpness: float, **arrays: Floats
    ) -> Self:
        adaptation = Adaptation(sharpness=sharpness, **arrays)
        if not np.isfinite(adaptation(np.ones((1, n_features)))).all():
            raise ValueError("the adapter's arrays are not finite")
        return cls()._commit(adaptation, json.loads(results), n_features)

    def _commit(self, adaptation: Adaptation, results: list[dict[str, Any]], width: int) -> Self:
        (self.choice_,) = (row["name"] for row in results if row["chosen"])
        self._adaptation, self.results_, self.n_features_in_ = adaptation, results, width
        return self
