"""The sums over a stripe: the pairs of some own rows with every later row of their block.

A tile has a line for each partner and a column for each own row. It first holds twice their inner
products, and then the slope of each pair's weighted loss by its squared distance.
"""

from typing import Any, NamedTuple

import numpy as np

from nearfar.base import lanes
from nearfar.base.arrays import Floats, blocks
from nearfar.base.compiled import half_power, inlined, kernel
from nearfar.base.lanes import if_below
from nearfar.pairwise.losses import LogLoss, Loss, SmoothedHinge

_FUSED_PARTNERS, _TILE_PARTNERS = 96, 768
# numba would compile anew for each plain bool.
_YES: Any = np.True_
_NO: Any = np.False_
_LOG2_E = float(np.log2(np.e))


class Stripe(NamedTuple):
    """The partners begin with the own rows. Arrays of those are padded to whole Lanes."""

    Z: Floats  # the partners, mapped
    norms: Floats  # squared
    carried: Floats  # what the slopes are multiplied by
    own: Floats  # twice the own rows of Z
    # In three lines, for each own row: c minus its norm, its place, and where its class ends.
    facts: Floats
    weights: Floats  # of a similar pair, and of a dissimilar one

    @classmethod
    def of(
        cls, Z: Floats, norms: Floats, carried: Floats, ends: Any, c: float, weights: Floats
    ) -> "Stripe":
        count, width = len(ends), lanes.BYTES // Z.itemsize
        padded = -(-count // width) * width
        own, facts = np.zeros((padded, Z.shape[1]), Z.dtype), np.zeros((3, padded), Z.dtype)
        own[:count], facts[1:] = 2 * Z[:count], len(Z)
        facts[:, :count] = c - norms[:count], np.arange(count), ends
        return cls(Z, norms, carried, own, facts, weights.astype(Z.dtype))


class Sums(NamedTuple):
    """With W the slopes, own rows by partners. Padding comes along, as zeros."""

    loss: float
    own_degrees: Floats  # W's row sums
    degrees: Floats  # its column sums
    ahead: Floats  # W @ carried
    behind: Floats | None  # W.T @ the own rows of `carried`, if asked for


def stripe_height(n_rows: int) -> int:
    """High enough to hide the cost of a call, and low enough that every thread has a stripe.

    It never depends on the number of threads, or the result would too.
    """
    return min(768, max(256, 64 * (n_rows // 640)))


def stripe_sums(loss: Loss, stripe: Stripe, behind: bool) -> Sums:
    Z, norms, carried, own, facts, weights = stripe
    own_degrees, degrees = np.zeros(len(own), Z.dtype), np.zeros(len(Z))
    built_in, log_loss = type(loss) in (LogLoss, SmoothedHinge), type(loss) is LogLoss
    if built_in and not behind:
        width, depth = lanes.BYTES // Z.itemsize, carried.shape[1]
        panels = lanes.into_panels(lanes.padded(own, True, False))
        pulled = lanes.aligned_zeros((len(panels), depth + lanes.ROWS_AT_ONCE, width), Z.dtype)
        buffer = lanes.aligned_zeros((_FUSED_PARTNERS, width), Z.dtype)
        sums = own_degrees, degrees, pulled, buffer
        total = _fused(log_loss, Z, norms, carried, panels, facts, weights, *sums)
        ahead = pulled[:, :depth].transpose(0, 2, 1).reshape(-1, depth)
        return Sums(total, own_degrees, degrees, ahead, None)

    buffer, total = lanes.aligned_zeros((_TILE_PARTNERS, len(own)), Z.dtype), 0.0
    ahead, back = np.zeros((len(own), carried.shape[1]), Z.dtype), []
    for part in blocks(0, len(Z), _TILE_PARTNERS):
        tile = np.matmul(Z[part], own.T, out=buffer[: part.stop - part.start])
        rest = tile, part.start, norms, facts, weights, own_degrees, degrees
        total += _tile_pass(log_loss, *rest) if built_in else _array_pass(loss, *rest)
        ahead += tile.T @ carried[part]
        if behind:
            back.append(tile[:, : len(Z)] @ carried[: len(own)])
    return Sums(total, own_degrees, degrees, ahead, np.vstack(back) if behind else None)


@inlined
def _log_loss(margin: Any) -> tuple[Any, Any, Any]:
    """In bits, the loss is `linear + log2(1 + small)`. Gives linear, minus the slope, and small."""
    size = lanes.magnitude(margin)
    small = half_power(size)
    return if_below(margin, 0, size, 0), if_below(margin, 0, 1, small) / (1 + small), small


@inlined
def _smoothed_hinge(margin: Any) -> tuple[Any, Any, Any]:
    """As `_log_loss`, with no logarithm."""
    shortfall = 1 - margin
    pull = if_below(0, shortfall, shortfall, 0)
    pull = if_below(pull, 1, pull, 1)
    return pull * (shortfall - 0.5 * pull), pull, 0 * pull


@inlined
def _grown(excess: Any, small: Any) -> Any:
    return excess * (1 + small) + small


@inlined
def _lines(
    log_loss: bool,
    mixed: bool,
    tile: Floats,
    column: int,
    corner: tuple[int, int],
    norms: Floats,
    facts: Floats,
    weights: Floats,
    degrees: Floats,
) -> tuple[Any, Any]:
    """Each own row's loss and sum of slopes. Unless `mixed`, every pair is dissimilar."""
    (first, own), n_own = corner, facts.shape[1]
    offsets, places = lanes.load(facts, own), lanes.load(facts, n_own + own)
    ends, similar, dissimilar = lanes.load(facts, 2 * n_own + own), weights[0], weights[1]
    unit = _LOG2_E if log_loss else 1.0  # a margin in bits saves the exp a multiplication
    # A sum of logs is the log of a product. That is kept as its excess over 1, so that small losses
    # keep their digits. No factor is above 2, so float32 holds it for up to 127 lines.
    zero = lanes.zeros(tile)
    losses, slopes, similar_excess, dissimilar_excess = zero, zero, zero, zero
    scale, weight = zero - unit, zero - dissimilar
    for line in range(len(tile)):
        place, partner = line * tile.shape[1] + column, np.uint64(first + line)
        if mixed:
            scale = if_below(partner, ends, unit, -unit)
            weight = if_below(places, partner, if_below(partner, ends, similar, -dissimilar), 0)
        margin = scale * (lanes.load(tile, place) + offsets - norms[partner])
        loss, pull, small = _log_loss(margin) if log_loss else _smoothed_hinge(margin)
        similar_excess = _grown(similar_excess, if_below(0, weight, small, 0))
        dissimilar_excess = _grown(
            dissimilar_excess, if_below(weight, 0, small, 0) if mixed else small
        )
        losses += loss * lanes.magnitude(weight)
        slope = pull * weight
        slopes += slope
        degrees[partner] += lanes.total(slope)
        lanes.store(tile, place, slope)
    if log_loss:
        logs = similar * np.log1p(similar_excess) if mixed else zero
        return losses * (1 / unit) + logs + dissimilar * np.log1p(dissimilar_excess), slopes
    return losses, slopes


@inlined
def _weigh(
    log_loss: bool,
    tile: Floats,
    column: int,
    corner: tuple[int, int],
    norms: Floats,
    facts: Floats,
    weights: Floats,
    own_degrees: Floats,
    degrees: Floats,
) -> float:
    """One Lanes of the tile, from `column`. The `corner` is its first partner and own row."""
    first, own = corner
    given = tile, column, corner, norms, facts, weights, degrees
    # Each call is compiled for its own constants. Most tiles lie past their own rows' classes.
    if first < facts[2, own + lanes.BYTES // tile.itemsize - 1]:
        losses, slopes = _lines(log_loss, _YES, *given)
    else:
        losses, slopes = _lines(_YES, _NO, *given) if log_loss else _lines(_NO, _NO, *given)
    lanes.store(own_degrees, own, lanes.load(own_degrees, own) + slopes)
    return lanes.total(losses)


@kernel
def _fused(
    log_loss: bool,
    Z: Floats,
    norms: Floats,
    carried: Floats,
    panels: Floats,
    facts: Floats,
    weights: Floats,
    own_degrees: Floats,
    degrees: Floats,
    pulled: Floats,
    buffer: Floats,
) -> float:
    """Both products and the pass between them, on tiles that stay in the fastest cache."""
    width, total = panels.shape[2], 0.0
    turned = np.empty((carried.shape[1], _FUSED_PARTNERS), Z.dtype)
    for first in range(0, len(Z), _FUSED_PARTNERS):
        stop = min(first + _FUSED_PARTNERS, len(Z))
        tile, partners = buffer[: stop - first], Z[first:stop]
        for k in range(len(turned)):  # wide rows would crowd into a few sets of the cache
            for line in range(np.uint64(len(tile))):
                turned[k, line] = carried[np.uint64(first) + line, np.uint64(k)]
        columns = turned[:, : len(tile)]
        for panel in range(min(len(panels), -(-stop // width))):
            lanes.multiply(partners, panels[panel], buffer, False)
            corner = first, panel * width
            total += _weigh(log_loss, tile, 0, corner, norms, facts, weights, own_degrees, degrees)
            lanes.multiply(columns, tile, pulled[panel], True)
    return total


@kernel
def _tile_pass(
    log_loss: bool,
    tile: Floats,
    first: int,
    norms: Floats,
    facts: Floats,
    weights: Floats,
    own_degrees: Floats,
    degrees: Floats,
) -> float:
    total = 0.0
    for line in range(0, len(tile), 32):  # a band that stays in the cache
        for own in range(0, tile.shape[1], lanes.BYTES // tile.itemsize):
            band, corner = tile[line : line + 32], (first + line, own)
            total += _weigh(
                log_loss, band, own, corner, norms, facts, weights, own_degrees, degrees
            )
    return total


def _array_pass(
    loss: Loss,
    tile: Floats,
    first: int,
    norms: Floats,
    facts: Floats,
    weights: Floats,
    own_degrees: Floats,
    degrees: Floats,
) -> float:
    """`_tile_pass` for a user's loss."""
    partners, (offsets, places, ends) = np.arange(first, first + len(tile)), facts
    similar, counted = partners[:, None] < ends, partners[:, None] > places
    sign = np.where(similar, 1, -1).astype(tile.dtype)
    weight = np.where(similar, weights[0], weights[1]) * counted
    margin = sign * (tile + offsets - norms[partners, None]) * counted
    tile[:] = -sign * weight * loss.derivative(margin)
    degrees[partners] += tile.sum(axis=1)
    own_degrees += tile.sum(axis=0)
    return float(np.sum(weight * loss.value(margin), dtype=np.float64))
