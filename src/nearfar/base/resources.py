"""The machine's cores and memory: how a fit shares the first and asks for the second."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from multiprocessing import current_process
from pathlib import Path
from typing import Any, TypeVar

import psutil
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks for it)
from joblib import effective_n_jobs, parallel_config
from threadpoolctl import ThreadpoolController

from nearfar.base.device import Device

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

_ROOT = Path("/")
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # cgroup v2, and v1


class Workers:
    """Threads that return their results in the tasks' order, so that sums are repeatable.

    With a `device`, the reductions over pairs run there instead. With `spread`, the longest are
    shared among a cluster's workers.
    """

    spread: Callable[..., list[Any]] | None = None

    def __init__(
        self, pool: ThreadPoolExecutor | None = None, count: int = 1, device: Device | None = None
    ) -> None:
        self.device = device
        self._pool = pool
        self.count = count

    def map(self, function: Callable[[Job], Outcome], tasks: Iterable[Job]) -> Iterator[Outcome]:
        """Apply `function` to each task, with only a few results waiting in memory."""
        tasks = list(tasks)
        if self._pool is None or len(tasks) < 2:
            yield from map(function, tasks)
            return
        waiting: deque[Future[Outcome]] = deque()
        for task in tasks:
            waiting.append(self._pool.submit(function, task))
            if len(waiting) > 3 * self.count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


SERIAL = Workers()


@contextmanager
def start_workers(n_jobs: int | None, device_name: str | None = None) -> Iterator[Workers]:
    """Run a pool of threads (None: one for each core) with BLAS on one thread inside each."""
    count = _thread_count(n_jobs)
    device = None if device_name is None else Device.named(device_name)
    with _plain_interrupts(), _single_threaded_blas.held():
        if count == 1:
            yield Workers(device=device)
            return
        pool = ThreadPoolExecutor(count, thread_name_prefix="nearfar")
        try:
            yield Workers(pool, count, device)
        finally:
            pool.shutdown(cancel_futures=True)


def _thread_count(n_jobs: int | None) -> int:
    if not current_process().daemon:
        return int(effective_n_jobs(-1 if n_jobs is None else n_jobs))
    # A pool's workers already share the cores. joblib would warn that they cannot start processes.
    with parallel_config("threading"):
        return int(effective_n_jobs(1 if n_jobs is None else n_jobs))


@contextmanager
def _plain_interrupts() -> Iterator[None]:
    """numba wraps a Ctrl-C in SystemErrors if it arrives while a kernel returns an array."""
    try:
        yield
    except SystemError as error:
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt):
            raise cause from None
        raise


class _SharedBlasLimit:
    """BLAS settings belong to the process, so the last of several fits restores them.

    threadpoolctl lets only the thread that set a limit lift it, so a keeper thread does both.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users: set[ExitStack] = set()
        self._restore = ExitStack()
        if hasattr(os, "register_at_fork"):
            # A fork waits for the lock, so the child finds this state and threadpoolctl's whole.
            os.register_at_fork(
                before=self._lock.acquire,
                after_in_parent=self._lock.release,
                after_in_child=self._forget_users,
            )

    @contextmanager
    def held(self) -> Iterator[None]:
        user = ExitStack()
        try:
            with self._lock:
                if not self._users:
                    self._start_keeper()
                self._users.add(user)
                # This acts only if this thread already holds a limit, which shuts the keeper out.
                user.enter_context(_blas_controller().limit(limits=1))
            yield
        finally:
            with self._lock:
                if user in self._users:  # a forked child has forgotten it
                    self._users.remove(user)
                    user.close()
                if not self._users:
                    self._restore.close()

    def _start_keeper(self) -> None:
        keeper = self._restore.enter_context(ThreadPoolExecutor(1))
        limit = keeper.submit(_blas_controller().limit, limits=1)
        self._restore.callback(keeper.submit, lambda: limit.result().restore_original_limits())
        self._limit = limit.result()

    def _forget_users(self) -> None:
        """A forked child has neither the keeper nor the threads that would lift the limit."""
        users, self._users, self._restore = self._users, set(), ExitStack()
        self._lock.release()
        if users:
            with self._limit:  # leaving restores the settings, and lets other threads change them
                pass


@cache
def _blas_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


_single_threaded_blas = _SharedBlasLimit()


def _container_limit() -> float:
    """What this process's control groups leave it. psutil reports only the host's memory."""
    limits = [math.inf]
    with suppress(OSError):  # only Linux has them
        for line in (_ROOT / "proc/self/cgroup").read_text().splitlines():
            _, controller, path = line.split(":", 2)
            if name := _LIMIT_FILES.get(controller):
                group = Path(path.lstrip("/"))
                for each in group, *group.parents:  # a job's limit may be on any of them
                    with suppress(OSError, ValueError):  # no such file, or "max"
                        file = _ROOT / "sys/fs/cgroup" / controller / each / name
                        limits.append(int(file.read_text()))
        used = psutil.Process().memory_info()
        return min(limits) - (used.rss - used.shared)  # mapped files give way when memory is short
    return math.inf


def _process_limit() -> float:
    """What `ulimit -v` and `ulimit -d` leave this process. Other systems do not enforce them."""
    if not psutil.LINUX:
        return math.inf
    process = psutil.Process()
    used = process.memory_info()
    left = [
        limit - taken
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data))
        if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY
    ]
    return min(left, default=math.inf)


def require_memory(n_bytes: float, purpose: str, remedy: str) -> None:
    """Refuse work that needs more memory than is free, before any of it is allocated."""
    if n_bytes < 1e7:  # asking takes a noticeable part of a small fit
        return
    available = max(min(psutil.virtual_memory().available, _container_limit(), _process_limit()), 0)
    if n_bytes > available:
        raise MemoryError(
            f"{purpose} needs about {n_bytes / 1e9:,.1f} GB of memory, and "
            f"{available / 1e9:,.1f} GB is free. {remedy}"
        )
