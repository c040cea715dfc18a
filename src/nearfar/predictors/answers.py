"""All that one search says of some rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers, row_batches
from nearfar.base.parameters import POSITIVE_SHARE, Rule, check
from nearfar.base.resources import require_memory
from nearfar.base.wording import count, show_probability, show_value, show_values
from nearfar.predictors.errors import Guesses
from nearfar.predictors.situations import Tuning
from nearfar.search.explanation import Explanation
from nearfar.storage.pickling import Stored

_COVERAGE = Rule("above 0 and below 1", lambda value: POSITIVE_SHARE.allows(value) and value < 1)


@dataclass(frozen=True, repr=False, eq=False)
class Answers(Stored):
    """What a predictor's `answer` gives: all that it can say of some rows, from one search.

    Attributes
    ----------
    typicality : ndarray of shape (n_queries,)
    classes : ndarray of shape (n_classes,) or None
    case_share : ndarray of shape (n_queries,)
        The part of each answer that comes from the cases. The trees give the rest.
    explanation : Explanation or None
        Of as many cases as were asked for.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> answers = nf.NeighborRegressor().fit(X[2:], y[2:]).answer(X[:2], n_cases=3)
    >>> answers.predictions.shape, answers.interval(0.9).shape, answers.explanation.rows.shape
    ((2,), (2, 2), (2, 3))
    """

    typicality: Floats
    classes: np.ndarray | None
    case_share: Floats
    _guesses: Guesses
    _from_trees: Floats  # zeros where they have no share
    _situations: Integers
    _unknown: Booleans | None  # which cells are
    _tuning: Tuning
    _overall: Floats  # the classes' shares of all the cases; or the lowest target
    explanation: Explanation | None = None

    def __len__(self) -> int:
        return len(self.typicality)

    def __repr__(self) -> str:
        return f"<Answers for {count(len(self), 'row')}>"

    @property
    def predictions(self) -> np.ndarray:
        """Each row's number, or its likeliest class."""
        if self.classes is None:
            share = self.case_share
            return self._in_range(share * self._guesses.means + (1 - share) * self._from_trees)
        return self.classes[np.concatenate([p.argmax(axis=1) for p in self._in_batches()])]

    @property
    def probabilities(self) -> Floats:
        """Of each of `classes`, with the shape (n_queries, n_classes)."""
        self._require_classes("probabilities")
        return np.concatenate(list(self._in_batches()))

    @property
    def from_cases(self) -> Floats:
        """The cases' own answer: a number, or the probability of each class."""
        return self._part(1)

    @property
    def from_trees(self) -> Floats:
        """The trees' own answer. Where they have no share, it repeats the cases'."""
        return self._part(1.0 * (self.case_share == 1))

    @property
    def shares(self) -> Floats:
        """The weight of each class's cases, from which calibration makes `from_cases`."""
        self._require_classes("shares")
        return np.asarray(self._guesses.means.toarray())

    @property
    def headlines(self) -> list[str]:
        """Each prediction in words."""
        if self.classes is None:
            return list(map(show_value, self.predictions.tolist()))
        chances = np.concatenate([p.max(axis=1) for p in self._in_batches()]).tolist()
        return [
            f"{name}, with probability {show_probability(p)}"
            for name, p in zip(self.predictions, chances, strict=True)
        ]

    def split(self, query: int) -> str:
        """How one row's answer divides between cases and trees, in words; "" if it does not.

        Parameters
        ----------
        query : int

        Returns
        -------
        str
        """
        if (share := self.case_share[query]) == 1:
            return ""
        one = self._only(query)
        parts = np.concatenate([one.from_cases, one.from_trees])
        if self.classes is None:
            said = show_values(parts.tolist())
        else:
            best = ([share, 1 - share] @ parts).argmax()
            said = [f"{show_probability(each)} {self.classes[best]}" for each in parts[:, best]]
        return f"The cases say {said[0]} and count for {share:.0%}; the trees say {said[1]}."

    def interval(self, coverage: float = 0.9) -> Floats:
        """As :meth:`NeighborRegressor.predict_interval`.

        Parameters
        ----------
        coverage : float, default=0.9

        Returns
        -------
        ndarray of shape (n_queries, 2)
        """
        if self.classes is not None:
            raise TypeError("Classes have probabilities, and no interval.")
        check("coverage", coverage, _COVERAGE)
        guesses = self._guesses._replace(means=self.predictions)
        reach = self._tuning.half_widths(guesses, self._situations, self._unknown, coverage)
        return self._in_range(self.predictions[:, None] + reach[:, None] * [-1, 1])

    def _only(self, query: int) -> "Answers":
        """So that printing one row does not cost as much as calibrating them all."""
        rows = np.array([query])
        return replace(
            self,
            typicality=self.typicality[rows],
            case_share=self.case_share[rows],
            _guesses=Guesses(*(each[rows] for each in self._guesses)),
            _from_trees=self._from_trees[rows],
            _situations=self._situations[rows],
            _unknown=None if self._unknown is None else self._unknown[rows],
        )

    def _part(self, case_share: Any) -> Floats:
        case_share = np.broadcast_to(case_share, len(self))
        if self.classes is None:
            return np.where(case_share, self._guesses.means, self._from_trees)
        self._require_classes("probabilities")
        return np.concatenate(list(self._in_batches(case_share)))

    def _in_range(self, numbers: Floats) -> Floats:
        return numbers.clip(0) if self._tuning.keeps_sign and self._overall[0] >= 0 else numbers

    def _in_batches(self, case_share: Floats | None = None) -> Iterator[Floats]:
        """The probabilities, so that many classes never need much memory at once."""
        shares, tuning = self._guesses.means, self._tuning
        for batch in row_batches(shares):
            chances = np.empty((len(places := self._situations[batch]), shares.shape[1]))
            for _, situation, rows in tuning.each(places):
                chances[rows] = situation.calibration(
                    shares if len(rows) == len(self) else shares[batch.start + rows]
                )
            if self._from_trees.size:
                share = (self.case_share if case_share is None else case_share)[batch, None]
                chances = share * chances + (1 - share) * self._from_trees[batch]
            if tuning.unknown and self._unknown is not None:
                chances += tuning.unknown.doubt(self._unknown[batch])[:, None] * (
                    self._overall - chances
                )
            yield chances

    def _require_classes(self, wanted: str) -> None:
        if self.classes is None:
            raise AttributeError(f"A number has an interval, and no {wanted}.")
        size = 16 * len(self) * len(self.classes)
        require_memory(size, f"The {wanted} of every class", "Pass fewer rows at a time.")
