"""Everything that the command prints. Users' text is never markup or an escape code."""

import errno
import io
import json
import math
import re
import shutil
import sys
import tempfile
import textwrap
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any, TextIO

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from nearfar.base.progress import listening
from nearfar.base.wording import visible
from nearfar.cli.bar import Bar

QUIET_SECONDS = 1.0  # work that ends sooner shows no progress
_WIDEST_CELL, _LONGEST_TEXT = 28, 400


class ClosedPipe(Exception):
    """Nobody reads the output any more. Typer and Rich would exit on a BrokenPipeError."""


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise ClosedPipe


def say(text: str = "", style: str = "", wrap: bool = True) -> None:
    """Print a line. Tables, and commands to paste, must not `wrap`."""
    _print(text, style, sys.stdout, wrap)


def inform(message: str) -> None:
    """On standard error, as it is no part of the result."""
    _print(message, "dim", sys.stderr)


def complain(text: str) -> None:
    _print(text, "red", sys.stderr)


def say_table(
    rows: Sequence[Sequence[str]],
    numeric: Sequence[bool],
    whole_last: bool = False,
    widest: int = _WIDEST_CELL,
) -> None:
    """Print a header and rows in line, with the `numeric` columns set to the right."""
    cells = [[visible(cell) for cell in row] for row in rows]
    widths = _widths(rows, widest)
    if whole_last:  # a sentence, which nothing after it has to line up with
        widths[-1] = max(cell_len(row[-1]) for row in cells)

    def fitted(cell: str, width: int, right: bool) -> str:
        if cell_len(cell) > width:
            return set_cell_size(cell, width - 3) + "..."
        return cell.rjust(width) if right else set_cell_size(cell, width)

    for place, row in enumerate(cells):
        line = "  ".join(map(fitted, row, widths, numeric)).rstrip()
        say(line, "" if place else "bold", wrap=False)


def say_side_by_side(titles: tuple[str, str], lines: Sequence[tuple[str, str, str]]) -> None:
    """Two records' named cells, with a * where they differ. Long ones go one above the other."""
    rows = [["", "", *titles]]
    rows += [["*" * (a.casefold() != b.casefold()), name, a, b] for name, a, b in lines]
    if fits_the_screen(rows, _LONGEST_TEXT):
        say_table(rows, [False] * 4, widest=_LONGEST_TEXT)
        return
    for mark, name, *cells in rows[1:]:
        say(f"{mark:1} {name}", "bold")
        for title, cell in zip(titles, cells, strict=True):
            cell = cell if len(cell) <= _LONGEST_TEXT else cell[: _LONGEST_TEXT - 3] + "..."
            say(f"    {title.ljust(max(map(len, titles)))}  {cell}")


def prompt(question: str, choices: Sequence[str]) -> str | None:
    """The choice that is typed, whole or by its first letters; None at the end of the input."""
    menu = ", ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices)
    while True:
        print(f"{question} {menu}: ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline() if sys.stdin else ""
        if not (line and sys.stdin.isatty()):  # no Enter was echoed
            print(file=sys.stderr)
        if not line:
            return None
        for choice in choices:
            if (typed := line.strip().casefold()) and choice.startswith(typed):
                return choice


def fits_the_screen(rows: Sequence[Sequence[str]], widest: int = _WIDEST_CELL) -> bool:
    return (
        sum(width + 2 for width in _widths(rows, widest)) - 2 <= shutil.get_terminal_size().columns
    )


def _widths(rows: Sequence[Sequence[str]], widest: int) -> list[int]:
    columns = zip(*rows, strict=True)
    return [min(max(cell_len(visible(c)) for c in column), widest) for column in columns]


def print_json(result: dict[str, Any]) -> None:
    """Print an object, whole or not at all. An iterator in it is a list too long for memory."""
    with tempfile.SpooledTemporaryFile(2**24, "w+") as draft:
        for place, (name, value) in enumerate(result.items()):
            draft.write(f"{',' if place else '{'}\n  {json.dumps(name)}: ")
            if isinstance(value, Iterator):
                draft.write("[")
                for number, item in enumerate(value):
                    draft.write(f"{',' if number else ''}\n    {json.dumps(_finite(item))}")
                draft.write("\n  ]")
            else:
                with redirect_stdout(io.StringIO()):
                    draft.write(json.dumps(_finite(value() if callable(value) else value)))
        draft.write("\n}\n")
        draft.seek(0)
        with _piping():
            shutil.copyfileobj(draft, sys.stdout)
            sys.stdout.flush()


class StandardOutput(io.BytesIO):
    """Standard output as a stream of UTF-8, which is escaped only if a terminal shows it."""

    def __init__(self) -> None:
        super().__init__()
        self._stream = sys.stdout

    def write(self, content: Any) -> int:
        if self._stream.isatty():
            content = "\n".join(map(visible, content.decode().split("\n"))).encode()
        with _piping():
            self._stream.buffer.write(content)
            self._stream.flush()
        return len(content)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each of the library's warnings once, without a source line."""
    stream, shown = sys.stderr, set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            _print(f"Warning: {' '.join(str(message).splitlines())}", "yellow", stream)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        yield


@contextmanager
def progress(
    title: str, shown: bool = True, bar: Bar | None = None
) -> Iterator[Callable[[str], None]]:
    """Show news, and what learners report: by a spinner or bar in a terminal, or line by line."""
    stream = sys.stderr
    console = _Console(file=stream)
    quiet_until = time.monotonic() + QUIET_SECONDS
    with ExitStack() as stack:
        # Warnings wait until the spinner has left their line.
        held = stack.enter_context(warnings.catch_warnings(record=True))
        animated = shown and console.is_terminal and console.is_interactive
        status = None
        if animated and bar:
            stack.enter_context(bar.shown(console, title))
        elif animated:
            status = stack.enter_context(console.status(Text(visible(title))))

        def show(line: str, share: float | None = None) -> None:
            nonlocal quiet_until
            if bar:
                bar.advance(share or 0.0)
            if bar and share is not None:  # a learner's percentage starts again with each fit
                line = re.sub(r"\d+%$", f"{bar.share:.0%}", line)
            if status:
                status.update(Text(visible(f"{title}: {line}")))
            elif shown and not animated and time.monotonic() >= quiet_until:
                quiet_until = time.monotonic() + QUIET_SECONDS
                _print(f"{title}: {line}", "", stream)

        stack.enter_context(listening(show))
        yield show
    for warning in held:
        warnings.warn(warning.message, stacklevel=1)


def no_progress(news: str) -> None:
    """In place of what `progress` gives, where nothing is shown."""


@contextmanager
def _piping() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if isinstance(error, BrokenPipeError) or error.errno == errno.EINVAL:  # as Windows has it
            raise ClosedPipe from None
        raise


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, and no NumPy numbers."""
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _print(text: str, style: str, stream: TextIO, wrap: bool = True) -> None:
    encoding = stream.encoding or "utf-8"
    shown = visible(text).encode(encoding, "backslashreplace").decode(encoding)
    console = _Console(file=stream)
    if wrap and stream.isatty():
        indent = "    " if text.startswith(" ") else ""
        whole_words: Any = {"break_long_words": False, "break_on_hyphens": False}
        shown = textwrap.fill(shown, console.width, subsequent_indent=indent, **whole_words)
    with _piping():
        console.print(Text(shown, style), soft_wrap=True)
