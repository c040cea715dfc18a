"""A predictor's kernel, calibration and intervals, set on rows that its metric has not seen."""

import math
from dataclasses import dataclass

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.neighbors.kriging import Kernel
from nearfar.neighbors.neighborhoods import stacked
from nearfar.predictors.approach import Approach
from nearfar.predictors.held_out import HeldOutRows, MetricFit, Validator
from nearfar.predictors.typicality import Typicality
from nearfar.scoring.calibration import Calibration
from nearfar.scoring.validation import mean_and_error
from nearfar.storage.parts import part

Move = tuple[int, int]  # steps in a kernel's scale and noise
_MOST_TUNED, _MOST_ROUNDS = 600, 4
_MOVES = (0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)
_SCALE_STEP, _NOISE_STEP = 2.0, 4.0
_LEAST_GAIN = 0.002  # of the squared error, for a move


@part("tuning")
@dataclass(frozen=True)
class Tuning:
    kernel: Kernel
    calibration: Calibration  # for classes
    errors: Floats  # for a target: held-out errors over their spreads, sorted
    least_spread: float
    typicality: Typicality

    def half_widths(self, spreads: Floats, coverage: float) -> Floats:
        """The conformal quantile of the held-out errors, in each query's own spread."""
        n = len(self.errors)
        if (place := math.ceil(coverage * (n + 1))) > n:
            raise ValueError(
                f"The {n:,} held-out errors are too few for a coverage of "
                f"{coverage:g}; the most is {math.floor(1e4 * n / (n + 1)) / 1e4}."
            )
        return self.errors[place - 1] * (spreads + self.least_spread)


def tune(validator: Validator, fits: list[MetricFit], approach: Approach) -> Tuning:
    """Of few cases, only the errors are measured."""
    cases, few = validator.cases, validator.training.few
    held_out = [validator.ask(fit) for fit in fits or [validator.itself(2000)]]
    move = (0, 0) if few else best_move(validator, held_out, approach.caution)[0]
    parts = [validator.predict(rows, [moved(rows.kernel, move)]) for rows in held_out]
    own = np.concatenate([own for own, _, _ in parts])
    answers = stacked([answers[0] for _, answers, _ in parts])
    spreads = np.concatenate([spreads[0] for _, _, spreads in parts])
    calibration, errors, least = Calibration(), np.empty(0), 0.0
    if cases.classes is None:
        misses = np.abs(answers - cases.targets[own])
        least = 0.2 * float(np.mean(spreads) or np.mean(misses)) or 1.0
        errors = np.sort(misses / (spreads + least))
    elif not few:
        calibration = Calibration.fitted(answers, cases.targets[own], validator.row_weights(own))
    kernel = moved(validator.kernel_for(cases.rows, validator.kernel), move)
    return Tuning(
        kernel, calibration, errors, least, approach.typicality.fitted(validator, held_out)
    )


def best_move(
    validator: Validator, held_out: list[HeldOutRows], caution: float, most: int = _MOST_TUNED
) -> tuple[Move, Floats]:
    """Steps that are taken while they lower the held-out error; and that error."""
    step = -(-sum(len(rows.own) for rows in held_out) // most)
    margin = 2 if held_out[0].fit.kernel else max(caution, 0.5)  # in standard errors
    here, errors = (0, 0), dict[Move, Floats]()
    for _ in range(_MOST_ROUNDS):
        moves = [move for a, b in _MOVES if (move := (here[0] + a, here[1] + b)) not in errors]
        found = [validator.errors(r, [moved(r.kernel, m) for m in moves], step) for r in held_out]
        errors |= dict(zip(moves, np.hstack(found), strict=True))
        best = min(errors, key=lambda move: errors[move].mean())
        gain, doubt = mean_and_error(errors[here] - errors[best])
        if not gain > max(margin * doubt, _LEAST_GAIN * errors[here].mean()):
            break
        here = best
    return here, errors[here]


def moved(kernel: Kernel, move: Move) -> Kernel:
    scale, noise = kernel.scale * _SCALE_STEP ** move[0], kernel.noise * _NOISE_STEP ** move[1]
    return kernel._replace(scale=scale, noise=noise)
