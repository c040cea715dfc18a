"""The cells of a frame, of an array, or of Arrow data."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import chain
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Integers, Rows, as_array, is_missing
from nearfar.base.lazy import is_lazy
from nearfar.base.wording import quoted
from nearfar.encoding.cells import Cells
from nearfar.encoding.identifiers import may_count_rows, numbering
from nearfar.encoding.numbers import parse_numbers
from nearfar.encoding.text import as_text, distinct_names, tidy

if TYPE_CHECKING:
    from narwhals import DataFrame

_NUMBER = r"(?:[-+]?(?:\d++\.?\d*+|\.\d+)(?:e[-+]?\d+)?|nan)"
_VECTOR = re.compile(rf"\[ ?{_NUMBER}(?:(?:, ?| ){_NUMBER})+ ?\]")


def as_frame(X: Rows) -> "DataFrame[Any] | None":
    """A frame of pandas, polars or Arrow, under one interface."""
    if not hasattr(X, "columns") or is_lazy(X):
        return None
    import narwhals as nw

    if nw.dependencies.is_pandas_like_dataframe(X) and not X.columns.is_unique:
        named = any(isinstance(title, str) for title in X.columns)
        X = X.set_axis(
            distinct_names(list(map(str, X.columns))) if named else range(X.shape[1]), axis=1
        )
    elif (pa := nw.dependencies.get_pyarrow()) and isinstance(X, pa.Table | pa.RecordBatch):
        X = pa.table(X).rename_columns(list(distinct_names(X.schema.names)))
    return nw.from_native(X, eager_only=True)


def is_frame(X: Rows) -> bool:
    return as_frame(X) is not None


def column_names(X: Rows) -> tuple[str, ...] | None:
    """A frame's column names, if all of them are text."""
    frame = X if is_lazy(X) else as_frame(X)
    names = tuple(map(_title, getattr(frame, "columns", ())))
    return names if names and all(isinstance(name, str) for name in names) else None


def _title(title: Any) -> Any:
    """A name of several levels as one."""
    return " ".join(map(str, title)).strip() if isinstance(title, tuple) else title


def row_labels(X: Rows) -> Any:
    """A pandas frame's index, unless it only counts the rows."""
    if (frame := as_frame(X)) is None:
        return None
    import narwhals as nw

    index = nw.maybe_get_index(frame)
    counting = index is None or np.array_equal(index, np.arange(len(frame)))
    return None if counting else np.asarray(index)


def needs_encoding(X: Rows, counters: bool = False) -> bool:
    """Whether X is a frame with anything but finite numbers; or with `counters`, one of those."""
    if (frame := as_frame(X)) is None:
        return False
    import narwhals as nw

    kinds = frame.schema.values()
    if not all(kind.is_float() or kind.is_integer() or kind == nw.Boolean for kind in kinds):
        return True
    numbers = as_array(X)
    numbers = numbers.astype(float) if numbers.dtype == object else numbers
    if not np.isfinite(numbers).all():
        return True
    if not counters or not (names := column_names(X)):
        return False
    columns = zip(names, numbers.T.astype(float, copy=False), strict=True)
    return any(numbering(name, each) or may_count_rows(each) for name, each in columns)


def as_records(X: Rows) -> list[Mapping[Any, Any]] | None:
    """The rows of a dict, of a list of dicts, or of a pandas Series whose index has names."""
    if issparse(X):  # one kind of which is a dict
        return None
    if isinstance(X, Mapping):
        columns = [each for each in X.values() if isinstance(each, list | tuple | np.ndarray)]
        if len(columns) == len(X) > 1 and len(set(map(len, columns))) == 1:
            return [dict(zip(X, cells, strict=True)) for cells in zip(*columns, strict=True)]
        return [X]
    if isinstance(X, list | tuple):
        return list(X) if X and all(isinstance(row, Mapping) for row in X) else None
    if getattr(X, "ndim", None) == 1 and hasattr(X, "iloc") and not is_lazy(X) and len(X):
        cells = X.tolist()
        named = all(isinstance(name, str) for name in X.index) and not all(map(np.ndim, cells))
        return [dict(zip(X.index, cells, strict=True))] if named else None
    return None


class Frame:
    """Named columns, each read only when it is asked for. Without names, they are numbered."""

    def __init__(self, X: Rows) -> None:
        self._given, titles = X, []
        self._in_pandas = (
            hasattr(type(X), "iloc") and hasattr(type(X), "columns") and not is_lazy(X)
        )
        if self._in_pandas:  # wrapping it would be a good part of the time for one row
            titles = X.columns.tolist()
        elif self._frame is not None:
            titles = self._frame.columns
        elif (records := as_records(X)) is not None:
            titles = list(dict.fromkeys(chain.from_iterable(records)))
            cells = (record.get(title) for record in records for title in titles)
            self._array = X = np.fromiter(cells, object).reshape(len(records), len(titles))
        else:
            if issparse(X) or is_lazy(X):
                raise TypeError("An encoder cannot read sparse or Dask rows. Pass a dense table.")
            self._array = X = as_array(X)
            if X.ndim != 2:
                raise ValueError(
                    f"X must have rows and columns; got shape {X.shape}. Reshape your data."
                )
        self.n_rows, width = X.shape
        self.names, self.named, self.nested = _names(tuple(titles), width)

    @cached_property
    def _frame(self) -> "DataFrame[Any] | None":
        return as_frame(self._given)

    @cached_property
    def _titles(self) -> list[str]:
        return [] if self._frame is None else self._frame.columns

    def only_row(self) -> list[Any] | None:
        """Its cells as Python's own values, if it is of a kind that gives them quickly."""
        if self._in_pandas:
            return list(self._given.to_numpy(object)[0].tolist())
        if self._frame is None:
            return list(self._array[0].tolist()) if self._array.dtype.kind in "iufO" else None
        return list(self._frame.row(0)) if self._frame.implementation.is_polars() else None

    def cells(self, place: int) -> list[Cells]:
        """One column, or one for each element of a column of vectors."""
        name, frame = self.names[place], self._frame
        series = None if frame is None else frame.get_column(self._titles[place])
        native = self._array[:, place] if series is None else series.to_native()
        if isinstance(kind := getattr(native, "dtype", None), np.dtype) and kind.kind in "iufc":
            if kind.kind == "c":
                raise ValueError(f"Complex data not supported, as in column {quoted(name)}.")
            return [Cells(name, np.asarray(native))]
        import pyarrow as pa

        try:
            if series is None or str(series.dtype) == "Object":
                column = pa.array(list(native), from_pandas=True)
            else:
                column = series.to_arrow()
        except (pa.ArrowException, OverflowError):  # cells of several types
            column = pa.array(list(map(_written, native)), pa.string())
        declared = None if series is None else getattr(series.dtype, "categories", None)
        return arrow_cells(name, column, declared and list(declared))


@lru_cache(maxsize=8)
def _names(given: tuple[Any, ...], width: int) -> tuple[tuple[str, ...], bool, bool]:
    """Distinct ones; whether any title is text; and whether any has several levels."""
    titles = tuple(map(_title, given))
    named = any(isinstance(title, str) for title in titles)
    return distinct_names(list(map(str, titles)) if named else [""] * width), named, titles != given


def arrow_cells(name: str, column: Any, levels: list[Any] | None = None) -> list[Cells]:
    import pyarrow as pa

    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    column = column.storage if isinstance(column, pa.FixedShapeTensorArray) else column
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        values = column.dictionary
        bins = isinstance(values, pa.ExtensionArray)  # those of pd.cut, which a CSV has as text
        texts = list(map(_plain, values.to_pandas() if bins else values.to_pylist()))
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
        return [Cells(name, column.to_numpy(zero_copy_only=False).astype("m8[us]"))]
    # A clock in another time zone stays as it is written.
    if getattr(kind, "tz", None) not in (None, "UTC"):
        column = pa.array(list(map(_plain, column.to_pylist())), pa.large_string())
    elif types.is_timestamp(kind) or types.is_date(kind):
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


def split_vectors(cells: Cells) -> list[Cells]:
    """A column of text such as [0.1, 0.2] as its elements; any other as it is."""
    if cells.categorical or cells.name in cells.options.text or not cells.mostly(_VECTOR.fullmatch):
        return [cells]
    import pyarrow as pa

    texts, codes = cells.distinct
    vectors: list[Any] = [re.split(r"[,\s]+", text.strip()[1:-1].strip()) for text in texts]
    for place, text in enumerate(map(tidy, texts)):
        if text.casefold() in cells.options.markers:
            vectors[place] = None
        elif not _VECTOR.fullmatch(text.casefold()):
            raise ValueError(f"{cells.place(int(np.argmax(codes == place)))} is not a vector.")
    if len({len(each) for each in vectors if each}) > 1:
        return [cells]  # lists of codes, which are read as text
    numbers = pa.array(vectors).cast(pa.list_(pa.float64())).take(codes)
    return [
        replace(cells, name=e.name, values=e.values, codes=None, vector=e.vector)
        for e in _elements(cells.name, numbers)
    ]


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
    return as_array(X)[rows] if (frame := as_frame(X)) is None else frame[rows].to_native()
