"""Which columns drive a distance."""

from typing import Any

import numpy as np

from nearfar.arrays import Floats, Rows
from nearfar.fitting.space import Columns
from nearfar.metric import Metric


def column_importance(model: Any, X: Rows) -> Floats:
    """Each column's share in the distance, whatever its units.

    A column counts by how far a row moves, in mean squared distance, when that column alone is
    swapped with another row's. Correlated columns can each count for much while together they
    cancel. Unit length, where the metric has it, is ignored.

    Parameters
    ----------
    model : fitted learner or Metric
    X : array-like of shape (n_samples, n_features)
        Typical rows, such as the training rows. For a model with text categories, each category
        is a column.

    Returns
    -------
    ndarray of shape (n_features,)
        Shares that sum to 1, or zeros if all distances are zero.

    Examples
    --------
    >>> import nearfar as nf
    >>> nf.evaluation.column_importance(nf.Metric([[1, 0], [0, 0.002]]), [[0, 0], [1, 1000]])
    array([0.2, 0.8])
    """
    metric = model if isinstance(model, Metric) else model._fitted_metric
    deviations = Columns.of(metric._numbers(X).astype(np.float64, copy=False)).deviation
    moves = np.sum((metric.components * deviations) ** 2, axis=0)
    return moves / (moves.sum() or 1)
