"""Several floats as one value of a kernel, so that its sums stay in the processor's registers.

The compiler vectorises only innermost loops, which a matrix product has the wrong way round. Here
`Lanes` take the arithmetic operators, with each other and with plain numbers. Any processor runs
them; the width only says what it runs best.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    overload,
    register_model,
    type_callable,
)

from nearfar.base.arrays import row_batches
from nearfar.base.compiled import OPTIONS, half_power, half_power_series, horner, inlined, series

# numba's cache goes by the features that it compiles for, which need not be this processor's.
_FEATURES = getattr(config, "CPU_FEATURES", None)
_FEATURES = codegen.get_host_cpu_features() if _FEATURES is None else _FEATURES
BYTES = 128 if "+avx512f" in _FEATURES else 64  # two registers' worth
ROWS_AT_ONCE = 6  # twelve sums, which fit the sixteen registers of older processors too
_INLINED = {"forceinline": True, **OPTIONS}
_FLAGS = "contract", "nnan", "ninf", "nsz"


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, 8 * BYTES // dtype.bitwidth
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def _widened(context: Any, builder: Any, kind: Lanes, signature: Any, values: Any) -> list[Any]:
    """The arguments, with each plain number repeated in every lane."""
    blank = ir.Constant(context.get_value_type(kind), None)
    first = ir.Constant(ir.VectorType(ir.IntType(32), kind.count), None)

    def repeated(value: Any, given: Any) -> Any:
        number = context.cast(builder, value, given, kind.dtype)
        one = builder.insert_element(blank, number, ir.IntType(32)(0))
        return builder.shuffle_vector(one, blank, first)

    pairs = zip(values, signature.args, strict=True)
    return [value if given == kind else repeated(value, given) for value, given in pairs]


def _lanewise(build: Callable[..., Any], *given: Any) -> Any:
    """What an intrinsic returns, for `build(builder, *vectors)`."""
    kind = next(each for each in given if isinstance(each, Lanes))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return build(builder, *_widened(context, builder, kind, signature, values))

    return kind(*given), generate


def _llvm(builder: Any, name: str, *values: Any, gives: Any = None) -> Any:
    """One of LLVM's functions of a vector. By default it gives the type of its first argument."""
    vector = values[-1].type
    shape = ir.FunctionType(gives or values[0].type, [value.type for value in values])
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, shape, name)
    return builder.call(function, values, fastmath=(*_FLAGS, "reassoc"))


def _define_operator(symbols: tuple[Any, ...], instruction: str) -> None:
    """As an instruction. An overload would be compiled as a function for each pair of types."""

    def typer(a: Any, b: Any) -> Lanes | None:
        return next((each for each in (a, b) if isinstance(each, Lanes)), None)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        both = _widened(context, builder, signature.return_type, signature, values)
        return getattr(builder, instruction)(*both, "", _FLAGS)

    for symbol in symbols:
        type_callable(symbol)(lambda _: typer)
        for pair in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
            lower_builtin(symbol, *pair)(generate)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub,), "fsub")
_define_operator((operator.mul,), "fmul")
_define_operator((operator.truediv,), "fdiv")


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, int]:
    array = signature.args[0]
    start = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
    vector = context.get_value_type(Lanes(array.dtype))
    return builder.bitcast(start, vector.as_pointer()), array.dtype.bitwidth // 8


@intrinsic
def load(_: Any, array: Any, place: Any) -> Any:
    """From this flat place of a contiguous array onwards. No bound is checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, size = _pointer(context, builder, signature, values)
        return builder.load(pointer, align=size, typ=context.get_value_type(Lanes(array.dtype)))

    return (Lanes(array.dtype)(array, types.intp), generate) if array.layout == "C" else None


@intrinsic
def store(_: Any, array: Any, place: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], *_pointer(context, builder, signature, values))

    fits = array.layout == "C" and lanes == Lanes(array.dtype)
    return (types.none(array, types.intp, lanes), generate) if fits else None


@intrinsic
def zeros(_: Any, array: Any) -> Any:
    """Of the array's type."""
    kind = Lanes(array.dtype)
    return kind(array), lambda context, *_: ir.Constant(context.get_value_type(kind), None)


@intrinsic
def if_below(_: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    def build(builder: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b, flags=_FLAGS), c, d, flags=_FLAGS)

    return _lanewise(build, value, limit, then, otherwise)


@intrinsic
def at_most(_: Any, lanes: Any, limit: Any) -> Any:
    """A bit for each lane, from the lowest: whether it is at most the limit."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        both = _widened(context, builder, lanes, signature, values)
        bits = builder.bitcast(builder.fcmp_ordered("<=", *both), ir.IntType(lanes.count))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(lanes, limit), generate


@intrinsic
def root(_: Any, lanes: Any) -> Any:
    return _lanewise(lambda builder, x: _llvm(builder, "sqrt", x), lanes)


@intrinsic
def magnitude(_: Any, lanes: Any) -> Any:
    return _lanewise(lambda builder, x: _llvm(builder, "fabs", x), lanes)


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return _llvm(builder, "vector.reduce.fadd", values[0].type.element(0), values[0])

    return lanes.dtype(lanes), generate


@intrinsic
def largest(_: Any, lanes: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return _llvm(builder, "vector.reduce.fmax", values[0], gives=values[0].type.element)

    return lanes.dtype(lanes), generate


@intrinsic
def _halved(_: Any, value: Any, shifted_power: Any) -> Any:
    """`value / 2**power`, where the power is in the last bits of `shifted_power`."""
    whole = ir.VectorType(ir.IntType(value.dtype.bitwidth), value.count)
    places = ir.Constant(whole, np.finfo(str(value.dtype)).nmant)

    def build(builder: Any, x: Any, power: Any) -> Any:
        exponent = builder.shl(builder.bitcast(power, whole), places)
        return builder.bitcast(builder.sub(builder.bitcast(x, whole), exponent), x.type)

    return _lanewise(build, value, shifted_power)


@inlined
def _polynomial(coefficients: Any, x: Any) -> Any:
    """Of an odd degree, as two chains of half the length, which run side by side."""
    square = x * x
    odd = coefficients[0] * square + coefficients[2]
    even = coefficients[1] * square + coefficients[3]
    for index in range(4, len(coefficients), 2):
        odd, even = odd * square + coefficients[index], even * square + coefficients[index + 1]
    return odd * x + even


@overload(half_power, jit_options=_INLINED)
def _compile_half_power(x: Any) -> Any:
    if not isinstance(x, Lanes):
        return None
    dtype = np.dtype(str(x.dtype)).type
    coefficients, limit = half_power_series(dtype)
    shift = 1.5 * 2.0 ** np.finfo(dtype).nmant  # adding it rounds to a whole number

    def implementation(x: Any) -> Any:
        power = if_below(x, limit, x, limit)
        shifted = power + shift
        return _halved(_polynomial(coefficients, power - (shifted - shift)), shifted)

    return implementation


def half_power_above(x: Any, least: Any) -> Any:
    """`half_power` of Lanes that may be negative, down to `least`, in the fewest operations."""
    return np.exp2(-np.maximum(x, least))


@overload(half_power_above, jit_options=_INLINED)
def _compile_half_power_above(x: Any, least: Any) -> Any:
    dtype = np.dtype(str(x.dtype)).type
    coefficients, limit = half_power_series(dtype)
    shift = 1.5 * 2.0 ** np.finfo(dtype).nmant

    def implementation(x: Any, least: Any) -> Any:
        power = if_below(x, limit, x, limit)
        power = if_below(least, power, power, least)
        shifted = power + shift
        return _halved(horner(coefficients, power - (shifted - shift)), shifted)

    return implementation


@overload(np.log1p, jit_options=_INLINED)
def _compile_log1p(x: Any) -> Any:
    """For x from 0 to 2**127."""
    if not isinstance(x, Lanes):
        return None
    dtype = np.dtype(str(x.dtype)).type
    coefficients = series(
        lambda t: np.log1p(t) / t, [0, 1], 7 if dtype is np.float32 else 17, dtype
    )

    def implementation(x: Any) -> Any:
        rest, halvings = 1 + x, 0 * x
        for count in 64, 32, 16, 8, 4, 2, 1:
            halvings += if_below(rest, 2.0**count, 0, count)
            rest = if_below(rest, 2.0**count, rest, rest * 0.5**count)
        part = if_below(0, halvings, rest - 1, x)
        return part * _polynomial(coefficients, part) + np.log(2) * halvings

    return implementation


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Any:
    """An array whose Lanes do not straddle the lines of the cache."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def padded(rows: Any, whole_rows: bool, whole_columns: bool) -> Any:
    """An aligned copy, filled up with zeros to a multiple of a Lanes' width."""
    count, wanted = BYTES // rows.itemsize, (whole_rows, whole_columns)
    shape = [size + whole * (-size % count) for size, whole in zip(rows.shape, wanted, strict=True)]
    copy = aligned_zeros(tuple(shape), rows.dtype)
    copy[: len(rows), : rows.shape[1]] = rows
    return copy


def into_panels(rows: Any) -> Any:
    """Transpose each run of a Lanes' worth of rows, in the rows' own memory."""
    count, width = BYTES // rows.itemsize, rows.shape[1]
    flat = rows.reshape(len(rows) // count, count * width)
    panels = flat.reshape(len(flat), width, count)
    for batch in row_batches(flat):
        panels[batch] = flat.reshape(len(flat), count, width)[batch].transpose(0, 2, 1).copy()
    return panels


@inlined
def products(left: Any, first: int, right: Any, place: int, stride: int) -> Any:
    """`ROWS_AT_ONCE` rows of `left`, from the `first`, times a matrix that is one Lanes wide.

    Its lines lie `stride` apart in `right`, from this flat `place`. The last row of `left` stands
    in for any past it.
    """
    last = len(left) - 1
    rows = _below(first, last), _below(first + 1, last), _below(first + 2, last)
    more = _below(first + 3, last), _below(first + 4, last), _below(first + 5, last)
    a = b = c = d = e = f = zeros(right)
    for n in range(np.uint64(left.shape[1])):
        lanes = load(right, place + np.intp(n) * stride)
        a += lanes * left[rows[0], n]
        b += lanes * left[rows[1], n]
        c += lanes * left[rows[2], n]
        d += lanes * left[more[0], n]
        e += lanes * left[more[1], n]
        f += lanes * left[more[2], n]
    return a, b, c, d, e, f


@inlined
def multiply(left: Any, right: Any, out: Any, keep: bool) -> None:
    """Write `left @ right` to `out`, or add it to what we `keep`. Both are one Lanes wide.

    `out` has room for a multiple of `ROWS_AT_ONCE` rows, and any past those of `left` get nonsense.
    """
    width = BYTES // out.itemsize
    for i in range(0, len(left), ROWS_AT_ONCE):
        for row, lanes in enumerate(products(left, i, right, 0, width)):
            place = (i + row) * width
            store(out, place, lanes + load(out, place) if keep else lanes)


@inlined
def _below(row: int, last: int) -> Any:
    return np.uint64(min(row, last))  # unsigned, which spares numba its check for negative places
