"""Input kernels, computed a block at a time through BLAS."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from structmargin.errors import InputError
from structmargin.parameters import require_whole

from .distances import dense, rbf_exponents, squared_norms, variance
from .rows import Rows, SparseRows

NAMES = ("linear", "poly", "rbf", "precomputed")
_BLOCK_VALUES = 2**18  # kernel values in a block that stays in the processor's cache


@dataclass(frozen=True)
class Kernel:
    """k(x, x') + constant, with parameters as in scikit-learn's SVC. A callable maps two matrices to a Gram block."""

    kind: str | Callable[[Any, Any], Any]
    degree: int = 3
    gamma: float = 1.0
    coef0: float = 0.0
    constant: float = 0.0
    cache_bytes: int = 200 * 2**20
    # To centre the kernel in training: each training row's number here is subtracted from its row and column of values.
    offsets: np.ndarray | None = field(default=None, compare=False)

    @classmethod
    def from_params(cls, params: Mapping[str, Any], rows: Rows) -> "Kernel | None":
        """The kernel that an estimator's parameters ask for, or None for the linear one."""
        kind, degree, coef0, cache = (params[name] for name in ("kernel", "degree", "coef0", "cache_size"))
        if not callable(kind) and (not isinstance(kind, str) or kind not in NAMES):
            raise InputError(f"kernel must be one of {', '.join(map(repr, NAMES))} or a callable, not {kind!r}")
        if kind == "linear":
            return None
        require_whole("degree", degree)
        if not isinstance(coef0, Real) or not math.isfinite(coef0) or (kind == "poly" and coef0 < 0):
            raise InputError(f"coef0 must be a number of at least 0, or the kernel is not positive; it is {coef0!r}")
        if not isinstance(cache, Real) or not 0 <= float(cache) < math.inf:
            raise InputError(f"cache_size must be a number of megabytes, not {cache!r}")
        if kind == "precomputed" and rows.shape[0] != rows.shape[1]:
            raise InputError(f"a precomputed kernel must be a square matrix, not one of shape {rows.shape}")
        gamma = _gamma(params["gamma"], rows)
        return cls(kind, int(degree), gamma, float(coef0), float(params["fit_intercept"]), int(float(cache) * 2**20))


def _gamma(gamma: object, rows: Rows) -> float:
    if isinstance(gamma, Real) and 0 < float(gamma) < math.inf:
        return float(gamma)
    if not isinstance(gamma, str) or gamma not in ("scale", "auto"):
        raise InputError(f"gamma must be 'scale', 'auto' or a positive number, not {gamma!r}")
    width = max(rows.shape[1], 1)
    if gamma == "auto":
        return 1 / width
    points = Points.of(rows)
    spread = width * variance(points.matrix, points.norms)
    if not math.isfinite(spread):
        raise InputError("the features are so large that their variance overflows; scale them down")
    return 1 / spread if spread > 1e-300 else 1.0


class Points:
    """Rows as a kernel takes them: an array or a SciPy matrix, with their squared norms and their row numbers."""

    def __init__(self, matrix: Any, norms: np.ndarray, numbers: np.ndarray) -> None:
        self.matrix, self.norms, self.numbers = matrix, norms, numbers

    @classmethod
    def of(cls, rows: Rows, numbers: np.ndarray | None = None) -> "Points":
        numbers = np.arange(len(rows)) if numbers is None else numbers
        if not isinstance(rows, SparseRows):
            return cls(rows, squared_norms(rows), numbers)
        matrix = rows.to_scipy().copy()
        matrix.sum_duplicates()
        if matrix.nnz > 0.05 * matrix.shape[0] * matrix.shape[1]:  # BLAS is faster, for at most 13 times the memory
            return cls.of(matrix.toarray(), numbers)
        return cls(matrix, squared_norms(matrix), numbers)

    def __len__(self) -> int:
        return len(self.norms)

    def __getitem__(self, chosen: slice | np.ndarray) -> "Points":
        return Points(self.matrix[chosen], self.norms[chosen], self.numbers[chosen])

    def to_rows(self) -> Rows:
        return self.matrix if isinstance(self.matrix, np.ndarray) else SparseRows.from_scipy(self.matrix)


def gram(kernel: Kernel, left: Points, right: Points) -> np.ndarray:
    """The kernel's values between two sets of points, as a fresh C-contiguous matrix. `right` is training points."""
    if callable(kernel.kind):
        values = dense(kernel.kind(left.matrix, right.matrix)).copy()
        if values.shape != (len(left), len(right)):
            raise InputError(f"the kernel returned shape {values.shape} for {len(left)} and {len(right)} rows")
        if not np.isfinite(values).all():
            raise InputError("the kernel returned a value that is NaN or infinite")
    elif kernel.kind == "precomputed":
        values = dense(left.matrix[:, right.numbers])
    elif kernel.kind == "rbf":
        values = rbf_exponents(kernel.gamma, left.matrix, left.norms, right.matrix, right.norms)
        np.exp(values, out=values)
    else:
        base = dense((kernel.gamma * left.matrix) @ right.matrix.T)
        base += kernel.coef0
        values = base * base if kernel.degree > 1 else base
        for _ in range(kernel.degree - 2):
            values *= base
    if kernel.constant:
        values += kernel.constant
    if kernel.offsets is not None:
        values -= kernel.offsets[left.numbers][:, None]
        values -= kernel.offsets[right.numbers]
    return values


def tiles(n_points: int, n_others: int) -> list[slice]:
    """Slices of points whose kernel values with `n_others` points make a block of a good size."""
    step = max(128, _BLOCK_VALUES // max(n_others, 1))
    return [slice(start, min(start + step, n_points)) for start in range(0, n_points, step)]
