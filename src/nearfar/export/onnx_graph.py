"""A metric as an ONNX model."""

import json
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.export.inputs import in_float32, input_columns
from nearfar.metric import Metric

_OPSET, _IR_VERSION = 13, 7  # old enough for every runtime in use


def onnx_model(metric: Metric, *, float64: bool = False) -> bytes:
    """A graph from rows `X` to ``Z = metric.transform(X)``, with the columns in its metadata."""
    from onnx import helper

    bias: Floats
    if float64:
        center, matrix, bias = metric.center, metric.components, np.zeros(len(metric.components))
    else:
        center, matrix, bias = in_float32(metric, "add --float64")
    nodes = [
        helper.make_node("Sub", ["X", "center"], ["centered"]),
        helper.make_node("MatMul", ["centered", "weights"], ["product"]),
        helper.make_node("Add", ["product", "bias"], ["mapped" if metric.normalize else "Z"]),
    ]
    if metric.normalize:
        nodes.append(helper.make_node("LpNormalization", ["mapped"], ["Z"], axis=1, p=2))
    metadata = {"columns": json.dumps(input_columns(metric))}
    if metric.encoding:
        metadata["encoding"] = metric.encoding.to_json()
    constants = {"center": center, "weights": matrix.T, "bias": bias}
    return serialised(nodes, constants, matrix.shape[::-1], metadata)


def serialised(
    nodes: list[Any], constants: dict[str, Any], widths: tuple[int, ...], metadata: dict[str, str]
) -> bytes:
    """A model from `X` to `Z`, which have these widths and the constants' precision."""
    from onnx import helper, numpy_helper

    kind = helper.np_dtype_to_tensor_dtype(next(iter(constants.values())).dtype)
    graph = helper.make_graph(
        nodes,
        "metric",
        [helper.make_tensor_value_info("X", kind, ["rows", widths[0]])],
        [helper.make_tensor_value_info("Z", kind, ["rows", widths[1]])],
        [numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    model = helper.make_model(
        graph,
        producer_name="nearfar",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    helper.set_model_props(model, metadata)
    return bytes(model.SerializeToString())
