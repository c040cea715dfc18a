"""All that one search says of some rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.parameters import POSITIVE_SHARE, Rule, check
from nearfar.base.resources import require_memory
from nearfar.base.wording import count, show_value
from nearfar.predictors.tuning import Tuning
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
    _means: Any  # of the targets; or the classes' shares, as a sparse matrix
    _spreads: Floats
    _tuning: Tuning
    explanation: Explanation | None = None

    def __len__(self) -> int:
        return len(self.typicality)

    def __repr__(self) -> str:
        return f"<Answers for {count(len(self), 'row')}>"

    @property
    def predictions(self) -> np.ndarray:
        """Each row's number, or the class whose cases weigh most."""
        return self._means if self.classes is None else self.classes[self._means.argmax(axis=1)]

    @property
    def probabilities(self) -> Floats:
        """Of each of `classes`, with the shape (n_queries, n_classes)."""
        return self._tuning.calibration(self._of_classes("probabilities"))

    @property
    def shares(self) -> Floats:
        """The weight of each class's cases, from which calibration makes `probabilities`."""
        return self._of_classes("shares").toarray()

    @property
    def headlines(self) -> list[str]:
        """Each prediction in words."""
        if self.classes is None:
            return list(map(show_value, self._means.tolist()))
        chances = self._tuning.calibration.sparse(self._means)[0]
        chances = np.maximum.reduceat(chances, self._means.indptr[:-1]).tolist()
        return [
            f"{name}, with probability {'over ' * (p > 0.995)}{min(p, 0.99):.0%}"
            for name, p in zip(self.predictions, chances, strict=True)
        ]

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
        reach = self._tuning.half_widths(self._spreads, coverage)
        return np.column_stack([self._means - reach, self._means + reach])

    def _of_classes(self, wanted: str) -> Any:
        if self.classes is None:
            raise AttributeError(f"A number has an interval, and no {wanted}.")
        size = 8 * len(self) * len(self.classes)
        require_memory(size, f"The {wanted} of every class", "Pass fewer rows at a time.")
        return self._means
