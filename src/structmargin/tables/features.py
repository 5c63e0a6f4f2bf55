"""Tables of numbers, dates, categories and text to feature rows."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from structmargin.engine.scoring.rows import Rows
from structmargin.errors import InputError, InputWarning, ModelFileError
from structmargin.io.output import listed
from structmargin.naming import public
from structmargin.parameters import require_flag, require_whole
from structmargin.storage.checks import require
from structmargin.storage.pickling import PicklesAsState

from . import frames
from .cells import Cells
from .columns import find_columns
from .dates import DATES
from .encoders import (
    KINDS,
    Category,
    Encoder,
    Number,
    distinct_strings,
    encode_numbers,
    fit_counted,
    fit_measured,
    restore_encoder,
)
from .numbers import NUMBERS
from .rows import side_by_side
from .schema import Schema
from .survey import NOTATIONS, ColumnSurvey
from .table import Table, lookalikes, objects

_UNUSED = ("identifier", "ignore")
_DEFAULTS = {"scale": True, "kinds": None, "ngrams": 1, "min_count": 1, "decimal": None, "date_order": None}


class _Survey(NamedTuple):
    n_rows: int
    named: bool
    date_order: str
    columns: list[ColumnSurvey]


@public
class TableFeatures(PicklesAsState):
    """Turns a table into features: standardised numbers and dates, one feature per category, and tf-idf for text.

    A table is a data frame, a dict of columns, a list of texts, of dicts or of rows, or a 2-D array. Columns are found
    again by name, in any order and letter case. A column that only names the rows is left out. This is a
    scikit-learn transformer.

    Parameters
    ----------
    scale : bool, default=True
        Give each column of numbers mean 0 and variance 1.
    kinds : mapping, optional
        Column names to "number", "date", "category", "text", "identifier" or "ignore". Other columns are judged by
        their cells.
    ngrams : int, default=1
        The longest run of words that is a feature of text.
    min_count : int, default=1
        Drop the categories and terms that are in fewer rows than this.
    decimal : "." or ",", optional
        The decimal mark in cells such as `1,234`. By default, the one that the other cells show in training.
    date_order : "day-first" or "month-first", optional
        The order in cells such as `03/04/2024`. By default, the one that the other cells show in training.

    Attributes
    ----------
    feature_names_in_ : ndarray of str
        The columns in use.
    kinds_ : dict
        The kind of each of them.
    schema_ : Schema
        All that was settled about the columns. Print it to see that.
    """

    _rebuilt = ("_columns", "_named", "_encoders", "_identifiers")

    def __init__(
        self,
        *,
        scale: bool = True,
        kinds: Mapping[Any, str] | None = None,
        ngrams: int = 1,
        min_count: int = 1,
        decimal: str | None = None,
        date_order: str | None = None,
    ) -> None:
        self.scale, self.kinds, self.ngrams, self.min_count = scale, kinds, ngrams, min_count
        self.decimal, self.date_order = decimal, date_order

    def fit(self, X: object, y: object = None) -> "TableFeatures":
        """Learn each column's kind, and its scaling, categories or terms."""
        self._adopt([self._survey(X)])
        return self

    def transform(self, X: object) -> Any:
        """The features: an array if all columns are numbers or dates, else a SciPy CSR array."""
        return _exported(self._rows(X))

    def fit_transform(self, X: object, y: object = None) -> Any:
        """`fit` and `transform` in one reading."""
        return _exported(self._fit_rows(X))

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """A name for each feature: `age`, `age is missing`, `colour=red`, `title:shoes`."""
        return objects([name for column, encoder in self._fitted().items() for name in encoder.names(column)])

    @property
    def schema_(self) -> Schema:
        if not self.__sklearn_is_fitted__():
            raise AttributeError("schema_ exists only after `fit`")
        kinds = {**dict.fromkeys(self._columns, "ignore"), **dict.fromkeys(self._identifiers, "identifier")}
        conventions = self._conventions()
        settled = {name: convention for name, convention in conventions.items() if convention}
        is_format_1 = any(
            each.convention is None if isinstance(each, Number) else each.spelling == "canonical"
            for each in self._encoders.values()
        )
        return Schema(kinds | self.kinds_, settled, not is_format_1)

    def _conventions(self) -> dict[str, str | None]:
        return {name: encoder.convention for name, encoder in self._encoders.items() if isinstance(encoder, Number)}

    def _survey(self, X: object) -> _Survey:
        """Sum up one shard of a table, for `_adopt`."""
        return self._read(Table.from_any(X))[0]

    def _adopt(self, surveys: list[_Survey]) -> None:
        """Fit on the table whose shards were surveyed."""
        n_rows, merged = sum(survey.n_rows for survey in surveys), dict[str, ColumnSurvey]()
        if not n_rows:
            raise InputError("the table has no rows")
        for column in (column for survey in surveys for column in survey.columns):
            merged[column.name] = merged[column.name] + column if column.name in merged else column
        used = {name: column for name, column in merged.items() if column.kind not in _UNUSED}
        if not used:
            raise InputError("the table has no column to make features from")
        found = [name for name, column in used.items() if column.is_identifier]
        if 0 < len(found) < len(used):
            used = {name: column for name, column in used.items() if name not in found}
            advice = "To keep one, give its kind (--numeric or --categorical; in Python, `kinds`)"
            _warn(f"left out as an identifier, with its own value in each row: {listed(found)}. {advice}")
        encoders = self._fit_encoders(used, n_rows, surveys[0].date_order)
        if not any(isinstance(encoder, Number) or encoder.values for encoder in encoders.values()):
            raise InputError(f"the table gives no features: no word or category is in {self.min_count} or more rows")
        identifiers = [name for name, column in merged.items() if name not in used and column.kind != "ignore"]
        self._take(list(merged), any(survey.named for survey in surveys if survey.n_rows), encoders, identifiers)
        if empty := [name for name, column in used.items() if not column.n_present]:
            _warn(f"every cell is empty in {listed(empty)}")
        _warn_of_gaps([name for name in self._conventions() if 0 < used[name].n_present < n_rows])
        for name, encoder in encoders.items():
            if isinstance(encoder, Category):
                _say_spellings(used[name], encoder)

    def _fit_encoders(self, used: dict[str, ColumnSurvey], n_rows: int, date_order: str) -> dict[str, Encoder]:
        kinds = {name: column.decide() for name, column in used.items()}
        stated = {"number": self.decimal, "date": self.date_order or date_order}
        shown = {kind: set[str]() for kind in NOTATIONS}
        for name, kind in kinds.items():
            if kind in NOTATIONS:
                shown[kind] |= used[name].measures[kind].shown
        encoders: dict[str, Encoder] = {}
        for name, kind in kinds.items():
            if kind in NOTATIONS:
                convention = stated[kind] or used[name].measures[kind].convention(name, NOTATIONS[kind], shown[kind])
                encoders[name] = fit_measured(used[name], kind, n_rows, self.scale, convention)
            else:
                encoders[name] = fit_counted(used[name], kind, n_rows, self.min_count)
        return encoders

    def _rows(self, X: object) -> Rows:
        """The features in the layout that the solvers read."""
        self._fitted()
        return self._rows_of(table := Table.from_any(X), self._find(table))

    def _rows_of(self, table: Table, cells: dict[str, Cells]) -> Rows:
        encoders = dict(self._encoders)
        measured = {name: encoder for name, encoder in encoders.items() if isinstance(encoder, Number)}
        for name, encoder in measured.items():
            if encoder.kind == "date" and table.date_order:
                encoders[name] = measured[name] = replace(encoder, convention=table.date_order)
        for notation in (NUMBERS,) if table.date_order else (NUMBERS, DATES):
            conventions = {
                name: each.convention or ""
                for name, each in measured.items()
                if each.kind == notation.kind and not (cells[name].is_float and notation is NUMBERS)
            }
            notation.refuse_other_dialect(
                (name, cells[name].written, cells[name].parsed(notation, convention).shown, convention)
                for name, convention in conventions.items()
            )
        rows, gaps = _encode(encoders, cells)
        _warn_of_gaps(gaps)
        categories = {name: encoder for name, encoder in encoders.items() if isinstance(encoder, Category)}
        if strange := [name for name, encoder in categories.items() if encoder.is_strange(cells[name])]:
            _warn(f"most values in {listed(strange)} were not seen in training, and count for nothing")
        return rows

    def _fit_rows(self, X: object) -> Rows:
        """`fit` and `_rows` in one reading."""
        survey, cells = self._read(Table.from_any(X))
        self._adopt([survey])
        return _encode(self._encoders, cells)[0]

    def _to_state(self) -> dict[str, object]:
        """The parameters and all that was fitted, as plain values and arrays."""
        kinds = None if self.kinds is None else {str(name): kind for name, kind in self.kinds.items()}
        params = {
            "scale": bool(self.scale),
            "kinds": kinds,
            "ngrams": int(self.ngrams),
            "min_count": int(self.min_count),
            "decimal": self.decimal,
            "date_order": self.date_order,
        }
        if not self.__sklearn_is_fitted__():
            return {"params": params}
        encoders = [[name, encoder.kind, encoder.to_state()] for name, encoder in self._encoders.items()]
        columns = {"columns": self._columns, "named": self._named, "identifiers": self._identifiers}
        return {"params": params, **columns, "encoders": encoders}

    @classmethod
    def _from_state(cls, state: dict[str, Any], fitted: bool = False) -> "TableFeatures":
        """Undo `_to_state`, refusing a state that it could not have made, or an unfitted one if it must be `fitted`."""
        try:
            features = cls(**state["params"])
            features._check_params()
            if fitted or "encoders" in state:
                columns = distinct_strings(state["columns"], "the column names")
                encoders = {name: restore_encoder(kind, saved) for name, kind, saved in state["encoders"]}
                require(encoders and encoders.keys() <= set(columns), "its columns do not match")
                identifiers = distinct_strings(state["identifiers"], "the identifiers")
                features._take(columns, bool(state["named"]), encoders, identifiers)
        except (KeyError, TypeError, ValueError, IndexError) as error:
            raise ModelFileError(f"the table's features are damaged: {error}") from None
        return features

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _DEFAULTS}

    def set_params(self, **params: object) -> "TableFeatures":
        for name, value in params.items():
            if name not in _DEFAULTS:
                raise InputError(f"TableFeatures has no parameter {name!r}; it has {', '.join(_DEFAULTS)}")
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        changed = (f"{name}={value!r}" for name, value in self.get_params().items() if value != _DEFAULTS[name])
        return f"TableFeatures({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_encoders")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        inputs = InputTags(allow_nan=True, categorical=True, string=True, dict=True)
        return Tags(None, TargetTags(required=False), TransformerTags(), input_tags=inputs)

    def _check_params(self) -> None:
        require_flag("scale", self.scale)
        for name in ("ngrams", "min_count"):
            require_whole(name, getattr(self, name))
        kinds = {} if self.kinds is None else self.kinds
        if not isinstance(kinds, Mapping) or any(kind not in (*KINDS, *_UNUSED) for kind in kinds.values()):
            raise InputError(f"kinds must map columns to one of {listed([*KINDS, *_UNUSED])}, not {kinds!r}")
        for name, notation in (("decimal", NUMBERS), ("date_order", DATES)):
            if (value := getattr(self, name)) not in (None, *notation.conventions):
                raise InputError(f"{name} must be one of {listed([*notation.conventions])} or None, not {value!r}")

    def _read(self, table: Table) -> tuple[_Survey, dict[str, Cells]]:
        self._check_params()
        kinds, given = dict(table.kinds), {str(name): kind for name, kind in (self.kinds or {}).items()}
        for (name, kind), at in zip(given.items(), find_columns(list(given), table.names), strict=True):
            if at is not None:
                kinds[table.names[at]] = kind
            elif len(table):
                raise InputError(f"a kind is given for column {name!r}, but the columns are {listed(table.names)}")
        cells = {name: self._cells(table, name, at) for at, name in enumerate(table.names)}
        names = table.names if len(table) else ()
        columns = [ColumnSurvey.of(cells[name], kinds.get(name), table.marks.get(name, "")) for name in names]
        return _Survey(len(table), table.named, table.date_order, columns), cells

    def _cells(self, table: Table, name: str, at: int) -> Cells:
        return Cells(name, table.columns[at], self.ngrams, table.kinds.get(table.names[at]))

    def _take(self, columns: list[str], named: bool, encoders: dict[str, Encoder], identifiers: list[str]) -> None:
        self._columns, self._named, self._encoders, self._identifiers = columns, named, encoders, identifiers
        self.n_features_in_ = len(columns)
        self.feature_names_in_ = objects(list(encoders))
        self.kinds_ = {name: encoder.kind for name, encoder in encoders.items()}

    def _fitted(self) -> dict[str, Encoder]:
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError("This TableFeatures is not fitted yet. Call `fit` first.")
        return self._encoders

    def _find(self, table: Table) -> dict[str, Cells]:
        """The fitted columns of a table: by name where both have names, else by position."""
        wanted = list(self._encoders)
        if not len(table):
            return {name: Cells(name, np.zeros(0), self.ngrams) for name in wanted}
        places = find_columns(wanted, table.names)
        if not table.named or (not self._named and None in places):
            order = self._columns if len(table.names) == len(self._columns) else wanted
            if len(table.names) != len(order):
                raise InputError(f"X has {len(table.names)} columns, but {len(order)} were fitted: {listed(order)}")
            places = find_columns(wanted, order)
        if absent := [name for name, at in zip(wanted, places, strict=True) if at is None]:
            raise InputError(f"the table lacks {listed(absent)}; its columns are {listed(table.names)}")
        pairs = zip(wanted, places, strict=True)
        return {name: self._cells(table, name, at) for name, at in pairs if at is not None}


def _encode(encoders: dict[str, Encoder], cells: dict[str, Cells]) -> tuple[Rows, list[str]]:
    """The features, and the names of the columns of numbers that have missing cells but no flag for them."""
    parts: list[Rows] = []
    gaps: list[str] = []
    for _, run in groupby(encoders.items(), key=lambda item: isinstance(item[1], Number)):
        numbers = {}
        for name, encoder in run:
            if isinstance(encoder, Number):
                numbers[name] = encoder
            else:
                parts.append(encoder.encode(cells[name]))
        if numbers:
            matrix, more = encode_numbers(list(numbers.values()), [cells[name] for name in numbers])
            parts.append(matrix)
            gaps += more
    return side_by_side(parts), gaps


def needs_table_features(X: Any) -> bool:
    """Whether X is something other than a matrix of numbers: a `Table`, texts, or columns that are not numbers."""
    if isinstance(X, Table | Mapping):
        return not hasattr(X, "tocsr")
    if frames.is_frame(X):
        return not frames.is_numeric(X)
    if frames.is_series(X):
        X = frames.wrapped(X).drop_nulls().head(1).to_list()
    if isinstance(X, list | tuple) or getattr(X, "ndim", None) == 1:
        return isinstance(next((item for item in X if not isinstance(item, float | None)), None), str | Mapping)
    return False


def _exported(rows: Rows) -> Any:
    if isinstance(rows, np.ndarray):
        return rows
    matrix = rows.to_scipy()
    if matrix.nnz < 2**31:  # many of scikit-learn's estimators refuse wider indices
        matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return matrix


def _say_spellings(column: ColumnSurvey, encoder: Category) -> None:
    for group in lookalikes(column.counts("category"))[:1] if column.kind is None else ():
        outcome = "each is a category" if all(value in encoder.index for value in group) else "they count as one"
        _warn(f"in column {column.name!r}, {listed(group)} differ only in case or spelling; {outcome}")


def _warn_of_gaps(names: list[str]) -> None:
    if names:
        _warn(f"numbers are missing in {listed(names)}; the column's mean in training stands in for them")


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=4)
