"""Reading a file through a metric, for every command that uses one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.wording import count
from nearfar.cli.terminal import no_progress, say
from nearfar.encoding.unusual import UnusualCells
from nearfar.metric import Metric
from nearfar.tables.batches import Batch, read_batches
from nearfar.tables.options import FileOptions


class MappedFile:
    """A file's rows under a metric, in pieces, with an account of how they were read."""

    def __init__(self, path: Path, metric: Metric, options: FileOptions) -> None:
        self.path, self.metric, self.options = path, metric, options
        self.n_rows = self._n_filled = 0
        self._unusual = UnusualCells()
        self._notes: dict[str, None] = {}

    def pieces(self, show: Callable[[str], None] = no_progress) -> Iterator[tuple[Batch, Floats]]:
        for batch in read_batches(self.path, self.metric, self.options, self._unusual):
            with np.errstate(over="ignore", invalid="ignore"):
                mapped = self.metric.transform(batch.rows)
                overflows = ~np.isfinite(np.einsum("ij,ij->i", mapped, mapped))
            if overflows.any():
                row = self.n_rows + overflows.argmax() + 1
                raise ValueError(f"Data row {row:,} of {self.path} has a number too large to map.")
            self.n_rows += len(mapped)
            self._n_filled += batch.n_filled
            self._notes |= dict.fromkeys(batch.notes)
            yield batch, mapped
            show(count(self.n_rows, "row"))
        if not self.n_rows:
            raise ValueError(f"{self.path} has no data rows.")

    def queries(self, path: Path | None, sheet: str | None) -> "MappedFile":
        """Another file or sheet, read with the options that do not name this one's columns."""
        options = replace(self.options, label=None, id=None, ignore=(), sheet=sheet)
        return MappedFile(path or self.path, self.metric, options)

    def describe(self) -> dict[str, Any]:
        say(f"Read {count(self.n_rows, 'row')} from {self.path}.", "bold")
        for note in self._notes:
            say(f"  {note}")
        if self._n_filled:
            say(f"  Filled in {count(self._n_filled, 'missing cell')}, as in the fit.")
        self.warn_of_unusual_cells()
        return {
            "path": str(self.path),
            "rows": self.n_rows,
            "filled_cells": self._n_filled,
            "unseen": dict(self._unusual.unseen),
            "far_cells": dict(self._unusual.far),
            "notes": list(self._notes),
        }

    def warn_of_unusual_cells(self) -> None:
        self._unusual.warn(str(self.path))
