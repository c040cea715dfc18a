"""The kinds of column. Each module here is imported, and its classes enter themselves."""

from importlib import import_module
from pkgutil import iter_modules

from nearfar.storage.old_names import old_column

__getattr__ = old_column


def import_kinds() -> None:
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
