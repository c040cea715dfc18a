"""From the user's X to a `Task`: checking it, choosing its coordinates, and refusing in time."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.utils import check_array

from nearfar.arrays import Floats, Integers, Matrix, Rows, column_names, require_finite
from nearfar.fitting.plan import Plan
from nearfar.fitting.sketch import principal_sketch, telling_first
from nearfar.fitting.space import Columns, WorkingSpace, canonical_order
from nearfar.fitting.task import Task
from nearfar.lazy import is_lazy
from nearfar.linalg import row_space
from nearfar.parameters import generator
from nearfar.resources import Workers
from nearfar.supervision import Labels, Supervision
from nearfar.supervision.kind import convert


def read_rows(X: Rows, plan: Plan, fewest: int = 2) -> Matrix:
    """X as an array of numbers or in CSR format, and without a copy where it is one already."""
    if is_lazy(X):
        raise TypeError(
            f"{plan.name} cannot use a Dask array or frame here. LLML, SHLML and Contrastive can "
            "fit on one; otherwise pass X.compute(), or a sample of it."
        )
    if len(getattr(X, "shape", ())) == 2:
        plan.require_room(X.shape, issparse(X))
    kept = [np.float64, np.float32, np.float16, np.int64, np.int32, np.int16, np.int8, np.uint8]
    rows = check_array(
        X,
        accept_sparse="csr",
        dtype=kept if isinstance(X, np.ndarray) else kept[:2],
        ensure_all_finite=False,
        ensure_min_samples=fewest,
        estimator=plan.name,
    )
    plan.require_room(rows.shape, issparse(rows))
    if issparse(rows):
        rows = csr_array(rows, copy=not rows.has_canonical_format)
        rows.sum_duplicates()
    require_finite(rows, column_names(X))
    return rows


def finite_rows(X: Rows) -> Floats:
    """Dense rows, checked whole, so that an error names the user's row and not a fold's."""
    rows = check_array(X, dtype=np.float64, ensure_all_finite=False)
    require_finite(rows, column_names(X))
    return rows


def make_task(
    given: Matrix, supervision: Supervision, groups: Integers | None, plan: Plan, workers: Workers
) -> Task[Any]:
    """Only the rows that are learned from are ever copied."""
    sparse, rng = issparse(given), generator(plan.random_state)
    if (chosen := plan.choose_rows(supervision, rng)) is not None:
        # Constraints may keep more rows than were allowed for.
        replace(plan, sampling="never").require_room((len(chosen), given.shape[1]), sparse)
    rows = (given if chosen is None else given[chosen]).astype(np.float64, copy=False)
    order = canonical_order(rows)
    rows, order = rows[order], order if chosen is None else chosen[order]
    class_sizes = supervision.class_sizes if isinstance(supervision, Labels) else None
    # Converted only now, so that row order plays no part.
    supervision = convert(supervision[order], plan.needs.kinds, plan.name)

    sketch_width = plan.sketch_width(rows.shape, sparse)
    space = WorkingSpace(Columns.of(rows), plan.scale, sparse)
    rows, wide, axes = space.scaled(rows), None, None
    if sketch_width:
        wide, (X, axes) = (
            rows,
            telling_first(*principal_sketch(rows, sketch_width, workers), supervision),
        )
    elif sparse:
        X, space.basis = principal_sketch(rows, min(rows.shape), workers)
    else:
        space.basis = row_space(rows) if plan.needs.in_span else None
        X = space.rotated(rows)
    return Task(
        X=X,
        space=space,
        supervision=supervision,
        order=order,
        n_given=given.shape[0],
        class_sizes=class_sizes,
        wide=wide,
        axes=axes,
        rng=rng,
        workers=workers,
        plan=plan,
        groups=None if groups is None else Labels(groups)[order].codes,
    )
