"""Rows on a Dask cluster: mixing them into shards, and averaging what the shards compute.

Every step is a Dask task, so a lost shard is rebuilt from the user's own collection.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import dask
import numpy as np
from distributed import get_client
from scipy.sparse import issparse
from sklearn.utils import column_or_1d

from nearfar.base.arrays import Floats, Rows, require_finite
from nearfar.base.lazy import is_lazy
from nearfar.base.linalg import covariance_space
from nearfar.base.parameters import generator
from nearfar.base.resources import Workers, require_memory
from nearfar.encoding.frames import column_names
from nearfar.fitting.plan import Plan
from nearfar.fitting.space import Columns, WorkingSpace
from nearfar.fitting.task import Part, Shared, Task
from nearfar.fitting.wild import limit_cells
from nearfar.supervision import Supervision, Unsupervised
from nearfar.supervision.blocks import deal_blocks
from nearfar.supervision.labels import read_labels, require_class_sizes
from nearfar.supervision.reading import one_for_each_row
from nearfar.supervision.targets import require_discrete

_ROWS_PER_SHARD, _MOST_SHARDS = 50_000, 256
_DEALT, _EVERY_SHARD = -1, -2


class _Summary(NamedTuple):
    n_rows: int
    columns: Columns
    covariance: Floats
    classes: Counter[Any]


@dataclass
class _Held:
    """Tells Dask the size of what it holds, so that tasks go to it and it stays where it is."""

    part: Any
    n_bytes: int

    def __sizeof__(self) -> int:
        return self.n_bytes


class _OnShards(Shared[Part]):
    """`part` is the list of every shard's."""

    def mean(self, method: Any) -> Any:
        def call(*arguments: Any) -> Any:
            task = dask.delayed(partial(_call, method, arguments), name=method.__name__)
            results = dask.compute(*map(task, self.part))
            if isinstance(results[0], tuple):
                return tuple(np.mean(values, axis=0) for values in zip(*results, strict=True))
            return np.mean(results, axis=0)

        return call


@dataclass(kw_only=True)
class ClusterTask(Task[Unsupervised]):
    """A task without rows of its own: `X` is empty, and each shard has a task to itself."""

    shards: list[Any]

    @property
    def n_shards(self) -> int:
        return len(self.shards)

    def share(self, build: Callable[[Task], Part]) -> Shared[Part]:
        held = dask.persist(*(dask.delayed(partial(_hold, build))(each) for each in self.shards))
        return _OnShards(held)


def cluster_task(X: Rows, y: Any, plan: Plan, workers: Workers) -> Task[Any]:
    """Read the rows once for their scales and classes, and plan their mixing."""
    if y is None or isinstance(y, Supervision):
        raise ValueError(
            "A fit on a Dask collection needs labels as y. For constraints, compute the rows "
            "that they name, or pass them to partial_fit in chunks."
        )
    if plan.sampling == "never":
        raise ValueError(
            f"On a cluster, {plan.name} compares rows only within shards, which sampling='never' "
            "forbids. Pass X.compute() to compare them all."
        )
    rng, unlabeled = generator(plan.random_state), plan.unlabeled
    names, pieces, width = column_names(X), _pieces(X, y), X.shape[1]
    require_memory(
        8 * (plan.needs.square_arrays + len(pieces)) * width**2,
        f"{plan.name} on a Dask collection of {width:,} columns",
        "A cluster has no factored path: reduce the columns first, or use partial_fit.",
    )
    checked = [
        dask.delayed(_checked)(*piece, names, n, plan.scale) for n, piece in enumerate(pieces)
    ]
    found = dask.compute(*(dask.delayed(_summarise)(piece, unlabeled) for piece in checked))
    summaries = [summary for summary in found if summary]
    classes: Counter[Any] = sum((summary.classes for summary in summaries), Counter())
    class_sizes = np.array(list(classes.values()), dtype=np.intp)
    require_class_sizes(class_sizes)
    require_discrete(
        np.repeat(np.array(list(classes), dtype=object), class_sizes.clip(max=2)).tolist()
    )

    sizes = [summary.n_rows for summary in summaries]
    columns = Columns.merged([summary.columns for summary in summaries], sizes)
    shifts = np.array([summary.columns.mean for summary in summaries]) - columns.mean
    covariance = sum(s.n_rows * s.covariance for s in summaries) + shifts.T * sizes @ shifts
    space = WorkingSpace(columns, plan.scale)
    scaled = space.per_unit(space.per_unit(covariance / sum(sizes)).T)
    space.basis = covariance_space(scaled)

    count = int(np.clip(-(-classes.total() // _ROWS_PER_SHARD), 2, _MOST_SHARDS))
    count, seed = count if classes.total() >= 1000 else 1, int(rng.integers(2**31))
    fixed = dask.delayed(_fixed_shards(classes, count), traverse=False)
    dealt = [
        dask.delayed(_deal, nout=count)(piece, unlabeled, fixed, count, (seed, number))
        for number, piece in enumerate(checked)
    ]
    blank = partial(Task, space=space, n_given=sum(sizes), class_sizes=class_sizes, plan=plan)
    gather = partial(_gather, blank, Workers(device=workers.device))
    shards = []
    for number, home in zip(range(count), cycle(_homes())):
        with dask.annotate(**home):
            hands = [each[number] for each in dealt]
            shards.append(dask.delayed(gather)(hands, (seed, len(dealt) + number)))
    covariance = space.rotated(space.rotated(scaled).T)
    task = ClusterTask(
        X=covariance[:0],
        supervision=Unsupervised(0),
        order=np.empty(0, dtype=np.intp),
        rng=rng,
        workers=workers,
        shards=shards,
        described={"feature_names": names},
        **blank.keywords,
    )
    task.covariance = covariance
    return task


def _homes() -> list[dict[str, Any]]:
    """A wish for each worker. Left alone, Dask gathers all shards where most of the input is."""
    try:
        workers = sorted(get_client().nthreads())
    except ValueError:  # no cluster, so Dask's local scheduler will run the tasks
        workers = []
    return [{"workers": [worker], "allow_other_workers": True} for worker in workers] or [{}]


def _pieces(X: Rows, y: Any) -> list[tuple[Any, Any]]:
    """Matching lazy pieces of X and y."""
    if all(hasattr(each, "map_partitions") for each in (X, y)) and X.npartitions == y.npartitions:
        return list(zip(X.to_delayed(), y.to_delayed(), strict=True))
    rows = _with_known_chunks(X)
    if rows.ndim != 2:
        raise ValueError(f"X must have rows and columns; got shape {rows.shape}.")
    labels = _with_known_chunks(y) if is_lazy(y) else np.asarray(y, dtype=object)
    one_for_each_row(labels, rows.shape[0])
    ends = np.cumsum(rows.chunks[0])
    return [
        (piece, labels[end - size : end])
        for piece, size, end in zip(
            rows.rechunk({1: -1}).to_delayed().ravel(), rows.chunks[0], ends, strict=True
        )
    ]


def _with_known_chunks(lazy: Any) -> Any:
    if hasattr(lazy, "map_partitions"):
        return lazy.to_dask_array(lengths=True)
    return lazy.copy().compute_chunk_sizes() if np.isnan(lazy.shape).any() else lazy


def _checked(
    piece: Rows, labels: Any, names: tuple[str, ...] | None, number: int, scale: str | None
) -> tuple[Floats, Any]:
    try:
        if issparse(piece):
            raise ValueError("It is sparse, and a cluster takes dense rows. Use partial_fit.")
        rows = np.asarray(piece, dtype=np.float64)
        one_for_each_row(labels, rows.shape[0])
        require_finite(rows, names)
        rows = limit_cells(rows, scale == "global") if scale else rows
        return rows, column_or_1d(np.asarray(labels, dtype=object))
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from error


def _summarise(piece: tuple[Floats, Any], unlabeled: Any) -> _Summary | None:
    rows, labels = piece
    if len(rows) == 0:
        return None
    columns = Columns.of(rows)
    centred, known = rows - columns.mean, labels[read_labels(labels, unlabeled).labeled]
    return _Summary(len(rows), columns, centred.T @ centred / len(rows), Counter(known))


def _fixed_shards(classes: Counter[Any], count: int) -> dict[Any, int]:
    """Where the classes go that are too small to spread, and would lose their similar pairs."""
    by_size = classes.most_common()
    fixed = {name: n % count for n, (name, size) in enumerate(by_size) if size < 16 * count}
    # Every shard needs both kinds of pair, so the few rows that give one kind are copied to all.
    for scarce in by_size[1:], [(name, size) for name, size in by_size if size > 1]:
        if sum(size for _, size in scarce) < 100 * count:
            fixed |= {name: _EVERY_SHARD for name, _ in scarce}
    return fixed


def _deal(
    piece: tuple[Floats, Any],
    unlabeled: Any,
    fixed: dict[Any, int],
    count: int,
    seed: tuple[int, int],
) -> list[tuple[Floats, Any]]:
    """A fair share of each of the piece's classes for each shard."""
    (rows, labels), rng = piece, np.random.default_rng(seed)
    if len(rows) == 0:
        return [piece] * count
    classes = read_labels(labels, unlabeled)
    known = classes.labeled
    shards = np.array([fixed.get(label, _DEALT) for label in labels[known]], dtype=np.intp)
    free = shards == _DEALT
    shards[free] = rng.permutation(count)[deal_blocks(classes.codes[known[free]], count, rng)]
    hands = (known[(shards == number) | (shards == _EVERY_SHARD)] for number in range(count))
    return [(rows[hand], labels[hand]) for hand in hands]


def _gather(
    blank: "partial[Task]", workers: Workers, hands: list[tuple[Floats, Any]], seed: tuple[int, int]
) -> Task:
    rows, labels = (np.concatenate(parts) for parts in zip(*hands, strict=True))
    space = blank.keywords["space"]
    return blank(
        X=space.rotated(space.scaled(rows)),
        supervision=read_labels(labels),
        order=np.arange(len(rows)),
        rng=np.random.default_rng(seed),
        workers=workers,
    )


def _hold(build: Callable[[Task], Any], task: Task) -> _Held:
    return _Held(build(task), 3 * task.X.nbytes)


def _call(method: Any, arguments: tuple[Any, ...], held: _Held) -> Any:
    return method(held.part, *arguments)
