"""How well a batch of mapped rows predicts its own targets, and the gradient of that.

Three views are added. The likelihood of a Gaussian process wastes no information, but trusts the
kernel. The error of predicting each row from the others by kriging does not need to. A soft vote
keeps the distance good for plain nearest neighbours.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import get_lapack_funcs
from scipy.special import expit

from nearfar.base.arrays import Floats
from nearfar.neighbors.kriging import Kernel

_SHARP_VOTE = 4.0  # the vote's starting scale, beside the kernel's
_NEAREST = 1e-2  # distances are smoothed below this, where their slope has a corner


class Goal(NamedTuple):
    classes: bool  # if so, targets are rows of 0 and 1; otherwise one standardised column
    vote: float  # the vote's share of the loss

    @property
    def least_noise(self) -> float:
        """A class is 0 or 1, and could otherwise be taken for an exact measurement."""
        return 0.1 if self.classes else 1e-4

    def kernel(self, settings: Floats) -> Kernel:
        return Kernel(1.0, float(expit(settings[0])), float(np.exp(settings[1]) + self.least_noise))


def batch_loss(Z: Floats, Y: Floats, settings: Floats, goal: Goal) -> tuple[float, Floats, Floats]:
    """The loss, and its gradients by Z and by `settings`: smoothness, noise and sharpness."""
    Z = Z - Z.mean(axis=0)
    distances = Z @ Z.T
    norms = distances.diagonal() + _NEAREST**2 / 2
    distances = np.sqrt(np.maximum(norms[:, None] + norms - 2 * distances, _NEAREST**2 / 2))
    _, smoothness, noise = goal.kernel(settings)
    decay = np.exp(-np.minimum(distances, 30))
    covariance = decay * (1 + smoothness * distances)
    np.fill_diagonal(covariance, 1 + noise)
    kriging, by_covariance = _kriging_loss(covariance, Y, 0.01 if goal.classes else 1e-4)
    by_noise = np.trace(by_covariance) * (noise - goal.least_noise)
    np.fill_diagonal(by_covariance, 0)
    by_covariance *= decay
    by_smoothness = np.vdot(by_covariance, distances) * smoothness * (1 - smoothness)

    sharpness = _SHARP_VOTE * float(np.exp(settings[2]))
    vote, by_logits = _vote_loss(-sharpness * distances, Y, goal.classes)
    by_sharpness = -sharpness * np.vdot(by_logits, distances)

    rest = 1 - goal.vote
    pulls = 2 * rest * by_covariance * (smoothness - 1 - smoothness * distances)
    pulls -= goal.vote * sharpness * (by_logits + by_logits.T)
    pulls /= distances
    by_settings = np.array([rest * by_smoothness, rest * by_noise, goal.vote * by_sharpness])
    return (
        rest * kriging + goal.vote * vote,
        pulls.sum(axis=1)[:, None] * Z - pulls @ Z,
        by_settings,
    )


def _kriging_loss(covariance: Floats, Y: Floats, floor: float) -> tuple[float, Floats]:
    """The mean of the likelihood and the log error, both with a free mean and amplitude.

    `floor` is a variance below which there is no more to gain, as in a batch of one class.
    """
    n = len(Y)
    factorise, invert = get_lapack_funcs(("potrf", "trtri"), (covariance,))
    root, failed = factorise(covariance.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The kernel's matrix is singular.")
    log_determinant = 2 * np.log(root.diagonal()).sum()
    root = invert(root, lower=True, overwrite_c=True)[0]
    precision = root.T @ root
    sums = precision.sum(axis=1)
    precision -= np.outer(sums, sums / sums.sum())
    duals = precision @ (Y - Y.mean(axis=0))
    size = np.vdot(duals, Y) + floor * n
    likelihood = (log_determinant + np.log(sums.sum()) + (n - 1) * np.log(size)) / (2 * n)

    diagonal = precision.diagonal()[:, None]
    errors = duals / diagonal  # of each row, predicted from the others
    total = np.vdot(errors, errors) + floor * n
    slopes = errors / (total * diagonal)
    # Written so that its symmetric part is the gradient of both.
    outer = (precision @ slopes + duals * ((n - 1) / (2 * n) / size)) @ duals.T
    scaled = precision * np.sqrt(np.abs(np.sum(slopes * errors, axis=1)))
    gradient = precision / (2 * n) + scaled @ scaled.T - (outer + outer.T) / 2
    return float(likelihood + np.log(total) / 2) / 2, gradient / 2


def _vote_loss(logits: Floats, Y: Floats, classes: bool) -> tuple[float, Floats]:
    np.fill_diagonal(logits, -np.inf)
    chances = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))
    np.fill_diagonal(chances, 0)
    chances /= chances.sum(axis=1, keepdims=True)
    predicted = chances @ Y
    if classes:
        right = np.sum(predicted * Y, axis=1, keepdims=True) + 1e-3
        value, slopes = -np.log(right).mean(), -Y / (right * len(Y))
    else:
        total = np.vdot(predicted - Y, predicted - Y) + 1e-4 * len(Y)
        value, slopes = np.log(total) / 2, (predicted - Y) / total
    return float(value), chances * (
        slopes @ Y.T - np.sum(slopes * predicted, axis=1, keepdims=True)
    )
