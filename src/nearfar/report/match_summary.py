"""What a matcher found, in the words that the command and the report share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearfar.base.arrays import Integers
from nearfar.base.wording import count, listed
from nearfar.matching.fields import Field
from nearfar.matching.matcher import Matcher
from nearfar.tables.record_file import RecordFile


@dataclass(frozen=True)
class MatchSummary:
    """It follows the matcher as that is taught."""

    matcher: Matcher
    files: Sequence[RecordFile]
    ignored: Sequence[str]

    @property
    def within(self) -> bool:
        return len(self.files) == 1

    @property
    def fields(self) -> list[Field]:
        return [Field(*names) for names in self.matcher.columns_]

    @property
    def sizes(self) -> Integers:
        """Of the groups that have more than one row."""
        sizes = np.bincount(self.matcher.groups_)
        return sizes[sizes > 1]

    @staticmethod
    def repeated_rows(groups: Integers) -> Integers:
        """The rows that share a group, by group."""
        rows = np.flatnonzero(np.bincount(groups)[groups] > 1)
        return rows[np.argsort(groups[rows], kind="stable")]

    def headline(self) -> str:
        if not self.within:
            n = len(self.matcher.pairs_)
            return f"Found {count(n, 'link') if n else 'no sure links'}"
        if not len(sizes := self.sizes):
            return "Found no sure duplicates"
        return f"Found {count(len(sizes), 'group')} of duplicates"

    def sentences(self) -> list[str]:
        found = []
        if not self.within:
            shares = (
                f"{len(np.unique(ends)):,} of the {count(len(file), 'row')} of {file.name}"
                for ends, file in zip(self.matcher.pairs_.T, self.files, strict=True)
            )
            found += [f"They join {' to '.join(shares)}."] * bool(len(self.matcher.pairs_))
        elif len(sizes := self.sizes):
            found.append(
                f"They hold {sizes.sum():,} rows, and the largest has {sizes.max():,}. Keeping one "
                f"row of each would leave {self.matcher.groups_.max() + 1:,} of "
                f"{len(self.files[0]):,}."
            )
        if not (n := len(self.matcher.doubtful_)):
            return [*found, "No pair is doubtful."]
        return [*found, f"{count(n, 'pair is', 'pairs are')} doubtful, and kept apart."]

    def columns(self) -> list[str]:
        if self.within:
            found = [f"Compared: {listed((field.name for field in self.fields), 30)}."]
        else:
            paired = (" with ".join(map(" + ".join, field)) for field in self.fields)
            found = [f"Paired the columns: {listed(paired, 30)}."]
        for side, file in enumerate(self.files):
            if reasons := self.left_out(side):
                where = "" if self.within else f" of {file.name}"
                names = listed(f"{name} ({reason})" for name, reason in reasons.items())
                found.append(f"Left out{where}: {names}.")
        return found

    def left_out(self, side: int) -> dict[str, str]:
        """Why each column of a file is not compared."""
        file, used = self.files[side], {name for field in self.fields for name in field[side]}

        def reason(name: str) -> str:
            if name in self.ignored:
                return "--ignore"
            if name not in file.records.names:
                return "part of a vector"
            if not file.records[name].names:
                return "empty"
            useful = file.records.only([name]).useful(self.within)
            return "no partner" if useful and not self.within else "looks like an ID"

        return {name: reason(name) for name in file.columns if name not in used}

    def account(self) -> dict[str, Any]:
        sizes = self.sizes if self.within else None
        return {
            "data": [
                {"name": f.name, "rows": len(f), "left_out": self.left_out(side), "notes": f.notes}
                for side, f in enumerate(self.files)
            ],
            "columns": self.matcher.columns_,
            # Counted, not listed: a thousand copies of a row are half a million pairs.
            "pairs": len(self.matcher.pairs_) if sizes is None else sizes @ (sizes - 1) // 2,
            "groups": None if sizes is None else len(sizes),
            "doubtful": len(self.matcher.doubtful_),
        }
