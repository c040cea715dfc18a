"""A new file in pieces, encoded as a metric's training file was."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from nearfar.base.arrays import Floats, require_finite
from nearfar.encoding.cells import Cells
from nearfar.encoding.encoded import Encoded
from nearfar.encoding.encoding import Encoding
from nearfar.encoding.parse_state import ParseState
from nearfar.encoding.text import as_text, distinct_names, tidy
from nearfar.encoding.unusual import UnusualCells
from nearfar.metric import Metric, read_rows
from nearfar.tables.formats import open_source
from nearfar.tables.matching import match_columns
from nearfar.tables.options import FileOptions
from nearfar.tables.source import block_spans


@dataclass(frozen=True)
class Batch:
    """Some of a file's rows, in order."""

    rows: Encoded
    others: dict[str, Any]  # the text of each column that the metric does not read, as written
    n_filled: int
    notes: tuple[str, ...]  # each is in one batch only
    names: tuple[str, ...] = ()  # all the file's columns, in order


def read_batches(
    path: Path, metric: Metric, options: FileOptions, unusual: UnusualCells
) -> Iterator[Batch]:
    """Every data row of a file, in memory that does not grow with the rows."""
    known = metric.encoding or Encoding(())
    options = replace(
        options, missing=(*known.missing, *options.missing), match_case=known.match_case
    )
    titles = metric.feature_names or [""] * metric.components.shape[1]
    names = [c.name for c in known.columns] or distinct_names(list(map(tidy, titles)))
    with open_source(path, options, names) as source:
        # Narrow numbers with ranges take the usual way, which warns of far values.
        file = source.sparse if metric.ranges is None else None
        if file and (matrix := file.columns_for(metric)) is not None:
            yield from _sparse_batches(matrix, file.labels, len(metric.components))
            return
        encoding = metric.encoding or Encoding.of_numbers(names, metric.ranges)
        first = next(source.blocks)
        by_name = bool(metric.encoding or metric.feature_names)
        matched = zip(match_columns(source, first, encoding, options, by_name), names, strict=True)
        found = [name or f"{own} (zeros)" for name, own in matched]
        mark, n_noted = source.mark(options, encoding.decimal), 0
        state, used = ParseState(encoding.decimal, mark, unusual), set(found)
        for block in chain([first], source.blocks):
            given: dict[Any, Any] = dict(zip(source.names, block.columns, strict=True))
            zeros = np.zeros(len(block.lines))  # the columns that a sparse file leaves out
            blank = Cells(
                "", zeros, options=options, lines=block.lines, unit=source.unit, training=False
            )
            columns = encoding.gather(found, partial(_cells, blank, given))
            rows = Encoded(encoding, encoding.read(columns, state))
            if (n_filled := sum(rows.missing_cells().values())) and not metric.encoding:
                _refuse_gap(columns, rows.values)
            others = {
                name: as_text(cells).copy() for name, cells in given.items() if name not in used
            }
            notes, n_noted = tuple(source.notes[n_noted:]), len(source.notes)
            yield Batch(read_rows(metric, rows), others, n_filled, notes, source.names)


def _cells(blank: Cells, given: dict[str, Any], name: str) -> list[Cells]:
    return [replace(blank, name=name, values=given.get(name, blank.values))]


def _sparse_batches(matrix: csr_array, labels: Any, n_dimensions: int) -> Iterator[Batch]:
    require_finite(matrix, None)
    for rows, _ in block_spans(matrix.shape[0], n_dimensions):
        yield Batch(
            Encoded.of_matrix(matrix[rows]), {"label": as_text(labels[rows])}, 0, (), ("label",)
        )


def _refuse_gap(columns: list[Cells], values: tuple[Floats, ...]) -> None:
    for cells, numbers in zip(columns, values, strict=True):
        for row in np.flatnonzero(np.isnan(numbers))[:1]:
            raise ValueError(
                f"{cells.place(row)} is missing, and this metric has no fill values; fill it in, "
                "or make the metric with nearfar fit."
            )
