"""Nested Python values as JSON and a list of numeric arrays. Decoding builds data only, and runs no stored code."""

import base64
import math
import os
from typing import Any

import numpy as np

from structmargin.errors import ModelFileError


class NotStorable(TypeError):
    """A value that is not plain data."""


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """The JSON form of a value. Its numeric arrays are appended to `arrays`."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": repr(value)}
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "biuf":
            arrays.append(value)
            return {"$array": len(arrays) - 1}
        if value.dtype.kind in "USO":
            return {"$cells": [value.dtype.kind, list(value.shape), encode(value.ravel().tolist(), arrays)]}
    elif isinstance(value, list):
        return value if set(map(type, value)) <= {str, int} else [encode(item, arrays) for item in value]
    elif isinstance(value, dict):
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: encode(item, arrays) for key, item in value.items()}
        return {"$dict": [[encode(key, arrays), encode(item, arrays)] for key, item in value.items()]}
    elif isinstance(value, tuple | range):
        return {"$tuple": encode(list(value), arrays)}
    elif isinstance(value, set | frozenset):
        return {"$set": encode(sorted(value, key=repr), arrays)}
    elif isinstance(value, bytes):
        return {"$bytes": base64.b64encode(value).decode()}
    raise NotStorable(f"a value of type {type(value).__name__} cannot be stored")


def decoder(arrays: list[np.ndarray]) -> Any:
    """An `object_hook` for `json.loads` that undoes `encode`."""

    def cells(kind: str, shape: list[int], items: list[Any]) -> np.ndarray:
        flat = np.fromiter(items, object, len(items)) if kind == "O" else np.array(items, {"U": str, "S": bytes}[kind])
        return flat.reshape(shape)

    builders: dict[str, Any] = {
        "$float": float,
        "$array": arrays.__getitem__,
        "$cells": lambda content: cells(*content),
        "$dict": dict,
        "$tuple": tuple,
        "$set": set,
        "$bytes": base64.b64decode,
    }

    def hook(mapping: dict[str, Any]) -> Any:
        if len(mapping) != 1:
            return mapping
        [(tag, content)] = mapping.items()
        if tag.startswith("$") and tag not in builders:
            raise ModelFileError(f"it holds a value of the unknown kind {tag!r}")
        return builders[tag](content) if tag in builders else mapping

    return hook
