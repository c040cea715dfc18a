"""A wide LIBSVM file, whose zeros are never written out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from nearfar.base.arrays import Integers
from nearfar.encoding.encoding import Encoding
from nearfar.encoding.table import Table
from nearfar.metric import Metric
from nearfar.tables.options import FileOptions


@dataclass(frozen=True)
class SparseFile:
    """Column 7 of the matrix is the file's feature 7, whether that counts from 0 or from 1."""

    matrix: csr_array
    labels: Any
    first: int  # the number of the first feature

    @property
    def wide(self) -> bool:
        """Whether reading it column by column, as other tables are, would be too slow or large."""
        n_rows, width = self.matrix.shape
        return bool(width > 10_000 or (width > 1000 and n_rows * width > 10**8))

    def columns_for(self, metric: Metric) -> csr_array | None:
        """The columns that a metric reads. None if they need an encoding, or other matching."""
        width, names = metric.components.shape[1], metric.feature_names or ()
        if metric.encoding:
            return None
        if names and all(re.fullmatch(r"column\d{1,9}", name) for name in names):
            features = np.array([int(name.removeprefix("column")) for name in names])
        elif self.matrix.shape[1] - self.first <= width:
            features = self.first + np.arange(width)
        else:
            return None
        matrix = self.matrix
        shape = matrix.shape[0], max(matrix.shape[1], features.max() + 1)
        return csr_array((matrix.data, matrix.indices, matrix.indptr), shape)[:, features]


@dataclass(frozen=True)
class SparseTable(Table):
    """A table whose one value is a sparse matrix. Its numbers need no encoding."""

    numbered: Integers | None = None  # the file's number for each of the matrix's columns

    @classmethod
    def of(cls, file: SparseFile, options: FileOptions, label: str | None) -> "SparseTable":
        """Without the features that no row has, which would only make the model larger."""
        matrix = file.matrix
        features = np.unique(matrix.indices[matrix.data != 0])
        if not len(features):
            raise ValueError("No column is left to learn from: every cell is 0.")
        note = (
            f"Used the {len(features):,} columns that are not all zeros, of "
            f"{matrix.shape[1] - file.first:,}, and kept them sparse."
        )
        encoding = Encoding((), file_columns=("label",), label=label)
        return cls(encoding, (matrix[:, features],), options, notes=(note,), numbered=features)

    def items(self) -> Iterator[tuple[Any, Any]]:
        return iter(())

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"column{number}" for number in np.asarray(self.numbered).tolist())
