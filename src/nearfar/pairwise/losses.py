"""Losses of a pair's margin u = r (c - squared distance), with r = +1 for a similar pair."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy.special import expit


@runtime_checkable
class Loss(Protocol):
    """A smooth convex loss of a pair's margin, for ``LLML(loss=...)``.

    The margin is positive when the pair lies on the right side of the threshold. Both methods
    work element by element on an array of any shape, and must not change it.

    Attributes
    ----------
    curvature_bound : float
        An upper limit on the second derivative.
    array_api : bool, optional
        True if both methods also take the tensors of a `device`. Otherwise they get NumPy arrays
        on every back end, which on a GPU is slow.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> class SquaredHinge:
    ...     curvature_bound = 2.0
    ...
    ...     def value(self, margin):
    ...         return (1 - margin).clip(min=0) ** 2
    ...
    ...     def derivative(self, margin):
    ...         return -2 * (1 - margin).clip(min=0)
    >>> nf.LLML(loss=SquaredHinge()).fit(*load_wine(return_X_y=True)).converged_
    True
    """

    curvature_bound: float

    def value(self, margin: Any) -> Any:
        """The loss of each margin."""

    def derivative(self, margin: Any) -> Any:
        """The slope of the loss at each margin."""


class LogLoss:
    """log(1 + exp(-u)): equation 28 of Bian and Tao."""

    curvature_bound = 0.25

    def value(self, margin: Any) -> Any:
        return np.logaddexp(0, -margin)

    def derivative(self, margin: Any) -> Any:
        return -expit(-margin)


class SmoothedHinge:
    """Linear below 0, quadratic up to 1, then zero: equation 46 of Bian and Tao."""

    curvature_bound, array_api = 1.0, True

    def value(self, margin: Any) -> Any:
        shortfall = (1 - margin).clip(0, 1)
        return shortfall * (1 - margin - shortfall / 2)

    def derivative(self, margin: Any) -> Any:
        return -(1 - margin).clip(0, 1)


def check_loss(loss: Loss) -> None:
    """Refuse a loss that would make the certificate false: not convex, or a wrong derivative."""
    if not isinstance(loss, Loss):
        raise TypeError(
            "loss must be an object with value(margin), derivative(margin) and curvature_bound; "
            f"got {loss!r}."
        )
    margins, step = np.linspace(-8, 8, 1601, retstep=True)
    values, slopes = np.asarray(loss.value(margins)), np.asarray(loss.derivative(margins))
    if values.shape != margins.shape or slopes.shape != margins.shape:
        raise ValueError("The loss's value and derivative must return one number for each margin.")
    if not (np.isfinite(values).all() and np.isfinite(slopes).all()):
        raise ValueError("The loss's value and derivative must be finite.")
    slack = 1e-6 * np.abs(slopes).max()
    if np.any(np.diff(slopes) < -slack):
        raise ValueError("The loss is not convex: its derivative decreases.")
    chords = np.diff(values) / step
    if np.any(chords < slopes[:-1] - slack) or np.any(chords > slopes[1:] + slack):
        raise ValueError("The loss's derivative does not match its value.")
    if not np.all(np.diff(slopes) <= loss.curvature_bound * step + slack):
        raise ValueError(
            f"The loss curves more than its curvature_bound of {loss.curvature_bound} allows."
        )
