"""Queries, documents, and which documents answer which queries."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse

from nearfar.base.arrays import Floats, Integers, Matrix, as_array, require_finite
from nearfar.encoding.frames import as_numbers
from nearfar.supervision.checks import row_numbers


class Judged(NamedTuple):
    """A search, and what is known of its answers."""

    queries: Floats
    documents: Floats  # as the user stores them, which may be a memory map
    grades: Matrix  # sparse, with a row for each query, and only the grades above 0

    @property
    def asked(self) -> Integers:
        """The queries that have a relevant document."""
        return np.flatnonzero(np.diff(self.grades.indptr))


def read_judged(queries: Any, documents: Any, judgements: Any) -> Judged:
    asked, stored = read_vectors(queries, "queries"), read_vectors(documents, "documents")
    if asked.shape[1] != stored.shape[1]:
        raise ValueError(
            f"The queries have {asked.shape[1]} columns and the documents {stored.shape[1]}. Embed "
            "both with the same model."
        )
    grades = read_grades(judgements, len(asked), len(stored))
    return Judged(asked.astype(np.float64), stored, grades)


def read_vectors(X: Any, name: str) -> Floats:
    if issparse(X):
        raise ValueError(f"The {name} must be dense vectors, but they are sparse.")
    rows = X if isinstance(X, np.ndarray) and X.dtype.kind == "f" else as_numbers(X)
    if rows.ndim != 2 or 0 in rows.shape:
        raise ValueError(f"The {name} must be rows of numbers; got shape {rows.shape}.")
    try:
        require_finite(rows, None)
    except ValueError as error:
        raise ValueError(f"In the {name}: {str(error).split('. ')[0]}.") from None
    return rows


def read_grades(judgements: Any, n_queries: int, n_documents: int | None = None) -> Matrix:
    """From rows of (query, document[, grade]). A repeated pair keeps its highest grade."""
    table = as_array(judgements)
    if table.ndim != 2 or table.shape[1] not in (2, 3) or not len(table):
        raise ValueError(
            "judgements must be rows of (query, document) or (query, document, grade); got shape "
            f"{table.shape}."
        )
    try:
        table = table.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"judgements must be row numbers and numeric grades ({error}). To turn IDs into row "
            "numbers, use pandas.Index(ids).get_indexer."
        ) from None
    owners = np.arange(len(table))
    queries = row_numbers(table[:, 0], owners, n_queries, "query of judgement")
    documents = row_numbers(table[:, 1], owners, n_documents or 2**31, "document of judgement")
    grades = table[:, 2] if table.shape[1] == 3 else np.ones(len(table))
    for first in np.flatnonzero(~np.isfinite(grades))[:1]:
        raise ValueError(f"judgement {first} has the grade {grades[first]}; it must be finite.")
    if not (grades > 0).any():
        raise ValueError("No judgement has a grade above 0, so no document is relevant.")
    shape, order = (n_queries, n_documents or documents.max() + 1), np.argsort(-grades)
    order = order[grades[order] > 0]
    kept = order[np.unique(queries[order] * shape[1] + documents[order], return_index=True)[1]]
    return csr_array((grades[kept], (queries[kept], documents[kept])), shape=shape)
