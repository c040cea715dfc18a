"""When a learner stops comparing all rows with all, and what it does instead."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from nearfar.arrays import Integers, Rows
from nearfar.learners.base import Learner
from nearfar.learners.task import Task
from nearfar.supervision.blocks import Dealer, sample_rows
from nearfar.supervision.constraints import Constraints
from nearfar.supervision.labels import UNLABELED, Labels


class SampleSizes(NamedTuple):
    """In rows."""

    most: int  # beyond this, only a sample is read
    block: int = 0  # the size of a block, if the method compares rows in blocks
    exact: int = 20_000  # up to this, all rows are one block


class SamplingLearner(Learner):
    """A learner whose time is at most linear in the rows, unless `sampling` forbids it."""

    _sizes: ClassVar[SampleSizes]
    _learns_from_unlabeled: ClassVar[bool] = False

    sampling: str = "auto"

    def _most_rows(self) -> float:
        return np.inf if self.sampling == "never" else self._sizes.most

    def _choose_rows(self, supervision: Any, rng: np.random.Generator) -> Integers | None:
        classes = self._classes(supervision)
        most = self._most_rows()
        if classes is None or len(classes) <= most:
            return None
        used, spare = np.flatnonzero(classes != UNLABELED), np.flatnonzero(classes == UNLABELED)
        if not isinstance(supervision, Constraints):  # those cost linear time, so all are kept
            used = used[sample_rows(classes[used], int(most), rng)]
        room = max(int(most) - len(used), int(most) // 2 * self._learns_from_unlabeled)
        return np.union1d(used, rng.permutation(spare)[:room])

    def _classes(self, supervision: Any) -> Integers | None:
        """What to stratify by, with `UNLABELED` for rows that the supervision says nothing of."""
        if isinstance(supervision, Labels):
            return supervision.codes
        if isinstance(supervision, Constraints):
            return np.where(supervision._mentioned, 0, UNLABELED)
        if isinstance(supervision, np.ndarray):
            return np.where(np.isnan(supervision), UNLABELED, 0)
        return None

    def _dealer(self) -> Dealer:
        limit = {"never": np.inf, "auto": self._sizes.exact, "always": 0}[self.sampling]
        return Dealer(self._sizes.block, limit)

    def _blocks(self, task: Task, classes: Integers) -> Integers:
        """Deal rows into the blocks within which they are compared, and note that it was so."""
        dealer = self._dealer()
        if task.n_given > len(classes) >= self._most_rows():  # a full sample stands for more rows
            dealer = dealer._replace(limit=0)
        blocks = dealer.deal(classes, task.rng)
        self._n_blocks: int = max(self._n_blocks, int(blocks.max()) + 1)
        return blocks

    def _fit_task(self, X: Rows, task: Task) -> Self:
        self._n_blocks = 1
        super()._fit_task(X, task)
        n_used = task.n_given if task.n_shards else len(task.order)
        self.sampled_ = n_used < task.n_given or self._n_blocks > 1
        self.problem_ = (
            f"{f'{n_used:,} of' if n_used < task.n_given else 'all'} {task.n_given:,} rows"
            + " given to partial_fit" * (task.n_new is not None)
            + f", compared within {self._n_blocks:,} blocks" * (self._n_blocks > 1)
        )
        return self
