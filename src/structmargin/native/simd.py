"""Eight doubles, eight words of bits, or sixteen 16-bit integers, as one value in compiled code.

They serve loops that LLVM does not vectorise by itself, such as the running maximum along an alignment table's row.
These operations are generic LLVM vector instructions, so each processor runs them at its own width, with the same
result. Integers saturate, so that the lowest can stand for −∞.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

intrinsic: Any = extending.intrinsic  # its annotations would have callers pass the typing context

WIDEST = 16
_COUNTS = {types.float64: 8, types.uint64: 8, types.int16: WIDEST}


def aligned_array(shape: int | tuple[int, ...], dtype: Any = np.float64, make: Any = np.empty) -> np.ndarray:
    """An array of 8-byte items that starts on a cache line, since a store across two stalls the load that follows."""
    size = int(np.prod(shape))
    items = make(size + 8, dtype)
    return items[-items.ctypes.data // 8 % 8 :][:size].reshape(shape)


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"structmargin.Lanes[{dtype}]")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager[lanes.dtype].get_value_type(), _COUNTS[lanes.dtype]))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, count: int, kind: Any) -> Any:
    """Where `count` items start, given a contiguous array and a flat index as the first two arguments."""
    array, index = context.make_array(signature.args[0])(context, builder, arguments[0]), arguments[1]
    if context.enable_boundscheck:
        for offset in (0, count - 1):
            cgutils.do_boundscheck(context, builder, builder.add(index, index.type(offset)), array.nitems)
    return builder.bitcast(builder.gep(array.data, [index]), kind.as_pointer())


def _is_real(lanes: Any) -> bool:
    return isinstance(lanes.type.element, ir.DoubleType)


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order))


def _greater(builder: Any, first: Any, second: Any) -> Any:
    return (builder.fcmp_ordered if _is_real(first) else builder.icmp_signed)(">", first, second)


def _maximum(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(_greater(builder, first, second), first, second)


@intrinsic
def simd_width(_: Any, array: Any) -> Any:
    """How many of an array's numbers make one value."""
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, _COUNTS[array.dtype])


@intrinsic
def minus_infinity(_: Any, array: Any) -> Any:
    """What stands for −∞ in an array."""
    value = -math.inf if array.dtype == types.float64 else array.dtype.minval
    return array.dtype(array), lambda context, *_: context.get_constant(array.dtype, value)


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line of `array.flat[index]` without waiting for it. Any index is safe."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        address, number = builder.bitcast(builder.gep(data, [values[1]]), ir.IntType(8).as_pointer()), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, number(0), number(2), number(1)])
        return context.get_dummy_value()

    return types.none(array, types.int64), build


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The lanes at a flat index of a contiguous array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature, arguments, kind.count, kind), align=1)

    return _Lanes(array.dtype)(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Undo `load`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = arguments[2].type
        builder.store(arguments[2], _address(context, builder, signature, arguments, kind.count, kind), align=1)

    return types.void(array, types.intp, _Lanes(array.dtype)), build


@intrinsic
def store_maximum(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Raise the doubles at an index to `lanes` where those are higher. A lane with a NaN may get anything.

    LLVM would turn `store(maximum(lanes, load(...)))` into a masked store, which is many times slower on AMD.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = arguments[2].type
        address = _address(context, builder, signature, arguments, kind.count, kind)
        name = f"llvm.maxnum.v{kind.count}f64"
        larger = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind, kind]), name)
        result = builder.call(larger, [arguments[2], builder.load(address, align=1)], fastmath=("nnan", "nsz"))
        builder.store(result, address, align=1)

    return types.void(array, types.intp, _Lanes(types.float64)), build


@intrinsic
def store_greater_mask(_: Any, array: Any, index: Any, first: Any, second: Any) -> Any:
    """Write a bit for each lane into an array of bytes, lowest first: whether `first` is above `second` there."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.IntType(arguments[2].type.count)
        address = _address(context, builder, signature, arguments, kind.width // 8, kind)
        builder.store(builder.bitcast(_greater(builder, *arguments[2:]), kind), address, align=1)

    return types.void(array, types.intp, first, first), build


@intrinsic
def broadcast(_: Any, array: Any, value: Any) -> Any:
    """A number in every lane, with the type of an array's numbers."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        value = context.cast(builder, arguments[1], signature.args[1], array.dtype)
        lanes = builder.insert_element(ir.Constant(kind, None), value, ir.IntType(32)(0))
        return _shuffle(builder, lanes, lanes, [0] * kind.count)

    return _Lanes(array.dtype)(array, value), build


@intrinsic
def times_lane_index(_: Any, lanes: Any) -> Any:
    """Each lane times its number."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (lanes,) = arguments
        numbers = ir.Constant(lanes.type, list(range(lanes.type.count)))
        return (builder.fmul if _is_real(lanes) else builder.mul)(lanes, numbers)

    return lanes(lanes), build


@intrinsic
def broadcast_last(_: Any, lanes: Any) -> Any:
    """The last lane in every lane."""
    order = [_COUNTS[lanes.dtype] - 1] * _COUNTS[lanes.dtype]
    return lanes(lanes), lambda context, builder, signature, given: _shuffle(builder, given[0], given[0], order)


@intrinsic
def shift_in(_: Any, before: Any, lanes: Any) -> Any:
    """Move the lanes up by one; the last lane of `before` comes in."""
    order = list(range(_COUNTS[lanes.dtype] - 1, 2 * _COUNTS[lanes.dtype] - 1))
    return lanes(lanes, lanes), lambda context, builder, signature, given: _shuffle(builder, given[0], given[1], order)


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    return first(first, first), lambda context, builder, signature, arguments: _maximum(builder, *arguments)


@intrinsic
def running_maximum(_: Any, lanes: Any) -> Any:
    """In each lane, the maximum of the lanes up to it."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (lanes,) = arguments
        count = lanes.type.count
        for half in (1, 2, 4, 8)[: count.bit_length() - 1]:  # a group's upper half takes in the end of its lower half
            order = [k // half * half - 1 if k & half else k for k in range(count)]
            lanes = _maximum(builder, lanes, _shuffle(builder, lanes, lanes, order))
        return lanes

    return lanes(lanes), build


@intrinsic
def last_lane(_: Any, lanes: Any) -> Any:
    """The number in the last lane."""
    index = ir.IntType(32)(_COUNTS[lanes.dtype] - 1)
    return lanes.dtype(lanes), lambda context, builder, signature, arguments: builder.extract_element(*arguments, index)


@intrinsic
def nonzero_mask(_: Any, lanes: Any) -> Any:
    """A bit for each lane, lowest first: whether its word has a bit set."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (lanes,) = arguments
        flags = builder.icmp_unsigned("!=", lanes, ir.Constant(lanes.type, None))
        return builder.zext(builder.bitcast(flags, ir.IntType(lanes.type.count)), ir.IntType(64))

    return types.uint64(lanes), build


@intrinsic
def trailing_zeros(_: Any, word: Any) -> Any:
    """The place of the lowest set bit of a word that has one."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return types.uint64(types.uint64), build


def _define(symbol: Any, name: str) -> None:
    @intrinsic
    def apply(_: Any, first: Any, second: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            if first.dtype == types.uint64:
                return getattr(builder, name)(*arguments)
            if _is_real(arguments[0]):
                return getattr(builder, f"f{name}")(*arguments)
            kind, saturating = arguments[0].type, f"llvm.s{name}.sat.v{WIDEST}i16"
            function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind, kind]), saturating)
            return builder.call(function, arguments)

        return first(first, first), build

    @overload(symbol)
    def resolve(first: Any, second: Any) -> Any:
        def implementation(first: Any, second: Any) -> Any:
            return apply(first, second)

        return implementation if isinstance(first, _Lanes) and first == second else None


_define(operator.add, "add")
_define(operator.sub, "sub")
_define(operator.mul, "mul")  # of doubles only
_define(operator.and_, "and_")  # of words only
_define(operator.or_, "or_")
_define(operator.xor, "xor")
