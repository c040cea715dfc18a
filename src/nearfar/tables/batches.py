"""A new file in pieces, encoded as a metric's training file was."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.arrays import Floats
from nearfar.encoding.columns import CategoryColumn, Column, DateColumn, Encoding, NumberColumn
from nearfar.encoding.text import as_text, tidy
from nearfar.metric import Metric
from nearfar.tables.cells import Cells, DecimalMark
from nearfar.tables.formats import open_source
from nearfar.tables.matching import match_columns
from nearfar.tables.options import ReadOptions
from nearfar.tables.source import Block, Source, distinct_names


@dataclass(frozen=True)
class Batch:
    """Some of a file's rows, in order."""

    X: Floats  # ready for `Metric.transform`
    others: dict[str, Any]  # the text of each column that the metric does not read, as written
    n_filled: int
    unseen: dict[str, int]  # cells with a category that training did not have, by column
    notes: tuple[str, ...]  # each is in one batch only
    names: tuple[str, ...] = ()  # all the file's columns, in order


def read_batches(path: Path, metric: Metric, options: ReadOptions) -> Iterator[Batch]:
    """Every data row of a file, in memory that does not grow with the rows."""
    titles = metric.feature_names or [""] * metric.components.shape[1]
    encoding = metric.encoding or Encoding(
        tuple(NumberColumn(name, 0.0) for name in distinct_names(list(map(tidy, titles))))
    )
    options = replace(
        options, missing=(*encoding.missing, *options.missing), match_case=encoding.match_case
    )
    with open_source(path, options, [column.name for column in encoding.columns]) as source:
        first = next(source.blocks)
        by_name = bool(metric.encoding or metric.feature_names)
        found = match_columns(source, first, encoding, options, by_name)
        reader = _Reader(source, encoding, found, options, fills=metric.encoding is not None)
        yield from map(reader.read, chain([first], source.blocks))


class _Reader:
    """Remembers what earlier blocks settled, so that a later one is never read differently."""

    def __init__(
        self,
        source: Source,
        encoding: Encoding,
        found: list[str | None],
        options: ReadOptions,
        fills: bool,
    ) -> None:
        self._source, self._encoding, self._found = source, encoding, found
        self._options, self._fills = options, fills
        self._mark = DecimalMark(source, options, encoding.decimal)
        self._orders: dict[str, str | None] = {}
        self._n_noted = 0

    def read(self, block: Block) -> Batch:
        source, options = self._source, self._options
        values: dict[Any, Any] = dict(zip(source.names, block.columns, strict=True))
        zeros = np.zeros(len(block.lines))
        pairs = [
            (
                column,
                Cells(
                    name or column.name,
                    values.get(name, zeros),
                    block.lines,
                    source.unit,
                    options,
                    training=False,
                ),
            )
            for column, name in zip(self._encoding.columns, self._found, strict=True)
        ]
        self._mark.watch(cells for column, cells in pairs if column.kind == "number")
        decimal = self._mark.settle()
        read, n_filled, unseen = [], 0, {}
        for column, cells in pairs:
            if isinstance(column, CategoryColumn):
                read.append(cells.spellings(options.markers))
                n_filled += int(np.sum(read[-1] == ""))
                known = {"", *column.categories}
                if n_unseen := sum(text not in known for text in read[-1].tolist()):
                    unseen[column.name] = n_unseen
            else:
                read.append(self._floats(column, cells, decimal))
                n_filled += int(np.isnan(read[-1]).sum())
        used = set(self._found)
        others = {name: as_text(cells).copy() for name, cells in values.items() if name not in used}
        notes, self._n_noted = tuple(source.notes[self._n_noted :]), len(source.notes)
        return Batch(self._encoding.encode(read), others, n_filled, unseen, notes, source.names)

    def _floats(self, column: Column, cells: Cells, decimal: str) -> Floats:
        if isinstance(column, DateColumn):
            order = self._orders.get(column.name, self._options.dates)
            days, self._orders[column.name] = cells.dates(order, column.order)
            return days
        numbers = cells.numbers(decimal)
        if not self._fills and np.isnan(numbers).any():
            raise ValueError(
                f"{cells.place(int(np.isnan(numbers).argmax()))} is missing, and this metric has "
                "no fill values; fill it in, or make the metric with nearfar fit."
            )
        return numbers
