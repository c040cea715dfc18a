"""Reading a file through a metric, for every command that uses one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.arrays import Floats
from nearfar.cli.terminal import no_progress, say
from nearfar.encoding.surprises import Surprises
from nearfar.metric import Metric
from nearfar.tables.batches import Batch, read_batches
from nearfar.tables.options import ReadOptions
from nearfar.wording import count


class MappedFile:
    """A file's rows under a metric, in pieces, with an account of how they were read."""

    def __init__(self, path: Path, metric: Metric, reading: ReadOptions) -> None:
        self.path, self.metric, self.reading = path, metric, reading
        self.n_rows = self._n_filled = 0
        self._surprises = Surprises()
        self._notes: dict[str, None] = {}

    def pieces(self, show: Callable[[str], None] = no_progress) -> Iterator[tuple[Batch, Floats]]:
        for batch in read_batches(self.path, self.metric, self.reading, self._surprises):
            with np.errstate(over="ignore", invalid="ignore"):
                mapped = self.metric._map(batch.rows)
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
        reading = replace(self.reading, label=None, id=None, ignore=(), sheet=sheet)
        return MappedFile(path or self.path, self.metric, reading)

    def describe(self) -> dict[str, Any]:
        say(f"Read {count(self.n_rows, 'row')} from {self.path}.", "bold")
        for note in self._notes:
            say(f"  {note}")
        if self._n_filled:
            say(f"  Filled in {count(self._n_filled, 'missing cell')}, as in the fit.")
        self.warn_of_surprises()
        return {
            "path": str(self.path),
            "rows": self.n_rows,
            "filled_cells": self._n_filled,
            "unseen": dict(self._surprises.unseen),
            "far_cells": dict(self._surprises.far),
            "notes": list(self._notes),
        }

    def warn_of_surprises(self) -> None:
        self._surprises.warn(str(self.path))
