"""The classes that pickles of releases 0.1 and 0.2 name by a path that no longer exists."""

import sys
from functools import partial
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, Self

_COLUMNS = "CategoryColumn", "DateColumn", "NumberColumn", "OrderedColumn"
_MODULES = {
    "encoding.column_kinds": _COLUMNS,
    "learners.manifold": ("Reconstruction",),
    "learners.memory": ("Memory",),
    "learners.streaming": ("_Batch",),
    "predictors.explanation": ("Case", "Difference", "Explanation", "Shown"),
    "predictors.index": ("Index",),
    "predictors.rows": ("KeptRows",),
}
_MOVED = {
    **{name: f"encoding.columns.{name.removesuffix('Column').lower()}:{name}" for name in _COLUMNS},
    **{name: f"search.explanation:{name}" for name in ("Case", "Difference", "Explanation")},
    "Encoding": "encoding.encoding:Encoding",
    "Index": "search.index:Index",
    "Reconstruction": "learners.lrmlmr.reconstruction:Reconstruction",
    "_Batch": "fitting.reservoir:Batch",
}


class _Fields:
    """It stands in for a class that is gone, until `old_layouts` has read its fields."""

    def __new__(cls, *items: Any) -> Self:
        self = super().__new__(cls)
        vars(self).update({"items": items} if items else {})  # those of a named tuple
        return self


def keep_old_paths() -> None:
    for old, names in _MODULES.items():
        module = sys.modules[f"nearfar.{old}"] = ModuleType(f"nearfar.{old}")
        vars(module)["__getattr__"] = partial(old_class, names)


def old_class(names: tuple[str, ...], name: str) -> type:
    if name not in names:
        raise AttributeError(name)
    return resolve_name(f"nearfar.{_MOVED[name]}") if name in _MOVED else type(name, (_Fields,), {})


# Release 0.1 had a module where the package `encoding.columns` is.
old_column = partial(old_class, (*_COLUMNS, "Encoding"))
