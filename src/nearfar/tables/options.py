"""What a user can say about a file, where the file itself leaves doubt."""

from dataclasses import dataclass

from nearfar.encoding.dates import ORDERS
from nearfar.encoding.options import ColumnOptions


@dataclass(frozen=True)
class FileOptions(ColumnOptions):
    """Each field is the command's option of the same name. None means: as the file suggests."""

    in_command = True

    label: str | None = "last"  # None: there is no label column
    id: str | None = None
    group: str | None = None
    weight: str | None = None
    time: str | None = None
    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip: int = 0
    sheet: str | None = None
    phrases: bool = False  # no option: whether the file may be one column of names

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be . or , but got {self.decimal!r}.")
        if self.dates not in (None, *ORDERS):
            raise ValueError(f"--dates must be dmy, mdy or ymd, but got {self.dates!r}.")
