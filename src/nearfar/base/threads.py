"""What lets models be used and changed from several threads, also across a fork."""

import os
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")

# A model changes by replacing one immutable part, so only those who change it need to wait.
CHANGING = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=CHANGING.acquire, after_in_parent=CHANGING.release, after_in_child=CHANGING.release
    )


class cached(Generic[Value]):
    """`cached_property` without the lock of Python 3.11, on which a forked child could hang."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, _: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
