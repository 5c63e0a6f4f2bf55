"""Reading lists and flat dicts of strings from compiled code, through CPython's stable interface.

Asking Python for each of millions of strings costs more than tagging them. Objects are passed by address. The kernel
holds the interpreter lock and touches only types that run no Python code, so nothing can change or vanish under it.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from structmargin.native.cpython import (
    as_double,
    as_utf8,
    clear_error,
    dict_next,
    error,
    list_item,
    list_size,
    tuple_item,
    tuple_size,
)
from structmargin.native.jit import inline, locked_kernel
from structmargin.native.simd import intrinsic, prefetch

from .strings import PADDING, Strings

_KINDS = (str, list, tuple, dict, float, bool, int, np.float64, np.float32, np.bool_, np.int64, np.int32)
_ADDRESSES = np.array([id(kind) for kind in _KINDS], np.int64)
_STR, _LIST, _TUPLE, _DICT, _FIRST_NUMBER = range(5)
_TYPE_FIELD = object.__basicsize__ - 8  # an object's header ends with the address of its type
_DONE, _UNUSUAL, _FULL = range(3)
_COLON = ord(":")
_PAGE = 4096  # bytes, or a divisor of them: reading past a string is safe within its page

_word = types.int64  # an address or a size


def spell(tokens: list[Any], dicts: bool) -> tuple[np.ndarray, Strings, np.ndarray] | None:
    """Where each token's entries start, their names and their values; or None if some token has an unusual form.

    The usual ones are a list or tuple of strings and, with `dicts`, a dict from strings to strings or finite numbers.
    """
    n_entries, n_bytes = 32 * len(tokens), 512 * len(tokens)
    indptr, scratch = np.zeros(len(tokens) + 1, np.int64), np.zeros(5, np.int64)
    while True:
        data, starts = np.empty(n_bytes + PADDING, np.uint8), np.empty(n_entries + 1, np.int64)
        values = np.empty(n_entries * dicts)
        outcome = _spell(id(tokens), _ADDRESSES, _TYPE_FIELD, scratch, indptr, data, starts, values)
        if outcome != _FULL:
            break
        n_entries, n_bytes = (4 * n_entries, n_bytes) if scratch[4] == n_entries else (n_entries, 4 * n_bytes)
    if outcome == _UNUSUAL:
        return None
    count = indptr[-1]
    return indptr, Strings(data[: starts[count] + PADDING], starts[: count + 1]), values[:count]


@intrinsic
def _peek(_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], ir.IntType(64).as_pointer()))

    return _word(_word), generate


@intrinsic
def _copy(_context: Any, target: Any, source: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = ir.IntType(8).as_pointer()
        function = builder.module.declare_intrinsic("llvm.memcpy", [pointer, pointer, ir.IntType(64)])
        ends = [builder.inttoptr(address, pointer) for address in arguments[:2]]
        builder.call(function, [*ends, arguments[2], ir.IntType(1)(0)])

    return types.void(_word, _word, _word), generate


@inline
def _append(text: int, data: np.int64, size: int, room: int, length_at: np.int64) -> int:
    """Copy a string to `data + size`, with a spare byte after it. Returns the new size, or minus the outcome."""
    source = as_utf8(text, length_at)
    if source == 0:  # not a string, or one with a lone surrogate
        clear_error()
        return -_UNUSUAL
    length = _peek(length_at)
    if size + length >= room:
        return -_FULL
    if length <= PADDING and source & (_PAGE - 1) <= _PAGE - PADDING:  # a fixed size needs no call and no branch
        _copy(data + size, source, PADDING)
    else:
        _copy(data + size, source, length)
    return size + length + 1


@locked_kernel
def _spell(
    tokens: int,
    kinds: np.ndarray,
    type_field: int,
    scratch: np.ndarray,
    indptr: np.ndarray,
    data: np.ndarray,
    starts: np.ndarray,
    values: np.ndarray,
) -> int:
    """`scratch` takes a string's length, a dict's position, key and value, and the number of entries made."""
    at, out, room = np.int64(scratch.ctypes.data), np.int64(data.ctypes.data), len(data) - PADDING
    starts[0] = size = count = 0
    if list_size(tokens) != len(indptr) - 1:
        return _UNUSUAL
    for position in range(len(indptr) - 1):
        token = list_item(tokens, position)
        kind = _peek(token + type_field)
        is_list, is_dict = kind == kinds[_LIST], kind == kinds[_DICT] and len(values) > 0
        if not (is_list or is_dict or kind == kinds[_TUPLE]):
            return _UNUSUAL
        n_items = 0 if is_dict else list_size(token) if is_list else tuple_size(token)
        item = scratch[1] = 0
        while dict_next(token, at + 8, at + 16, at + 24) != 0 if is_dict else item < n_items:
            scratch[4] = count
            if count == len(starts) - 1:
                return _FULL
            name = scratch[2] if is_dict else list_item(token, item) if is_list else tuple_item(token, item)
            item += 1
            prefetch(data, name + _PAGE - out)  # strings that were made in order mostly lie in order
            end, value = _append(name, out, size, room, at), 1.0
            if is_dict and end > 0:
                kind, number = _peek(scratch[3] + type_field), _FIRST_NUMBER
                while kind != kinds[_STR] and number < len(kinds) and kind != kinds[number]:
                    number += 1
                if kind == kinds[_STR] or number == len(kinds):
                    data[end - 1] = _COLON
                    end = _append(scratch[3], out, end, room, at)
                else:
                    value = as_double(scratch[3])
                    if value - value != 0 or (value == -1 and error() != 0):
                        clear_error()
                        return _UNUSUAL
            if end < 0:
                return -end
            if value != 0:
                if len(values):
                    values[count] = value
                data[end - 1] = 0
                count += 1
                starts[count] = size = end
        indptr[position + 1] = count
    return _DONE
