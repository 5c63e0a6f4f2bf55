"""The most violated classes of a taxonomy, in time that grows with its nodes and edges."""

import numpy as np

from structmargin.engine.objective import Objective
from structmargin.native.jit import kernel

from .hierarchy import AttributeMap, Costs, packed

_TREE, _DISTANCE, _COSTS = range(3)  # the kinds of loss
_UNREACHED = 1e18  # larger than any height or distance


class TaxonomySearch:
    """Enumerates the classes, so it is exact under every objective."""

    def __init__(self, attributes: AttributeMap, classes: np.ndarray, loss: str, costs: Costs) -> None:
        """`costs` define the loss unless `loss` is "tree" or "distance"."""
        taxonomy, scale, share = attributes
        self._classes, self._scale, self._costs = np.sort(classes).astype(np.int32), scale, tuple(costs)
        self._kind = {"tree": _TREE, "distance": _DISTANCE}.get(loss, _COSTS)
        others = packed([parents[:-1] for parents in taxonomy.parents])
        self._graph = (taxonomy.parent, *others, taxonomy.height)
        if share:
            self._lineages = (taxonomy.parent, taxonomy.extra_start, taxonomy.extra)
            self._longest = int(taxonomy.sum_down(np.ones((1, len(taxonomy)))).max())
        else:
            self._lineages = (np.zeros_like(taxonomy.parent), np.zeros_like(taxonomy.extra_start), taxonomy.extra[:0])
            self._longest = 1

    def most_violated(
        self, scores: np.ndarray, truths: np.ndarray, objective: Objective, k: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Up to k violated classes for each row of node scores, worst first: their rows, nodes and losses."""
        nodes, losses = np.full((len(truths), k), -1, np.int32), np.zeros((len(truths), k))
        p, q = objective.powers
        buffers = np.empty(scores.shape[1]), np.empty(k)
        _search(scores, truths, self._classes, self._kind, *self._graph, *self._costs, p, q, *buffers, nodes, losses)
        found = nodes >= 0
        return np.nonzero(found)[0], nodes[found], losses[found]

    def differences(self, truths: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Λ(truth) − Λ(node) for each pair, without its zeros: where each starts, its nodes and its values."""
        start = np.zeros(len(nodes) + 1, np.int64)
        parts = np.empty(2 * self._longest * len(nodes), np.int32)
        values = np.empty(len(parts))
        _differences(truths, nodes, *self._lineages, self._scale, np.zeros(len(self._scale)), start, parts, values)
        return start, parts[: start[-1]], values[: start[-1]]


@kernel
def _graph_losses(
    truth: int,
    kind: int,
    parent: np.ndarray,
    other_start: np.ndarray,
    other: np.ndarray,
    height: np.ndarray,
    loss: np.ndarray,
) -> None:
    """The tree loss or the distance from the truth to every node: one sweep up to its ancestors, one down."""
    step = 1.0 if kind == _DISTANCE else 0.0
    for node in range(len(loss)):
        loss[node] = _UNREACHED
    loss[truth] = 0.0
    for node in range(truth, -1, -1):
        if loss[node] < _UNREACHED:
            above = loss[node] + step
            loss[parent[node]] = min(loss[parent[node]], above)
            for edge in range(other_start[node], other_start[node + 1]):
                loss[other[edge]] = min(loss[other[edge]], above)
            if kind == _TREE:
                loss[node] = height[node]
    for node in range(1, len(loss)):
        least = loss[parent[node]]
        if len(other):
            for edge in range(other_start[node], other_start[node + 1]):
                least = min(least, loss[other[edge]])
        loss[node] = min(loss[node], least + step)


@kernel
def _search(
    scores: np.ndarray,
    truths: np.ndarray,
    classes: np.ndarray,
    kind: int,
    parent: np.ndarray,
    other_start: np.ndarray,
    other: np.ndarray,
    height: np.ndarray,
    cost_start: np.ndarray,
    cost_node: np.ndarray,
    cost: np.ndarray,
    p: float,
    q: float,
    loss: np.ndarray,
    worst: np.ndarray,
    nodes: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Fill each row of `nodes` and `losses` with its most violated classes, by insertion into a short sorted list.

    `loss` is scratch space for one truth's losses, and `worst` for the listed classes' violations.
    """
    last = len(worst) - 1
    for row in range(len(truths)):
        truth = np.int64(truths[row])
        if kind == _COSTS:
            for node in range(len(loss)):
                loss[node] = 1.0
            for entry in range(cost_start[truth], cost_start[truth + 1]):
                loss[cost_node[entry]] = cost[entry]
        else:
            _graph_losses(truth, kind, parent, other_start, other, height, loss)
        for rank in range(len(worst)):
            worst[rank] = 0.0
        for node in classes:
            offset = loss[node] if q == 1.0 else np.sqrt(loss[node])
            violation = offset - (1.0 if p == 0.0 else offset) * (scores[row, truth] - scores[row, node])
            if violation > worst[last] and node != truth:
                rank = last
                while rank > 0 and violation > worst[rank - 1]:
                    worst[rank] = worst[rank - 1]
                    nodes[row, rank] = nodes[row, rank - 1]
                    losses[row, rank] = losses[row, rank - 1]
                    rank -= 1
                worst[rank] = violation
                nodes[row, rank] = node
                losses[row, rank] = loss[node]


@kernel
def _differences(
    truths: np.ndarray,
    nodes: np.ndarray,
    parent: np.ndarray,
    extra_start: np.ndarray,
    extra: np.ndarray,
    scale: np.ndarray,
    sign: np.ndarray,
    start: np.ndarray,
    parts: np.ndarray,
    values: np.ndarray,
) -> None:
    """List both lineages of each pair, and keep the nodes that only one of them has. `sign` is zeroed scratch space."""
    for pair in range(len(nodes)):
        end = start[pair]
        for side in range(2):
            node = nodes[pair] if side else truths[pair]
            first = end
            while node != 0:
                parts[end] = node
                end += 1
                for entry in range(extra_start[node], extra_start[node + 1]):
                    parts[end] = extra[entry]
                    end += 1
                node = parent[node]
            for cell in range(first, end):
                sign[parts[cell]] += 1 - 2 * side
        kept = start[pair]
        for cell in range(start[pair], end):
            part = parts[cell]
            if sign[part] * scale[part] != 0.0:
                parts[kept] = part
                values[kept] = sign[part] * scale[part]
                kept += 1
            sign[part] = 0.0
        start[pair + 1] = kept
