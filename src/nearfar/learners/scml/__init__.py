"""SCML: Shi, Bellet and Sha's sparse combination of rank-one metrics, in its global form."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.parameters import AUTO, COUNT, POSITIVE, Rule, one_of, parameter
from nearfar.base.resources import Workers, require_memory
from nearfar.fitting import IterativeLearner, Needs, Result, Task
from nearfar.fitting.parts.mixing import distinct_triplets, penalised_problem
from nearfar.fitting.parts.prior import is_matrix
from nearfar.learners.scml.directions import local_discriminants, triplet_directions
from nearfar.neighbors.search import NO_NEIGHBOR, nearest_rows, nearest_within
from nearfar.solvers.mixture import solve_mixture
from nearfar.supervision import Labels, Triplets

_PENALTY_SHARE = 0.01


@dataclass(frozen=True)
class ListedBasis:
    """Vectors given as the rows of a matrix."""

    rows: Floats

    def vectors(self, chosen: Integers) -> Floats:
        return self.rows[chosen]

    def quadratic_forms(self, matrix: Floats) -> Floats:
        return np.einsum("kd,kd->k", self.rows @ matrix, self.rows)


def neighbor_triplets(
    X: Floats, labels: Labels, n_near: int, n_far: int, workers: Workers
) -> Integers:
    """Each labelled row, with each of its nearest classmates and each of its nearest strangers."""
    rows = labels.labeled
    codes, n_near, n_far = labels.codes[rows], min(n_near, len(rows)), min(n_far, len(rows))
    count = len(rows) * n_near * n_far
    require_memory(250 * count, f"Listing {count:,} triplets", "Use fewer neighbours.")
    near = nearest_within(X[rows], codes, n_near, workers)[:, :, None]
    far = nearest_rows(X[rows], n_far, workers, groups=codes)[:, None, :]
    table = np.stack(np.broadcast_arrays(np.arange(len(rows))[:, None, None], near, far), axis=-1)
    return rows[table[(table != NO_NEIGHBOR).all(axis=-1)]]


class SCML(IterativeLearner):
    """Sparse compositional metric learning: a few weighted directions, picked from many.

    Minimises ``beta * sum(w) + mean of max(0, 1 + d(anchor, near)**2 - d(anchor, far)**2)`` over
    the triplets, where the metric is the sum of ``w[k] * outer(basis[k], basis[k])`` with w >= 0.

    Parameters
    ----------
    regularization : float or "auto", default="auto"
        The paper's beta, above 0. Larger keeps fewer directions.
    basis : {"auto", "fisher", "triplet_differences"} or array-like, default="auto"
        The candidate directions. ``"fisher"`` takes Fisher's discriminants of small regions, and
        needs labels. ``"triplet_differences"`` takes the directions that widen the margins of
        random batches of triplets. ``"auto"`` is the first with labels, and else the second. An
        array of shape (n_directions, n_features) is used as it is, in X's own units.
    n_directions : int or "auto", default="auto"
        The most candidates to generate: by default 400, or 5 for each column if that is more.
    n_neighbors : int, default=3
        From labels, a triplet's near row is one of this many nearest classmates of its anchor.
    n_impostors : int, default=10
        Its far row is one of this many nearest rows of other classes.
    n_triplets : int, "auto" or "all", default="auto"
        How many triplets to draw from labels: by default 10 for each labelled row, from 1,500 to
        20,000. ``"all"`` takes every one once.

    Attributes
    ----------
    basis_ : ndarray of shape (n_directions, n_features)
        The candidate directions, in X's own units.
    basis_weights_ : ndarray of shape (n_directions,)
        Their weights w, most of them 0.
    regularization_ : float
        The beta that was used.

    References
    ----------
    Y. Shi, A. Bellet and F. Sha, "Sparse Compositional Metric Learning", 2014.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> learner = nf.SCML().fit(X, y)
    >>> bool((learner.basis_weights_ > 0).mean() < 0.1)
    True
    """

    regularization: float | str = parameter("auto", POSITIVE | AUTO)
    basis: Any = parameter(
        "auto",
        one_of("auto", "fisher", "triplet_differences")
        | Rule("a finite matrix with one direction in each row", is_matrix),
    )
    n_directions: int | str = parameter("auto", COUNT | AUTO)
    n_neighbors: int = parameter(3, COUNT)
    n_impostors: int = parameter(10, COUNT)
    n_triplets: int | str = parameter("auto", COUNT | one_of("auto", "all"))
    unlabeled: Any = None

    @property
    def _needs(self) -> Needs:
        return Needs(
            (Labels, Triplets),
            in_span=isinstance(self.basis, str),
            zero_metric_advice="Lower regularization, or give it more directions.",
        )

    def _learn(self, task: Task[Labels | Triplets], previous: Result | None) -> Result:
        choices = self.n_neighbors, self.n_impostors
        if self.n_triplets == "all" and isinstance(task.supervision, Labels):
            indices = neighbor_triplets(task.X, task.supervision, *choices, task.workers)
            triplets = Triplets(indices, n_samples=len(task.X))
        else:
            triplets = distinct_triplets(task, self.n_triplets, choices)
        triplets.weights /= triplets.weights.sum()
        generated = isinstance(self.basis, str)
        rows = self._generate(task, triplets) if generated else self._given(task)
        problem, penalty = penalised_problem(
            task,
            triplets,
            ListedBasis(rows),
            np.ones(len(rows)),
            self.regularization,
            _PENALTY_SHARE,
        )
        last: Any = previous.attributes["basis_weights_"] if previous else ()
        solution, weights = solve_mixture(
            problem, task.monitor, last if len(last) == len(rows) else None
        )
        basis = task.space.components(rows) if generated else np.array(self.basis, float)
        attributes = {"basis_": basis, "basis_weights_": weights, "regularization_": penalty}
        return Result.of(solution, attributes=attributes)

    def _given(self, task: Task) -> Floats:
        rows, n_columns = np.asarray(self.basis, dtype=float), len(task.space.center)
        if rows.shape[1] != n_columns:
            raise ValueError(f"basis has {rows.shape[1]} columns, but X has {n_columns}.")
        return task.space.factor(rows)

    def _generate(self, task: Task, triplets: Triplets) -> Floats:
        size, labeled = task.X.shape[1], not isinstance(task.supervision, Triplets)
        if self.basis == "fisher" and not labeled:
            raise ValueError("basis='fisher' needs labels. With constraints, use basis='auto'.")
        count = max(400, 5 * size) if self.n_directions == "auto" else int(self.n_directions)
        require_memory(
            40 * count * len(task.space.center), f"{count:,} directions", "Lower n_directions."
        )
        if labeled and self.basis != "triplet_differences":
            batches = local_discriminants(task.X, task.supervision, task.rng)
        else:
            batches = triplet_directions(task.X, triplets, count, task.rng)
        rows: list[Floats] = []
        for batch in batches:
            rows.extend(batch)
            if len(rows) >= count or (rows and task.monitor.out_of_time()):
                break
        # Where nothing separates the classes, any direction is as good as another.
        return np.array(rows[:count]) if rows else np.eye(size)[:count]
