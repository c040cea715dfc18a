"""News of a fit's progress: to whoever listens, or else to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float | None], None]  # of a message, and the share done if it is known
_LISTENER: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(message: str, share: float | None = None) -> None:
    if listener := _LISTENER.get():
        listener(message, share)
    else:
        print(message, file=sys.stderr, flush=True)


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
