"""The decorators that compile kernels with Numba.

Kernels are plain functions over arrays. Compiled code checks no bounds, so callers validate first. They also fix dtypes
and layouts, so that each kernel compiles once. With NUMBA_DISABLE_JIT=1 nothing is compiled, and kernels run as Python.
"""

import logging
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, wraps
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, event
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., object])

DEBUG = bool(vars(numba.config)["DISABLE_JIT"])

_FAST_MATH = {"reassoc", "contract", "nsz"}  # sums may be reordered, but infinities and NaNs keep their meaning
_NO_ALLOCATION = {"_nrt": False, "no_cfunc_wrapper": True}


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


def _compile(function: F, nogil: bool = True, **options: Any) -> F:
    if DEBUG:
        return _interpreted(function)
    compiled: Any = numba.njit(nogil=nogil, error_model="numpy", **options)(function)
    if options.get("no_cpython_wrapper"):
        compiled.__class__ = _Subroutine
    with suppress(RuntimeError):  # neither the package folder nor the user's cache folder can be written
        compiled._cache = _QuickCache(function)
    return compiled


def _interpreted(function: F) -> F:
    """Run as Python, with the arithmetic of compiled code: no warning on overflow, and integer arguments of 64 bits."""

    @wraps(function)
    def run(*arguments: object, **keywords: object) -> object:
        widened = [np.int64(value) if isinstance(value, np.signedinteger) else value for value in arguments]
        with np.errstate(all="ignore"):
            return function(*widened, **keywords)

    return cast(F, run)


class _Subroutine(CPUDispatcher):
    """A function with no entry point for Python. A call from Python would crash, so it goes to a copy that has one."""

    def __call__(self, *arguments: object, **keywords: object) -> object:
        return self._with_entry_point(*arguments, **keywords)

    @cached_property
    def _with_entry_point(self) -> Callable[..., object]:
        return numba.njit(nogil=True, error_model="numpy", fastmath=_FAST_MATH)(self.py_func)


class _QuickCache(caching.FunctionCache):
    """Loads a kernel without first importing all of Numba's compiler and SciPy, which is half of a short command.

    Only the hashing of text needs a symbol from those imports, so a kernel must hold no dict or set of strings.
    """

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        self._imported = _imported_sources(function.__module__)

    def load_overload(self, sig: object, target_context: object) -> object:
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # the file is damaged, or names a type that no longer exists
            with suppress(OSError):
                self.flush()
            return None

    def _index_key(self, sig: object, codegen: object) -> tuple[object, ...]:
        """Numba notices a change in a kernel's own file. This adds the files of the functions that it calls."""
        return *super()._index_key(sig, codegen), self._imported


@cache
def _imported_sources(module: str) -> tuple[object, ...]:
    """A checksum of each file from which a module imports compiled functions by name, recursively."""
    values = vars(sys.modules[module]).values()
    homes = {value.__module__ for value in values if type(value).__module__.startswith(("numba.", __name__))}
    homes = {home for home in homes if home != module and home.partition(".")[0] == module.partition(".")[0]}
    modules: list[Any] = [sys.modules[home] for home in sorted(homes)]
    return tuple((zlib.crc32(m.__loader__.get_data(m.__file__)), _imported_sources(m.__name__)) for m in modules)


class _CompileLog(event.Listener):
    """Logs each kernel that is compiled rather than read from the cache, so that the command line can say so."""

    def on_start(self, event: event.Event) -> None:
        if (function := event.data["dispatcher"].py_func).__module__.startswith("structmargin."):
            logging.getLogger(__name__).info("compiling %s.%s", function.__module__, function.__name__)

    def on_end(self, event: event.Event) -> None:
        """Nothing is logged when a compilation ends."""


event.register("numba:compile", _CompileLog())
