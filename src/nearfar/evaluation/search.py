"""Measuring a search by judgements of which documents answer which queries."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit
from sklearn.base import clone

from nearfar.base.arrays import Floats, Integers, Rows
from nearfar.base.parameters import COUNT, check, generator, one_of
from nearfar.base.resources import start_workers
from nearfar.evaluation.splitters import Splitter
from nearfar.neighbors.products import largest_products
from nearfar.scoring.folds import Fold
from nearfar.scoring.retrieval import cited, copies, measures, query_folds, sharing_documents
from nearfar.scoring.validation import Trial, Validation, mean_and_error
from nearfar.supervision.judgements import Judged, read_grades, read_judged, read_vectors

ALL, UNSEEN = "all queries", "unseen documents"
_MEASURES = {"ndcg": "nDCG", "mrr": "MRR", "recall": "recall"}


def search_scores(
    queries: Rows, documents: Rows, judgements: ArrayLike, *, k: int = 10
) -> dict[str, float]:
    """The means of nDCG, reciprocal rank and recall, within each query's first `k` documents.

    Documents are ranked by inner product, and ties by row number. nDCG takes the grade as the gain.
    A query without a relevant document is left out.

    Parameters
    ----------
    queries, documents, judgements : array-like
        As for :meth:`nearfar.QueryAdapter.fit`.
    k : int, default=10

    Returns
    -------
    dict
        With the keys ``"ndcg"``, ``"mrr"`` and ``"recall"``.

    Examples
    --------
    >>> import nearfar as nf
    >>> nf.evaluation.search_scores([[1, 0]], [[3, 0], [2, 0], [1, 0]], [(0, 2)])
    {'ndcg': 0.5, 'mrr': 0.3333333333333333, 'recall': 1.0}
    """
    given = read_judged(queries, documents, judgements)
    scores = _measured(given, given.queries[given.asked], given.asked, k)
    return dict(zip(_MEASURES, scores.mean(axis=0).tolist(), strict=True))


@dataclass
class QueryKFold(Splitter):
    """Folds of the queries that have a relevant document. Equal queries stay together.

    Parameters
    ----------
    n_splits : int, default=5
    by : {"query", "document"}, default="query"
        With ``"document"``, queries that share a relevant document stay together too, so every
        test query is about documents that no training query cites.
    random_state : int, Generator or None, default=0

    Examples
    --------
    >>> import nearfar as nf
    >>> folds = nf.evaluation.QueryKFold(2, by="document")
    >>> [test for _, test in folds.split([[1], [2], [3]], [(0, 5), (1, 7), (2, 5)])]
    [array([0, 2]), array([1])]
    """

    by: str = field(default="query", kw_only=True)

    def split(self, X: Rows, y: ArrayLike, groups: Any = None) -> Iterator[Fold]:
        """Yield training and test query numbers, given the queries and the judgements."""
        check("by", self.by, one_of("query", "document"))
        queries = read_vectors(X, "queries")
        grades = read_grades(y, len(queries))
        asked = np.flatnonzero(np.diff(grades.indptr))
        sets = copies(queries[asked])
        if self.by == "document":
            sets = sharing_documents(sets, grades[asked])
        if (count := len(np.unique(sets))) < self.n_splits:
            raise ValueError(
                f"Split by {self.by}, the judged queries form only {count} separate sets, which is "
                f"too few for {self.n_splits} folds."
            )
        for training, test in query_folds(sets, self.n_splits, generator(self.random_state)):
            yield asked[training], asked[test]


@dataclass(frozen=True, repr=False)
class SearchComparison:
    """What :func:`compare_search` found. It prints as a table.

    Attributes
    ----------
    k : int
    counts : dict of str to int
        The number of ``"all queries"``, and of those about ``"unseen documents"``: none of their
        relevant documents is cited by a training query.
    results : dict of str to dict
        For each of those that has queries, and for ``"ndcg"``, ``"mrr"`` and ``"recall"``: the
        ``raw`` and ``adapted`` means, the ``gain``, and the ``low`` and ``high`` ends of its 95%
        interval.
    query_gains : dict of str to ndarray
        Each query's gain in nDCG.

    Examples
    --------
    >>> import nearfar as nf
    >>> import numpy as np
    >>> vectors, judgements = np.eye(30), [(i, i) for i in range(30)]
    >>> nf.evaluation.compare_search(nf.QueryAdapter(), vectors, vectors, judgements).counts
    {'all queries': 30, 'unseen documents': 30}
    """

    k: int
    counts: dict[str, int]
    results: dict[str, dict[str, dict[str, float]]]
    query_gains: dict[str, Floats]

    def __repr__(self) -> str:
        lines = [f"{'':24}{'':12}   raw  adapted    gain  95% interval"]
        for name, scores in self.results.items():
            title = f"{name} ({self.counts[name]:,})"
            for key, row in scores.items():
                lines.append(
                    f"{title:24}{f' {_MEASURES[key]}@{self.k}':12} {row['raw']:.3f}    "
                    f"{row['adapted']:.3f}  {row['gain']:+.3f}  {row['low']:+.3f} to "
                    f"{row['high']:+.3f}"
                )
                title = ""
        if UNSEEN not in self.results:
            lines.append("No held-out query is about unseen documents only.")
        return "\n".join(lines)


def compare_search(
    adapter: Any, queries: Rows, documents: Rows, judgements: ArrayLike, *, k: int = 10, cv: Any = 5
) -> SearchComparison:
    """Cross-validate an adapter against the raw queries.

    Each query is held out once, and searches all the documents. The intervals are paired by query;
    they are too narrow where many queries reword one another.

    Parameters
    ----------
    adapter : QueryAdapter
        It is cloned, not changed.
    queries, documents, judgements : array-like
        As for :meth:`nearfar.QueryAdapter.fit`.
    k : int, default=10
    cv : int or QueryKFold, default=5

    Returns
    -------
    SearchComparison

    Examples
    --------
    >>> import nearfar as nf
    >>> import numpy as np
    >>> vectors, judgements = np.eye(30), [(i, i) for i in range(30)]
    >>> found = nf.evaluation.compare_search(nf.QueryAdapter(), vectors, vectors, judgements)
    >>> found.results["all queries"]["ndcg"]["gain"]
    0.0
    """
    given = read_judged(queries, documents, judgements)
    splitter = QueryKFold(int(cv)) if isinstance(cv, int | np.integer) else cv
    folds = list(splitter.split(given.queries, judgements))
    held_out = np.concatenate([test for _, test in folds])
    raw = _measured(given, given.queries[held_out], held_out, k)

    def fit(_: int, training: Integers) -> Any:
        known = given.grades[training].tocoo()
        listed = np.column_stack([known.row, known.col, known.data])
        return clone(adapter).fit(given.queries[training], given.documents, listed)

    def score(model: Any, fold: Fold) -> Floats:
        return _measured(given, model.transform(given.queries[fold[1]]), fold[1], k)

    Validation(folds, score).run([trial := Trial("adapted", fit)])
    adapted = np.vstack(trial.scores)
    unseen = [given.grades[test] @ cited(given.grades[training]) == 0 for training, test in folds]
    subsets = {ALL: np.ones(len(raw), bool), UNSEEN: np.concatenate(unseen)}
    present = {name: rows for name, rows in subsets.items() if rows.any()}
    return SearchComparison(
        k,
        {name: int(rows.sum()) for name, rows in subsets.items()},
        {
            name: {key: _paired(raw[rows, n], adapted[rows, n]) for n, key in enumerate(_MEASURES)}
            for name, rows in present.items()
        },
        {name: (adapted - raw)[rows, 0] for name, rows in present.items()},
    )


def _measured(given: Judged, vectors: Floats, numbers: Integers, k: int) -> Floats:
    check("k", k, COUNT)
    with start_workers(None) as workers:
        found = largest_products(vectors, given.documents, k, workers)
    return np.column_stack(list(measures(found, given.grades[numbers], k).values()))


def _paired(raw: Floats, adapted: Floats) -> dict[str, float]:
    gain, error = mean_and_error(adapted - raw)
    margin = float(stdtrit(len(raw) - 1, 0.975) * error) if len(raw) > 1 else np.inf
    means = {"raw": float(raw.mean()), "adapted": float(adapted.mean())}
    return means | {"gain": gain, "low": gain - margin, "high": gain + margin}
