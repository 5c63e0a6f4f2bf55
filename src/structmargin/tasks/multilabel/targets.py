"""Users' sets of labels, as a 0/1 matrix or as a collection for each row, and the same as rows of label numbers."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np

from structmargin.base.examples import collection, count
from structmargin.base.labels import Labels
from structmargin.engine.scoring.rows import SparseRows
from structmargin.errors import ExampleError, InputError
from structmargin.io.output import listed
from structmargin.ragged import bounds_of
from structmargin.storage import checks
from structmargin.storage.migrations import State
from structmargin.tables import frames
from structmargin.tables.rows import take_rows

_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_MATRICES = ("ndarray", "csr_array", "csr_matrix")
_TYPES = {"b": "bool", "f": "float64", "i": "int64"}  # of a predicted matrix, by the kind of the one in training


def regular(y: Any) -> Any:
    """y as a matrix, a dict of 0/1 columns or a list of collections, any of which can be counted and indexed.

    Lists of equal length that hold only 0 and 1 are the rows of a matrix.
    """
    y = collection(y, "y")
    if frames.is_frame(y):
        frame = frames.wrapped(y)
        is_named = all(isinstance(name, str) for name in frame.columns)
        return {name: frame.get_column(name).to_numpy() for name in frame.columns} if is_named else frame.to_numpy()
    if hasattr(y, "tocsr") or isinstance(y, Mapping):
        return y.tocsr() if hasattr(y, "tocsr") else y
    if isinstance(y, np.ndarray) and y.ndim == 2 and (y.dtype.kind in "biuf" or _holds_bits(y.flat)):
        return np.asarray(y)
    rows = frames.wrapped(y).to_list() if frames.is_series(y) else list(y)
    rows = [row.tolist() if isinstance(row, np.ndarray) else row for row in rows]
    for number, row in enumerate(rows):
        if isinstance(row, str | bytes | Mapping) or not isinstance(row, Collection):
            advice = "Write no label as [], and one as [label]. If every row has one, use MulticlassSVM"
            raise ExampleError(number, f"its labels must be a list or a set, not {row!r}. {advice}")
    is_matrix = all(isinstance(row, list | tuple) and len(row) == len(rows[0]) > 1 for row in rows)
    return np.array(rows) if rows and is_matrix and _holds_bits(chain.from_iterable(rows)) else rows


def _holds_bits(cells: Iterable[object]) -> bool:
    return all(isinstance(cell, int | float | np.number | np.bool_) and cell in (0, 1) for cell in cells)


@dataclass
class Targets:
    """The labels of a model, and the form in which its user gave and gets sets of them."""

    labels: Labels
    form: str  # one of `_COLLECTIONS` or `_MATRICES`
    dtype: str = ""  # of a matrix

    @classmethod
    def survey(cls, y: Any) -> "Targets":
        """From a `regular` y, which has at least one row. A matrix's labels are the names or numbers of its columns."""
        if isinstance(y, list):
            try:
                classes = Labels.survey([label for row in y for label in row])
            except ExampleError as error:
                row = np.searchsorted(bounds_of([len(row) for row in y]), error.example, "right") - 1
                raise ExampleError(int(row), error.cause) from None
            kind = type(y[0]).__name__
            return cls(Labels(classes), kind if kind in _COLLECTIONS else "list")
        names, matrix = list(y) if isinstance(y, Mapping) else [], _matrix(y)
        Labels.survey(names)
        form = "ndarray" if isinstance(matrix, np.ndarray) else "csr_matrix" if hasattr(y, "getrow") else "csr_array"
        classes = np.array(names) if names else np.arange(matrix.shape[1])
        return cls(Labels(classes), form, _TYPES.get(matrix.dtype.kind, "int64"))

    @classmethod
    def merge(cls, surveys: list["Targets"]) -> "Targets":
        first = surveys[0]
        for other in surveys[1:]:
            if first.is_matrix != other.is_matrix or (first.is_matrix and first.labels.numbers != other.labels.numbers):
                raise InputError("the shards must all give y as collections, or all as a matrix with the same columns")
        merged = Labels.merge([survey.labels.classes for survey in surveys])
        merged.require_two()
        return first if first.is_matrix else cls(merged, first.form)

    @property
    def is_matrix(self) -> bool:
        return self.form in _MATRICES

    def encode(self, y: Any) -> tuple[SparseRows, np.ndarray]:
        """A `regular` y as each row's label numbers, and the size of each set, which also counts unknown labels."""
        numbers = self.labels.numbers
        if isinstance(y, np.ndarray) and not self.is_matrix and y.shape[1] != len(numbers) and {0, 1} <= numbers.keys():
            y = y.tolist()  # Every row has the labels 0 and 1, so they looked like a matrix.
        if isinstance(y, list):
            sets = [set(row) for row in y]
            known = [sorted(numbers[label] for label in row if label in numbers) for row in sets]
            indices, sizes = np.fromiter(chain.from_iterable(known), np.int32), np.array(list(map(len, sets)), np.int64)
            return SparseRows(bounds_of(list(map(len, known))), indices, np.zeros(0), len(numbers)), sizes
        if isinstance(y, Mapping) and isinstance(self.labels.classes[0], str):
            if y.keys() != numbers.keys():
                raise InputError(f"y has the columns {listed(y)}, but the model's labels are {listed(numbers)}")
            y = {name: y[name] for name in numbers}
        if (matrix := _matrix(y)).shape[1] != len(numbers):
            raise InputError(f"y has {matrix.shape[1]} columns, but the model has {len(numbers)} labels")
        rows, columns = _ones(matrix)
        sizes = np.bincount(rows, minlength=count(matrix))
        return SparseRows(bounds_of(sizes), columns, np.zeros(0), len(numbers)), sizes

    def decode(self, sets: SparseRows) -> Any:
        if not self.is_matrix:
            return list(map(_COLLECTIONS[self.form], self.as_lists(sets)))
        if self.form == "ndarray":
            return dense(sets).astype(self.dtype)
        from scipy import sparse

        return getattr(sparse, self.form)(sets.to_scipy(), dtype=self.dtype)

    def as_lists(self, sets: SparseRows) -> list[list[Any]]:
        labels, bounds = self.labels.decode(sets.indices).tolist(), sets.indptr.tolist()
        return [labels[start:stop] for start, stop in pairwise(bounds)]

    def to_state(self) -> State:
        return {"labels": self.labels.to_state(), "form": self.form, "dtype": self.dtype}

    @classmethod
    def from_state(cls, state: State) -> "Targets":
        form, dtype = state["form"], state["dtype"]
        is_known = form in tuple(_COLLECTIONS) or (form in _MATRICES and dtype in _TYPES.values())
        checks.require(is_known, "the form of its predictions is not known")
        return cls(Labels.from_state(state["labels"]), form, dtype)


def _matrix(y: Any) -> Any:
    if isinstance(y, Mapping):
        if len(set(map(len, y.values()))) != 1:
            raise InputError("the columns of y must be equally long")
        return np.column_stack([np.asarray(column) for column in y.values()])
    if y.ndim != 2:
        raise InputError(f"y must have a row for each example and a column for each label, not shape {y.shape}")
    return y


def _ones(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the ones, row by row. Anything but 0 and 1 is an error."""
    if isinstance(matrix, np.ndarray):
        if matrix.dtype.kind not in "biuf" and not _holds_bits(matrix.flat):
            at = next(at for at, cell in enumerate(matrix.flat) if not _holds_bits([cell]))
            raise _not_a_bit(at // matrix.shape[1], at % matrix.shape[1], matrix.ravel().tolist()[at])
        rows, columns = matrix.nonzero()
        values = matrix[rows, columns]
    else:
        entries = matrix.tocoo(copy=True)
        entries.sum_duplicates()
        rows, columns, values = (part[entries.data != 0] for part in (entries.row, entries.col, entries.data))
    for at in np.flatnonzero(values != 1)[:1]:
        raise _not_a_bit(rows[at], columns[at], values.tolist()[at])
    return rows, columns


def _not_a_bit(row: int, column: int, value: object) -> ExampleError:
    advice = "Give a matrix of 0 and 1, or a list with a collection of labels for each row"
    return ExampleError(int(row), f"column {column} of y holds {value!r}. {advice}")


def dense(sets: SparseRows, chosen: np.ndarray | None = None) -> np.ndarray:
    """All rows, or the chosen ones, as a matrix of booleans."""
    some = sets if chosen is None else take_rows(sets, chosen)
    matrix = np.zeros(some.shape, np.bool_)
    matrix[row_numbers(some), some.indices] = True
    return matrix


def compressed(matrix: np.ndarray) -> SparseRows:
    rows, columns = np.divmod(np.flatnonzero(matrix), matrix.shape[1])
    return SparseRows(rows.searchsorted(np.arange(len(matrix) + 1)), columns, np.zeros(0), matrix.shape[1])


def row_numbers(sets: SparseRows) -> np.ndarray:
    """The row of each entry."""
    return np.repeat(np.arange(len(sets)), np.diff(sets.indptr))
