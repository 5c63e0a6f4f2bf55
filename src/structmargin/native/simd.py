"""SIMD vectors for kernels: eight floats, doubles or 64-bit words, or sixteen integers of 16 or 32 bits, as one value.

They serve loops that LLVM does not vectorise by itself, such as the running maximum along a row of an alignment table.
The functions here define each operation in NumPy, and the debug mode runs them. Compiled kernels use the intrinsic of
the same name in `intrinsics.py`. Arrays must be C-contiguous, and an index counts their items as if they were flat.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, SupportsFloat, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from . import intrinsics
from .jit import compiled_as

WIDEST = intrinsics.WIDTHS["int16"]
_CACHE_LINE = 64  # bytes


def aligned_array(
    shape: int | tuple[int, ...], dtype: DTypeLike = np.float64, make: Callable[..., np.ndarray] = np.empty
) -> np.ndarray:
    """An array that starts on a cache line, since a store across two lines stalls the next load."""
    size = int(np.prod(shape))
    items = make(size + _CACHE_LINE, dtype)
    return items[-items.ctypes.data % _CACHE_LINE // items.itemsize :][:size].reshape(shape)


@dataclass(frozen=True, eq=False)
class Vector:
    """Doubles have +, - and *. Words have &, | and ^. Short integers have + and -, which saturate at their limits.

    Floats have + and *. Integers of 32 bits have +, which wraps around.
    """

    lanes: np.ndarray

    def __add__(self, other: Self) -> "Vector":
        return self._saturating(np.add, other)

    def __sub__(self, other: Self) -> "Vector":
        return self._saturating(np.subtract, other)

    def __mul__(self, other: Self) -> "Vector":
        return Vector(self.lanes * other.lanes)

    def __and__(self, other: Self) -> "Vector":
        return Vector(self.lanes & other.lanes)

    def __or__(self, other: Self) -> "Vector":
        return Vector(self.lanes | other.lanes)

    def __xor__(self, other: Self) -> "Vector":
        return Vector(self.lanes ^ other.lanes)

    def _saturating(self, operation: np.ufunc, other: Self) -> "Vector":
        if self.lanes.dtype != np.int16:
            return Vector(operation(self.lanes, other.lanes))
        return Vector(operation(self.lanes, other.lanes, dtype=np.int32).clip(-(2**15), 2**15 - 1).astype(np.int16))


def _items(array: np.ndarray, index: SupportsIndex, count: int) -> np.ndarray:
    """A view of `count` items from a flat index on."""
    start = index.__index__()
    if not array.flags.c_contiguous or not 0 <= start <= array.size - count:
        raise IndexError(f"items {start} to {start + count - 1} are not all in a contiguous array of {array.size}")
    return array.reshape(-1)[start : start + count]


@compiled_as(intrinsics.simd_width)
def simd_width(array: np.ndarray) -> int:
    """How many of an array's items make one vector."""
    return intrinsics.WIDTHS[array.dtype.name]


@compiled_as(intrinsics.minus_infinity)
def minus_infinity(array: np.ndarray) -> float:
    """−∞ for an array of doubles, and the lowest value for an array of integers."""
    return -math.inf if array.dtype == np.float64 else np.iinfo(array.dtype).min


@compiled_as(intrinsics.prefetch)
def prefetch(array: np.ndarray, index: SupportsIndex) -> None:
    """Hint that an item will soon be read. This changes no result, and any index is safe."""


@compiled_as(intrinsics.load)
def load(array: np.ndarray, index: SupportsIndex) -> Vector:
    """The vector that starts at an index."""
    return Vector(_items(array, index, intrinsics.WIDTHS[array.dtype.name]).copy())


@compiled_as(intrinsics.load_word)
def load_word(data: np.ndarray, index: SupportsIndex) -> np.uint64:
    """The eight bytes at any index of a byte array, as one number in the machine's byte order."""
    return _items(data, index, 8).view(np.uint64)[0]


@compiled_as(intrinsics.store)
def store(array: np.ndarray, index: SupportsIndex, vector: Vector) -> None:
    """Write a vector from an index on."""
    _items(array, index, len(vector.lanes))[:] = vector.lanes


@compiled_as(intrinsics.store_maximum)
def store_maximum(array: np.ndarray, index: SupportsIndex, vector: Vector) -> None:
    """Raise the doubles from an index on to the vector's, where those are higher. A NaN gives an undefined lane."""
    items = _items(array, index, len(vector.lanes))
    np.fmax(items, vector.lanes, out=items)


@compiled_as(intrinsics.store_greater_mask)
def store_greater_mask(data: np.ndarray, index: SupportsIndex, first: Vector, second: Vector) -> None:
    """Write a bit for each lane into a byte array, lowest bit first: whether `first` is above `second` there."""
    _items(data, index, len(first.lanes) // 8)[:] = np.packbits(first.lanes > second.lanes, bitorder="little")


@compiled_as(intrinsics.broadcast)
def broadcast(array: np.ndarray, value: SupportsFloat) -> Vector:
    """A vector of the array's dtype with one value in every lane."""
    return Vector(np.full(intrinsics.WIDTHS[array.dtype.name], value).astype(array.dtype))


@compiled_as(intrinsics.broadcast_last)
def broadcast_last(vector: Vector) -> Vector:
    """The last lane's value in every lane."""
    return Vector(np.full_like(vector.lanes, vector.lanes[-1]))


@compiled_as(intrinsics.last_lane)
def last_lane(vector: Vector) -> float:
    """The last lane's value."""
    return vector.lanes[-1]


@compiled_as(intrinsics.times_lane_index)
def times_lane_index(vector: Vector) -> Vector:
    """Lane k multiplied by k. Integers wrap around."""
    return Vector(vector.lanes * np.arange(len(vector.lanes), dtype=vector.lanes.dtype))


@compiled_as(intrinsics.shift_in)
def shift_in(before: Vector, vector: Vector) -> Vector:
    """The vector moved up by one lane, with the last lane of `before` as its first."""
    return Vector(np.concatenate((before.lanes[-1:], vector.lanes[:-1])))


@compiled_as(intrinsics.maximum)
def maximum(first: Vector, second: Vector) -> Vector:
    """In each lane, `first` if it is greater, and otherwise `second`. For doubles and integers."""
    return Vector(np.where(first.lanes > second.lanes, first.lanes, second.lanes))


@compiled_as(intrinsics.running_maximum)
def running_maximum(vector: Vector) -> Vector:
    """In each lane, the maximum of the lanes up to it. For doubles and integers."""
    return Vector(np.maximum.accumulate(vector.lanes))


@compiled_as(intrinsics.nonzero_mask)
def nonzero_mask(vector: Vector) -> np.uint64:
    """A bit for each lane, lowest bit first: whether the lane's word is not zero."""
    return np.uint64(sum(1 << int(lane) for lane in np.flatnonzero(vector.lanes)))


@compiled_as(intrinsics.trailing_zeros)
def trailing_zeros(word: np.uint64) -> np.uint64:
    """The position of the lowest set bit. The word must not be zero."""
    return np.uint64((int(word) & -int(word)).bit_length() - 1)
