"""All uses of Numba's private interfaces: a cache that is keyed by content, and a shorter way through the compiler.

Numba's own cache is keyed by file times and the processor's name, does not notice a change in a callee's file, and
imports the whole compiler before it loads anything. It has no public hook that changes those things. The public
`pipeline_class` is the way in for the rest. The shorter way is taken only on the release that it was written for.
"""

import hashlib
import logging
import operator
import pickle
import platform
import sys
import types
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, cached_property, partial
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core import cgutils, codegen, compiler, ir, lowering, serialize, sigutils, typed_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import register_pass
from numba.core.registry import CPUDispatcher
from numba.core.runtime import nrtdynmod, rtsys

from . import cache as disk
from .garbage import collection_paused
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
                    with collection_paused():  # The compiler makes millions of objects, and little garbage.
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
                _shelve_bitcode(result.library)
                self.targetctx.insert_user_function(result.entry_point, result.fndesc, [result.library])
                self.add_overload(result)
                self._cache_hits[result.signature.args] += 1
                return True
        return False

    def _save(self, key: disk.Key, target: str, result: compiler.CompileResult) -> None:
        if not result.library.has_dynamic_globals:  # Those are addresses in this process.
            disk.write(key, target, serialize.dumps(result._replace(type_annotation="")._reduce()))


def _shelve_bitcode(library: Any) -> None:
    """A loaded kernel's LLVM module is needed only to compile its callers, and takes far less memory as bytes."""
    if numba.version_info.short == _SHORT_WAY_RELEASE:
        library._get_module_for_linking = cache(partial(llvm.parse_bitcode, library._shared_module.as_bitcode()))
        library._shared_module = None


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
            definition = getattr(value, "_defn", function)  # An intrinsic has its own.
            homes = {function.__module__, definition.__module__} - {module}
            used.extend(map(_source_digest, sorted(homes)))
    return _digest(_file_digest(module), used)


def _file_digest(module: str) -> str:
    loaded: Any = sys.modules[module]
    return hashlib.sha256(loaded.__loader__.get_data(loaded.__file__)).hexdigest()


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


# The shorter way through the compiler. It takes about two thirds of the time of Numba's own.


class _Pipeline(compiler.Compiler):
    """Numba's own passes, with the lowering and the libraries below."""

    def define_pipelines(self) -> list[object]:
        state = self.state
        kind = _CalleeLibrary if state.flags.no_cpython_wrapper else _KernelLibrary
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        pipeline.passes = [
            (_LoweringPass if step is typed_passes.NativeLowering else step, name)
            for step, name in pipeline.passes
            if state.flags.nrt or step is not typed_passes.NopythonRewrites  # That fuses expressions which allocate.
        ]
        pipeline.finalize()
        return [pipeline]


class _Lowering(lowering.Lower):
    """Short cuts for the commonest statements: arithmetic on numbers, and reading or writing one item of an array.

    Numba's general code types each operation again, and copies an array's description to the stack at each access.
    """

    def lower_binop(self, result: object, expression: ir.Expr, operation: object) -> object:
        signature = self.fndesc.calltypes[expression]
        if operation in (operator.pow, operator.ipow) or not all(map(_is_number, signature.args)):
            return super().lower_binop(result, expression, operation)
        operands = list(map(self._load_as, (expression.lhs, expression.rhs), signature.args))
        value = self.context.get_function(operation, signature)(self.builder, operands)
        return self.context.cast(self.builder, value, signature.return_type, result)

    def lower_getitem(
        self, result: object, expression: ir.Expr, array: ir.Var, index: ir.Var, signature: Any
    ) -> object:
        if (address := self._address(array, index, signature)) is None:
            return super().lower_getitem(result, expression, array, index, signature)
        return self.context.cast(self.builder, self.builder.load(address), signature.return_type, result)

    def lower_setitem(self, array: ir.Var, index: ir.Var, value: ir.Var, signature: Any) -> None:
        if not _is_number(signature.args[2]) or (address := self._address(array, index, signature)) is None:
            super().lower_setitem(array, index, value, signature)
        else:
            item = self._load_as(value, signature.args[2])
            self.builder.store(
                self.context.cast(self.builder, item, signature.args[2], signature.args[0].dtype), address
            )

    def _address(self, array: ir.Var, index: ir.Var, signature: Any) -> object:
        """The address of one number in a C-contiguous array, or None for any other access and if bounds are checked."""
        kind, index_kind = self.typeof(array.name), signature.args[1]
        kinds = list(index_kind) if isinstance(index_kind, numba.types.BaseTuple) else [index_kind]
        is_plain = type(kind) is numba.types.Array and kind.layout == "C" and kind.aligned and _is_number(kind.dtype)
        if not is_plain or self.context.enable_boundscheck or len(kinds) != kind.ndim:
            return None
        if not all(isinstance(each, numba.types.Integer) for each in kinds):
            return None
        builder, model, fields = self.builder, self.context.data_model_manager[kind], self.loadvar(array.name)
        data, shape = model.get(builder, fields, "data"), model.get(builder, fields, "shape")
        shape, given = cgutils.unpack_tuple(builder, shape), self._load_as(index, index_kind)
        indices = cgutils.unpack_tuple(builder, given) if isinstance(index_kind, numba.types.BaseTuple) else [given]
        for axis, each in enumerate(kinds):
            indices[axis] = place = self.context.cast(builder, indices[axis], each, numba.intp)
            if each.signed:  # A negative index counts from the end.
                indices[axis] = builder.select(
                    cgutils.is_neg_int(builder, place), builder.add(place, shape[axis]), place
                )
        return cgutils.get_item_pointer2(self.context, builder, data, shape, (), "C", indices)

    def _load_as(self, variable: ir.Var, kind: object) -> object:
        return self.context.cast(self.builder, self.loadvar(variable.name), self.typeof(variable.name), kind)


def _is_number(kind: object) -> bool:
    return isinstance(kind, numba.types.Integer | numba.types.Float)


@register_pass(mutates_CFG=True, analysis_only=False)
class _LoweringPass(typed_passes.NativeLowering):
    _name = "structmargin_lowering"
    lowering_class = _Lowering


class _KernelLibrary(codegen.JITCodeLibrary):
    """The code of a kernel. It is optimised once where Numba would do so three times, and its entry point hardly."""

    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout
        if module.name == "wrapper":  # The entry point only unpacks the arguments, yet it is often the larger part.
            self._tidy(module)
            for function in module.functions:
                if function.name.startswith("_ZN7cpython"):
                    function.add_function_attribute("noinline")
                    function.add_function_attribute("optnone")
        else:
            self._simplify(module)

    def _optimize_final_module(self) -> None:
        if any(function.name == "NRT_decref" for function in self._final_module.functions):
            super()._optimize_final_module()  # Numba's passes take the counting of references out of inner loops.
        else:
            builder = self._builder()
            builder.getModulePassManager().run(self._final_module, builder)

    def _tidy(self, module: llvm.ModuleRef) -> None:
        passes = llvm.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_global_dead_code_eliminate_pass()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._builder())

    def _simplify(self, module: llvm.ModuleRef) -> None:
        """All of LLVM's optimisations within a function, but for vectorising."""
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _builder(self) -> llvm.PassBuilder:
        options = llvm.create_pipeline_tuning_options(speed_level=int(numba.config.OPT))
        options.loop_vectorization = bool(numba.config.LOOP_VECTORIZE)
        options.slp_vectorization = bool(numba.config.SLP_VECTORIZE)
        options.loop_unrolling = False  # `_simplify` has unrolled the loops of fixed length. The others gain nothing.
        return llvm.create_pass_builder(self._codegen._tm, options)


class _CalleeLibrary(_KernelLibrary):
    """The code of a function that is only ever part of its callers' code, so that no machine code need be made for it.

    It is simplified here, since LLVM gives up on some optimisations once the loops are part of a large function.
    """

    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        self._tidy(self._final_module)
        self._simplify(self._final_module)

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @property
    def codegen(self) -> object:
        """Numba uses this only to tell the machine code where its Python environment is."""
        return types.SimpleNamespace(set_env=lambda name, environment: None)
