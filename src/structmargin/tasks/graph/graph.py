"""One input of `GraphSVM`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from structmargin.errors import ExampleError, InputError
from structmargin.naming import public

_STEPS = ((0, 1), (1, 0), (1, 1), (-1, 1))  # to the right, down, down and right, up and right


class GraphError(ExampleError):
    """A fault in one graph. `token` is the number of the node, where one is at fault."""

    def __str__(self) -> str:
        shard = "" if self.shard is None else f"shard {self.shard}, "
        node = "" if self.token is None else f", node {self.token}"
        return f"{shard}graph {self.example}{node}: {self.cause}"


@public
@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes with features, and edges between them. A model checks a graph when it is given one.

    Parameters
    ----------
    nodes : matrix, sparse matrix or table
        A row for each node.
    edges : array of shape (n_edges, 2)
        The numbers of each edge's nodes, from 0. Give each edge once, unless it is to count twice.
    edge_features : matrix, sparse matrix or None
        A row, or one number, for each edge.
    shape : (rows, columns) or None
        Of a grid, whose nodes are numbered row by row.
    names : sequence or None
        A name for each node, such as it has in NetworkX.
    """

    nodes: Any = field(repr=False)
    edges: Any = field(repr=False)
    edge_features: Any = field(default=None, repr=False)
    shape: tuple[int, int] | None = field(default=None, kw_only=True)
    names: Sequence[Hashable] | None = field(default=None, kw_only=True, repr=False)

    @classmethod
    def grid(cls, array: ArrayLike, neighbours: int = 4, *, directions: bool = False) -> Self:
        """A node for each cell of an array of (rows, columns, features), or of (rows, columns) for a single feature.

        The edges run right, then down, and with 8 neighbours then down and right, and up and right. With `directions`,
        each of those has an edge feature of its own, and so its own weights.
        """
        cells = np.asarray(array)
        if cells.ndim not in (2, 3):
            raise InputError(
                f"a grid must have the shape (rows, columns) or (rows, columns, features), not {cells.shape}"
            )
        if neighbours not in (4, 8):
            raise InputError(f"neighbours must be 4 or 8, not {neighbours!r}")
        height, width = cells.shape[:2]
        numbers, groups = np.arange(height * width).reshape(height, width), []
        for down, right in _STEPS[: neighbours // 2]:
            first = numbers[max(-down, 0) : height - max(down, 0), : width - right].ravel()
            groups.append(np.column_stack([first, first + down * width + right]))
        features = np.eye(len(groups)).repeat(list(map(len, groups)), axis=0) if directions else None
        nodes = cells.reshape(height * width, *(cells.shape[2:] or (1,)))
        return cls(nodes, np.vstack(groups), features, shape=(height, width))

    @classmethod
    def from_networkx(
        cls, graph: Any, nodes: str | Sequence[str], edge_features: str | Sequence[str] | None = None
    ) -> Self:
        """The graph with its nodes in NetworkX's order. `nodes` and `edge_features` name the attributes to use.

        An attribute holds a number or a vector. The nodes' may also hold categories or texts, which make a table.
        """
        names = list(graph.nodes)
        numbers = {name: number for number, name in enumerate(names)}
        edges = list(graph.edges(data=True))
        ends = np.array([(numbers[a], numbers[b]) for a, b, _ in edges], np.int64).reshape(-1, 2)
        columns = _attributes([(f"node {name!r}", graph.nodes[name]) for name in names], nodes)
        is_table = any(isinstance(cell, str) for cells in columns.values() for cell in cells)
        features = None
        if edge_features is not None and edges:
            features = _matrix(_attributes([(f"edge {(a, b)!r}", data) for a, b, data in edges], edge_features))
        return cls(columns if is_table else _matrix(columns), ends, features, names=names)


def _attributes(items: list[tuple[str, dict[str, Any]]], keys: str | Sequence[str]) -> dict[str, list[object]]:
    """The values of some attributes, from (place, attributes) pairs."""
    columns = {}
    for key in [keys] if isinstance(keys, str) else keys:
        for place, data in items:
            if key not in data:
                raise InputError(f"{place} has no attribute {key!r}")
            if np.shape(data[key]) != np.shape(items[0][1][key]):
                raise InputError(f"the attribute {key!r} of {place} differs in length from that of {items[0][0]}")
        columns[key] = [data[key] for _, data in items]
    return columns


def _matrix(columns: dict[str, list[object]]) -> np.ndarray:
    return np.column_stack([np.asarray(cells) for cells in columns.values()])
