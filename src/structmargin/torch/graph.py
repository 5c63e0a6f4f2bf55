"""Labels of the nodes of graphs, under scores for the nodes and for the edges."""

import math

import numpy as np
from torch import Tensor

from structmargin import limits
from structmargin.errors import ExampleError, InputError
from structmargin.parameters import require_choice
from structmargin.tasks.graph.components import Components
from structmargin.tasks.graph.decoding import PREDICTION_EFFORT
from structmargin.tasks.graph.search.arrays import EdgeScores
from structmargin.tasks.graph.search.branching import Effort
from structmargin.tasks.graph.search.labelling import best_labellings
from structmargin.tasks.graph.search.most_violated import Scored, most_violated

from .graph_batch import GraphBatch
from .labels import are_known, chosen, cost_matrix, labels_of, observed, plain_costs
from .loss import StructuredLoss
from .tensors import IGNORED, Scores, Terms, Values, array_of, eager, require_scores, require_shape, searchable

_QUICK = Effort(sweeps=10, progress=0.03)


class GraphLoss(StructuredLoss):
    """The structured hinge loss of labellings, whose score is the sum over the nodes and the edges.

    A batch has one of two forms. Padded: node scores are (batch, nodes, labels), with a `mask`, and edges are
    (batch, m, 2), padded with negative numbers, or (m, 2) for all graphs. Joined: node scores are (nodes, labels),
    edges are (m, 2), and `batch` has each node's graph, as in PyTorch Geometric.

    The search is exact wherever that of `GraphSVM` is. Elsewhere the value is that of the best labelling found.

    Parameters
    ----------
    pairwise : "full" or "potts"
        Edge scores are a table [first end's label, second end's label] for each edge, or one number for each edge,
        which counts where its ends agree. They broadcast, so edges and graphs can share them.
    loss : "hamming", mapping or matrix
        As for `GraphSVM`.
    exact : bool
        False saves time where no quick exact search applies, and may then give less than the slack.
    """

    def __init__(
        self,
        *,
        pairwise: str = "full",
        loss: object = "hamming",
        rescaling: str = "margin",
        penalty: str = "linear",
        reduction: str = "mean",
        exact: bool = True,
    ) -> None:
        require_choice("pairwise", pairwise, ("full", "potts"))
        if isinstance(loss, str):
            require_choice("loss", loss, ("hamming",))
        super().__init__(loss, rescaling, penalty, reduction, exact)
        self.pairwise, self._loss = pairwise, plain_costs(loss)

    def extra_repr(self) -> str:
        return f"pairwise={self.pairwise!r}, {super().extra_repr()}"

    @eager
    def forward(
        self,
        node_scores: Tensor,
        edges: Values,
        edge_scores: Tensor,
        labels: Values,
        mask: Values | None = None,
        *,
        batch: Values | None = None,
        node_weight: Values | None = None,
    ) -> Tensor:
        """The slack of each graph. `node_weight` multiplies each node's loss.

        `labels` has a number for each node, with -100 where it is unknown, or is booleans of the node scores' shape
        that mark each node's choice of labels. The truth is then the best labelling that agrees with what is known.
        """
        graphs = GraphBatch(_node_shape(node_scores), edges, mask, batch)
        # Only under this objective is a graph's slack the sum of its components' slacks.
        search = _Search(graphs, node_scores, edge_scores, self.pairwise, whole=not self._objective.additive)
        given, k = chosen(labels_of("labels", labels, graphs.shape), search.nodes), graphs.shape[-1]
        costs = cost_matrix(self._loss, range(k))
        if are_known(given, k):
            truth, losses = given.astype(np.int32), costs[given]
        else:
            seen = observed(given, k, IGNORED, search.blame)
            truth, losses = search.best(seen.barriers[seen.rows]), seen.costs(costs)[seen.rows]
        everyone = np.arange(len(truth))
        for node in np.flatnonzero(np.isinf(search.scored.nodes[everyone, truth]))[:1].tolist():
            raise search.blame(node, f"the true label {truth[node]} has a score of -inf")
        if node_weight is not None:
            losses *= _node_weights(node_weight, search)[:, None]
        rival = truth
        if len(truth):
            effort, problem = (
                PREDICTION_EFFORT if self._exact else _QUICK,
                (search.scored, truth, losses, self._objective),
            )
            rival = most_violated(*problem, self._exact, effort=effort, start=truth, messages=None).labels
        totals = np.bincount(search.node_owners, losses[everyone, rival], graphs.n_graphs).astype(np.float64)
        return self._slacks(search.scores, search.gain(rival, truth), totals)

    @eager
    def decode(
        self,
        node_scores: Tensor,
        edges: Values,
        edge_scores: Tensor,
        mask: Values | None = None,
        *,
        batch: Values | None = None,
        allowed: Values | None = None,
    ) -> Tensor:
        """The best labellings, with -100 where the mask is off. `allowed` pins labels, and has the form of `labels`."""
        graphs = GraphBatch(_node_shape(node_scores), edges, mask, batch)
        search, barriers = _Search(graphs, node_scores, edge_scores, self.pairwise, whole=False), None
        if allowed is not None:
            pins = chosen(labels_of("allowed", allowed, graphs.shape), search.nodes)
            seen = observed(pins, graphs.shape[-1], IGNORED, search.blame)
            barriers = seen.barriers[seen.rows]
        best = np.full(graphs.shape[:-1], IGNORED)
        best.reshape(-1)[search.nodes] = search.best(barriers)
        return search.scores.integers(best)


class _Search:
    """Checked scores in the order of the components' plan. `nodes` has each one's place in the caller's batch."""

    def __init__(
        self, graphs: GraphBatch, node_scores: Tensor, edge_scores: Tensor, pairwise: str, whole: bool
    ) -> None:
        self.graphs, self.k, self.is_potts = graphs, graphs.shape[-1], pairwise == "potts"
        self.scores = Scores(node_scores=node_scores, edge_scores=edge_scores)
        limits.SEARCH_BYTES.check(16 * len(graphs.edges) * self.k, "the batch's edges")
        parts = Components(graphs, self.k, whole)
        self.nodes, self.ends = graphs.nodes[parts.nodes], parts.ends
        self.node_owners = parts.owners.repeat(parts.plan.n_nodes)
        self.edge_owners = parts.owners.repeat(parts.plan.n_edges)
        nodes = searchable(self.scores.array("node_scores").reshape(-1, self.k)[self.nodes], self.blame)
        # Each edge's number among the caller's tables or Potts scores, of which only those in use are read.
        self.numbers = self._score_numbers(tuple(edge_scores.shape)).reshape(-1)[graphs.edges[parts.edges]]
        used, tables = np.unique(self.numbers, return_inverse=True)
        values = (
            self.scores.array("edge_scores").reshape(-1, 1 if self.is_potts else self.k**2)[used].astype(np.float64)
        )
        for edge in np.flatnonzero(~np.isfinite(values).all(axis=1)[tables])[:1]:
            raise ExampleError(self.edge_owners[edge], "an edge's score is NaN or infinite")
        if self.is_potts:
            edges = EdgeScores.potts(values[tables, 0])
        else:
            edges = EdgeScores(values.reshape(-1, self.k, self.k), tables.astype(np.int32), np.ones(len(tables)))
        self.scored = Scored(parts.plan, nodes, edges, np.arange(len(parts)))

    def _score_numbers(self, shape: tuple[int, ...]) -> np.ndarray:
        table = () if self.is_potts else (self.k, self.k)
        leading, wanted = shape[: len(shape) - len(table)], self.graphs.edge_shape
        fits = len(leading) <= len(wanted) and all(
            a in (1, b) for a, b in zip(leading[::-1], wanted[::-1], strict=False)
        )
        if not fits or shape[len(leading) :] != table:
            other = "full" if self.is_potts else "potts"
            raise InputError(
                f"edge_scores must have the shape {(*wanted, *table)} or broadcast to it, not {shape}. "
                f"For {'a table' if self.is_potts else 'one number'} for each edge, give pairwise={other!r}"
            )
        return np.broadcast_to(np.arange(math.prod(leading)).reshape(leading), wanted)

    def blame(self, node: int, cause: str) -> ExampleError:
        place = int(self.nodes[node])
        number = place % self.graphs.shape[1] if len(self.graphs.shape) == 3 else place
        return ExampleError(self.node_owners[node], f"node {number}: {cause}")

    def best(self, barriers: np.ndarray | None) -> np.ndarray:
        """The best labels, where `barriers` are added to the nodes' scores."""
        scored = self.scored if barriers is None else self.scored._replace(nodes=self.scored.nodes + barriers)
        for node in np.flatnonzero(np.isinf(scored.nodes).all(axis=1))[:1].tolist():
            raise self.blame(node, "every label that is allowed has a score of -inf")
        return best_labellings(*scored, effort=PREDICTION_EFFORT).labels if len(self.nodes) else np.zeros(0, np.int32)

    def gain(self, rival: np.ndarray, truth: np.ndarray) -> Terms:
        """The scores of one labelling minus those of another."""
        nodes = Terms.difference(self.node_owners, self.nodes * self.k + rival, self.nodes * self.k + truth)
        first, (a, b), (true_a, true_b) = self.scores.starts["edge_scores"], rival[self.ends].T, truth[self.ends].T
        if self.is_potts:
            signs = (a == b).astype(np.float64) - (true_a == true_b)
            edges = Terms(*(column[signs != 0] for column in (self.edge_owners, first + self.numbers, signs)))
        else:
            tables = first + self.numbers * self.k**2
            edges = Terms.difference(self.edge_owners, tables + a * self.k + b, tables + true_a * self.k + true_b)
        return Terms(*map(np.concatenate, zip(nodes, edges, strict=True)))


def _node_shape(node_scores: Tensor) -> tuple[int, ...]:
    shape = require_scores("node_scores", node_scores)
    if len(shape) not in (2, 3) or not shape[-1]:
        raise InputError(f"node_scores must have the shape (batch, nodes, labels) or (nodes, labels), not {shape}")
    return shape


def _node_weights(given: Values, search: _Search) -> np.ndarray:
    weights = array_of("node_weight", given)
    require_shape("node_weight", weights, search.graphs.shape[:-1])
    weights = weights.reshape(-1)[search.nodes].astype(np.float64)
    for node in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1].tolist():
        raise search.blame(node, f"its weight must be finite and at least 0, not {weights[node]}")
    return weights
