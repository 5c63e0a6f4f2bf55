"""Classes in a taxonomy: Ψ(x, y) = x ⊗ Λ(y)."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from structmargin import limits
from structmargin.base.classifier import ClassifierParameters
from structmargin.base.examples import plain_targets
from structmargin.base.labels import refuse_several
from structmargin.base.parameters import Params, parameters
from structmargin.base.single_label import SingleLabelModel
from structmargin.engine.problem import Problem
from structmargin.engine.scoring.rows import Rows
from structmargin.engine.scoring.scorers import Scorer, Weights, restore_scorer
from structmargin.errors import InputError
from structmargin.native.threads import Threads
from structmargin.parameters import require_whole
from structmargin.storage import checks
from structmargin.storage.migrations import State
from structmargin.tables.rows import take_rows

from .declared import plain_taxonomy
from .hierarchy import ROOT, AttributeMap, sort_key
from .intercept import PLAIN_INTERCEPT, Intercept
from .labels import is_blank, plain_label, plain_labels
from .metrics import count_pairs, scores_in
from .naming import Hierarchy
from .predictor import TaxonomyPredictor
from .settings import attribute_map, is_auto, pair_costs

if TYPE_CHECKING:
    from structmargin.base.model import AnyModel
    from structmargin.base.trainer import Trainer
    from structmargin.engine.solvers.checkpoint import WarmState
    from structmargin.engine.solvers.solve import Solution

    from .carrying import TaxonomyCarrier

_SCORES_AT_ONCE = 2**20
_WIDEST_MARGIN = 4.0  # larger node weights than this calls for would only slow training down


@parameters
class TaxonomyParameters(ClassifierParameters):
    """The defaults. `TaxonomySVM` describes each parameter."""

    taxonomy: object = None
    separator: str | None = None
    loss: object = "tree"
    node_weights: object = "auto"
    share_weights: bool = True


class TaxonomyModel(SingleLabelModel[tuple[State, list[Any]]]):
    """The taxonomy and the classes follow from the parameters, the distinct training labels and their separator."""

    name = "taxonomy"
    parameter_class = TaxonomyParameters
    predictor_class = TaxonomyPredictor

    hierarchy: Hierarchy
    attributes: AttributeMap
    class_nodes: np.ndarray  # the leaves and the labelled inner nodes, in the order of their names
    node_labels: np.ndarray  # each node in the form of the training labels; the root's is not to be used
    scorer: Scorer  # a part for each node

    def __init__(self, params: Params) -> None:
        super().__init__(params)
        self.intercept = PLAIN_INTERCEPT
        self._training_rows: Rows | None = None  # kept by `prepare` until the problem is posed again
        if params["taxonomy"] is not None:  # a model file holds no graph object
            self.params["taxonomy"] = plain_taxonomy(params["taxonomy"])

    def train(
        self,
        X: object,
        y: object,
        sample_weight: ArrayLike | None = None,
        warm: "WarmState | None" = None,
        init: "AnyModel | None" = None,
    ) -> "Solution":
        solution = super().train(X, y, sample_weight, warm, init)
        if solution.warm_state:
            solution.warm_state.sets["node_weights"] = self.attributes.scale
        return solution

    def learn(self, trainer: "Trainer") -> None:
        trainer.prepare(self)
        if self.chooses_weights and not trainer.updates:
            self._choose_weights(trainer)
        self._training_rows = None
        self.finish(trainer.train())

    @property
    def chooses_weights(self) -> bool:
        """Whether the data decides the nodes' weights. There is nothing to decide where no classes share a node."""
        has_branches = self.hierarchy.level.max() > 1
        return bool(is_auto(self.params["node_weights"]) and self.attributes.share and has_branches)

    def _choose_weights(self, trainer: "Trainer") -> None:
        from structmargin.base.trainer import LocalTrainer

        from . import sharing
        from .moments import merged
        from .problem import TaxonomyProblem

        moments = merged(trainer.measure(TaxonomyProblem.moments))
        margin, C = self._widest_margin(), float(self.params["C"])
        scale = sharing.node_weights(moments, self.hierarchy.taxonomy, self.class_nodes, margin, C)
        self.attributes = self.attributes._replace(scale=scale)
        if self.params["fit_intercept"]:
            self.intercept = sharing.intercept(moments)
        trainer.repose(self)
        if isinstance(trainer, LocalTrainer) and (warm := trainer.warm) and "node_weights" in warm.sets:

            def restated(problem: TaxonomyProblem, _: np.ndarray) -> "WarmState":
                return problem.reweighted(warm, warm.sets["node_weights"])

            [trainer.warm] = trainer.measure(restated)

    def _widest_margin(self) -> float:
        loss, n_levels = self.params["loss"], float(self.hierarchy.level.max())
        by_name = {"tree": n_levels, "distance": 2 * n_levels, "zero_one": 1.0}
        return min(by_name[loss] if isinstance(loss, str) else self.costs.cost.max(initial=1.0), _WIDEST_MARGIN)

    def finish(self, weights: Weights) -> None:
        self.scorer = self.intercept.folded(weights.blocks[0])
        self.intercept = replace(self.intercept, kernel_centre=None)

    def survey(self, X: object, y: object) -> tuple[State, list[Any]]:
        labels = plain_labels(y)
        Hierarchy.build(self.params["taxonomy"], labels, self.params["separator"]).encode(labels)
        return self.encoder.survey(X), list(dict.fromkeys(labels))

    def adopt(self, surveys: list[tuple[State, list[Any]]]) -> None:
        self.encoder.adopt([survey[0] for survey in surveys])
        labels = [label for survey in surveys for label in survey[1]]
        self._refuse_several(labels)
        self._adopt_labels(labels)

    def problem(self, X: object, y: object) -> Problem:
        rows = self.encoder.rows(X) if self._training_rows is None else self._training_rows
        return self._problem(rows, plain_labels(y))

    def prepare(self, X: object, y: object) -> Problem:
        labels = plain_labels(y)
        self._refuse_several(labels)
        self._adopt_labels(labels)
        self._training_rows = self.encoder.fit_rows(X)
        return self._problem(self._training_rows, labels)

    def _refuse_several(self, labels: list[Any]) -> None:
        if not self.params.get("whole_labels"):
            refuse_several(labels, "".join(mark for mark in ";,|" if mark not in (self.params["separator"] or "")))

    def _adopt_labels(self, labels: list[Any], separator: str = "") -> None:
        self.hierarchy = Hierarchy.build(self.params["taxonomy"], labels, self.params["separator"], separator)
        taxonomy = self.hierarchy.taxonomy
        node_of = dict(zip(labels, self.hierarchy.encode(labels).tolist(), strict=True))
        if len(set(node_of.values())) < 2:
            raise InputError(f"the training data has only one class, {labels[0]!r}; at least two classes are needed")
        self._seen = sorted(node_of, key=repr)
        nodes = {*node_of.values(), *np.flatnonzero(taxonomy.height == 0).tolist()}
        limits.LABELS.check(len(nodes), "the taxonomy")
        self.class_nodes = np.array(sorted(nodes, key=lambda node: sort_key(taxonomy.keys[node])), np.int32)
        self.node_labels = _node_labels(self.hierarchy, {node_of[label]: label for label in self._seen})
        self.attributes = attribute_map(self.hierarchy, self.params["node_weights"], self.params["share_weights"])
        self.costs = pair_costs(self.hierarchy, self.class_nodes, self.params["loss"])

    def _problem(self, rows: Rows, labels: list[Any]) -> Problem:
        from .problem import TaxonomyProblem

        if len(rows) != len(labels):
            raise InputError(f"features gave {len(rows)} rows for {len(labels)} examples")
        truths = self.hierarchy.encode(labels)
        return TaxonomyProblem(rows, truths, self.class_nodes, self.attributes, self.costs, self.intercept, self.params)

    def scores(self, X: object, within: object = None) -> np.ndarray:
        """A column for each class, or for each of `classes_within`."""
        return self._reduce(X, self.classes_within(within), lambda scores: scores)

    @property
    def classes(self) -> np.ndarray:
        return self.decode(self.class_nodes)

    def class_scores(self, part_scores: np.ndarray) -> np.ndarray:
        return self.attributes.class_scores(part_scores).take(self.class_nodes, axis=1)

    def columns_of(self, y: Any) -> np.ndarray:
        labels, keys = plain_labels(y), self.hierarchy.taxonomy.keys
        columns = {keys[node]: column for column, node in enumerate(self.class_nodes.tolist())}
        grown = self.hierarchy.including(labels)
        return np.array([columns.get(grown.taxonomy.keys[node], -1) for node in grown.encode(labels).tolist()])

    def predict_node_proba(self, X: object) -> np.ndarray:
        of_classes = self.predict_proba(X)
        of_nodes = np.zeros((len(of_classes), len(self.hierarchy.taxonomy)))
        of_nodes[:, self.class_nodes] = of_classes
        return np.minimum(self.hierarchy.taxonomy.sum_up(of_nodes)[:, 1:], 1.0)

    def predict(self, X: object, *, within: object = None, min_margin: float = 0.0) -> np.ndarray:
        return self.decode(self.predict_nodes(X, within, min_margin))

    def predict_nodes(self, X: object, within: object = None, min_margin: float = 0.0) -> np.ndarray:
        """The best class; or the lowest common ancestor of all that are less than `min_margin` behind it."""
        if not isinstance(min_margin, Real) or not min_margin >= 0:
            raise InputError(f"min_margin must be a number of at least 0, not {min_margin!r}")
        classes = self.classes_within(within)

        def decide(scores: np.ndarray) -> np.ndarray:
            nodes = classes[scores.argmax(axis=1)]
            if min_margin:
                near = scores.max(axis=1, keepdims=True) - scores < min_margin
                for row in np.flatnonzero(near.sum(axis=1) > 1):
                    nodes[row] = self.hierarchy.taxonomy.common_ancestor(classes[near[row]].tolist())
            return nodes

        return self._reduce(X, classes, decide)

    def predict_kbest(self, X: object, k: int, *, within: object = None) -> list[list[tuple[Any, float]]]:
        nodes, scores = self.k_best(X, k, within)
        rows = zip(self.decode(nodes).tolist(), scores.tolist(), strict=True)
        return [list(zip(*row, strict=True)) for row in rows]

    def k_best(self, X: object, k: int, within: object = None) -> tuple[np.ndarray, np.ndarray]:
        """The nodes and scores of the k best classes of each row, or of all if there are fewer."""
        require_whole("k", k)
        classes = self.classes_within(within)

        def rank(scores: np.ndarray) -> np.ndarray:
            order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
            return np.stack([classes[order], np.take_along_axis(scores, order, axis=1)], axis=-1)

        ranked = self._reduce(X, classes, rank)
        return ranked[..., 0].astype(np.int32), ranked[..., 1]

    def score(self, X: object, y: object, sample_weight: ArrayLike | None = None) -> float:
        return -scores_in(self.hierarchy, plain_targets(y), self.predict(X), sample_weight).tree_loss

    def classes_within(self, within: object) -> np.ndarray:
        if within is None:
            return self.class_nodes
        inside = self.hierarchy.taxonomy.subtree(self.hierarchy.node(plain_label(within)))
        return self.class_nodes[inside[self.class_nodes]]

    def decode(self, nodes: np.ndarray) -> np.ndarray:
        """Labels for nodes. The root, where backing off can end, is None or a row of blanks."""
        labels = self.node_labels[nodes]
        if self.node_labels.ndim == 1 and (nodes == ROOT).any():
            labels = labels.astype(object)
            labels[nodes == ROOT] = None
        return labels

    def _reduce(self, X: object, classes: np.ndarray, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Score some classes for a few rows at a time, so that memory does not grow with rows times classes."""
        rows = self.encoder.rows(X)
        step = max(1, _SCORES_AT_ONCE // self.scorer.n_parts)

        def reduced(some: Rows) -> np.ndarray:
            return reduce(self.attributes.class_scores(self.scorer.scores(some)).take(classes, axis=1))

        def piece(start: int) -> np.ndarray:
            chosen = np.arange(start, min(start + step, len(rows)))
            return reduced(rows[chosen] if isinstance(rows, np.ndarray) else take_rows(rows, chosen))

        if len(rows) <= step:
            return reduced(rows)
        with Threads(self.params["n_jobs"]) as threads:
            return np.concatenate(threads.map(piece, range(0, len(rows), step)))

    def mean_loss(self, y_true: object, y_pred: object) -> float:
        """The loss that the model was trained on. A pair without a stated cost costs 1."""
        hierarchy, pairs = count_pairs(self.hierarchy, y_true, y_pred)
        loss = self.loss_in(hierarchy)
        return sum(n * loss(a, b) for (a, b), n in pairs.items()) / sum(pairs.values())

    def loss_in(self, hierarchy: Hierarchy) -> Callable[[int, int], float]:
        """That loss for a true and a predicted node of the model's hierarchy, grown by new labels."""
        taxonomy, own = hierarchy.taxonomy, self.hierarchy.taxonomy.index

        def cost(a: int, b: int) -> float:
            return 0.0 if a == b else self.costs.of(own.get(taxonomy.keys[a], ROOT), own[taxonomy.keys[b]])

        name = self.params["loss"] if isinstance(self.params["loss"], str) else "costs"
        return {"tree": taxonomy.tree_loss, "distance": taxonomy.distance}.get(name, cost)

    def carrier(self, old: "TaxonomyModel") -> "TaxonomyCarrier":
        from .carrying import TaxonomyCarrier  # prediction needs no solver

        return TaxonomyCarrier(old, self)

    def to_state(self) -> State:
        return {
            "labels": self._seen,
            "separator": self.hierarchy.found,
            "encoder": self.encoder.to_state(),
            "scorer": self.scorer.to_state(),
            "node_weights": self.attributes.scale,
            "intercept": self.intercept.to_state(),
            **self.calibration_state(),
        }

    def restore(self, state: State) -> None:
        self.restore_calibration(state)
        self._adopt_labels(plain_labels(state["labels"]), str(state.get("separator", "")))
        self.encoder.restore(state["encoder"])
        n_nodes = len(self.hierarchy.taxonomy)
        if self.chooses_weights:
            scale = checks.floats(state["node_weights"], (n_nodes,), "the nodes' weights")
            self.attributes = self.attributes._replace(scale=scale)
            self.intercept = Intercept.from_state(state["intercept"], self.n_features)
        self.scorer = restore_scorer(state["scorer"], self.n_features, n_nodes, self.params)


def _node_labels(hierarchy: Hierarchy, spelling: dict[int, Any]) -> np.ndarray:
    """A label for every node: as it was spelt in training, or else built in the same form."""
    keys = hierarchy.taxonomy.keys
    rows = [label for label in spelling.values() if isinstance(label, tuple)]
    if rows and len(rows) < len(spelling):
        single = next(label for label in spelling.values() if not isinstance(label, tuple))
        raise InputError(f"the labels mix rows of levels and single values, such as {rows[0]!r} and {single!r}")
    if rows:
        table = np.full((len(keys), max(map(len, [*rows, *keys[1:]]))), "", object)
        for node in range(1, len(keys)):
            steps = [step for step in spelling.get(node, keys[node]) if not is_blank(step)]
            table[node, : len(steps)] = steps
        return table
    labels = [spelling[node] if node in spelling else hierarchy.name(node) for node in range(1, len(keys))]
    labels.insert(ROOT, labels[0])
    column = np.array(labels, None if len(set(map(type, labels))) == 1 else object)
    return column if column.tolist() == labels else np.array(labels, object)
