"""What a user can say about a file, where the file itself leaves doubt."""

from dataclasses import dataclass
from functools import cached_property

from nearfar.encoding.dates import ORDERS
from nearfar.encoding.text import MISSING, spelling


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command's option of the same name. None means: as the file suggests."""

    label: str | None = "last"  # None: there is no label column
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    match_case: bool = False
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip: int = 0
    id: str | None = None
    sheet: str | None = None
    dates: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be . or , but got {self.decimal!r}.")
        if self.dates not in (None, *ORDERS):
            raise ValueError(f"--dates must be dmy or mdy, but got {self.dates!r}.")

    @cached_property
    def markers(self) -> tuple[str, ...]:
        """Every spelling of a missing cell."""
        return tuple(dict.fromkeys([*MISSING, *map(spelling, self.missing)]))
