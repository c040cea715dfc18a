"""Looking up, comparing and tabulating the rows that a study's runs produce."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearfar.base.arrays import Floats

Row = dict[str, Any]


@dataclass(frozen=True)
class Results:
    """The rows of all runs, in the order of the runs."""

    rows: list[Row]

    def values(self, column: str, **where: Any) -> Floats:
        matching = (row for row in self.rows if where.items() <= row.items())
        return np.array([row[column] for row in matching], dtype=float)

    def distinct(self, column: str, **where: Any) -> list[Any]:
        return list({row[column]: None for row in self.rows if where.items() <= row.items()})

    def means_over_sets(self, column: str, method: str) -> Floats:
        """One number for each run."""
        by_set = [self.values(column, set=name, method=method) for name in self.distinct("set")]
        return np.mean(by_set, axis=0)


class Estimate(NamedTuple):
    """A mean over runs, and its standard error."""

    mean: float
    error: float

    @classmethod
    def of(cls, runs: Floats) -> "Estimate":
        return cls(float(runs.mean()), float(runs.std(ddof=1) / np.sqrt(len(runs))))

    @property
    def clearly_positive(self) -> bool:
        return self.mean > 2 * self.error

    @property
    def clearly_negative(self) -> bool:
        return self.mean < -2 * self.error

    def __format__(self, form: str) -> str:
        return f"{self.mean:{form}} ± {self.error:{form.lstrip('+')}}"


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """In Markdown."""
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)


def claims(rows: Iterable[tuple[str, bool, str]]) -> str:
    """A table of (claim, whether it held, the evidence)."""
    return table(
        ["Claim", "Held", "Evidence"],
        ((claim, "yes" if held else "**no**", evidence) for claim, held, evidence in rows),
    )
