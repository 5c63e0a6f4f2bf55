"""Tiny problems that reach every kernel of the task."""

import warnings

import numpy as np
from scipy import sparse

from .graph import Graph
from .model import GraphModel
from .search.arrays import EdgeScores
from .search.branching import Effort
from .search.labelling import best_labellings
from .search.plan import Plan
from .search.sections import LARGE


def warm_up() -> None:
    random = np.random.default_rng(0)
    clique = np.column_stack(np.triu_indices(20, 1))  # too wide for elimination
    nodes = random.standard_normal((20, 3))
    words = [f"word{k % 3} word{k % 4}" for k in range(20)]
    chain, features = clique[np.diff(clique)[:, 0] == 1], sparse.csr_array(random.random((19, 2)))
    cases: list[tuple[Graph, int, dict[str, object]]] = [
        (Graph(nodes, clique), 2, {"pairwise": "potts"}),
        (Graph(nodes, clique), 3, {"kernel": "rbf"}),
        (Graph(words, chain, features), 3, {"kernel": "rbf"}),
        (Graph(sparse.csr_array(nodes), chain, features), 3, {"rescaling": "slack", "C": 0.01}),
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for graph, n_labels, params in cases:
            GraphModel.with_defaults(max_iter=6, **params).fit(graph, np.arange(20) % n_labels).predict_margins(graph)
    grid = Graph.grid(np.zeros((LARGE // 128, 128, 3)))
    best_labellings(
        Plan.of(LARGE, grid.edges, 3), grid.nodes, EdgeScores.potts(np.ones(len(grid.edges))), effort=Effort(1)
    )
