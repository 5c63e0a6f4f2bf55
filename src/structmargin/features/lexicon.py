"""An exact hash table from strings to consecutive numbers, in compiled code."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from ..jit import inline, kernel
from ..lanes import intrinsic, prefetch
from .strings import PADDING, Strings

_AHEAD = 32  # strings between asking for a slot of the table and reading it; what the slot points to is asked for later


class Lexicon:
    """Numbers distinct strings in the order in which they first come."""

    def __init__(self, strings: Strings | None = None) -> None:
        self._count = 0
        self._data = np.empty(PADDING, np.uint8)
        self._starts = np.zeros(1, np.int64)
        self._table = np.zeros(2, np.uint64)  # 0, or the high half of a hash above the string's number plus 1
        if strings is not None:
            self.add(strings)

    def __len__(self) -> int:
        return self._count

    @property
    def strings(self) -> Strings:
        return Strings(self._data[: self._starts[self._count] + PADDING], self._starts[: self._count + 1])

    def find(self, strings: Strings) -> np.ndarray:
        """The number of each string, or -1."""
        return self._look_up(strings, add=False)

    def add(self, strings: Strings) -> np.ndarray:
        """The number of each string, which is a new one if need be."""
        count, size = self._count + len(strings), self._starts[self._count] + strings.starts[-1] + PADDING
        if size > len(self._data):
            self._data = _extended(self._data, size)
        if count >= len(self._starts):
            self._starts = _extended(self._starts, count + 1)
        if 2 * count > len(self._table):
            known, self._count = self.strings, 0
            self._table = np.zeros(1 << (2 * count).bit_length(), np.uint64)
            self._look_up(known, add=True)  # each string is copied onto itself
        return self._look_up(strings, add=True)

    def _look_up(self, strings: Strings, add: bool) -> np.ndarray:
        numbers = np.empty(len(strings), np.int32)
        codes = hashes(strings)
        count = _look_up(
            strings.data, strings.starts, codes, self._data, self._starts, self._table, self._count, add, numbers
        )
        if add:
            self._count = count
        return numbers

    def __reduce__(self) -> tuple[Any, ...]:
        return Lexicon, (self.strings,)


def hashes(strings: Strings) -> np.ndarray:
    """A 64-bit hash of each string. Models with hashed features rely on it, so it can never change."""
    codes = np.empty(len(strings), np.uint64)
    _hash(strings.data, strings.starts, codes)
    return codes


def _extended(array: np.ndarray, size: int) -> np.ndarray:
    longer = np.empty(max(size, 2 * len(array)), array.dtype)
    longer[: len(array)] = array
    return longer


@intrinsic
def _load(_context: Any, data: Any, position: Any) -> Any:
    """The eight bytes at any position of a byte array, as a little-endian number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        address = builder.gep(array.data, [arguments[1]])
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, types.int64), generate


@inline
def _low_bytes(word: np.uint64, count: int) -> np.uint64:
    """The first 0 to 7 bytes of a word."""
    return word & ((np.uint64(1) << np.uint64(8 * count)) - np.uint64(1))


@inline
def _mix(state: np.uint64, word: np.uint64) -> np.uint64:
    state = (state ^ word) * np.uint64(0x9E3779B97F4A7C15)
    return state ^ (state >> np.uint64(32))


@kernel
def _hash(data: np.ndarray, starts: np.ndarray, codes: np.ndarray) -> None:
    for i in range(len(codes)):
        position, end = starts[i], starts[i + 1] - 1
        state = _mix(np.uint64(0), np.uint64(end - position))
        while end - position >= 8:
            state = _mix(state, _load(data, position))
            position += 8
        state = _mix(state, _low_bytes(_load(data, position), end - position))
        codes[i] = _mix(state, np.uint64(0))


@kernel
def _look_up(
    data: np.ndarray,
    starts: np.ndarray,
    codes: np.ndarray,
    known_data: np.ndarray,
    known_starts: np.ndarray,
    table: np.ndarray,
    count: int,
    add: bool,
    numbers: np.ndarray,
) -> int:
    """Linear probing. The caller has made room for every string to be new. Returns the new count."""
    mask, half, low = np.uint64(len(table) - 1), np.uint64(32), np.uint64(0xFFFFFFFF)
    for i in range(len(codes)):
        if i + _AHEAD < len(codes):
            prefetch(table, codes[i + _AHEAD] & mask)
            prefetch(known_starts, table[codes[i + _AHEAD // 2] & mask] & low)
            likely = np.int64(table[codes[i + _AHEAD // 4] & mask] & low)
            prefetch(known_data, known_starts[likely - (likely > 0)])
        start, length = starts[i], starts[i + 1] - 1 - starts[i]
        slot, tag = codes[i] & mask, codes[i] >> half
        number: Any = -1
        while table[slot] != 0:
            if table[slot] >> half == tag:
                candidate = np.int64(table[slot] & low) - 1
                known = known_starts[candidate]
                if known_starts[candidate + 1] - 1 - known == length:
                    done, difference = 0, np.uint64(0)
                    while length - done >= 8:
                        difference |= _load(data, start + done) ^ _load(known_data, known + done)
                        done += 8
                    difference |= _low_bytes(_load(data, start + done) ^ _load(known_data, known + done), length - done)
                    if difference == 0:
                        number = candidate
                        break
            slot = (slot + np.uint64(1)) & mask
        if number < 0 and add:
            number, known = count, known_starts[count]
            count += 1
            for offset in range(length + 1):
                known_data[known + offset] = data[start + offset]
            known_starts[count] = known + length + 1
            table[slot] = tag << half | np.uint64(count)
        numbers[i] = number
    return count
