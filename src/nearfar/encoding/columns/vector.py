"""Rows that are numbers already, such as embeddings, and so need no encoding."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array, issparse, vstack

from nearfar.base.arrays import Booleans, Floats, Matrix, Rows, as_array, comparable
from nearfar.encoding.cells import Cells
from nearfar.encoding.columns.column import Column

_FEWEST_DIMENSIONS = 100  # of an embedding


class MatrixColumn(Column):
    """All the numbers of a row. Its values are one matrix, dense or sparse."""

    kind: ClassVar[str] = "matrix"
    noun: ClassVar[str] = "numbers"

    width: int = 0
    names: tuple[str, ...] | None = None

    @classmethod
    def recognise(cls, cells: Cells, decimal: str) -> None:
        return None

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        return self.names or tuple(f"x{place}" for place in range(self.width))

    @property
    def sources(self) -> Sequence[str]:
        return self.outputs

    def show(self, values: Matrix, source: str) -> list[Any]:
        cells = values[:, [self.outputs.index(source)]]
        return list(map(float, (cells.toarray() if issparse(cells) else cells).ravel()))

    def gaps(self, values: Matrix) -> Booleans:
        return np.zeros(values.shape[0], dtype=bool)

    def keys(self, values: Matrix) -> Sequence[Floats]:
        return list(comparable(values).T)

    def joined(self, parts: Sequence[Matrix]) -> Matrix:
        if any(map(issparse, parts)):
            return csr_array(vstack(list(map(csr_array, parts))))
        return np.vstack(parts)

    def trimmed(self, values: Matrix) -> Matrix:
        return csr_array(values, copy=True) if issparse(values) else np.array(values)


def looks_like_embedding(X: Rows) -> bool:
    """Many columns of numbers without gaps, which vary about as much as one another."""
    if issparse(X) or (rows := as_array(X)).ndim != 2 or rows.shape[1] < _FEWEST_DIMENSIONS:
        return False
    if rows.dtype.kind not in "biuf" or not np.isfinite(rows).all():
        return False
    deviations = rows[:: -(-len(rows) // 1000)].astype(float).std(axis=0)
    middle, high = np.quantile(deviations, [0.5, 0.98])
    return bool(high < 10 * middle)
