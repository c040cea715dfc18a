"""Reading new cells as the training table was read."""

from collections.abc import Iterable

from nearfar.base.arrays import Integers
from nearfar.encoding.cells import Cells
from nearfar.encoding.decimal_mark import DecimalMark
from nearfar.encoding.unusual import UnusualCells

UNSEEN = -2  # the place of a category that training did not have


class ParseState:
    """Remembers what earlier blocks settled, so that a later one is never read differently."""

    def __init__(
        self, usual: str, mark: DecimalMark | None = None, unusual: UnusualCells | None = None
    ) -> None:
        self.orders: dict[str, str | None] = {}
        self.unusual = unusual or UnusualCells()
        self._usual, self._mark = usual, mark

    def watch(self, columns: Iterable[Cells]) -> None:
        """Count one block's evidence of a file's decimal mark."""
        if self._mark:
            self._mark.watch(columns)

    def decimal(self, cells: Cells) -> str:
        """A file has one mark. A frame's columns may each come from a file of their own."""
        if self._mark:
            return self._mark.settle()
        mark = DecimalMark(None, self._usual)
        mark.watch([cells])
        return mark.settle(strict=False)

    def count_unseen(self, name: str, places: Integers) -> None:
        if size := int((places == UNSEEN).sum()):
            self.unusual.unseen[name] += size
