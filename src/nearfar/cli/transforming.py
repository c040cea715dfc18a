"""The transform command, and the mapped rows of a file, which the search also reads."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.arrays import Floats
from nearfar.cli.outputs import PRINTED, describe_written, table_target
from nearfar.cli.terminal import progress, say
from nearfar.codes.quantizer import Quantizer
from nearfar.encoding.surprises import Surprises
from nearfar.loading import is_adapter, load, metric_in
from nearfar.metric import Metric
from nearfar.tables.batches import Batch, read_batches
from nearfar.tables.options import ReadOptions
from nearfar.tables.writing import Piece, beside, dimensions, write_table
from nearfar.wording import count


class MappedFile:
    """A file's rows under a metric, in pieces, with an account of how they were read."""

    def __init__(self, path: Path, metric: Metric, reading: ReadOptions) -> None:
        self.path, self._metric, self._reading = path, metric, reading
        self.n_rows = self._n_filled = 0
        self._surprises = Surprises()
        self._notes: dict[str, None] = {}

    def pieces(self, show: Callable[[str], None]) -> Iterator[tuple[Batch, Floats]]:
        for batch in read_batches(self.path, self._metric, self._reading, self._surprises):
            with np.errstate(over="ignore", invalid="ignore"):
                mapped = self._metric._map(batch.rows)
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


def run(
    model: Path,
    data: Path,
    reading: ReadOptions,
    output: Path,
    float32: bool = False,
    vector: str | None = None,
) -> dict[str, Any]:
    if vector is not None and output.suffix.lower() != ".parquet":
        raise ValueError(f"{output} cannot hold --vector's lists; end its name in .parquet.")
    if vector == "":
        raise ValueError("--vector needs a name for the column.")
    with table_target(output, [model, data]) as target:
        assert target is not None
        metric, finish = _steps(model, float32)
        source = MappedFile(data, metric, reading)

        def columns(Z: Floats) -> Piece:
            Z = _in_float32(finish(Z)) if float32 else finish(Z)
            return {vector: Z} if vector else dimensions(Z)

        with progress(f"Writing {output}", shown=output != PRINTED) as show:
            pieces = (beside(batch.others, columns(Z)) for batch, Z in source.pieces(show))
            written = write_table(target, pieces)
        return {"data": source.describe(), "output": describe_written(written, target)}


def _steps(path: Path, float32: bool) -> tuple[Metric, Callable[[Floats], Any]]:
    """The metric that reads the file, and what is then done to its rows."""
    model = load(path)
    if is_adapter(model):
        return Metric(np.eye(model.n_features_in_)), model.transform
    if not isinstance(model, Quantizer):
        return metric_in(model), np.asarray
    if float32:
        raise ValueError(f"{path} gives {model.precision}, so leave out --float32.")
    return model.metric, model._codes


def _in_float32(Z: Floats) -> Floats:
    if np.abs(Z).max(initial=0) > np.finfo(np.float32).max:
        raise ValueError("A mapped number is too large for float32; leave out --float32.")
    return Z.astype(np.float32)
