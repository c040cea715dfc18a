"""The map of the queries, as plain arrays."""

from typing import NamedTuple

import numpy as np

from nearfar.base.arrays import Floats, blocks
from nearfar.base.linalg import unit_rows
from nearfar.storage.parts import part


def closeness(queries: Floats, anchors: Floats, sharpness: float) -> Floats:
    """1 between equal rows of unit length, and falling with their angle."""
    return np.exp((sharpness * (queries @ anchors.T - 1)).clip(-60))


@part("adaptation")
class Adaptation(NamedTuple):
    """With u a query at unit length, ``unit(u + u @ weights) + closeness(u, anchors) @ steps``."""

    weights: Floats | None = None
    anchors: Floats | None = None
    steps: Floats | None = None
    sharpness: float = 0.0

    def __call__(self, queries: Floats) -> Floats:
        """Each query keeps its length."""
        if self.weights is None and self.anchors is None:
            return queries.copy()
        units = unit_rows(queries)
        moved = units.copy() if self.weights is None else unit_rows(units + units @ self.weights)
        if self.anchors is not None and self.steps is not None:
            for rows in blocks(0, len(units), 1024):
                moved[rows] += closeness(units[rows], self.anchors, self.sharpness) @ self.steps
        return unit_rows(moved) * np.linalg.norm(queries, axis=1, keepdims=True)
