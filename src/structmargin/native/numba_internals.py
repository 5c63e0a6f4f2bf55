"""All uses of Numba's private interfaces: a cache that is keyed by content, and a shorter way through LLVM.

Numba's own cache is keyed by file times and the processor's name, does not notice a change in a callee's file, and
imports the whole compiler before it loads anything. It has no public hook that changes those things. The public
`pipeline_class` is the way in for the rest. The shorter way is taken only on the release that it was written for.
"""

import hashlib
import logging
import pickle
import platform
import sys
import types
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, cached_property
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import codegen, compiler, serialize, sigutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import nrtdynmod, rtsys

from . import cache as disk
from .targets import loadable_targets

_SHORT_WAY_RELEASE = (0, 68)

_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT", "DEBUG_NRT", "USING_SVML")


def dispatcher(function: Callable[..., object], options: dict[str, object]) -> Callable[..., object]:
    """Like `numba.njit(**options)(function)`. It also takes the options `_nrt` and `no_cpython_wrapper`."""
    pipeline = _Pipeline if numba.version_info.short == _SHORT_WAY_RELEASE else compiler.Compiler
    compiled: Any = numba.njit(pipeline_class=pipeline, **options)(function)
    compiled.__class__ = _Subroutine if options.get("no_cpython_wrapper") else _Kernel
    return compiled


# The cache.


class _Kernel(CPUDispatcher):
    """A function that Python can call, and whose code is kept on disk."""

    def compile(self, sig: object) -> object:
        arguments = tuple(sigutils.normalize_signature(sig)[0])
        with global_compiler_lock, ExitStack() as held:
            if arguments in self.overloads:
                return super().compile(sig)
            try:
                key = self._key(arguments)
            except OSError:  # The source is not installed, as in a frozen program, so there is nothing to key on.
                return super().compile(sig)
            targets = loadable_targets(*self.targetctx.codegen().magic_tuple()[1:])
            _start_runtime(self.targetctx, targets)
            if not self._load(key, targets):
                logging.getLogger(__package__).info("compiling %s", key.kernel)
                held.enter_context(disk.compiling(key, targets[0]))
                if not self._load(key, targets):  # Another process may have compiled it during the wait.
                    super().compile(sig)
                    self._save(key, targets[0], self.overloads[arguments])
            return self.overloads[arguments].entry_point

    def _key(self, arguments: tuple[object, ...]) -> disk.Key:
        module = self.py_func.__module__
        settings = [getattr(numba.config, name, None) for name in _SETTINGS]
        variant = _digest(self.py_func.__code__.co_firstlineno, list(map(str, arguments)), settings, _toolchain())
        return disk.Key(
            f"{module.removeprefix('structmargin.')}.{self.py_func.__name__}", _source_digest(module), variant
        )

    def _load(self, key: disk.Key, targets: list[str]) -> bool:
        """This imports no compiler, which only hashing text needs. So a kernel may hold no set or dict of strings."""
        for content in disk.read(key, targets):
            with suppress(Exception):
                result = compiler.CompileResult._rebuild(self.targetctx, *pickle.loads(content))
                self.targetctx.insert_user_function(result.entry_point, result.fndesc, [result.library])
                self.add_overload(result)
                self._cache_hits[result.signature.args] += 1
                return True
        return False

    def _save(self, key: disk.Key, target: str, result: compiler.CompileResult) -> None:
        if not result.library.has_dynamic_globals:  # Those are addresses in this process.
            disk.write(key, target, serialize.dumps(result._replace(type_annotation="")._reduce()))


def _start_runtime(context: Any, targets: list[str]) -> None:
    """Start Numba's reference counting from cached code. Compiling it in every process takes 20 MB of LLVM."""
    if rtsys._init:
        return
    settings = [getattr(numba.config, name, None) for name in _SETTINGS]
    key = disk.Key("native.runtime", "numba", _digest(settings, _toolchain()))

    def cached(context: Any) -> object:
        for content in disk.read(key, targets):
            with suppress(Exception):
                return context.codegen().unserialize_library(pickle.loads(content))
        module, library = nrtdynmod.create_nrt_module(context)
        library.enable_object_caching()
        library.add_ir_module(module)
        library.finalize()
        disk.write(key, targets[0], pickle.dumps(library.serialize_using_object_code()))
        return library

    original, nrtdynmod.compile_nrt_functions = nrtdynmod.compile_nrt_functions, cached
    try:
        rtsys.initialize(context)
    finally:
        nrtdynmod.compile_nrt_functions = original


class _Subroutine(CPUDispatcher):
    """A function that only kernels call, and whose code is part of theirs.

    It has no entry point for Python. A call from Python would crash, so it goes to a copy that has one.
    """

    def __call__(self, *arguments: object, **keywords: object) -> object:
        return self._with_entry_point(*arguments, **keywords)

    @cached_property
    def _with_entry_point(self) -> Callable[..., object]:
        return numba.njit(nogil=True, error_model="numpy", fastmath=self.targetoptions["fastmath"])(self.py_func)


@cache
def _toolchain() -> tuple[object, ...]:
    python = sys.implementation.cache_tag, getattr(sys, "abiflags", "")
    versions = numba.__version__, llvmlite.__version__, np.__version__.partition(".")[0]
    return (
        *python,
        *versions,
        sys.platform,
        platform.machine(),
        _file_digest(__name__),
        _file_digest(f"{__package__}.jit"),
    )


@cache
def _source_digest(module: str) -> str:
    """A digest of a module's file and of what its kernels can use from other files.

    That is what it imports by name: numbers, the fields of named tuples, and other compiled functions, recursively.
    """
    used: list[object] = []
    for name, value in sorted(vars(sys.modules[module]).items()):
        if isinstance(value, int | float | np.number):
            used.append((name, value))
        elif isinstance(value, type) and issubclass(value, tuple):
            used.append((name, getattr(value, "_fields", ())))
        elif isinstance(function := getattr(value, "py_func", None), types.FunctionType):
            homes = {function.__module__, getattr(value, "_defn", function).__module__} - {
                module
            }  # `_defn`: an intrinsic
            used.extend(map(_source_digest, sorted(homes)))
    return _digest(_file_digest(module), used)


def _file_digest(module: str) -> str:
    loaded: Any = sys.modules[module]
    return hashlib.sha256(loaded.__loader__.get_data(loaded.__file__)).hexdigest()


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


# The way through LLVM.


class _Pipeline(compiler.Compiler):
    """Numba's own passes, with another library for the functions that are always inlined."""

    def define_pipelines(self) -> list[object]:
        state = self.state
        if state.flags.forceinline:
            state.library = _InlinedLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        return super().define_pipelines()


class _InlinedLibrary(codegen.JITCodeLibrary):
    """The code of a function that is never run on its own, so that no machine code need be made for it.

    Its optimisation must stay: without that, compiling is a tenth quicker, but training a tenth slower.
    """

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @property
    def codegen(self) -> object:
        """Numba uses this only to tell the machine code where its Python environment is."""
        return types.SimpleNamespace(set_env=lambda name, environment: None)
