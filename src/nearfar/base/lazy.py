"""Dask arrays and frames, without importing Dask for anyone who has none."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from nearfar.base.arrays import Rows


def is_lazy(X: Rows) -> bool:
    return type(X).__module__.startswith("dask") and hasattr(X, "__dask_graph__")


def no_rows(X: Rows) -> Any:
    """An empty piece, by which a model can check the columns at once."""
    return X._meta if hasattr(X, "map_partitions") else np.empty((0, *X.shape[1:]))


def map_rows(
    model: Any,
    method: str,
    X: Rows,
    columns: Sequence[Any] | None,
    dtype: Any = float,
    **options: Any,
) -> Any:
    """The model's method on each piece of X, when the result is computed.

    A frame keeps its index, and gets these `columns`. With None, each row has one value.
    """
    from dask import delayed

    # One node for the model, so that a worker receives it once and not with every piece.
    call = partial(_call, method, columns, dtype, options)
    shared, meta = delayed(model, pure=False, traverse=False), call(no_rows(X), model)
    if hasattr(X, "map_partitions"):
        return X.map_partitions(call, shared, meta=meta)
    whole_rows = X.rechunk({1: -1})
    if columns is None:
        return whole_rows.map_blocks(call, shared, drop_axis=1, meta=meta)
    return whole_rows.map_blocks(
        call, shared, chunks=(whole_rows.chunks[0], (len(columns),)), meta=meta
    )


def _call(
    method: str,
    columns: Sequence[Any] | None,
    dtype: Any,
    options: dict[str, Any],
    piece: Any,
    model: Any,
) -> Any:
    empty = np.empty(0 if columns is None else (0, len(columns)))
    values = np.asarray(getattr(model, method)(piece, **options) if len(piece) else empty, dtype)
    if not hasattr(piece, "iloc"):
        return values
    if columns is None:
        return type(piece)({"prediction": values}, index=piece.index)["prediction"]
    return type(piece)(values, index=piece.index, columns=columns)
