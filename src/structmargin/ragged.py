"""Pieces of different lengths, laid end to end in one array."""

from collections.abc import Collection, Sequence, Sized
from typing import Any

import numpy as np


def bounds_of(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Where pieces of these lengths start when laid end to end, and where the last one stops."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(np.asarray(lengths, np.int64), out=bounds[1:])
    return bounds


def offsets_of(pieces: Collection[Sized]) -> np.ndarray:
    """The `bounds_of` the pieces' lengths."""
    return bounds_of(np.fromiter(map(len, pieces), np.int64, len(pieces)))


def ranges(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The concatenation of `arange(start, end)` for each pair."""
    lengths = ends - starts
    stops = lengths.cumsum()
    return (ends - stops).repeat(lengths) + np.arange(stops[-1] if len(stops) else 0)


def locate(bounds: np.ndarray, positions: Any) -> tuple[Any, Any]:
    """The piece that holds each position of the whole array, and the position within that piece."""
    pieces = np.searchsorted(bounds, positions, side="right") - 1
    return pieces, positions - bounds[pieces]
