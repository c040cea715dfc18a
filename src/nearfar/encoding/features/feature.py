"""What a feature is, and what it may know of the target."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.encoding.columns.column import Role, Values

N_FOLDS = 5
_FARTHEST = 4  # standard deviations; a wild target must not colour all rows that share a word


class Output(NamedTuple):
    name: str
    role: Role
    columns: tuple[int, ...]  # the places of those that it is made from


class Feature:
    """A part that turns the values of some columns into more outputs."""

    def outputs(self, names: Sequence[str]) -> list[Output]:
        """`names` are those of all the columns."""
        raise NotImplementedError

    def __call__(self, values: Sequence[Values]) -> Floats:
        """From the values of all the columns."""
        raise NotImplementedError

    @property
    def text_columns(self) -> tuple[int, ...]:
        return ()

    def word_moves(self, column: int, words: Sequence[str]) -> Floats:
        """How each word in one of `text_columns` moves the outputs."""
        raise NotImplementedError

    def forgetting(self, gone: Sequence[Values], kept: Sequence[Values]) -> Self:
        """Without what it knows only of the rows that are `gone`."""
        return self


class Target(NamedTuple):
    """Of the training rows. A row's own features come from the folds that it is not in."""

    outcomes: np.ndarray  # floats with NaN; or classes from 0, with -1
    weights: Floats  # 1 for a usual row, and 0 for one without an outcome
    folds: Integers

    def responses(self, most: int) -> Floats:
        """Centred columns with a total variance of 1. More than `most` classes share them."""
        known = self.weights > 0
        if self.outcomes.dtype.kind == "f":
            Y = np.where(known, self.outcomes, 0)[:, None]
            low, high = np.quantile(Y[known], [0.01, 0.99], method="nearest")
            if reach := _FARTHEST * Y[known].clip(low, high).std():
                Y = Y.clip(
                    min(low, np.median(Y[known]) - reach), max(high, np.median(Y[known]) + reach)
                )
        elif (n_classes := int(self.outcomes.max()) + 1) <= most:
            Y = np.eye(n_classes)[self.outcomes][:, int(n_classes == 2) :]
        else:
            Y = np.random.default_rng(0).normal(size=(n_classes, most))[self.outcomes]
        Y = (Y - np.average(Y, axis=0, weights=self.weights)) * known[:, None]
        Y /= np.abs(Y).max() or 1  # squares of huge targets would overflow
        return Y / (np.sqrt(np.average((Y**2).sum(axis=1), weights=self.weights)) or 1)
