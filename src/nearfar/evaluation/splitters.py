"""Cross-validation splitters for constraints, and for classes unseen in training."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from nearfar.base.arrays import Rows
from nearfar.base.parameters import COUNT, check
from nearfar.scoring.folds import Fold, deal_groups, make_folds, split_by
from nearfar.storage.pickling import Stored
from nearfar.supervision import UNLABELED, Constraints
from nearfar.supervision.labels import read_labels
from nearfar.supervision.reading import read_groups


@dataclass
class Splitter(Stored):
    n_splits: int = 5
    _: KW_ONLY
    random_state: Any = 0

    def __post_init__(self) -> None:
        check("n_splits", self.n_splits, COUNT)
        if self.n_splits < 2:
            raise ValueError("n_splits must be at least 2.")

    def get_n_splits(self, X: Rows = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits


class ConstraintKFold(Splitter):
    """Folds of rows, so that no row is in both a training and a test constraint.

    Rows that constraints link stay together, up to a quarter of a fold. Past that, a constraint
    that crosses folds is in neither part, and few folds lose the fewest.

    Parameters
    ----------
    n_splits : int, default=5
    random_state : int, Generator or None, default=0

    Examples
    --------
    >>> import nearfar as nf
    >>> pairs = nf.Pairs([[0, 3], [1, 2]], [True, False], n_samples=4)
    >>> [pairs[test] for _, test in nf.evaluation.ConstraintKFold(2).split(range(4), pairs)]
    [<1 Pairs among 2 rows>, <1 Pairs among 2 rows>]
    """

    def split(self, X: Rows, y: Constraints, groups: Any = None) -> Iterator[Fold]:
        """Yield training and test row numbers, given the constraints as `y`."""
        if not isinstance(y, Constraints):
            raise ValueError("ConstraintKFold needs the constraints as y.")
        rng = np.random.default_rng(self.random_state)
        yield from make_folds(y, read_groups(groups, len(y)), self.n_splits, rng)


class ClassKFold(Splitter):
    """Folds of whole classes, to measure a metric on classes that it was not trained on.

    Parameters
    ----------
    n_splits : int, default=5
        Each fold needs at least two classes.
    random_state : int, Generator or None, default=0

    Examples
    --------
    >>> import numpy as np
    >>> import nearfar as nf
    >>> y = np.repeat(list("abcd"), 3)
    >>> [len(set(y[test])) for _, test in nf.evaluation.ClassKFold(2).split(y, y)]
    [2, 2]
    """

    def split(self, X: Rows, y: Any, groups: Any = None) -> Iterator[Fold]:
        """Yield training and test row numbers. Unlabeled rows are always for training."""
        labels = read_labels(y)
        count = len(labels.class_sizes)
        if count < 2 * self.n_splits:
            raise ValueError(
                f"{self.n_splits} folds of two classes need {2 * self.n_splits} classes; y has "
                f"{count}."
            )
        folds = deal_groups(
            np.arange(count), self.n_splits, np.random.default_rng(self.random_state)
        )
        numbers = np.where(labels.codes == UNLABELED, UNLABELED, folds[labels.codes])
        yield from split_by(numbers, self.n_splits)
