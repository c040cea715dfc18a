"""A situation's kernel, calibration and errors, set on rows that the metric has not seen."""

from dataclasses import replace
from functools import partial

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.neighbors.kriging import Kernel
from nearfar.neighbors.neighborhoods import stacked
from nearfar.predictors.approach import Approach
from nearfar.predictors.cases import Cases
from nearfar.predictors.errors import Errors, Guesses
from nearfar.predictors.held_out import HeldOutRows, MetricFit, Validator
from nearfar.predictors.situations import Situation
from nearfar.predictors.trees import case_share
from nearfar.scoring.calibration import Calibration
from nearfar.scoring.validation import mean_and_error
from nearfar.storage.old_names import old_class

Move = tuple[int, int]  # steps in a kernel's scale and noise
_MOST_TUNED, _MOST_ROUNDS, _MOST_COMPARED = 600, 4, 300
_MOVES = (0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)
_SCALE_STEP, _NOISE_STEP = 2.0, 4.0
_LEAST_GAIN = 0.002  # of the squared error, for a move

# Pickles of release 0.2 name a class that was here.
__getattr__ = partial(old_class, ("Tuning",))


def tune(
    validator: Validator,
    fits: list[MetricFit],
    approach: Approach,
    from_trees: Floats | None = None,
) -> Situation:
    """For rows that stand to the cases as the validator's do. Of few, it only measures errors."""
    cases, few = validator.cases, validator.training.few
    held_out = [validator.ask(fit) for fit in fits or [validator.itself(2000)]]
    move = (0, 0) if few else best_move(validator, held_out, approach.caution)[0]
    kernel = moved(validator.kernel_for(cases.rows, validator.kernel), move)
    situation = Situation(kernel, approach.typicality.fitted(validator, held_out))

    parts = [validator.predict(rows, [moved(rows.kernel, move)]) for rows in held_out]
    own = np.concatenate([own for own, _, _ in parts])
    answers = stacked([answers[0] for _, answers, _ in parts])
    spreads = np.concatenate([spreads[0] for _, _, spreads in parts])
    targets, weights = cases.targets[own], validator.row_weights(own)
    if cases.classes is None and not held_out[0].fit.in_sample:
        # A metric that has learned from all the cases finds them more alike than those fits did.
        some = np.arange(len(own))[:: -(-len(own) // _MOST_COMPARED)]
        some = some[np.argsort(own[some], kind="stable")]
        final = validator.itself(0)._replace(rows=validator.training.firsts[own[some]])
        theirs = validator.predict(validator.ask(final), [kernel])[2][0]
        spreads = spreads * ((weights[some] @ theirs) / (weights[some] @ spreads[some] or np.inf))
    if few and cases.classes is not None:
        return situation
    guesses = Guesses(answers, spreads, np.zeros(len(own)))
    return judged(
        situation, cases, guesses, None if from_trees is None else from_trees[own], targets, weights
    )


def judged(
    situation: Situation,
    cases: Cases,
    guesses: Guesses,
    from_trees: Floats | None,
    targets: np.ndarray,
    weights: Floats,
) -> Situation:
    """With the cases' share, and the calibration or the errors, that held-out rows give it."""
    answers, wanted, share = guesses.means, targets, 1.0
    if cases.classes is not None:
        situation = replace(situation, calibration=Calibration.fitted(answers, targets, weights))
        if from_trees is not None:
            answers, wanted = situation.calibration(answers), np.eye(len(cases.classes))[targets]
    if from_trees is not None:
        share = case_share(answers, from_trees, wanted, weights)
        guesses = guesses._replace(means=share * answers + (1 - share) * from_trees)
    if cases.classes is None:
        situation = replace(situation, errors=Errors.fitted(guesses, targets, weights, cases.sized))
    return replace(situation, case_share=share)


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
