"""The sums over a stripe: the pairs of some own rows with every later row of their block.

A tile has a line for each partner and a column for each own row. It first holds twice their inner
products, and then the slope of each pair's weighted loss by c. A dissimilar pair weighs 1.
"""

from typing import Any, NamedTuple

import numpy as np

from nearfar.base import lanes
from nearfar.base.arrays import Floats, blocks
from nearfar.base.compiled import bare_inlined, bare_kernel
from nearfar.base.lanes import if_below
from nearfar.pairwise.losses import LogLoss, Loss, SmoothedHinge

_BUILT_IN = LogLoss, SmoothedHinge
_BAND = lanes.ROWS_AT_ONCE
_FUSED_PARTNERS, _TILE_PARTNERS, _CACHED_LINES = 16 * _BAND, 128 * _BAND, 8 * _BAND
_BITS = 63  # float32 holds the product of two numbers of so many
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
    c: float
    weight: float  # of a similar pair

    @classmethod
    def of(
        cls, Z: Floats, norms: Floats, carried: Floats, ends: Any, c: float, weight: float
    ) -> "Stripe":
        count, width = len(ends), lanes.BYTES // Z.itemsize
        padded = -(-count // width) * width
        own, facts = np.zeros((padded, Z.shape[1]), Z.dtype), np.zeros((3, padded), Z.dtype)
        own[:count], facts[1:] = 2 * Z[:count], len(Z)
        facts[:, :count] = c - norms[:count], np.arange(count), ends
        return cls(Z, norms, carried, own, facts, float(c), weight)


class Sums(NamedTuple):
    """With W the slopes, own rows by partners. Padding comes along, as zeros."""

    loss: float
    own_degrees: Floats  # W's row sums
    degrees: Floats  # its column sums
    ahead: Floats  # W @ carried
    behind: Floats | None  # W.T @ the own rows of `carried`, if asked for


class _Terms(NamedTuple):
    """What turns a tile's products into losses, as in `Stripe`."""

    log_loss: bool
    c: float
    weight: float
    norms: Floats
    facts: Floats
    # A sum of log(1 + odds) is the log of a product. That is kept as its excess over 1, so that
    # small losses keep their digits. Here is one for each own row.
    excesses: Floats

    def rest(self) -> float:
        """The loss that waits in `excesses`."""
        return float(np.log1p(self.excesses).sum(dtype=np.float64))


def stripe_height(n_rows: int) -> int:
    """High enough to hide the cost of a call, and low enough that every thread has a stripe.

    It never depends on the number of threads, or the result would too.
    """
    return min(768, max(256, 64 * (n_rows // 640)))


def margin_scale(loss: Loss) -> float:
    """What a `Stripe`'s c and squared distances are multiplied by. In bits, exp costs less."""
    return _LOG2_E if type(loss) is LogLoss else 1.0


def fuses(loss: Loss, behind: bool) -> bool:
    """Whether one kernel does the products too, in place of BLAS."""
    return type(loss) in _BUILT_IN and not behind


def stripe_sums(loss: Loss, stripe: Stripe, behind: bool) -> Sums:
    built_in, log_loss = type(loss) in _BUILT_IN, type(loss) is LogLoss
    Z, norms, carried, own, facts, c, weight = stripe
    terms = _Terms(log_loss, c, weight, norms, facts, np.zeros(len(own), Z.dtype))
    width, depth, degrees = lanes.BYTES // Z.itemsize, carried.shape[1], np.zeros(len(Z), Z.dtype)
    buffer, shares = lanes.aligned_zeros((2, _FUSED_PARTNERS, width), Z.dtype)
    if fuses(loss, behind):
        panels = lanes.aligned_zeros((len(own) // width, Z.shape[1], width), Z.dtype)
        panels[:] = own.reshape(len(panels), width, Z.shape[1]).transpose(0, 2, 1)
        pulled = lanes.aligned_zeros((len(panels), depth + lanes.ROWS_AT_ONCE, width), Z.dtype)
        turned = np.ones((depth + 1, _FUSED_PARTNERS), Z.dtype)  # the last line sums the slopes
        total = _fused(terms, Z, carried, panels, degrees, pulled, turned, buffer, shares)
        ahead = pulled[:, : depth + 1].transpose(0, 2, 1).reshape(-1, depth + 1)
        return Sums(total + terms.rest(), ahead[:, -1], degrees, ahead[:, :-1], None)

    buffer, total = lanes.aligned_zeros((_TILE_PARTNERS, len(own)), Z.dtype), 0.0
    ahead, back = np.zeros((len(own), depth + 1), Z.dtype), []
    for part in blocks(0, len(Z), _TILE_PARTNERS):
        tile = np.matmul(Z[part], own.T, out=buffer[: part.stop - part.start])
        rest = terms, tile, part.start, degrees
        total += _tile_pass(*rest, shares) if built_in else _array_pass(loss, *rest)
        ahead += tile.T @ np.column_stack([carried[part], np.ones(len(tile), Z.dtype)])
        if behind:
            back.append(tile[:, : len(Z)] @ carried[: len(own)])
    total += terms.rest()
    return Sums(total, ahead[:, -1], degrees, ahead[:, :-1], np.vstack(back) if behind else None)


@bare_inlined
def _smoothed_hinge(shortfall: Any, zero: Any, one: Any) -> tuple[Any, Any]:
    """The loss and its slope, at 1 minus the margin."""
    pull = if_below(zero, shortfall, shortfall, zero)
    pull = if_below(pull, one, pull, one)
    return pull * (shortfall - pull * 0.5), pull


@bare_inlined
def _keep(slopes: Any, line: int, tile: Floats, column: int, shares: Floats) -> None:
    place = line * shares.shape[1]
    lanes.store(shares, place, lanes.load(shares, place) + slopes)
    lanes.store(tile, line * tile.shape[1] + column, slopes)


@bare_inlined
def _is_plain(terms: _Terms, tile: Floats, first: int, own: int) -> bool:
    """Most tiles lie past their own rows' classes. No margin there is below -c."""
    past = first >= terms.facts[2, own + lanes.BYTES // tile.itemsize - 1]
    limited = not terms.log_loss or _BAND * (terms.c + 1) <= _BITS
    return past and limited and len(tile) % _BAND == 0


@bare_inlined
def _weigh_plain(
    terms: _Terms,
    factors: tuple[Floats, Floats] | None,
    tile: Floats,
    column: int,
    corner: tuple[int, int],
    shares: Floats,
) -> float:
    """`_weigh`, but for the loss that it leaves in `excesses`.

    With `factors`, it multiplies them as it goes, so that the slow divisions run beside that.
    """
    (log_loss, c, _, norms, facts, excesses), (first, own) = terms, corner
    zero = lanes.zeros(tile)
    one, least, large = zero + 1.0, zero + -c, zero + 2.0**_BITS
    offsets, losses, excess = lanes.load(facts, own) + (zero if log_loss else one), zero, zero

    def held(line: int) -> Any:
        return lanes.load(tile, line * tile.shape[1] + column)

    def add_log(excess: Any, line: int, products: Any) -> Any:
        odds = lanes.half_power_above(norms[np.uint64(first + line)] - (products + offsets), least)
        _keep(odds / (one + odds), line, tile, column, shares)
        return excess * (one + odds) + odds

    def carry(losses: Any, excess: Any) -> tuple[Any, Any]:
        losses = if_below(excess, large, losses, losses + _BITS / _LOG2_E)
        return losses, if_below(excess, large, excess, excess * 0.5**_BITS - one)

    for i in range(0, len(tile), _BAND):
        if factors is None:
            band = held(i), held(i + 1), held(i + 2), held(i + 3), held(i + 4), held(i + 5)
        else:
            band = lanes.products(factors[0], i, factors[1], 0, shares.shape[1])
        if log_loss:  # written out, since a loop would move the band through memory
            excess = add_log(add_log(add_log(excess, i, band[0]), i + 1, band[1]), i + 2, band[2])
            excess = add_log(add_log(excess, i + 3, band[3]), i + 4, band[4])
            losses, excess = carry(losses, add_log(excess, i + 5, band[5]))
        else:
            for row in range(_BAND):
                shortfall = band[row] + offsets - norms[np.uint64(first + i + row)]
                loss, pull = _smoothed_hinge(shortfall, zero, one)
                losses = losses + loss
                _keep(pull, i + row, tile, column, shares)
    losses, excess = carry(losses, lanes.load(excesses, own) * (one + excess) + excess)
    lanes.store(excesses, own, excess)
    return lanes.total(losses)


@bare_inlined
def _weigh(
    terms: _Terms, tile: Floats, column: int, corner: tuple[int, int], shares: Floats
) -> float:
    """The loss of one Lanes of the tile, from `column`. The `corner` is its partner and own row."""
    (log_loss, _, similar, norms, facts, _), (first, own) = terms, corner
    n_own, zero = facts.shape[1], lanes.zeros(tile)
    offsets, places = lanes.load(facts, own), lanes.load(facts, n_own + own)
    ends, one = lanes.load(facts, 2 * n_own + own), zero + 1.0
    losses, excess, similar_excess = zero, zero, zero
    for line in range(len(tile)):
        partner, products = (
            zero + float(first + line),
            lanes.load(tile, line * tile.shape[1] + column),
        )
        slack = products + offsets - norms[np.uint64(first + line)]
        margin = if_below(partner, ends, slack, zero - slack)
        weight = if_below(places, partner, if_below(partner, ends, zero + -similar, one), zero)
        if log_loss:  # with odds up to 1, float32 holds the product of 127 lines
            odds = lanes.half_power_above(lanes.magnitude(margin), zero)
            loss = if_below(margin, zero, zero - margin, zero) * (1 / _LOG2_E)
            pull = if_below(margin, zero, one, odds) / (one + odds)
            part = if_below(weight, zero, odds, zero)
            similar_excess = similar_excess * (one + part) + part
            part = if_below(zero, weight, odds, zero)
            excess = excess * (one + part) + part
        else:
            loss, pull = _smoothed_hinge(one - margin, zero, one)
        losses = losses + loss * lanes.magnitude(weight)
        _keep(pull * weight, line, tile, column, shares)
    if log_loss:
        losses = losses + np.log1p(excess) + np.log1p(similar_excess) * similar
    return lanes.total(losses)


@bare_inlined
def _drain(shares: Floats, degrees: Floats, first: int, stop: int) -> None:
    """Sums across lanes are slow, so a partner's slopes wait in `shares` for the last own row."""
    for partner in range(first, stop):
        place = (partner - first) * shares.shape[1]
        degrees[partner] += lanes.total(lanes.load(shares, place))
        lanes.store(shares, place, lanes.zeros(shares))


@bare_kernel
def _fused(
    terms: _Terms,
    Z: Floats,
    carried: Floats,
    panels: Floats,
    degrees: Floats,
    pulled: Floats,
    turned: Floats,
    buffer: Floats,
    shares: Floats,
) -> float:
    """Both products and the pass between them, on tiles that stay in the fastest cache."""
    width, total = panels.shape[2], 0.0
    for first in range(0, len(Z), _FUSED_PARTNERS):
        stop = min(first + _FUSED_PARTNERS, len(Z))
        tile, partners = buffer[: stop - first], Z[first:stop]
        for k in range(carried.shape[1]):  # wide rows would crowd into a few sets of the cache
            for line in range(np.uint64(len(tile))):
                turned[k, line] = carried[np.uint64(first) + line, np.uint64(k)]
        for k in range(len(turned)):  # the last tile may be short
            for line in range(len(tile), _FUSED_PARTNERS):
                turned[k, line] = 0
        for panel in range(min(len(panels), -(-stop // width))):
            corner = first, panel * width
            if _is_plain(terms, tile, *corner):
                total += _weigh_plain(terms, (partners, panels[panel]), tile, 0, corner, shares)
            else:
                lanes.multiply(partners, panels[panel], buffer, _NO)
                total += _weigh(terms, tile, 0, corner, shares)
            lanes.multiply(turned, buffer, pulled[panel], _YES)
        _drain(shares, degrees, first, stop)
    return total


@bare_kernel
def _tile_pass(terms: _Terms, tile: Floats, first: int, degrees: Floats, shares: Floats) -> float:
    total = 0.0
    for line in range(0, len(tile), _CACHED_LINES):
        band = tile[line : line + _CACHED_LINES]
        for own in range(0, tile.shape[1], shares.shape[1]):
            corner = first + line, own
            if _is_plain(terms, band, *corner):
                total += _weigh_plain(terms, None, band, own, corner, shares)
            else:
                total += _weigh(terms, band, own, corner, shares)
        _drain(shares, degrees, first + line, first + line + len(band))
    return total


def _array_pass(loss: Loss, terms: _Terms, tile: Floats, first: int, degrees: Floats) -> float:
    """`_tile_pass` for a user's loss."""
    partners, (offsets, places, ends) = np.arange(first, first + len(tile)), terms.facts
    similar, counted = partners[:, None] < ends, partners[:, None] > places
    sign = np.where(similar, 1, -1).astype(tile.dtype)
    weight = np.where(similar, terms.weight, 1).astype(tile.dtype) * counted
    margin = sign * (tile + offsets - terms.norms[partners, None]) * counted
    tile[:] = sign * weight * loss.derivative(margin)
    degrees[partners] += tile.sum(axis=1)
    return float(np.sum(weight * loss.value(margin), dtype=np.float64))
