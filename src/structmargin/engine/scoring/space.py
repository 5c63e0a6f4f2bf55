"""The layout of the weights during training: one flat vector that holds the plain vector and then each block."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from structmargin import limits
from structmargin.errors import InputError
from structmargin.parameters import require_flag

from .expansion import Expansion
from .kernels import Kernel
from .rows import Rows, SparseRows, with_constant
from .scorers import KernelScorer, LinearScorer, Scorer, Weights
from .sparse import multiply


@dataclass(frozen=True, eq=False)
class Block:
    """Weights for each input feature and part. With `intercept`, the rows' last feature is the constant."""

    rows: Rows
    n_parts: int
    kernel: Kernel | None = None
    intercept: bool = False

    @property
    def size(self) -> int:
        """A kernel block holds a coefficient for each row and part, and then the score of each."""
        return self.n_parts * (2 * len(self.rows) if self.kernel else self.rows.shape[1])

    @property
    def scoring_cost(self) -> float:
        """Roughly the nanoseconds that scoring one row for all parts takes."""
        rows = self.rows
        per_part = 0.4 * len(rows.indices) / len(rows) if isinstance(rows, SparseRows) else 0.05 * rows.shape[1]
        return self.n_parts * (3 + per_part)


def input_block(rows: Rows, n_parts: int, params: Mapping[str, Any]) -> Block:
    """The block of an estimator's input rows, with its intercept and kernel."""
    require_flag("fit_intercept", params["fit_intercept"])
    if kernel := Kernel.from_params(params, rows):
        return Block(rows, n_parts, kernel)
    if params["fit_intercept"]:
        return Block(with_constant(rows), n_parts, intercept=True)
    return Block(rows, n_parts)


class Space:
    """Reads flat weight vectors. `prior` and `nonnegative` apply to the plain vector.

    An update replaces the attribute `prior` by one for all the weights, which must then be linear.

    A sparse block keeps each feature's parts side by side, so that scoring a row adds vectors. A dense block keeps each
    part's features side by side, so that a cell's score and update are vector operations.
    """

    rounding = 0.0  # In an update, whose optimum may be next to 0, bounds that are this close have met.

    def __init__(
        self,
        blocks: Sequence[Block],
        n_plain: int = 0,
        prior: np.ndarray | None = None,
        nonnegative: Sequence[int] | np.ndarray = (),
    ) -> None:
        self.blocks, self.n_plain = list(blocks), int(n_plain)
        self.offsets = [self.n_plain]
        for block in self.blocks:
            self.offsets.append(self.offsets[-1] + int(block.size))
        self.pages = np.zeros(0, np.uint32)  # For a `PagedSpace`: the number of its pages, and then their tables.
        self.page_bases: dict[int, int] = {}  # where each block's table starts there
        limits.WEIGHT_BYTES.check(2 * 8 * self.size, f"training {self.size:,} weights and their average")
        self.prior = np.zeros(n_plain) if prior is None else np.array(prior, np.float64)
        if self.prior.shape != (n_plain,) or not np.isfinite(self.prior).all():
            raise InputError(f"the prior must be {n_plain} finite numbers; it has shape {self.prior.shape}")
        self.floor = np.full(n_plain if len(nonnegative) else 0, -np.inf)  # empty where no weight is bounded
        self.floor[np.asarray(nonnegative, np.int64)] = 0.0
        kernels = [b for b, block in enumerate(self.blocks) if block.kernel]
        if len(kernels) > 1:
            raise ValueError("a space has one kernel block at most")
        self.kernel_block = kernels[0] if kernels else None

    @property
    def size(self) -> int:
        return self.offsets[-1]

    @property
    def largest_size(self) -> int:
        """The size to which the flat vector may grow."""
        return self.size

    @property
    def given(self) -> "Space":
        """The space as the task posed it. A subclass may give the features other numbers."""
        return self

    def in_use(self) -> AbstractContextManager[None]:
        """Training runs within this. A subclass may rewrite the rows' indices in place for so long."""
        return nullcontext()

    def own_order(self, values: np.ndarray) -> np.ndarray:
        """From a value for each feature of `given` to one for each feature here."""
        return values

    def given_order(self, values: np.ndarray) -> np.ndarray:
        """From a value for each feature here to one for each feature of `given`."""
        return values

    def admit(self, cells: np.ndarray) -> None:
        """Call this before the weights of some cells, given as rows of (block, row, part), may change."""

    @cached_property
    def expansion(self) -> Expansion:
        block = next(block for block in self.blocks if block.kernel)
        assert block.kernel is not None
        return Expansion(block.kernel, block.rows)

    def outline(self) -> "Space":
        """The same layout of linear blocks without their rows, which is small to send."""

        def emptied(rows: Rows) -> Rows:
            if isinstance(rows, SparseRows):
                return SparseRows(np.zeros(1), np.zeros(0), np.zeros(0), rows.n_features)
            return rows[:0].copy()

        blocks = [replace(block, rows=emptied(block.rows)) for block in self.blocks]
        return Space(blocks, self.n_plain, self.prior, np.flatnonzero(self.floor == 0))

    @property
    def widths(self) -> list[int]:
        """The features are the plain vector's entries, and then each block's columns. This counts each group."""
        return [self.n_plain, *(block.rows.shape[1] for block in self.blocks)]

    def positions(self, b: int, features: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """Where some weights of a linear block lie in the flat vector."""
        block, features = self.blocks[b], features.astype(np.int64)
        if isinstance(block.rows, SparseRows):
            return self.offsets[b] + features * block.n_parts + parts
        return self.offsets[b] + parts * block.rows.shape[1] + features

    def places(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where linear features' weights lie, as rows of (first, stride, count), and the feature of each row."""
        group, column = _within(features, self.widths)
        dense, parts, widths, offsets = (each[group] for each in self.layout())
        first, stride = offsets + column * np.where(dense, 1, parts), np.where(dense, widths, 1)
        return np.column_stack([first, stride, parts]), features

    def layout(self) -> tuple[np.ndarray, ...]:
        """For each group of features: whether it is dense, its parts, its width, and its first weight."""
        dense = [False, *(isinstance(block.rows, np.ndarray) for block in self.blocks)]
        parts = [1, *(block.n_parts for block in self.blocks)]
        return np.array(dense), np.array(parts), np.array(self.widths), np.array([0, *self.offsets[: len(self.blocks)]])

    def plain(self, w: np.ndarray) -> np.ndarray:
        return w[: self.n_plain]

    def with_prior(self, w: np.ndarray) -> np.ndarray:
        """The weights that `prior` applies to."""
        return w[: len(self.prior)]

    def clip(self, w: np.ndarray) -> np.ndarray:
        """Raise the non-negative weights to their bound, in place."""
        bounded = w[: len(self.floor)]
        np.maximum(bounded, self.floor, out=bounded)
        return w

    def matrix(self, w: np.ndarray, b: int) -> np.ndarray:
        """A linear block's weights as a view of features by parts."""
        block = self.blocks[b]
        flat = w[self.offsets[b] : self.offsets[b] + block.size]
        if isinstance(block.rows, SparseRows):
            return flat.reshape(block.rows.n_features, block.n_parts)
        return flat.reshape(block.n_parts, block.rows.shape[1]).T

    def put(self, w: np.ndarray, b: int, first: int, weights: np.ndarray) -> None:
        """Set the weights of a linear block's features from `first` on, which are 0, to a matrix of them by parts."""
        self.matrix(w, b)[first : first + len(weights)] = weights

    def kernel_views(self, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The kernel block's coefficients and scores, each of rows by parts."""
        b = self.kernel_block
        assert b is not None
        both = w[self.offsets[b] : self.offsets[b + 1]].reshape(2, len(self.blocks[b].rows), self.blocks[b].n_parts)
        return both[0], both[1]

    def scores(self, w: np.ndarray, b: int, rows: np.ndarray) -> np.ndarray:
        """The score of every part, for some training rows of a block."""
        block = self.blocks[b]
        if block.kernel:
            return self.kernel_views(w)[1].take(rows, axis=0)
        if isinstance(block.rows, SparseRows):
            return multiply(block.rows, rows, self.matrix(w, b))
        return block.rows.take(rows, axis=0) @ self.matrix(w, b)

    def block_norm(self, w: np.ndarray) -> float:
        """The squared norm of the weights that have no prior, in the joint feature space."""
        if len(self.prior) == self.size:
            return 0.0
        total = 0.0
        for block, start, stop in zip(self.blocks, self.offsets, self.offsets[1:], strict=False):
            total += float(np.vdot(*self.kernel_views(w)) if block.kernel else w[start:stop] @ w[start:stop])
        return total

    def regulariser(self, w: np.ndarray, of_blocks: float | None = None) -> float:
        """½‖w − w₀‖². `of_blocks` is `block_norm(w)`, where the caller has it."""
        change = self.with_prior(w) - self.prior
        return max(0.0, float((self.block_norm(w) if of_blocks is None else of_blocks) + change @ change) / 2)

    def unpack(self, w: np.ndarray) -> Weights:
        return Weights([self._scorer(w, b) for b in range(len(self.blocks))], self.plain(w).copy())

    def _scorer(self, w: np.ndarray, b: int) -> Scorer:
        block = self.blocks[b]
        if block.kernel:
            coefficients = self.kernel_views(w)[0]
            support = np.flatnonzero(coefficients.any(axis=1))
            precomputed = block.kernel.kind == "precomputed"
            rows = np.zeros((len(support), 0)) if precomputed else self.expansion.points[support].to_rows()
            return KernelScorer(block.kernel, rows, support, coefficients[support], block.rows.shape[1])
        matrix = self.matrix(w, b)
        return LinearScorer(matrix[:-1], matrix[-1].copy()) if block.intercept else LinearScorer(matrix)


def _within(numbers: np.ndarray, sizes: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """For groups of these sizes laid end to end: each number's group, and its position there."""
    stops = np.cumsum(sizes)
    group = np.searchsorted(stops, numbers, "right")
    return group, numbers - (stops - np.asarray(sizes))[group]
