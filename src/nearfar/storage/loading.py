"""Opening a model file of any kind."""

import os
import zlib
from dataclasses import fields
from importlib import import_module
from typing import Any

from nearfar.storage.archive import as_data, read_entries
from nearfar.storage.old_layouts import upgraded_file
from nearfar.storage.parts import METRIC, NewerFormatError, from_data, require_known


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that its `save` wrote. Nothing in the file is executed.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Metric, Quantizer, Index, Matcher, NeighborClassifier, NeighborRegressor or QueryAdapter

    Raises
    ------
    ValueError
        If the file is damaged, is not a nearfar model, or is from a newer release.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import nearfar as nf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "model.npz")
    ...     nf.Metric([[1.0, 2.0]]).save(path)
    ...     nf.load(path).transform([[1, 1]])
    array([[3.]])
    """
    entries, comment = read_entries(path)
    try:
        require_known(version := int(entries.pop("version")))
        name, package = entries.pop("format").removeprefix("nearfar."), import_module("nearfar")
        # Only this class is imported, so that a Metric needs no scikit-learn or numba.
        cls: Any = getattr(package, name, None)
        if not hasattr(cls, "save"):
            raise NewerFormatError(f"a model of kind 'nearfar.{name}'")
        old = version < 3
        data = upgraded_file(name, entries, comment) if old else as_data(entries)
        if "components" not in data:
            return cls._from_fields(**from_data(data))
        own = {
            each.name: data.pop(each.name) for each in fields(package.Metric) if each.name in data
        }
        metric = package.Metric._from_fields(**from_data(own))
        if cls is package.Metric and not data:
            return metric
        return cls._from_fields(**from_data(_placed(metric, data)))
    except NewerFormatError as error:
        raise ValueError(f"{path} has {error}, from a newer nearfar. Upgrade nearfar.") from None
    except (AttributeError, LookupError, TypeError, ValueError, zlib.error) as error:
        raise ValueError(f"{path} is a damaged nearfar model file ({error!r}).") from error


def _placed(metric: Any, data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    if data.get("kind") == METRIC["kind"]:
        return metric
    return {name: _placed(metric, each) for name, each in data.items()}
