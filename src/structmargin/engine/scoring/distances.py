"""Squared distances and variances that do not cancel, however far the rows lie from the origin.

BLAS gives ‖a − b‖² as ‖a‖² + ‖b‖² − 2⟨a, b⟩, with a rounding error in proportion to ‖a‖² + ‖b‖². Where that is too
much, the rows are centred. Where it still is, as within clusters that lie far apart, pairs are subtracted directly.
"""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Matrix: TypeAlias = "np.ndarray | csr_array"

_CANCELLATION = 2.0**10  # a difference may be this much smaller than its terms, which leaves about 12 digits
_VARIANCE_CANCELLATION = 2.0**20  # and about 10 for the variance, which only sets γ
_UNDERFLOW = -750.0  # the exponential of anything lower is 0
_CENTRE_ROWS = 15
_VALUES_AT_ONCE = 2**17


def dense(matrix: Matrix) -> np.ndarray:
    return np.ascontiguousarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, dtype=np.float64)


def squared_norms(matrix: Matrix) -> np.ndarray:
    if isinstance(matrix, np.ndarray):
        return np.einsum("ij,ij->i", matrix, matrix)
    return np.asarray(matrix.multiply(matrix).sum(axis=1)).ravel()


def variance(matrix: Matrix, norms: np.ndarray) -> float:
    """That of all the entries together, zeros included."""
    count = max(matrix.shape[0] * matrix.shape[1], 1)
    with np.errstate(over="ignore", invalid="ignore"):
        mean_square = norms.sum() / count
        estimate = mean_square - (matrix.sum() / count) ** 2
        # Where most entries are 0, as in sparse rows, the mean is too small to cancel.
        if estimate * _VARIANCE_CANCELLATION >= mean_square or not isinstance(matrix, np.ndarray):
            return float(estimate)
        return float(np.var(matrix - matrix.flat[0]))


def rbf_exponents(
    gamma: float, left: Matrix, left_norms: np.ndarray, right: Matrix, right_norms: np.ndarray
) -> np.ndarray:
    """−γ‖a − b‖² for each row a of `left` and b of `right`, given the rows' squared norms."""
    if not len(right_norms) or _near_origin(gamma, left_norms, right_norms):
        return _expanded(gamma, left, left_norms, right, right_norms)
    if isinstance(left, np.ndarray) != isinstance(right, np.ndarray):
        from scipy.sparse import csr_array

        left, right = csr_array(left), csr_array(right)
    with np.errstate(over="ignore", invalid="ignore"):
        moved_left, moved_right = _centred(left, right)
        left_norms, right_norms = squared_norms(moved_left), squared_norms(moved_right)
        exponents = _expanded(gamma, moved_left, left_norms, moved_right, right_norms)
        if not _near_origin(gamma, left_norms, right_norms):
            rows, columns = _cancelled(exponents, gamma * left_norms, gamma * right_norms, left.shape[1])
            exponents[rows, columns] = -gamma * _subtracted(left, right, rows, columns)
    return exponents


def _near_origin(gamma: float, left_norms: np.ndarray, right_norms: np.ndarray) -> bool:
    return gamma * (float(left_norms.max(initial=0)) + float(right_norms.max())) <= _CANCELLATION


def _expanded(gamma: float, left: Matrix, left_norms: np.ndarray, right: Matrix, right_norms: np.ndarray) -> np.ndarray:
    exponents = dense((2 * gamma * left) @ right.T)
    exponents -= gamma * right_norms
    exponents -= (gamma * left_norms)[:, None]
    return exponents


def _centred(left: Matrix, right: Matrix) -> tuple[Matrix, Matrix]:
    """Both, less the median of a few rows of `right`. That is 0 in a mostly empty column, so sparse rows stay so."""
    sample = right[:: -(-right.shape[0] // _CENTRE_ROWS)]
    middle = (sample.shape[0] - 1) // 2
    if isinstance(sample, np.ndarray):
        centre = np.sort(sample, axis=0)[middle]
        return left - centre, right - centre
    from scipy.sparse import csr_array

    used, places = np.unique(sample.indices, return_inverse=True)
    narrow = csr_array((sample.data, places, sample.indptr), shape=(sample.shape[0], len(used)))
    centre = np.sort(narrow.toarray(), axis=0)[middle]
    columns, values = used[centre != 0], centre[centre != 0]

    def moved(matrix: Matrix) -> Matrix:
        n = matrix.shape[0]
        starts = len(columns) * np.arange(n + 1)
        return matrix - csr_array((np.tile(values, n), np.tile(columns, n), starts), shape=matrix.shape)

    return moved(left), moved(right)


def _cancelled(
    exponents: np.ndarray, left_terms: np.ndarray, right_terms: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs whose exponents have lost too many digits, or overflowed, unless their kernel value is 0 anyway."""
    error = 2 * (width + 4) * np.finfo(float).eps * (left_terms + right_terms.max())
    rows, columns = np.nonzero(~(exponents < (_UNDERFLOW - error)[:, None]))
    terms = left_terms[rows] + right_terms[columns]
    kept = np.isfinite(terms) & (terms <= _CANCELLATION * np.maximum(1, -exponents[rows, columns]))
    return rows[~kept], columns[~kept]


def _subtracted(left: Matrix, right: Matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The squared distances of some pairs of rows, from their differences."""
    per_pair = sum(matrix.size / max(matrix.shape[0], 1) for matrix in (left, right))  # of stored values
    step = max(1, int(_VALUES_AT_ONCE / (1 + per_pair)))
    distances = np.empty(len(rows))
    for start in range(0, len(rows), step):
        some = slice(start, start + step)
        distances[some] = squared_norms(left[rows[some]] - right[columns[some]])
    return distances
