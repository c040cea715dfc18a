"""What LMNN and LRMLMR share: a start, and their hinge problem on a narrow factor."""

from collections.abc import Callable

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.fitting import Task
from nearfar.pairwise.comparisons import Comparisons
from nearfar.pairwise.listed import PairList, squared_distances


def plain_start(X: Floats, near_pairs: Integers, n_components: int | None = None) -> Floats:
    """Plain distance in the leading columns, scaled so that near pairs are about a margin apart."""
    leading = np.ascontiguousarray(X[:, :n_components])
    distances = squared_distances(leading, near_pairs)
    typical = np.median(distances[distances > 0]) if distances.any() else X.var()
    return np.eye(leading.shape[1], X.shape[1]) * np.sqrt(0.8 / typical)


def narrow_start(
    task: Task, near: PairList, weights: Floats, n_components: int | None, warm: Floats | None
) -> Floats:
    plain = plain_start(near.X, near.indices[weights > 0], n_components)
    return warm if warm is not None and len(warm) == len(plain) else task.lift(plain)


def pair_pull(pairs: PairList, weights: Floats) -> Callable[[Floats], Floats]:
    """The map P for which <Z, P(Z)> is the weighted sum of the pairs' squared distances."""

    def pull(Z: Floats) -> Floats:
        result = np.zeros_like(Z)
        result[pairs.rows] = pairs.pulls(Z[pairs.rows], weights)
        return result

    return pull


def fixed_hinges(
    comparisons: Comparisons, weights: Floats, Z: Floats
) -> tuple[float, tuple[Comparisons, Floats]]:
    """The sum of given hinges on mapped rows, in the form that `NarrowHinges` asks for."""
    margins = comparisons.margins(comparisons.pairs.projected_distances(Z[comparisons.pairs.rows]))
    return float(weights @ (1 - margins).clip(0)), (comparisons, weights)
