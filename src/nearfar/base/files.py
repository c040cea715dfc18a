"""Writing a file so that a failure leaves the old one as it was."""

import os
import secrets
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def signals_as_interrupts() -> Iterator[list[int]]:
    """Let SIGTERM and SIGHUP unwind the stack as Ctrl-C does, and list those that arrive.

    A signal that the program handles or ignores, as under nohup, is left alone.
    """
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        if not isinstance(sys.exception(), KeyboardInterrupt):  # a repeat must not stop the tidying
            raise KeyboardInterrupt

    allowed = threading.current_thread() is threading.main_thread()
    taken = [each for each in _ENDINGS if allowed and signal.getsignal(each) == signal.SIG_DFL]
    try:
        for each in taken:
            signal.signal(each, interrupt)
        yield received
    finally:
        for each in taken:
            signal.signal(each, signal.SIG_DFL)


@contextmanager
def _tidying_before_death() -> Iterator[None]:
    """A signal still ends the process, but only after the block's own clean-up."""
    received: list[int] = []
    try:
        with signals_as_interrupts() as received:
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


def first_bytes(path: str | os.PathLike[str]) -> bytes:
    """Enough of a file to tell what it is; nothing if there is no such file."""
    if not Path(path).is_file():
        return b""
    with Path(path).open("rb") as stream:
        return stream.read(1024)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a draft beside `path`, which takes its place only if the block succeeds."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it exists and is not a regular file.")
    draft = target.with_name(f".nearfar-{secrets.token_hex(6)}.tmp")
    with _tidying_before_death():
        try:
            with draft.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
