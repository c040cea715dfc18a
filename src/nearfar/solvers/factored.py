"""A preconditioner for minimising a function of M = F.T @ F over the factor F."""

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.solvers.lbfgs import Preconditioner


def factor_preconditioner(
    factor: Floats, gradient: Floats, curvature: float, scatter: Floats
) -> Preconditioner:
    """Invert the Hessian by F, given the gradient G by M and a Hessian of 2 h tr(S D S D) by M.

    Along a change E of F that Hessian is about 2 tr(E |G| E') + 8 h tr(F S F' E S E'): two
    Kronecker products, which one basis on each side makes diagonal.
    """
    slopes, directions = np.linalg.eigh(gradient)
    slopes = np.abs(slopes) + 1e-3 * np.abs(slopes).mean() + 1e-14
    root = directions / np.sqrt(slopes)
    right_values, right = np.linalg.eigh(root.T @ scatter @ root)
    right = root @ right
    left_values, left = np.linalg.eigh(factor @ scatter @ factor.T)
    hessian = 2 + 8 * curvature * np.outer(left_values.clip(0), right_values.clip(0))
    return lambda change: left @ (left.T @ change @ right / hessian) @ right.T
