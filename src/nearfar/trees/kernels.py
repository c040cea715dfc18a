"""Growing and asking oblivious trees, which put one question to all rows at each level."""

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.compiled import half_power, inlined, kernel

L2, _SAMPLED = 3.0, 0.6  # added to a leaf's curvature; of the rows, drawn by their gradients
_MOST_BINS = 256
_LOG2_E = np.float32(np.log2(np.e))


@kernel
def gradients(
    scores: Floats, wanted: Floats, classes: bool, slopes: Floats, curves: Floats
) -> None:
    """Of the squared error, or the log loss of one logit or several. Each is (outputs, rows)."""
    one, (n_outputs, n_rows) = np.float32(1), scores.shape
    if not classes:
        for i in range(n_rows):
            slopes[0, i], curves[0, i] = wanted[0, i] - scores[0, i], one
        return
    tops, totals = np.zeros(n_rows, np.float32), np.zeros(n_rows, np.float32)
    for c in range(n_outputs):
        for i in range(n_rows):
            tops[i] = max(tops[i], scores[c, i])
    for c in range(n_outputs):
        for i in range(n_rows):
            curves[c, i] = half_power(_LOG2_E * (tops[i] - scores[c, i]))
            totals[i] += curves[c, i]
    if n_outputs == 1:  # the other class has the score 0
        for i in range(n_rows):
            totals[i] += half_power(_LOG2_E * tops[i])
    for c in range(n_outputs):
        for i in range(n_rows):
            chance = curves[c, i] / totals[i]
            slopes[c, i], curves[c, i] = wanted[c, i] - chance, chance * (one - chance)


@kernel
def choose_splits(
    bins: Integers,
    n_bins: Integers,
    slopes: Floats,
    curves: Floats,
    weights: Floats,
    draws: Floats,
    candidates: Integers,
    jitter: Floats,
    splits: Integers,
) -> None:
    """For each level, the best column among its `candidates`, and the last bin that goes left.

    A row is used if its draw, from 0 to 1, is under a chance that grows with its gradient.
    """
    n_views, n_rows = slopes.shape
    sizes = np.zeros(n_rows, np.float32)
    for view in range(n_views):
        for i in range(n_rows):
            sizes[i] += abs(slopes[view, i]) * weights[i]
    unit = np.float32(_total(sizes) / max(_total(weights), 1e-20) + 1e-20)
    rows, pairs, n = np.empty(n_rows, np.uint32), np.empty((n_views, n_rows, 2), np.float32), 0
    for i in range(n_rows):
        chance = min(np.float32(_SAMPLED / 1.5) * (sizes[i] / unit + weights[i] / 2), np.float32(1))
        rows[n], share = i, weights[i] / max(chance, np.float32(1e-20))
        for view in range(n_views):
            pairs[view, n, 0], pairs[view, n, 1] = slopes[view, i] * share, curves[i] * share
        n += draws[i] < chance

    leaves, width = np.zeros(n, np.uint32), _MOST_BINS
    sums, gains = np.empty(width << len(splits), np.float32), np.empty(width, np.float32)
    left = np.empty(1 << len(splits), np.float32)
    cuts, merits = np.empty(jitter.shape[1], np.intp), np.empty(jitter.shape[1], np.float32)
    for level in range(len(splits)):
        n_leaves = 1 << level
        for place in range(candidates.shape[1]):
            column = candidates[level, place]
            _clear(gains, n_bins[column])
            for view in range(n_views):
                _histogram(
                    bins[column], rows[:n], leaves, pairs[view], n_leaves, n_bins[column], sums
                )
                _add_gains(sums, n_leaves, n_bins[column], left, gains)
            cuts[place] = _first_largest(gains, n_bins[column] - 1)
            merits[place] = (gains[cuts[place]] - gains[n_bins[column] - 1]) * jitter[level, place]
        best = _first_largest(merits, len(merits))
        splits[level, 0], splits[level, 1] = candidates[level, best], cuts[best]
        own, cut = bins[splits[level, 0]], splits[level, 1]
        for j in range(n):
            leaves[j] |= (own[rows[j]] > cut) << level


@inlined
def _histogram(
    bins: Integers,
    rows: Integers,
    leaves: Integers,
    pairs: Floats,
    n_leaves: int,
    n_bins: int,
    sums: Floats,
) -> None:
    """For each bin, the leaves' gradients and then their curvatures."""
    stride, half = np.uint32(2 * n_leaves), np.uint32(n_leaves)
    _clear(sums, n_bins * 2 * n_leaves)
    for j in range(len(rows)):
        place = np.uint32(bins[rows[j]] * stride + leaves[j])
        sums[place] += pairs[j, 0]
        sums[np.uint32(place + half)] += pairs[j, 1]


@inlined
def _add_gains(sums: Floats, n_leaves: int, n_bins: int, whole: Floats, gains: Floats) -> None:
    """Of a cut after each bin. That after the last is no cut."""
    stride, l2 = 2 * n_leaves, np.float32(L2)
    for b in range(1, n_bins):
        line, earlier = sums[b * stride : (b + 1) * stride], sums[(b - 1) * stride : b * stride]
        for j in range(stride):
            line[j] += earlier[j]
    for j in range(stride):
        whole[j] = sums[(n_bins - 1) * stride + j]
    slopes, curves = whole[:n_leaves], whole[n_leaves:stride]
    for b in range(n_bins):
        g, h = (
            sums[b * stride : b * stride + n_leaves],
            sums[b * stride + n_leaves : (b + 1) * stride],
        )
        gain = np.float32(0)
        for j in range(n_leaves):
            other, lower, upper = slopes[j] - g[j], h[j] + l2, curves[j] - h[j] + l2
            gain += (g[j] * g[j] * upper + other * other * lower) / (lower * upper)
        gains[b] += gain


@kernel
def fill_leaves(
    bins: Integers,
    splits: Integers,
    slopes: Floats,
    curves: Floats,
    weights: Floats,
    rate: float,
    values: Floats,
    scores: Floats,
) -> None:
    """A Newton step in each leaf, which is then added to every row's scores."""
    leaves = np.zeros(bins.shape[1], np.uint8)
    _find_leaves(bins, splits, leaves)
    for c in range(len(values)):
        sums = np.zeros((values.shape[1], 2))
        for i in range(len(leaves)):
            sums[leaves[i], 0] += slopes[c, i] * weights[i]
            sums[leaves[i], 1] += curves[c, i] * weights[i]
        for leaf in range(len(sums)):
            values[c, leaf] = rate * sums[leaf, 0] / (sums[leaf, 1] + L2)
        for i in range(len(leaves)):
            scores[c, i] += values[c, leaves[i]]


@kernel
def add_scores(bins: Integers, splits: Integers, values: Floats, scores: Floats) -> None:
    """Of all these trees."""
    if bins.shape[1] == 1:  # loops over one row would cost more than their work
        for tree in range(len(splits)):
            leaf = 0
            for level in range(splits.shape[1]):
                leaf |= (
                    bins[np.uint32(splits[tree, level, 0]), 0] > splits[tree, level, 1]
                ) << level
            for c in range(len(scores)):
                scores[c, 0] += values[tree, c, np.uint32(leaf)]
        return
    leaves = np.empty(bins.shape[1], np.uint8)
    for tree in range(len(splits)):
        _clear(leaves, len(leaves))
        _find_leaves(bins, splits[tree], leaves)
        for c in range(len(scores)):
            for i in range(len(leaves)):
                scores[c, i] += values[tree, c, leaves[i]]


@inlined
def _find_leaves(bins: Integers, splits: Integers, leaves: Integers) -> None:
    for level in range(len(splits)):
        own, cut, bit = bins[splits[level, 0]], np.uint8(splits[level, 1]), np.uint8(1 << level)
        for i in range(len(leaves)):
            leaves[i] |= bit if own[i] > cut else np.uint8(0)


# NumPy's own forms of these take numba seconds to compile.


@inlined
def _clear(values: np.ndarray, count: int) -> None:
    for place in range(count):
        values[place] = 0


@inlined
def _total(values: Floats) -> float:
    total = np.float32(0)
    for place in range(len(values)):
        total += values[place]
    return float(total)


@inlined
def _first_largest(values: Floats, count: int) -> int:
    best = 0
    for place in range(count):
        best = place if values[place] > values[best] else best
    return best
