"""What a method learns from: a table with labels, pairs or triplets, and an account of them."""

from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from nearfar.base.warning import warn
from nearfar.base.wording import count, listed, quoted
from nearfar.cli.terminal import say
from nearfar.encoding.text import as_number
from nearfar.supervision import Pairs, Ratings, Triplets
from nearfar.supervision.targets import looks_continuous
from nearfar.tables.training_file import TrainingFile


@dataclass(frozen=True)
class Training:
    """A table, and any constraints, which then hold what its labels say too."""

    file: TrainingFile
    source: str
    constraints: Pairs | Ratings | Triplets | None = None
    credit: str | None = None  # for data that nearfar brings

    @property
    def kind(self) -> str:
        """One of pairs, ratings, triplets, target, classes and nothing."""
        if self.constraints is not None:
            return type(self.constraints).__name__.lower()
        if self.file.labels is None:
            return "nothing"
        return "target" if self.file.continuous else "classes"

    def notes(self) -> list[str]:
        """What was read, a line for each finding."""
        given = [*self._label_notes(), *self._constraint_notes()]
        return [*self.file.notes, *given, *self.file.table.summary()]

    def describe(self, at_random: bool = True) -> dict[str, Any]:
        """Say what was read, and refuse labels that nothing can be learned from.

        `at_random` says that rows will be held out so. A caller that cannot tell yet warns later.
        """
        file, table, notes = self.file, self.file.table, self.notes()
        say(f"Read {count(len(table), 'row')} from {self.source}.", "bold")
        for note in notes:
            say(f"  {note}")
        if self.kind == "classes":
            _require_classes(str(file.label), _classes(file))
        if at_random:
            self.warn_of_related_rows()
        return {
            "path": self.source,
            "rows": len(table),
            "supervision": self.kind,
            "label": file.label,
            "columns": {column.name: column.noun for column in table.encoding.columns},
            "left_out": table.left_out,
            "filled_cells": table.missing_cells(),
            "notes": notes,
        }

    def warn_of_related_rows(self) -> None:
        if self.file.groups is not None:
            return
        table, suspects = self.file.table, dict(self.file.table.repeating_ids)
        for name, codes in table.categories().items() if self.kind == "classes" else ():
            # Many small categories, each of one class, are more likely people than a finding.
            if 20 <= (size := int(codes.max()) + 1) > len(table) / 30:
                pairs = set(zip(codes.tolist(), self.file.labels, strict=True))
                suspects |= {name: size} if len(pairs) <= 1.05 * size else {}
        for name, size in islice(suspects.items(), 1):
            warn(
                f"Column {quoted(name)} has {size:,} values in {len(table):,} rows. If it names "
                "patients or the like, the held-out scores stand for more rows of the same ones, "
                "and may be too high for new ones; to score on those, add "
                f"{table.options.hint('group', name)}."
            )

    def _constraint_notes(self) -> list[str]:
        given = self.constraints
        source = ", with those drawn from the label" * bool(self.file.label)
        if isinstance(given, Pairs):
            n_similar, n_other = given.similar.sum(), (~given.similar).sum()
            return [f"Pairs{source}: {n_similar:,} similar, {n_other:,} not"]
        if isinstance(given, Ratings):
            low, high = given.scores.min(), given.scores.max()
            return [f"Graded pairs: {len(given.scores):,}, from {low:zg} to {high:zg} (most alike)"]
        return [] if given is None else [f"Triplets{source}: {len(given.indices):,}"]

    def _label_notes(self) -> list[str]:
        file = self.file
        if file.labels is None:
            return []
        if file.continuous:
            known = file.labels[~np.isnan(file.labels)]
            if len(known) == 0:
                raise ValueError("No row has a label.")
            details, n_labeled = [f"a quantity from {known.min():g} to {known.max():g}"], len(known)
        else:
            classes = _classes(file)
            details, n_labeled = [count(len(classes), "class", "classes")], classes.total()
        if n_labeled < len(file.table):
            details.append(f"{count(len(file.table) - n_labeled, 'row')} unlabeled")
        if not file.continuous:
            if singles := [quoted(name) for name, size in classes.items() if size == 1]:
                details.append(f"only one row of {listed(singles, 3)}")
            numbers = [as_number(name) for name in classes.elements()]
            if None not in numbers and looks_continuous(np.array(numbers, dtype=np.float64)):
                details.append("if it is a quantity, add --continuous")
        return [f"Label: {file.label} ({'; '.join(details)})"]


def _classes(file: TrainingFile) -> Counter[str]:
    return Counter(label for label in file.labels if label is not None)


def _require_classes(label: str, classes: Counter[str]) -> None:
    if len(classes) < 2:
        found = "only one class" if classes else "no labels"
        raise ValueError(f"Column {quoted(label)} has {found}, but at least 2 classes are needed.")
    if max(classes.values()) == 1:
        raise ValueError(
            f"Column {quoted(label)} is different in every row, so no rows are similar; give "
            "--label a column of classes, or add --continuous if it is a quantity."
        )
