"""From the user's X to a `Task`: checking it, choosing its coordinates, and refusing in time."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.utils import check_array

from nearfar.arrays import Integers, Matrix, Rows, column_names, require_finite
from nearfar.lazy import is_lazy
from nearfar.learners.sketch import principal_sketch, telling_first
from nearfar.learners.space import Columns, WorkingSpace, canonical_order
from nearfar.learners.task import Task
from nearfar.linalg import row_space
from nearfar.resources import Workers, require_memory
from nearfar.supervision.constraints import Constraints
from nearfar.supervision.conversion import convert
from nearfar.supervision.labels import Labels

WIDEST_DENSE = 1000  # past this, d-by-d arrays cost more than a certificate is worth
_SKETCH_WIDTH = 256
_WIDEST_SPARSE_SPAN = 2000
_FACTORED = "Contrastive, NCA, MLKR, LMNN, LLML, SHLML or LRMLMR with n_components"


class Needs(NamedTuple):
    """What a learner, at its current settings, asks of the rows and can do with them."""

    name: str
    scale: str | None
    constraint_kinds: tuple[type, ...]
    in_span: bool
    n_components: int | None
    factored_beyond: float
    square_arrays: int
    most_rows: float

    def sketch_width(self, shape: tuple[int, ...], sparse: bool) -> int | None:
        """None, unless rows of this shape take the factored path."""
        if self.n_components is None or self.factored_beyond == np.inf:
            return None
        widest = _SKETCH_WIDTH if sparse else self.factored_beyond
        return max(_SKETCH_WIDTH, self.n_components) if min(shape) > widest else None

    def require_room(self, shape: tuple[int, ...], sparse: bool) -> None:
        n_rows, n_columns = shape
        n_used = int(min(n_rows, self.most_rows))
        purpose = f"{self.name} on {n_rows:,} {'sparse ' * sparse}rows by {n_columns:,} columns"
        remedy = f"Use {_FACTORED}, or reduce the columns first, for example with PCA."
        if sketch := self.sketch_width((n_used, n_columns), sparse):
            assert self.n_components
            width = min(sketch, n_columns)
            cells = 6 * n_used * width + 4 * min(self.n_components, width) * n_columns
            remedy = "Lower n_components, or use fewer rows or columns."
        else:
            width = min(n_used, n_columns) if self.in_span else n_columns
            spanned = width <= (_WIDEST_SPARSE_SPAN if n_columns > n_used else _SKETCH_WIDTH)
            if sparse and not (self.in_span and spanned):
                raise ValueError(
                    f"{purpose} would have to make them dense. Use {_FACTORED}, or if there is "
                    "room, pass X.toarray()."
                )
            outputs = min(self.n_components or width, width)
            cells = self.square_arrays * width**2 + (6 * n_used * width + 3 * outputs * n_columns)
        require_memory(8 * (cells + (0 if sparse else 4 * n_used * n_columns)), purpose, remedy)


def read_rows(X: Rows, needs: Needs, fewest: int = 2) -> Matrix:
    """X as an array of numbers or in CSR format, and without a copy where it is one already."""
    if is_lazy(X):
        raise TypeError(
            f"{needs.name} cannot use a Dask array or frame here. LLML, SHLML and Contrastive can "
            "fit on one; otherwise pass X.compute(), or a sample of it."
        )
    if len(getattr(X, "shape", ())) == 2:
        needs.require_room(X.shape, issparse(X))
    kept = [np.float64, np.float32, np.float16, np.int64, np.int32, np.int16, np.int8, np.uint8]
    rows = check_array(
        X,
        accept_sparse="csr",
        dtype=kept if isinstance(X, np.ndarray) else kept[:2],
        ensure_all_finite=False,
        ensure_min_samples=fewest,
        estimator=needs.name,
    )
    needs.require_room(rows.shape, issparse(rows))
    if issparse(rows):
        rows = csr_array(rows, copy=not rows.has_canonical_format)
        rows.sum_duplicates()
    require_finite(rows, column_names(X))
    return rows


def require_one_for_each_row(X: Matrix, supervision: Any) -> None:
    if (count := len(supervision)) != X.shape[0]:
        given = (
            f"The constraints have n_samples={count}"
            if isinstance(supervision, Constraints)
            else f"y has {count} entries"
        )
        raise ValueError(f"{given}, but X has {X.shape[0]} rows.")


def make_task(
    given: Matrix,
    chosen: Integers | None,
    supervision: Any,
    needs: Needs,
    rng: np.random.Generator,
    workers: Workers,
    started: float,
) -> Task:
    """Only the `chosen` rows are ever copied."""
    sparse = issparse(given)
    if chosen is not None:  # constraints may keep more rows than were allowed for
        needs._replace(most_rows=np.inf).require_room((len(chosen), given.shape[1]), sparse)
    rows = (given if chosen is None else given[chosen]).astype(np.float64, copy=False)
    order = canonical_order(rows)
    rows, order = rows[order], order if chosen is None else chosen[order]
    class_sizes = supervision.class_sizes if isinstance(supervision, Labels) else None
    supervision = None if supervision is None else supervision[order]
    if isinstance(supervision, Constraints):  # only now, so that row order plays no part
        supervision = convert(supervision, needs.constraint_kinds, needs.name)

    sketch_width = needs.sketch_width(rows.shape, sparse)
    space = WorkingSpace(Columns.of(rows), needs.scale, sparse)
    rows, wide, axes = space.scaled(rows), None, None
    if sketch_width:
        wide, (X, axes) = (
            rows,
            telling_first(*principal_sketch(rows, sketch_width, workers), supervision),
        )
    elif sparse:
        X, space.basis = principal_sketch(rows, min(rows.shape), workers)
    else:
        space.basis = row_space(rows) if needs.in_span else None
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
        started=started,
    )
