"""Whether a kernel's values can bear a certificate.

The bounds need a Gram matrix that is symmetric and positive semi-definite, and sums over it that keep their digits.
The built-in kernels are positive by construction. Any other is tested on the training rows, a group at a time.
"""

import math
from dataclasses import replace

import numpy as np

from .distances import dense
from .kernels import Kernel, Points, gram

_GROUP_ROWS = 1024  # factoring this many takes about as long as computing their kernel values
_EPS = float(np.finfo(np.float64).eps)
_SINGLE_PRECISION = 2.0**-21  # the relative error of a few operations in float32
_COARSEST = 0.0051  # of the largest value; values on a coarser grid are taken as exact, like counts

_IMPRECISE = (
    "The kernel's values are so large, or C is, that rounding could move the objective by about {:.2g}. "
    "Centre and scale the features, or lower C."
)
_COARSE = (
    "The kernel is positive semi-definite only up to the rounding of its values, which moves the objective by about "
    "{:.2g}. Give the values with more digits, or lower C, or raise tol."
)
_ASYMMETRIC = "The kernel is not symmetric: swapping two training rows changes its value by {:.3g}."
_INDEFINITE = (
    "The kernel is not positive semi-definite: a Gram matrix of training rows has the eigenvalue {:.3g}, which "
    "rounding does not explain. Training can go astray on such a kernel. Use another, such as 'rbf', or set the "
    "negative eigenvalues to 0."
)


def kernel_fault(
    kernel: Kernel, points: Points, support: np.ndarray, coefficients: np.ndarray, allowed: float
) -> str | None:
    """Why no bound holds for a model with these coefficients on the support rows, or None if the bounds do hold.

    Errors in the kernel's values may move the objective by `allowed`.
    """
    if kernel.kind == "rbf":
        diagonal = np.ones(len(support))
    elif kernel.kind == "poly":
        diagonal = (kernel.gamma * points.norms[support] + kernel.coef0) ** kernel.degree
    else:
        fault, diagonal = _given_kernel_fault(kernel, points, support, coefficients, allowed)
        if fault:
            return fault
    # Each support row's score has a random error from every term, and these errors may all add up in the slacks.
    terms = np.abs(coefficients) * np.sqrt(np.abs(diagonal) + kernel.constant)[:, None]
    operations = kernel.degree if kernel.kind == "poly" else 1
    noise = operations * _EPS * float(terms.sum(axis=0) @ np.linalg.norm(terms, axis=0))
    return None if noise <= allowed else _IMPRECISE.format(noise)


def _given_kernel_fault(
    kernel: Kernel, points: Points, support: np.ndarray, coefficients: np.ndarray, allowed: float
) -> tuple[str | None, np.ndarray]:
    """The fault of a precomputed or callable kernel, and its value between each support row and itself."""
    n, random = len(points), np.random.default_rng(0)
    weights, diagonal = np.zeros((n, coefficients.shape[1])), np.zeros(n)
    weights[support] = coefficients
    order = np.concatenate([random.permutation(support), random.permutation(np.setdiff1d(np.arange(n), support))])
    groups = np.array_split(order, -(-n // _GROUP_ROWS))
    # Random errors give eigenvalues that grow as the root of the number of rows, so a group shows only part of them.
    growth = math.sqrt(max(1, len(support) / len(groups[0])))
    harmless = 2 * allowed / growth / max(float(np.vdot(coefficients, coefficients)), 1e-300)
    moved = largest_error = 0.0
    for rows in map(np.sort, groups):
        values = _values_among(kernel, points, rows)
        diagonal[rows], error = values.diagonal(), _rounding_error(values)
        largest_error = max(largest_error, error)
        if (asymmetry := np.abs(values - values.T).max()) > 2.01 * error:
            return _ASYMMETRIC.format(asymmetry), diagonal
        values = (values + values.T) / 2 + kernel.constant
        explained = len(rows) * (error + 4 * _EPS * kernel.constant) + 1e-300  # the most that rounding can do
        if _eigenvalues_exceed(values, -min(explained, harmless)):
            continue
        if explained <= harmless or not _eigenvalues_exceed(values, -explained):
            return _INDEFINITE.format(np.linalg.eigvalsh(values)[0]), diagonal
        if weights[rows].any():  # how much ½‖w‖² grows when the negative eigenvalues are set to 0
            eigenvalues, vectors = np.linalg.eigh(values)
            moved += growth * float(np.maximum(-eigenvalues, 0) @ ((vectors.T @ weights[rows]) ** 2).sum(axis=1)) / 2
    whole = kernel.kind == "precomputed" and len(groups) > 1
    if whole and (asymmetry := _asymmetry(points)) > 2.01 * largest_error:
        return _ASYMMETRIC.format(asymmetry), diagonal
    return (None if moved <= allowed else _COARSE.format(moved)), diagonal[support]


def _values_among(kernel: Kernel, points: Points, rows: np.ndarray) -> np.ndarray:
    """The Gram matrix of some rows as the user gave it, without the intercept's constant."""
    if kernel.kind == "precomputed":
        return dense(points.matrix[np.ix_(rows, rows)])
    some = points[rows]
    return gram(replace(kernel, constant=0.0, offsets=None), some, some)


def _rounding_error(values: np.ndarray) -> float:
    """The most that a value can be off: by single precision, or by the digits that the values show."""
    largest = float(np.abs(values).max())
    sample = values[values != 0]
    sample = np.abs(sample[:: len(sample) // 2000 + 1])
    sample = sample[sample > 1e-300]
    if not len(sample):
        return 0.0
    leading = 10.0 ** np.floor(np.log10(sample))
    for digits in range(1, 7):
        unit = 10.0 ** (math.ceil(math.log10(largest) - 1e-9) - digits)
        for units in (unit, 10 * leading / 10.0**digits):
            steps = sample / units
            if (np.abs(steps - steps.round()) <= 1e-7 * steps).all():  # they may have been stored as float32
                return (unit / 2 if unit / 2 <= _COARSEST * largest else 0.0) + _SINGLE_PRECISION * largest
    if not (np.frexp(sample)[0] * 2**11 % 1).any():  # float16
        return 2.0**-11 * largest
    return _SINGLE_PRECISION * largest


def _eigenvalues_exceed(matrix: np.ndarray, least: float) -> bool:
    """By a Cholesky factorisation, which is several times as fast as finding them."""
    shifted = matrix.copy()
    shifted.flat[:: len(matrix) + 1] -= least
    try:
        np.linalg.cholesky(shifted)
    except np.linalg.LinAlgError:
        return False
    return True


def _asymmetry(points: Points) -> float:
    """The largest difference between a precomputed matrix and its transpose."""
    matrix = points.matrix
    if not isinstance(matrix, np.ndarray):
        return float(abs(matrix - matrix.T).max())
    tiles = [slice(start, start + 256) for start in range(0, len(matrix), 256)]
    return max(float(np.abs(matrix[a, b] - matrix[b, a].T).max()) for k, a in enumerate(tiles) for b in tiles[k:])
