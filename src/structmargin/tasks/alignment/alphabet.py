"""Sequences of characters or tokens, and their numbering."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from structmargin.errors import InputError
from structmargin.naming import public
from structmargin.storage.checks import require

Symbol = str | int
Residues = str | tuple[Symbol, ...]


@public
@dataclass(frozen=True, eq=False, init=False)
class Profile:
    """A sequence with a row of numbers for each position, such as a profile's columns or embeddings."""

    sequence: Residues
    rows: np.ndarray

    def __init__(self, sequence: object, rows: ArrayLike) -> None:
        sequence = residues_of(sequence)
        try:
            rows = np.ascontiguousarray(rows, np.float64)
        except (TypeError, ValueError):
            raise InputError("a profile's rows must be a matrix of numbers") from None
        if rows.ndim != 2 or len(rows) != len(sequence):
            raise InputError(f"a profile of {len(sequence)} residues needs as many rows, not the shape {rows.shape}")
        if not np.isfinite(rows).all():
            position, column = np.argwhere(~np.isfinite(rows))[0]
            raise InputError(f"position {position}, column {column} of a profile is {rows[position, column]}")
        object.__setattr__(self, "sequence", sequence)
        object.__setattr__(self, "rows", rows)

    def __len__(self) -> int:
        return len(self.sequence)


def residues_of(sequence: object) -> Residues:
    """A string or a tuple of tokens, from either, a list, an array, a `Profile`, or Biopython's Seq or SeqRecord."""
    if isinstance(sequence, str):
        return str(sequence)
    if isinstance(sequence, Profile):
        return sequence.sequence
    if type(sequence).__module__.startswith("Bio.Seq"):
        return str(getattr(sequence, "seq", sequence))
    if isinstance(sequence, np.ndarray) and sequence.ndim == 1:
        sequence = sequence.tolist()
    if not isinstance(sequence, list | tuple):
        raise InputError(f"a sequence must be a string or a list of tokens, not {sequence!r:.40}")
    if not set(map(type, sequence)) <= {str, int}:
        return tuple(_token(token, position) for position, token in enumerate(sequence))
    return tuple(sequence)


def _token(token: object, position: int) -> Symbol:
    if not isinstance(token, str | Integral):
        raise InputError(f"a token must be a string or a whole number, and token {position} is {token!r:.40}")
    return str(token) if isinstance(token, str) else int(token)


def upper(symbol: Symbol) -> Symbol:
    """A letter in upper case, where that is one letter. Longer tokens and numbers stay as they are."""
    return symbol.upper() if isinstance(symbol, str) and len(symbol) == len(symbol.upper()) == 1 else symbol


class Alphabet:
    """Gives each symbol a number. A letter that is missing gets the number of its other case, if that is present.

    Any other unknown symbol gets the number `len(alphabet)`.
    """

    def __init__(self, symbols: Iterable[Symbol]) -> None:
        self.symbols = tuple(symbols)
        self._exact = {symbol: code for code, symbol in enumerate(self.symbols)}
        self._folded = {upper(symbol): code for symbol, code in self._exact.items()}
        self._ascii = np.full(128, len(self.symbols), np.int32)
        letters = (
            symbol for symbol in self._folded if isinstance(symbol, str) and len(symbol) == 1 and symbol < "\x80"
        )
        for letter in letters:
            self._ascii[ord(letter)], self._ascii[ord(letter.lower())] = self.code(letter), self.code(letter.lower())

    @classmethod
    def sorted(cls, symbols: Iterable[Symbol]) -> "Alphabet":
        return cls(sorted(set(symbols), key=lambda symbol: (isinstance(symbol, str), symbol)))

    @classmethod
    def from_state(cls, symbols: list[Symbol]) -> "Alphabet":
        valid = isinstance(symbols, list) and all(isinstance(symbol, str | int) for symbol in symbols)
        require(valid and len(set(symbols)) == len(symbols), "the alphabet is not a list of distinct symbols")
        return cls(symbols)

    def __len__(self) -> int:
        return len(self.symbols)

    def code(self, symbol: Symbol) -> int:
        code = self._exact.get(symbol)
        return self._folded.get(upper(symbol), len(self.symbols)) if code is None else code

    def encode(self, sequences: Sequence[Residues]) -> np.ndarray:
        """The numbers of all residues of the sequences, concatenated, as int32."""
        texts = [sequence for sequence in sequences if isinstance(sequence, str)]
        if len(texts) == len(sequences) and (text := "".join(texts)).isascii():
            return self._ascii.take(np.frombuffer(text.encode(), np.uint8))
        codes = {symbol: self.code(symbol) for symbol in set().union(*sequences)}
        return np.array([codes[symbol] for sequence in sequences for symbol in sequence], np.int32)
