"""Reading the files that a command learns from."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.base.wording import listed, quoted
from nearfar.cli.terminal import progress
from nearfar.cli.training import Training
from nearfar.encoding.text import spelling
from nearfar.supervision import Pairs, Ratings, Triplets
from nearfar.tables.constraints import read_pairs, read_triplets
from nearfar.tables.options import FileOptions
from nearfar.tables.training_file import read_table


@dataclass(frozen=True)
class Sources:
    """The files to learn from, as the command line names them."""

    data: Path
    options: FileOptions
    pairs: Path | None
    triplets: Path | None
    continuous: bool
    transitive: bool = False

    @property
    def files(self) -> list[Path | str | None]:
        return [self.data, self.pairs, self.triplets, label_file(self.options)]

    def with_curves(self) -> "Sources":
        """For a learner that always has them, so that no warning advises --curves."""
        return replace(self, options=replace(self.options, curves=True))

    def read(self, unlabeled: Any = None, optional: bool = False, sparse: bool = False) -> Training:
        """Read the files. Rows labeled `unlabeled` lose that; a wide file may stay `sparse`."""
        if self.pairs and self.triplets:
            raise ValueError("Give only one of --pairs and --triplets.")
        if self.transitive and not self.pairs:
            raise ValueError("--transitive describes a file of pairs; add --pairs FILE.")
        options = self.options
        if self.continuous and isinstance(unlabeled, str):  # a word is no quantity
            options = replace(options, missing=(*options.missing, unlabeled))
        with progress(f"Reading {self.data}"):
            file = read_table(self.data, options, self.continuous, sparse)
            given: Pairs | Ratings | Triplets | None = None
            if self.pairs:
                given = read_pairs(self.pairs, file, self.transitive)
            elif self.triplets:
                given = read_triplets(self.triplets, file)
        if file.labels is None:
            if optional or given is not None:
                return Training(file, str(self.data), given)
            names = list(map(quoted, file.table.encoding.file_columns))
            names = names if len(names) <= 8 else [*names[:4], "...", *names[-3:]]
            raise ValueError(
                "Say which rows are similar, with --label COLUMN, --pairs FILE or --triplets FILE; "
                f"the columns are {listed(names)}."
            )
        if unlabeled is not None:
            case = self.options.match_case
            marked = [spelling(label, case) == spelling(unlabeled, case) for label in file.labels]
            nothing: Any = np.nan if file.continuous else None
            file = replace(file, labels=np.where(marked, nothing, file.labels))
        if given is None:
            return Training(file, str(self.data))
        if file.continuous or isinstance(given, Ratings):
            what = "a continuous label" if file.continuous else "graded pairs"
            raise ValueError(
                f"Only classes can be joined with pairs or triplets, not {what}; give only one of "
                f"--label and {'--pairs' if self.pairs else '--triplets'}. --ignore leaves a label "
                "column out."
            )
        return Training(file, str(self.data), given.with_labels(file.labels))


def label_file(options: FileOptions) -> str | None:
    """The label of an array may name a second file, which no output must replace."""
    return options.label if options.label and Path(options.label[:255]).is_file() else None
