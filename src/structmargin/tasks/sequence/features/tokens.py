"""Sequences as users give them, and the walk over their tokens in batches."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from itertools import accumulate, chain
from typing import Any, Self

import numpy as np

from structmargin.engine.scoring.rows import SparseRows
from structmargin.errors import ExampleError, InputError
from structmargin.limits import SEQUENCE_LENGTH
from structmargin.ragged import locate
from structmargin.storage.pickling import PicklesAsState
from structmargin.tables import frames
from structmargin.tables.table import Table

from .attributes import Attributes, TokenError, describe
from .columns import count_columns
from .patterns import attribute_lists


def is_sparse(sequence: Any) -> bool:
    return isinstance(sequence, SparseRows) or hasattr(sequence, "tocsr")


def split_vectors(sequence: Any) -> tuple[Any, Any]:
    """The two halves of a sequence given as `(tokens, vectors)`; otherwise the sequence and None."""
    if isinstance(sequence, tuple) and len(sequence) == 2 and getattr(sequence[1], "ndim", 0) == 2:
        return sequence
    return sequence, None


def sequence_length(sequence: Any) -> int:
    """The number of tokens of a sequence in any form."""
    tokens = split_vectors(sequence)[0]
    return tokens.shape[0] if is_sparse(tokens) else len(tokens)


class Sequences:
    """Checked sequences. Each of `items` is a list of tokens or a matrix; `vectors` is empty or holds one for each."""

    def __init__(self, X: Any) -> None:
        if type(X) is not list and not _may_hold_sequences(X):
            raise InputError(f"X must be a list of sequences, not {describe(X)}")
        self.given: list[Any] = list(X)
        self.items = self.given
        self.vectors: list[Any] = []
        if set(map(type, self.items)) <= {list}:
            lengths = list(map(len, self.items))
        else:
            halves = [split_vectors(item) for item in self.items]
            self.items = [_checked(number, tokens) for number, (tokens, _) in enumerate(halves)]
            if any(vectors is not None for _, vectors in halves):
                self.vectors = [vectors for _, vectors in halves]
            lengths = list(map(sequence_length, self.items))
        self.starts = np.array([0, *accumulate(lengths)], np.int64)
        self.first: int | None = None  # the first sequence with a token
        if any(lengths):
            self.first, longest = lengths.index(next(filter(None, lengths))), max(lengths)
            SEQUENCE_LENGTH.check(longest, f"sample {lengths.index(longest)}")

    def tokens(self, first: int = 0, last: int | None = None) -> list[Any]:
        return list(chain.from_iterable(self.items[first:last]))

    def words(self, in_columns: bool) -> Iterator[str]:
        """The tokens that are words, in up to 2,000 evenly spaced sequences, which show how text was cut.

        With `in_columns`, the first cell of a token that is a list counts too.
        """
        sample = self.items[:: max(len(self.items) // 1000, 1)]
        tokens: Iterable[object] = chain.from_iterable(item for item in sample if isinstance(item, list))
        if in_columns:
            tokens = (token[0] if isinstance(token, list | tuple) and token else token for token in tokens)
        return (token for token in tokens if isinstance(token, str))

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Name the sample and token of a fault in the tokens."""
        try:
            yield
        except TokenError as error:
            raise self.located(error) from None

    def located(self, error: TokenError, first: int = 0) -> ExampleError:
        """The same fault with its sample and token, given that tokens were counted from sequence `first` on."""
        example, token = locate(self.starts, self.starts[first] + error.token)
        return ExampleError(example, error.cause, int(token))


def cut_batches(starts: np.ndarray, size: int) -> list[tuple[int, int]]:
    """Cut sequences into runs of about `size` tokens. Gives the (first, last + 1) of each."""
    runs, first, n = [], 0, len(starts) - 1
    while first < n:
        end = starts.item(first) + size
        last = n if end > starts.item(n) else int(starts.searchsorted(end))
        runs.append((first, last))
        first = last
    return runs


def _may_hold_sequences(X: object) -> bool:
    is_other = isinstance(X, str | bytes | Mapping) or is_sparse(X) or hasattr(X, "columns")
    return isinstance(X, Iterable) and not is_other


def _checked(number: int, sequence: Any) -> Any:
    if isinstance(sequence, str | bytes):
        raise ExampleError(number, f"expected a list of tokens, not {describe(sequence)}. Split text into words first.")
    if isinstance(sequence, Table):
        return sequence
    if frames.is_frame(sequence) and not frames.is_numeric(sequence):
        return list(map(list, frames.wrapped(sequence).rows()))
    if hasattr(sequence, "__array__"):
        array = np.asarray(sequence)
        if array.dtype.kind in "biuf" and array.ndim == 2:
            return array
        if array.dtype.kind in "OUT" and array.ndim in (1, 2):
            return array.tolist()
        if array.shape != (0,):
            raise ExampleError(number, f"expected a row for each token, not {array.dtype} of shape {array.shape}")
    if is_sparse(sequence):
        if len(sequence.shape) != 2:
            raise ExampleError(number, f"expected a row for each token, not a sparse array of shape {sequence.shape}")
        return sequence
    if isinstance(sequence, Mapping | set) or not (isinstance(sequence, Sized) and isinstance(sequence, Iterable)):
        raise ExampleError(number, f"expected a list of tokens or a matrix, not {describe(sequence)}")
    return sequence if isinstance(sequence, list) else list(sequence)


def apply_function(function: Callable[..., Any], per_token: bool, number: int, tokens: Any) -> Any:
    """The features that a user's function gives to the tokens of one sequence."""
    try:
        result = [function(tokens, i) for i in range(len(tokens))] if per_token else function(tokens)
        result = list(result) if isinstance(result, Iterator) else result
    except Exception as error:
        error.add_note(f"The feature function raised this on sample {number}.")
        raise
    if isinstance(result, str | Mapping) or not isinstance(result, Sized):
        raise ExampleError(number, f"the feature function must return an item for each token, not {describe(result)}")
    if (given := sequence_length(result)) != (wanted := sequence_length(tokens)):
        raise ExampleError(number, f"the feature function returned {given} item(s) for {wanted} token(s)")
    return result


class ColumnFeatures(PicklesAsState, ABC):
    """Named features that are made from tokens' columns. Instances hold settings alone."""

    @abstractmethod
    def _columns_read(self, available: int) -> int:
        """How many columns are read, of tokens that have so many."""

    @abstractmethod
    def _extract(self, tokens: list[Any], starts: np.ndarray, n_columns: int) -> tuple[Attributes, Attributes | None]:
        """The features of each token, and of the step into it if there are such."""

    @abstractmethod
    def _to_state(self) -> dict[str, Any]:
        """The settings, as a model file stores them."""

    @abstractmethod
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as in scikit-learn."""

    def set_params(self, **params: object) -> Self:
        """Change some settings, as in scikit-learn. A model that is already fitted keeps those that it had."""
        known = self.get_params()
        if unknown := sorted(params.keys() - known.keys()):
            raise InputError(f"{type(self).__name__} has no parameter {unknown[0]!r}; it has {', '.join(known)}")
        vars(self).update(vars(type(self)(**known | params)))
        return self

    def __sklearn_clone__(self) -> Self:
        return copy.copy(self)

    def transform(self, X: Any) -> list[list[list[str]]]:
        """The names of each token's features, for each sequence: to look at, to add to, or to give another tool."""
        sequences = Sequences(X)
        if sequences.first is None:
            return [[] for _ in sequences.items]
        tokens = sequences.tokens()
        with sequences.locating():
            attributes, _ = self._extract(tokens, sequences.starts, self._columns_read(count_columns(tokens[0])))
        return attribute_lists(attributes, sequences.starts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._to_state() == other._to_state()

    def __hash__(self) -> int:
        return hash(repr(self._to_state()))
