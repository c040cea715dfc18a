"""RatingMetric: distances that fall as the grades of rated pairs rise."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Floats, Integers, Matrix
from nearfar.base.linalg import aligned
from nearfar.base.parameters import FLAG, NON_NEGATIVE, parameter
from nearfar.base.resources import Workers
from nearfar.fitting import WIDEST_DENSE, IterativeLearner, Needs, Result, Task, start_from
from nearfar.fitting.parts.pairs import training_pairs
from nearfar.fitting.parts.soft_neighbors import penalised_loss
from nearfar.pairwise.listed import pulls, squared_distances
from nearfar.pairwise.tiles import cross_product, project
from nearfar.solvers.descent import descend
from nearfar.solvers.lbfgs import lbfgs
from nearfar.supervision import Labels, Ratings
from nearfar.supervision.grading import ratings_from_pairs

_MANY_CELLS = 100_000  # from which float32 saves time


@dataclass(frozen=True)
class GradeLoss:
    """One plus the weighted correlation of the pairs' distances with their grades."""

    X: Matrix
    pairs: Integers
    grades: Floats
    weights: Floats  # which sum to 1
    normalize: bool
    workers: Workers

    def __call__(self, factor: Floats) -> tuple[float, Floats]:
        Z = project(self.X, factor, self.workers).astype(np.float64, order="C")
        if self.normalize:
            lengths = np.linalg.norm(Z, axis=1, keepdims=True) + 1e-20
            Z /= lengths
        squares = squared_distances(Z, self.pairs)
        distances = np.sqrt(squares + 1e-6 * squares.mean() + 1e-30)  # equal rows keep a slope
        (shifts, spread), (grades, _) = map(self._standardised, (distances, self.grades))
        correlation = float(self.weights @ (shifts * grades))
        slopes = self.weights * (grades - correlation * shifts) / spread / distances
        pulled = pulls(Z, self.pairs, slopes + 1e-6 * slopes.mean())
        if self.normalize:
            pulled = (pulled - Z * np.einsum("ij,ij->i", pulled, Z)[:, None]) / lengths
        return 1 + correlation, cross_product(pulled.astype(self.X.dtype), self.X, self.workers)

    def _standardised(self, values: Floats) -> tuple[Floats, float]:
        centred = values - self.weights @ values
        spread = float(np.sqrt(self.weights @ centred**2)) or 1.0
        return centred / spread, spread


class RatingMetric(IterativeLearner):
    """A distance from graded pairs: the higher a pair's grade, the nearer its rows.

    It minimises the correlation of the pairs' distances with their grades, plus a penalty for
    leaving plain distance. The grades' scale plays no part. The problem is not convex.

    Parameters
    ----------
    regularization : float, default=1.0
        How firmly the map is held to plain distance. The penalty is divided by the number of
        pairs.
    normalize : bool, default=False
        Give unit-length output, for cosine or inner-product search.

    Examples
    --------
    >>> import nearfar as nf
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X, pairs = rng.normal(size=(200, 6)), rng.integers(200, size=(300, 2))
    >>> grades = 5 - abs(X[pairs[:, 0], 0] - X[pairs[:, 1], 0])  # only column 0 matters
    >>> ratings = nf.Ratings(pairs, grades, n_samples=200)
    >>> Z = nf.RatingMetric().fit_transform(X, ratings)
    >>> nf.evaluation.spearman(X, ratings) < 0.5 < 0.9 < nf.evaluation.spearman(Z, ratings)
    True
    """

    _needs = Needs((Labels, Ratings), factored_beyond=WIDEST_DENSE, square_arrays=60)

    regularization: float = parameter(1.0, NON_NEGATIVE)
    normalize: bool = parameter(False, FLAG)
    unlabeled: Any = None

    def _learn(self, task: Task[Any], previous: Result | None) -> Result:
        ratings, start = task.supervision, start_from(previous)
        if isinstance(ratings, Labels):
            ratings = ratings_from_pairs(training_pairs(task, "auto"))
        rows, places = np.unique(ratings.indices, return_inverse=True)
        X, total = task.rows[rows], ratings.weights.sum()
        if self.normalize and not issparse(X):  # a length depends on where the origin is
            X = X + task.space.offset
        precise = len(rows) * X.shape[1] < _MANY_CELLS
        loss = GradeLoss(
            X if precise else X.astype(np.float32),
            places.reshape(-1, 2),
            ratings.scores,
            ratings.weights / total,
            self.normalize,
            task.workers,
        )
        axes = np.linalg.eigh(task.covariance).eigenvectors.T[::-1]
        origin = task.lift(axes[: task.plan.n_components])
        start = origin if start is None or start.shape != origin.shape else aligned(start, origin)
        objective = partial(penalised_loss, loss, origin, self.regularization / total)
        iterates = lbfgs(objective, start, noise=1e-13 if precise else 1e-6)
        return Result.of(descend(iterates, task.monitor, floor=0.03), unit_length=self.normalize)
