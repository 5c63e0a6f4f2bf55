"""From users' graphs, labels and pins to checked arrays, with the nodes and edges of all graphs laid end to end."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from structmargin.base.examples import collection
from structmargin.base.labels import Labels
from structmargin.base.partial_labels import MASK, is_unknown
from structmargin.engine.scoring.rows import Rows, SparseRows
from structmargin.errors import ExampleError, InputError
from structmargin.ragged import bounds_of, locate
from structmargin.tables import frames
from structmargin.tables.rows import stack_rows
from structmargin.tables.table import objects

from .checks import (
    as_sparse_rows,
    checked_edge_rows,
    checked_ends,
    checked_nodes,
    first_negative,
    joined_nodes,
    length_of,
    width_of,
)
from .graph import Graph, GraphError


class Truth(NamedTuple):
    """One y, with the weight of each node's loss."""

    labels: object
    weights: object


class NodeSubset(ABC):
    """Some nodes of one graph, as the command line trains on them. Their y is a flat list."""

    @abstractmethod
    def example(self, y: Iterable[object]) -> tuple[Graph, Truth]:
        """The graph to train on, in which these nodes come first, and its labels."""

    @abstractmethod
    def fault(self, node: int, cause: str) -> InputError:
        """The error for a node of that graph."""


class Graphs:
    """Checked graphs. `nodes` is all their rows, as a `RowEncoder` takes them. `ends` counts within each graph."""

    def __init__(self, X: object, as_given: bool = False) -> None:
        """With `as_given`, the nodes are only joined, since a function of the user's will read them."""
        self.graphs = [_graph(x, number) for number, x in enumerate(as_items(X, "X"))]
        parts, ends, self._edge_rows = [], [], []
        for number, graph in enumerate(self.graphs):
            with blaming(number):
                parts.append(checked_nodes(graph.nodes, as_given))
                ends.append(checked_ends(graph.edges, length_of(parts[-1])))
                self._edge_rows.append(checked_edge_rows(graph.edge_features, len(ends[-1])))
                if graph.shape is not None and np.prod(graph.shape) != length_of(parts[-1]):
                    raise InputError(f"its shape is {graph.shape}, but it has {length_of(parts[-1]):,} nodes")
        self.node_starts, self.edge_starts = bounds_of(list(map(length_of, parts))), bounds_of(list(map(len, ends)))
        self.ends = np.concatenate([np.zeros((0, 2), np.int64), *ends])
        self.nodes = joined_nodes(parts) if self.node_starts[-1] else None

    def __len__(self) -> int:
        return len(self.graphs)

    @property
    def edge_width(self) -> int | None:
        """The number of the first edge's features: 0 if it has none, and None if there is no edge."""
        first = np.flatnonzero(np.diff(self.edge_starts))[:1]
        return next((width_of(self._edge_rows[number]) for number in first), None)

    @property
    def has_sparse_edges(self) -> bool:
        return any(isinstance(rows, SparseRows) for rows in self._edge_rows)

    def edge_rows(self, width: int, as_sparse: bool, nonnegative: bool) -> Rows:
        """The features of all edges, which must have this many; or the constant 1 where that is 0."""
        parts: list[Rows] = []
        for number in np.flatnonzero(np.diff(self.edge_starts)).tolist():
            if width_of(rows := self._edge_rows[number]) != width:
                cause = f"its edges have {width_of(rows) or 'no'} features, where the model's have {width or 'none'}"
                raise GraphError(number, cause)
            if rows is not None:
                if nonnegative and (edge := first_negative(rows)) is not None:
                    raise GraphError(
                        number, f"edge {edge} has a negative feature, which pairwise='potts' does not allow"
                    )
                parts.append(rows)
        if not width:
            return np.ones((len(self.ends), 1))
        if as_sparse or self.has_sparse_edges:
            return stack_rows([as_sparse_rows(rows) for rows in parts or [np.zeros((0, width))]], width)
        return np.concatenate([np.zeros((0, width)), *parts])

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Let an error about one of all the nodes name its graph and its number there."""
        try:
            yield
        except ExampleError as error:
            graph, node = locate(self.node_starts, error.example)
            raise GraphError(graph, error.cause, int(node)) from None

    def flattened(self, number: int, values: object, what: str) -> np.ndarray:
        """One value for each node of a graph, from a list, a dict by name or number, or the rows of a grid."""
        graph, n_nodes = self.graphs[number], self.node_starts[number + 1] - self.node_starts[number]
        if isinstance(values, Mapping):
            keys = range(n_nodes) if graph.names is None else graph.names
            is_partial = what.endswith("labels") and values.keys() <= set(keys)  # The other nodes' labels are unknown.
            for node in () if is_partial else [node for node, key in enumerate(keys) if key not in values][:1]:
                raise GraphError(number, f"the {what} lack {keys[node]!r}", node)
            values = [values.get(key) for key in keys]
        elif isinstance(values, np.ndarray) and hasattr(values, "mask"):  # A masked value becomes None.
            values = values.tolist()
        elif frames.is_series(values):
            values = frames.wrapped(values).to_list()
        if isinstance(values, str | bytes) or not isinstance(values, Iterable):
            raise GraphError(number, f"the {what} must be a list with one for each node, not {values!r}")
        if not isinstance(values, np.ndarray):
            items = list(values)
            values = np.array(items, object) if is_nested(items) and graph.shape else objects(items)
        if values.shape not in ((n_nodes,), graph.shape):
            given = " × ".join(f"{size:,}" for size in values.shape)
            wanted = " × ".join(f"{size:,}" for size in graph.shape or (n_nodes,))
            raise GraphError(number, f"it has {wanted} nodes, but {given} {what}")
        return values.ravel()

    def labels(self, y: Sequence[object]) -> np.ndarray:
        """The label of every node, as it was given."""
        parts = [self.flattened(number, labels_of(item), "labels") for number, item in enumerate(y)]
        parts = [part for part in parts if len(part)] or [objects([])]
        is_mixed = len({part.dtype.kind for part in parts}) > 1
        return np.concatenate([part.astype(object) for part in parts] if is_mixed else parts)

    def node_weights(self, y: Sequence[object]) -> np.ndarray:
        weights = np.ones(self.node_starts[-1])
        for number, item in enumerate(y):
            if isinstance(item, Truth) and item.weights is not None:
                given = self.flattened(number, item.weights, "node weights")
                try:
                    weights[self.node_starts[number] : self.node_starts[number + 1]] = given
                except (TypeError, ValueError):
                    raise GraphError(number, "the node weights must be numbers") from None
        with self.locating():
            for node in np.flatnonzero(~np.isfinite(weights) | (weights < 0))[:1]:
                raise ExampleError(node, f"the node's weight is {weights[node]}; it must be finite and at least 0")
        return weights

    def barred(self, allowed: object, labels: Labels) -> np.ndarray:
        """For each node and label, whether `allowed` rules it out."""
        if isinstance(allowed, str | Mapping) or len(entries := as_items(allowed, "allowed")) != len(self):
            raise InputError(f"allowed must be a list with an entry for each of the {len(self):,} graph(s)")
        barred = np.zeros((self.node_starts[-1], len(labels)), bool)
        for number, entry in enumerate(entries):
            own = barred[self.node_starts[number] : self.node_starts[number + 1]]
            for node, choice in self._choices(number, entry, len(own)):
                if is_unknown(choice, masked=MASK not in labels.numbers):
                    continue
                several = isinstance(choice, Iterable) and not isinstance(choice, str)
                try:
                    codes = labels.encode(choice if several else [choice])
                except ExampleError as error:
                    raise GraphError(number, f"in allowed, {error.cause}", node) from None
                if not len(codes):
                    raise GraphError(number, "allowed leaves it no label", node)
                own[node] = True
                own[node, codes] = False
        return barred

    def _choices(self, number: int, entry: object, n_nodes: int) -> Iterator[tuple[int, Any]]:
        graph = self.graphs[number]
        if not isinstance(entry, Mapping):
            yield from () if entry is None else enumerate(self.flattened(number, entry, "entries in allowed").tolist())
            return
        numbers = None if graph.names is None else {name: node for node, name in enumerate(graph.names)}
        for key, choice in entry.items():
            node = key if numbers is None else numbers.get(key)
            if graph.shape and isinstance(key, tuple) and len(key) == 2 and key[1] in range(graph.shape[1]):
                node = key[0] * graph.shape[1] + key[1]
            if not isinstance(node, Integral) or not 0 <= int(node) < n_nodes:
                raise GraphError(number, f"allowed names the node {key!r}, which is not among its {n_nodes:,}")
            yield int(node), choice


def as_items(items: object, name: str) -> list[Any]:
    return list(collection(items, name))


def labels_of(item: object) -> object:
    return item.labels if isinstance(item, Truth) else item


def is_nested(labels: object) -> bool:
    """Whether labels come as the rows of a grid."""
    if isinstance(labels, list | tuple):
        return bool(labels) and all(isinstance(row, list | tuple | np.ndarray) for row in labels)
    return getattr(labels, "ndim", 1) == 2


def is_one_graph(X: object) -> bool:
    """Whether X is a single graph where a list of them is usual."""
    if isinstance(X, tuple) and len(X) in (2, 3):
        return not any(isinstance(part, Graph | tuple) for part in X)
    return isinstance(X, Graph)


@contextmanager
def blaming(number: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise GraphError(number, str(error)) from None


def _graph(x: object, number: int) -> Graph:
    if isinstance(x, Graph):
        return x
    if isinstance(x, tuple | list) and len(x) in (2, 3):
        return Graph(*x)
    hint = "Graph.from_networkx" if hasattr(x, "edges") else "Graph.grid"
    wanted = "a Graph, (nodes, edges) or (nodes, edges, edge_features)"
    raise GraphError(number, f"it must be {wanted}, not this {type(x).__name__}; see {hint}")
