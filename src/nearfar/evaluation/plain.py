"""Plain distance, which a learner must beat."""

from typing import NamedTuple, cast

import numpy as np
from scipy.sparse import csr_array, issparse

from nearfar.base.arrays import Floats, Matrix, Rows
from nearfar.encoding.encoded import Encoded
from nearfar.encoding.encoding import Encoding
from nearfar.encoding.frames import Frame
from nearfar.encoding.table import Table
from nearfar.encoding.unusual import UnusualCells
from nearfar.fitting.inputs import read_whole, weighed_together
from nearfar.fitting.space import Columns, column_units

BASELINES = {"plain": False, "plain, standardised": True}  # whether each is standardised


class PlainMetric(NamedTuple):
    """It acts as a Metric does, without a square matrix."""

    encoding: Encoding | None
    units: Floats

    def transform(self, X: Rows) -> Floats:
        if self.encoding is None:
            rows = cast(Matrix, read_whole(X, sparse=True))
            return csr_array(rows / self.units) if issparse(rows) else rows / self.units
        if isinstance(X, Table):
            return Encoded(self.encoding, X.values).numbers() / self.units
        values = self.encoding.read_frame(Frame(X), unusual := UnusualCells())
        unusual.warn()
        return Encoded(self.encoding, values).numbers() / self.units


def plain_metric(X: Floats | Table, standardised: bool) -> PlainMetric:
    """On a table's numbers as they are, or with the same variance for each of its own columns."""
    encoding = None
    if isinstance(X, Table):
        encoding = X.with_curves(False).learn(for_metric=False).encoding
    plain = PlainMetric(encoding, np.ones(1))
    if not standardised:
        return plain
    columns = Columns.of(plain.transform(X))
    units = column_units(
        columns.deviation * columns.varying, weighed_together(encoding) if encoding else None
    )
    return PlainMetric(encoding, np.where(units > 0, units, 1))
