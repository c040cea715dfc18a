"""A query adapter as an ONNX model."""

from typing import Any

import numpy as np

from nearfar.adapter.estimator import QueryAdapter
from nearfar.export.onnx_graph import serialised


def adapter_model(adapter: QueryAdapter, *, float64: bool = False) -> bytes:
    """A graph from queries `X` to ``Z = adapter.transform(X)``."""
    from onnx import helper

    node, (weights, anchors, steps, sharpness) = helper.make_node, adapter._adaptation
    number = np.float64 if float64 else np.float32
    constants: dict[str, Any] = {"tiny": np.finfo(number).tiny, "one": 1.0, "sharpness": sharpness}

    def unit(source: str, result: str) -> list[Any]:
        return [
            node("ReduceL2", [source], [f"{source}_length"], axes=[1]),
            node("Max", [f"{source}_length", "tiny"], [f"{source}_divisor"]),
            node("Div", [source, f"{source}_divisor"], [result]),
        ]

    nodes, moved = unit("X", "units"), "units"
    if weights is not None:
        constants["matrix"], moved = np.eye(len(weights)) + weights, "linear"
        nodes += [node("MatMul", ["units", "matrix"], ["product"]), *unit("product", moved)]
    if anchors is not None:
        constants |= {"anchors": anchors.T, "steps": steps}
        nodes += [
            node("MatMul", ["units", "anchors"], ["cosines"]),
            node("Sub", ["cosines", "one"], ["gaps"]),
            node("Mul", ["gaps", "sharpness"], ["exponents"]),
            node("Exp", ["exponents"], ["closeness"]),
            node("MatMul", ["closeness", "steps"], ["step"]),
            node("Add", [moved, "step"], ["stepped"]),
        ]
        moved = "stepped"
    nodes += [*unit(moved, "direction"), node("Mul", ["direction", "X_length"], ["Z"])]
    used = {name for each in nodes for name in each.input}
    arrays = {name: np.asarray(constants[name], number) for name in constants if name in used}
    return serialised(nodes, arrays, (adapter.n_features_in_,) * 2, {})
