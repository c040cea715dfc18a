"""Warnings that point at the user's own line, however deep in the package they arise."""

import inspect
import warnings


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("nearfar."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


class DataWarning(UserWarning):
    """About unusual cells. Cross-validation gives it for the whole table, and not for each fold."""


class DegenerateWarning(UserWarning):
    """A metric is zero, or cannot part some pairs. Where fits are scored, the score shows that."""
