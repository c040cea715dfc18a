"""Labels together with similar pairs."""

from dataclasses import dataclass
from typing import Any, Self

from nearfar.base.arrays import Booleans
from nearfar.supervision.constraints import Pairs
from nearfar.supervision.kind import UNLABELED, Supervision
from nearfar.supervision.labels import Labels


@dataclass(frozen=True, eq=False)
class LabeledPairs(Supervision):
    """Classes, and the pairs of classmates that should be nearest."""

    labels: Labels
    pairs: Pairs

    def __post_init__(self) -> None:
        left, right = self.labels.codes[self.pairs.indices].T
        if (wrong := (left != right) | (left == UNLABELED)).any():
            raise ValueError(
                f"pair {wrong.argmax()} is similar, but y does not give its rows the same class."
            )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Any) -> "LabeledPairs":
        return LabeledPairs(self.labels[rows], self.pairs[rows])

    def joined(self, later: Self) -> "LabeledPairs":
        return LabeledPairs(self.labels.joined(later.labels), self.pairs.joined(later.pairs))

    @property
    def known(self) -> Booleans:
        return self.labels.known
