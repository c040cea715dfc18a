"""Running a command, and turning whatever stops it into a sentence and an exit code."""

import os
import sys
from collections.abc import Sequence

import typer

from nearfar.cli.commands import app
from nearfar.cli.errors import describe, was_interrupted
from nearfar.cli.terminal import ClosedPipe, complain, plain_warnings

_INTERRUPTED, _CLOSED_PIPE = 130, 141  # as a shell reports SIGINT and SIGPIPE


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit code. No failure shows a traceback."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        with plain_warnings():
            code = app(arguments, prog_name="nearfar", standalone_mode=False) or 0
    except (KeyboardInterrupt, typer.Abort):
        code = _INTERRUPTED
    except ClosedPipe:
        # Python flushes once more as it exits, and would report that failure.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _CLOSED_PIPE
    except Exception as error:
        if not was_interrupted(error):
            complain(f"Error: {describe(error)}")
            return getattr(error, "exit_code", 1)
        code = _INTERRUPTED
    if code == _INTERRUPTED:
        complain("Interrupted.")
    return code
