"""What new rows hold that the training rows did not, gathered so as to be said once."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.warning import DataWarning, warn
from nearfar.base.wording import count, listed, quoted, show_values
from nearfar.encoding.ranges import outside, unremarkable

_FEWEST_SHIFTED = 10  # rows


class UnusualCells:
    """Values far outside their column's range, and categories that were not seen."""

    def __init__(self) -> None:
        self.unseen: Counter[str] = Counter()
        self.far: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    @property
    def total(self) -> int:
        return self.unseen.total() + self.far.total()

    def watch(
        self,
        X: Floats,
        ranges: Floats,
        names: Sequence[str] | None,
        cell: Callable[[float], Any] = float,
    ) -> None:
        """A value counts if it is far outside its range, or if most are well outside it."""
        if not (beyond := outside(X, unremarkable(ranges))).any():
            return
        shifted = (beyond.mean(axis=0) > 0.5) & (len(X) >= _FEWEST_SHIFTED)
        far = np.where(shifted, beyond, outside(X, ranges[:, 2:]))
        for column in np.flatnonzero(far.any(axis=0)).tolist():
            name = names[column] if names else str(column)
            self.far[name] += int(far[:, column].sum())
            values = X[far[:, column].argmax(), column], *ranges[column, :2]
            shown = show_values(list(map(cell, values)))
            self._examples.setdefault(name, "such as {}, against {} to {}".format(*shown))

    def warn(self, subject: str = "X") -> None:
        findings = []
        if self.far:
            places = (
                f"column {name if name.isdigit() else quoted(name)} ({count(size, 'cell')}, "
                f"{self._examples[name]})"
                for name, size in self.far.most_common()
            )
            findings.append(
                f"{subject} has values far outside those of the fit, so its distances may mean "
                f"little: {listed(places, 5)}. Look for another unit, a code for no value, or "
                "swapped columns."
            )
        if self.unseen:
            places = (f"{name} ({count(size, 'cell')})" for name, size in self.unseen.items())
            findings.append(
                f"{subject} has categories that the fit did not see, which count as no category: "
                f"{listed(places)}."
            )
        if findings:
            warn(" ".join(findings), DataWarning)
