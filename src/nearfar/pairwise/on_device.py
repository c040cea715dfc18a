"""The reductions over pairs in array-API operations, for a GPU.

Each takes and returns NumPy arrays with one row for each row of X. What grows with the pairs is
made on the device, and stays there.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers, blocks
from nearfar.base.device import Device
from nearfar.pairwise.losses import LogLoss, Loss

_SIDE = 2048  # a tile has about this many entries, squared
_LOWEST = -1e30


def risk_sums(
    device: Device,
    loss: Loss,
    Z: Floats,
    carried: Floats,
    threshold: float,
    labels: Integers,
    weights: Floats,
) -> tuple[float, float, Floats]:
    """The weighted loss of all pairs, the sum of its slopes, and their Laplacian @ `carried`."""
    xp, terms = device.xp, _loss_terms(device, loss)
    z, x, classes, kinds = map(device.put, (Z, carried, labels, weights.astype(Z.dtype)))
    norms, pulled, total, slope = xp.sum(z * z, axis=1), xp.zeros_like(x), 0.0, 0.0
    sides = blocks(0, len(Z), _SIDE)
    for number, rows in enumerate(sides):
        for columns in sides[number:]:
            slack = threshold + 2 * z[rows] @ z[columns].T - norms[rows, None] - norms[columns]
            similar = classes[rows, None] == classes[columns]
            weight = xp.where(similar, kinds[0], kinds[1])
            weight = xp.triu(weight, k=1) if rows == columns else weight
            values, slopes = terms(xp.where(similar, slack, -slack) * (weight > 0))
            total += xp.sum(weight * values, dtype=xp.float64)
            slopes = xp.where(similar, -slopes, slopes) * weight
            slope += xp.sum(slopes, dtype=xp.float64)
            _add_pulls(xp, slopes, rows, columns, x, pulled)
    return float(total), float(slope), device.fetch(pulled)


def softmax_sums(
    device: Device, Z: Floats, targets: Floats, classify: bool
) -> tuple[float, Floats]:
    """The soft-neighbour loss of all rows, and the Laplacian of its slopes times Z."""
    xp = device.xp
    z, target = device.put(Z), device.put(targets)
    pulled, total = xp.zeros_like(z), 0.0
    for rows in _stripes(len(Z), len(Z)):
        chances = xp.exp(_log_chances(device, z, rows)[0])
        if target.ndim == 2:
            loss, slopes = several_target_slopes(xp, chances, target, rows, classify)
            total += loss
            _add_pulls(xp, slopes, rows, slice(None), z, pulled)
            continue
        misses = target - target[rows, None]
        misses = xp.astype(misses != 0, z.dtype) if classify else misses
        errors = xp.sum(chances * misses, axis=1, keepdims=True)
        total += xp.sum(errors if classify else errors**2, dtype=xp.float64)
        slopes = (1 if classify else 2 * errors) * chances * (errors - misses)
        _add_pulls(xp, slopes, rows, slice(None), z, pulled)
    return float(total), device.fetch(pulled)


def several_target_slopes(
    xp: Any, chances: Any, targets: Any, rows: slice, of_pick: bool
) -> tuple[Any, Any]:
    """The squared error of the picked or the expected targets, and its slope by each d^2."""
    if of_pick:
        halves = xp.sum(targets**2, axis=1) / 2
        misses = halves[rows, None] + halves - targets[rows] @ targets.T
        errors = xp.sum(chances * misses, axis=1, keepdims=True)
        return xp.sum(errors, dtype=xp.float64), chances * (errors - misses)
    expected = chances @ targets
    errors = expected - targets[rows]
    along = xp.sum(errors * expected, axis=1, keepdims=True) - errors @ targets.T
    return xp.sum(errors**2, dtype=xp.float64), 2 * chances * along


def contrastive_sums(
    device: Device,
    Z: Floats,
    matches: Callable[[slice], Booleans],
    weights: Floats,
    all_classmates: bool,
) -> tuple[float, float, Floats]:
    """The anchors' summed loss, their weight, and the Laplacian of the slopes times Z."""
    xp = device.xp
    z, weight = map(device.put, (Z, weights.astype(Z.dtype)))
    pulled, total, counted = xp.zeros_like(z), 0.0, 0.0
    for rows in _stripes(len(weights), len(Z)):
        logs, others = _log_chances(device, z, rows)
        mates = device.put(matches(rows)) & others
        counts = xp.sum(xp.astype(mates, z.dtype), axis=1, keepdims=True)
        if all_classmates:
            shares = xp.astype(mates, z.dtype) / xp.clip(counts, min=1)
            losses = -xp.sum(shares * logs, axis=1, keepdims=True)
        else:
            held = xp.where(mates, logs, xp.full_like(logs, _LOWEST))
            losses = -_log_sum_exp(xp, held)
            shares = xp.exp(held + losses)
        anchors = weight[rows, None] * (counts > 0)
        total += xp.sum(anchors * losses, dtype=xp.float64)
        counted += xp.sum(anchors, dtype=xp.float64)
        _add_pulls(xp, anchors * (shares - xp.exp(logs)), rows, slice(None), z, pulled)
    return float(total), float(counted), device.fetch(pulled)


def _stripes(n_rows: int, n_columns: int) -> list[slice]:
    return blocks(0, n_rows, max(1, _SIDE**2 // n_columns))


def _log_chances(device: Device, z: Any, rows: slice) -> tuple[Any, Any]:
    """Each row's log softmax of -d^2 over the other rows, and which those are."""
    xp = device.xp
    numbers = xp.arange(z.shape[0], device=device.name)
    others = numbers[rows, None] != numbers
    logits = 2 * z[rows] @ z.T - xp.sum(z * z, axis=1)
    logits = xp.where(others, logits, xp.full_like(logits, _LOWEST))
    return logits - _log_sum_exp(xp, logits), others


def _log_sum_exp(xp: Any, logits: Any) -> Any:
    highest = xp.max(logits, axis=1, keepdims=True)
    return highest + xp.log(xp.sum(xp.exp(logits - highest), axis=1, keepdims=True))


def _add_pulls(xp: Any, slopes: Any, rows: slice, columns: slice, x: Any, pulled: Any) -> None:
    pulled[rows] += xp.sum(slopes, axis=1)[:, None] * x[rows] - slopes @ x[columns]
    pulled[columns] += xp.sum(slopes, axis=0)[:, None] * x[columns] - slopes.T @ x[rows]


def _loss_terms(device: Device, loss: Loss) -> Any:
    """A function from margins on the device to their losses and slopes there."""
    xp = device.xp

    def log_loss(margins: Any) -> tuple[Any, Any]:
        values = xp.logaddexp(xp.zeros_like(margins), -margins)
        return values, xp.expm1(-values)

    def as_written(margins: Any) -> tuple[Any, Any]:
        return loss.value(margins), loss.derivative(margins)

    def through_numpy(margins: Any) -> tuple[Any, ...]:
        fetched = device.fetch(margins)
        return tuple(device.put(np.asarray(t, fetched.dtype)) for t in as_written(fetched))

    if type(loss) is LogLoss:
        return log_loss
    return as_written if getattr(loss, "array_api", False) else through_numpy
