"""AutoMetric's rules: which scales to try, which candidates go on, and what is finally chosen."""

import time

import numpy as np

from nearfar.learners.candidates import WIDE, Candidate, Plain, candidates
from nearfar.learners.search import Search, Trial, mean_and_error

# In standard errors.
_CLEARLY, _BEYOND_DOUBT = 2, 3
_FEWEST_SCORES = 10


def select(search: Search, scale: str | None) -> tuple[Trial, Trial]:
    """The chosen trial, and the plain distance that it had to beat."""
    n_folds, n_columns = len(search.folds), search.X.shape[1]
    scales = [scale]
    if scale == "auto":
        scales = ["global", "columns"] if n_columns >= WIDE else ["columns", "global"]
    plains = search.start([Candidate(Plain, scale=each) for each in scales])
    search.advance(plains, n_folds)
    if sum(map(len, plains[0].scores)) < _FEWEST_SCORES:
        return plains[0], plains[0]

    def winner(plain: Trial) -> Trial:
        best = _best_learned(search, plain)
        return best if best.beats(plain, _CLEARLY) and _beats_chance(search, best) else plain

    chosen = winner(plains[0])
    # The second scale must earn its place twice, so that units seldom decide the result.
    if plains[-1].beats(plains[0], _CLEARLY) and _beats_chance(search, plains[-1]):
        rival = winner(plains[-1])
        if rival.beats(chosen, _BEYOND_DOUBT):
            return rival, plains[-1]
    return chosen, plains[0]


def _best_learned(search: Search, plain: Trial) -> Trial:
    """Halve the candidates after half of the folds, then try means of the best methods."""
    n_folds, scale = len(search.folds), plain.members[0].scale
    trials = search.start(candidates(search.supervision, search.scoring, search.X.shape[1], scale))
    search.advance(trials, -(-n_folds // 2))
    survivors = _ranked(trials, plain)[: -(-len(trials) // 2)]
    search.advance(survivors, n_folds)

    by_method: dict[type, Trial] = {}
    for trial in _ranked(survivors, plain):
        by_method.setdefault(trial.members[0].method, trial)
    if not by_method:
        return plain
    best, *others = by_method.values()
    if best.members[0].normalize:
        return best  # a unit-length map has no matrix to average
    others = [trial for trial in others if not trial.members[0].normalize]
    mixes = [others[:count] for count in range(1, len(others) + 1)] + [[plain]]
    if others:
        mixes.append([*others[:2], plain])
    means = [search.mean_of([best, *mix]) for mix in mixes if time.monotonic() < search.deadline]
    return _ranked([best, *means], plain)[0]


def _ranked(trials: list[Trial], plain: Trial) -> list[Trial]:
    """Best first. Time may have left them with different folds, so by their gains on those."""
    gains = {id(trial): trial.gain_over(plain)[0] for trial in trials if not trial.failure}
    scored = [trial for trial in trials if np.isfinite(gains.get(id(trial), np.nan))]
    return sorted(scored, key=lambda trial: -round(gains[id(trial)], 9))


def _beats_chance(search: Search, trial: Trial) -> bool:
    """On noise a winner may beat plain distance, but not its own score on shuffled rows."""
    order = np.random.default_rng(0).permutation(len(search.X))
    gains = [
        scores - search.scores(metric, fold, order)
        for metric, scores, fold in zip(trial.metrics, trial.scores, search.folds, strict=False)
    ]
    gain, error = mean_and_error(np.concatenate(gains))
    return gain > _BEYOND_DOUBT * error
