"""The cells of a pandas or polars frame, of an array, or of Arrow data."""

import math
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Integers, Rows, as_array, is_missing
from nearfar.base.lazy import is_lazy
from nearfar.base.wording import quoted
from nearfar.encoding.cells import Cells
from nearfar.encoding.numbers import parse_numbers
from nearfar.encoding.text import as_text, distinct_names


def is_frame(X: Rows) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes") and not is_lazy(X)


def needs_encoding(X: Rows) -> bool:
    """Whether X is a frame with a gap, or with anything but numbers."""
    if not is_frame(X):
        return False
    if hasattr(X, "iloc"):
        return any(kind.kind not in "biuf" for kind in X.dtypes) or bool(X.isna().any(axis=None))
    if not all(kind.is_numeric() or kind.to_python() is bool for kind in X.dtypes):
        return True
    return any(c.has_nulls() or (c.dtype.is_float() and c.is_nan().any()) for c in X.iter_columns())


class Frame:
    """Named columns, each read only when it is asked for. Without names, they are numbered."""

    def __init__(self, X: Rows) -> None:
        titles = list(X.columns) if is_frame(X) else []
        if not is_frame(X):
            if issparse(X) or is_lazy(X):
                raise TypeError("An encoder cannot read sparse or Dask rows. Pass a dense table.")
            X = as_array(X)
            if X.ndim != 2:
                raise ValueError(
                    f"X must have rows and columns; got shape {X.shape}. Reshape your data."
                )
        self.named = any(isinstance(title, str) for title in titles)
        self.names = distinct_names(list(map(str, titles)) if self.named else [""] * X.shape[1])
        self.n_rows, self._X = X.shape[0], X

    def cells(self, place: int) -> list[Cells]:
        """One column, or one for each element of a column of vectors."""
        name, X = self.names[place], self._X
        column = X.iloc[:, place] if hasattr(X, "iloc") else X[:, place]
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufc":
            if column.dtype.kind == "c":
                raise ValueError(f"Complex data not supported, as in column {quoted(name)}.")
            return [Cells(name, np.asarray(column))]
        import pyarrow as pa

        kind = column.dtype
        if str(kind) == "Object":  # polars would give Arrow only their addresses
            column = column.to_list()
        elif str(kind) == "category" and hasattr(column.cat.categories, "closed"):
            column = column.cat.rename_categories(str)  # the bins of pd.cut, as a CSV has them
        try:
            arrow = (
                column.to_arrow()
                if hasattr(column, "to_arrow")
                else pa.array(column, from_pandas=True)
            )
        except (pa.ArrowException, OverflowError):  # cells of several types
            arrow = pa.array(list(map(_written, column)), pa.string())
        levels = None
        if str(kind).startswith("Enum"):  # polars does not mark these as ordered
            levels = kind.categories.to_list()
        return arrow_cells(name, arrow, levels)


def arrow_cells(name: str, column: Any, levels: list[Any] | None = None) -> list[Cells]:
    import pyarrow as pa

    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        texts = [_plain(value) for value in column.dictionary.to_pylist()]
        levels = texts if kind.ordered and levels is None else levels
        codes = column.indices.cast(pa.int32()).fill_null(len(texts)).to_numpy()
        used = np.bincount(codes, minlength=len(texts) + 1) > 0
        values, order = np.array([*texts, ""], object)[used], tuple(map(_plain, levels or ()))
        return [Cells(name, values, (np.cumsum(used) - 1)[codes], True, order)]
    if (
        hasattr(kind, "value_type")
        and _is_number(kind.value_type)
        and column.null_count < len(column)
    ):
        return _elements(name, column)
    if types.is_duration(kind):
        return [Cells(name, column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "D"))]
    if types.is_timestamp(kind) or types.is_date(kind):
        unit = "M8[D]" if types.is_date(kind) else "M8[us]"
        return [Cells(name, column.to_numpy(zero_copy_only=False).astype(unit))]
    if _is_number(kind):
        values = column.to_numpy(zero_copy_only=False)
        # Gaps make floats of whole numbers, which would round long ones.
        if not (types.is_integer(kind) and column.null_count and (np.abs(values) > 1e15).any()):
            return [Cells(name, values)]
    try:
        column = column.cast(pa.large_string())
    except pa.ArrowException:
        column = pa.array(list(map(_plain, column.to_pylist())), pa.large_string())
    [cells] = arrow_cells(name, column.dictionary_encode())
    return [replace(cells, categorical=False)]


def _is_number(kind: Any) -> bool:
    import pyarrow as pa

    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def _elements(name: str, column: Any) -> list[Cells]:
    present, vectors = column.is_valid().to_numpy(zero_copy_only=False), column.drop_null()
    lengths = np.unique(vectors.value_lengths().to_numpy())
    if len(lengths) > 1:
        raise ValueError(
            f"The lists in column {quoted(name)} differ in length, from {lengths[0]} to "
            f"{lengths[-1]}."
        )
    matrix = np.full((len(column), lengths[0]), np.nan, order="F")
    matrix[present] = vectors.flatten().to_numpy(zero_copy_only=False).reshape(len(vectors), -1)
    return [Cells(f"{name}[{n}]", each, vector=name) for n, each in enumerate(matrix.T, start=1)]


def _plain(cell: Any) -> str:
    return "" if is_missing(cell) else str(cell)


def _written(cell: Any) -> str:
    """A real number among text is written without a decimal mark, so that either mark reads it."""
    if isinstance(cell, Mapping):
        raise TypeError(
            f"Each cell of the argument must be a string, a number or a date; got {cell}."
        )
    if isinstance(cell, Real) and math.isfinite(cell) and cell % 1:
        sign, digits, power = Decimal(repr(float(cell))).as_tuple()
        return f"{'-' * sign}{''.join(map(str, digits))}e{power}"
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else _plain(cell)


def as_numbers(X: Rows) -> np.ndarray:
    """Rows that have no encoding, with NaN for a gap. Any other cell is refused by its place."""
    array = as_array(X)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: X has complex numbers.")
    if array.dtype.kind in "biuf":
        return array
    try:
        return array.astype(np.float64)
    except ValueError:
        if array.ndim != 2:
            raise
    frame = Frame(X)
    columns = [cells for place in range(len(frame.names)) for cells in frame.cells(place)]
    for cells in columns:
        wrong = cells.by_row(parse_numbers(as_text(cells.values), ".", ("", "nan"))[1])
        if wrong.any():
            raise ValueError(
                f"{cells.place(int(wrong.argmax()))} is not a number. Text and dates need a fit on "
                "a frame that has them, or with encoder=nf.Encoder()."
            )
    return np.column_stack([cells.numbers(".") for cells in columns])


def take_rows(X: Rows, rows: Integers) -> Rows:
    return X.iloc[rows] if hasattr(X, "iloc") else (X if is_frame(X) else as_array(X))[rows]
