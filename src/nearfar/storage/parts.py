"""A model's parts as plain data: dicts, tuples, text, numbers and arrays.

A part is stored under its kind, and never under its class, so classes can move. Files and pickles
hold the same data.
"""

import json
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array, issparse

VERSION = 3
METRIC = {"kind": "metric"}  # in a file: where the metric belongs among the parts
Class = TypeVar("Class", bound=type)

_KINDS: dict[type, str] = {}
_BUILDERS: dict[str, Callable[..., Any]] = {
    "dict": lambda items: dict(items),
    "objects": lambda items: np.fromiter(items, object, len(items)),
    "sparse": lambda shape, **arrays: _checked(
        csr_array((arrays["data"], arrays["indices"], arrays["indptr"]), shape)
    ),
}


class NewerFormatError(ValueError):
    """The data has something that this release does not know."""


def part(kind: str) -> Callable[[Class], Class]:
    """Store a dataclass or a named tuple as its fields. A new field needs a default."""

    def register(cls: Class) -> Class:
        _KINDS[cls], _BUILDERS[kind] = kind, cls
        return cls

    return register


def to_data(value: Any) -> Any:
    """Each part becomes a dict with its "kind". What is not ours stays as it is."""
    if kind := _KINDS.get(type(value)):
        names = getattr(value, "_fields", None) or [each.name for each in fields(value)]
        return {"kind": kind} | {name: to_data(getattr(value, name)) for name in names}
    if type(value) is dict:
        items = {key: to_data(each) for key, each in value.items()}
        return {"kind": "dict", "items": tuple(items.items())} if "kind" in items else items
    if type(value) in (list, tuple):
        return type(value)(map(to_data, value))
    if type(value) is np.ndarray and value.dtype == object and value.ndim == 1:
        return {"kind": "objects", "items": tuple(value)}
    if issparse(value):
        value = csr_array(value)
        names = "shape", "data", "indices", "indptr"
        return {"kind": "sparse"} | {name: getattr(value, name) for name in names}
    return value


def from_data(data: Any) -> Any:
    if type(data) in (list, tuple):
        return type(data)(map(from_data, data))
    if type(data) is not dict:
        return data
    values = {key: from_data(each) for key, each in data.items()}
    if (kind := values.pop("kind", None)) and kind not in _BUILDERS:
        raise NewerFormatError(f"a part of kind {kind!r}")
    return _BUILDERS[kind](**values) if kind else values


def from_json(text: str, arrays: dict[str, Any]) -> Any:
    """Plain data, in which an array is given as its name among `arrays`."""

    def whole(data: Any) -> Any:
        if isinstance(data, dict):
            array = data.get("kind") == "array"
            return arrays[data["entry"]] if array else {k: whole(v) for k, v in data.items()}
        return tuple(map(whole, data)) if isinstance(data, list) else data

    return whole(json.loads(text))


def require_known(version: int) -> None:
    if version > VERSION:
        raise NewerFormatError(
            f"format version {version} (this release reads up to version {VERSION})"
        )


def _checked(matrix: csr_array) -> csr_array:
    matrix.check_format()
    return matrix
