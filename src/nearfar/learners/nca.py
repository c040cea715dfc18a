"""NCA: Goldberger, Roweis, Hinton and Salakhutdinov's neighbourhood components analysis."""

from dataclasses import replace
from typing import Any

import numpy as np

from nearfar.base.parameters import AUTO, NON_NEGATIVE, SHARED_RULES, parameter
from nearfar.fitting import Result, Task, start_from
from nearfar.fitting.parts.soft_neighbors import Given, SoftNeighborLearner
from nearfar.fitting.plan import Plan
from nearfar.supervision import Labels

_BLOCK, _MANY_COLUMNS = 2000, 100


class NCA(SoftNeighborLearner):
    """Neighbourhood components analysis: a smooth leave-one-out nearest-neighbour error.

    Each row picks another with a chance in proportion to ``exp(-d**2)``. NCA minimises the mean
    chance of picking another class, plus a penalty. The problem is not convex. If y is a 0/1
    matrix of several labels, it minimises the squared error of the picked row's labels instead.

    Parameters
    ----------
    regularization : float or "auto", default="auto"
        How firmly the map is held to its start. The penalty is divided by the number of rows, and
        0 gives the paper's method. ``"auto"`` is 1.
    scale : {"auto", "columns", "global", None}, default="auto"
        Solve on columns of unit variance, on X times one factor, or on X as given. ``"auto"`` is
        the first, except as the notes say. The result is always in X's own units.
    init : array-like of shape (n_components, n_features) or None, default=None
        The start, in X's own units. None is plain distance along the leading principal directions.

    Notes
    -----
    If you set none of `regularization`, `scale` and `init`, wide rows get more care. Their
    columns are scaled by their ranges where that finds better neighbours, as it does for pixels.
    With over 2,000 rows and 100 columns, rows are compared within a few blocks, and directions
    that hardly vary and say little of the class are not learned, unless ``sampling="never"``.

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

    scale: str | None = parameter("auto", AUTO | SHARED_RULES["scale"])
    regularization: Any = parameter("auto", NON_NEGATIVE | AUTO)
    unlabeled: Any = None
    device: str | None = None

    @property
    def _automatic(self) -> bool:
        return self.scale == self.regularization == "auto" and self.init is None

    def _plan(self) -> Plan:
        plan = super()._plan()
        needs = plan.needs._replace(tries_ranges=self._automatic)
        return replace(plan, needs=needs, scale="columns" if plan.scale == "auto" else plan.scale)

    def _learn(self, task: Task[Given], previous: Result | None) -> Result:
        regularization = 1.0 if self.regularization == "auto" else self.regularization
        given, sizes = task.supervision, self._needs.sample
        n_rows = int(given.known.sum())
        large = n_rows > _BLOCK and task.X.shape[1] > _MANY_COLUMNS
        large = large and self._automatic and isinstance(given, Labels) and self.sampling != "never"
        if large and sizes:
            # In so many columns, what all pairs add to a few blocks is mostly learned by heart.
            block = int(np.clip(-(-n_rows // 4), _BLOCK, sizes.block))
            needs = task.plan.needs._replace(sample=sizes._replace(block=block, exact=0))
            task = replace(task, plan=replace(task.plan, needs=needs))
        return self._descend(task, start_from(previous), regularization, large)
