"""The rows that a search looks through, and what it finds among them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

from nearfar.arrays import Floats, Integers
from nearfar.cli.training import quantities
from nearfar.encoding.columns import Encoding
from nearfar.encoding.text import MISSING
from nearfar.metric import Metric
from nearfar.resources import require_memory
from nearfar.tables.batches import Batch
from nearfar.tables.cells import Cells, DecimalMark
from nearfar.tables.columns import read_labels
from nearfar.tables.options import ReadOptions
from nearfar.tables.source import Source, find_column
from nearfar.tables.wording import listed, quoted


@dataclass(frozen=True)
class Found:
    """The neighbours of some queries, nearest first."""

    queries: Integers  # data rows, from 0
    rows: Integers  # (queries, k)
    distances: Floats
    votes: Any  # None without labels


class Reference:
    """Mapped rows, with labels that are text or None, floats with NaN, or absent."""

    def __init__(self, mapped: Floats, label: str | None, labels: Any, ids: Any) -> None:
        self.mapped, self.label, self.labels, self.ids = mapped, label, labels, ids
        self._center = np.median(mapped, axis=0)  # an offset would cost the search digits
        self._search = NearestNeighbors().fit(mapped - self._center)

    def find(self, queries: Floats, first: int, k: int, among_themselves: bool) -> Found:
        """The `k` nearest rows to the queries, whose numbers start at `first`."""
        numbers = np.arange(first, first + len(queries))
        rows = self._search.kneighbors(queries - self._center, k + among_themselves, False)
        if among_themselves:
            # A row may come after its copies, or be crowded out by them.
            itself_last = np.argsort(rows == numbers[:, None], axis=1, kind="stable")
            rows = np.take_along_axis(rows, itself_last[:, :k], axis=1)
        # Measured again, because the search's shortcut does not put copies at exactly 0.
        distances = np.column_stack(
            [np.linalg.norm(self.mapped[column] - queries, axis=1) for column in rows.T]
        )
        order = np.lexsort((rows, distances))
        rows, distances = (np.take_along_axis(each, order, axis=1) for each in (rows, distances))
        votes = None if self.labels is None else _votes(self.labels[rows])
        return Found(numbers, rows, distances, votes)


def read_reference(
    pieces: Iterable[tuple[Batch, Floats]], metric: Metric, reading: ReadOptions, continuous: bool
) -> Reference:
    """Gather a file's mapped rows, IDs and labels. The label is by default that of the fit."""
    pieces = iter(pieces)
    first, head = next(pieces)
    trained = metric.encoding or Encoding(())
    usual = trained.label if trained.label in first.others else None
    label, id_column = (_carried(wanted, first) for wanted in (reading.label or usual, reading.id))
    parts: list[Floats] = []
    texts: dict[str, list[Any]] = {name: [] for name in (label, id_column) if name}
    for batch, mapped in chain([(first, head)], pieces):
        parts.append(mapped)
        for name, kept in texts.items():
            kept.append(batch.others[name])
        size = 4 * sum(part.nbytes for part in parts)
        require_memory(size, "Searching these rows", "Fit with --set n_components=N, or use FAISS.")
    ids = np.concatenate(texts[id_column]) if id_column else None
    if not label:
        return Reference(np.concatenate(parts), None, None, ids)

    reading = replace(
        reading,
        missing=(*reading.missing, *(word for word in trained.missing if word not in MISSING)),
        match_case=reading.match_case or trained.match_case,
    )
    written = np.concatenate(texts[label])
    cells = Cells(label, written, np.arange(len(written)) + 1, "Data row", reading)
    mark = DecimalMark(Source(first.names, iter(())), reading, trained.decimal)
    mark.watch([cells])
    categorical = label in (find_column(name, first.names) for name in reading.categorical)
    labels = read_labels(cells, mark.settle(), categorical).values
    if continuous and labels.dtype == object:
        labels = quantities(labels, mark.settle())
    return Reference(np.concatenate(parts), label, labels, ids)


def _carried(wanted: str | None, batch: Batch) -> str | None:
    if wanted is None or wanted in batch.others:
        return wanted
    name = find_column(wanted, batch.names)
    if name not in batch.others:
        raise ValueError(
            f"Column {quoted(name)} is one that the metric reads, so it cannot be the label or the "
            f"ID; the other columns are: {listed(map(quoted, batch.others)) or 'none'}."
        )
    return name


def _votes(labels: Any) -> Any:
    if labels.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            return np.nansum(labels, axis=1) / np.sum(~np.isnan(labels), axis=1)
    # Of equal counts `max` keeps the first, which is the nearest.
    tallies = (Counter(label for label in row if label is not None) for row in labels.tolist())
    return np.array([max(t, key=t.__getitem__, default=None) for t in tallies], dtype=object)
