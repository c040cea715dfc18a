"""Which training rows have a doubtful target, and which are unlike all others."""

from dataclasses import dataclass
from html import escape
from typing import NamedTuple

import numpy as np

from nearfar.base.arrays import Floats, Integers, blocks
from nearfar.base.resources import Workers
from nearfar.base.wording import count, listed, show_probability, show_values, visible
from nearfar.neighbors.neighborhoods import stacked
from nearfar.predictors.answers import Answers
from nearfar.predictors.cases import Cases
from nearfar.predictors.errors import Guesses
from nearfar.predictors.fitted import Fitted
from nearfar.predictors.held_out import Validator
from nearfar.predictors.outliers import UNUSUAL, row_isolations
from nearfar.predictors.situations import USUAL
from nearfar.predictors.training_set import TrainingSet
from nearfar.predictors.trees import grow_trees
from nearfar.search.explanation import Explanation, Shown
from nearfar.storage.pickling import Stored
from nearfar.supervision import Labels, Targets

_N_LISTED, _SHOWN_ROWS, _ROUNDING = 3, 10, 1e-12
_MOST_QUERIES, _MOST_CHANCES = 4096, 2**22  # at a time


@dataclass(frozen=True, repr=False, eq=False)
class Doubts(Stored):
    """What a predictor's `audit` gives: its rows, with the most doubtful target first.

    Each array but `unusual` has an entry for each row, in that order.

    Attributes
    ----------
    rows : ndarray of int of shape (n_rows,)
        Positions from 0 among the rows that were fitted and added. Rows that were removed, or had
        no target or no weight, are not judged.
    ids : ndarray of shape (n_rows,)
    given : ndarray of shape (n_rows,)
        The rows' own targets or classes.
    expected : ndarray of shape (n_rows,)
        The number, or the likeliest class, as predicted without the row.
    scores : ndarray of shape (n_rows,)
        For classes, the probability of any class but the given one. For a number, how many times
        the usual miss for such a row the given target lies from the expected one.
    isolations : ndarray of shape (n_rows,)
        How far a row is from its 5 nearest: by the learned distance or, if that says more, by the
        table's standardised numbers and dates. A middling row has about 0, and few are over 1.
    unusual : ndarray of int
        The positions of the rows that are unlike all others, farthest first: those whose
        isolation is over 5.
    explanation : Explanation
        ``explanation[i]`` has the 3 heaviest cases behind ``expected[i]``.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> y[7] = 2
    >>> doubts = nf.NeighborClassifier().fit(X, y).audit()
    >>> int(doubts.rows[0]), int(doubts.given[0]), int(doubts.expected[0])
    (7, 2, 0)
    """

    rows: Integers
    ids: np.ndarray
    given: np.ndarray
    expected: np.ndarray
    scores: Floats
    isolations: Floats
    unusual: Integers
    explanation: Explanation
    _of_classes: bool

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def score_name(self) -> str:
        """What `scores` are, as a column's title."""
        return "doubt" if self._of_classes else "times the usual miss"

    def described(self, place: int) -> tuple[str, str, str]:
        """One row's given target, its expected target and its score, as text.

        Parameters
        ----------
        place : int
            In `rows`.

        Returns
        -------
        tuple of str
        """
        given, expected = show_values([self.given.item(place), self.expected.item(place)])
        score = self.scores[place]
        return given, expected, show_probability(score) if self._of_classes else f"{score:,.1f}"

    def __repr__(self) -> str:
        title, lines, rest = self._table()
        lines = [[visible(cell) for cell in line] for line in lines]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = ("  ".join(map(str.rjust, line, widths)) for line in lines)
        return "\n".join([title, *table, visible(rest)])

    def _repr_html_(self) -> str:
        title, lines, rest = self._table()
        rows = "".join(
            "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in line) + "</tr>"
            for line, tag in zip(lines, ["th", *["td"] * _SHOWN_ROWS], strict=False)
        )
        parts = f"<p><b>{title}</b></p><table>{rows}</table><p>{escape(rest)}</p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{parts}</div>'

    def _table(self) -> tuple[str, list[list[str]], str]:
        names, cases = self.ids[:_SHOWN_ROWS], self.explanation[:_SHOWN_ROWS]
        named = self.ids.tolist() != self.rows.tolist()
        lines = [["id" if named else "row", "given", "expected", self.score_name, "heaviest cases"]]
        for place, name in enumerate(names):
            behind = ", ".join(map(str, cases.ids[place][cases.weights[place] != 0]))
            lines.append([str(name), *self.described(place), behind])
        far = self.ids[np.argsort(-self.isolations, kind="stable")[: len(self.unusual)]]
        rest = f"Unlike all others: {listed(map(str, far), _SHOWN_ROWS) or 'none'}."
        return f"The {len(names)} most doubtful of {count(len(self), 'row')}:", lines, rest


class _Verdicts(NamedTuple):
    """For each of some cases."""

    expected: np.ndarray
    scores: Floats
    isolations: Floats
    headlines: np.ndarray
    found: Integers  # the heaviest other cases
    weights: Floats
    distances: Floats


def audit(fitted: Fitted, workers: Workers) -> Doubts:
    """Every row is held out as some were for the tuning, so its calibration and share apply."""
    training, kernel = _training_set(fitted), fitted.tuning.situations[USUAL].kernel
    validator = Validator.of(training, fitted.cases.rows.metric, kernel, kernel, workers)
    cases, from_trees = validator.cases, _from_trees(validator) if fitted.trees else None
    size = min(_MOST_QUERIES, _MOST_CHANCES // max(cases.outcomes.n_classes, 1))
    parts = (_judge(fitted, validator, from_trees, own) for own in blocks(0, len(cases), size))
    said = _Verdicts(*map(np.concatenate, zip(*parts, strict=True)))
    if not said.weights.any(axis=1).all():
        raise ValueError("The rows are all copies of one another, so none can judge another.")
    scores = said.scores[cases.case_of]
    if cases.classes is None:
        scores /= np.median(scores) or scores.mean() or 1
    # Of equal rows that an earlier release merged, only one position is known.
    members = np.unique(cases.members.positions, return_index=True)[1]
    members = members[np.argsort(-scores[members], kind="stable")]
    own, ids = cases.case_of[members], cases.members[members]
    isolations = row_isolations(validator, said.isolations)[members]
    given = cases.targets[own] if cases.classes is None else cases.classes[cases.targets[own]]
    rows, found = cases.rows[own], _standing_for(said.found[own], own)
    shown = Shown(
        rows, rows, found, ids.ids, given, said.headlines[own].tolist(), cases.copies[own]
    )
    return Doubts(
        ids.positions,
        ids.ids,
        given,
        said.expected[own],
        scores[members],
        isolations,
        ids.positions[np.argsort(-isolations, kind="stable")[: np.sum(isolations > UNUSUAL)]],
        Explanation(ids.positions[found], said.weights[own], said.distances[own], shown),
        cases.classes is not None,
    )


def _standing_for(found: Integers, own: Integers) -> Integers:
    """For the cases `found` for each row, a row of theirs: the first, unless that is the asker."""
    firsts = np.unique(own, return_index=True)[1][found]
    lasts = len(own) - 1 - np.unique(own[::-1], return_index=True)[1][found]
    return np.where(firsts == np.arange(len(own))[:, None], lasts, firsts)


def _training_set(fitted: Fitted) -> TrainingSet:
    """The rows as they are now, with the features that were made without their own targets."""
    cases, groups = fitted.cases, None
    if fitted.groups is not None:  # an added row is a group of its own
        added = len(fitted.groups) + np.arange(cases.members.n_given - len(fitted.groups))
        numbers = np.append(fitted.groups, added)[cases.members.positions]
        groups = np.unique(numbers, return_inverse=True)[1] if np.ptp(numbers) else None
    targets = cases.targets[cases.case_of]
    return TrainingSet(
        cases.rows.cells[cases.case_of],
        Targets(targets) if cases.classes is None else Labels(targets),
        cases.classes,
        cases.member_weights,
        groups,
        cases.members,
        fitted.schema.names,
        None,
    )


def _from_trees(validator: Validator) -> Floats | None:
    """Each case's answer from trees that have not learned from it.

    They are grown anew: the predictor's own have seen removed rows, and of many rows nearly all.
    """
    training, cases = validator.training, validator.cases
    grown = grow_trees(training, training.members, np.random.default_rng(0), validator.workers)
    if not grown:
        return None
    trees, answers = grown
    if len(untaught := np.setdiff1d(np.arange(len(cases)), training.case_of[training.taught])):
        cells = cases.rows.cells[untaught]
        answers[untaught] = trees(cells, cells.numbers(), cases.outcomes.n_classes)
    return answers


def _judge(
    fitted: Fitted, validator: Validator, from_trees: Floats | None, own: slice
) -> _Verdicts:
    cases, usual = validator.cases, fitted.tuning.situations[USUAL]
    fit = validator.itself(0)._replace(rows=validator.training.firsts[own])
    asked = validator.ask(fit)
    weighed = validator.workers.map(lambda r: r.weigh(asked.points, [usual.kernel])[0], asked.runs)
    means, spreads, weights = map(stacked, zip(*weighed, strict=True))
    found, distances, precisions = map(stacked, zip(*(run[:3] for run in asked.runs), strict=True))
    zeros, targets = np.zeros(len(spreads)), cases.targets[own]
    guesses = Guesses(means, spreads, zeros)
    answers = Answers(
        zeros,
        cases.classes,
        zeros + (1 if from_trees is None else usual.case_share),
        guesses,
        _no_trees(cases, len(zeros)) if from_trees is None else from_trees[own],
        zeros.astype(np.intp),
        None,
        fitted.tuning,
        cases.overall,
    )
    expected = answers.predictions
    if cases.classes is None:
        misses = np.abs(targets - expected) * ~np.isclose(targets, expected, _ROUNDING, 0)
        scores = misses / usual.errors.scales(guesses._replace(means=expected))
    else:
        scores = 1 - answers.probabilities[np.arange(len(targets)), targets]
    # An empty place, or the row's own, repeats the first case with no weight.
    order = np.argsort(np.where(precisions > 0, -weights, np.inf), kind="stable")[:, :_N_LISTED]
    real = np.take_along_axis(precisions, order, 1) > 0
    places = np.arange(len(order))[:, None], np.where(real, order, order[:, :1])
    shares = np.minimum(cases.weights[found[places]] / precisions[places].clip(1e-300), 1)
    return _Verdicts(
        expected,
        scores,
        asked.isolations,
        np.array(answers.headlines, object),
        found[places],
        weights[places] * shares * real,  # cases that tie for a place share its weight
        distances[places],
    )


def _no_trees(cases: Cases, n_rows: int) -> Floats:
    return np.zeros(n_rows if cases.classes is None else (n_rows, 0))
