"""Substitution matrices with labelled rows and columns."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from structmargin.errors import InputError
from structmargin.naming import public
from structmargin.storage.pickling import PicklesAsState

from .alphabet import Alphabet, Symbol, residues_of

if TYPE_CHECKING:
    import pandas

# Far above any real score, and low enough that no alignment's sum overflows.
LARGEST_SCORE = 1e100
SCORE_RANGE = "a finite number between -1e100 and 1e100, or -inf to forbid it"

# Henikoff and Henikoff (1992), in half bits: the lower triangle.
_BLOSUM62_SYMBOLS = "ARNDCQEGHILKMFPSTWYVBZX*"
_BLOSUM62 = """
 4
-1  5
-2  0  6
-2 -2  1  6
 0 -3 -3 -3  9
-1  1  0  0 -3  5
-1  0  0  2 -4  2  5
 0 -2  0 -1 -3 -2 -2  6
-2  0  1 -1 -3  0  0 -2  8
-1 -3 -3 -3 -1 -3 -3 -4 -3  4
-1 -2 -3 -4 -1 -2 -3 -4 -3  2  4
-1  2  0 -1 -3  1  1 -2 -1 -3 -2  5
-1 -1 -2 -3 -1  0 -2 -3 -2  1  2 -1  5
-2 -3 -3 -3 -2 -3 -3 -3 -1  0  0 -3  0  6
-1 -2 -2 -1 -3 -1 -1 -2 -2 -3 -3 -1 -2 -4  7
 1 -1  1  0 -1  0  0  0 -1 -2 -2  0 -1 -2 -1  4
 0 -1  0 -1 -1 -1 -1 -2 -2 -1 -1 -1 -1 -2 -1  1  5
-3 -3 -4 -4 -2 -2 -3 -2 -2 -3 -2 -3 -1  1 -4 -3 -2 11
-2 -2 -2 -3 -2 -1 -2 -3  2 -1 -1 -2 -1  3 -3 -2 -2  2  7
 0 -3 -3 -3 -1 -2 -2 -3 -3  3  1 -2  1 -1 -2 -2  0 -3 -1  4
-2 -1  3  4 -3  0  1 -1  0 -3 -4  0 -3 -3 -2  0 -1 -4 -3 -3  4
-1  0  0  1 -3  3  4 -2  0 -3 -3  1 -1 -3 -1  0 -1 -3 -2 -2  1  4
 0 -1 -1 -1 -2 -1 -1 -1 -1 -1 -1 -1 -1 -1 -2  0  0 -2 -1 -1 -1 -1 -1
-4 -4 -4 -4 -4 -4 -4 -4 -4 -4 -4 -4 -4 -4 -4 -4 -4 -4 -4 -4 -4 -4 -4  1
"""


def is_score(values: np.ndarray | float) -> np.ndarray:
    return (np.abs(values) < LARGEST_SCORE) | np.isneginf(values)


@public
class SubstitutionMatrix(PicklesAsState):
    """The score of each pair of symbols: `matrix["A", "W"]` is for A in the first sequence and W in the second.

    `symbols` labels the rows and columns of the array `values`. A score of −∞ forbids a pair.
    """

    _rebuilt = ("_alphabet", "values")

    def __init__(self, symbols: object, values: ArrayLike) -> None:
        self._alphabet = Alphabet(residues_of(symbols))
        self.symbols, size = self._alphabet.symbols, len(self._alphabet)
        if len(set(self.symbols)) < size:
            twice = next(symbol for symbol in self.symbols if self.symbols.count(symbol) > 1)
            raise InputError(f"the matrix has the symbol {twice!r} twice")
        try:
            self.values = np.array(values, np.float64)
        except (TypeError, ValueError):
            raise InputError("the matrix's values must be numbers, in rows of equal length") from None
        if self.values.shape != (size, size):
            raise InputError(f"a matrix of {size} symbols has the shape {(size, size)}, not {self.values.shape}")
        if len(bad := np.argwhere(~is_score(self.values))):
            row, column = bad[0]
            pair = (self.symbols[row], self.symbols[column])
            raise InputError(f"the matrix's score for {pair} is {self.values[row, column]}, and must be {SCORE_RANGE}")
        self.values.flags.writeable = False

    def __getitem__(self, pair: tuple[Symbol, Symbol]) -> float:
        first, second = map(self._alphabet.code, pair)
        if len(self.symbols) in (first, second):
            raise KeyError(pair)
        return float(self.values[first, second])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype, copy=copy)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, SubstitutionMatrix):
            return NotImplemented
        return self.symbols == other.symbols and np.array_equal(self.values, other.values)

    def __repr__(self) -> str:
        return f"<SubstitutionMatrix of {len(self.symbols)} symbols>"

    def _repr_svg_(self) -> str:
        from .drawing.matrices import substitution_map

        return str(substitution_map(self).drawing().svg())

    def __str__(self) -> str:
        names = [repr(symbol)[1:-1] if isinstance(symbol, str) else str(symbol) for symbol in self.symbols]
        digits = 0 if (self.values == self.values.round()).all() else 2
        rows = [["", *names]]
        rows += [[name, *(f"{x:.{digits}f}" for x in row)] for name, row in zip(names, self.values, strict=True)]
        width = max(len(cell) for row in rows for cell in row)
        return "\n".join(" ".join(cell.rjust(width) for cell in row) for row in rows)

    def to_pandas(self) -> "pandas.DataFrame":
        """A data frame with the symbols as its index and columns."""
        import pandas

        return pandas.DataFrame(self.values.copy(), list(self.symbols), list(self.symbols))

    def _to_state(self) -> dict[str, Any]:
        return {"symbols": list(self.symbols), "values": self.values}

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> "SubstitutionMatrix":
        return cls(state["symbols"], state["values"])

    def _over(self, alphabet: Alphabet) -> np.ndarray:
        """The values for another alphabet and its unknown symbol, with 0 where this matrix has none."""
        padded = np.zeros((len(self.symbols) + 1,) * 2)
        padded[:-1, :-1] = self.values
        if alphabet is self._alphabet:
            return padded
        codes = [*map(self._alphabet.code, alphabet.symbols), len(self.symbols)]
        return padded[np.ix_(codes, codes)]


@cache
def blosum62() -> SubstitutionMatrix:
    values = np.zeros((len(_BLOSUM62_SYMBOLS),) * 2)
    values[np.tril_indices(len(values))] = [float(number) for number in _BLOSUM62.split()]
    return SubstitutionMatrix(_BLOSUM62_SYMBOLS, values + np.tril(values, -1).T)


def matrix_of(matrix: Any) -> SubstitutionMatrix:
    """Accept a `SubstitutionMatrix`, "BLOSUM62", a Biopython matrix, a data frame, or a mapping of pairs to scores."""
    if isinstance(matrix, SubstitutionMatrix):
        return matrix
    if isinstance(matrix, str) and matrix.upper() == "BLOSUM62":
        return blosum62()
    if hasattr(matrix, "alphabet"):
        return SubstitutionMatrix(matrix.alphabet, matrix)
    if hasattr(matrix, "columns") and set(matrix.index) == set(matrix.columns):
        return SubstitutionMatrix(list(matrix.columns), matrix.loc[matrix.columns])
    if isinstance(matrix, Mapping) and all(isinstance(pair, tuple) and len(pair) == 2 for pair in matrix):
        symbols = list(dict.fromkeys(symbol for pair in matrix for symbol in pair))
        both = {**{(y, x): score for (x, y), score in matrix.items()}, **matrix}
        try:
            return SubstitutionMatrix(symbols, [[both[x, y] for y in symbols] for x in symbols])
        except KeyError as error:
            raise InputError(f"the matrix has no score for {error}") from None
    raise InputError(
        f"a matrix must be 'BLOSUM62', a SubstitutionMatrix or a mapping from pairs to scores, not {matrix!r:.40}. "
        "`structmargin.read_matrix` reads one from a file."
    )
