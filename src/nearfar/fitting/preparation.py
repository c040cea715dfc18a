"""From checked rows to a `Task`: which rows, in which order, and in which coordinates."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Integers
from nearfar.base.linalg import row_space
from nearfar.base.parameters import generator
from nearfar.base.resources import Workers
from nearfar.encoding.copies import related_rows
from nearfar.encoding.encoded import Encoded
from nearfar.fitting.inputs import Input
from nearfar.fitting.plan import SKETCH_WIDTH, Plan
from nearfar.fitting.sketch import principal_sketch, telling_first
from nearfar.fitting.space import Columns, WorkingSpace, canonical_order
from nearfar.fitting.task import Task
from nearfar.fitting.units import better_scale
from nearfar.fitting.wild import (
    column_ranges,
    limit_cells,
    name_wild_cells,
    watched_ranges,
    without_wild,
)
from nearfar.pairwise.tiles import project
from nearfar.supervision import Labels, Supervision, TargetMatrix, Targets
from nearfar.supervision.converting import convert


def make_task(
    data: Input, supervision: Supervision, groups: Integers | None, plan: Plan, workers: Workers
) -> Task[Any]:
    """Only the rows that are learned from are ever copied."""
    given, sparse, rng = data.rows, issparse(data.rows), generator(plan.random_state)
    if (chosen := plan.choose_rows(supervision, rng)) is not None:
        # Constraints may keep more rows than were allowed for.
        replace(plan, sampling="never").require_room((len(chosen), given.shape[1]), sparse)
    rows = data.numbers(slice(None) if chosen is None else chosen).astype(np.float64, copy=False)
    order = canonical_order(rows)
    rows, order = rows[order], order if chosen is None else chosen[order]
    ranges, alike = None, plan.scale == "global"
    if data.screen:
        ranges = column_ranges(rows, alike)
        name_wild_cells(rows, ranges, order, data.names)
    if plan.scale and not (data.inner or plan.needs.curves):  # a curve limits its own cells
        classes = supervision.codes[order] if isinstance(supervision, Labels) else None
        rows = limit_cells(rows, alike, classes, ranges)
        if isinstance(supervision, Targets):
            supervision = Targets(without_wild(supervision.numbers))
        elif isinstance(supervision, TargetMatrix) and not supervision.binary:
            numbers = np.column_stack(list(map(without_wild, supervision.numbers.T)))
            supervision = replace(supervision, numbers=numbers)
    class_sizes = supervision.class_sizes if isinstance(supervision, Labels) else None
    # Converted only now, so that row order plays no part.
    supervision = convert(supervision[order], plan.needs.kinds, plan.name)

    sketch_width = plan.sketch_width(rows.shape, sparse)
    columns, scale = Columns.of(rows), plan.scale
    if plan.needs.tries_ranges and data.sources is None:
        scale = better_scale(rows, columns, supervision, workers)
    space = WorkingSpace(columns, scale, sparse, data.sources)
    rows, wide, axes = space.scaled(rows), None, None
    if sketch_width:
        wide = rows
        (X, axes) = telling_first(*principal_sketch(rows, sketch_width, workers), supervision)
    elif sparse and plan.needs.keeps_sparse:
        narrow = rows.shape[1] <= SKETCH_WIDTH
        wide, X = (None, rows.toarray()) if narrow else (rows, np.empty((rows.shape[0], 0)))
    elif sparse:
        X, space.basis = principal_sketch(rows, min(rows.shape), workers)
    else:
        space.basis = row_space(rows) if plan.needs.in_span else None
        X = rows if space.basis is None else project(rows, space.basis.T, workers)
    groups = None if groups is None else Labels(groups)[order].codes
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
        described={
            "feature_names": data.names,
            "encoding": data.encoding,
            "ranges": watched_ranges(ranges),
        },
        groups=groups,
        related=_related(data, order, supervision, groups) if plan.needs.validates else groups,
        weights=None if data.weights is None else data.weights[order],
    )


def _related(
    data: Input, order: Integers, supervision: Supervision, groups: Integers | None
) -> Integers | None:
    if not supervision.per_row:
        return groups
    rows = (
        data.rows[order] if isinstance(data.rows, Encoded) else Encoded.of_matrix(data.rows[order])
    )
    related = related_rows(rows, getattr(supervision, "outcomes", None), groups)
    return related if groups is not None or related.max() + 1 < len(related) else None
