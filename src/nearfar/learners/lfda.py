"""LFDA: Sugiyama's local Fisher discriminant analysis."""

from typing import Any

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.linalg import group_means, weighted_scatter
from nearfar.base.parameters import COUNT, NON_NEGATIVE, one_of, parameter
from nearfar.base.resources import Workers, require_memory
from nearfar.fitting import Learner, Needs, Result, Task
from nearfar.fitting.parts.scatter import ordered_rows, within_whitener
from nearfar.neighbors.search import nearest_rows
from nearfar.pairwise.affinity import affinity_scatter
from nearfar.supervision import Labels


def local_widths(X: Floats, n_neighbors: int, workers: Workers) -> Floats:
    """Each row's distance to its `n_neighbors`-th nearest row, or else to its farthest."""
    differences = X - X[nearest_rows(X, min(n_neighbors, len(X) - 1), workers)[:, -1]]
    return np.sqrt(np.einsum("ij,ij->i", differences, differences))


def local_covariances(
    X: Floats, labels: Integers, n_neighbors: int, workers: Workers
) -> tuple[Floats, Floats]:
    """The local scatter within classes and between them, each over the number of rows.

    A pair of classmates with affinity A weighs A / n_c in the first and A (1/n - 1/n_c) in the
    second, where any other pair weighs 1/n. At A = 1 these are Fisher's matrices, and what a
    smaller A takes from the first is added to the second, so only classmates are ever visited.
    """
    n, sizes, means = len(X), np.bincount(labels), group_means(X, labels)
    between = weighted_scatter(means - sizes @ means / n, sizes)
    within = np.zeros_like(between)
    deviations = (X - means[labels])[np.argsort(labels, kind="stable")]
    for rows in np.split(deviations, np.cumsum(sizes)[:-1]):
        if len(rows) > 1:
            widths = local_widths(rows, n_neighbors, workers)
            local = affinity_scatter(rows, widths, workers) / len(rows)
            within += local
            between += (1 - len(rows) / n) * (rows.T @ rows - local)
    return within / n, between / n


class LFDA(Learner):
    """Local Fisher discriminant analysis, in closed form from class labels.

    Finds the directions with the largest ratio of scatter between classes to scatter within
    them. Only classmates that are already near each other count as within, so a class may have
    several clusters. `n_components` keeps the directions with the largest ratios.

    Parameters
    ----------
    n_neighbors : int, default=7
        The distance to this nearest classmate sets how far a row's affinity reaches.
    embedding : {"weighted", "plain", "orthonormal"}, default="weighted"
        ``"plain"`` gives each direction a local variance of 1 within classes, and ``"weighted"``
        then stretches it by the root of its ratio. ``"orthonormal"`` only projects onto the
        directions, so it is of use only with `n_components`.
    regularization : float, default=0.01
        This share of the mean local variance within classes is added in every direction. 0 is
        the paper's method, which needs near classmates to vary in every direction.

    References
    ----------
    M. Sugiyama, "Dimensionality Reduction of Multimodal Labeled Data by Local Fisher
    Discriminant Analysis", 2007.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> nf.LFDA(n_components=3).fit_transform(X, y).shape
    (178, 3)
    """

    _needs = Needs(square_arrays=16)

    n_neighbors: int = parameter(7, COUNT)
    embedding: str = parameter("weighted", one_of("weighted", "plain", "orthonormal"))
    regularization: float = parameter(0.01, NON_NEGATIVE)
    unlabeled: Any = None
    n_jobs: int | None = None

    def _learn(self, task: Task[Labels], previous: Result | None) -> Result:
        labels = task.supervision
        largest = int(labels.class_sizes.max())
        require_memory(
            16 * largest * min(self.n_neighbors, largest),
            f"Finding {self.n_neighbors:,} neighbours in a class of {largest:,} rows",
            "Lower n_neighbors.",
        )
        X, codes = task.X[labels.labeled], labels.codes[labels.labeled]
        within, between = local_covariances(X, codes, self.n_neighbors, task.workers)
        rows, ratios = ordered_rows(within_whitener(task, within, self.regularization), between, X)
        rows, ratios = rows[: task.plan.n_components], ratios[: task.plan.n_components]
        if self.embedding == "weighted":
            kept = ratios > 1e-14 * abs(ratios[0])
            rows = np.sqrt(ratios[kept])[:, None] * rows[kept]
        elif self.embedding == "orthonormal":
            rows = np.linalg.qr(rows.T).Q.T
        # The ratios have chosen the rows already. This only rotates them.
        return Result(rows, outputs=task.leading(ordered_rows(rows, task.covariance, task.X)[0]))
