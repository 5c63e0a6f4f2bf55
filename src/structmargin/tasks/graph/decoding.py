"""Prediction: the best labellings of graphs under trained weights."""

from collections.abc import Callable
from itertools import compress
from typing import NamedTuple, TypeVar

import numpy as np

from structmargin.naming import public
from structmargin.native.threads import Threads

from .components import Components
from .inputs import Graphs
from .pairwise import EdgeScorer
from .search.branching import Effort
from .search.labelling import METHODS, Labellings, best_labellings, max_marginals
from .search.most_violated import Scored

R = TypeVar("R")

_BATCH_NUMBERS = 2**17  # of the edges' scores and messages in one call of a search
PREDICTION_EFFORT = Effort(sweeps=100, progress=3e-3, branches=200, branch_work=2e6, tolerance=1e-6)


@public
class Labelling(NamedTuple):
    """A graph's predicted labels. No labelling scores above `bound`, so these are the best where it equals `score`."""

    labels: np.ndarray
    score: float
    bound: float
    searches: tuple[str, ...]  # those used on its components: "elimination", "graph cut" or "message passing"


def check_size(components: Components, edges: EdgeScorer) -> None:
    """Refuse graphs with a component that is too large to search."""
    for largest in np.argsort(-components.plan.n_edges, kind="stable")[:1]:
        edges.check_size(int(components.plan.n_edges[largest]), f"graph {components.owners[largest]}")


class Decoder:
    """Searches graphs whose nodes have these scores, and whose edges have these weights."""

    def __init__(
        self, graphs: Graphs, nodes: np.ndarray, edges: EdgeScorer, weights: np.ndarray, n_jobs: int | None
    ) -> None:
        self.graphs, self.nodes, self.edges, self.weights, self.n_jobs = graphs, nodes, edges, weights, n_jobs
        self.components = Components(graphs, nodes.shape[1])
        check_size(self.components, edges)

    def _each_batch(self, work: Callable[[Scored], R]) -> list[R]:
        components = self.components

        def run(chosen: np.ndarray) -> R:
            nodes, edges = components.places(chosen)
            edge_scores = self.edges.scores(components.edges[edges], self.weights)
            return work(Scored(components.plan, self.nodes[components.nodes[nodes]], edge_scores, chosen))

        with Threads(self.n_jobs) as threads:
            return threads.map(run, components.batches(_BATCH_NUMBERS / self.edges.numbers_per_edge))

    def _by_node(self, parts: list[np.ndarray], like: np.ndarray) -> np.ndarray:
        values = np.empty_like(like)
        values[self.components.nodes] = np.concatenate([like[:0], *parts])
        return values

    def labellings(self) -> list[Labelling]:
        """With the labels' numbers. A graph's result does not depend on the others."""
        found = self._each_batch(lambda scored: best_labellings(*scored, effort=PREDICTION_EFFORT, n_jobs=self.n_jobs))
        labels = self._by_node([each.labels for each in found], np.empty(len(self.nodes), np.int32))
        empty = Labellings(labels, np.zeros(0), np.zeros(0), np.zeros(0, np.int64))
        scores, bounds, methods = (np.concatenate(part) for part in list(zip(empty, *found, strict=True))[1:])
        owners, starts, n_graphs = self.components.owners, self.graphs.node_starts, len(self.graphs)
        scores, bounds = np.bincount(owners, scores, n_graphs), np.bincount(owners, bounds, n_graphs)
        used = np.zeros((n_graphs, len(METHODS)), bool)
        used[owners, methods] = True
        return [
            Labelling(
                labels[starts[g] : starts[g + 1]], float(scores[g]), float(bounds[g]), tuple(compress(METHODS, used[g]))
            )
            for g in range(n_graphs)
        ]

    def margins(self, labels: np.ndarray) -> np.ndarray:
        """For each node, how far the best score falls if it must not have its label."""
        marginals = self._by_node(self._each_batch(lambda scored: max_marginals(*scored, self.n_jobs)), self.nodes)
        chosen = np.arange(len(labels)), labels
        own, marginals[chosen] = marginals[chosen], -np.inf
        return np.maximum(own - marginals.max(axis=1), 0.0)
