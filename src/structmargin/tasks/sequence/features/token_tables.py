"""Sequences that are tables with a row for each token."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from structmargin.engine.scoring.rows import Rows
from structmargin.errors import ExampleError, InputError, InputWarning
from structmargin.io.output import listed
from structmargin.storage.checks import require
from structmargin.tables.cells import Cells
from structmargin.tables.columns import find_columns, name_key
from structmargin.tables.dates import DATES
from structmargin.tables.features import TableFeatures
from structmargin.tables.growing import grown
from structmargin.tables.identifiers import Uniqueness
from structmargin.tables.table import Table, as_strings

from .attributes import TokenError
from .tokens import Sequences

KEY_NAMES = ("sequence", "sequenceid", "sentence", "sentenceid", "sentenceidx", "sentence#", "sentid", "qid")


class TokenTables:
    """A fitted copy of `TableFeatures` over the rows of all sequences."""

    def __init__(self, features: TableFeatures | None) -> None:
        self._features = TableFeatures(**features.get_params()) if features else TableFeatures()

    def survey(self, sequences: Sequences) -> Any:
        with self._joined(sequences) as table:
            keys = [name for name in _keys(table, sequences.starts) if not self._is_declared(name)]
            if not 0 < len(keys) < len(table.names):
                return self._features._survey(table)
            advice = "To keep one, give its kind (--numeric or --categorical; in Python, `kinds`)"
            message = f"left out as an identifier, with its own value in each sequence: {listed(keys)}. {advice}"
            warnings.warn(message, InputWarning, stacklevel=2)
            return self._features._survey(replace(table, kinds=table.kinds | dict.fromkeys(keys, "identifier")))

    def _is_declared(self, name: str) -> bool:
        return name_key(name) in {name_key(str(given)) for given in self._features.kinds or ()}

    def adopt(self, surveys: list[Any]) -> None:
        with _rows_as_tokens():
            self._features._adopt(surveys)

    def rows(self, sequences: Sequences) -> Rows:
        with self._joined(sequences) as table:
            return self._features._rows(table)

    def grown(self, sequences: Sequences) -> "TokenTables":
        """A copy that also has these sequences' terms and categories."""
        more = TokenTables(None)
        with self._joined(sequences) as table:
            more._features = grown(self._features, table)[0]
        return more

    @property
    def features(self) -> TableFeatures:
        return self._features

    def columns(self) -> list[str]:
        return self._features.feature_names_in_.tolist()

    def names(self) -> list[str]:
        return self._features.get_feature_names_out().tolist()

    def to_state(self) -> dict[str, Any]:
        return {"features": self._features._to_state()}

    @classmethod
    def from_state(cls, state: Any) -> "TokenTables":
        require(isinstance(state, dict) and isinstance(state.get("features"), dict), "the table's features are missing")
        require("encoders" in state["features"], "the table's features are not fitted")
        tables = cls(None)
        tables._features = TableFeatures._from_state(state["features"])
        return tables

    def _in_use(self, table: Table) -> Table:
        """Once fitted, a sequence's columns under their names from training, whatever else it has."""
        if not (self._features.__sklearn_is_fitted__() and table.named):
            return table
        names = self.columns()
        if names == table.names or None in (places := find_columns(names, table.names)):
            return table
        pairs = [
            (name, table.names[at], table.columns[at]) for name, at in zip(names, places, strict=True) if at is not None
        ]
        kinds = {name: table.kinds[own] for name, own, _ in pairs if own in table.kinds}
        return replace(table, names=names, columns=[column for _, _, column in pairs], kinds=kinds)

    @contextmanager
    def _joined(self, sequences: Sequences) -> Iterator[Table]:
        """All tokens as one table, with a fault in one of its rows traced to the sample and token."""
        parts = []
        for number in np.flatnonzero(np.diff(sequences.starts)).tolist():
            try:
                parts.append(self._in_use(Table.from_any(sequences.given[number])))
            except InputError as error:
                raise ExampleError(number, str(error)) from None
            if odd := set(parts[-1].names) ^ set(parts[0].names):
                raise ExampleError(number, f"column {min(odd)!r} is in this sequence or in the first, but not in both")
        table = Table.concat(parts) if parts else Table([], [])
        with sequences.locating(), _rows_as_tokens():
            yield table


def token_columns(sequence: object, names: Sequence[str]) -> list[tuple[str, ...]]:
    """The tokens of a table or of a list of records, each as its cells in the columns of these names."""
    table = Table.from_any(sequence)
    places = find_columns(names, table.names)
    if absent := [name for name, at in zip(names, places, strict=True) if at is None]:
        raise InputError(f"the table lacks {listed(absent)}; its columns are {listed(table.names)}")
    return list(zip(*(as_strings(table.columns[at]).tolist() for at in places if at is not None), strict=True))


def _keys(table: Table, starts: np.ndarray) -> Iterator[str]:
    """The columns that only name the sequences, as the one by which a data frame was grouped does."""
    firsts, lengths = starts[:-1][np.diff(starts) > 0], np.diff(starts)[np.diff(starts) > 0]
    for name, column in zip(table.names, table.columns, strict=True):
        values = column[firsts]
        if len(set(values.tolist())) < max(len(values), 2) or (np.repeat(values, lengths) != column).any():
            continue
        cells = Cells(name, values)
        if table.kinds.get(name) == "date" or (column.dtype == object and not len(cells.parsed(DATES).others)):
            continue
        if name_key(name) in (*KEY_NAMES, "session") or Uniqueness.of(cells).is_identifier(name):
            yield name


@contextmanager
def _rows_as_tokens() -> Iterator[None]:
    try:
        yield
    except ExampleError as error:
        raise TokenError(error.example, error.cause) from None
