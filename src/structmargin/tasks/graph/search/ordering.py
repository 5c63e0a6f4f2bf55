"""The order in which to eliminate a graph's nodes: always one of the least degree."""

from typing import NamedTuple

import numpy as np

from structmargin.native.jit import force_inline, no_alloc_kernel

_FEW_CELLS = 2.0**17  # Any graph whose tables have so few cells in all is searched exactly.
_CELLS_PER_PAIR = 48.0  # So is one with this many for each pair of labels of each node and edge, as sweeps would take.
_LARGEST_TABLE = 2.0**22


class _Work(NamedTuple):
    pairs: np.ndarray  # a hash table of the edges
    links: np.ndarray  # of each node's list of neighbours
    heads: np.ndarray
    degree: np.ndarray
    queue: np.ndarray


@force_inline
def _is_new(pairs: np.ndarray, a: int, b: int) -> bool:
    """Put an unordered pair into a hash table that is at most half full, and say whether it was absent."""
    key = (np.int64(min(a, b)) << 31) + max(a, b)
    slot = (np.int64(min(a, b)) * 1_000_003 + np.int64(max(a, b)) * 7_919) % len(pairs)
    while pairs[slot] > 0 and pairs[slot] != key:
        slot = (slot + 1) % len(pairs)
    new = pairs[slot] != key
    pairs[slot] = key
    return new


@force_inline
def _push(heads: np.ndarray, links: np.ndarray, used: int, owner: int, value: int) -> int:
    """Put a value at the front of a linked list. Link 0 ends every list."""
    links[used, 0], links[used, 1] = value, heads[owner]
    heads[owner] = used
    return used + 1


@force_inline
def _move(queue: np.ndarray, node: int, ring: int) -> None:
    """Move a node to the end of a doubly linked ring."""
    before, after = queue[node, 0], queue[node, 1]
    queue[before, 1], queue[after, 0] = after, before
    last = queue[ring, 0]
    queue[node, 0], queue[node, 1] = last, ring
    queue[last, 1] = queue[ring, 0] = node


@force_inline
def _minimum_degree(
    ends: np.ndarray, n_labels: int, widest: int, order: np.ndarray, widths: np.ndarray, scopes: np.ndarray, work: _Work
) -> float:
    """Write the order, and the neighbours that each node has when its turn comes: their number, and then themselves.

    Returns the cells of all tables, or infinity as soon as they are too many or the scopes outgrow their array.
    """
    n_nodes, room = len(order), len(scopes)  # Every edge, given or added, ends up in exactly one scope.
    budget = max(_FEW_CELLS, _CELLS_PER_PAIR * (n_nodes + len(ends)) * n_labels * n_labels)
    pairs, links = work.pairs[: 2 * room + 1], work.links[: 2 * room + 1]
    heads, degree, queue = work.heads, work.degree, work.queue
    for slot in range(len(pairs)):
        pairs[slot] = 0
    for v in range(n_nodes):
        heads[v] = degree[v] = 0
    used = np.int64(1)
    for e in range(len(ends)):
        a, b = ends[e, 0], ends[e, 1]
        if _is_new(pairs, a, b):
            used = _push(heads, links, _push(heads, links, used, a, b), b, a)
            degree[a] += 1
            degree[b] += 1
    # Ring n_nodes + d holds the nodes of degree d, and the last ring holds all that cannot be eliminated.
    for v in range(n_nodes + widest + 2):
        queue[v, 0] = queue[v, 1] = v
    for v in range(n_nodes):
        _move(queue, v, n_nodes + min(degree[v], widest + 1))
    cells, written = 0.0, 0
    for p in range(n_nodes):
        width = 0
        while width <= widest and queue[n_nodes + width, 1] >= n_nodes:
            width += 1
        size = 1.0 * n_labels
        for _ in range(width):
            size *= n_labels
        cells += size
        if width > widest or cells > budget:
            return np.inf
        v = np.int64(queue[n_nodes + width, 1])
        _move(queue, v, n_nodes + widest + 1)
        order[p], widths[p], degree[v] = v, width, -1
        start, link = written, heads[v]
        while link:
            if degree[links[link, 0]] >= 0:
                scopes[written] = links[link, 0]
                written += 1
            link = links[link, 1]
        for i in range(start, written):
            a = scopes[i]
            for j in range(i + 1, written):
                b = scopes[j]
                if used + 2 > len(links):
                    return np.inf
                if _is_new(pairs, a, b):
                    used = _push(heads, links, _push(heads, links, used, a, b), b, a)
                    degree[a] += 1
                    degree[b] += 1
            degree[a] -= 1
            _move(queue, np.int64(a), n_nodes + min(degree[a], widest + 1))
    return cells


class Orders(NamedTuple):
    """As `_minimum_degree` gives them, for graphs laid end to end. One with infinite cells has empty scopes."""

    order: np.ndarray
    widths: np.ndarray
    scopes: np.ndarray
    cells: np.ndarray


def elimination_orders(
    node_starts: np.ndarray, edge_starts: np.ndarray, ends: np.ndarray, n_labels: int, room: np.ndarray
) -> Orders:
    """`room` has, for each graph, the most edges that it may have with those that elimination adds."""
    widest = max(1, int(np.log(_LARGEST_TABLE) / np.log(max(n_labels, 2))) - 1)
    n_nodes, n_links = np.diff(node_starts).max(initial=0), 2 * room.max(initial=0) + 1
    lists = (np.empty(shape, np.int32) for shape in ((n_links, 2), n_nodes, n_nodes, (n_nodes + widest + 2, 2)))
    sizes = node_starts[-1], node_starts[-1], room.sum()
    orders = Orders(*(np.zeros(size, np.int32) for size in sizes), np.zeros(len(room)))
    work = _Work(np.empty(n_links, np.int64), *lists)
    return orders._replace(
        scopes=orders.scopes[: _order(node_starts, edge_starts, ends, n_labels, widest, room, work, orders)]
    )


@no_alloc_kernel
def _order(
    node_starts: np.ndarray,
    edge_starts: np.ndarray,
    ends: np.ndarray,
    n_labels: int,
    widest: int,
    room: np.ndarray,
    work: _Work,
    orders: Orders,
) -> int:
    written = 0
    for g in range(len(room)):
        low, high, own = node_starts[g], node_starts[g + 1], ends[edge_starts[g] : edge_starts[g + 1]]
        order, widths, scopes = (
            orders.order[low:high],
            orders.widths[low:high],
            orders.scopes[written : written + room[g]],
        )
        orders.cells[g] = _minimum_degree(own, n_labels, widest, order, widths, scopes, work)
        for p in range(len(widths)):
            if orders.cells[g] == np.inf:
                widths[p] = 0
            written += widths[p]
    return written
