"""Labels in the forms that people have them: names, paths and rows of levels."""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any
from unicodedata import normalize

import numpy as np

from structmargin.errors import ExampleError, InputError

Path = tuple[Hashable, ...]  # the steps from a top node down to a node


def plain_labels(y: object) -> list[Any]:
    """Convert labels to plain Python values. A row of levels becomes a tuple, and any missing value None."""
    if isinstance(y, str | bytes | Mapping) or not isinstance(y, Iterable) or getattr(y, "ndim", 1) not in (1, 2):
        raise InputError("labels must be a list of paths or nodes, or a table with a column for each level")
    if hasattr(y, "ndim"):
        table = np.asarray(y, dtype=object)
        y = (table.ravel() if table.shape[1:] == (1,) else table).tolist()
    given = list(y)
    if set(map(type, given)) <= {str, int}:
        return given
    labels = []
    for example, label in enumerate(given):
        try:
            labels.append(plain_label(label))
        except InputError as error:
            raise ExampleError(example, str(error)) from None
    return labels


def plain_label(label: object) -> Hashable:
    return tuple(map(plain_value, label)) if isinstance(label, list | tuple | np.ndarray) else plain_value(label)


def plain_value(value: object) -> Hashable:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value).__name__ == "NAType" or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, str | int) or (isinstance(value, float) and value.is_integer()):
        return value
    raise InputError(f"{value!r} cannot name a class: use text, an integer, a boolean or a whole float")


def composed(name: object) -> object:
    """A name or a path in Unicode's composed form, so that spellings that look the same are equal."""
    if isinstance(name, tuple):
        return tuple(map(composed, name))
    return normalize("NFC", name) if isinstance(name, str) else name


def is_blank(label: Hashable) -> bool:
    if isinstance(label, tuple):
        return all(map(is_blank, label))
    return label is None or (isinstance(label, str) and not label.strip())


def path_of(label: Hashable, separator: str) -> Path:
    """The steps of a path or a row of levels. Spaces around a step and a separator at either end mean nothing."""
    if isinstance(label, str):
        steps: list[Hashable] = [*label.strip().removeprefix(separator).split(separator)]
    else:
        steps = list(label) if isinstance(label, tuple) else [label]
    while steps and is_blank(steps[-1]):
        steps.pop()
    if not steps:
        raise InputError(f"the path {label!r} is empty")
    if any(map(is_blank, steps)):
        raise InputError(f"the path {label!r} has an empty level above a filled one")
    return tuple(step.strip() if isinstance(step, str) else step for step in steps)
