"""Counting, weighing and selecting the examples of any task."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from structmargin.errors import ExampleError, InputError
from structmargin.tables.frames import is_frame, is_series, wrapped


def collection(items: Any, name: str) -> Any:
    """The examples as something that can be counted and indexed. An iterator is read into a list."""
    if items is None:
        raise InputError(f"this estimator requires {name} to be passed, but the target {name} is None")
    if isinstance(items, str | bytes):
        raise InputError(f"{name} must be a collection of examples, not a bare string")
    if is_frame(items):
        return wrapped(items).to_native()
    if hasattr(items, "shape") or (hasattr(items, "__len__") and hasattr(items, "__getitem__")):
        return items
    if hasattr(items, "__array__"):
        return np.asarray(items)
    if isinstance(items, set | frozenset) or not hasattr(items, "__iter__"):
        raise InputError(f"{name} must be an ordered collection of examples, not {type(items).__name__}")
    return list(items)


def _is_table(items: object) -> bool:
    """Whether it is a dict of columns. One kind of sparse matrix is a dict too."""
    return isinstance(items, Mapping) and not hasattr(items, "tocsr")


def count(items: Any) -> int:
    if _is_table(items):
        return max(map(len, items.values()), default=0)
    return int(items.shape[0]) if getattr(items, "shape", None) else len(items)


def take(items: Any, chosen: np.ndarray) -> Any:
    """Some examples, by position, in a collection of the same kind."""
    if _is_table(items):
        return {name: take(column, chosen) for name, column in items.items()}
    if hasattr(items, "tocsr"):
        return items.tocsr()[chosen]
    if isinstance(items, np.ndarray):
        return items[chosen]
    if is_frame(items) or is_series(items):
        return wrapped(items)[chosen].to_native()
    return items.take(chosen) if hasattr(items, "take") else [items[k] for k in chosen]


def checked_weights(sample_weight: ArrayLike | None, n: int) -> np.ndarray:
    try:
        weights = np.array(1.0 if sample_weight is None else sample_weight, np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight must be numbers") from None
    if weights.ndim == 0:
        weights = np.full(n, weights)
    if weights.shape != (n,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {n} examples")
    for bad in np.flatnonzero(~np.isfinite(weights) | (weights < 0))[:1]:
        raise ExampleError(bad, f"the sample weight is {weights[bad]}; it must be finite and at least 0")
    return weights


def plain_targets(y: Any) -> Any:
    """A frame as an array and a series as a list, unless they are of pandas, which the tasks take as it is."""
    if hasattr(y, "iloc"):
        return y
    return wrapped(y).to_numpy() if is_frame(y) else wrapped(y).to_list() if is_series(y) else y


def paired(X: object, y: object) -> tuple[Any, Any]:
    X, y = collection(X, "X"), plain_targets(collection(y, "y"))
    if count(X) != count(y):
        raise InputError(f"X has {count(X)} examples but y has {count(y)}: their lengths are inconsistent")
    return X, y


def weighted_examples(X: object, y: object, sample_weight: ArrayLike | None) -> tuple[Any, Any, np.ndarray, np.ndarray]:
    """The examples of positive weight, their weights, and the mask that selected them."""
    X, y = paired(X, y)
    if count(X) == 0:
        raise InputError("there are no training examples")
    weights = checked_weights(sample_weight, count(X))
    kept = weights > 0
    if not kept.any():
        raise InputError("every sample weight is zero, so there is nothing to train on")
    if not kept.all():
        X, y = take(X, np.flatnonzero(kept)), take(y, np.flatnonzero(kept))
    return X, y, weights[kept], kept


@contextmanager
def renumbering(kept: np.ndarray) -> Iterator[None]:
    """Let an error name an example by its place in the caller's data, before those of weight 0 were dropped."""
    try:
        yield
    except ExampleError as error:
        if not kept.all():
            error.example = int(np.flatnonzero(kept)[error.example])
            error.args = (error.example, *error.args[1:])
        raise


def as_list(items: Any) -> list[Any]:
    """The examples one by one. A data frame gives its rows."""
    items = collection(items, "X")
    if hasattr(items, "iloc"):
        return [items.iloc[k] for k in range(len(items))]
    if is_frame(items):
        return wrapped(items).rows(named=True)
    return [items[[k]] for k in range(count(items))] if hasattr(items, "tocsr") else list(items)
