"""The transform command."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.cli.mapped_file import MappedFile
from nearfar.cli.models import is_adapter, load_mapper
from nearfar.cli.outputs import PRINTED, describe_written, table_target
from nearfar.cli.terminal import progress
from nearfar.codes.quantizer import Quantizer
from nearfar.encoding.encoded import Encoded
from nearfar.metric import Metric, metric_of
from nearfar.tables.options import FileOptions
from nearfar.tables.writing import Piece, beside, dimensions, write_table


def run(
    model: Path,
    data: Path,
    options: FileOptions,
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
        source = MappedFile(data, metric, options)

        def columns(rows: Encoded, Z: Floats) -> Piece:
            Z = _in_float32(finish(rows, Z)) if float32 else finish(rows, Z)
            return {vector: Z} if vector else dimensions(Z)

        with progress(f"Writing {output}", shown=output != PRINTED) as show:
            pieces = (beside(b.others, columns(b.rows, Z)) for b, Z in source.pieces(show))
            written = write_table(target, pieces)
        return {"data": source.describe(), "output": describe_written(written, target)}


def _steps(path: Path, float32: bool) -> tuple[Metric, Callable[[Encoded, Floats], Any]]:
    """The metric that reads the file, and what then becomes of its rows and their mapped form."""
    model = load_mapper(path)
    if is_adapter(model):
        return Metric(np.eye(model.n_features_in_)), lambda _, Z: model.transform(Z)
    if not isinstance(model, Quantizer):
        return metric_of(model), lambda _, Z: Z
    if float32:
        raise ValueError(f"{path} gives {model.precision}, so leave out --float32.")
    return model.metric, lambda rows, _: model.transform(rows)


def _in_float32(Z: Floats) -> Floats:
    if np.abs(Z).max(initial=0) > np.finfo(np.float32).max:
        raise ValueError("A mapped number is too large for float32; leave out --float32.")
    return Z.astype(np.float32)
