"""The nodes and edges of a batch of graphs, whether it comes padded or joined into one."""

import numpy as np
from numpy.typing import ArrayLike

from structmargin.errors import ExampleError, InputError
from structmargin.ragged import bounds_of

from .tensors import Values, integers_of, mask_of


class GraphBatch:
    """The nodes that count and the edges between them, graph by graph.

    `shape` is that of the node scores, and `edge_shape` that of the edges without their last axis. `nodes` and `edges`
    are places in those. `ends` numbers the nodes within their graph.
    """

    def __init__(self, shape: tuple[int, ...], edges: Values, mask: Values | None, batch: Values | None) -> None:
        self.shape, given = shape, integers_of("edges", edges)
        given = given.reshape(0, 2) if given.shape == (0,) else given
        is_padded, size = len(shape) == 3, shape[-2]
        if given.ndim < 2 or given.shape[-1] != 2 or given.shape[:-2] not in ((), shape[:-2]):
            wanted = f"(m, 2) or ({shape[0]}, m, 2)" if is_padded else "(m, 2)"
            advice = ". Transpose an edge_index" if given.shape[-2:-1] == (2,) else ""
            raise InputError(f"edges must have the shape {wanted}, not {given.shape}{advice}")
        self.edge_shape = (*shape[:-2], given.shape[-2])
        self.n_graphs, owners = _owners(shape, batch)
        given = np.broadcast_to(given, (*self.edge_shape, 2)).reshape(-1, 2)
        rows = np.arange(len(given)) // max(self.edge_shape[-1], 1)  # of a padded batch; a joined one has one row
        listed = np.flatnonzero((given >= 0).any(axis=1))
        given, rows = given[listed], rows[listed]
        ends = given + size * rows[:, None]

        def refuse(faulty: ArrayLike, cause: str) -> None:
            for edge in np.flatnonzero(faulty)[:1]:
                known = [node for node in given[edge].tolist() if 0 <= node < size]
                message = f"the edge {tuple(given[edge].tolist())} {cause}"
                if is_padded or known:
                    raise ExampleError(rows[edge] if is_padded else owners[known[0]], message)
                raise InputError(message)

        refuse(((given < 0) | (given >= size)).any(axis=1), f"names a node that is not among 0 to {size - 1}")
        refuse(
            ends[:, 0] == ends[:, 1], "joins a node to itself. Remove such loops, and add their scores to the node's"
        )
        refuse(owners[ends[:, 0]] != owners[ends[:, 1]], "joins two graphs of the batch")

        counted = mask_of(mask, shape[:-1]).reshape(-1)
        nodes, kept = np.flatnonzero(counted), np.flatnonzero(counted[ends].all(axis=1))
        self.nodes = nodes[np.argsort(owners[nodes], kind="stable")]
        kept = kept[np.argsort(owners[ends[kept, 0]], kind="stable")]
        self.node_starts = bounds_of(np.bincount(owners[nodes], minlength=self.n_graphs))
        self.edge_starts = bounds_of(np.bincount(owners[ends[kept, 0]], minlength=self.n_graphs))
        numbers = np.zeros(len(counted), np.int64)
        numbers[self.nodes] = np.arange(len(nodes)) - self.node_starts[owners[self.nodes]]
        self.edges, self.ends = listed[kept], numbers[ends[kept]]


def _owners(shape: tuple[int, ...], batch: Values | None) -> tuple[int, np.ndarray]:
    """The number of graphs, and each node's graph."""
    if len(shape) == 3:
        if batch is not None:
            raise InputError("batch is for node scores of the shape (nodes, labels). Give a mask for padded ones")
        return shape[0], np.arange(shape[0]).repeat(shape[1])
    if batch is None:
        return 1, np.zeros(shape[0], np.int64)
    owners = integers_of("batch", batch, shape[:1])
    for node in np.flatnonzero(owners < 0)[:1]:
        raise InputError(f"batch must number the graphs from 0, but node {node} has {owners[node]}")
    return int(owners.max(initial=-1)) + 1, owners
