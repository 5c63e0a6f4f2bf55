"""The max-plus product at the heart of Viterbi's algorithm, written as vector instructions.

Left to itself, the compiler keeps the running maxima in memory and spends most of a 20-label row on loop overhead.
Here they stay in registers. LLVM splits the vectors to suit whichever processor it compiles for.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

SIMD_WIDTH = 8


def padded(n_labels: int) -> int:
    """The width of a row that `max_plus` reads or writes."""
    return -(-n_labels // SIMD_WIDTH) * SIMD_WIDTH


@intrinsic
def max_plus(typing_context: Any, values: Any, row: Any, matrices: Any, layer: Any, out: Any, out_row: Any) -> Any:
    """Set `out[out_row, j]` to the maximum over i of `values[row, i] + matrices[layer, i, j]`.

    The arrays are C-contiguous float64, and `matrices` and `out` have the same padded width.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.DoubleType(), SIMD_WIDTH)

        def unpack(position: int) -> tuple[Any, list[Any]]:
            array = context.make_array(signature.args[position])(context, builder, arguments[position])
            shape = cgutils.unpack_tuple(builder, array.shape)
            offset = arguments[position + 1]
            for extent in shape[1:]:
                offset = builder.mul(offset, extent)
            return builder.gep(array.data, [offset]), shape

        def lanes(pointer: Any, offset: Any) -> Any:
            return builder.bitcast(builder.gep(pointer, [offset]), vector.as_pointer())

        def broadcast(scalar: Any) -> Any:
            single = builder.insert_element(vector(None), scalar, ir.IntType(32)(0))
            return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), SIMD_WIDTH)(None))

        (source, _), (matrix, (_, height, width)), (target, _) = unpack(0), unpack(2), unpack(4)
        best = cgutils.alloca_once(builder, vector)
        with cgutils.for_range_slice(builder, width.type(0), width, width.type(SIMD_WIDTH)) as (column, _):
            builder.store(vector([float("-inf")] * SIMD_WIDTH), best)
            with cgutils.for_range(builder, height) as loop:
                links = builder.load(lanes(matrix, builder.add(builder.mul(loop.index, width), column)), align=8)
                sums = builder.fadd(broadcast(builder.load(builder.gep(source, [loop.index]))), links)
                held = builder.load(best)
                builder.store(builder.select(builder.fcmp_ordered(">", held, sums), held, sums), best)
            builder.store(builder.load(best), lanes(target, column), align=8)
        return context.get_dummy_value()

    return types.none(values, types.intp, matrices, types.intp, out, types.intp), generate
