"""The rows that a search looks through, and what it finds among them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import require_memory
from nearfar.base.wording import listed, quoted
from nearfar.cli.mapped_file import MappedFile
from nearfar.cli.terminal import progress
from nearfar.encoding.cells import Cells
from nearfar.encoding.decimal_mark import DecimalMark
from nearfar.encoding.encoded import Encoded
from nearfar.encoding.encoding import Encoding
from nearfar.encoding.text import MISSING
from nearfar.metric import Metric
from nearfar.neighbors.search import Neighbors
from nearfar.neighbors.vote import mean_vote, winning_class
from nearfar.search.rows import MappedRows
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


@dataclass(frozen=True)
class Reference:
    """A file's rows, with labels that are text or None, floats with NaN, or absent."""

    rows: MappedRows
    ids: Any
    label: str | None = None
    labels: Any = None

    def find(self, queries: Floats, first: int, k: int, among_themselves: bool) -> Found:
        """The `k` nearest rows to the queries, whose numbers start at `first`."""
        numbers = np.arange(first, first + len(queries))
        groups = (numbers, np.arange(len(self.rows))) if among_themselves else None
        parts = self.rows.summarise(
            queries, k, lambda near: (*near.first(k), self._vote(near)), None, groups
        )
        distances, rows, votes = map(np.concatenate, zip(*parts, strict=True))
        return Found(numbers, rows, distances, None if self.labels is None else votes)

    def _vote(self, near: Neighbors) -> Any:
        if self.labels is None:
            return []
        if (labels := self.labels[near.rows]).dtype.kind == "f":
            return mean_vote(near, labels)
        # Numbered by name, so that the order of the rows cannot settle a tie.
        names, codes = np.unique(np.append("", filled(labels)), return_inverse=True)
        winners = winning_class(near, codes[1:] - 1, len(names))
        return np.array([*names[1:], None], dtype=object)[winners]


def filled(labels: Any) -> Any:
    """Labels as a table's cells."""
    return labels if labels.dtype.kind == "f" else np.where(labels.astype(bool), labels, "")


def read_searched(
    source: MappedFile, continuous: bool, as_queries: bool
) -> tuple[Reference, list[tuple[Piece, Floats]]]:
    """A file to search; and its pieces if they are the queries too, as a pipe is read once."""
    with progress(f"Reading {source.path}") as show:
        batches, own, size = [], list[tuple[Piece, Floats]](), 0
        for batch, mapped in source.pieces(show):
            batches.append(batch)
            own += [(batch.others, mapped)] * as_queries
            size += 4 * mapped.nbytes
            require_memory(
                size, "Searching these rows", "Fit with --set n_components=N, or use FAISS."
            )
        return _gather(batches, source.metric, source.options, continuous), own


def _gather(
    batches: list[Batch], metric: Metric, options: FileOptions, continuous: bool
) -> Reference:
    """The label is by default that of the fit."""
    first, rows = batches[0], MappedRows(metric, Encoded.joined([b.rows for b in batches]).values)
    trained = metric.encoding or Encoding(())
    usual = trained.label if trained.label in first.others else None
    label, id_column = (_carried(wanted, first) for wanted in (options.label or usual, options.id))
    ids = np.concatenate([batch.others[id_column] for batch in batches]) if id_column else None
    if not label:
        return Reference(rows, ids)

    options = replace(
        options,
        missing=(*options.missing, *(word for word in trained.missing if word not in MISSING)),
        match_case=options.match_case or trained.match_case,
    )
    written = np.concatenate([batch.others[label] for batch in batches])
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
    return Reference(rows, ids, label, labels)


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
