"""Running a command, and turning whatever stops it into a sentence and an exit code."""

import os
import sys
from collections.abc import Sequence
from functools import partial

import typer

from nearfar.base.files import signals_as_interrupts
from nearfar.base.progress import before_compiling
from nearfar.cli.commands import app
from nearfar.cli.errors import describe, was_interrupted
from nearfar.cli.terminal import ClosedPipe, complain, inform, plain_warnings

_SIGNALLED = 128  # a shell adds the signal's number to this
_INTERRUPTED, _CLOSED_PIPE = 130, 141  # SIGINT and SIGPIPE
_COMPILING = "Compiling nearfar's inner loops for this processor. Each is compiled only once."


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit code. No failure shows a traceback."""
    if arguments is None:
        before_compiling(partial(inform, _COMPILING))
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    received: list[int] = []
    try:
        with signals_as_interrupts() as received, plain_warnings():
            code = app(arguments, prog_name="nearfar", standalone_mode=False) or 0
    except KeyboardInterrupt:
        code = _INTERRUPTED
    except ClosedPipe:
        # Python flushes once more as it exits, and would report that failure.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _CLOSED_PIPE
    except Exception as error:
        if not was_interrupted(error):
            # Typer takes any EOFError for a Ctrl-D at a prompt, but no prompt here raises one.
            cause = error.__context__ if isinstance(error, typer.Abort) else None
            complain(f"Error: {describe(cause if isinstance(cause, EOFError) else error)}")
            return getattr(error, "exit_code", 1)
        code = _INTERRUPTED
    if received:  # in silence, because the terminal may be gone
        return _SIGNALLED + received[0]
    if code == _INTERRUPTED:
        complain("Interrupted.")
    return code
