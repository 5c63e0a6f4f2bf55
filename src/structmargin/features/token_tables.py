"""Sequences that are tables with a row for each token."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..errors import ExampleError, InputError
from ..scoring.rows import Rows
from ..storage.checks import require
from ..tables.features import TableFeatures, needs_table_features
from ..tables.table import Table
from .attributes import TokenError
from .tokens import Sequences


class TokenTables:
    """A fitted copy of `TableFeatures` over the rows of all sequences.

    A `plain` one stands for data frames of numbers with no `features`: like arrays they are neither scaled nor filled
    in, but their columns are found by name.
    """

    def __init__(self, features: TableFeatures | None, plain: bool = False) -> None:
        self._features = TableFeatures(**features.get_params()) if features else TableFeatures(scale=not plain)
        self.plain = plain

    @staticmethod
    def is_plain(frame: Any) -> bool:
        return not needs_table_features(frame)

    def survey(self, sequences: Sequences) -> Any:
        with self._joined(sequences) as table:
            return self._features._survey(table)

    def adopt(self, surveys: list[Any]) -> None:
        with _rows_as_tokens():
            self._features._adopt(surveys)

    def rows(self, sequences: Sequences) -> Rows:
        with self._joined(sequences) as table:
            return self._features._rows(table)

    def columns(self) -> list[str]:
        return self._features.feature_names_in_.tolist()

    def names(self) -> list[str]:
        return self._features.get_feature_names_out().tolist()

    def to_state(self) -> dict[str, Any]:
        return {"features": self._features._to_state(), "plain": self.plain}

    @classmethod
    def from_state(cls, state: Any) -> "TokenTables":
        require(isinstance(state, dict) and isinstance(state.get("features"), dict), "the table's features are missing")
        require("encoders" in state["features"], "the table's features are not fitted")
        tables = cls(None, bool(state.get("plain")))
        tables._features = TableFeatures._from_state(state["features"])
        return tables

    @contextmanager
    def _joined(self, sequences: Sequences) -> Iterator[Table]:
        """All tokens as one table, with a fault in one of its rows traced to the sample and token."""
        parts = []
        for number in np.flatnonzero(np.diff(sequences.starts)).tolist():
            try:
                parts.append(Table.from_any(sequences.given[number]))
            except InputError as error:
                raise ExampleError(number, str(error)) from None
            if odd := set(parts[-1].names) ^ set(parts[0].names):
                raise ExampleError(number, f"column {min(odd)!r} is in this sequence or in the first, but not in both")
        table = Table.concat(parts) if parts else Table([], [])
        with sequences.locating(), _rows_as_tokens():
            for name, column in zip(table.names, table.columns, strict=True):
                if self.plain and column.dtype != object and not (finite := np.isfinite(column)).all():
                    token = int(finite.argmin())
                    raise TokenError(token, f"feature {name!r} is {column[token]}, not a finite number")
            yield table


@contextmanager
def _rows_as_tokens() -> Iterator[None]:
    try:
        yield
    except ExampleError as error:
        raise TokenError(error.example, error.cause) from None
