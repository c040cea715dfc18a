"""Classes that pickles of earlier releases name by a path that no longer exists."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

_MOVED = {
    "encoding.columns": {
        "CategoryColumn": "encoding.column_kinds.CategoryColumn",
        "DateColumn": "encoding.column_kinds.DateColumn",
        "Encoding": "encoding.encoding.Encoding",
        "NumberColumn": "encoding.column_kinds.NumberColumn",
    },
    "learners.manifold": {"Reconstruction": "learners.lrmlmr.reconstruction.Reconstruction"},
    "learners.memory": {"Memory": "fitting.reservoir.Reservoir"},
    "learners.streaming": {"_Batch": "fitting.reservoir.Batch"},
}


def keep_old_paths() -> None:
    for old, classes in _MOVED.items():
        module = sys.modules[f"nearfar.{old}"] = ModuleType(f"nearfar.{old}")
        vars(module)["__getattr__"] = partial(_find, classes)


def _find(classes: dict[str, str], name: str) -> Any:
    if name not in classes:
        raise AttributeError(name)
    home, _, new_name = classes[name].rpartition(".")
    return getattr(import_module(f"nearfar.{home}"), new_name)
