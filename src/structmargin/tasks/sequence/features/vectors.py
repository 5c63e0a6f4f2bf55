"""Tokens given as rows of numbers: dense, sparse, or as vectors beside named features."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from structmargin.engine.scoring.rows import SparseRows
from structmargin.errors import ExampleError
from structmargin.tables.rows import stack_rows

from .attributes import TokenError, describe
from .tokens import Sequences, is_sparse

# The names and lengths of a token's vectors. The name "" stands for a matrix with a row for each token.
Layout = tuple[tuple[str, int], ...]


def vector_layout(token: Any) -> Layout:
    """The vectors among the values of a feature dict."""
    items = token.items() if isinstance(token, Mapping) else ()
    vectors = [(key, value) for key, value in items if isinstance(value, np.ndarray) and value.ndim == 1]
    return tuple(sorted((key, len(value)) for key, value in vectors if key and isinstance(key, str)))


def dense_rows(sequences: Sequences, layout: Layout, matrices: Sequence[Any]) -> np.ndarray:
    """Each token's vectors, side by side."""
    rows = np.empty((sequences.starts[-1], sum(width for _, width in layout)))
    first = 0
    with sequences.locating():
        for name, width in layout:
            part = rows[:, first : first + width]
            if name:
                _copy_vectors(sequences.tokens(), name, part)
            else:
                _copy_matrices(matrices, sequences.starts, part)
            first += width
        if not (finite := np.isfinite(rows)).all():
            token, column = np.argwhere(~finite)[0]
            raise _not_finite(token, dense_names(layout)[column], rows[token, column])
    return rows


def dense_names(layout: Layout) -> list[str]:
    return [f"{name}[{i}]" if name else f"x{i}" for name, width in layout for i in range(width)]


def sparse_rows(sequences: Sequences, width: int) -> SparseRows:
    """The rows of all sequences. Those that a reader made may have any width, since their files state none."""
    parts = []
    for number, item in enumerate(sequences.items):
        if isinstance(item, SparseRows):
            parts.append(item)
        elif length := sequences.starts[number + 1] - sequences.starts[number]:
            parts.append(_compressed(number, _matrix(number, item, length, width)))
    rows = stack_rows(parts, max([width, *(part.n_features for part in parts)]))
    if not (finite := np.isfinite(rows.values)).all():
        entry = finite.argmin()
        token = np.searchsorted(rows.indptr, entry, "right") - 1
        with sequences.locating():
            raise _not_finite(token, f"x{rows.indices[entry]}", rows.values[entry])
    return rows


def _compressed(number: int, matrix: Any) -> SparseRows:
    if not is_sparse(matrix):
        tokens, columns = np.nonzero(matrix)
        indptr = np.searchsorted(tokens, np.arange(len(matrix) + 1))
        return SparseRows(indptr, columns, matrix[tokens, columns], matrix.shape[1])
    rows = SparseRows.from_scipy(matrix)
    inside = len(rows.indices) == 0 or 0 <= rows.indices.min() <= rows.indices.max() < rows.n_features
    if not inside or rows.indptr[-1] != len(rows.indices) or (np.diff(rows.indptr) < 0).any():
        raise ExampleError(number, "the sparse matrix has indices out of range")
    return rows


def _copy_matrices(matrices: Sequence[Any], starts: np.ndarray, out: np.ndarray) -> None:
    for number, item in enumerate(matrices):
        start, end = starts[number], starts[number + 1]
        if end > start:
            matrix = _matrix(
                number, item.to_scipy() if isinstance(item, SparseRows) else item, end - start, out.shape[1]
            )
            out[start:end] = matrix.toarray() if is_sparse(matrix) else matrix


def _matrix(number: int, item: Any, length: int, width: int) -> Any:
    if item is None:
        raise ExampleError(number, "has no vectors, but others have: give every sequence as (tokens, vectors)")
    try:
        matrix = item if is_sparse(item) else np.asarray(item)
    except ValueError:
        raise ExampleError(number, f"the tokens' rows differ in length; each must hold {width} numbers") from None
    if matrix.dtype.kind not in "biuf" or matrix.ndim != 2:
        raise ExampleError(number, f"expected a row of {width} numbers for each token, not {describe(item)}")
    if matrix.shape[0] != length:
        raise ExampleError(number, f"has {length} token(s) but {matrix.shape[0]} vector(s)")
    if matrix.shape[1] != width:
        raise ExampleError(number, f"has {matrix.shape[1]} features for each token, but {width} are expected")
    return matrix


def _copy_vectors(tokens: list[Any], name: str, out: np.ndarray) -> None:
    for position, token in enumerate(tokens):
        vector = token.get(name) if isinstance(token, Mapping) else None
        if not isinstance(vector, np.ndarray) or vector.shape != out.shape[1:] or vector.dtype.kind not in "biuf":
            cause = f"feature {name!r} must be an array of {out.shape[1]} numbers, not {describe(vector)}"
            raise TokenError(position, cause)
        out[position] = vector


def _not_finite(token: Any, name: str, value: Any) -> TokenError:
    return TokenError(token, f"feature {name!r} is {value}, not a finite number")
