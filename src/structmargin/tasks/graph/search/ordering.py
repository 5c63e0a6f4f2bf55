"""The order in which to eliminate a graph's nodes: always one of the least degree."""

import numpy as np

from structmargin.native.jit import force_inline, kernel, subroutine

_FEW_CELLS = 2.0**17  # Any graph whose tables have so few cells in all is searched exactly.
_CELLS_PER_PAIR = 48.0  # So is one with this many for each pair of labels of each node and edge, as sweeps would take.
_LARGEST_TABLE = 2.0**22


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


@subroutine
def _move(queue: np.ndarray, node: int, ring: int) -> None:
    """Move a node to the end of a doubly linked ring."""
    before, after = queue[node, 0], queue[node, 1]
    queue[before, 1], queue[after, 0] = after, before
    last = queue[ring, 0]
    queue[node, 0], queue[node, 1] = last, ring
    queue[last, 1] = queue[ring, 0] = node


@kernel
def minimum_degree(
    n_nodes: int, ends: np.ndarray, n_labels: int, order: np.ndarray, widths: np.ndarray, scopes: np.ndarray
) -> float:
    """Write the order, and the neighbours that each node has when its turn comes: their number, and then themselves.

    Returns the cells of all tables, or infinity as soon as they are too many or the scopes outgrow their array.
    """
    budget = max(_FEW_CELLS, _CELLS_PER_PAIR * (n_nodes + len(ends)) * n_labels * n_labels)
    widest = max(1, int(np.log(_LARGEST_TABLE) / np.log(max(n_labels, 2))) - 1)
    room = len(scopes)  # Every edge, given or added, ends up in exactly one scope.
    pairs, links = np.zeros(2 * room + 1, np.int64), np.zeros((2 * room + 1, 2), np.int32)
    heads, degree = np.zeros(n_nodes, np.int32), np.zeros(n_nodes, np.int32)
    used = np.int64(1)
    for e in range(len(ends)):
        a, b = ends[e, 0], ends[e, 1]
        if _is_new(pairs, a, b):
            used = _push(heads, links, _push(heads, links, used, a, b), b, a)
            degree[a] += 1
            degree[b] += 1
    # Ring n_nodes + d holds the nodes of degree d, and the last ring holds all that cannot be eliminated.
    queue = np.zeros((n_nodes + widest + 2, 2), np.int32)
    for v in range(len(queue)):
        queue[v, 0] = queue[v, 1] = v
    for v in range(n_nodes):
        _move(queue, v, n_nodes + min(degree[v], widest + 1))
    cells, written = 0.0, 0
    for p in range(n_nodes):
        width = 0
        while width <= widest and queue[n_nodes + width, 1] >= n_nodes:
            width += 1
        cells += float(n_labels) ** (width + 1.0)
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


@kernel
def elimination_orders(
    node_starts: np.ndarray, edge_starts: np.ndarray, ends: np.ndarray, n_labels: int, room: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """`minimum_degree` for graphs laid end to end. One with infinite cells has empty scopes and no order."""
    order, widths = np.zeros(node_starts[-1], np.int32), np.zeros(node_starts[-1], np.int32)
    scopes, cells, written = np.zeros(room[-1], np.int32), np.zeros(len(room) - 1), 0
    for g in range(len(cells)):
        low, high = node_starts[g], node_starts[g + 1]
        own_ends, own_scopes = ends[edge_starts[g] : edge_starts[g + 1]], scopes[written:][: room[g + 1] - room[g]]
        cells[g] = minimum_degree(high - low, own_ends, n_labels, order[low:high], widths[low:high], own_scopes)
        for p in range(low, high):
            if cells[g] == np.inf:
                widths[p] = 0
            written += widths[p]
    return order, widths, scopes[:written], cells
