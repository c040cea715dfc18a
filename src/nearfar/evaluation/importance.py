"""Which columns drive a distance."""

from typing import Any

import numpy as np

from nearfar.base.arrays import Floats, Rows
from nearfar.encoding.frames import Frame, column_names
from nearfar.encoding.moves import column_moves
from nearfar.encoding.table import Table
from nearfar.encoding.text import distinct_names, matching_names
from nearfar.fitting.space import Columns
from nearfar.metric import Metric, metric_of, read_quietly

_MOST_ROWS = 50_000  # of a table, whose encoded rows may be wide


def column_importance(model: Any, X: Rows) -> Floats:
    """Each column's share in the distance, whatever its units.

    A column counts by how far a row moves, in mean squared distance, when that column alone is
    swapped with another row's. Correlated columns can each count for much while together they
    cancel. Unit length, where the metric has it, is ignored.

    Parameters
    ----------
    model : fitted learner or Metric
    X : frame or array-like of shape (n_samples, n_features)
        Typical rows, such as the training rows.

    Returns
    -------
    ndarray of shape (n_features,)
        Shares that sum to 1, or zeros if all distances are zero. A table's column has one share,
        however many numbers it becomes, and 0 if it is not used.

    Examples
    --------
    >>> import nearfar as nf
    >>> nf.evaluation.column_importance(nf.Metric([[1, 0], [0, 0.002]]), [[0, 0], [1, 1000]])
    array([0.2, 0.8])
    """
    return np.array(list(named_importance(metric_of(model), X).values()))


def named_importance(metric: Metric, X: Rows) -> dict[str, float]:
    """For each column of X. If X is encoded already, for each of the table's that is used."""
    rows, encoding = read_quietly(metric, X), metric.encoding
    if encoding is None:
        deviations = Columns.of(rows.numbers().astype(float, copy=False)).deviation
        moves = np.sum((metric.components * deviations) ** 2, axis=0)
        names = metric.feature_names or column_names(X) or [f"x{i}" for i in range(len(moves))]
        return dict(zip(distinct_names(names), (moves / (moves.sum() or 1)).tolist(), strict=True))
    sample = rows[:: -(-len(rows) // _MOST_ROWS)].numbers()
    changes, names = sample - sample.mean(axis=0), encoding.sources[0]
    moves = column_moves(encoding, changes, metric.components).mean(axis=0)
    shares = dict(zip(names, (moves / (moves.sum() or 1)).tolist(), strict=True))
    if isinstance(X, Table) or rows.encoding.is_matrix:
        return shares
    given = encoding.names_in(Frame(X))
    found = {
        match: share for name, share in shares.items() for match in matching_names(name, given)
    }
    return {name: found.get(name, 0.0) for name in given}
