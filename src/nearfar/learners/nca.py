"""NCA: Goldberger, Roweis, Hinton and Salakhutdinov's neighbourhood components analysis."""

from typing import Any

from nearfar.fitting.parts.soft_neighbors import SoftNeighborLearner


class NCA(SoftNeighborLearner):
    """Neighbourhood components analysis: a smooth leave-one-out nearest-neighbour error.

    Each row picks another with a chance in proportion to ``exp(-d**2)``. NCA minimises the mean
    chance of picking another class, plus a penalty. The problem is not convex. If y is a 0/1
    matrix of several labels, it minimises the squared error of the picked row's labels instead.

    Parameters
    ----------
    regularization : float, default=1.0
        How firmly the map is held to its start. The penalty is divided by the number of rows, and
        0 gives the paper's method.
    init : array-like of shape (n_components, n_features) or None, default=None
        The start, in X's own units. None is plain distance along the leading principal directions.

    References
    ----------
    J. Goldberger, S. Roweis, G. Hinton and R. Salakhutdinov, "Neighbourhood Components Analysis",
    2004.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> nf.NCA(n_components=2).fit_transform(*load_wine(return_X_y=True)).shape
    (178, 2)
    """

    unlabeled: Any = None
    device: str | None = None
