"""What a user can say about a table's columns, and how a message tells them to say it."""

import shlex
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from nearfar.encoding.text import MISSING, spelling


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """Each field is a parameter of `Encoder`, and the command's option of the same name."""

    curves: bool = False
    categorical: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    match_case: bool = False
    decimal: str | None = None  # None: as the cells suggest
    dates: str | None = None
    in_command: ClassVar[bool] = False

    @cached_property
    def markers(self) -> tuple[str, ...]:
        """Every spelling of a missing cell."""
        return tuple(dict.fromkeys([*MISSING, *map(spelling, self.missing)]))

    def hint(self, choice: str, value: str | None = None) -> str:
        """A choice as it can be pasted into a shell or a program. Without a value, a flag."""
        if self.in_command:
            flag = f"--{choice.replace('_', '-')}"
            return flag if value is None else f"{flag} {shlex.quote(value)}"
        several = isinstance(getattr(self, choice), tuple)
        return f"nf.Encoder({choice}={[value] if several else value or True!r})"
