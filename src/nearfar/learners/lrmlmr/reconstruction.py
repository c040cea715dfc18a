"""LRMLMR's manifold term: each row as a convex combination of its nearest rows."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import Workers
from nearfar.neighbors.search import nearest_within
from nearfar.solvers.convex_hull import hull_weights
from nearfar.storage.parts import part


@part("reconstruction")
@dataclass(frozen=True)
class Reconstruction:
    """Each row's neighbours and their weights, both of shape (n_samples, n_neighbors)."""

    neighbors: Integers
    weights: Floats
    blocks: Integers

    @classmethod
    def of(
        cls, X: Floats, n_neighbors: int, workers: Workers, blocks: Integers
    ) -> "Reconstruction":
        """Solve problem (11) in the space of X, among the rows of each block."""
        neighbors = nearest_within(
            X, blocks, min(n_neighbors, np.bincount(blocks).min() - 1), workers
        )
        return cls(neighbors, hull_weights(X, neighbors, workers), blocks)

    def matrix(self, numbers: Integers | None = None, n: int | None = None) -> csr_array:
        """The weights as an n-by-n matrix, with row i renumbered to `numbers[i]`."""
        n = n or len(self.neighbors)
        numbers = np.arange(n) if numbers is None else numbers
        rows, slots = np.nonzero(self.weights)
        places = numbers[rows], numbers[self.neighbors[rows, slots]]
        return csr_array((self.weights[rows, slots], places), shape=(n, n))

    def residuals(self, X: Floats) -> Floats:
        return X - self.matrix() @ X

    def scatter(self, X: Floats) -> Floats:
        """The mean outer product of the residuals. Its inner product with A is equation 8."""
        residuals = self.residuals(X)
        return residuals.T @ residuals / len(X)

    def improved(self, X: Floats, workers: Workers) -> "Reconstruction":
        """Solve again in the space of X. A row keeps its old neighbours if they fit better."""
        fresh = Reconstruction.of(X, self.neighbors.shape[1], workers, self.blocks)
        new, old = (np.sum(each.residuals(X) ** 2, axis=1, keepdims=True) for each in (fresh, self))
        return Reconstruction(
            np.where(new < old, fresh.neighbors, self.neighbors),
            np.where(new < old, fresh.weights, self.weights),
            self.blocks,
        )
