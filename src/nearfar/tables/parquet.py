"""Parquet, through DuckDB. A column of lists of one length, such as embeddings, is spread out."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.tables.database import connect
from nearfar.tables.source import Block, Source, block_spans, distinct_names, reading

_WHOLE = r"U?(TINYINT|SMALLINT|INTEGER|BIGINT)"
_NUMBER = rf"({_WHOLE}|FLOAT|DOUBLE|DECIMAL\(.*\))"
_SCAN = "read_parquet($file, hive_partitioning = false)"


@contextmanager
def read_parquet(local: Path, path: Path) -> Iterator[Source]:
    """The table in `local`, which messages call `path`."""
    file = {"file": glob.escape(str(local.absolute()))}  # DuckDB takes a name for a pattern
    with connect() as database:
        names: list[str] = []
        fields, lengths = [], []
        with reading(path, "Parquet"):
            [(n_rows,)] = database.execute(f"SELECT count(*) FROM {_SCAN}", file).fetchall()
            schema = database.execute(f"DESCRIBE FROM {_SCAN}", file).fetchall()
            for place, (name, kind, *_) in enumerate(schema, start=1):
                length = 0
                if re.fullmatch(rf"{_NUMBER}\[\d*\]", kind):
                    query = f"SELECT min(len(#{place})), max(len(#{place})) FROM {_SCAN}"
                    [(length, longest)] = database.execute(query, file).fetchall()
                    length = (length or 0) if length == longest else -1
                if length < 0:
                    raise ValueError(f"the lists in column {name!r} differ in length")
                names += [f"{name}[{item + 1}]" for item in range(length)] or [name]
                fields.append(f"{_cast(f'#{place}', kind, length)} AS c{place}")
                lengths.append(length)
        if n_rows == 0:
            raise ValueError(f"{path} has no data rows.")

        def blocks() -> Iterator[Block]:
            query = f"SELECT {', '.join(fields)} FROM {_SCAN}"
            for rows, lines in block_spans(n_rows, len(names)):
                span = f"WHERE file_row_number >= {rows.start} AND file_row_number < {rows.stop}"
                with reading(path, "Parquet"):
                    fetched = database.execute(f"{query} {span}", file).fetchnumpy().values()
                columns = []
                for cells, length in zip(fetched, lengths, strict=True):
                    columns += list(np.stack(list(cells), axis=1)) if length else [_filled(cells)]
                yield Block(columns, lines)

        yield Source(distinct_names(names), blocks())


def _cast(column: str, kind: str, length: int) -> str:
    """Only places and types go into a query, never the file's names."""
    if length:
        nans = f"list_resize([]::DOUBLE[], {length}, 'nan'::DOUBLE)"
        items = f"list_transform({column}::DOUBLE[], lambda x: coalesce(x, 'nan'::DOUBLE))"
        return f"coalesce({items}, {nans})"
    if re.fullmatch(f"{_WHOLE}|FLOAT|DOUBLE", kind):
        return column
    if kind == "TIMESTAMP WITH TIME ZONE":
        return f"coalesce(make_timestamp(epoch_us({column}))::VARCHAR || 'Z', '')"
    return f"coalesce({column}::VARCHAR, '')"


def _filled(cells: Any) -> Any:
    """Nulls as NaN, or as "" beside whole numbers that a float would round."""
    if not np.ma.is_masked(cells):
        return np.asarray(cells)
    if cells.dtype.kind == "f":
        return cells.filled(np.nan)
    if np.abs(cells.filled(0).astype(np.float64)).max() < 1e15:
        return cells.astype(np.float64).filled(np.nan)
    return cells.astype(str).filled("").astype(object)
