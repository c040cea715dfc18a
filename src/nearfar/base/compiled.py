"""How kernels are compiled, and an exp that the compiler can vectorise.

numba calls libm's exp one value at a time. A polynomial runs eight or more at once.
"""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.extending import intrinsic, overload, register_jitable
from numpy.polynomial import Chebyshev, Polynomial

from nearfar.base.progress import announce_compiling

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nnan", "ninf", "nsz"},  # true division is the quicker
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}

if hasattr(os, "register_at_fork"):
    # A child that is forked while another thread compiles would wait for this lock for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


@cache
def _package_stamp() -> bytes:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


class _OptionalCache(FunctionCache):
    """numba's own cache stops the program if a file is damaged or the disk is full."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # numba watches the kernel's own file alone, and not the helpers that it inlines.
        self._cache_file._source_stamp = self._cache_file._source_stamp, _package_stamp()

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import all that it can compile, which is slow. Compiling still does.
        rtsys.initialize(context)
        if (loaded := self._attempt(self._load_overload, (signature, context))) is None:
            announce_compiling()
        return loaded

    def save_overload(self, *arguments: Any) -> None:
        self._attempt(super().save_overload, arguments)

    def _attempt(self, action: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            return action(*arguments)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()  # so that the index names no bad file, and can be written again
            return None


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function to run without the GIL. It must never see NaN or infinity."""
    compiled = numba.njit(**OPTIONS, **options)(function)
    with suppress(RuntimeError, OSError):  # no folder for the cache: compile in each process
        compiled._cache = _OptionalCache(function)  # where cache=True puts numba's own
    return compiled


def inlined(function: Function, **options: Any) -> Function:
    """Compile a helper into the kernels that call it. From Python, it runs as written."""
    return register_jitable(forceinline=True, **OPTIONS, **options)(function)


def bare_kernel(function: Function) -> Function:
    """A `kernel` that makes no arrays, and so need not count references in its loops."""
    return kernel(function, _nrt=False)


def bare_inlined(function: Function) -> Function:
    """A helper of a `bare_kernel`."""
    return inlined(function, _nrt=False)


def series(
    function: Callable[[Any], Any], domain: list[float], degree: int, dtype: type
) -> tuple[Any, ...]:
    """Coefficients of a near-minimax polynomial, highest power first."""
    fitted = Chebyshev.interpolate(function, degree, domain).convert(kind=Polynomial)
    return tuple(map(dtype, np.pad(fitted.coef, (0, degree + 1 - len(fitted)))[::-1]))


@inlined
def dot(first: Any, second: Any) -> float:
    """For vectors too short to repay a call to BLAS."""
    total = 0.0
    for place in range(len(first)):
        total += first[place] * second[place]
    return total


@inlined
def horner(coefficients: Any, x: Any) -> Any:
    total = coefficients[0] * x + coefficients[1]
    for index in range(2, len(coefficients)):
        total = total * x + coefficients[index]
    return total


@intrinsic
def larger(_: Any, first: Any, second: Any) -> Any:
    """max for two floats of one type, in the form that a loop's maximum can vectorise."""

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        signature = ir.FunctionType(kind, [kind, kind])
        function = builder.module.declare_intrinsic("llvm.maxnum", [kind], signature)
        return builder.call(function, arguments, fastmath=("nnan", "nsz"))

    return first(first, first), generate


@intrinsic
def _halved(_: Any, value: Any, power: Any) -> Any:
    """`value / 2**power` for a whole `power`, by taking it from the exponent's bits."""
    whole, mantissa_bits = (types.int32, 23) if value == types.float32 else (types.int64, 52)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        integer = context.get_value_type(whole)
        exponent = builder.fptosi(arguments[1], context.get_value_type(types.int32))
        shifted = builder.shl(builder.sext(exponent, integer), integer(mantissa_bits))
        bits = builder.sub(builder.bitcast(arguments[0], integer), shifted)
        return builder.bitcast(bits, arguments[0].type)

    return value(value, power), generate


def half_power_series(dtype: type) -> tuple[tuple[Any, ...], Any]:
    """2**-x from -1/2 to 1/2, and the largest power to follow."""
    degree, largest = (5, 60) if dtype is np.float32 else (11, 400)
    return series(lambda t: np.exp2(-t), [-0.5, 0.5], degree, dtype), dtype(largest)


def half_power(x: Any) -> Any:
    """2**-x for x >= 0. Compiled, it has a floor, because subnormals slow matrix products."""
    return np.exp2(-x)


@overload(half_power, jit_options={"forceinline": True, **OPTIONS})
def _compile_half_power(x: Any) -> Any:
    if not isinstance(x, types.Float):
        return None
    coefficients, limit = half_power_series(np.float32 if x == types.float32 else np.float64)

    def implementation(x: Any) -> Any:
        power = x if x < limit else limit
        whole = np.rint(power)
        return _halved(horner(coefficients, power - whole), whole)

    return implementation
