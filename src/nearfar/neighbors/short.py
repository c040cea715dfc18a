"""Wide rows as 16-bit integers: half the memory of float32, and twice the products at a time.

Each row has a step of its own, which gives it one length, so that no sum overflows. Two columns lie
in one 32-bit cell, as the processor's instruction for this wants them.
"""

import platform
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from nearfar.base import lanes
from nearfar.base.arrays import Floats, Integers
from nearfar.base.compiled import OPTIONS
from nearfar.neighbors.sieve import SHORT_LENGTH, Narrowed

_FEWEST_COLUMNS = 100  # with fewer, near rows may lie closer together than 16 bits can tell


def pays(width: int) -> bool:
    """Only x86 has one instruction for two products and their sum."""
    return width >= _FEWEST_COLUMNS and platform.machine().lower() in ("x86_64", "amd64")


def shortened(narrowed: Narrowed) -> tuple[Integers, Floats]:
    """The rows' cells, and their steps."""
    n, width = narrowed.rows.shape
    steps = (np.maximum(np.sqrt(narrowed.norms), 1e-15) / SHORT_LENGTH).astype(np.float32)
    scaled = narrowed.rows * (1 / steps)[:, None]
    cells = np.zeros((n, width + width % 2), np.int16)
    cells[:, :width] = np.rint(scaled, out=scaled)
    return cells.view(np.int32), steps


@intrinsic
def _add_pairs(_: Any, sums: Any, cells: Any, cell: Any) -> Any:
    """To each sum, the products of its cell's two halves with those of one `cell`."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        vector, count = values[0].type, sums.count
        one = builder.insert_element(ir.Constant(vector, None), values[2], ir.IntType(32)(0))
        repeated = builder.shuffle_vector(one, one, ir.Constant(vector, None))
        short, wide = (ir.VectorType(ir.IntType(bits), 2 * count) for bits in (16, 32))
        both = (builder.sext(builder.bitcast(each, short), wide) for each in (values[1], repeated))
        products = builder.mul(*both)
        even, odd = (
            builder.shuffle_vector(products, products, vector(list(range(half, 2 * count, 2))))
            for half in (0, 1)
        )
        return builder.add(values[0], builder.add(even, odd))

    return sums(sums, cells, cell), generate


@intrinsic
def _as_floats(_: Any, sums: Any) -> Any:
    kind = lanes.Lanes(types.float32)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.sitofp(values[0], context.get_value_type(kind))

    return kind(sums), generate


def products(
    queries: Any, query_steps: Floats, turn: int, panels: Any, steps: Floats, first: int
) -> Any:
    """`lanes.products` of the queries from this `turn`, with the panel of the `first` row."""
    raise NotImplementedError("Only a kernel calls this.")


@overload(products, jit_options={"forceinline": True, **OPTIONS})
def _compile_products(
    queries: Any, query_steps: Any, turn: Any, panels: Any, steps: Any, first: Any
) -> Any:
    def of_floats(
        queries: Any, query_steps: Any, turn: Any, panels: Any, steps: Any, first: Any
    ) -> Any:
        return lanes.products(queries, turn, panels, first * queries.shape[1], lanes.BYTES // 4)

    def of_integers(
        queries: Any, query_steps: Any, turn: Any, panels: Any, steps: Any, first: Any
    ) -> Any:
        width, last = queries.shape[1], len(queries) - 1
        i, j, k = np.uint64(turn), np.uint64(min(turn + 1, last)), np.uint64(min(turn + 2, last))
        m, n = np.uint64(min(turn + 3, last)), np.uint64(min(turn + 4, last))
        o = np.uint64(min(turn + 5, last))
        a = b = c = d = e = f = lanes.zeros(panels)
        for column in range(np.uint64(width)):
            cells = lanes.load(panels, first * width + np.intp(column) * (lanes.BYTES // 4))
            a = _add_pairs(a, cells, queries[i, column])
            b = _add_pairs(b, cells, queries[j, column])
            c = _add_pairs(c, cells, queries[k, column])
            d = _add_pairs(d, cells, queries[m, column])
            e = _add_pairs(e, cells, queries[n, column])
            f = _add_pairs(f, cells, queries[o, column])
        step = lanes.load(steps, first)
        return (
            _as_floats(a) * step * query_steps[i],
            _as_floats(b) * step * query_steps[j],
            _as_floats(c) * step * query_steps[k],
            _as_floats(d) * step * query_steps[m],
            _as_floats(e) * step * query_steps[n],
            _as_floats(f) * step * query_steps[o],
        )

    return of_integers if queries.dtype == types.int32 else of_floats
