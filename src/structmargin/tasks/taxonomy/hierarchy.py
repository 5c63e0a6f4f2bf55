"""A tree, forest or lattice of classes, and the class attribute vectors Λ that it defines.

Node 0 is a root above everything, and every node is numbered after its parents.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from structmargin import limits
from structmargin.errors import InputError
from structmargin.ragged import offsets_of

ROOT = 0


class Taxonomy:
    """A directed acyclic graph of nodes with hashable keys. The root's key is None.

    Λ(z) is 1 on z's lineage: the node and its ancestors. That lineage consists of z, the lineage of one parent,
    `parent[z]`, and in a lattice the ancestors that only z's other parents lead to. Those are stored in
    `extra[extra_start[z]:extra_start[z + 1]]`, so that a sum over a lineage counts each ancestor once.
    """

    def __init__(self, parents_of: Mapping[Hashable, Iterable[Hashable]]) -> None:
        """Take each node's parents, of which a top node has none. Every parent is itself a key."""
        layers = _layers(parents_of)
        self.keys: list[Any] = [None, *chain.from_iterable(layers)]
        self.index = {key: node for node, key in enumerate(self.keys)}
        self.parents = [[], *(sorted({self.index[p] for p in parents_of[key]}) or [ROOT] for key in self.keys[1:])]
        self.depth = np.repeat(np.arange(len(layers) + 1), [1, *map(len, layers)])  # the longest path up
        self._layer_ends = np.cumsum([1, *map(len, layers)]).tolist()
        height = [0] * len(self)  # the longest path down
        for node in reversed(range(len(self))):
            for parent in self.parents[node]:
                height[parent] = max(height[parent], height[node] + 1)
        self.height = np.array(height, dtype=np.int32)
        self.parent = np.array([ROOT, *(parents[-1] for parents in self.parents[1:])], dtype=np.int32)
        self.extra_start, self.extra = packed([self._extra_ancestors(node) for node in range(len(self))])

    def __len__(self) -> int:
        return len(self.keys)

    def lineage(self, node: int) -> dict[int, int]:
        """The node and its ancestors, the root included, each with the fewest edges up to it."""
        steps, queue = {node: 0}, [node]
        for child in queue:
            for parent in self.parents[child]:
                if parent not in steps:
                    steps[parent] = steps[child] + 1
                    queue.append(parent)
        return steps

    def subtree(self, node: int) -> np.ndarray:
        """A mask of the node and its descendants."""
        mark = np.zeros((1, len(self)))
        mark[0, node] = 1
        return self.sum_down(mark)[0] > 0

    def sum_down(self, scores: np.ndarray) -> np.ndarray:
        """Turn each row of nodes' own scores, in place, into sums over their lineages."""
        if len(self.extra):
            owners = np.flatnonzero(np.diff(self.extra_start))
            scores[:, owners] += np.add.reduceat(scores[:, self.extra], self.extra_start[owners], axis=1)
        for start, end in pairwise(self._layer_ends):
            scores[:, start:end] += scores.take(self.parent[start:end], axis=1)
        return scores

    def sum_up(self, values: np.ndarray) -> np.ndarray:
        """Turn each row of nodes' own values, in place, into sums over their subtrees: the transpose of `sum_down`."""
        by_node = values.T
        for start, end in reversed(list(pairwise(self._layer_ends))):
            np.add.at(by_node, self.parent[start:end], by_node[start:end].copy())
        np.add.at(by_node, self.extra, by_node[np.repeat(np.arange(len(self)), np.diff(self.extra_start))])
        return values

    def common_ancestor(self, nodes: Iterable[int]) -> int:
        """The lowest common ancestor: the node of least height that is in the lineage of all."""
        first, *others = nodes
        common = set(self.lineage(first))
        for node in others:
            if len(common) == 1:
                break
            common.intersection_update(self.lineage(node))
        return min(common, key=lambda node: (self.height[node], node))

    def tree_loss(self, a: int, b: int) -> int:
        """0 for equal nodes, else the least height of a common ancestor."""
        return 0 if a == b else int(self.height[self.common_ancestor([a, b])])

    def distance(self, a: int, b: int) -> int:
        """The fewest edges up from one node to a common ancestor and down to the other."""
        up, down = self.lineage(a), self.lineage(b)
        return min(up[node] + down[node] for node in up.keys() & down.keys())

    def _extra_ancestors(self, node: int) -> list[int]:
        if len(self.parents[node]) < 2:
            return []
        return sorted(self.lineage(node).keys() - self.lineage(int(self.parent[node])).keys() - {node})


class AttributeMap(NamedTuple):
    """The class attribute vectors. Λ(z) is `scale` on z's lineage or, without `share`, at z alone, and 0 elsewhere."""

    taxonomy: Taxonomy
    scale: np.ndarray
    share: bool

    def class_scores(self, scores: np.ndarray) -> np.ndarray:
        """From <w_z, x> for each node z to <w, x ⊗ Λ(z)>, in place."""
        scores *= self.scale
        return self.taxonomy.sum_down(scores) if self.share else scores


class Costs(NamedTuple):
    """For each true node, the predicted nodes whose cost is not 1. With none, this is the 0/1 loss."""

    start: np.ndarray  # int64 (n_nodes + 1,)
    predicted: np.ndarray  # int32
    cost: np.ndarray  # float64

    def of(self, true: int, predicted: int) -> float:
        entries = slice(self.start[true], self.start[true + 1])
        stated = self.cost[entries][self.predicted[entries] == predicted]
        return float(stated[0]) if len(stated) else 1.0


def packed(lists: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
    """Concatenate lists of nodes. Returns the offset of each list, and the nodes."""
    starts = offsets_of(lists)
    return starts, np.fromiter(chain.from_iterable(lists), np.int32, starts[-1])


def _layers(parents_of: Mapping[Hashable, Iterable[Hashable]]) -> list[list[Hashable]]:
    """The keys by depth, in an order that does not depend on the order in which they were given."""
    waiting = {key: set(parents) for key, parents in parents_of.items()}
    children: dict[Hashable, list[Hashable]] = {key: [] for key in waiting}
    for key, parents in waiting.items():
        for parent in parents:
            children[parent].append(key)
    layers: list[list[Hashable]] = []
    layer = [key for key, parents in waiting.items() if not parents]
    while layer:
        layers.append(sorted(layer, key=sort_key))
        layer = []
        for parent in layers[-1]:
            for child in children[parent]:
                waiting[child].remove(parent)
                if not waiting[child]:
                    layer.append(child)
    if any(waiting.values()):
        raise InputError("the taxonomy has a cycle: " + " → ".join(map(repr, _cycle(waiting))))
    limits.TREE_DEPTH.check(len(layers), "the taxonomy")
    return layers


def _cycle(waiting: dict[Hashable, set[Hashable]]) -> list[Hashable]:
    """A cycle, from parent to child, among the nodes that the topological sort in `_layers` could not place."""
    trail: dict[Hashable, None] = {}
    key = next(key for key, parents in waiting.items() if parents)
    while key not in trail:
        trail[key] = None
        key = min(waiting[key], key=sort_key)
    upwards = list(trail)
    return [key, *reversed(upwards[upwards.index(key) :])]


def sort_key(key: Hashable) -> tuple[tuple[bool, Hashable], ...]:
    """Orders numbers before text, in paths too."""
    return tuple((isinstance(part, str), part) for part in (key if isinstance(key, tuple) else (key,)))
