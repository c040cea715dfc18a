"""The export command."""

import json
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.base.files import first_bytes, replacing
from nearfar.base.wording import count, listed
from nearfar.cli.models import is_adapter, load_mapper
from nearfar.cli.outputs import PRINTED, check_outputs, describe_written, table_target
from nearfar.cli.terminal import say
from nearfar.codes.quantizer import Quantizer
from nearfar.export.faiss_index import faiss_index
from nearfar.export.inputs import input_columns, require_exportable
from nearfar.export.onnx_graph import onnx_model
from nearfar.metric import Metric, metric_of
from nearfar.tables.writing import WRITERS, Piece, dimensions, write_table

_ENDINGS = {"onnx": (".onnx",), "faiss": (".faiss", ".index"), "matrix": tuple(WRITERS)}
_USE = {
    "matrix": "Each row is a column of X: Z = (X - center) @ [z1, z2, ...]",
    "onnx": "The input is X and the output is Z",
    "faiss": "It is an empty index: faiss.read_index it, add rows, and search",
}


def run(model: Path, output: Path, kind: str | None, float64: bool) -> dict[str, Any]:
    kind = _choose_format(output, kind)
    if kind == "faiss" and float64:
        raise ValueError("FAISS works only in float32; --float64 is for ONNX.")
    precision = "float64" if float64 or kind == "matrix" else "float32"
    if is_adapter(loaded := load_mapper(model)):
        return _export_adapter(loaded, model, output, kind, precision)
    if isinstance(loaded, Quantizer):
        raise ValueError(f"{model} is a quantizer, and exports give floats; export its metric.")
    metric = metric_of(loaded)
    require_exportable(metric)
    if kind == "matrix":
        with table_target(output, [model]) as target:
            assert target is not None
            describe_written(write_table(target, [_matrix(metric)]), target)
            return _describe(metric, output, kind, precision)

    if kind == "onnx":
        _write(model, output, kind, lambda: onnx_model(metric, float64=float64))
    else:
        _write(model, output, kind, lambda: faiss_index(metric))
    return _describe(metric, output, kind, precision)


def _export_adapter(
    adapter: Any, model: Path, output: Path, kind: str, precision: str
) -> dict[str, Any]:
    from nearfar.export.adapter_graph import adapter_model  # it imports scikit-learn

    if kind != "onnx":
        raise ValueError(f"{model} is a query adapter, which exports only to ONNX.")
    _write(model, output, kind, lambda: adapter_model(adapter, float64=precision == "float64"))
    width = adapter.n_features_in_
    say(f"  {_USE[kind]}: each is {count(width, 'column')} of {precision}, a query to a row.")
    return {"path": str(output), "format": kind, "precision": precision, "dimensions": width}


def _write(model: Path, output: Path, kind: str, content: Callable[[], bytes]) -> None:
    check_outputs([output], [model])
    if (head := first_bytes(output)) and not _is_export(head, kind):
        what = "an empty FAISS index" if kind == "faiss" else "an ONNX export of nearfar"
        raise ValueError(f"{output} exists and is not {what}; give the export another name.")
    if find_spec(kind) is None:
        raise ValueError(
            f"This export needs an extra: in nearfar's folder, pip install '.[{kind}]'."
        )
    with replacing(output) as stream:
        stream.write(content())
    say(f"Wrote {output}.", "bold")


def _is_export(head: bytes, kind: str) -> bool:
    """An index starts with its type, width and number of rows, and a graph with its producer."""
    if kind == "faiss":
        return head.startswith(b"IxPT") and not any(head[8:16])
    return b"\x12\x07nearfar" in head[:32]


def _choose_format(output: Path, kind: str | None) -> str:
    name = ".csv" if output == PRINTED else output.name.lower()
    named = next((each for each, endings in _ENDINGS.items() if name.endswith(endings)), None)
    if kind and named and kind != named:
        raise ValueError(f"The name {output} does not suit --format {kind}; change one of them.")
    if chosen := kind or named:
        return chosen
    raise ValueError(
        f"Cannot tell the format of {output}; end its name in .onnx, .faiss or, for the matrix, "
        f"{', '.join(WRITERS)}."
    )


def _matrix(metric: Metric) -> Piece:
    return {
        "column": np.array(input_columns(metric), dtype=object),
        "center": metric.center,
        "unit_length": np.full(len(metric.center), int(metric.normalize)),
        **dimensions(metric.components.T),
    }


def _describe(metric: Metric, output: Path, kind: str, precision: str) -> dict[str, Any]:
    names = input_columns(metric)
    if metric.normalize and kind == "matrix":
        say(f"  {_USE[kind]}; then scale each row of Z to length 1.")
    else:
        say(f"  {_USE[kind]}.")
    if kind != "matrix":
        say(f"  The centring {'and the unit length are' if metric.normalize else 'is'} included.")
    say(f"  It takes {count(len(names), 'column')} of {precision}, in order: {listed(names, 40)}")
    if len(names) > 40:
        say("  --json lists them all.")
    if metric.encoding and metric.encoding.has_curves:
        say("  Compute the curves first; --json gives them, and the manual their formula.")
    elif metric.encoding:
        say("  Fill in missing cells first; --json gives the values, and how columns are encoded.")
    if metric.encoding and (changed := metric.encoding.changed):
        say(f"  These must be encoded as the manual's model file says: {listed(changed)}")
    return {
        "path": str(output),
        "format": kind,
        "precision": precision,
        "columns": names,
        "dimensions": len(metric.components),
        "unit_length": metric.normalize,
        "encoding": metric.encoding and json.loads(metric.encoding.to_json()),
    }
