"""An exact hash table from strings to consecutive numbers, in compiled code."""

import numpy as np

from structmargin.native.jit import force_inline, inline, kernel, no_alloc_kernel
from structmargin.native.simd import load_word, prefetch

from .strings import PADDING, Strings

_BLOCK = 256  # strings that are looked up together, step by step, so that their cache misses overlap
_ADOPTED_AT_ONCE = 2**14  # which bounds the memory for their hashes
_HEAD = 16  # leading bytes that are hashed and compared without a loop, to avoid a mispredicted branch
_MASKS = np.tri(_HEAD + 1, _HEAD, -1, np.uint8).view(np.uint64) * np.uint64(0xFF)  # row n keeps n bytes of two words
_HALF, _LOW = np.uint64(32), np.uint64(0xFFFFFFFF)


class Lexicon:
    """Numbers distinct strings in the order in which they first come."""

    def __init__(self, strings: Strings | None = None) -> None:
        """The lexicon takes over the arrays of `strings`, and rewrites them if a string repeats."""
        self._count = 0
        self._data = np.empty(PADDING, np.uint8) if strings is None else strings.data
        self._starts = np.zeros(1, np.int64) if strings is None else strings.starts
        count = len(self._starts) - 1
        # Each slot is 0, or the high half of a hash above the string's number plus 1.
        self._table = np.zeros(max(2, 1 << (2 * count).bit_length()), np.uint64)
        for first in range(0, count, _ADOPTED_AT_ONCE):  # each string is copied onto itself
            self._look_up(Strings(self._data, self._starts[first : first + _ADOPTED_AT_ONCE + 1].copy()), add=True)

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
        n = len(strings)
        numbers, codes = np.empty(n, np.int32), np.empty(n, np.uint64)
        _quick_hash(strings.data, strings.starts, codes)
        count = _look_up(
            strings.data, strings.starts, codes, self._data, self._starts, self._table, self._count, add, numbers
        )
        if add:
            self._count = count
        return numbers

    def __reduce__(self) -> tuple[type["Lexicon"], tuple[Strings]]:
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
            state = _mix(state, load_word(data, position))
            position += 8
        state = _mix(state, _low_bytes(load_word(data, position), end - position))
        codes[i] = _mix(state, np.uint64(0))


@force_inline
def _head(data: np.ndarray, start: int, length: int) -> tuple[np.uint64, np.uint64]:
    """A string's first 16 bytes as two words, filled up with zeros."""
    kept = np.uint64(min(length, _HEAD))
    return load_word(data, start) & _MASKS[kept, 0], load_word(data, start + 8) & _MASKS[kept, 1]


@no_alloc_kernel
def _quick_hash(data: np.ndarray, starts: np.ndarray, codes: np.ndarray) -> None:
    """The hash of the table. No model file depends on it, so it may change."""
    for i in range(len(codes)):
        start, length = starts[i], starts[i + 1] - 1 - starts[i]
        first, second = _head(data, start, length)
        state = _mix(_mix(np.uint64(0), first), second)
        for offset in range(_HEAD, length, 8):
            state = _mix(state, load_word(data, start + min(offset, length - 8)))
        codes[i] = _mix(state, np.uint64(length))


@force_inline
def _same(data: np.ndarray, start: int, length: int, known_data: np.ndarray, known: int, next_known: int) -> bool:
    if next_known - 1 - known != length:
        return False
    (a, b), (c, d) = _head(data, start, length), _head(known_data, known, length)
    difference = (a ^ c) | (b ^ d)
    for offset in range(_HEAD, length, 8):
        at = min(offset, length - 8)
        difference |= load_word(data, start + at) ^ load_word(known_data, known + at)
    return difference == 0


@force_inline
def _probe(table: np.ndarray, slot: np.uint64, code: np.uint64) -> tuple[np.uint64, np.int64]:
    """The first slot from `slot` on that is empty or matches the hash's high half, and its string's number or -1."""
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
        last = min(first + _BLOCK, len(codes))
        for i in range(first, last):
            prefetch(table, codes[np.uint64(i)] & np.uint64(len(table) - 1))
        for i in range(first, last):
            code = codes[np.uint64(i)]
            numbers[np.uint64(i)] = likely = _probe(table, code, code)[1]
            prefetch(known_starts, likely)
        for i in range(first, last):
            prefetch(known_data, known_starts[np.uint64(max(numbers[np.uint64(i)], 0))])
        for i in range(first, last):
            start, code, number = starts[np.uint64(i)], codes[np.uint64(i)], np.int64(numbers[np.uint64(i)])
            length, slot = starts[np.uint64(i + 1)] - 1 - start, code
            if number < 0 and add:  # it may have come earlier in this block
                slot, number = _probe(table, slot, code)
            while number >= 0 and not _same(
                data, start, length, known_data, known_starts[np.uint64(number)], known_starts[np.uint64(number + 1)]
            ):
                slot, number = _probe(table, _probe(table, slot, code)[0] + one, code)
            if number < 0 and add:
                number, known = np.int64(count), known_starts[count]
                count += 1
                for offset in range(length + 1):
                    known_data[np.uint64(known + offset)] = data[np.uint64(start + offset)]
                known_starts[count] = known + length + 1
                table[slot] = code >> _HALF << _HALF | np.uint64(count)
            numbers[np.uint64(i)] = number
    return count
