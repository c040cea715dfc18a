"""Opening a model file of any kind."""

import os
from importlib import import_module
from typing import Any

from nearfar.codes.quantizer import Quantizer
from nearfar.encoding.encoding import NewerEncodingError
from nearfar.metric import Metric, metric_of
from nearfar.storage.archive import reading_archive

# Each is imported only when its file is met, so that a Metric needs no scikit-learn or numba.
_KINDS = "Metric", "Quantizer", "Index", "NeighborClassifier", "NeighborRegressor", "QueryAdapter"


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that its `save` wrote. Nothing in the file is executed.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Metric, Quantizer, Index, NeighborClassifier, NeighborRegressor or QueryAdapter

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
    with reading_archive(path) as (kind, entries):
        if (name := kind.removeprefix("nearfar.")) not in _KINDS:
            raise NewerEncodingError(f"a model of kind {kind!r}")
        return getattr(import_module("nearfar"), name)._from_entries(entries)


def load_metric(path: str | os.PathLike[str]) -> Metric:
    """The metric in a file of any kind."""
    model = load(path)
    if is_adapter(model):
        raise ValueError(
            f"{path} is a query adapter, which has no distance. Move queries with nearfar "
            "transform, and search your documents with the result, by inner product."
        )
    return metric_in(model)


def metric_in(model: Any) -> Metric:
    """The metric of a loaded model that is not an adapter."""
    holds_one = hasattr(model, "search") or isinstance(model, Quantizer)
    return metric_of(model.metric if holds_one else model)


def is_adapter(model: Any) -> bool:
    """Told without importing the class, which needs scikit-learn."""
    return hasattr(model, "_adaptation")
