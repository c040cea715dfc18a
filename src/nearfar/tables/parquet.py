"""Parquet, with its declared categories. A column of lists, such as embeddings, is spread out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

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
            # A column's first rows may all be null, which does not say how long its lists are.
            shapes = [_first_cells(file, place, title) for place, title in enumerate(titles)]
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
        yield Source(
            names,
            blocks(),
            categorical=tuple(name for name, cells in named.items() if cells.categorical),
            levels={name: cells.levels for name, cells in named.items()},
            vectors={name: cells.vector for name, cells in named.items() if cells.vector},
        )


def _first_cells(file: Any, place: int, title: str) -> list[Cells]:
    """Some of a column's cells, with what the file declares of it."""
    import pyarrow as pa

    schema = file.schema_arrow
    name, kind = schema.names[place], schema.types[place]
    entries = (schema.pandas_metadata or {}).get("columns", ())
    declared: Any = next((each for each in entries if each.get("field_name") == name), {})
    coded = declared.get("pandas_type") == "categorical" and not pa.types.is_dictionary(kind)
    if coded and declared["metadata"]["ordered"]:  # of numbers, which keep their own order
        coded = False
    column = pa.array([], kind)
    if hasattr(kind, "value_type"):
        for batch in file.iter_batches(1024, columns=[name], use_threads=False):
            if (column := batch[0]).null_count < len(column):
                break
    found = arrow_cells(title, column)
    return [replace(found[0], categorical=True)] if coded else found


def _values(column: Any, shape: list[Cells]) -> list[Any]:
    name = shape[0].vector or shape[0].name
    if shape[0].vector and column.null_count == len(column):
        return [np.full(len(column), np.nan)] * len(shape)
    found = arrow_cells(name, column)
    if len(found) != len(shape):
        raise ValueError(f"the lists in column {name!r} differ in length")
    if (
        getattr(column.type, "tz", None) == "UTC"
    ):  # as text, so that a carried cell says that it is UTC
        return [each_distinct(lambda text: text and f"{text}Z", as_text(found[0].values))]
    return [cells.by_row(cells.values) for cells in found]
