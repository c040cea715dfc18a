"""Opening the model that a command is given."""

from pathlib import Path
from typing import Any

from nearfar.metric import Metric, metric_of
from nearfar.storage.loading import load


def load_mapper(path: Path) -> Any:
    """A model of any kind that maps rows."""
    if type(model := load(path)).__name__ == "Matcher":
        raise ValueError(
            f"{path} is a matcher, which maps no rows. Link a file with nearfar match A B, or "
            "look up new rows in Python with nearfar.load(FILE).match(rows)."
        )
    return model


def load_metric(path: Path) -> Metric:
    """The metric in a file of any kind."""
    if is_adapter(model := load_mapper(path)):
        raise ValueError(
            f"{path} is a query adapter, which has no distance. Move queries with nearfar "
            "transform, and search your documents with the result, by inner product."
        )
    return metric_of(model)


def is_adapter(model: Any) -> bool:
    """Told without importing the class, which needs scikit-learn."""
    return type(model).__name__ == "QueryAdapter"
