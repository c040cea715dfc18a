"""Planes whose sides, as bits, keep near rows near."""

import numpy as np
from scipy.special import softmax

from nearfar.base.arrays import Floats
from nearfar.base.linalg import aligned
from nearfar.solvers.adam import Adam

_TURNS, _STEPS, _QUERIES, _POOL = 50, 300, 512, 1024
# For rows of typical length 1. They were chosen on held-out training rows of Banking77.
_WIDTH, _BIT_WIDTH, _SHARPNESS, _RATE, _CONSTANT = 0.12, 0.09, 2.5, 0.15, 0.2
_ROWS_A_BIT = 50  # with fewer, training fits the rows and loses to the rotation alone
_FARTHEST = 4  # a row beyond this is drawn in, or it would outweigh the others


def learn_planes(
    centred: Floats, rotation: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Weights and a bias, for the bits ``centred @ weights + bias > 0``."""
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    typical = np.median(lengths[lengths > 0])
    rows = (centred / np.maximum(typical, lengths / _FARTHEST)).astype(np.float32)
    rotation = _towards_corners(rows, rotation)
    if len(rows) < _ROWS_A_BIT * len(rotation):
        return rotation, np.zeros(len(rotation))
    planes = _keep_neighbors(rows, rotation, rng).astype(np.float64)
    return planes[:-1] / typical, planes[-1] * _CONSTANT


def _towards_corners(rows: Floats, rotation: Floats) -> Floats:
    """Iterative quantisation: take signs, rotate the rows to lie nearest to them, and repeat."""
    for _ in range(_TURNS):
        signs = np.sign(rows @ rotation.astype(np.float32))
        rotation = aligned(np.eye(len(rotation)), rows.T @ signs)
    return rotation


def _keep_neighbors(rows: Floats, rotation: Floats, rng: np.random.Generator) -> Floats:
    """Tilt and shift the planes by Adam, until soft bits pick the neighbours that rows pick."""
    padded = np.column_stack([rows, np.full(len(rows), _CONSTANT, np.float32)])
    planes = np.vstack([rotation / rows.std(), np.zeros(len(rotation))]).astype(np.float32)
    rate, adam = _RATE * np.abs(planes).mean(), Adam(planes, floor=1e-12)
    for step in range(1, _STEPS + 1):
        gradient = _gradient(padded[rng.permutation(len(rows))[:_POOL]], planes)
        planes -= rate * (1 - step / _STEPS) * adam.direction(step, gradient)
    return planes


def _gradient(pool: Floats, planes: Floats) -> Floats:
    """Of the cross-entropy between the two choices of a neighbour, up to a factor."""
    bits = np.tanh(_SHARPNESS * pool @ planes)
    wanted = _choices((2 * pool[:_QUERIES] @ pool.T - (pool**2).sum(axis=1)) / _WIDTH)
    errors = _choices(bits[:_QUERIES] @ bits.T / (_BIT_WIDTH * bits.shape[1])) - wanted
    by_bit = errors.T @ bits[:_QUERIES]
    by_bit[:_QUERIES] += errors @ bits
    return pool.T @ (by_bit * (1 - bits**2))


def _choices(scores: Floats) -> Floats:
    np.fill_diagonal(scores, -np.inf)  # a row is not its own neighbour
    # Subnormal numbers would slow the products.
    return softmax(np.maximum(scores, scores.max(axis=1, keepdims=True) - 40), axis=1)
