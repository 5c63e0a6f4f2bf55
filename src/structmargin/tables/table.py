"""A table of named columns, and how its cells are understood."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

import numpy as np

from structmargin.errors import InputError

from . import frames

MISSING = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "NULL", "null"})
AMBIGUOUS_DIGITS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")  # a fraction, or thousands
EXACT_BELOW = 1e15  # a float holds every whole number of this size
_NUMBER = re.compile(r"[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?|nan|inf|infinity)", re.IGNORECASE | re.ASCII)


@dataclass(eq=False)
class Table:
    """Columns of equal length: float64 with NaN for a missing cell, or `str` objects with "" for one.

    `kinds` holds what the source declares about a column. A table that is not `named` is matched by position.
    `marks` has the decimal marks by which a file's columns became floats, and `date_order` is one stated for the file.
    """

    names: list[str]
    columns: list[np.ndarray]
    kinds: dict[str, str] = field(default_factory=dict)
    named: bool = True
    marks: dict[str, str] = field(default_factory=dict)
    date_order: str = ""

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.columns)

    def take(self, indices: np.ndarray | slice) -> "Table":
        """The chosen rows."""
        return replace(self, columns=[column[indices] for column in self.columns])

    def __getitem__(self, indices: np.ndarray | slice) -> "Table":
        return self.take(indices)

    @classmethod
    def concat(cls, parts: Sequence["Table"]) -> "Table":
        """The rows of all parts. A column that a part lacks is missing there."""
        if len(parts) == 1:
            return parts[0]
        lookups = [dict(zip(part.names, part.columns, strict=True)) for part in parts]
        names = list(dict.fromkeys(name for part in parts for name in part.names))
        columns = []
        for name in names:
            pieces = [
                lookup[name] if name in lookup else np.full(len(part), np.nan)
                for lookup, part in zip(lookups, parts, strict=True)
            ]
            is_mixed = any(piece.dtype == object for piece in pieces)
            columns.append(np.concatenate([_as_cells(piece) for piece in pieces] if is_mixed else pieces))
        kinds = {name: kind for part in parts for name, kind in part.kinds.items()}
        marks = {name: mark for part in parts for name, mark in part.marks.items()}
        return cls(names, columns, kinds, parts[0].named, marks, parts[0].date_order)

    @classmethod
    def from_texts(cls, texts: Iterable[object], name: str = "text") -> "Table":
        return cls([name], [as_strings(_column(list(texts), name)[0])], {name: "text"}, named=False)

    @classmethod
    def from_any(cls, X: Any) -> "Table":
        """A table from a data frame, a dict of columns, a list of texts, of dicts or of rows, or a 2-D array."""
        if isinstance(X, Table):
            return X
        if frames.is_frame(X):
            columns = frames.columns_of(X)
            table = cls._from_columns([(name, cells) for name, cells, _ in columns])
            table.kinds |= {str(name): kind for name, _, kind in columns if kind}
            return table
        if isinstance(X, Mapping):
            return cls._from_columns(list(X.items()))
        if isinstance(X, str | bytes) or hasattr(X, "tocsr") or not (isinstance(X, Iterable) or hasattr(X, "shape")):
            raise InputError(f"X must be a data frame, a dict of columns or a list of texts, not {type(X).__name__}")
        if getattr(X, "ndim", 1) == 2:
            return cls._from_columns(list(enumerate(np.asarray(X).T)))
        name = getattr(X, "name", None)  # of a Series, by which a file's column is found later
        items = frames.wrapped(X).to_list() if frames.is_series(X) else list(X)
        return cls._from_list(items, name if isinstance(name, str) and name else "text")

    @classmethod
    def _from_list(cls, items: list[Any], text_name: str) -> "Table":
        if items and all(isinstance(item, Mapping) for item in items):
            names = dict.fromkeys(name for item in items for name in item)
            return cls._from_columns([(name, [item.get(name) for item in items]) for name in names])
        if items and all(isinstance(item, list | tuple | np.ndarray) for item in items):
            for at, item in enumerate(items):
                if len(item) != len(items[0]):
                    raise InputError(f"row {at} has {len(item)} cells, but row 0 has {len(items[0])}")
            return cls._from_columns(list(enumerate(zip(*items, strict=True))))
        if items and not any(isinstance(item, str) for item in items):
            raise InputError("X is a flat list that holds no texts. Reshape your data to a row for each example")
        return cls.from_texts(items, text_name)

    @classmethod
    def _from_columns(cls, pairs: list[tuple[object, object]]) -> "Table":
        names = [str(name) for name, _ in pairs]
        if len(set(names)) < len(names):
            raise InputError(f"two columns are called {next(name for name in names if names.count(name) > 1)!r}")
        read = [_column(values, str(name)) for name, values in pairs]
        columns = [column for column, _ in read]
        for name, column in zip(names, columns, strict=True):
            if len(column) != len(columns[0]):
                raise InputError(f"column {name!r} has {len(column)} cells, but {names[0]!r} has {len(columns[0])}")
        kinds = {name: kind for name, (_, kind) in zip(names, read, strict=True) if kind}
        named = not all(isinstance(name, int | np.integer) for name, _ in pairs)
        return cls(names, columns, kinds, named)


def objects(items: Sequence[object]) -> np.ndarray:
    """A vector of objects, whatever they are."""
    return np.fromiter(items, object, len(items))


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def number_text(number: float) -> str:
    """The shortest text that reads back as this number, with no ".0"."""
    return repr(float(number) + 0.0).removesuffix(".0")


def unambiguous(number: float) -> str:
    """A number as text that reads back the same whatever the decimal mark is: 1.234 gets a final 0."""
    text = number_text(number)
    return text + "0" if AMBIGUOUS_DIGITS.fullmatch(text.removeprefix("-")) else text


def canonical(cell: str) -> str:
    """One spelling for a cell, whether it was read as a number or as text; "" if it is missing."""
    cell = cell.strip()
    if not cell.isascii():
        return unicodedata.normalize("NFC", cell).replace("\u00a0", " ")
    if cell in MISSING:
        return ""
    if cell in ("True", "TRUE", "False", "FALSE"):
        return cell.lower()
    return number_text(float(cell)) if is_number(cell) and math.isfinite(float(cell)) and is_short(cell) else cell


def folded(text: str) -> str:
    """A text apart from letter case, runs of spaces, Unicode form and a point after its last letter."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return key.removesuffix(".") if key[-2:-1].isalpha() else key


def lookalikes(texts: Iterable[str]) -> list[list[str]]:
    """Groups of texts that differ only in case, spaces, Unicode form, a final point or the spelling of a number."""
    groups: dict[str, list[str]] = {}
    for text in sorted(texts):
        key = folded(text).replace(" ", "")
        groups.setdefault(canonical(key) or key, []).append(text)
    return [group for group in groups.values() if len(group) > 1]


def is_short(number: str) -> bool:
    """False for a run of digits, such as an identifier, that a float cannot hold."""
    return len(number) < 16 or not number.isdigit()


def as_strings(column: np.ndarray) -> np.ndarray:
    if column.dtype == object:
        return column
    return objects(["" if math.isnan(number) else number_text(number) for number in column.tolist()])


def _as_cells(column: np.ndarray) -> np.ndarray:
    if column.dtype == object:
        return column
    return objects(["" if math.isnan(number) else unambiguous(number) for number in column.tolist()])


def _column(values: Any, name: str) -> tuple[np.ndarray, str | None]:
    """The cells, and the kind that their type declares."""
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind == "f":
        return values.astype(np.float64), None
    if type(values) is list and set(map(type, values)) == {float}:
        return np.array(values), None
    if isinstance(values, str | bytes) or not hasattr(values, "__len__"):
        raise InputError(f"column {name!r} must be a list of cells, not {type(values).__name__}")
    values, kind = frames.series_cells(frames.wrapped(values)) if frames.is_series(values) else (values, None)
    array = np.asarray(values) if hasattr(values, "dtype") else objects(values)
    if array.ndim != 1 or array.dtype.kind == "c":
        raise InputError(f"column {name!r} must hold one real number or text in each cell")
    if array.dtype.kind == "f" or (array.dtype.kind in "iu" and np.abs(array * 1.0).max(initial=0) < EXACT_BELOW):
        return array.astype(np.float64), kind
    if array.dtype.kind == "m":
        return np.asarray(array / np.timedelta64(1, "s"), np.float64), kind
    if array.dtype.kind == "M":
        array, kind = array.astype("datetime64[us]"), "date"
    cells = array.tolist()
    types = set(map(type, cells))
    if types <= {str}:
        return objects(cells), kind
    if types <= {int, float, np.float64, type(None)} and all(abs(c) < EXACT_BELOW for c in cells if type(c) is int):
        return np.array(cells, np.float64), kind
    return objects([_cell_text(cell, name, row) for row, cell in enumerate(cells)]), kind


def _cell_text(cell: object, name: str, row: int) -> str:
    if isinstance(cell, str | bool | np.bool_ | int | np.integer):
        return str(cell)
    if isinstance(cell, float | np.floating):
        return "" if math.isnan(cell) else unambiguous(float(cell))
    if isinstance(cell, Decimal) and AMBIGUOUS_DIGITS.fullmatch(str(abs(cell))):
        return f"{cell}0"
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(cell, bytes | complex | list | tuple | dict | set | np.ndarray):
        raise InputError(f"sample {row}: column {name!r} holds a {type(cell).__name__}, not a number or a text")
    return str(cell)
