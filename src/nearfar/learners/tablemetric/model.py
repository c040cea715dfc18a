"""TableMetric's map: a weight for each encoded column, and a few directions that mix them.

With u the weighted row, the map is [u, u @ mixing]. The directions act on u so that their penalty
holds relative to the weights: otherwise, shrinking everything would escape it.
"""

import numpy as np
from scipy.linalg import eigh

from nearfar.base.arrays import Floats, Integers
from nearfar.encoding.columns.column import Role
from nearfar.learners.tablemetric.loss import Goal, batch_loss

_WIDEST, MOST_OUTPUTS, _LOST_VARIANCE = 512, 128, 0.002
_LARGE_VARIANCE = 10.0


class Layout:
    """Where each parameter is in one flat vector, and how firmly it is held to 0.

    A column's log weight is a sum of terms: one for all, one for its role, one for its source
    column, one for that role in that source, and its own.
    """

    def __init__(self, sources: Integers, roles: Integers, rank: int) -> None:
        self.width, self.rank = len(sources), rank
        sources = sources * len(Role) + np.where(roles > Role.INDICATOR, roles, 0)
        levels = 0 * sources, roles, sources, sources * len(Role) + roles, np.arange(self.width)
        numbers = [np.unique(level, return_inverse=True)[1] for level in levels]
        sizes = [each.max() + 1 for each in numbers]
        self._terms = np.stack(numbers) + (np.cumsum(sizes) - sizes)[:, None]
        self._n_terms = sum(sizes)
        mixing = np.repeat(np.where(np.isin(roles, [Role.VALUE, Role.SCORE]), 3.0, 15.0), rank)
        self.penalties = np.concatenate(
            [np.repeat([0, 0.1, 2, 10, 10], sizes), mixing, np.zeros(3)]
        )
        self.steps = np.concatenate(
            [np.repeat([1, 1, 1, 0.5, 0.5], sizes), np.ones(len(mixing) + 3)]
        )
        self.mixing = slice(self._n_terms, -3)

    def start(self, total_variance: float, rng: np.random.Generator) -> Floats:
        """Equal weights under which a typical distance is 1."""
        parameters = np.zeros(len(self.penalties))
        parameters[0], parameters[-2] = -np.log(2 * total_variance) / 2, -2
        parameters[self.mixing] = rng.normal(size=self.width * self.rank) * 0.3 / np.sqrt(self.rank)
        return parameters

    def parts(self, parameters: Floats) -> tuple[Floats, Floats]:
        weights = np.exp(parameters[self._terms].sum(axis=0))
        return weights, parameters[self.mixing].reshape(self.width, self.rank)

    def mapped(self, parameters: Floats, X: Floats) -> Floats:
        weights, mixing = (part.astype(X.dtype) for part in self.parts(parameters))
        Z = np.empty((len(X), self.width + self.rank), X.dtype)
        Z[:, self.width :] = np.multiply(X, weights, out=Z[:, : self.width]) @ mixing
        return Z

    def loss(
        self, parameters: Floats, X: Floats, Y: Floats, goal: Goal, penalty: float
    ) -> tuple[float, Floats]:
        """Of one batch, with its gradient."""
        Z, mixing = self.mapped(parameters, X), self.parts(parameters)[1]
        value, by_mapped, by_settings = batch_loss(Z, Y, parameters[-3:], goal)
        weighted = Z[:, : self.width]
        by_mixing = weighted.T @ by_mapped[:, self.width :]
        by_log_weight = np.einsum("nd,nd->d", by_mapped[:, : self.width], weighted)
        by_log_weight = by_log_weight + np.sum(by_mixing * mixing, axis=1)
        by_terms = np.bincount(self._terms.ravel(), np.tile(by_log_weight, len(self._terms)))
        pull = penalty * self.penalties * parameters
        gradient = np.concatenate([by_terms, by_mixing.ravel(), by_settings]) + pull
        return value + pull @ parameters / 2, gradient

    def factor(self, parameters: Floats, X: Floats) -> Floats:
        """The map along its principal axes, without those that hardly move a row."""
        weights, mixing = self.parts(parameters)
        Z = self.mapped(parameters, X)
        Z -= Z.mean(axis=0)
        spreads = np.einsum("ij,ij->j", Z, Z)
        order = np.argsort(spreads[: self.width], kind="stable")
        faint = np.cumsum(spreads[order]) < _negligible(spreads, len(Z)) / 4
        kept = np.sort(order[~faint][-_WIDEST:])
        axes = _main_axes(Z[:, np.r_[kept, self.width : Z.shape[1]]], len(kept))
        factor = axes[len(kept) :].T @ mixing.T
        factor[:, kept] += axes[: len(kept)].T
        return factor * weights


def _negligible(squares: Floats, n_rows: int) -> float:
    """The kernel reaches about 1, so one very long axis does not make the others faint."""
    return _LOST_VARIANCE * min(float(squares.sum()), _LARGE_VARIANCE * n_rows)


def _main_axes(Z: Floats, n_free: int) -> Floats:
    """As columns, for centred rows. New rows may vary more freely in the first `n_free`."""
    covariance = Z.T @ Z
    covariance[np.diag_indices(n_free)] *= 1 + n_free / len(Z) / 4
    variances, axes = eigh(covariance, driver="evd", check_finite=False)
    return axes[:, np.cumsum(variances) >= _negligible(variances, len(Z))][:, -MOST_OUTPUTS:]
