"""Many strings in one byte buffer, so that compiled code can handle them without a Python object each."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from structmargin.native.jit import no_alloc_kernel
from structmargin.native.simd import load, store
from structmargin.storage.checks import integers, require

PADDING = 32  # spare bytes at the end of a buffer, so that whole words can be loaded from any string without leaving it
END = -1  # closes a string in a list of pieces
_VECTOR = 16  # the bytes that `load` reads
_PIECE = 2**17  # stored bytes that are searched at once
_STORED_SEPARATOR = 0xFF  # never part of UTF-8


@dataclass(eq=False)
class Strings:
    """String i is the UTF-8 in `data[starts[i] : starts[i + 1] - 1]`: one separating byte follows each."""

    data: np.ndarray
    starts: np.ndarray

    def __post_init__(self) -> None:
        # Kernels compile once for each type, and a read-only array is a type of its own.
        if not (self.data.flags.writeable and self.starts.flags.writeable):
            self.data, self.starts = self.data.copy(), self.starts.copy()

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Strings":
        strings = cls._cut(_encode("\0".join(texts)) + b"\0" if len(texts) else b"", 0)
        if len(strings) != len(texts):  # some hold a NUL themselves
            separator = bytes([_STORED_SEPARATOR])
            strings = cls._cut(b"".join([_encode(text) + separator for text in texts]), _STORED_SEPARATOR)
        return strings

    @classmethod
    def of_groups(cls, groups: Sequence[Sequence[str]]) -> "Strings":
        """The strings of all groups, in order. Joining each group while it is in the cache is the fastest way."""
        strings = cls._cut(_encode("\0".join([*map("\0".join, filter(None, groups)), ""])), 0)
        return strings if len(strings) == sum(map(len, groups)) else cls.of(list(chain.from_iterable(groups)))

    @classmethod
    def _cut(cls, raw: bytes, separator: int) -> "Strings":
        # With one more separator in front, each separator's position is where a string starts in `raw`.
        data = np.frombuffer(bytearray().join((bytes((separator,)), raw, bytes(PADDING))), np.uint8)
        return cls(data[1:], (data[:-PADDING] == separator).nonzero()[0])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def texts(self, indices: np.ndarray | None = None) -> list[str]:
        chosen = self if indices is None else self.take(indices)
        raw, starts = chosen.data.tobytes(), chosen.starts.tolist()
        return [_decode(raw[starts[i] : starts[i + 1] - 1]) for i in range(len(chosen))]

    def take(self, indices: np.ndarray) -> "Strings":
        pieces = np.full((len(indices), 2), END, np.int32)
        pieces[:, 0] = indices
        return self.concatenate(pieces.ravel())

    def concatenate(self, pieces: np.ndarray) -> "Strings":
        """New strings, each given by the int32 numbers of its pieces and then `END`."""
        size, count = _measure(self.starts, pieces)
        data, starts = np.empty(size + PADDING, np.uint8), np.empty(count + 1, np.int64)
        _concatenate(self.data, self.starts, pieces, data, starts)
        return Strings(data, starts)

    def to_state(self) -> np.ndarray:
        data = self.data[: self.starts[-1]].copy()
        data[self.starts[1:] - 1] = _STORED_SEPARATOR
        return data

    @classmethod
    def from_state(cls, state: object, name: str) -> "Strings":
        data = integers(state, (None,), name, 256, dtype=np.uint8)
        require(len(data) == 0 or data[-1] == _STORED_SEPARATOR, f"{name} is cut short")
        # Unlike `_cut`, this makes no temporary array of the whole size, which the process might never give back.
        starts, done = np.zeros(count_stored(data) + 1, np.int64), 1
        for number, piece in enumerate(_pieces(data)):
            ends = np.flatnonzero(piece == _STORED_SEPARATOR)
            starts[done : done + len(ends)] = ends + (number * _PIECE + 1)
            done += len(ends)
        return cls(np.append(data, np.zeros(PADDING, np.uint8)), starts)


def count_stored(state: np.ndarray) -> int:
    """The number of strings in what `Strings.to_state` gave."""
    return sum(int(np.count_nonzero(piece == _STORED_SEPARATOR)) for piece in _pieces(state))


def select_stored(state: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The state of only the strings that a mask marks. It is written over `state`, so that it takes no more memory."""
    kept, first, done = np.append(kept, True), 0, 0  # a last string that is cut short stays, for `from_state` to refuse
    for piece in _pieces(state):
        ends = np.flatnonzero(piece == _STORED_SEPARATOR) + 1
        chosen = piece[np.repeat(kept[first : first + len(ends) + 1], np.diff(ends, prepend=0, append=len(piece)))]
        state[done : done + len(chosen)] = chosen
        first, done = first + len(ends), done + len(chosen)
    return state[:done]


def _pieces(data: np.ndarray) -> list[np.ndarray]:
    return [data[start : start + _PIECE] for start in range(0, len(data), _PIECE)]


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _decode(raw: bytes) -> str:
    try:
        return raw.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:  # only in a model file that was tampered with
        return raw.decode("utf-8", "replace")


@no_alloc_kernel
def _measure(starts: np.ndarray, pieces: np.ndarray) -> tuple[int, int]:
    """The bytes and the number of the new strings. A kernel that allocated them would import much more of Numba."""
    size = count = 0
    for piece in pieces:
        if piece == END:
            size += 1
            count += 1
        else:
            size += starts[np.uint64(piece + 1)] - 1 - starts[np.uint64(piece)]
    return size, count


@no_alloc_kernel
def _concatenate(
    data: np.ndarray, starts: np.ndarray, pieces: np.ndarray, new_data: np.ndarray, new_starts: np.ndarray
) -> None:
    new_starts[0] = size = count = 0
    for piece in pieces:
        if piece == END:
            new_data[np.uint64(size)] = 0
            size += 1
            count += 1
            new_starts[np.uint64(count)] = size
        else:
            # Whole vectors are copied. What passes the piece's end is overwritten by the next, or lands in the padding.
            start = starts[np.uint64(piece)]
            length = starts[np.uint64(piece + 1)] - 1 - start
            store(new_data, size, load(data, start))
            for offset in range(_VECTOR, length, _VECTOR):
                store(new_data, size + offset, load(data, start + offset))
            size += length
