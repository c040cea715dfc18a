"""Dask arrays and frames, without importing Dask for anyone who has none."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearfar.arrays import Floats, Rows


def is_lazy(X: Rows) -> bool:
    return hasattr(X, "__dask_graph__") and type(X).__module__.startswith("dask")


def map_rows(transform: Callable[[Rows], Floats], X: Rows, width: int) -> Any:
    """`transform` on each piece of X, when the result is computed. A frame keeps its index."""
    if hasattr(X, "map_partitions"):
        meta = _frame_like(transform, X._meta)  # which checks the columns at once
        return X.map_partitions(lambda piece: _frame_like(transform, piece), meta=meta)
    transform(np.empty((0, *X.shape[1:])))
    whole_rows = X.rechunk({1: -1})
    chunks = whole_rows.chunks[0], (width,)
    return whole_rows.map_blocks(transform, chunks=chunks, meta=np.empty((0, width)))


def _frame_like(transform: Callable[[Rows], Floats], frame: Any) -> Any:
    return type(frame)(transform(frame), index=frame.index).add_prefix("component")
