"""Ruling rows out by products in float32, with a proven allowance for their rounding.

Up to a query's own constant and its slack, half a squared distance lies between a row's `lows` and
`highs`, less the inner product.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers, blocks
from nearfar.neighbors.ties import ROUNDING

FAR = 1e36  # kernels must not see infinity
SHORT_LENGTH = 32_000  # of a row in 16-bit integers
# In typical distances: where float32 stops following a cell, and where float64's squares overflow.
_CLIP, _TOO_FAR = 1e12, 1e140
_TILE, _BUNDLE = 2**18, 32  # products; and rows, at most


class Narrowed(NamedTuple):
    """Centred rows in float32, their squared norms, and which of them had to be clipped."""

    rows: Floats
    norms: Floats
    clipped: Booleans


class Narrowing:
    """Centres and scales rows as a sample of them suggests, so that an offset costs no digits."""

    def __init__(self, sample: Floats, short: bool) -> None:
        self.short = short  # whether the products are taken in 16-bit integers
        self._center = np.sort(sample, axis=0)[len(sample) // 2]
        radii = np.sort(np.abs(sample - self._center.astype(np.float64)).max(axis=1))
        typical = max(radii[len(radii) // 2] or radii[-1], 1e-100 * radii[-1]) or 1
        self.unit = math.ldexp(1, max(math.frexp(typical)[1] - 1, -1000))  # which divides exactly
        self.scale = 1.0 if 1e-8 < self.unit < 1e8 else 1 / self.unit  # for squares in float64
        # It covers the sums of both a product and a norm, and adding one to the other.
        self.rounding = (1.5 * sample.shape[1] + 14) * 2.0**-23
        self.rounding += short * 1.05 * math.sqrt(sample.shape[1]) / SHORT_LENGTH

    def __call__(self, rows: Floats) -> Narrowed:
        with np.errstate(over="ignore", invalid="ignore"):
            centred = rows - self._center
            centred *= 1 / self.unit
            single = centred.astype(np.float32, copy=False)
            norms = np.einsum("ij,ij->i", single, single).astype(np.float64)
            clipped = ~(norms < _CLIP**2)
            if clipped.any():
                far = (rows[clipped].astype(np.float64) - self._center) / self.unit
                if not np.abs(far).max() < _TOO_FAR:
                    raise ValueError(
                        "A row is too far from the others for its distance to be measured."
                    )
                single[clipped] = far.clip(-_CLIP, _CLIP, out=far)
                norms[clipped] = np.einsum("ij,ij->i", far, far)
                clipped[clipped] = np.abs(far).max(axis=1) == _CLIP
        return Narrowed(single, norms, clipped)

    def bounds(self, rows: Narrowed) -> tuple[Floats, Floats]:
        """The rows' `lows` and `highs`."""
        lows = (1 - self.rounding) / 2 * rows.norms
        highs = np.where(rows.clipped, FAR, (1 + self.rounding) / 2 * rows.norms)
        return lows.astype(np.float32), highs.astype(np.float32)

    def slack(self, queries: Floats, narrowed: Narrowed, highest: float) -> Floats:
        """For rounding, and for the rows that may tie. `highest` is the largest of the `highs`."""
        blurs = np.minimum(ROUNDING * np.abs(queries).max(axis=1) / self.unit, 1e20)
        farthest = np.sqrt(narrowed.norms) + math.sqrt(2 * highest)
        ties = blurs * np.minimum(1e7 * blurs, 2 * (farthest + blurs))
        slack = self.rounding * narrowed.norms + ties + 1e-30
        return np.where(narrowed.clipped, FAR, np.minimum(slack, FAR)).astype(np.float32)


class Asked(NamedTuple):
    """Some queries, and which rows they want."""

    queries: Floats
    depths: Integers
    groups: tuple[Integers, Integers] | None  # of the queries, and of the rows in a sieve's `order`
    every_tie: bool  # or of the rows that tie for the last place, only the earliest


class Sieve(Protocol):
    """Rows in float32, in some `order`."""

    order: Integers
    lows: Floats

    def candidates(self, asked: Asked) -> tuple[Integers, Integers] | None:
        """Queries and rows that include the nearest; None if they are too many to take together."""

    def columns(self, run: slice) -> Floats:
        """A run of the rows, transposed."""


class FewRows:
    """A sieve in plain NumPy, for rows too few to repay the compiling or loading of a kernel."""

    def __init__(self, rows: Floats, narrowing: Narrowing) -> None:
        narrowed, n = narrowing(rows), len(rows)
        self.order: Integers = np.arange(n)
        self._narrowing, (self.lows, highs) = narrowing, narrowing.bounds(narrowed)
        # With `lows` as a last line, one product gives the lower bounds. The padding is too far.
        self._columns = np.zeros((rows.shape[1] + 1, n + -n % _BUNDLE), np.float32)
        self._columns[:-1, :n], self._columns[-1, :n] = narrowed.rows.T, self.lows
        self._columns[-1, n:] = 4 * FAR
        self._spans = np.zeros(self._columns.shape[1], np.float32)
        self._spans[:n], self._highest = highs - self.lows, float(highs.max())

    def columns(self, run: slice) -> Floats:
        return self._columns[:-1, run]

    def candidates(self, asked: Asked) -> tuple[Integers, Integers]:
        """Each bundle of rows is judged by its least bound first, which saves most passes."""
        narrowed, (width, n) = self._narrowing(asked.queries), self._columns.shape
        slack = self._narrowing.slack(asked.queries, narrowed, self._highest)
        depth = int(asked.depths.max())
        single = np.ones((len(slack), width), np.float32)
        single[:, :-1] = -narrowed.rows
        size = min(1 << max((n // max(6 * depth, 128)).bit_length() - 1, 0), _BUNDLE)
        n_bundles, spans, found = n // size, self._spans.reshape(size, -1).max(axis=0), []
        parts = blocks(0, len(slack), max(_TILE // n, width // 2, 1))
        tile = np.empty((parts[0].stop, n), np.float32)
        for part in parts:
            lows = np.matmul(single[part], self._columns, out=tile[: part.stop - part.start])
            if asked.groups:
                lows[:, : len(self.order)][asked.groups[0][part, None] == asked.groups[1]] = np.inf
            least = lows.reshape(len(lows), size, n_bundles).min(axis=1)
            last = np.partition(least + spans, depth - 1, axis=1)[:, depth - 1]
            limits = np.minimum(last, FAR) + slack[part]
            bundles = np.flatnonzero(least <= limits[:, None])
            owners = bundles // n_bundles
            entries = np.arange(0, n, n_bundles)[:, None] + (bundles + owners * (n - n_bundles))
            near = np.flatnonzero(lows.take(entries) <= limits[owners])
            found.append(entries.take(near) + part.start * n)
        entries = np.concatenate(found)
        owners = entries // n
        return owners, entries - owners * n


def scattered(n: int, count: int) -> Integers:
    """Numbers below n, in steps of the golden ratio, which spread every stretch evenly."""
    step = next(step for step in range(int(0.618 * n), 2 * n + 2) if math.gcd(step, n) == 1)
    return np.arange(min(count, n)) * step % n
