"""Trained weights, as they score new rows and as they are stored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from structmargin import limits
from structmargin.errors import InputError
from structmargin.storage import checks

from .kernels import Kernel, Points, gram, tiles
from .rows import Rows, SparseRows


class LinearScorer:
    """`rows @ matrix + intercept`."""

    def __init__(self, matrix: np.ndarray, intercept: np.ndarray | None = None) -> None:
        self.matrix = np.require(matrix, np.float64, ["C", "W"])
        self.intercept = intercept
        self.n_features, self.n_parts = self.matrix.shape

    def scores(self, rows: Rows) -> np.ndarray:
        _check_width(rows, self.n_features)
        scores = self.product(rows)
        if self.intercept is not None:
            scores += self.intercept
        return scores

    def product(self, rows: Rows) -> np.ndarray:
        if not isinstance(rows, SparseRows):
            return rows @ self.matrix
        matrix = self.matrix if self.matrix.flags.carray else np.require(self.matrix, requirements=["C", "W"])
        return _sparse_multiply()(rows, np.arange(len(rows)), matrix)

    def to_state(self) -> dict[str, Any]:
        """A bit for each weight, and the values of those that are not zero."""
        present = self.matrix != 0
        return {"present": np.packbits(present), "values": self.matrix[present], "intercept": self.intercept}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_features: int, n_parts: int) -> "LinearScorer":
        bits, values, intercept = stored_weights(state, n_features, n_parts)
        matrix = np.zeros(n_features * n_parts)
        matrix[np.flatnonzero(np.unpackbits(bits, count=len(matrix)).view(bool))] = values
        return cls(matrix.reshape(n_features, n_parts), intercept)


def stored_weights(
    state: dict[str, Any], n_features: int, n_parts: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The bits, the values and the intercept of `LinearScorer.to_state`, checked against each other and the shape."""
    size = n_features * n_parts
    limits.WEIGHT_BYTES.check(8 * size, "the model")
    bits = checks.integers(state["present"], (-(-size // 8),), "the weights' pattern", 256, dtype=np.uint8)
    n_values = int(np.bitwise_count(bits[:-1]).sum()) + int(np.bitwise_count(bits[-1:] >> (-size % 8)).sum())
    intercept = None if state["intercept"] is None else checks.floats(state["intercept"], (n_parts,), "intercept")
    return bits, checks.floats(state["values"], (n_values,), "the weights"), intercept


class KernelScorer:
    """`K(rows, support rows) @ coefficients`. `support` holds the support rows' numbers among the training rows."""

    intercept: np.ndarray | None = None  # added to the scores of a model whose kernel was centred, and has no constant

    def __init__(
        self, kernel: Kernel, rows: Rows, support: np.ndarray, coefficients: np.ndarray, n_features: int
    ) -> None:
        self.kernel, self.rows, self.support, self.coefficients = kernel, rows, support, coefficients
        self.n_features, self.n_parts = n_features, coefficients.shape[1]
        self._points = Points.of(rows, support)

    def scores(self, rows: Rows) -> np.ndarray:
        _check_width(rows, self.n_features)
        scores = np.zeros((len(rows), self.n_parts))
        points = Points.of(rows)
        for start in range(0, len(self.support), 1024):
            support, coefficients = self._points[start : start + 1024], self.coefficients[start : start + 1024]
            for tile in tiles(len(points), len(support)):
                scores[tile] += gram(self.kernel, points[tile], support) @ coefficients
        return scores if self.intercept is None else scores + self.intercept

    def constant_term(self) -> np.ndarray:
        """What each part's score has whatever the row is."""
        return self.kernel.constant * self.coefficients.sum(axis=0) if self.intercept is None else self.intercept

    def to_state(self) -> dict[str, Any]:
        rows = self.rows
        stored = [rows.indptr, rows.indices, rows.values] if isinstance(rows, SparseRows) else rows
        state = {"gamma": self.kernel.gamma, "rows": stored, "support": self.support, "dual": self.coefficients}
        return state if self.intercept is None else state | {"intercept": self.intercept}

    @classmethod
    def from_state(
        cls, state: dict[str, Any], n_features: int, n_parts: int, params: Mapping[str, Any]
    ) -> "KernelScorer":
        precomputed = isinstance(params["kernel"], str) and params["kernel"] == "precomputed"
        stop, width = (n_features, 0) if precomputed else (2**62, n_features)
        support = checks.integers(state["support"], (None,), "the support", stop, dtype=np.int64)
        rows = state["rows"]
        if isinstance(rows, list):
            indices = checks.integers(rows[1], (None,), "the support rows", width)
            values = checks.floats(rows[2], (len(indices),), "the support rows")
            rows = SparseRows(checks.offsets(rows[0], len(indices), "the support rows"), indices, values, width)
            checks.require(len(rows) == len(support), "the support rows do not match their numbers")
        else:
            rows = checks.floats(rows, (len(support), width), "the support rows")
        kernel = Kernel.from_params({**params, "gamma": state["gamma"]}, np.zeros((0, 0)))
        if kernel is None:
            raise InputError("the model holds support rows but names no kernel")
        coefficients = checks.floats(state["dual"], (len(support), n_parts), "the dual coefficients")
        scorer = cls(replace(kernel, cache_bytes=0), rows, support, coefficients, n_features)
        if "intercept" in state:
            scorer.kernel = replace(scorer.kernel, constant=0.0)
            scorer.intercept = checks.floats(state["intercept"], (n_parts,), "intercept")
        return scorer


Scorer = LinearScorer | KernelScorer


@dataclass
class Weights:
    """The result of training: a scorer for each block of the space, and the plain vector."""

    blocks: list[Any]  # of Scorer; each task knows which kind its blocks have
    plain: np.ndarray


def restore_scorer(state: dict[str, Any], n_features: int, n_parts: int, params: Mapping[str, Any]) -> Scorer:
    """Undo a scorer's `to_state`, and check it against the expected shape."""
    if "support" in state:
        return KernelScorer.from_state(state, n_features, n_parts, params)
    return LinearScorer.from_state(state, n_features, n_parts)


@cache
def _sparse_multiply() -> Callable[[SparseRows, np.ndarray, np.ndarray], np.ndarray]:
    """Imported on first use, so that dense rows need no Numba, and only once, since an `import` statement is slow."""
    from .sparse import multiply

    return multiply


def _check_width(rows: Rows, n_features: int) -> None:
    if rows.shape[1] != n_features:
        raise InputError(f"the input has {rows.shape[1]} features, but the model was trained on {n_features}")
