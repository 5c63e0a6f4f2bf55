"""Tokens given as attribute lists or feature dicts, by the conventions of python-crfsuite."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from numbers import Real
from typing import Any

import numpy as np

from structmargin.errors import InputError
from structmargin.ragged import offsets_of

from .objects import spell
from .strings import Strings

_LISTS = (list, tuple, set, frozenset)


class TokenError(InputError):
    """A fault in one token of a batch. Whoever made the batch knows the sample."""

    def __init__(self, token: int, cause: str) -> None:
        super().__init__(int(token), cause)
        self.token, self.cause = int(token), cause

    def __str__(self) -> str:
        return self.cause


@dataclass(frozen=True, eq=False)
class Attributes:
    """The named features of a run of tokens. Token t has the entries from `indptr[t]` to `indptr[t + 1]`."""

    indptr: np.ndarray
    names: Strings
    slots: np.ndarray | None = None  # where each entry's name is in `names`; None: one name for each entry
    values: np.ndarray = field(default_factory=lambda: np.empty(0))  # empty where every value is 1


def read_attributes(tokens: list[Any], skip: Sequence[str] = ()) -> Attributes:
    """Name the features of each token, leaving out the keys in `skip`.

    The usual forms are read without a Python step for each feature. All others, and faults, go one by one.
    """
    has_dicts = bool(tokens) and type(tokens[0]) is dict
    usual = tokens
    if skip and set(map(type, tokens)) == {dict}:
        usual = [{**token, **dict.fromkeys(skip, 0)} for token in tokens]  # a value of 0 is no feature
    if (spelt := spell(usual, has_dicts)) is None:
        return _read_one_by_one(tokens, skip)
    indptr, names, values = spelt
    return Attributes(indptr, names, values=_unless_ones(values))


def _read_one_by_one(tokens: list[Any], skip: Sequence[str]) -> Attributes:
    rows = []
    for position, token in enumerate(tokens):
        try:
            rows.append([pair for pair in _token_features(token, skip) if pair[1] != 0])
        except ValueError as error:
            raise TokenError(position, str(error)) from None
    pairs = list(chain.from_iterable(rows))
    values = np.array([value for _, value in pairs], np.float64)
    return Attributes(offsets_of(rows), Strings.of([name for name, _ in pairs]), values=_unless_ones(values))


def _token_features(token: Any, skip: Sequence[str]) -> Iterator[tuple[str, float]]:
    if isinstance(token, Mapping):
        for key, value in token.items():
            if key not in skip:
                yield from _features(_text(key, "a feature's name"), value)
    elif isinstance(token, _LISTS):
        yield from zip(_texts(token, "an attribute"), repeat(1.0))
    else:
        raise ValueError(f"expected a dict of features or a list of attributes, not {describe(token)}")


def _features(name: str, value: Any) -> Iterator[tuple[str, float]]:
    if isinstance(value, str | bytes):
        yield f"{name}:{_text(value, f'feature {name!r}')}", 1.0
    elif isinstance(value, Real | np.bool_):
        try:
            number = float(value)
        except OverflowError:
            number = math.inf
        if not math.isfinite(number):
            raise ValueError(f"feature {name!r} is {number}, not a finite number")
        yield name, number
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _features(f"{name}:{_text(key, f'a key of feature {name!r}')}", inner)
    elif isinstance(value, _LISTS):
        for text in _texts(value, f"an item of feature {name!r} (a vector must be a NumPy array)"):
            yield f"{name}:{text}", 1.0
    elif isinstance(value, np.ndarray):
        raise ValueError(f"feature {name!r} is an array, but not a vector that every token has, in training too")
    else:
        raise ValueError(f"feature {name!r} is {describe(value)}, not a string, number, dict or list of strings")


def _texts(items: Any, what: str) -> list[str]:
    texts = [_text(item, what) for item in items]
    return sorted(texts) if isinstance(items, set | frozenset) else texts  # a set's order changes from run to run


def _text(value: Any, what: str) -> str:
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    if not isinstance(value, str):
        raise ValueError(f"{what} must be a string, not {describe(value)}")
    return value


def _unless_ones(values: np.ndarray) -> np.ndarray:
    return np.empty(0) if (values == 1).all() else values.copy()  # a view would keep its whole buffer


def describe(value: Any) -> str:
    """A value's type and the start of its text, for a message."""
    text = " ".join(repr(value).split())
    return "None" if value is None else f"the {type(value).__name__} {text if len(text) <= 40 else text[:37] + '...'}"
