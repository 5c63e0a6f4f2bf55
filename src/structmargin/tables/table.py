"""A table of named columns, and how its cells are understood."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import InputError

MISSING = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "NULL", "null"})
_NUMBER = re.compile(r"[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?|nan|inf|infinity)", re.IGNORECASE | re.ASCII)


@dataclass(eq=False)
class Table:
    """Columns of equal length: float64 with NaN for a missing cell, or `str` objects with "" for one.

    `kinds` holds what the source declares about a column. A table that is not `named` is matched by position.
    """

    names: list[str]
    columns: list[np.ndarray]
    kinds: dict[str, str] = field(default_factory=dict)
    named: bool = True

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.columns)

    def take(self, indices: Any) -> "Table":
        """The chosen rows."""
        return Table(self.names, [column[indices] for column in self.columns], self.kinds, self.named)

    def __getitem__(self, indices: Any) -> "Table":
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
            columns.append(np.concatenate([as_strings(piece) for piece in pieces] if is_mixed else pieces))
        return cls(names, columns, {k: v for part in parts for k, v in part.kinds.items()}, parts[0].named)

    @classmethod
    def from_texts(cls, texts: Iterable[Any], name: str = "text") -> "Table":
        return cls([name], [_column(objects(list(texts)), name)], {name: "text"}, named=False)

    @classmethod
    def from_any(cls, X: Any) -> "Table":
        """A table from a data frame, a dict of columns, a list of texts, of dicts or of rows, or a 2-D array."""
        if isinstance(X, Table):
            return X
        if hasattr(X, "column_names") and hasattr(X, "to_pydict"):
            X = X.to_pydict()
        if hasattr(X, "columns"):
            return cls._from_columns([(name, _frame_column(X, at, name)) for at, name in enumerate(X.columns)])
        if isinstance(X, Mapping):
            return cls._from_columns(list(X.items()))
        if isinstance(X, str | bytes) or hasattr(X, "tocsr") or not (isinstance(X, Iterable) or hasattr(X, "shape")):
            raise InputError(f"X must be a data frame, a dict of columns or a list of texts, not {type(X).__name__}")
        if getattr(X, "ndim", 1) == 2:
            return cls._from_columns(list(enumerate(np.asarray(X).T)))
        name = getattr(X, "name", None)  # of a Series, by which a file's column is found later
        return cls._from_list(list(X), name if isinstance(name, str) and name else "text")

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
    def _from_columns(cls, pairs: list[tuple[Any, Any]]) -> "Table":
        names = [str(name) for name, _ in pairs]
        if len(set(names)) < len(names):
            raise InputError(f"two columns are called {next(name for name in names if names.count(name) > 1)!r}")
        columns = [_column(values, str(name)) for name, values in pairs]
        for name, column in zip(names, columns, strict=True):
            if len(column) != len(columns[0]):
                raise InputError(f"column {name!r} has {len(column)} cells, but {names[0]!r} has {len(columns[0])}")
        categorical = [str(name) for name, values in pairs if _is_categorical(values)]
        named = not all(isinstance(name, int | np.integer) for name, _ in pairs)
        return cls(names, columns, dict.fromkeys(categorical, "category"), named)


def objects(items: Sequence[Any]) -> np.ndarray:
    """A vector of objects, whatever they are."""
    return np.fromiter(items, object, len(items))


def name_key(name: str) -> str:
    """A column's name, apart from letter case, spaces, underscores and hyphens."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", name)).casefold()


def find_columns(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Where each wanted column is: by its exact name, else by the only name like it that is not wanted itself."""
    exact, taken = {name: at for at, name in enumerate(names)}, set(wanted)
    if taken <= exact.keys():
        return [exact[name] for name in wanted]
    alike: dict[str, int | None] = {}
    for at, name in enumerate(names):
        if name not in taken:
            alike[name_key(name)] = None if name_key(name) in alike else at
    return [exact[name] if name in exact else alike.pop(name_key(name), None) for name in wanted]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def number_text(number: float) -> str:
    """The shortest text that reads back as this number, with no ".0"."""
    return repr(float(number) + 0.0).removesuffix(".0")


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


def lookalikes(texts: Iterable[str]) -> list[list[str]]:
    """Groups of texts that differ only in case, spaces, Unicode form, a final point or the spelling of a number."""
    groups: dict[str, list[str]] = {}
    for text in sorted(texts):
        key = "".join(unicodedata.normalize("NFKC", text).casefold().split())
        key = key.removesuffix(".") if key[-2:-1].isalpha() else key
        groups.setdefault(canonical(key) or key, []).append(text)
    return [group for group in groups.values() if len(group) > 1]


def is_short(number: str) -> bool:
    """False for a run of digits, such as an identifier, that a float cannot hold."""
    return len(number) < 16 or not number.isdigit()


def as_strings(column: np.ndarray) -> np.ndarray:
    if column.dtype == object:
        return column
    return objects(["" if math.isnan(number) else number_text(number) for number in column.tolist()])


def _frame_column(frame: Any, at: int, name: Any) -> Any:
    return frame.iloc[:, at] if hasattr(frame, "iloc") else frame[name]


def _is_categorical(values: Any) -> bool:
    return str(getattr(values, "dtype", "")).lower().startswith(("categor", "enum"))


def _column(values: Any, name: str) -> np.ndarray:
    if isinstance(values, str | bytes) or not hasattr(values, "__len__"):
        raise InputError(f"column {name!r} must be a list of cells, not {type(values).__name__}")
    array = np.asarray(values) if hasattr(values, "dtype") else objects(values)
    if array.ndim != 1 or array.dtype.kind == "c":
        raise InputError(f"column {name!r} must hold one real number or text in each cell")
    if array.dtype.kind in "fiu":
        return array.astype(np.float64)
    if array.dtype.kind in "mM":
        seconds = (array - np.zeros((), array.dtype)) / np.timedelta64(1, "s")
        return np.asarray(seconds, np.float64)
    cells = array.tolist()
    types = set(map(type, cells))
    if types <= {str}:
        return objects(cells)
    return objects([_cell_text(cell, name, row) for row, cell in enumerate(cells)])


def _cell_text(cell: Any, name: str, row: int) -> str:
    if isinstance(cell, str | bool | np.bool_ | int | np.integer):
        return str(cell)
    if isinstance(cell, float | np.floating):
        return "" if math.isnan(cell) else number_text(float(cell))
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(cell, bytes | complex | list | tuple | dict | set | np.ndarray):
        raise InputError(f"sample {row}: column {name!r} holds a {type(cell).__name__}, not a number or a text")
    return str(cell)
