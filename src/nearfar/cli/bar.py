"""One progress bar for several stages."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

_TITLE_WIDTH, _BAR_WIDTH = 26, 30


class Bar:
    """It counts fits, and moves within one as the learner reports its share."""

    def __init__(self, n_fits: float) -> None:
        self._total, self._done, self._within = n_fits or 1, 0, 0.0

    @property
    def share(self) -> float:
        return min((self._done + self._within) / self._total, 1)

    def advance(self, share: float) -> None:
        self._within = max(self._within, share)  # news without a share counts as 0

    def finish_fit(self) -> None:
        self._done, self._within = self._done + 1, 0.0

    @contextmanager
    def shown(self, console: Console, title: str) -> Iterator[None]:
        """It leaves the screen after each stage, so that results can be printed in between."""
        spinner = Spinner("dots")

        def line() -> Table:
            row, bar = Table.grid(padding=(0, 1)), ProgressBar(1, self.share, _BAR_WIDTH)
            row.add_row(spinner, Text(title.ljust(_TITLE_WIDTH)), bar, f"{self.share:.0%}")
            return row

        with Live(console=console, get_renderable=line, transient=True) as live:
            live.refresh()
            yield
