"""Packing tokens' attributes into one buffer from compiled code. This is the only module that calls CPython's C API.

It makes tagging from attribute lists more than 1.3 times as fast as the Python reader in `attributes.py`, which gives
the same result. It only reads, through the stable ABI, on references borrowed from the tokens. Those stay valid because
the kernel holds the global interpreter lock and handles only types whose operations run no Python code.
"""

import sys
import sysconfig
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
from numba import types

from structmargin.native.jit import DEBUG, gil_kernel, inline
from structmargin.native.simd import prefetch

from .strings import PADDING, Strings

# Free-threaded builds have no lock that protects borrowed references, and the debug mode cannot call C functions.
ENABLED = sys.implementation.name == "cpython" and not sysconfig.get_config_var("Py_GIL_DISABLED") and not DEBUG

ALL_ONES = np.empty(0)  # stands for the values where each is 1

_TOKEN_TYPES = (list, tuple, dict)
_LIST, _TUPLE, _DICT = range(3)
_NUMBER_TYPES = (float, int, np.floating, np.integer, np.bool_)
_ADDRESSES = (id(True), id(False), id(_NUMBER_TYPES))
_DONE, _DONE_WITH_VALUES, _DECLINED, _ENTRIES_FULL, _BYTES_FULL = range(5)
_LENGTH, _CURSOR, _KEY, _VALUE = range(4)  # the items of `outputs`, which the C functions write to
_COLON = ord(":")
_AHEAD = 4096  # bytes to prefetch ahead: strings that were made in order mostly lie in order in memory


def _c_function(name: str, result: types.Type, n_arguments: int) -> Callable[..., int]:
    """A C function whose arguments are all addresses or sizes."""
    return cast(Callable[..., int], types.ExternalFunction(name, result(*[types.intp] * n_arguments)))


_list_size = _c_function("PyList_Size", types.intp, 1)
_list_item = _c_function("PyList_GetItem", types.intp, 2)
_tuple_size = _c_function("PyTuple_Size", types.intp, 1)
_tuple_item = _c_function("PyTuple_GetItem", types.intp, 2)
_dict_next = _c_function("PyDict_Next", types.int32, 4)
_is_sequence = _c_function("PySequence_Check", types.int32, 1)
_is_instance = _c_function("PyObject_IsInstance", types.int32, 2)
_is_tracked = _c_function("PyObject_GC_IsTracked", types.int32, 1)
_as_double = _c_function("PyFloat_AsDouble", types.float64, 1)
_as_utf8 = _c_function("PyUnicode_AsUTF8AndSize", types.intp, 2)
_error = _c_function("PyErr_Occurred", types.intp, 0)
_clear_error = _c_function("PyErr_Clear", types.void, 0)
_copy = _c_function("memcpy", types.intp, 3)


def pack_attributes(tokens: Sequence[object], kind: type) -> tuple[np.ndarray, Strings, np.ndarray] | None:
    """Where each token's entries start, their names, and their values unless all are 1.

    Every token's type must be `kind`. This reads lists or tuples of strings, and dicts from strings to strings or
    finite numbers. Otherwise it gives None.
    """
    if not ENABLED or kind not in _TOKEN_TYPES:
        return None
    batch = list(tokens)  # a list that no other thread can change
    n_entries, n_bytes = 32 * len(batch), 512 * len(batch)
    indptr, outputs = np.zeros(len(batch) + 1, np.int64), np.zeros(4, np.intp)
    while True:
        data, starts = np.empty(n_bytes + PADDING, np.uint8), np.empty(n_entries + 1, np.int64)
        values = np.empty(n_entries if kind is dict else 0)
        outcome = _pack(
            id(batch), _TOKEN_TYPES.index(kind), _ADDRESSES, outputs, indptr, data[:n_bytes], starts, values
        )
        if outcome == _DECLINED:
            return None
        if outcome in (_DONE, _DONE_WITH_VALUES):
            count = indptr.item(-1)
            names = Strings(data[: starts.item(count) + PADDING], starts[: count + 1])
            return indptr, names, ALL_ONES if outcome == _DONE else values[:count].copy()  # a view keeps the buffer
        n_entries, n_bytes = (4 * n_entries, n_bytes) if outcome == _ENTRIES_FULL else (n_entries, 4 * n_bytes)


@inline
def _number(value: int, addresses: tuple[int, int, int]) -> float:
    """The value of a built-in or NumPy number. For anything else it is NaN, and an exception may be set."""
    true, false, number_types = addresses
    if value in (true, false):
        return 1.0 if value == true else 0.0
    # An instance of a class written in Python could run any code. Unlike numbers, those are tracked by the collector.
    if _is_tracked(value) or _is_instance(value, number_types) != 1:
        return np.nan
    number = _as_double(value)
    return np.nan if number == -1 and _error() else number


@gil_kernel
def _pack(
    tokens: int,
    kind: int,
    addresses: tuple[int, int, int],
    outputs: np.ndarray,
    indptr: np.ndarray,
    data: np.ndarray,
    starts: np.ndarray,
    values: np.ndarray,
) -> int:
    """Fill the last four arrays from the list at address `tokens`, and return the outcome."""
    target, out, step = np.intp(data.ctypes.data), np.intp(outputs.ctypes.data), outputs.itemsize
    starts[0] = size = count = 0
    outcome = _DONE
    for position in range(len(indptr) - 1):
        token = _list_item(tokens, position)
        n_items = _list_size(token) if kind == _LIST else _tuple_size(token) if kind == _TUPLE else 0
        item = outputs[_CURSOR] = 0
        while True:
            value, suffix = 1.0, 0  # a string value is a suffix of the name: "key:value"
            if kind != _DICT:
                if item >= n_items:
                    break
                text = _list_item(token, item) if kind == _LIST else _tuple_item(token, item)
                item += 1
            elif not _dict_next(token, out + step * _CURSOR, out + step * _KEY, out + step * _VALUE):
                break
            elif _is_sequence(outputs[_VALUE]):
                text, suffix = outputs[_KEY], outputs[_VALUE]
            else:
                text, value = outputs[_KEY], _number(outputs[_VALUE], addresses)
                if not np.isfinite(value):
                    _clear_error()
                    return _DECLINED
            prefetch(data, text + _AHEAD - target)
            end = size
            while text:
                source = _as_utf8(text, out + step * _LENGTH)
                if not source:  # it is not a string, or it has a lone surrogate
                    _clear_error()
                    return _DECLINED
                length = outputs[_LENGTH]
                if end + length >= len(data):
                    return _BYTES_FULL
                _copy(target + end, source, length)
                data[np.uint64(end + length)] = _COLON if suffix else 0
                end, text, suffix = end + length + 1, suffix, 0
            if value != 0:
                if count == len(starts) - 1:
                    return _ENTRIES_FULL
                if kind == _DICT:
                    values[count] = value
                    if value != 1:
                        outcome = _DONE_WITH_VALUES
                count += 1
                starts[np.uint64(count)] = size = end
        indptr[position + 1] = count
    return outcome
