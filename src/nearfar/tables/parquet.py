"""Parquet, with its declared categories. A column of lists, such as embeddings, is spread out."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.base.wording import quoted
from nearfar.encoding.cells import Cells
from nearfar.encoding.frames import arrow_cells
from nearfar.encoding.text import as_text, distinct_names, each_distinct
from nearfar.tables.source import Block, Source, block_spans, reading


@contextmanager
def read_parquet(local: Path, path: Path) -> Iterator[Source]:
    """The table in `local`, which messages call `path`."""
    from pyarrow.parquet import ParquetFile

    with local.open("rb") as stream:
        with reading(path, "Parquet"):
            file = ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
            titles = distinct_names(file.schema_arrow.names)
            shapes, unusable = [], dict[str, str]()
            for place, title in enumerate(titles):
                shapes.append(_first_cells(file, place, title, unusable))
        if (n_rows := file.metadata.num_rows) == 0:
            raise ValueError(f"{path} has no data rows.")
        first = list(chain.from_iterable(shapes))
        names = distinct_names([cells.name for cells in first])
        size = next(block_spans(n_rows, len(names)))[0].stop

        def blocks() -> Iterator[Block]:
            done, batches = 0, file.iter_batches(size, use_threads=False)
            while done < n_rows:
                with reading(path, "Parquet"):
                    batch = next(batches)
                    columns = list(chain.from_iterable(map(_values, batch.columns, shapes)))
                yield Block(columns, np.arange(len(batch)) + done + 1)
                done += len(batch)

        named = dict(zip(names, first, strict=True))
        stored = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
        index = tuple(name for name in names if name in stored)
        nameless = takewhile(re.compile(r"__index_level_\d+__").fullmatch, reversed(names))
        yield Source(
            names,
            blocks(),
            categorical=tuple(name for name, cells in named.items() if cells.categorical),
            levels={name: cells.levels for name, cells in named.items()},
            vectors={name: cells.vector for name, cells in named.items() if cells.vector},
            attached=tuple(name for name in nameless if name in index)[::-1],
            extra=index,
            unusable=unusable,
        )


def _first_cells(file: Any, place: int, title: str, unusable: dict[str, str]) -> list[Cells]:
    """Some of a column's cells, with what the file declares of it. It may add to `unusable`."""
    import pyarrow as pa

    schema = file.schema_arrow
    name, kind = schema.names[place], schema.types[place]
    entries = (schema.pandas_metadata or {}).get("columns", ())
    declared: Any = next((each for each in entries if each.get("field_name") == name), {})
    coded = declared.get("pandas_type") == "categorical" and not pa.types.is_dictionary(kind)
    if coded and declared["metadata"]["ordered"]:  # of numbers, which keep their own order
        coded = False
    column, lengths = pa.nulls(0, kind), set[int]()
    varying = pa.types.is_list(kind) or pa.types.is_large_list(kind)
    if hasattr(kind, "value_type"):
        # The first rows may all be null, and the last may have lists of another length.
        for batch in file.iter_batches(1024, columns=[name], use_threads=False):
            column = batch[0] if column.null_count == len(column) else column
            if varying:
                lengths.update(batch[0].value_lengths().drop_null().unique().to_pylist())
            elif column.null_count < len(column):
                break
    if len(lengths) > 1 or lengths == {0}:  # such as tags, which are read as text
        if pa.types.is_floating(kind.value_type) and len(lengths) > 1:
            unusable[title] = (
                f"The lists in column {quoted(title)} differ in length, from {min(lengths)} to "
                f"{max(lengths)}"
            )
        return [Cells(title, np.array([], object))]
    found = arrow_cells(title, column)
    return [replace(found[0], categorical=True)] if coded else found


def _values(column: Any, shape: list[Cells]) -> list[Any]:
    name = shape[0].vector or shape[0].name
    if shape[0].vector and column.null_count == len(column):
        return [np.full(len(column), np.nan)] * len(shape)
    if hasattr(column, "value_lengths") and not shape[0].vector:
        return [np.array([str(each) if each else "" for each in column.to_pylist()], object)]
    found = arrow_cells(name, column)
    if (
        getattr(column.type, "tz", None) == "UTC"
    ):  # as text, so that a carried cell says that it is UTC
        return [each_distinct(lambda text: text and f"{text}Z", as_text(found[0].values))]
    return [cells.by_row(cells.values) for cells in found]
