"""The one decorator for compiled kernels.

Kernels are plain functions over arrays. Compiled code checks no bounds: callers validate first, and fix dtypes and
layouts so that each kernel compiles once.
"""

import logging
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import numba
from numba.core import caching, event
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])

_REORDERED = {"reassoc", "contract", "nsz"}
_LEAN: dict[str, Any] = {"fastmath": _REORDERED, "_nrt": False, "no_cfunc_wrapper": True}


class _QuickCache(caching.FunctionCache):
    """Loads a kernel without first importing all of Numba's compiler and SciPy, which is half of a short command.

    Only the hashing of text needs a symbol from those imports, so a kernel holds no dict or set of strings.
    """

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._imported = _imported_sources(function.__module__)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        """Numba notices a change in a kernel's own file. This adds the files that its callees come from."""
        return *super()._index_key(sig, codegen), self._imported


@cache
def _imported_sources(module: str) -> tuple[Any, ...]:
    """A checksum of each file from which a module imports compiled functions by name, and so on."""
    values = vars(sys.modules[module]).values()
    homes = {value.__module__ for value in values if type(value).__module__.startswith("numba.") and callable(value)}
    homes = {home for home in homes if home != module and home.partition(".")[0] == module.partition(".")[0]}
    modules: list[Any] = [sys.modules[home] for home in sorted(homes)]
    return tuple((zlib.crc32(m.__loader__.get_data(m.__file__)), _imported_sources(m.__name__)) for m in modules)


def _decorator(nogil: bool = True, **options: Any) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        compiled: Any = numba.njit(nogil=nogil, error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # neither the package folder nor the user's cache folder can be written
            compiled._cache = _QuickCache(function)
        return compiled

    return decorate


def kernel(function: F) -> F:
    """Compile on first use, with strict floating-point arithmetic."""
    return _decorator()(function)


def no_alloc_kernel(function: F) -> F:
    """Like `kernel`, for code that allocates and returns no array. Its calls count no references."""
    return _decorator(**_LEAN)(function)


def subroutine(function: F) -> F:
    """A lean kernel that only other kernels call. Python must not: it has no entry for Python, so compiles sooner."""
    return _decorator(**_LEAN, no_cpython_wrapper=True)(function)


def force_inline(function: F) -> F:
    """A callee that LLVM pastes into its callers. A call passes seven words for each array, which can cost the most."""
    return _decorator(**_LEAN, no_cpython_wrapper=True, forceinline=True)(function)


def locked_kernel(function: F) -> F:
    """For code that calls into Python's C interface, so keeps the interpreter lock. It allocates no array."""
    return _decorator(nogil=False, _nrt=False, no_cfunc_wrapper=True)(function)


def inline(function: F) -> F:
    """A small callee, pasted into the kernels that call it, which spares a call and its reference counting."""
    return _decorator(inline="always")(function)


class _CompileLog(event.Listener):
    """Logs each kernel that is compiled rather than read from the cache. The command line listens."""

    def on_start(self, event: Any) -> None:
        if (function := event.data["dispatcher"].py_func).__module__.startswith("structmargin."):
            logging.getLogger(__name__).info("compiling %s.%s", function.__module__, function.__name__)

    def on_end(self, event: Any) -> None:
        """Nothing is said when a compilation ends."""


event.register("numba:compile", _CompileLog())
