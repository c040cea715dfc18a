"""The quantize command."""

from pathlib import Path
from typing import Any

from nearfar.base.wording import count
from nearfar.cli.mapped_file import MappedFile
from nearfar.cli.models import load_metric
from nearfar.cli.outputs import check_outputs
from nearfar.cli.terminal import progress, say
from nearfar.codes.quantizer import Quantizer
from nearfar.encoding.encoded import Encoded
from nearfar.tables.options import FileOptions


def run(
    model: Path, data: Path, options: FileOptions, precision: Any, output: Path
) -> dict[str, Any]:
    check_outputs([], [model, data], output)
    source = MappedFile(data, metric := load_metric(model), options)
    with progress(f"Learning from {data}") as show:
        rows = Encoded.joined([batch.rows for batch, _ in source.pieces(show)])
        quantizer = Quantizer(metric, rows, precision)
    described, size = source.describe(), quantizer.transform(rows[:1]).nbytes
    quantizer.save(output)
    say(f"Wrote {output}.", "bold")
    say(f"  With it, nearfar transform writes {count(size, 'byte')} a row.")
    return {"data": described, "model": str(output), "precision": precision, "bytes": size}
