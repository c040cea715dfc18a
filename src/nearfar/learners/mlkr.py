"""MLKR: Weinberger and Tesauro's metric learning for kernel regression."""

from nearfar.fitting.parts.soft_neighbors import SoftNeighborLearner
from nearfar.supervision import TargetMatrix, Targets


class MLKR(SoftNeighborLearner):
    """Metric learning for kernel regression, from a continuous target.

    Each row's target is predicted as the mean of the others', weighted by ``exp(-d**2)``. MLKR
    minimises the mean squared error, as a share of the target's variance, plus a penalty. The
    problem is not convex. Rows whose target is NaN are left out. A y of several columns holds
    several targets, which count equally, or a 0 or 1 for each of several labels.

    Parameters
    ----------
    regularization : float, default=1.0
        How firmly the map is held to its start. The penalty is divided by the number of rows, and
        0 gives the paper's method.
    init : array-like of shape (n_components, n_features) or None, default=None
        The start, in X's own units. None is plain distance along the leading principal directions.

    References
    ----------
    K. Q. Weinberger and G. Tesauro, "Metric Learning for Kernel Regression", 2007.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_diabetes
    >>> nf.MLKR(n_components=2).fit_transform(*load_diabetes(return_X_y=True)).shape
    (442, 2)
    """

    _needs = SoftNeighborLearner._needs._replace(kinds=(Targets, TargetMatrix))
