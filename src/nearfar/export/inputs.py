"""What an exported metric takes: which columns, and how well float32 can hold them."""

import warnings

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.wording import listed, quoted
from nearfar.metric import Metric

_NOTICEABLE = 1e-3  # of a typical distance


def require_exportable(metric: Metric) -> None:
    if metric.encoding and (names := metric.encoding.hashed):
        raise ValueError(
            "An export holds only the linear map, but this metric first turns the text or the many "
            f"categories of {listed(map(quoted, names), 5)} into numbers, which only nearfar can "
            "do. Map rows with nearfar transform, or fit again with --ignore for those columns."
        )


def input_columns(metric: Metric) -> tuple[str, ...]:
    """The names of the encoded columns, in order."""
    if metric.encoding:
        return metric.encoding.outputs
    numbers = range(1, len(metric.center) + 1)
    return metric.feature_names or tuple(f"column{number}" for number in numbers)


def in_float32(metric: Metric, remedy: str) -> tuple[Floats, Floats, Floats]:
    """A centre, a matrix and a bias, for ``(X - centre) @ matrix.T + bias``.

    Subtracting first keeps a large offset out of the products, where it would cancel. The bias
    makes up for the rounding of the centre.
    """
    with np.errstate(over="ignore"):
        center, matrix = metric.center.astype(np.float32), metric.components.astype(np.float32)
    weights = np.abs(metric.components).max(axis=0)
    vanishing = (weights > 0) & (weights < np.finfo(np.float32).tiny)
    beyond = vanishing | np.isinf(center) | np.isinf(matrix).any(axis=0)
    if beyond.any():
        name = input_columns(metric)[beyond.argmax()]
        raise ValueError(f"Column {name!r} is beyond the range of float32; {remedy}.")
    _warn_of_rounded_input(metric, remedy)
    return center, matrix, (metric.components @ (center - metric.center)).astype(np.float32)


def _warn_of_rounded_input(metric: Metric, remedy: str) -> None:
    """No arithmetic brings back the digits that rows lose as they become float32."""
    typical = np.abs(metric.center)
    if metric.encoding:  # a fit with scale=None has no centre, but its fill values are medians
        typical = np.maximum(typical, np.abs(metric.encoding.fills))
    steps = typical * np.finfo(np.float32).eps
    errors = steps * np.linalg.norm(metric.components, axis=0)
    # A metric holds no data, but learned distances are typically 1 or more.
    if np.linalg.norm(errors) > _NOTICEABLE * np.sqrt(metric.squared_threshold or 1):
        worst = errors.argmax()
        warnings.warn(
            f"Column {input_columns(metric)[worst]!r} has values near {typical[worst]:.3g}, which "
            f"float32 holds only to about {steps[worst]:.1g}, so near neighbours may change "
            f"places; {remedy}.",
            stacklevel=2,
        )
