"""An exact hash table from strings to consecutive numbers, in compiled code."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from structmargin.native.jit import force_inline, inline, kernel, no_alloc_kernel
from structmargin.native.simd import intrinsic, prefetch

from .strings import PADDING, Strings

_BLOCK = 256  # strings that take each step together, so that their waits for memory overlap
_HEAD = 16  # bytes that are hashed and compared with no loop, whose uncertain end would cost more than the work
_MASKS = np.tri(_HEAD + 1, _HEAD, -1, np.uint8).view(np.uint64) * np.uint64(0xFF)  # row n keeps n bytes of two words
_HALF, _LOW = np.uint64(32), np.uint64(0xFFFFFFFF)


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
        numbers, codes = np.empty(len(strings), np.int32), np.empty(len(strings), np.uint64)
        _quick_hash(strings.data, strings.starts, codes)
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


@force_inline
def _head(data: np.ndarray, start: int, length: int) -> tuple[np.uint64, np.uint64]:
    kept = np.uint64(min(length, _HEAD))
    return _load(data, start) & _MASKS[kept, 0], _load(data, start + 8) & _MASKS[kept, 1]


@no_alloc_kernel
def _quick_hash(data: np.ndarray, starts: np.ndarray, codes: np.ndarray) -> None:
    """Unlike `hashes`, this reaches no file."""
    for i in range(len(codes)):
        start, length = starts[i], starts[i + 1] - 1 - starts[i]
        first, second = _head(data, start, length)
        state = _mix(_mix(np.uint64(0), first), second)
        for offset in range(_HEAD, length, 8):
            state = _mix(state, _load(data, start + min(offset, length - 8)))
        codes[i] = _mix(state, np.uint64(length))


@force_inline
def _same(data: np.ndarray, start: int, length: int, known_data: np.ndarray, known: int, next_known: int) -> bool:
    if next_known - 1 - known != length:
        return False
    (a, b), (c, d) = _head(data, start, length), _head(known_data, known, length)
    difference = (a ^ c) | (b ^ d)
    for offset in range(_HEAD, length, 8):
        at = min(offset, length - 8)
        difference |= _load(data, start + at) ^ _load(known_data, known + at)
    return difference == 0


@force_inline
def _probe(table: np.ndarray, slot: np.uint64, code: np.uint64) -> tuple[np.uint64, Any]:
    """From a slot on, the first that is empty or has the code's high half; and its number, or -1."""
    slot &= np.uint64(len(table) - 1)
    while table[slot] != 0 and table[slot] >> _HALF != code >> _HALF:
        slot = (slot + np.uint64(1)) & np.uint64(len(table) - 1)
    return slot, np.int64(table[slot] & _LOW) - 1


@no_alloc_kernel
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
    one = np.uint64(1)
    for first in range(0, len(codes), _BLOCK):
        block: Any = np.uint64(first), np.uint64(min(first + _BLOCK, len(codes)))
        for i in range(*block):
            prefetch(table, codes[i] & np.uint64(len(table) - 1))
        for i in range(*block):
            numbers[i] = likely = _probe(table, codes[i], codes[i])[1]
            prefetch(known_starts, likely)
        for i in range(*block):
            prefetch(known_data, known_starts[np.uint64(max(numbers[i], 0))])
        for i in range(*block):
            start, length, slot = starts[i], starts[i + one] - 1 - starts[i], codes[i]
            number: Any = np.int64(numbers[i])
            if number < 0 and add:  # it may have come earlier in this block
                slot, number = _probe(table, slot, codes[i])
            while number >= 0 and not _same(
                data, start, length, known_data, known_starts[np.uint64(number)], known_starts[np.uint64(number + 1)]
            ):
                slot, number = _probe(table, _probe(table, slot, codes[i])[0] + one, codes[i])
            if number < 0 and add:
                number, known = count, known_starts[count]
                count += 1
                for offset in range(length + 1):
                    known_data[np.uint64(known + offset)] = data[np.uint64(start + offset)]
                known_starts[count] = known + length + 1
                table[slot] = codes[i] >> _HALF << _HALF | np.uint64(count)
            numbers[i] = number
    return count
