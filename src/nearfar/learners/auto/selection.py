"""AutoMetric's rules: which scales to try, which candidates go on, and what is finally chosen."""

import time
from typing import Any

import numpy as np
from scipy.sparse import issparse

from nearfar.learners.auto.candidates import Candidate, candidates, safest
from nearfar.learners.auto.contest import Contest, Entry
from nearfar.learners.auto.unsupervised import NeighborPairs
from nearfar.learners.plain import Plain
from nearfar.scoring.validation import mean_and_error
from nearfar.supervision.constraints import Tuples

# In standard errors.
_CLEARLY, _BEYOND_DOUBT = 2, 3
_FEWEST_SCORES, _ENOUGH_CONSTRAINTS = 10, 200


def select(contest: Contest, scale: str | None) -> tuple[Entry, Entry]:
    """The chosen trial, and the plain distance that it had to beat."""
    n_folds = len(contest.folds)
    scales = [scale]
    if scale == "auto":
        scales = ["global", "columns"] if contest.embeddings else ["columns", "global"]
        scales = scales[:1] if issparse(contest.X) else scales
    plains = contest.start([Candidate(Plain, scale=each) for each in scales])
    contest.validation.run(plains, 1)  # however short the time
    contest.advance(plains, n_folds)
    given: Any = contest.supervision
    n_scores = sum(map(len, plains[0].scores))
    told = isinstance(given, Tuples) and not isinstance(given, NeighborPairs)
    if told and np.count_nonzero(given.weights) < _ENOUGH_CONSTRAINTS:
        return _safest_unless_beaten(contest, plains), plains[0]
    if n_scores < _FEWEST_SCORES:
        return plains[0], plains[0]

    def winner(plain: Entry) -> Entry:
        best = _best_learned(contest, plain)
        return best if best.beats(plain, _CLEARLY) and _beats_chance(contest, best) else plain

    chosen = winner(plains[0])
    # The second scale must earn its place twice, so that units seldom decide the result.
    if plains[-1].beats(plains[0], _CLEARLY) and _beats_chance(contest, plains[-1]):
        rival = winner(plains[-1])
        if rival.beats(chosen, _BEYOND_DOUBT):
            return rival, plains[-1]
    return chosen, plains[0]


def _safest_unless_beaten(contest: Contest, plains: list[Entry]) -> Entry:
    """Few constraints cannot show that learning helps, though it mostly does."""
    found = _candidates(contest, plains[0])
    trials = contest.start(found)
    contest.advance(trials, len(contest.folds))
    safe = trials[found.index(safest(found))]
    for rival in _ranked([*trials, *plains], safe)[:1]:
        if sum(map(len, rival.scores)) >= _FEWEST_SCORES and rival.beats(safe, _BEYOND_DOUBT):
            return rival
    return safe


def _candidates(contest: Contest, plain: Entry) -> list[Candidate]:
    X, scale = contest.X, plain.members[0].scale
    given, cut = contest.supervision, contest.options["n_components"] is not None
    return candidates(given, contest.criterion.scoring, X.shape[1], scale, issparse(X), cut)


def _best_learned(contest: Contest, plain: Entry) -> Entry:
    """Halve the candidates after half of the folds, then try means of the best methods."""
    n_folds, trials = len(contest.folds), contest.start(_candidates(contest, plain))
    contest.advance(trials, -(-n_folds // 2))
    survivors = _ranked(trials, plain)[: -(-len(trials) // 2)]
    contest.advance(survivors, n_folds)

    by_method: dict[type, Entry] = {}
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
    means = [contest.mean_of([best, *mix]) for mix in mixes if time.monotonic() < contest.deadline]
    # Listed constraints cannot show the harm of a dropped direction, and a mean drops fewer.
    if means and not contest.supervision.per_row:
        mean = _ranked(means, plain)[0]
        return best if best.beats(mean, _CLEARLY) else mean
    return _ranked([best, *means], plain)[0]


def _ranked(trials: list[Entry], plain: Entry) -> list[Entry]:
    """Best first. Time may have left them with different folds, so by their gains on those."""
    gains = {id(trial): trial.gain_over(plain)[0] for trial in trials if not trial.failure}
    scored = [trial for trial in trials if np.isfinite(gains.get(id(trial), np.nan))]
    return sorted(scored, key=lambda trial: -round(gains[id(trial)], 9))


def _beats_chance(contest: Contest, trial: Entry) -> bool:
    """On noise a winner may beat plain distance, but not its own score on shuffled rows."""
    order = np.random.default_rng(0).permutation(contest.X.shape[0])
    gains = [
        scores - contest.score(metric, fold, order)
        for metric, scores, fold in zip(trial.models, trial.scores, contest.folds, strict=False)
    ]
    gain, error = mean_and_error(np.concatenate(gains))
    return gain > _BEYOND_DOUBT * error
