"""Tokens given as attribute lists or feature dicts, by the conventions of python-crfsuite."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import NamedTuple, SupportsFloat, cast

import numpy as np

from structmargin.errors import InputError
from structmargin.ragged import offsets_of

from .cpython import ALL_ONES, pack_attributes
from .strings import Strings

_LISTS = (list, tuple, set, frozenset)
# The built-in types come first, since a test against an abstract class is slow.
_MAPPINGS = (dict, Mapping)
_NUMBERS = (float, int, np.bool_, Real)


class TokenError(InputError):
    """A fault in one token of a batch. The caller that made the batch finds which sample holds the token."""

    def __init__(self, token: int, cause: str) -> None:
        super().__init__(int(token), cause)
        self.token, self.cause = int(token), cause

    def __str__(self) -> str:
        return self.cause


class Attributes(NamedTuple):
    """The named features of a run of tokens. Token t has the entries from `indptr[t]` to `indptr[t + 1]`."""

    indptr: np.ndarray
    names: Strings
    slots: np.ndarray | None = None  # where each entry's name is in `names`; None: one name for each entry
    values: np.ndarray = ALL_ONES  # empty where every value is 1


def read_attributes(tokens: Sequence[object], skip: Sequence[str] = ()) -> Attributes:
    """Name the features of each token, leaving out the keys in `skip`."""
    first = tokens[0] if tokens else None
    is_nested = type(first) is dict and dict in map(type, first.values())
    return (None if is_nested else read_uniform(tokens, skip)) or _read_one_by_one(tokens, skip)


def read_uniform(tokens: Sequence[object], skip: Sequence[str] = ()) -> Attributes | None:
    """Read the usual forms without a Python step for each feature. Other forms, and faults, give None."""
    kinds = set(map(type, tokens))
    if skip and kinds == {dict}:
        zeros = dict.fromkeys(skip, 0)  # a value of 0 is no feature
        tokens = [token | zeros for token in cast(Sequence[dict], tokens)]
    if len(kinds) == 1 and (packed := pack_attributes(tokens, *kinds)):
        indptr, names, values = packed
        return Attributes(indptr, names, None, values)
    if kinds <= {list, tuple}:
        lists = cast(Sequence[Sequence[str]], tokens)
        with suppress(TypeError):  # some attribute is not a string
            return Attributes(offsets_of(lists), Strings.of_groups(lists))
    return None


def _read_one_by_one(tokens: Sequence[object], skip: Sequence[str]) -> Attributes:
    names: list[str] = []
    values: dict[int, float] = {}  # by entry, for those that were given as numbers
    indptr = [0]
    for position, token in enumerate(tokens):
        try:
            if isinstance(token, _MAPPINGS):
                items = [item for item in token.items() if item[0] not in skip] if skip else token.items()
                _add_features("", items, names, values)
            elif isinstance(token, _LISTS):
                names += _texts(token, "an attribute")
            else:
                raise ValueError(f"expected a dict of features or a list of attributes, not {describe(token)}")
        except ValueError as error:
            raise TokenError(position, str(error)) from None
        indptr.append(len(names))
    filled = ALL_ONES
    if set(values.values()) - {1.0}:
        filled = np.ones(len(names))
        filled[list(values)] = list(values.values())
    return Attributes(np.array(indptr, np.int64), Strings.of(names), values=filled)


def _add_features(
    prefix: str, items: Iterable[tuple[object, object]], names: list[str], values: dict[int, float]
) -> None:
    """Append the features of a dict's items, but for those of value 0. A nested dict has its name and ":" as prefix."""
    for key, value in items:
        if type(key) is not str:
            key = _text(key, f"a key of feature {prefix[:-1]!r}" if prefix else "a feature's name")
        if value is False:
            continue
        if value is True:
            names.append(prefix + key)
        elif type(value) is str:
            names.append(f"{prefix}{key}:{value}")
        elif type(value) is dict:  # before the slow tests against abstract classes
            _add_features(f"{prefix}{key}:", value.items(), names, values)
        elif isinstance(value, _NUMBERS):
            if number := _finite(prefix + key, value):
                values[len(names)] = number
                names.append(prefix + key)
        elif isinstance(value, Mapping):
            _add_features(prefix + key + ":", value.items(), names, values)
        else:
            names += [prefix + key + ":" + text for text in _string_values(prefix + key, value)]


def _finite(name: str, value: SupportsFloat) -> float:
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if not math.isfinite(number):
        raise ValueError(f"feature {name!r} is {number}, not a finite number")
    return number


def _string_values(name: str, value: object) -> list[str]:
    if isinstance(value, str | bytes):
        return [_text(value, f"feature {name!r}")]
    if isinstance(value, _LISTS):
        return _texts(value, f"an item of feature {name!r} (a vector must be a NumPy array)")
    if isinstance(value, np.ndarray):
        raise ValueError(f"feature {name!r} is an array, but not a vector that every token has, in training too")
    raise ValueError(f"feature {name!r} is {describe(value)}, not a string, number, dict or list of strings")


def _texts(items: Collection[object], what: str) -> list[str]:
    texts = [_text(item, what) for item in items]
    return sorted(texts) if isinstance(items, set | frozenset) else texts  # a set's order changes from run to run


def _text(value: object, what: str) -> str:
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    if not isinstance(value, str):
        raise ValueError(f"{what} must be a string, not {describe(value)}")
    return str.__str__(value)  # its own characters, however a subclass such as an enum prints itself


def describe(value: object) -> str:
    """A value's type and the start of its text, for a message."""
    text = " ".join(repr(value).split())
    return "None" if value is None else f"the {type(value).__name__} {text if len(text) <= 40 else text[:37] + '...'}"
