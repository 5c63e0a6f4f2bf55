"""Brings feature rows to a total variance of 1, so that one C suits any data.

It also puts the intercepts and the pairs, whose features are 1, on a par with a whole row. Beside hundreds of
standardised columns they would be regularised too strongly to be learned.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from structmargin.engine.scoring.rows import Rows, SparseRows
from structmargin.errors import InputError
from structmargin.storage import checks
from structmargin.storage.migrations import State

from .targets import row_numbers

_CONSTANT = 1e-12  # A column that deviates by less than this share of its mean differs only by rounding.
# Rows with so many non-zero values, in so small a share of their columns, are bags of words or like them.
_FEWEST_WORDS, _MOST_DENSITY = 10, 0.1


class Moments(NamedTuple):
    """A summary of each column of some rows."""

    n_rows: int
    mean: np.ndarray
    variance: np.ndarray
    n_nonzero: np.ndarray

    @classmethod
    def of(cls, rows: Rows) -> "Moments":
        n, width = rows.shape
        with np.errstate(over="ignore", invalid="ignore"):
            if isinstance(rows, np.ndarray):
                return cls(n, rows.mean(axis=0), rows.var(axis=0), np.count_nonzero(rows, axis=0))
            values = _values(rows)
            mean, n_stored = np.bincount(rows.indices, values, width) / n, np.bincount(rows.indices, minlength=width)
            squares = np.bincount(rows.indices, (values - mean[rows.indices]) ** 2, width) + (n - n_stored) * mean**2
        return cls(n, mean, np.maximum(squares, 0) / n, np.bincount(rows.indices[values != 0], minlength=width))

    @classmethod
    def merge(cls, parts: list["Moments"]) -> "Moments":
        n = sum(part.n_rows for part in parts)
        mean = np.sum([part.n_rows / n * part.mean for part in parts], axis=0)
        variance = np.sum([part.n_rows / n * (part.variance + (part.mean - mean) ** 2) for part in parts], axis=0)
        return cls(n, mean, variance, np.sum([part.n_nonzero for part in parts], axis=0))


@dataclass(frozen=True)
class Scaling:
    """(x − centre) · factor, and then perhaps a division by the length. Without a centre, sparse rows stay sparse."""

    centre: np.ndarray | None
    factor: np.ndarray
    to_unit_length: bool

    @classmethod
    def fit(cls, moments: Moments, by_column: bool) -> "Scaling":
        """`by_column` first puts the columns on one scale, which those from a table already have.

        Columns are then standardised, unless most cells are zero. In that case each is divided by the typical size of
        its non-zero values, and weighted by its inverse document frequency, as words are. Bags of words also get
        unit length, so that long and short texts count alike.
        """
        n, mean, variance, n_nonzero = moments
        if not np.isfinite(variance).all():
            raise InputError(f"feature {np.isfinite(variance).argmin()} holds numbers too large to work with")
        variance = np.where(np.sqrt(variance) > _CONSTANT * np.abs(mean), variance, 0.0)
        centre, factor = None, np.ones(len(mean))
        if by_column and 2 * n_nonzero.sum() > n * len(mean):
            centre, factor = mean, _reciprocal(np.sqrt(variance))
        elif by_column:
            typical = np.hypot(np.sqrt(variance), mean) * np.sqrt(n / np.maximum(n_nonzero, 1))
            factor = (1 + np.log((1 + n) / (1 + n_nonzero))) * _reciprocal(typical)
        are_bags = by_column and bool(_FEWEST_WORDS <= n_nonzero.sum() / n <= _MOST_DENSITY * len(mean))
        return cls(centre, factor / (np.linalg.norm(np.sqrt(variance) * factor) or 1.0), are_bags)

    def __call__(self, rows: Rows) -> Rows:
        if self.centre is not None:
            return ((rows if isinstance(rows, np.ndarray) else rows.to_scipy().toarray()) - self.centre) * self.factor
        if isinstance(rows, np.ndarray):
            rows = rows * self.factor
            return rows * _reciprocal(np.linalg.norm(rows, axis=1))[:, None] if self.to_unit_length else rows
        values = _values(rows) * self.factor[rows.indices]
        if self.to_unit_length:
            owners = row_numbers(rows)
            values *= _reciprocal(np.sqrt(np.bincount(owners, values**2)))[owners]
        return replace(rows, values=values)

    def to_state(self) -> State:
        return {"centre": self.centre, "factor": self.factor, "to_unit_length": self.to_unit_length}

    @classmethod
    def from_state(cls, state: State, n_features: int) -> "Scaling":
        centre = None if state["centre"] is None else checks.floats(state["centre"], (n_features,), "the centre")
        return cls(centre, checks.floats(state["factor"], (n_features,), "the scaling"), bool(state["to_unit_length"]))


def _values(rows: SparseRows) -> np.ndarray:
    return rows.values if len(rows.values) else np.ones(len(rows.indices))


def _reciprocal(sizes: np.ndarray) -> np.ndarray:
    return np.divide(1.0, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
