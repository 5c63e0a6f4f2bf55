"""The decorators that compile kernels with Numba.

Kernels are plain functions over arrays. Compiled code checks no bounds, so callers validate first. They also fix dtypes
and layouts, so that each kernel compiles once. With NUMBA_DISABLE_JIT=1 nothing is compiled, and kernels run as Python.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic

from .numba_internals import dispatcher

F = TypeVar("F", bound=Callable[..., object])

DEBUG = bool(vars(numba.config)["DISABLE_JIT"])

_FAST_MATH = {"reassoc", "contract", "nsz"}  # sums may be reordered, but infinities and NaNs keep their meaning
_NO_ALLOCATION: dict[str, object] = {"_nrt": False}


def kernel(function: F) -> F:
    """Compile on first use, with strict floating-point arithmetic. The kernel may allocate and return arrays."""
    return _compile(function)


def no_alloc_kernel(function: F) -> F:
    """A kernel that neither allocates nor returns an array, and so needs no reference counting.

    Its sums may be reordered, so that reductions vectorise.
    """
    return _compile(function, fastmath=_FAST_MATH, **_NO_ALLOCATION)


def subroutine(function: F) -> F:
    """A `no_alloc_kernel` for other kernels to call. It compiles sooner, since it gets no entry point for Python."""
    return _compile(function, fastmath=_FAST_MATH, **_NO_ALLOCATION, no_cpython_wrapper=True)


def force_inline(function: F) -> F:
    """A `subroutine` that LLVM inlines into its callers, since a call would pass seven words for each array."""
    return _compile(function, fastmath=_FAST_MATH, **_NO_ALLOCATION, no_cpython_wrapper=True, forceinline=True)


def inline(function: F) -> F:
    """A function that Numba inlines before it infers types, so that it takes its caller's options."""
    return _compile(function, inline="always")


def gil_kernel(function: F) -> F:
    """A kernel that keeps the global interpreter lock, so that it can call CPython. It allocates no array."""
    return _compile(function, nogil=False, **_NO_ALLOCATION)


def compiled_as(definition: Callable[..., object]) -> Callable[[F], F]:
    """Make kernels use a Numba intrinsic in place of the decorated function, which the debug mode runs instead."""

    def decorate(function: F) -> F:
        if DEBUG:
            return function
        compiled: Any = intrinsic(definition)
        compiled.py_func = function
        return cast(F, compiled)

    return decorate


def _compile(function: F, **options: object) -> F:
    if DEBUG:
        return _interpreted(function)
    return cast(F, dispatcher(function, {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}))


def _interpreted(function: F) -> F:
    """Run as Python, with the arithmetic of compiled code: no warning on overflow, and integer arguments of 64 bits."""

    @wraps(function)
    def run(*arguments: object, **keywords: object) -> object:
        widened = [np.int64(value) if isinstance(value, np.signedinteger) else value for value in arguments]
        with np.errstate(all="ignore"):
            return function(*widened, **keywords)

    return cast(F, run)
