"""The training problem of graphs: Ψ sums x ⊗ e(y) over the nodes, and each edge's features in its labels' part."""

from collections import Counter
from itertools import pairwise, starmap

import numpy as np

from structmargin.engine.objective import Objective
from structmargin.engine.problem import PLAIN, Bounds, Candidates, Problem, fingerprint
from structmargin.engine.scoring.rows import Rows, SparseRows
from structmargin.engine.scoring.space import Block
from structmargin.ragged import bounds_of

from .components import Components
from .pairwise import EdgeScorer
from .search.branching import Effort
from .search.labelling import CUT, ELIMINATION, MESSAGE_PASSING, METHODS
from .search.most_violated import Scored, most_violated
from .terms import Cells, Layout

_QUICK = Effort(10, 0.03, 10, 0.02, 1e6)  # The messages are kept, so the sweeps of successive passes add up.
_FULL = Effort(branches=2000, branch_work=1e7)
_FEW, _LARGE_EXAMPLE = 8, 4000  # examples, and the nodes of one
_SMALL_EXAMPLE = 32  # nodes, for which the exact search by loss costs little more than the shortcut
_CALL_NANOSECONDS = 2e6  # A call of `search` should take so long, so that Python's share is small.


class GraphProblem(Problem):
    """Its examples are the components. All arrays are in the order of their plan.

    Each example keeps its own messages and last labelling, so the order in which threads search changes nothing.
    """

    def __init__(
        self,
        components: Components,
        layout: Layout,
        nodes: Block,
        edges: EdgeScorer,
        truth: np.ndarray,
        node_weights: np.ndarray,
        costs: np.ndarray | None,
        tol: float,
        n_jobs: int | None,
    ) -> None:
        self.components, self.plan, self.edges = components, components.plan, edges
        self.truth, self.node_weights, self.costs, self.tol, self.n_jobs = truth, node_weights, costs, tol, n_jobs
        self.n_examples, self.part_of, self.row_starts = len(components), components.owners, self.plan.node_starts
        is_potts, n_labels = edges.pairwise.kind == "potts", self.plan.n_labels
        self.space, self._nodes, self._edges = layout.terms(nodes, Block(edges.rows, edges.pairwise.n_parts), is_potts)
        self._methods = np.where(self.plan.exact, ELIMINATION, CUT if is_potts and n_labels == 2 else MESSAGE_PASSING)
        self._is_exact = bool((self._methods != MESSAGE_PASSING).all())
        self._messages = None if self._is_exact else np.zeros((len(components.ends), n_labels))
        self._last = truth.copy()
        sweep_steps = 2.0 * self.plan.n_edges * n_labels * (4 if is_potts else n_labels + 4)
        steps = np.where(self.plan.exact, 3 * self.plan.cells, _QUICK.sweeps * sweep_steps).sum()
        scoring = sum(_n_values(term.content.rows) * term.content.n_parts / 3 for term in (self._nodes, self._edges))
        self._cost = 500 + float(steps + scoring + 60 * n_labels * len(truth)) / self.n_examples
        largest = self.plan.n_nodes.max()
        self.has_few_slacks = bool(largest >= max(_LARGE_EXAMPLE, len(truth) / _FEW))
        self.grain = int(np.clip(_CALL_NANOSECONDS / self._cost, 1, 256))
        self.batch_size = max(16, self.grain)

    def scored(self, examples: np.ndarray, nodes: np.ndarray, edges: np.ndarray, w: np.ndarray) -> Scored:
        """The scores of some examples, which have these nodes and edges."""
        edge_scores = self.edges.scores(edges, self._edges.matrix(self.space, w))
        return Scored(self.plan, self._nodes.scores(self.space, w, nodes), edge_scores, examples)

    def losses(self, nodes: np.ndarray) -> np.ndarray:
        """The loss of each label at each of these nodes."""
        truth = self.truth[nodes]
        losses = (truth[:, None] != np.arange(self.plan.n_labels)) if self.costs is None else self.costs[truth]
        return losses * self.node_weights[nodes, None]

    def searches(self) -> dict[str, int]:
        return dict(Counter(METHODS[method] for method in self._methods.tolist()))

    def has_shortcut(self, objective: Objective) -> bool:
        is_small = self.plan.exact.all() and self.plan.n_nodes.max() <= _SMALL_EXAMPLE
        return not (is_small or (self._is_exact and objective.additive))

    def search_cost(self, objective: Objective) -> float:
        return self._cost * (1 if objective.additive else 4)

    def search(self, examples: np.ndarray, w: np.ndarray, objective: Objective, exact: bool) -> Candidates:
        nodes, edges = self.components.places(examples)
        truth, messages = self.truth[nodes], None if self._messages is None else self._messages[edges]
        found = most_violated(
            self.scored(examples, nodes, edges, w),
            truth,
            self.losses(nodes),
            objective,
            exact,
            effort=self._full_effort(w, objective) if exact and not self._is_exact else _QUICK,
            start=self._last[nodes],
            messages=messages,
            n_jobs=self.n_jobs,
        )
        self._last[nodes] = found.labels
        if self._messages is not None:
            self._messages[edges] = messages
        differences = self.differences(examples, nodes, edges, self.truth, self._last)
        return Candidates(examples, found.losses, *differences, found.margins, Bounds(examples, found.bounds))

    def differences(
        self, examples: np.ndarray, nodes: np.ndarray, edges: np.ndarray, first: np.ndarray, second: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Ψ(first) − Ψ(second) for some examples, as the starts, cells and coefficients of `Candidates`.

        `first` and `second` are labellings of all examples.
        """
        numbers, ends = np.arange(len(examples)), self.components.ends[edges].T
        parts = (self.edges.pairwise.parts(*labels[ends]) for labels in (first, second))
        pieces = (
            self._nodes.difference(numbers.repeat(self.plan.n_nodes[examples]), nodes, first[nodes], second[nodes]),
            self._edges.difference(numbers.repeat(self.plan.n_edges[examples]), edges, *parts),
        )
        cells = Cells(*map(np.concatenate, zip(*pieces, strict=True)))
        order, counts = (
            np.argsort(cells.candidate, kind="stable"),
            np.bincount(cells.candidate, minlength=len(examples)),
        )
        return bounds_of(counts), cells.cells[order], cells.coefficients[order]

    def _full_effort(self, w: np.ndarray, objective: Objective) -> Effort:
        """Bounds are tightened until what all examples leave open is a small share of `tol` times the primal."""
        tolerance = 0.25 * self.tol * self.space.regulariser(w) / (objective.C * self.n_examples)
        return _FULL._replace(branches=_FULL.branches if objective.additive else 0, tolerance=max(tolerance, 1e-9))

    def identities(self) -> np.ndarray:
        """For each node, all that the stored constraints assume of its label."""
        return self.truth

    def fingerprints(self) -> np.ndarray:
        shared, identities, prints = fingerprint(self.costs, self.edges.pairwise.kind), self.identities(), []
        spans = (starmap(slice, pairwise(starts)) for starts in (self.plan.node_starts, self.plan.edge_starts))
        for nodes, edges in zip(*spans, strict=True):
            terms = (self._nodes, nodes), (self._edges, edges)
            summed = [_content(term.content.rows, span) for term, span in terms if term.block == PLAIN]
            own = identities[nodes], self.node_weights[nodes], self.components.ends[edges]
            prints.append(fingerprint(shared, int(nodes.start), int(edges.start), *own, *summed))
        return np.array(prints, np.uint64)


def _n_values(rows: Rows) -> int:
    return len(rows.indices) if isinstance(rows, SparseRows) else rows.size


def _content(rows: Rows, span: slice) -> int:
    if isinstance(rows, np.ndarray):
        return fingerprint(rows[span])
    cells = slice(rows.indptr[span.start], rows.indptr[span.stop])
    return fingerprint(np.diff(rows.indptr[span.start : span.stop + 1]), rows.indices[cells], rows.values[cells])
