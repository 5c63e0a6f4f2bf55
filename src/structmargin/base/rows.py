"""From users' arrays, sparse matrices and tables to checked feature rows."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from structmargin import limits
from structmargin.engine.scoring.rows import Rows, SparseRows
from structmargin.errors import ExampleError, InputError
from structmargin.storage import checks
from structmargin.storage.migrations import State
from structmargin.tables import frames
from structmargin.tables.cells import Cells
from structmargin.tables.columns import find_columns
from structmargin.tables.encoders import read_values
from structmargin.tables.features import TableFeatures, needs_table_features
from structmargin.tables.numbers import NUMBERS
from structmargin.tables.rows import resized, take_rows
from structmargin.tables.table import Table

from .parameters import Params

_SCORES_AT_ONCE = 2**20


def pieces(rows: Rows, n_scores: int) -> Iterator[Rows]:
    """A few rows at a time, so that memory does not grow with the rows times the scores of each."""
    step = max(1, _SCORES_AT_ONCE // n_scores)
    if len(rows) <= step:
        yield rows
        return
    for start in range(0, len(rows), step):
        end = min(start + step, len(rows))
        yield rows[start:end] if isinstance(rows, np.ndarray) else take_rows(rows, np.arange(start, end))


def as_rows(X: Any, names: np.ndarray | None = None) -> Rows:
    """Rows that compiled code can trust, from a matrix of numbers."""
    rows = X if isinstance(X, SparseRows) else _sparse(X) if hasattr(X, "tocsr") else _dense(X)
    values = rows.values if isinstance(rows, SparseRows) else rows
    if not np.isfinite(values).all():
        at = int(np.flatnonzero(~np.isfinite(values))[0])
        if isinstance(rows, SparseRows):
            sample, feature = int(np.searchsorted(rows.indptr, at, "right")) - 1, int(rows.indices[at])
        else:
            sample, feature = divmod(at, rows.shape[1])
        name = feature if names is None or len(names) != rows.shape[1] else repr(str(names[feature]))
        raise ExampleError(sample, f"feature {name} is {'NaN' if np.isnan(values.flat[at]) else 'infinite (inf)'}")
    return rows


def _sparse(X: Any) -> SparseRows:
    if X.ndim != 2 or X.dtype.kind == "c":
        raise InputError(f"X must be a 2-D matrix of real numbers, not {X.ndim}-D of {X.dtype}")
    limits.FEATURE_INDEX.check(X.shape[1], "X")
    matrix = X.tocsr()
    indptr, indices = matrix.indptr, matrix.indices
    if (np.diff(indptr) < 0).any() or (len(indices) and not 0 <= indices.min() <= indices.max() < X.shape[1]):
        raise InputError("X is a malformed sparse matrix: an index lies outside its shape")
    return SparseRows.from_scipy(matrix)


def _dense(X: Any) -> np.ndarray:
    try:
        matrix = frames.wrapped(X).to_numpy() if frames.is_frame(X) else np.asarray(X)
        if matrix.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        matrix = np.require(matrix, np.float64, ["C", "W", "E"])
    except ValueError as error:
        raise InputError(f"X must be a matrix of numbers, with rows of one length: {error}") from None
    if matrix.ndim != 2:
        raise InputError(f"X must have a row for each example, not shape {matrix.shape}. Reshape your data to 2-D.")
    return matrix


class RowEncoder:
    """Applies the parameter `features`: None, a `TableFeatures`, or a function from X to a matrix."""

    def __init__(self, params: Params) -> None:
        features = params["features"]
        if not (features is None or isinstance(features, TableFeatures) or callable(features)):
            raise InputError(f"features must be None, a TableFeatures or a function, not {features!r}")
        self.table = copy.deepcopy(features) if isinstance(features, TableFeatures) else None
        self.function = features if self.table is None else None
        self.is_gram = isinstance(params.get("kernel"), str) and params["kernel"] == "precomputed"
        self.n_features = 0
        self.columns: np.ndarray | None = None  # the names of a data frame's columns, where it is taken as a matrix

    def _table_for(self, X: object) -> TableFeatures | None:
        """A data frame with names is a table whatever it holds, unless it stands for a sparse or a Gram matrix."""
        if self.table is not None or self.function is not None:
            return self.table
        is_named_frame = self._names(X) is not None and not frames.is_sparse(X) and not self.is_gram
        return TableFeatures() if is_named_frame or needs_table_features(X) else None

    def survey(self, X: object) -> State:
        if table := self._table_for(X):
            return {"table": table._survey(X)}
        return {"width": self._numeric(X).shape[1], "columns": self._names(X), "open": isinstance(X, SparseRows)}

    def adopt(self, surveys: list[State]) -> None:
        if len({"table" in survey for survey in surveys}) > 1:
            raise InputError("some shards hold only numbers and others do not; pass features=TableFeatures()")
        if "table" in surveys[0]:
            self.table = self.table or TableFeatures()
            self.table._adopt([survey["table"] for survey in surveys])
            self.n_features = len(self.table.get_feature_names_out())
            return
        self.n_features, self.columns = max(survey["width"] for survey in surveys), surveys[0]["columns"]
        for number, survey in enumerate(surveys):
            if survey["width"] != self.n_features and not survey["open"]:
                raise InputError(f"shard {number} has {survey['width']} features, but another has {self.n_features}")

    def fit_rows(self, X: object) -> Rows:
        """Fit on X and encode it, in one reading."""
        self.table = self._table_for(X)
        rows = self.table._fit_rows(X) if self.table else self._numeric(X)
        self.n_features, self.columns = rows.shape[1], None if self.table else self._names(X)
        if self.n_features == 0:
            raise InputError(f"X has 0 feature(s) (shape={rows.shape}) while a minimum of 1 is required.")
        return rows

    def rows(self, X: object) -> Rows:
        """Encode input. A data frame's columns are found by name; a file's sparse rows may be narrower or wider."""
        if self.table:
            return self.table._rows(X)
        if self.function is None and needs_table_features(X):
            X = self._from_table(X)
        elif self.columns is not None and (names := self._names(X)) is not None:
            X = frames.wrapped(X)[:, _find(self.columns, names)].to_native()
        rows = self._numeric(X)
        if isinstance(X, SparseRows):
            return resized(X, self.n_features)
        if rows.shape[1] != self.n_features:
            raise InputError(f"X has {rows.shape[1]} features, but the model is expecting {self.n_features} features")
        return rows

    def _from_table(self, X: object) -> np.ndarray:
        """A table of cells, such as the command line reads, for a model that was trained on a matrix."""
        table = Table.from_any(X)
        places = range(len(table.names)) if self.columns is None else _find(self.columns, table.names)
        matrix = np.empty((len(table), len(places)))
        for number, at in enumerate(places):
            matrix[:, number] = read_values(Cells(table.names[at], table.columns[at]), NUMBERS, "")
        return matrix

    def _numeric(self, X: object) -> Rows:
        return as_rows(self.function(X)) if self.function else as_rows(X, self._names(X))

    def _names(self, X: object) -> np.ndarray | None:
        names = frames.wrapped(X).columns if self.function is None and frames.is_frame(X) else []
        return np.array(names, object) if names and all(isinstance(name, str) for name in names) else None

    @property
    def feature_names(self) -> np.ndarray | None:
        """A name for each feature, where they have any."""
        return self.table.get_feature_names_out() if self.table else self.columns

    @property
    def input_names(self) -> np.ndarray | None:
        """The names of the input's columns, where they have any."""
        return self.table.feature_names_in_ if self.table else self.columns

    def to_state(self) -> State:
        return {"table": self.table and self.table._to_state(), "n_features": self.n_features, "columns": self.columns}

    def restore(self, state: State) -> None:
        self.table = None if state["table"] is None else TableFeatures._from_state(state["table"], fitted=True)
        self.n_features, self.columns = state["n_features"], state["columns"]
        checks.require(type(self.n_features) is int and self.n_features > 0, "its number of features is not a count")
        checks.require(self.columns is None or self.columns.shape == (self.n_features,), "its columns do not match")


def _find(wanted: np.ndarray, names: Iterable[str]) -> list[int]:
    """The positions of the training columns."""
    found = find_columns(wanted.tolist(), list(names))
    if None in found:
        raise InputError(f"the input lacks the column {wanted[found.index(None)]!r}, which the model was trained on")
    return [at for at in found if at is not None]


def row_fingerprints(shared: int, codes: np.ndarray) -> np.ndarray:
    """Fingerprints of examples that are one row and one class each. `shared` covers the classes and the loss."""
    return np.uint64(shared) + codes.astype(np.uint64)
