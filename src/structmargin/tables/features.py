"""Tables of numbers, categories and text to feature rows."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, InputWarning, ModelFileError
from ..parameters import require_flag, require_whole
from ..scoring.rows import Rows
from ..storage.checks import require
from .encoders import KINDS, Category, Encoder, Number, distinct_strings, fit_encoder, restore_encoder
from .rows import side_by_side
from .survey import Cells, ColumnSurvey
from .table import Table, find_columns, lookalikes, objects

_DEFAULTS = {"scale": True, "kinds": None, "ngrams": 1, "min_count": 1}


class _Survey(NamedTuple):
    n_rows: int
    named: bool
    columns: list[ColumnSurvey]


class TableFeatures:
    """Turns a table into features: standardised numbers, one feature per category, and tf-idf for text.

    A table is a data frame, a dict of columns, a list of texts, of dicts or of rows, or a 2-D array. Columns are found
    again by name, in any order and letter case. This is a scikit-learn transformer.

    Parameters
    ----------
    scale : bool, default=True
        Give each column of numbers mean 0 and variance 1.
    kinds : mapping, optional
        Column names to "number", "category", "text" or "ignore". Other columns are judged by their cells.
    ngrams : int, default=1
        The longest run of words that is a feature of text.
    min_count : int, default=1
        Drop the categories and terms that are in fewer rows than this.

    Attributes
    ----------
    feature_names_in_ : ndarray of str
        The columns in use.
    kinds_ : dict
        The kind of each of them.
    """

    def __init__(
        self, *, scale: bool = True, kinds: Mapping[Any, str] | None = None, ngrams: int = 1, min_count: int = 1
    ) -> None:
        self.scale, self.kinds, self.ngrams, self.min_count = scale, kinds, ngrams, min_count

    def fit(self, X: Any, y: Any = None) -> "TableFeatures":
        """Learn each column's kind, and its scaling, categories or terms."""
        self._adopt([self._survey(X)])
        return self

    def transform(self, X: Any) -> Any:
        """The features: an array if all columns are numbers, else a SciPy CSR array."""
        return _exported(self._rows(X))

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` and `transform` in one reading."""
        return _exported(self._fit_rows(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """A name for each feature: `age`, `age is missing`, `colour=red`, `title:shoes`."""
        return objects([name for column, encoder in self._fitted().items() for name in encoder.names(column)])

    def _survey(self, X: Any) -> _Survey:
        """Sum up one shard of a table, for `_adopt`."""
        return self._read(Table.from_any(X))[0]

    def _adopt(self, surveys: list[_Survey]) -> None:
        """Fit on the table whose shards were surveyed."""
        n_rows, merged = sum(survey.n_rows for survey in surveys), dict[str, ColumnSurvey]()
        if not n_rows:
            raise InputError("the table has no rows")
        for column in (column for survey in surveys for column in survey.columns):
            merged[column.name] = merged[column.name] + column if column.name in merged else column
        used = {name: column for name, column in merged.items() if column.kind != "ignore"}
        if not used:
            raise InputError("the table has no column to make features from")
        encoders = {name: fit_encoder(column, n_rows, self.scale, self.min_count) for name, column in used.items()}
        if not any(isinstance(encoder, Number) or encoder.values for encoder in encoders.values()):
            raise InputError(f"the table gives no features: no word or category is in {self.min_count} or more rows")
        self._take(list(merged), any(survey.named for survey in surveys if survey.n_rows), encoders)
        if empty := [name for name, column in used.items() if not column.n_present]:
            _warn(f"every cell is empty in {_some(empty)}")
        numbers = [name for name, kind in self.kinds_.items() if kind == "number"]
        _warn_of_gaps([name for name in numbers if 0 < used[name].n_present < n_rows])
        for name, encoder in encoders.items():
            if isinstance(encoder, Category) and (similar := lookalikes(encoder.values)):
                _warn(f"in column {name!r}, {_some(similar[0])} differ only in case or spelling; each is a category")

    def _rows(self, X: Any) -> Rows:
        """The features in the layout that the solvers read."""
        encoders = self._fitted()
        cells = self._find(Table.from_any(X))
        rows = self._encode(cells)
        unflagged = [name for name, encoder in encoders.items() if isinstance(encoder, Number) and not encoder.has_flag]
        _warn_of_gaps([name for name in unflagged if np.isnan(cells[name].parsed[0]).any()])
        categories = {name: encoder for name, encoder in encoders.items() if isinstance(encoder, Category)}
        if strange := [name for name, encoder in categories.items() if encoder.is_strange(cells[name])]:
            _warn(f"most values in {_some(strange)} were not seen in training, and count for nothing")
        return rows

    def _fit_rows(self, X: Any) -> Rows:
        """`fit` and `_rows` in one reading."""
        survey, cells = self._read(Table.from_any(X))
        self._adopt([survey])
        return self._encode(cells)

    def _to_state(self) -> dict[str, Any]:
        """The parameters and all that was fitted, as plain values and arrays."""
        kinds = None if self.kinds is None else {str(name): kind for name, kind in self.kinds.items()}
        params = {
            "scale": bool(self.scale),
            "kinds": kinds,
            "ngrams": int(self.ngrams),
            "min_count": int(self.min_count),
        }
        if not self.__sklearn_is_fitted__():
            return {"params": params}
        encoders = [[name, encoder.kind, encoder.to_state()] for name, encoder in self._encoders.items()]
        return {"params": params, "columns": self._columns, "named": self._named, "encoders": encoders}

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
                features._take(columns, bool(state["named"]), encoders)
        except (KeyError, TypeError, ValueError, IndexError) as error:
            raise ModelFileError(f"the table's features are damaged: {error}") from None
        return features

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _DEFAULTS}

    def set_params(self, **params: Any) -> "TableFeatures":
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
        if not isinstance(kinds, Mapping) or any(kind not in (*KINDS, "ignore") for kind in kinds.values()):
            raise InputError(f"kinds must map columns to 'number', 'category', 'text' or 'ignore', not {kinds!r}")

    def _read(self, table: Table) -> tuple[_Survey, dict[str, Cells]]:
        self._check_params()
        kinds, given = dict(table.kinds), {str(name): kind for name, kind in (self.kinds or {}).items()}
        for (name, kind), at in zip(given.items(), find_columns(list(given), table.names), strict=True):
            if at is not None:
                kinds[table.names[at]] = kind
            elif len(table):
                raise InputError(f"a kind is given for column {name!r}, but the columns are {_some(table.names)}")
        cells = {
            name: Cells(name, column, self.ngrams) for name, column in zip(table.names, table.columns, strict=True)
        }
        columns = [
            ColumnSurvey(name, self.ngrams, "ignore")
            if kinds.get(name) == "ignore"
            else ColumnSurvey.of(cells[name], kinds.get(name))
            for name in (table.names if len(table) else ())
        ]
        return _Survey(len(table), table.named, columns), cells

    def _take(self, columns: list[str], named: bool, encoders: dict[str, Encoder]) -> None:
        self._columns, self._named, self._encoders = columns, named, encoders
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
                raise InputError(f"X has {len(table.names)} columns, but {len(order)} were fitted: {_some(order)}")
            places = find_columns(wanted, order)
        if absent := [name for name, at in zip(wanted, places, strict=True) if at is None]:
            raise InputError(f"the table lacks {_some(absent)}; its columns are {_some(table.names)}")
        pairs = zip(wanted, places, strict=True)
        return {name: Cells(name, table.columns[at], self.ngrams) for name, at in pairs if at is not None}

    def _encode(self, cells: dict[str, Cells]) -> Rows:
        return side_by_side([encoder.encode(cells[name]) for name, encoder in self._encoders.items()])


def needs_table_features(X: Any) -> bool:
    """Whether X is something other than a matrix of numbers: a `Table`, texts, or columns that are not numbers."""
    if isinstance(X, Table | Mapping):
        return not hasattr(X, "tocsr")
    if hasattr(X, "columns") and hasattr(X, "dtypes"):
        return not all(str(dtype).lower().startswith(("int", "uint", "float", "bool", "sparse")) for dtype in X.dtypes)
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


def _warn_of_gaps(names: list[str]) -> None:
    if names:
        _warn(f"numbers are missing in {_some(names)}; the column's mean in training stands in for them")


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=4)


def _some(names: list[str]) -> str:
    return ", ".join(map(repr, names[:8])) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")
