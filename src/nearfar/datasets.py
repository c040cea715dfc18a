"""The public data sets that the two papers use, from the UCI Machine Learning Repository."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import fetch_openml, load_iris, load_wine

from nearfar.base.arrays import Floats, Integers

__all__ = ["NAMES", "load"]


class _Description(NamedTuple):
    rows: int
    columns: int
    classes: int
    openml_name: str | None = None


_SETS = {
    "balance": _Description(625, 4, 3, "balance-scale"),
    "dermatology": _Description(366, 34, 6, "dermatology"),
    "ecoli": _Description(336, 7, 8, "ecoli"),
    "flare": _Description(1066, 12, 6),
    "glass": _Description(214, 9, 6, "glass"),
    "iris": _Description(150, 4, 3),
    "optdigits": _Description(5620, 64, 10, "optdigits"),
    "pima": _Description(768, 8, 2, "diabetes"),
    "protein": _Description(116, 20, 6),
    "segmentation": _Description(2310, 19, 7, "segment"),
    "soybean_large": _Description(683, 35, 19, "soybean"),
    "soybean_small": _Description(47, 35, 4),
    "thyroid": _Description(215, 5, 3, "thyroid-new"),
    "wine": _Description(178, 13, 3),
}
_BUNDLED = {"iris": load_iris, "wine": load_wine}

NAMES = tuple(_SETS)
"""The names that :func:`load` knows."""


def load(name: str, folder: str | os.PathLike[str] | None = None) -> tuple[Floats, Integers]:
    """Read a data set, and check its numbers of rows, columns and classes.

    Parameters
    ----------
    name : str
        One of `NAMES`.
    folder : str or path, optional
        Holds ``NAME.csv`` or ``uci/NAME.csv``: comma separated, with one header row, numbers, and
        the class last. Without it, the set comes with scikit-learn or is downloaded from OpenML.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        As published, with NaN for a missing cell.
    y : ndarray of shape (n_samples,)
        The classes, numbered from 0.

    Raises
    ------
    OSError
        If the set is not in the folder, or cannot be downloaded.
    ValueError
        If what was found is not that set.

    Examples
    --------
    >>> import nearfar as nf
    >>> X, y = nf.datasets.load("wine")
    >>> X.shape
    (178, 13)
    """
    if name not in _SETS:
        raise ValueError(f"There is no data set {name!r}. The names are: {', '.join(NAMES)}.")
    X, labels = _fetch(name) if folder is None else _read(name, Path(folder))
    classes, y = np.unique(labels, return_inverse=True)
    found, expected = (*X.shape, len(classes)), _SETS[name][:3]
    if found != expected:
        raise ValueError(
            f"{name} has {expected} rows, columns and classes, but what was read has {found}."
        )
    return X, y


def _read(name: str, folder: Path) -> tuple[Floats, np.ndarray]:
    path = (folder / "uci" if (folder / "uci").is_dir() else folder) / f"{name}.csv"
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    try:
        cells = np.loadtxt(
            path, str, comments=None, delimiter=",", quotechar='"', encoding="utf-8", ndmin=2
        )[1:]
        cells = np.char.strip(cells)
        return np.where(cells[:, :-1] == "", "nan", cells[:, :-1]).astype(float), cells[:, -1]
    except ValueError as error:
        raise ValueError(
            f"{path} must be comma separated, with a header row, numbers and the class last "
            f"({error})."
        ) from error


def _fetch(name: str) -> tuple[Floats, np.ndarray]:
    if name in _BUNDLED:
        return _BUNDLED[name](return_X_y=True)
    source = _SETS[name].openml_name
    if source is None:
        raise FileNotFoundError(f"{name} has no download; supply {name}.csv in a data folder.")
    try:
        return fetch_openml(
            source, version=1, return_X_y=True, as_frame=False, parser="liac-arff", n_retries=1
        )
    except (OSError, ValueError) as error:
        raise OSError(f"{name} could not be downloaded from OpenML ({error}).") from error
