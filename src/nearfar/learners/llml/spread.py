"""How far new rows will spread under a map that was fitted to few rows.

Such a map favours the directions in which those rows happen to vary little, so they spread less
than new ones will. Cross-validation corrects the variance along each principal axis.
"""

import numpy as np

from nearfar.base.arrays import Floats

_FOLDS, _LAST_AXES = 10, 20


def new_rows_variance(rows: Floats, factor: Floats, rng: np.random.Generator) -> float:
    """The expected total variance of ``new @ factor.T``."""
    axes = _principal_axes(rows - rows.mean(axis=0))
    variances = np.zeros(count := axes.shape[1])
    for held_out in np.array_split(rng.permutation(len(rows)), min(_FOLDS, len(rows))):
        mean = (kept := np.delete(rows, held_out, axis=0)).mean(axis=0)
        found = np.sum(((rows[held_out] - mean) @ _principal_axes(kept - mean)) ** 2, axis=0)
        # Fewer rows may have fewer axes, and those that they lack are as their weakest.
        lacking = max(count - len(found), 0), 0
        variances += np.pad(found[-count:], lacking, "median", stat_length=_LAST_AXES)
    return float(np.sum((factor @ axes) ** 2, axis=0) @ variances / len(rows))


def _principal_axes(centred: Floats) -> Floats:
    """As columns, the weakest first."""
    variances, axes = np.linalg.eigh(centred.T @ centred)
    return np.asarray(axes[:, variances >= 1e-9 * variances[-1]])
