"""Training in a taxonomy: Ψ(x, y) = x ⊗ Λ(y), with a block of weights whose parts are the nodes."""

from collections.abc import Mapping

import numpy as np

from structmargin.base.rows import row_fingerprints
from structmargin.engine.objective import Objective
from structmargin.engine.problem import Candidates, Problem, fingerprint
from structmargin.engine.scoring.rows import Rows, SparseRows
from structmargin.engine.scoring.space import Space, input_block

from .hierarchy import AttributeMap, Costs
from .search import TaxonomySearch

_CANDIDATES = 3  # violated classes per example; the search visits every class, so the runners-up cost nothing
_FAR_BEHIND = 1e12  # a difference in score that no loss makes up for


class TaxonomyProblem(Problem):
    def __init__(
        self,
        rows: Rows,
        truths: np.ndarray,
        classes: np.ndarray,
        attributes: AttributeMap,
        costs: Costs,
        params: Mapping[str, object],
    ) -> None:
        """`truths` and `classes` are nodes."""
        self.space = Space([input_block(rows, len(attributes.taxonomy), params)])
        self.n_examples = len(truths)
        self._truths, self._attributes = truths, attributes
        loss = params["loss"] if isinstance(params["loss"], str) else "costs"
        self._search = TaxonomySearch(attributes, classes, loss, costs)
        taxonomy = attributes.taxonomy
        self._shared_fingerprint = fingerprint(
            taxonomy.parents, classes, attributes.scale, attributes.share, loss, *costs
        )

    def search(self, examples: np.ndarray, w: np.ndarray, objective: Objective, exact: bool) -> Candidates:
        scores = self._attributes.class_scores(self.space.scores(w, 0, examples))
        return self._most_violated(examples, scores, objective, _CANDIDATES)

    def rebuild(self, stored: Candidates) -> Candidates:
        """The wrong class is the lowest node with a negative coefficient, or else an ancestor of the truth."""
        parent, found = self._attributes.taxonomy.parent, []
        for k in range(len(stored.example)):
            one = stored.only(k)
            parts, is_wrong = one.cells[:, 2], one.coefficients < 0
            scores = np.full((1, len(parent)), -_FAR_BEHIND)
            scores[0, parts[is_wrong].max() if is_wrong.any() else parent[parts.min(initial=len(parent) - 1)]] = 0.0
            found.append(self._most_violated(one.example, scores, Objective(), 1))
        return Candidates.join(found)

    def _most_violated(self, examples: np.ndarray, scores: np.ndarray, objective: Objective, k: int) -> Candidates:
        truths = self._truths[examples]
        rows, nodes, losses = self._search.most_violated(scores, truths, objective, k)
        start, parts, coefficients = self._search.differences(truths[rows], nodes)
        cells = np.zeros((len(parts), 3), np.int32)
        cells[:, 1], cells[:, 2] = np.repeat(examples[rows], np.diff(start)), parts
        return Candidates(examples[rows], losses, start, cells, coefficients)

    def fingerprints(self) -> np.ndarray:
        return row_fingerprints(self._shared_fingerprint, self._truths)

    def search_cost(self, objective: Objective) -> float:
        """Estimated nanoseconds for one example: a fixed cost, plus scoring and visiting each node."""
        block = self.space.blocks[0]
        if block.kernel:
            per_node = 1.0
        elif isinstance(block.rows, SparseRows):
            per_node = 0.5 * len(block.rows.indices) / max(self.n_examples, 1)
        else:
            per_node = 0.1 * block.rows.shape[1]
        return 1000.0 + block.n_parts * (8 + per_node)
