"""Whether a table writes 1.5 or 1,5."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice

from nearfar.encoding.cells import Cells
from nearfar.encoding.numbers import looks_numeric, parse_number, split_unit


class DecimalMark:
    """A table's decimal mark. The first block with evidence decides, and for good."""

    def __init__(self, mark: str | None, usual: str | None = None, separator: str = "") -> None:
        self._mark, self._usual = mark, usual
        self._points_may_group = separator == ";" or (usual == "," and separator != ",")
        self._doubt: tuple[Cells, int] | None = None  # the first cell like 1,234
        self._pointed = False

    def watch(self, columns: Iterable[Cells]) -> None:
        """Count the evidence in one block."""
        if self._mark:
            return
        votes: Counter[str] = Counter()
        for column in columns:
            if column.values.dtype == object:
                votes.update(self._votes(column))
        if votes:
            self._mark = "," if votes[","] > votes["."] else "."

    def settle(self, strict: bool = True) -> str:
        """The mark for the blocks so far. If `strict`, 1,234 alone is refused."""
        if self._mark is None and self._doubt:
            cells, row = self._doubt
            if self._usual is None or (strict and self._usual not in cells.text(row)):
                choices = " or ".join(cells.options.hint("decimal", mark) for mark in ",.")
                raise ValueError(
                    f"{cells.place(row)} could be a decimal or have grouped thousands; add "
                    f"{choices} to name the decimal mark."
                )
            self._mark = self._usual
        elif self._mark is None and self._pointed:
            self._mark = "."
        return self._mark or "."

    def _votes(self, column: Cells) -> list[str]:
        texts = column.values.tolist()
        joined = "".join(texts)
        if "," not in joined and "." not in joined:
            return []
        first = list(islice(filter(None, texts), 50))
        n_numbers = sum(looks_numeric(cell) or bool(split_unit(cell)) for cell in first)
        if 2 * n_numbers < len(set(first)):
            return []  # a title such as 2,215 among words says nothing
        marked = list(dict.fromkeys(cell for cell in texts if "," in cell or "." in cell))
        votes = []
        for cell in marked[: 1000 if "," in joined or self._points_may_group else 20]:
            number = cell if looks_numeric(cell) else (split_unit(cell) or [""])[0]
            readings = [mark for mark in ".," if parse_number(number, mark) is not None]
            if len(readings) == 1:
                votes += readings
            elif readings and ("," in cell or self._points_may_group):
                self._doubt = self._doubt or (column, column.first(column.values == cell))
            elif readings:
                self._pointed = True
            if len(votes) == 20:
                break
        return votes
