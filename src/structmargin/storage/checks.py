"""Checks on stored state, made before compiled code sees it."""

from typing import Any

import numpy as np

from structmargin.errors import ModelFileError


def require(condition: object, cause: str) -> None:
    if not condition:
        raise ModelFileError(cause)


def floats(value: Any, shape: tuple[int | None, ...], name: str) -> np.ndarray:
    """A finite, C-contiguous float64 array of the given shape, where None is any length."""
    array = _shaped(value, "f", shape, name)
    require(np.isfinite(array).all(), f"{name} holds a value that is not finite")
    return np.require(array, np.float64, ["C", "W"])


def integers(
    value: Any, shape: tuple[int | None, ...], name: str, stop: int, low: int = 0, dtype: type = np.int32
) -> np.ndarray:
    """A C-contiguous integer array of the given shape, with values in `range(low, stop)`."""
    array = _shaped(value, "iu", shape, name)
    require(array.size == 0 or (low <= array.min() and array.max() < stop), f"{name} holds an index out of range")
    return np.require(array, dtype, ["C", "W"])


def offsets(value: Any, total: int, name: str) -> np.ndarray:
    """An int64 vector that rises from 0 to `total`."""
    array = integers(value, (None,), name, total + 1, dtype=np.int64)
    require(
        len(array) and array[0] == 0 and array[-1] == total and (np.diff(array) >= 0).all(), f"{name} is disordered"
    )
    return array


def _shaped(value: Any, kinds: str, shape: tuple[int | None, ...], name: str) -> np.ndarray:
    require(isinstance(value, np.ndarray) and value.dtype.kind in kinds, f"{name} is not an array of the right type")
    fits = value.ndim == len(shape) and all(want in (None, have) for want, have in zip(shape, value.shape, strict=True))
    require(fits, f"{name} has shape {value.shape}, not {shape}")
    return value


def history(entries: Any) -> None:
    """A run's list of passes."""
    names = ("pass", "primal", "dual", "gap", "certified", "n_constraints", "seconds")
    numeric = all(isinstance(entry[name], int | float) for entry in entries for name in names)
    require(isinstance(entries, list) and numeric, "its history is not of numbers")
