"""The user's X as numbers, through an encoding where it needs one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.base import clone
from sklearn.utils import check_array

from nearfar.base.arrays import Floats, Integers, Matrix, Rows, require_finite
from nearfar.base.lazy import is_lazy
from nearfar.encoding.columns.column import Role
from nearfar.encoding.encoded import Encoded
from nearfar.encoding.encoder import Encoder, read_frame
from nearfar.encoding.encoding import Encoding
from nearfar.encoding.frames import Frame, as_numbers, column_names, is_frame, needs_encoding
from nearfar.encoding.table import Table, describe_columns
from nearfar.encoding.unusual import UnusualCells
from nearfar.fitting.plan import Plan
from nearfar.supervision import TooLittleSupervision

_KEPT_TYPES = [np.float64, np.float32, np.float16, np.int64, np.int32, np.int16, np.int8, np.uint8]


class Input(NamedTuple):
    """Checked rows. If passed to `fit`, they are taken as they are, with no warnings."""

    rows: Matrix  # an array, a sparse one in CSR format, or `Encoded`
    sources: Integers | None = None  # for each column, the table's own that it comes from
    names: tuple[str, ...] | None = None
    encoding: Encoding | None = None
    encoder: Encoder | None = None  # fitted
    screen: bool = False  # whether its wild cells are still to be named, and its ranges kept
    inner: bool = False  # these are another fit's rows, which that has prepared
    weights: Floats | None = None  # a predictor's, with 1 for a usual row

    def numbers(self, rows: Any = slice(None)) -> Matrix:
        some = self.rows[rows]
        return some.numbers() if isinstance(some, Encoded) else some

    @property
    def column_names(self) -> tuple[str, ...] | None:
        """Of the user's X."""
        if not self.encoding:
            return self.names
        return tuple(getattr(self.encoder, "feature_names_in_", ())) or None

    @property
    def n_columns(self) -> int:
        """Of the user's X."""
        return len(self.encoding.file_columns) if self.encoding else self.rows.shape[1]


def read_input(
    X: Rows,
    plan: Plan,
    encoding: Encoding | None = None,
    fewest: int = 2,
    supervise: Callable[[int], tuple[Any, Any]] | None = None,
) -> Input:
    """Without a copy where X is numbers already. A stream passes its `encoding` so far.

    `supervise` gives the outcomes and groups of so many rows, for an encoding to learn from.
    """
    if isinstance(X, Input):
        plan.require_room(X.rows.shape, issparse(X.rows))
        return X
    if is_lazy(X):
        raise TypeError(
            f"{plan.name} cannot use a Dask array or frame here. LLML, SHLML and Contrastive can "
            "fit on one that holds only numbers; otherwise pass X.compute(), or a sample of it."
        )
    if isinstance(X, Encoded) and not isinstance(X, Table):
        return _encoded(X, None, plan)
    if encoding:
        rows = Encoded(encoding, encoding.read_frame(Frame(X), unusual := UnusualCells()))
        unusual.warn()
        return _encoded(rows, None, plan)
    if not (
        isinstance(X, Table) or plan.encoder or plan.needs.curves or needs_encoding(X, fewest > 1)
    ):
        return _read_numbers(X, plan, fewest)
    encoder = clone(plan.encoder or Encoder())
    if plan.needs.curves:
        encoder.set_params(curves=True)
    if not isinstance(X, Table) and len(getattr(X, "shape", ())) == 2:
        plan.require_room(X.shape, issparse(X))
    table = X if isinstance(X, Table) else read_frame(X, encoder)
    table = table.with_curves(True) if plan.needs.curves else table
    outcomes, groups = supervise(len(table)) if supervise else (None, None)
    if outcomes is not None and outcomes.dtype.kind != "f":
        table = table.without_leaks(outcomes)
    rows = table.learn(outcomes, None, groups)
    encoder._adopt(rows.encoding, describe_columns(rows, table.left_out), column_names(X))
    return _encoded(rows, encoder, plan)


def _encoded(rows: Encoded, encoder: Encoder | None, plan: Plan) -> Input:
    if not rows.shape[1]:
        raise TooLittleSupervision("No column is left to learn from: every category is too rare.")
    plan.require_room(rows.shape, False)
    return Input(
        rows, weighed_together(rows.encoding), rows.encoding.outputs, rows.encoding, encoder
    )


def weighed_together(encoding: Encoding) -> Integers | None:
    """Each output's source. None if they are one to one, or all one embedding."""
    names, sources = encoding.sources
    # A score of the target must not drown among its column's other outputs.
    sources = np.where(encoding.roles == Role.SCORE, sources + len(encoding.origins), sources)
    return (
        None if len(names) == len(sources) or (names[:1] == names == encoding.vectors) else sources
    )


def _read_numbers(X: Rows, plan: Plan, fewest: int) -> Input:
    names = column_names(X)
    if len(getattr(X, "shape", ())) == 2:
        plan.require_room(X.shape, issparse(X))
    rows = X if issparse(X) or is_frame(X) else as_numbers(X)
    rows = check_array(
        rows,
        accept_sparse="csr",
        dtype=_KEPT_TYPES if isinstance(rows, np.ndarray) else _KEPT_TYPES[:2],
        ensure_all_finite=False,
        ensure_min_samples=fewest,
        estimator=plan.name,
    )
    plan.require_room(rows.shape, issparse(rows))
    if issparse(rows):
        rows = csr_array(rows, copy=not rows.has_canonical_format)
        rows.sum_duplicates()
    require_finite(rows, names)
    return Input(rows, names=names, screen=not issparse(rows))


def read_whole(X: Rows, encoder: Encoder | None = None, sparse: bool = False) -> Floats | Table:
    """Rows that folds will share: checked whole, so that an error names the user's own row."""
    if isinstance(X, Table) or encoder or needs_encoding(X, counters=True):
        return X if isinstance(X, Table) else read_frame(X, encoder)
    rows = X if issparse(X) or is_frame(X) else as_numbers(X)
    rows = check_array(rows, "csr" if sparse else False, dtype=np.float64, ensure_all_finite=False)
    if issparse(rows):
        rows = csr_array(rows, copy=not rows.has_canonical_format)
        rows.sum_duplicates()
    require_finite(rows, column_names(X))
    return rows
