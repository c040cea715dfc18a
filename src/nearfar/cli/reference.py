"""The rows that a search looks through, and what it finds among them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, starmap
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import require_memory, start_workers
from nearfar.base.wording import listed, quoted
from nearfar.cli.mapped_file import MappedFile
from nearfar.cli.terminal import progress
from nearfar.encoding.cells import Cells
from nearfar.encoding.decimal_mark import DecimalMark
from nearfar.encoding.encoding import Encoding
from nearfar.encoding.text import MISSING, each_distinct
from nearfar.metric import Metric
from nearfar.neighbors.search import Neighbors, Search
from nearfar.neighbors.vote import mean_vote, winning_class
from nearfar.tables.batches import Batch
from nearfar.tables.labels import read_label_column
from nearfar.tables.options import FileOptions
from nearfar.tables.source import find_column
from nearfar.tables.writing import Piece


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
        self.label, self.labels, self.ids, self.search = label, labels, ids, Search(mapped)
        if labels is not None and labels.dtype.kind != "f":
            # Numbered by name, so that the order of the rows cannot settle a tie.
            self._classes = sorted(set(labels.tolist()) - {None})
            numbers = {name: number for number, name in enumerate(self._classes)}
            self._codes = each_distinct(lambda name: numbers.get(name, -1), labels, np.intp)

    def find(self, queries: Floats, first: int, k: int, among_themselves: bool) -> Found:
        """The `k` nearest rows to the queries, whose numbers start at `first`."""
        numbers = np.arange(first, first + len(queries))
        groups = (numbers, np.arange(len(self.search.rows))) if among_themselves else None
        with start_workers(None) as workers:
            parts = self.search.summarise(
                queries, k, lambda near: (*near.first(k), self._vote(near)), workers, groups
            )
        distances, rows, votes = map(np.concatenate, zip(*parts, strict=True))
        return Found(numbers, rows, distances, None if self.labels is None else votes)

    def _vote(self, near: Neighbors) -> Any:
        if self.labels is None:
            return []
        if self.labels.dtype.kind == "f":
            return mean_vote(near, self.labels[near.rows])
        winners = winning_class(near, self._codes[near.rows], len(self._classes) + 1)
        return np.array([*self._classes, None], dtype=object)[winners]


def filled(labels: Any) -> Any:
    """Labels as a table's cells."""
    return labels if labels.dtype.kind == "f" else np.where(labels.astype(bool), labels, "")


def read_searched(
    source: MappedFile, continuous: bool, as_queries: bool
) -> tuple[Reference, list[tuple[Piece, Floats]]]:
    """A file to search; and its pieces if they are the queries too, as a pipe is read once."""
    own: list[tuple[Piece, Floats]] = []

    def remembered(batch: Batch, mapped: Floats) -> tuple[Batch, Floats]:
        if as_queries:
            own.append((batch.others, mapped))
        return batch, mapped

    with progress(f"Reading {source.path}") as show:
        pieces = starmap(remembered, source.pieces(show))
        return _gather(pieces, source.metric, source.options, continuous), own


def _gather(
    pieces: Iterable[tuple[Batch, Floats]], metric: Metric, options: FileOptions, continuous: bool
) -> Reference:
    """Gather a file's mapped rows, IDs and labels. The label is by default that of the fit."""
    pieces = iter(pieces)
    first, head = next(pieces)
    trained = metric.encoding or Encoding(())
    usual = trained.label if trained.label in first.others else None
    label, id_column = (_carried(wanted, first) for wanted in (options.label or usual, options.id))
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

    options = replace(
        options,
        missing=(*options.missing, *(word for word in trained.missing if word not in MISSING)),
        match_case=options.match_case or trained.match_case,
    )
    written = np.concatenate(texts[label])
    kind = trained.label_kind if label == trained.label else None
    categorical = label in (find_column(name, first.names) for name in options.categorical)
    if continuous or categorical:
        kind = "continuous" if continuous else "as written" if kind == "as written" else "classes"
    lines = np.arange(len(written)) + 1
    cells = Cells(
        label, written, None, kind is not None, options=options, lines=lines, unit="Data row"
    )
    mark = DecimalMark(options.decimal, trained.decimal)
    mark.watch([cells] if kind in (None, "continuous") else [])
    labels = read_label_column(cells, mark.settle(), kind).values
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
