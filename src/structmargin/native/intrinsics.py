"""The LLVM code of the operations that `simd.py` defines and documents.

Each public function is a Numba intrinsic: it takes the types of the arguments, and returns the signature and a function
that emits the code. The instructions are generic, so each processor runs them at its own width, with the same result.
"""

import math
import operator
from collections.abc import Callable, Sequence

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Signature
from numba.extending import lower_builtin, models, register_model, type_callable

# The lanes in a vector of each dtype.
WIDTHS = {"float64": 8, "float32": 8, "uint64": 8, "int32": 16, "int16": 16, "uint8": 16}
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


class VectorType(types.Type):
    """Numba's type for a SIMD vector."""

    def __init__(self, dtype: types.Number) -> None:
        self.dtype, self.width = dtype, WIDTHS[dtype.name]
        super().__init__(name=f"structmargin.Vector[{dtype}]")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, vector: VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(manager[vector.dtype].get_value_type(), vector.width))


class _Call:
    """One use of an intrinsic in a kernel: its arguments as LLVM values, and the means to emit instructions."""

    def __init__(
        self, context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> None:
        self.context, self.builder, self.signature, self.arguments = context, builder, signature, arguments
        self.result_type = context.get_value_type(signature.return_type)

    def address(self, target: ir.Type, n_items: int) -> ir.Value:
        """A pointer to `n_items` items, where the first two arguments are an array and a flat index."""
        array = self.context.make_array(self.signature.args[0])(self.context, self.builder, self.arguments[0])
        index = self.arguments[1]
        for offset in (0, n_items - 1) if self.context.enable_boundscheck and n_items else ():
            cgutils.do_boundscheck(self.context, self.builder, self.builder.add(index, _INT64(offset)), array.nitems)
        return self.builder.bitcast(self.builder.gep(array.data, [index]), target.as_pointer())

    def shuffle(self, first: ir.Value, second: ir.Value, order: Sequence[int]) -> ir.Value:
        return self.builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, len(order)), list(order)))

    def greater(self, first: ir.Value, second: ir.Value) -> ir.Value:
        is_real = isinstance(first.type.element, ir.DoubleType)
        return (self.builder.fcmp_ordered if is_real else self.builder.icmp_signed)(">", first, second)

    def maximum(self, first: ir.Value, second: ir.Value) -> ir.Value:
        return self.builder.select(self.greater(first, second), first, second)

    def binary(self, name: str, first: ir.Value, second: ir.Value, fastmath: Sequence[str] = ()) -> ir.Value:
        """Call one of LLVM's own functions of two vectors."""
        kind = ir.FunctionType(first.type, [first.type, first.type])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, [first, second], fastmath=fastmath)


_Definition = tuple[Signature, Callable[[BaseContext, ir.IRBuilder, Signature, Sequence[ir.Value]], ir.Value]]


def _define(signature: Signature, emit: Callable[[_Call], ir.Value]) -> _Definition:
    return signature, lambda *parts: emit(_Call(*parts))


def simd_width(_: object, array: types.Array) -> _Definition:
    return _define(types.intp(array), lambda call: call.result_type(WIDTHS[array.dtype.name]))


def minus_infinity(_: object, array: types.Array) -> _Definition:
    value = -math.inf if array.dtype == types.float64 else array.dtype.minval
    return _define(array.dtype(array), lambda call: call.result_type(value))


def prefetch(_: object, array: types.Array, index: types.Integer) -> _Definition:
    def emit(call: _Call) -> None:
        address = call.address(ir.IntType(8), 0)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = call.builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        call.builder.call(function, [address, _INT32(0), _INT32(2), _INT32(1)])  # to read, into level 2, as data

    return _define(types.void(array, types.int64), emit)


def load(_: object, array: types.Array, index: types.Integer) -> _Definition:
    vector = VectorType(array.dtype)
    signature = vector(array, types.int64)
    return _define(signature, lambda call: call.builder.load(call.address(call.result_type, vector.width), align=1))


def load_word(_: object, data: types.Array, index: types.Integer) -> _Definition:
    return _define(types.uint64(data, types.int64), lambda call: call.builder.load(call.address(_INT64, 8), align=1))


def store(_: object, array: types.Array, index: types.Integer, vector: VectorType) -> _Definition:
    def emit(call: _Call) -> None:
        call.builder.store(call.arguments[2], call.address(call.arguments[2].type, vector.width), align=1)

    return _define(types.void(array, types.int64, VectorType(array.dtype)), emit)


def store_maximum(_: object, array: types.Array, index: types.Integer, vector: VectorType) -> _Definition:
    """LLVM would turn `store(maximum(vector, load(...)))` into a masked store, which is many times slower on AMD."""

    def emit(call: _Call) -> None:
        address = call.address(call.arguments[2].type, vector.width)
        held = call.builder.load(address, align=1)
        larger = call.binary(f"llvm.maxnum.v{vector.width}f64", call.arguments[2], held, fastmath=("nnan", "nsz"))
        call.builder.store(larger, address, align=1)

    return _define(types.void(array, types.int64, VectorType(types.float64)), emit)


def store_greater_mask(
    _: object, data: types.Array, index: types.Integer, first: VectorType, second: VectorType
) -> _Definition:
    def emit(call: _Call) -> None:
        mask = call.builder.bitcast(call.greater(*call.arguments[2:]), ir.IntType(first.width))
        call.builder.store(mask, call.address(mask.type, first.width // 8), align=1)

    return _define(types.void(data, types.int64, first, first), emit)


def broadcast(_: object, array: types.Array, value: types.Number) -> _Definition:
    def emit(call: _Call) -> ir.Value:
        number = call.context.cast(call.builder, call.arguments[1], value, array.dtype)
        vector = call.builder.insert_element(call.result_type(None), number, _INT32(0))
        return call.shuffle(vector, vector, [0] * call.result_type.count)

    return _define(VectorType(array.dtype)(array, value), emit)


def broadcast_last(_: object, vector: VectorType) -> _Definition:
    order = [vector.width - 1] * vector.width
    return _define(vector(vector), lambda call: call.shuffle(call.arguments[0], call.arguments[0], order))


def last_lane(_: object, vector: VectorType) -> _Definition:
    lane = _INT32(vector.width - 1)
    return _define(vector.dtype(vector), lambda call: call.builder.extract_element(call.arguments[0], lane))


def times_lane_index(_: object, vector: VectorType) -> _Definition:
    def emit(call: _Call) -> ir.Value:
        multiply = call.builder.fmul if vector.dtype == types.float64 else call.builder.mul
        return multiply(call.arguments[0], call.result_type(list(range(vector.width))))

    return _define(vector(vector), emit)


def shift_in(_: object, before: VectorType, vector: VectorType) -> _Definition:
    order = range(vector.width - 1, 2 * vector.width - 1)
    return _define(vector(vector, vector), lambda call: call.shuffle(call.arguments[0], call.arguments[1], order))


def maximum(_: object, first: VectorType, second: VectorType) -> _Definition:
    return _define(first(first, first), lambda call: call.maximum(*call.arguments))


def running_maximum(_: object, vector: VectorType) -> _Definition:
    """A prefix scan. In groups of 2, 4, 8 and 16 lanes, the upper half is compared with the end of the lower half."""

    def emit(call: _Call) -> ir.Value:
        result = call.arguments[0]
        for half in (1, 2, 4, 8)[: vector.width.bit_length() - 1]:
            order = [k // half * half - 1 if k & half else k for k in range(vector.width)]
            result = call.maximum(result, call.shuffle(result, result, order))
        return result

    return _define(vector(vector), emit)


def nonzero_mask(_: object, vector: VectorType) -> _Definition:
    def emit(call: _Call) -> ir.Value:
        flags = call.builder.icmp_unsigned("!=", call.arguments[0], call.arguments[0].type(None))
        return call.builder.zext(call.builder.bitcast(flags, ir.IntType(vector.width)), _INT64)

    return _define(types.uint64(vector), emit)


def trailing_zeros(_: object, word: types.Integer) -> _Definition:
    return _define(types.uint64(types.uint64), lambda call: call.builder.cttz(call.arguments[0], ir.IntType(1)(1)))


def _define_operator(symbol: Callable[..., object], instructions: dict[str, str]) -> None:
    """Let an operator join two vectors of one type, given the LLVM instruction or function for each dtype."""

    def result_type(first: types.Type, second: types.Type) -> types.Type | None:
        return first if isinstance(first, VectorType) and first == second and first.dtype.name in instructions else None

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        name = instructions[signature.return_type.dtype.name]
        if name.startswith("llvm."):
            return _Call(context, builder, signature, arguments).binary(name, *arguments)
        return getattr(builder, name)(*arguments)

    type_callable(symbol)(lambda _: result_type)
    lower_builtin(symbol, VectorType, VectorType)(emit)


_define_operator(operator.add, {"float64": "fadd", "float32": "fadd", "int32": "add", "int16": "llvm.sadd.sat.v16i16"})
_define_operator(operator.sub, {"float64": "fsub", "int16": "llvm.ssub.sat.v16i16"})
_define_operator(operator.mul, {"float64": "fmul", "float32": "fmul"})
_define_operator(operator.and_, {"uint64": "and_"})
_define_operator(operator.or_, {"uint64": "or_"})
_define_operator(operator.xor, {"uint64": "xor"})
