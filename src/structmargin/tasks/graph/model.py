"""The model of graphs: weights for each node's label, and for the labels at the ends of each edge."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from structmargin.base.examples import checked_weights, paired
from structmargin.base.labels import Labels
from structmargin.base.latent import LatentModel, LatentParameters
from structmargin.base.parameters import Params, RowParameters, parameters
from structmargin.base.partial_labels import (
    MASK,
    Observed,
    all_known,
    is_known,
    is_mask,
    normalised,
    resolved,
    survey_labels,
)
from structmargin.base.rows import RowEncoder
from structmargin.engine.objective import Objective
from structmargin.engine.problem import Problem
from structmargin.engine.scoring.rows import Rows
from structmargin.engine.scoring.scorers import KernelScorer, LinearScorer, Scorer, Weights, restore_scorer
from structmargin.errors import InputError
from structmargin.ragged import locate
from structmargin.storage import checks
from structmargin.storage.migrations import State
from structmargin.tables.rows import take_rows

from .components import Components
from .decoding import Decoder, Labelling, check_size
from .graph import GraphError
from .inputs import Graphs, NodeSubset, Truth, as_items, is_nested, is_one_graph, labels_of
from .pairwise import EdgeScorer, Pairwise, check_kind
from .predictor import GraphPredictor

if TYPE_CHECKING:
    from structmargin.base.model import AnyModel
    from structmargin.engine.solvers.checkpoint import WarmState
    from structmargin.engine.solvers.solve import Solution

    from .carrying import GraphCarrier
    from .terms import Layout

T = TypeVar("T")

# A term's δΨ is summed where some graph has this many rows for it, and at most so many weights for each of them.
_MANY_ROWS, _WEIGHTS_PER_ROW = 200, 16


@parameters
class GraphParameters(RowParameters, LatentParameters):
    """The defaults. `GraphSVM` describes each parameter."""

    C: float = 0.1
    pairwise: str = "full"
    loss: object = "hamming"
    features: object = None


class _Survey(NamedTuple):
    features: State
    labels: np.ndarray
    edge_width: int | None
    has_sparse_edges: bool
    most_nodes: int
    most_edges: int
    has_rows_of_labels: bool
    n_open: int  # the nodes whose label is unknown or a choice
    n_masked: int  # those that have `MASK`, which may be a class


class GraphModel(LatentModel[_Survey]):
    name = "graph"
    parameter_class = GraphParameters
    predictor_class = GraphPredictor
    warm_up_passes = 50
    latent_unit = "node"

    labels: Labels
    scorer: Scorer  # of the nodes
    edge_scorer: LinearScorer  # with a part for each pair of labels that `pairwise` tells apart
    edge_width: int  # 0 where edges have no features
    shapes_grids: bool  # whether a grid's labels are given and predicted as its rows
    support: np.ndarray  # with a kernel, the (graph, node) of each row that it keeps
    _layout: "Layout"

    def __init__(self, params: Params) -> None:
        super().__init__(params)
        check_kind(params["pairwise"])
        if isinstance(params["kernel"], str) and params["kernel"] == "precomputed":
            raise InputError("kernel='precomputed' is not for graphs; give a function of two matrices of rows")
        self.encoder = RowEncoder(params)
        self.support = np.zeros((0, 2), np.int64)
        self._sparse_edges = False

    @property
    def n_features(self) -> int:
        return self.encoder.n_features

    @property
    def pairwise(self) -> Pairwise:
        return Pairwise(self.params["pairwise"], len(self.labels))

    def costs(self) -> np.ndarray | None:
        """The loss of a node as a matrix of [true, predicted], or None for the Hamming loss."""
        loss = self.params["loss"]
        if isinstance(loss, str) and loss != "hamming":
            raise InputError(f"loss must be 'hamming', a mapping of costs or a cost matrix, not {loss!r}")
        return None if isinstance(loss, str) else self.labels.cost_matrix(loss)

    def _graphs(self, X: object) -> Graphs:
        return Graphs(X, as_given=self.encoder.function is not None)

    def _node_rows(self, graphs: Graphs, fit: bool = False) -> Rows:
        if graphs.nodes is None:
            if fit:
                raise InputError("the graphs have no nodes")
            return np.zeros((0, self.n_features))
        with graphs.locating():
            rows = self.encoder.fit_rows(graphs.nodes) if fit else self.encoder.rows(graphs.nodes)
        if len(rows) != graphs.node_starts[-1]:
            raise InputError(f"features gave {len(rows):,} rows for {graphs.node_starts[-1]:,} nodes")
        return rows

    def _edge_rows(self, graphs: Graphs) -> Rows:
        return graphs.edge_rows(self.edge_width, self._sparse_edges, self.params["pairwise"] == "potts")

    # Training.

    def train(
        self,
        X: object,
        y: object,
        sample_weight: ArrayLike | None = None,
        warm: "WarmState | None" = None,
        init: "AnyModel | None" = None,
    ) -> "Solution":
        try:
            return super().train(X, y, sample_weight, warm, init)
        except GraphError as error:
            if not isinstance(X, NodeSubset):
                raise
            raise (InputError(error.cause) if error.token is None else X.fault(error.token, error.cause)) from None

    def validate(self, X: object, y: object) -> tuple[object, object]:
        if isinstance(X, NodeSubset):
            graph, truth = X.example(as_items(y, "y"))
            return [graph], [truth]
        return ([X], [y]) if is_one_graph(X) else (as_items(X, "X"), as_items(y, "y"))

    def with_node_weights(self, X: object, y: object, node_weight: object) -> tuple[object, list[Truth]]:
        """X and y for `train`, with the weights as part of y."""
        weights = [node_weight] if is_one_graph(X) else as_items(node_weight, "node_weight")
        X, items = paired(*self.validate(X, y))
        if len(weights) != len(items):
            raise InputError(f"node_weight must have an entry for each of the {len(items):,} graph(s)")
        return X, list(map(Truth, items, weights))

    def survey(self, X: object, y: Any) -> _Survey:
        graphs = self._graphs(X)
        with graphs.locating():
            features = {} if graphs.nodes is None else self.encoder.survey(graphs.nodes)
        return self._survey(graphs, y, features)

    def _survey(self, graphs: Graphs, y: Sequence[object], features: State) -> _Survey:
        given = graphs.labels(y)
        items = normalised(given.tolist())
        n_open = 0 if all_known(items) else sum(not is_known(label) for label in items)
        with graphs.locating():
            labels = survey_labels(items) if n_open or given.dtype == object else Labels.survey(given)
        most = (int(np.diff(starts).max()) for starts in (graphs.node_starts, graphs.edge_starts))
        nested = any(is_nested(labels_of(item)) for item in y)
        edges = graphs.edge_width, graphs.has_sparse_edges
        return _Survey(features, labels, *edges, next(most), next(most), nested, n_open, items.count(MASK))

    def adopt(self, surveys: list[_Survey]) -> None:
        if not all(survey.features for survey in surveys):
            raise InputError("the graphs of a shard have no nodes")
        self.encoder.adopt([survey.features for survey in surveys])
        self._adopt(surveys)

    def _adopt(self, surveys: list[_Survey]) -> None:
        from .terms import Layout

        self.labels = Labels.merge([survey.labels for survey in surveys])
        self.n_latent = sum(survey.n_open for survey in surveys)
        if is_mask(self.labels.classes.tolist()):
            self.labels = Labels.merge([survey.labels[survey.labels != MASK] for survey in surveys])
            self.n_latent += sum(survey.n_masked for survey in surveys)
        self.labels.require_two()
        self.edge_width = next((survey.edge_width for survey in surveys if survey.edge_width is not None), 0)
        self._sparse_edges = any(survey.has_sparse_edges for survey in surveys)
        self.shapes_grids = any(survey.has_rows_of_labels for survey in surveys)

        def is_summed(n_rows: int, n_weights: int) -> bool:
            return n_rows >= _MANY_ROWS and n_weights <= _WEIGHTS_PER_ROW * n_rows

        nodes = is_summed(max(survey.most_nodes for survey in surveys), (self.n_features + 1) * len(self.labels))
        edges = is_summed(max(survey.most_edges for survey in surveys), self.edge_width * self.pairwise.n_parts)
        # Only the plain vector can have bounds.
        edges = edges or not self.edge_width or self.params["pairwise"] == "potts"
        self._layout = Layout(nodes and not self.has_kernel, edges)

    def prepare(self, X: object, y: Any) -> Problem:
        graphs = self._graphs(X)
        rows = self._node_rows(graphs, fit=True)
        self._adopt([self._survey(graphs, y, {})])
        return self._problem(graphs, rows, y)

    def problem(self, X: object, y: Any) -> Problem:
        graphs = self._graphs(X)
        return self._problem(graphs, self._node_rows(graphs), y)

    def _problem(self, graphs: Graphs, rows: Rows, y: Sequence[object]) -> Problem:
        from structmargin.engine.scoring.space import input_block

        from .latent_problem import LatentGraphProblem
        from .problem import GraphProblem

        params, n_labels = self.params, len(self.labels)
        # Only under this objective is a graph's slack the sum of its components' slacks.
        parts = Components(graphs, n_labels, not Objective(1.0, params["rescaling"], params["penalty"]).additive)
        edges = EdgeScorer(self.pairwise, _taken(self._edge_rows(graphs), parts.edges))
        check_size(parts, edges)
        with graphs.locating():
            observed = Observed.of(self.labels, self._normalised(graphs, y))
        observed, weights = observed._replace(rows=observed.rows[parts.nodes]), graphs.node_weights(y)[parts.nodes]
        if self.has_kernel:
            self.support = np.column_stack(locate(graphs.node_starts, parts.nodes))
        nodes = input_block(_taken(rows, parts.nodes), n_labels, params)
        settings = self.costs(), params["tol"], params["n_jobs"]
        if self.n_latent:
            return LatentGraphProblem(parts, self._layout, nodes, edges, observed, weights, *settings)
        return GraphProblem(parts, self._layout, nodes, edges, observed.rows, weights, *settings)

    def _normalised(self, graphs: Graphs, y: Sequence[object]) -> list[Hashable]:
        return normalised(graphs.labels(y).tolist(), masked=MASK not in self.labels.numbers)

    def finish(self, weights: Weights) -> None:
        shape, intercept = (max(self.edge_width, 1), self.pairwise.n_parts), self.params["fit_intercept"]
        self.scorer, self.edge_scorer = self._layout.scorers(weights, shape, len(self.labels), intercept)
        if isinstance(self.scorer, KernelScorer):
            self.support = self.support[self.scorer.support]
        self._sparse_edges = False

    # Prediction. A single graph gives a single result, and a list gives a list.

    def _decoder(self, X: object, allowed: object) -> Decoder:
        if is_one_graph(X):
            X, allowed = [X], None if allowed is None else [allowed]
        graphs = self._graphs(X)
        scores = self.scorer.scores(self._node_rows(graphs))
        if allowed is not None:
            scores[graphs.barred(allowed, self.labels)] = -np.inf
        edges = EdgeScorer(self.pairwise, self._edge_rows(graphs))
        return Decoder(graphs, scores, edges, self.edge_scorer.matrix, self.params["n_jobs"])

    def _shaped(self, graphs: Graphs, number: int, values: np.ndarray) -> np.ndarray:
        shape = graphs.graphs[number].shape
        return values.reshape(shape) if shape and self.shapes_grids else values

    def _labellings(self, decoder: Decoder) -> list[Labelling]:
        return [
            found._replace(labels=self._shaped(decoder.graphs, number, self.labels.decode(found.labels)))
            for number, found in enumerate(decoder.labellings())
        ]

    def decode(self, X: object, allowed: object = None) -> Any:
        return _one_or_all(X, self._labellings(self._decoder(X, allowed)))

    def predict(self, X: object, allowed: object = None) -> Any:
        return _one_or_all(X, [found.labels for found in self._labellings(self._decoder(X, allowed))])

    def predict_margins(self, X: object, allowed: object = None) -> Any:
        decoder = self._decoder(X, allowed)
        graphs, labels = decoder.graphs, [found.labels for found in decoder.labellings()]
        margins = np.split(decoder.margins(np.concatenate([np.zeros(0, np.int32), *labels])), graphs.node_starts[1:])
        return _one_or_all(X, [self._shaped(graphs, number, margins[number]) for number in range(len(graphs))])

    def score(self, X: object, y: object, sample_weight: ArrayLike | None = None) -> float:
        X, items = paired(*self.validate(X, y))
        decoder, weights = self._decoder(X, None), checked_weights(sample_weight, len(items))
        predicted = [label for found in decoder.labellings() for label in self.labels.decode(found.labels).tolist()]
        truths = list(map(resolved, self._normalised(decoder.graphs, items), predicted))
        right = [true == label for true, label in zip(truths, predicted, strict=True)]
        weights = weights.repeat(np.diff(decoder.graphs.node_starts)) * [true is not None for true in truths]
        return float(weights @ right / weights.sum()) if weights.any() else 0.0

    def edge_feature_name(self, feature: int) -> str:
        names = [name for each in self.reading.get("edge_features", ()) for name in each.split(",")]
        return (
            "(constant)" if not self.edge_width else names[feature] if len(names) == self.edge_width else f"#{feature}"
        )

    def strongest_pairs(self, top: int) -> list[dict[str, object]]:
        """The edge weights of the largest size, each with its labels and its feature."""
        weights, classes, pairs = self.edge_scorer.matrix, self.labels.classes.tolist(), []
        for at in np.argsort(-np.abs(weights), axis=None, kind="stable")[:top].tolist():
            feature, part = divmod(at, weights.shape[1])
            first, second = (
                ("(any)", "(the same)") if (ends := self.pairwise.ends(part)) is None else (classes[k] for k in ends)
            )
            name, weight = self.edge_feature_name(feature), float(weights[feature, part])
            pairs.append({"first": first, "second": second, "feature": name, "weight": weight})
        return pairs

    @property
    def label_names(self) -> list[object]:
        return list(self.labels.numbers)

    def carrier(self, old: "GraphModel") -> "GraphCarrier":
        from .carrying import GraphCarrier  # prediction needs no solver

        return GraphCarrier(old, self)

    def to_state(self) -> State:
        return {
            "labels": self.labels.to_state(),
            "encoder": self.encoder.to_state(),
            "scorer": self.scorer.to_state(),
            "edge_scorer": self.edge_scorer.to_state(),
            "edge_width": self.edge_width,
            "shapes_grids": self.shapes_grids,
            "support": self.support,
            **self.rounds_to_state(),
        }

    def restore(self, state: State) -> None:
        self.labels, self.edge_width = Labels.from_state(state["labels"]), state["edge_width"]
        checks.require(type(self.edge_width) is int and self.edge_width >= 0, "its edges' features are not counted")
        self.encoder.restore(state["encoder"])
        self.scorer = restore_scorer(state["scorer"], self.n_features, len(self.labels), self.params)
        self.edge_scorer = LinearScorer.from_state(state["edge_scorer"], max(self.edge_width, 1), self.pairwise.n_parts)
        self.shapes_grids = bool(state["shapes_grids"])
        self.restore_rounds(state)
        self.support = checks.integers(state["support"], (None, 2), "the support", 2**62, dtype=np.int64)


def _taken(rows: Rows, order: np.ndarray) -> Rows:
    return rows[order] if isinstance(rows, np.ndarray) else take_rows(rows, order)


def _one_or_all(X: object, results: list[T]) -> T | list[T]:
    return results[0] if is_one_graph(X) else results
