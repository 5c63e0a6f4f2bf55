"""The built-in kernels on dense training rows, as one matrix product and one function of each of its entries."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .distances import squared_norms
from .kernels import Kernel, Points

Writer = Callable[[np.ndarray, np.ndarray], None]  # writes the values of some rows, against fixed columns, to a matrix

_MOST_CANCELLATION = 2.0**10  # of an RBF's exponent, which leaves about 12 digits in double precision
_SINGLE_ERROR = 2.0**-23
_SINGLE_SHARE, _SAMPLE_ROWS = 1e-4, 64  # of the rows' variance in the kernel's space, which a sample estimates
_SINGLE_RANGE = 1e15  # Values between this and its inverse can be multiplied and summed in single precision.
_LEAST_EXPONENT = -60.0  # Lower ones could give subnormal numbers in single precision, on which processors are slow.


@dataclass(frozen=True, eq=False)
class Factors:
    """Training rows, scaled and extended so that their inner products need only an exponential or a power.

    A polynomial's row is (√γ x, √coef0). An RBF's is (√(2γ) x, 1, −γ‖x‖²) for centred x, and the left factor of each
    product has its last two entries swapped.
    """

    kernel: Kernel
    matrix: np.ndarray
    squares: np.ndarray  # γ‖x‖²

    @classmethod
    def of(cls, kernel: Kernel, points: Points) -> "Factors | None":
        """None for other kernels and for sparse rows, and where the products would lose too many digits."""
        rows, (n, width) = points.matrix, points.matrix.shape
        if kernel.kind not in ("rbf", "poly") or not isinstance(rows, np.ndarray) or not n:
            return None
        if kernel.kind == "poly":
            matrix = np.full((n, width + 1), np.sqrt(kernel.coef0))
            np.multiply(rows, np.sqrt(kernel.gamma), out=matrix[:, :width])
            return cls(kernel, matrix, kernel.gamma * points.norms)
        matrix = np.ones((n, width + 2))
        with np.errstate(over="ignore", invalid="ignore"):
            np.subtract(rows, rows.mean(axis=0), out=matrix[:, :width])
            matrix[:, :width] *= np.sqrt(2 * kernel.gamma)
            squares = squared_norms(matrix[:, :width]) / 2
        matrix[:, -1] = -squares
        return cls(kernel, matrix, squares) if 2 * squares.max() <= _MOST_CANCELLATION else None

    def in_single_precision(self) -> "Factors | None":
        """None where the values would be out of its range, or differ too little from each other for its digits."""
        limit = _SINGLE_RANGE ** (1 / self.kernel.degree)
        if self.kernel.kind == "poly" and not 1 / limit < self.squares.max() + self.kernel.coef0 < limit:
            return None
        sample = np.arange(0, len(self.matrix), len(self.matrix) // _SAMPLE_ROWS + 1)
        self.against(sample)(sample, values := np.empty((len(sample), len(sample))))
        if np.mean(self.single_errors()[sample] ** 2) > _SINGLE_SHARE * (values.diagonal().mean() - values.mean()):
            return None
        return replace(self, matrix=self.matrix.astype(np.float32))

    def single_errors(self) -> np.ndarray:
        """A number for each row, such that a value's error in single precision is about the product of two at most."""
        kernel, squares = self.kernel, self.squares
        sizes = 1 + 2 * squares if kernel.kind == "rbf" else kernel.degree * (squares + kernel.coef0) ** kernel.degree
        offsets = 0.0 if kernel.offsets is None else 2 * np.abs(kernel.offsets).max()
        return np.sqrt(_SINGLE_ERROR * (sizes + kernel.constant + offsets))

    def against(self, columns: np.ndarray | slice) -> Writer:
        """The values are without the kernel's constant and offsets."""
        right, degree = self.matrix[columns].T, self.kernel.degree
        may_underflow = right.dtype == np.float32 and -4 * self.squares.max() < _LEAST_EXPONENT

        def rbf(rows: np.ndarray, out: np.ndarray) -> None:
            left = self.matrix.take(rows, axis=0)
            left[:, -2], left[:, -1] = left[:, -1], 1.0
            np.matmul(left, right, out=out)
            if may_underflow:
                np.maximum(out, _LEAST_EXPONENT, out=out)
            np.exp(out, out=out)

        def polynomial(rows: np.ndarray, out: np.ndarray) -> None:
            np.matmul(self.matrix.take(rows, axis=0), right, out=out)
            if degree > 1:
                power = out * out if degree > 2 else out
                for _ in range(degree - 3):
                    power *= out
                out *= power

        return rbf if self.kernel.kind == "rbf" else polynomial
