"""The exact search for two labels where every edge prefers equal labels: a minimum cut (Boykov and Kolmogorov 2004).

Two search trees grow, from the source and from the sink. Where they touch, flow is pushed along the path, and the
nodes that this cuts off look for new parents. In the end the source's tree holds the nodes with label 1.
"""

import numpy as np

from structmargin.native.jit import force_inline, no_alloc_kernel

from .arrays import Adjacency, Batch, EdgeScores, arc_score, item_of

# The columns of a node's state. SIDE is 1 in the source's tree, -1 in the sink's, and 0 in neither. PARENT is the entry
# of the adjacency that leads to the parent. DEPTH was right at the time STAMP.
_SIDE, _PARENT, _DEPTH, _STAMP, _QUEUED = 0, 1, 2, 3, 4
_TERMINAL, _ORPHAN = -1, -2


@force_inline
def _outward(arc: int, side: int) -> int:
    """The direction of an edge in which flow must pass for the other end to be a child of the arc's own end."""
    return arc if side > 0 else arc ^ 1


@force_inline
def _depth(graph: Adjacency, state: np.ndarray, node: int, time: int) -> int:
    """How far a node is from its tree's terminal, or 0 if an orphan lies on the way."""
    depth, p = 0, np.int64(node)
    while state[p, _STAMP] != time and state[p, _PARENT] >= 0:
        depth, p = depth + 1, np.int64(graph.neighbour[state[p, _PARENT]])
    if state[p, _PARENT] == _ORPHAN:
        return 0
    depth += 1 if state[p, _PARENT] == _TERMINAL else state[p, _DEPTH]
    left, p = depth, np.int64(node)
    while state[p, _STAMP] != time and state[p, _PARENT] >= 0:
        state[p, _STAMP], state[p, _DEPTH] = time, left
        left, p = left - 1, np.int64(graph.neighbour[state[p, _PARENT]])
    return depth


@force_inline
def _enqueue(state: np.ndarray, queue: np.ndarray, tail: int, p: int) -> int:
    if state[p, _QUEUED]:
        return tail
    state[p, _QUEUED], queue[tail % len(queue)] = 1, p
    return tail + 1


@force_inline
def _bottleneck(graph: Adjacency, state: np.ndarray, residual: np.ndarray, excess: np.ndarray, p: int) -> float:
    """The most flow that can pass between a node and its tree's terminal."""
    side, flow = state[p, _SIDE], np.inf
    while state[p, _PARENT] >= 0:
        i = state[p, _PARENT]
        flow, p = min(flow, residual[_outward(graph.arc[i] ^ 1, side)]), graph.neighbour[i]
    return min(flow, side * excess[p])


@force_inline
def _push(
    graph: Adjacency,
    state: np.ndarray,
    residual: np.ndarray,
    excess: np.ndarray,
    p: int,
    flow: float,
    orphans: np.ndarray,
    n_orphans: int,
) -> int:
    """Pass flow between a node and its tree's terminal, and list the nodes whose link to their parent is now full."""
    side = state[p, _SIDE]
    while True:
        i = state[p, _PARENT]
        if i == _TERMINAL:
            excess[p] -= side * flow
            full = excess[p] == 0
        else:
            arc = _outward(graph.arc[i] ^ 1, side)
            residual[arc] -= flow
            residual[arc ^ 1] += flow
            full = residual[arc] == 0
        if full:
            state[p, _PARENT], orphans[n_orphans] = _ORPHAN, p
            n_orphans += 1
        if i == _TERMINAL:
            return n_orphans
        p = graph.neighbour[i]


def minimum_cuts(batch: Batch, items: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Write the best labelling of each of these items whose edges allow a cut, and say which those are."""
    n_nodes, n_edges = np.diff(batch.node_at)[items].max(), np.diff(batch.edge_at)[items].max()
    solved, lists = np.zeros(len(items), bool), np.empty((2, n_nodes), np.int64)
    _cuts(
        batch, items, labels, solved, np.empty(2 * n_edges), np.empty(n_nodes), np.empty((n_nodes, 5), np.int64), lists
    )
    return solved


@no_alloc_kernel
def _cuts(
    batch: Batch,
    items: np.ndarray,
    labels: np.ndarray,
    solved: np.ndarray,
    residual: np.ndarray,
    excess: np.ndarray,
    state: np.ndarray,
    lists: np.ndarray,
) -> None:
    for k in range(len(items)):
        graph, nodes, edges = item_of(batch, items[k])
        if _set_capacities(graph, nodes, edges, residual, excess):
            _maximum_flow(graph, residual, excess, state, lists[0, : len(nodes)], lists[1])
            solved[k] = True
            for p in range(len(nodes)):
                labels[batch.node_at[items[k]] + p] = 1 if state[p, _SIDE] > 0 else 0


@force_inline
def _set_capacities(
    graph: Adjacency, nodes: np.ndarray, edges: EdgeScores, residual: np.ndarray, excess: np.ndarray
) -> bool:
    """Write each arc's capacity, and each node's from the source or, if negative, to the sink.

    Returns False if some edge prefers unequal labels.
    """
    zero, one = np.int64(0), np.int64(1)
    for p in range(len(nodes)):
        excess[p] = nodes[p, 1] - nodes[p, 0]
        for i in range(graph.first[p], graph.first[p + 1]):
            arc = graph.arc[i]
            with_one = arc_score(edges, arc, one, one) - arc_score(edges, arc, zero, one)
            with_zero = arc_score(edges, arc, one, zero) - arc_score(edges, arc, zero, zero)
            if with_one < with_zero:
                return False
            residual[arc] = (with_one - with_zero) / 2
            excess[p] += (with_one + with_zero) / 2
    return True


@force_inline
def _maximum_flow(
    graph: Adjacency,
    residual: np.ndarray,
    excess: np.ndarray,
    state: np.ndarray,
    queue: np.ndarray,
    orphans: np.ndarray,
) -> None:
    n_nodes = len(queue)
    head = tail = time = zero = np.int64(0)
    for p in range(n_nodes):
        for column in range(5):
            state[p, column] = 0
        if excess[p] != 0:
            state[p, _SIDE], state[p, _PARENT] = 1 if excess[p] > 0 else -1, _TERMINAL
            tail = _enqueue(state, queue, tail, p)
    while head < tail:
        p = queue[head % n_nodes]
        side, bridge = state[p, _SIDE], -1
        for i in range(graph.first[p], graph.first[p + 1] if side else 0):
            q = np.int64(graph.neighbour[i])
            if residual[_outward(graph.arc[i], side)] <= 0 or state[q, _SIDE] == side:
                continue
            if state[q, _SIDE]:
                bridge = i
                break
            back = graph.first[q]
            while graph.arc[back] != graph.arc[i] ^ 1:
                back += 1
            state[q, _SIDE], state[q, _PARENT] = side, back
            tail = _enqueue(state, queue, tail, q)
        if bridge < 0:
            state[p, _QUEUED], head = 0, head + 1
            continue
        time += 1
        q, across = np.int64(graph.neighbour[bridge]), _outward(graph.arc[bridge], side)
        flow = min(_bottleneck(graph, state, residual, excess, p), _bottleneck(graph, state, residual, excess, q))
        flow = min(flow, residual[across])
        residual[across] -= flow
        residual[across ^ 1] += flow
        n_orphans = _push(graph, state, residual, excess, p, flow, orphans, zero)
        n_orphans = _push(graph, state, residual, excess, q, flow, orphans, n_orphans)
        while n_orphans:
            n_orphans -= 1
            p = orphans[n_orphans]
            side, parent, least = state[p, _SIDE], _ORPHAN, n_nodes + 1
            for i in range(graph.first[p], graph.first[p + 1]):
                q = np.int64(graph.neighbour[i])
                if state[q, _SIDE] == side and residual[_outward(graph.arc[i] ^ 1, side)] > 0:
                    depth = _depth(graph, state, q, time)
                    if 0 < depth < least:
                        parent, least = i, depth
            state[p, _PARENT] = parent
            if parent != _ORPHAN:
                continue
            state[p, _SIDE] = 0
            for i in range(graph.first[p], graph.first[p + 1]):
                q = np.int64(graph.neighbour[i])
                if state[q, _SIDE] != side:
                    continue
                if residual[_outward(graph.arc[i] ^ 1, side)] > 0:
                    tail = _enqueue(state, queue, tail, q)
                if state[q, _PARENT] >= 0 and graph.neighbour[state[q, _PARENT]] == p:
                    state[q, _PARENT], orphans[n_orphans] = _ORPHAN, q
                    n_orphans += 1
