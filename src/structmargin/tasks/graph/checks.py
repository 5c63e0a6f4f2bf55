"""The checks of one graph's nodes, edges and edge features, and the joining of several graphs' nodes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from structmargin.base.rows import as_rows
from structmargin.engine.scoring.rows import Rows, SparseRows
from structmargin.errors import ExampleError, InputError
from structmargin.ragged import bounds_of, locate
from structmargin.tables import frames
from structmargin.tables.features import needs_table_features
from structmargin.tables.rows import stack_rows
from structmargin.tables.table import Table, objects

from .graph import GraphError


def length_of(rows: Any) -> int:
    return int(rows.shape[0])


def width_of(rows: Rows | None) -> int:
    return 0 if rows is None else rows.shape[1]


def checked_nodes(nodes: Any, as_given: bool) -> Any:
    if hasattr(nodes, "tocsr") or isinstance(nodes, SparseRows | Table):
        return nodes
    if as_given and not frames.is_frame(nodes):
        if isinstance(nodes, Mapping):
            nodes = [dict(zip(nodes, row, strict=True)) for row in zip(*nodes.values(), strict=True)]
        return nodes if isinstance(nodes, np.ndarray) else objects(list(nodes))
    is_named = frames.is_frame(nodes) and all(isinstance(name, str) for name in frames.wrapped(nodes).columns)
    if is_named or needs_table_features(nodes):
        return nodes if as_given else Table.from_any(nodes)
    return _matrix(nodes, "node")


def _matrix(rows: Any, what: str) -> np.ndarray:
    try:
        matrix = np.asarray(frames.wrapped(rows).to_numpy() if frames.is_frame(rows) else rows)
        if matrix.dtype.kind == "c":
            raise TypeError
        matrix = np.require(matrix, np.float64, ["C", "W", "E"])
    except (TypeError, ValueError):
        lengths = [np.size(row) for row in rows] if isinstance(rows, Iterable) else []
        for at in [at for at, length in enumerate(lengths) if length != lengths[0]][:1]:
            raise InputError(f"{what} {at} has {lengths[at]} features, but {what} 0 has {lengths[0]}") from None
        raise InputError(f"the {what}s' features must be real numbers") from None
    if matrix.ndim == 1:
        return matrix[:, None]
    if matrix.ndim != 2:
        raise InputError(f"the features must have a row for each {what}, not the shape {matrix.shape}")
    return matrix


def checked_ends(edges: Any, n_nodes: int) -> np.ndarray:
    try:
        ends = np.asarray(frames.wrapped(edges).to_numpy() if frames.is_frame(edges) else edges)
    except ValueError:
        at = next(at for at, edge in enumerate(edges) if np.ndim(edge) != 1 or len(edge) != 2)
        raise InputError(f"edge {at} is {edges[at]!r}, not a pair of node numbers") from None
    if not ends.size:
        return np.zeros((0, 2), np.int64)
    if ends.ndim != 2 or ends.shape[1] != 2 or ends.dtype.kind not in "iuf":
        hint = ". Transpose them" if ends.ndim == 2 and len(ends) == 2 and ends.shape[1] != 2 else ""
        raise InputError(
            f"the edges must be node numbers of shape (n_edges, 2), not {ends.dtype} of {ends.shape}{hint}"
        )
    for at, side in np.argwhere(~((ends >= 0) & (ends < n_nodes) & (ends == np.floor(ends))))[:1]:
        known = f"the nodes are 0 to {n_nodes - 1}" if n_nodes else "there are no nodes"
        raise InputError(f"edge {at} leads to node {ends[at, side]}, which does not exist: {known}")
    for at in np.flatnonzero(ends[:, 0] == ends[:, 1])[:1]:
        raise InputError(f"edge {at} is a loop: it joins node {int(ends[at, 0])} to itself")
    return ends.astype(np.int64)


def checked_edge_rows(features: Any, n_edges: int) -> Rows | None:
    if features is None:
        return None
    try:
        rows = as_rows(features if hasattr(features, "tocsr") else _matrix(features, "edge"))
    except ExampleError as error:
        raise InputError(f"edge {error.example}: {error.cause}") from None
    if len(rows) != n_edges:
        raise InputError(f"it has {n_edges:,} edges, but {len(rows):,} rows of edge features")
    return rows if rows.shape[1] else None


def first_negative(rows: Rows) -> int | None:
    if isinstance(rows, np.ndarray):
        return next(iter(np.flatnonzero((rows < 0).any(axis=1)).tolist()), None)
    return next(iter(locate(rows.indptr, np.flatnonzero(rows.values < 0))[0]), None)


def as_sparse_rows(rows: Rows) -> SparseRows:
    if isinstance(rows, SparseRows):
        return rows
    return SparseRows(bounds_of(np.count_nonzero(rows, axis=1)), rows.nonzero()[1], rows[rows != 0], rows.shape[1])


def joined_nodes(parts: list[Any]) -> object:
    """The rows of all graphs' nodes."""
    filled = {number: part for number, part in enumerate(parts) if length_of(part)}
    (number, first), parts = next(iter(filled.items())), list(filled.values())
    if len(parts) == 1:
        return first
    for other, part in filled.items():
        if isinstance(part, Table) != isinstance(first, Table):
            raise GraphError(other, f"of its nodes and those of graph {number}, only one is a table")
        if not isinstance(first, Table | SparseRows) and part.shape[1:] != first.shape[1:]:
            raise GraphError(
                other, f"its nodes have {part.shape[-1]} features, but graph {number}'s have {first.shape[-1]}"
            )
    if isinstance(first, Table):
        return Table.concat(parts)
    if isinstance(first, SparseRows):
        return stack_rows(parts)
    if frames.is_frame(first):
        import narwhals.stable.v2 as nw

        return nw.concat(list(map(frames.wrapped, parts))).to_native()
    if not any(hasattr(part, "tocsr") for part in parts):
        return np.concatenate(parts)
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
