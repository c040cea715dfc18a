"""Adam's direction of descent, for gradients of random batches."""

import numpy as np

from nearfar.base.arrays import Floats


class Adam:
    """Running means of the gradient and of its square. The caller sets each step's size."""

    def __init__(self, parameters: Floats, floor: float) -> None:
        self._mean, self._square = np.zeros_like(parameters), np.zeros_like(parameters)
        self._floor = floor  # a gradient well below this moves little

    def direction(self, step: int, gradient: Floats, squares: Floats | None = None) -> Floats:
        """What to subtract at this step, from 1. Entries with equal `squares` share a scale."""
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.01 * ((gradient**2 if squares is None else squares) - self._square)
        scale = np.sqrt(self._square / (1 - 0.99**step)) + self._floor
        return self._mean / (1 - 0.9**step) / scale
