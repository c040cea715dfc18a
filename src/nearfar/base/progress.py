"""News of a fit's progress: to whoever listens, or else to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float | None], None]  # of a message, and the share done if it is known
_LISTENER: ContextVar[Listener | None] = ContextVar("listener", default=None)
_STAGE: ContextVar[tuple[float, float]] = ContextVar("stage", default=(0.0, 1.0))
# Not a ContextVar, since kernels are also compiled in the workers' threads.
_BEFORE_COMPILING: list[Callable[[], None]] = []


def report(message: str, share: float | None = None) -> None:
    if listener := _LISTENER.get():
        listener(message, share)
    else:
        print(message, file=sys.stderr, flush=True)


def report_share(title: str, share: float) -> None:
    """`share` is of the present stage, and is reported as one of the whole."""
    done = _of_whole(share)
    report(f"{title}: {done:.0%}", done)


@contextmanager
def stage(start: float, end: float) -> Iterator[None]:
    """The work inside is this stretch of the work around it."""
    token = _STAGE.set((_of_whole(start), _of_whole(end)))
    try:
        yield
    finally:
        _STAGE.reset(token)


def _of_whole(share: float) -> float:
    start, end = _STAGE.get()
    return start + share * (end - start)


def tell(message: str, share: float | None = None) -> None:
    """Only to a listener."""
    if _LISTENER.get():
        report(message, share)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _LISTENER.set(listener)
    try:
        yield
    finally:
        _LISTENER.reset(token)


def before_compiling(notice: Callable[[], None]) -> None:
    """Have this called once, if a kernel has to be compiled."""
    _BEFORE_COMPILING[:] = [notice]


def announce_compiling() -> None:
    while _BEFORE_COMPILING:
        _BEFORE_COMPILING.pop()()
