"""How far each training row lies from all others, beside how far rows usually do."""

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.encoding.encoded import Encoded
from nearfar.neighbors.search import Search
from nearfar.predictors.held_out import N_NEAREST, Validator

UNUSUAL = 5.0  # the isolation past which a row is unlike all others
_LEAST_UNIT, _MOST_SAMPLED = 0.125, 2000  # the first, of the distance between any two rows
_LEAST_DEVIATION = 0.25  # of a column's largest, if it is mostly one value


def row_isolations(validator: Validator, learned: Floats) -> Floats:
    """From each case's `learned` isolation, and from a plain distance.

    The learned one passes over some columns and tames wild cells, so it cannot see all outliers.
    """
    cases, training = validator.cases, validator.training
    found = _scaled(learned[cases.case_of], cases.rows.points)
    if (X := _standardised(training.rows)) is None:
        return found
    groups = np.arange(len(X)) if training.related is None else training.related
    distances = Search(X).nearest(X, N_NEAREST, validator.workers, (groups, groups))[0]
    plain = np.mean(distances, axis=1, where=np.isfinite(distances))
    return np.maximum(found, _scaled(plain, X[training.firsts]))


def _standardised(rows: Encoded) -> Floats | None:
    """The columns whose cells are numbers or dense vectors, with a gap at the median."""
    arrays = [each for each in rows.values if isinstance(each, np.ndarray)]
    X = np.column_stack([np.empty((len(rows), 0)), *arrays])
    if not (X := X[:, np.isfinite(X).any(axis=0)]).size:
        return None
    X = np.nan_to_num(X - np.nanmedian(X, axis=0))
    X /= np.abs(X).max(axis=0).clip(1e-300)  # so that no square overflows
    deviations = X.clip(*np.quantile(X, [0.02, 0.98], axis=0, method="nearest")).std(axis=0)
    # Else each of the few other values in such a column would be wild.
    least = np.where(np.mean(X == 0, axis=0) > 0.5, _LEAST_DEVIATION, 1e-12)
    return X / np.maximum(deviations, least)


def _scaled(isolations: Floats, points: Floats) -> Floats:
    """0 at the median, and 1 at the 95th percentile, unless that is only a small step further.

    `points` are the cases, whose order is random.
    """
    apart = np.median(np.linalg.norm(np.diff(points[:_MOST_SAMPLED], axis=0), axis=1))
    middle, high = np.quantile(isolations, [0.5, 0.95], method="lower")
    return (isolations - middle).clip(0) / (max(high - middle, _LEAST_UNIT * apart) or np.inf)
