"""Training in a taxonomy: Ψ(x, y) = x ⊗ Λ(y), with a block of weights whose parts are the nodes."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from structmargin.base.rows import row_fingerprints
from structmargin.engine.objective import Objective
from structmargin.engine.problem import Candidates, Problem, fingerprint
from structmargin.engine.scoring.kernels import Kernel
from structmargin.engine.scoring.rows import Rows, SparseRows
from structmargin.engine.scoring.space import Block, Space, input_block
from structmargin.engine.solvers.checkpoint import WarmState
from structmargin.ragged import bounds_of
from structmargin.tables.rows import resized

from .hierarchy import AttributeMap, Costs
from .intercept import PLAIN_INTERCEPT, Intercept
from .moments import Moments, kernel_moments, linear_moments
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
        intercept: Intercept,
        params: Mapping[str, object],
    ) -> None:
        """`truths` and `classes` are nodes."""
        self.space = Space([_block(rows, len(attributes.taxonomy), intercept, params)])
        self.n_examples = len(truths)
        self._truths, self._attributes = truths, attributes
        loss = params["loss"] if isinstance(params["loss"], str) else "costs"
        self._search = TaxonomySearch(attributes, classes, loss, costs)
        self._classes, self._loss, self._costs = classes, loss, costs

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
        return self._fingerprints(self._attributes.scale)

    def _fingerprints(self, scale: np.ndarray) -> np.ndarray:
        taxonomy, _, share = self._attributes
        shared = fingerprint(taxonomy.parents, self._classes, scale, share, self._loss, *self._costs)
        return row_fingerprints(shared, self._truths)

    def moments(self, weights: np.ndarray) -> Moments:
        """Of the rows of a problem that was posed with the plain intercept."""
        block = self.space.blocks[0]
        if block.kernel:
            return kernel_moments(block.kernel, block.rows, self._truths, weights, block.n_parts)
        rows, width = block.rows, block.rows.shape[1] - block.intercept
        rows = resized(rows, width) if isinstance(rows, SparseRows) else rows[:, :width]
        return linear_moments(rows, self._truths, weights, block.n_parts)

    def reweighted(self, warm: WarmState, before: np.ndarray) -> WarmState:
        """A warm state that was made with the node weights `before`, restated for this problem's.

        A constraint's coefficient at a node is proportional to that node's weight, and its β stays feasible.
        """
        now = self._attributes.scale
        if now.shape != before.shape or np.array_equal(now, before) or not np.array_equal(now > 0, before > 0):
            return warm
        common = min(len(warm.fingerprints), self.n_examples)
        is_same = warm.fingerprints[:common] == self._fingerprints(before)[:common]
        fingerprints = warm.fingerprints.copy()
        fingerprints[:common][is_same] = self.fingerprints()[:common][is_same]
        n_cells, _, n_entries = warm.sets["sizes"].T
        cells = warm.sets["entry_cells"] + np.repeat(bounds_of(n_cells)[:-1], n_entries)
        nodes = warm.sets["cells"].reshape(-1, 3)[cells, 2]
        sets = warm.sets | {"coefficients": warm.sets["coefficients"] * now[nodes] / before[nodes]}
        return replace(warm, sets=sets, fingerprints=fingerprints, point=np.zeros(0))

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


def _block(rows: Rows, n_nodes: int, intercept: Intercept, params: Mapping[str, object]) -> Block:
    if intercept is PLAIN_INTERCEPT:
        return input_block(rows, n_nodes, params)
    if kernel := Kernel.from_params(params, rows):
        return Block(rows, n_nodes, intercept.training_kernel(kernel))
    return Block(intercept.training_rows(rows), n_nodes, intercept=True)
