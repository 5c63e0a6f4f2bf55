"""Classes in a taxonomy, each scored by the sum over its lineage."""

from collections.abc import Hashable, Iterable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from structmargin.errors import ExampleError, InputError
from structmargin.tasks.taxonomy.declared import plain_taxonomy
from structmargin.tasks.taxonomy.hierarchy import ROOT, sort_key
from structmargin.tasks.taxonomy.labels import plain_labels
from structmargin.tasks.taxonomy.naming import Hierarchy
from structmargin.tasks.taxonomy.search import TaxonomySearch
from structmargin.tasks.taxonomy.settings import attribute_map, pair_costs

from .labels import plain_costs
from .loss import StructuredLoss
from .tensors import IGNORED, Scores, Terms, Values, eager, integers_of, require_scores, searchable


class TaxonomyLoss(StructuredLoss):
    """The structured hinge loss of classes. A network scores each of `nodes`, and a label is a place in `classes`.

    Parameters
    ----------
    taxonomy : pairs, mapping, directed graph or list of paths
        As for `TaxonomySVM`.
    classes : list of nodes or None
        The nodes that can be predicted, in the order of their numbers. By default they are the paths as given, or
        else the leaves in sorted order.
    separator : str or None
        Between the steps of a path. None takes the one that the paths show.
    loss : "tree", "distance", "zero_one", mapping or matrix
        As for `TaxonomySVM`.
    """

    def __init__(
        self,
        taxonomy: object,
        *,
        classes: Iterable[Hashable] | None = None,
        separator: str | None = None,
        loss: object = "tree",
        rescaling: str = "margin",
        penalty: str = "linear",
        reduction: str = "mean",
    ) -> None:
        super().__init__(loss, rescaling, penalty, reduction)
        declared = plain_taxonomy(taxonomy)
        self._hierarchy = hierarchy = Hierarchy.build(declared, (), separator)
        self._class_nodes = _class_nodes(hierarchy, declared if classes is None and hierarchy.by_path else classes)
        self.nodes = [hierarchy.name(node) for node in range(1, len(hierarchy.taxonomy))]
        self.classes = [hierarchy.name(node) for node in self._class_nodes.tolist()]
        self.n_nodes = len(self.nodes)
        costs = pair_costs(hierarchy, self._class_nodes, plain_costs(loss))
        self._search = TaxonomySearch(attribute_map(hierarchy, None, True), self._class_nodes, self._loss_name, costs)

    def extra_repr(self) -> str:
        return f"{self.n_nodes} nodes, {len(self.classes)} classes, {super().extra_repr()}"

    def encode(self, names: Iterable[Hashable]) -> Tensor:
        """The labels for some classes' names or paths."""
        numbers = np.full(self.n_nodes + 1, -1)
        numbers[self._class_nodes] = np.arange(len(self.classes))
        names = plain_labels(names)
        labels = numbers[self._hierarchy.encode(names)]
        for example in np.flatnonzero(labels < 0)[:1].tolist():
            raise ExampleError(example, f"the node {names[example]!r} is not a class. List it in classes")
        return torch.from_numpy(labels)

    @eager
    def forward(self, scores: Tensor, labels: Values) -> Tensor:
        """The slack of (batch, nodes) scores. An example with the label -100 has none."""
        n, _ = require_scores("scores", scores, "batch", self.n_nodes)
        given, held = integers_of("labels", labels, (n,)), Scores(scores=scores)
        for example in np.flatnonzero(((given < 0) | (given >= len(self.classes))) & (given != IGNORED))[:1]:
            raise ExampleError(
                example, f"the label {given[example]} is not among the classes 0 to {len(self.classes) - 1}"
            )
        counted = np.flatnonzero(given != IGNORED)
        sums, truths = self._lineage_sums(held, counted), self._class_nodes[given[counted]]
        for example in counted[np.isinf(sums[np.arange(len(counted)), truths])][:1]:
            raise ExampleError(example, f"the true class {self.classes[given[example]]!r} has a score of -inf")
        rows, rivals, found_losses = self._search.most_violated(sums, truths, self._objective, 1)
        starts, nodes, signs = self._search.differences(truths[rows], rivals)
        owners, losses = counted[rows].repeat(np.diff(starts)), np.zeros(n)
        losses[counted[rows]] = found_losses
        return self._slacks(held, Terms(owners, owners * self.n_nodes + nodes - 1, -signs), losses)

    @eager
    def decode(self, scores: Tensor) -> Tensor:
        """The best class of each example, as its place in `classes`."""
        n, _ = require_scores("scores", scores, "batch", self.n_nodes)
        held = Scores(scores=scores)
        sums = self._lineage_sums(held, np.arange(n)).take(self._class_nodes, axis=1)
        for example in np.flatnonzero(np.isinf(sums.max(axis=1)))[:1]:
            raise ExampleError(example, "every class has a score of -inf")
        return held.integers(sums.argmax(axis=1))

    @eager
    def class_scores(self, scores: Tensor) -> Tensor:
        """Each class's score as (batch, classes), with a gradient: for `topk`, or a softmax."""
        n, _ = require_scores("scores", scores, "batch", self.n_nodes)
        held, (owners, columns) = Scores(scores=scores), self._lineages
        gathered = held.flat.reshape(n, self.n_nodes).index_select(1, held.integers(columns))
        return gathered.new_zeros(n, len(self.classes)).index_add(1, held.integers(owners), gathered)

    @cached_property
    def _lineages(self) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a class and a column of the scores that it adds up."""
        starts, nodes, _ = self._search.differences(self._class_nodes, np.full_like(self._class_nodes, ROOT))
        return np.arange(len(self.classes)).repeat(np.diff(starts)), nodes - 1

    def _lineage_sums(self, held: Scores, examples: np.ndarray) -> np.ndarray:
        """With a column for the root, as the search numbers the nodes."""
        sums = np.zeros((len(examples), self.n_nodes + 1))
        sums[:, 1:] = searchable(held.array("scores")[examples], lambda row, cause: ExampleError(examples[row], cause))
        return self._hierarchy.taxonomy.sum_down(sums)


def _class_nodes(hierarchy: Hierarchy, names: Iterable[Hashable] | None) -> np.ndarray:
    taxonomy = hierarchy.taxonomy
    if names is None:
        leaves = np.flatnonzero(taxonomy.height == 0).tolist()
        return np.array(sorted(leaves, key=lambda node: sort_key(taxonomy.keys[node])), np.int32)
    try:
        nodes = hierarchy.encode(plain_labels(names))
    except ExampleError as error:
        raise InputError(f"classes, entry {error.example}: {error.cause}") from None
    distinct, counts = np.unique(nodes, return_counts=True)
    for node in distinct[counts > 1][:1].tolist():
        raise InputError(f"the class {hierarchy.name(node)!r} is listed twice, and each place in the list is a label")
    if not len(nodes):
        raise InputError("classes is empty")
    return nodes
