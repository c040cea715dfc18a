"""LLML and sHLML: Bian and Tao's empirical loss minimisation."""

import numpy as np
from scipy.special import expit
from sklearn.utils.metaestimators import available_if

from nearfar.base.arrays import Floats, Rows
from nearfar.base.parameters import FLAG, POSITIVE, one_of, parameter
from nearfar.fitting import WIDEST_DENSE, Needs, Result, SampleSizes, ScalableLearner, Task
from nearfar.learners.llml.solving import minimize_risk
from nearfar.pairwise.losses import LogLoss, Loss, SmoothedHinge, check_loss
from nearfar.supervision import Labels, Pairs


def _needs_of(solver: str) -> Needs:
    widest, sample = WIDEST_DENSE if solver == "auto" else np.inf, SampleSizes(200_000, block=2000)
    return Needs((Labels, Pairs), factored_beyond=widest, sample=sample, scalable=True)


class LLML(ScalableLearner):
    """Log loss metric learning, from all pairs of labelled rows or from given pairs.

    Minimises the mean of ``log(1 + exp(-r * (c - d(x, x')**2)))``, where r is +1 for a similar
    pair and -1 for a dissimilar one, over ``0 <= M <= bound * I`` and ``0 <= c <= bound``. The
    problem is convex. One threshold for all pairs suits classes that each form one cluster.
    Where c fails on held-out pairs, `squared_threshold_` comes from those instead.

    Parameters
    ----------
    bound : float, default=3.0
        The paper's alpha. A smaller bound regularises more.
    balance_pairs : bool, default=False
        Give the similar pairs, together, the same weight as the dissimilar pairs.
    loss : Loss, optional
        A smooth convex loss to use instead of the log loss.
    solver : {"auto", "nesterov"}, default="auto"
        ``"nesterov"`` is the paper's Algorithm 1: the same problem, solved far more slowly.

    References
    ----------
    W. Bian and D. Tao, "Learning a Distance Metric by Empirical Loss Minimization", 2011.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> learner = nf.LLML().fit(X, y)
    >>> learner.duality_gap_ <= 1e-3 * learner.objective_
    True
    >>> learner.predict_pairs(X[[0, 0]], X[[1, 100]])
    array([ True, False])
    """

    bound: float = parameter(3.0, POSITIVE)
    balance_pairs: bool = parameter(False, FLAG)
    solver: str = parameter("auto", one_of("auto", "nesterov"))
    loss: Loss | None = None

    @property
    def _needs(self) -> Needs:
        return _needs_of(self.solver)

    def _learn(self, task: Task[Labels | Pairs], previous: Result | None) -> Result:
        bound = float(self.bound)
        return minimize_risk(task, previous, self._loss(), bound, self.balance_pairs, self.solver)

    def _loss(self) -> Loss:
        if self.loss is None:
            return LogLoss()
        check_loss(self.loss)
        return self.loss

    @available_if(lambda self: self.loss is None)
    def predict_pairs_proba(self, A: Rows, B: Rows) -> Floats:
        """The probability that each row of `A` is the same as that row of `B`.

        It assumes that similar pairs are as common as in training, or one in two with
        `balance_pairs`. `calibrate_threshold` does not change it.

        Parameters
        ----------
        A, B : array-like of shape (n_pairs, n_features)

        Returns
        -------
        ndarray of shape (n_pairs,)
        """
        distances = self._fitted_metric.distance(A, B, squared=True)
        offset, slope = vars(self)["_pair_line"]
        return expit(offset - slope * distances)


class SHLML(ScalableLearner):
    """Smoothed hinge loss metric learning: :class:`LLML` with a loss that ignores easy pairs.

    The loss of a margin u is ``1/2 - u`` below 0, ``(1 - u)**2 / 2`` up to 1, and then zero.

    Parameters
    ----------
    bound : float, default=3.0
        The paper's alpha. A smaller bound regularises more.
    balance_pairs : bool, default=False
        Give the similar pairs, together, the same weight as the dissimilar pairs.
    solver : {"auto", "nesterov"}, default="auto"
        ``"nesterov"`` is the paper's Algorithm 1: the same problem, solved far more slowly.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> nf.SHLML(n_components=2).fit_transform(X, y).shape
    (178, 2)
    """

    bound: float = parameter(3.0, POSITIVE)
    balance_pairs: bool = parameter(False, FLAG)
    solver: str = parameter("auto", one_of("auto", "nesterov"))

    @property
    def _needs(self) -> Needs:
        return _needs_of(self.solver)

    def _learn(self, task: Task[Labels | Pairs], previous: Result | None) -> Result:
        bound = float(self.bound)
        return minimize_risk(task, previous, self._loss(), bound, self.balance_pairs, self.solver)

    def _loss(self) -> Loss:
        return SmoothedHinge()
