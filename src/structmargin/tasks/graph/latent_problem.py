"""Graphs with unknown or partly known labels as a problem for the solvers."""

import numpy as np

from structmargin.base.partial_labels import Observed
from structmargin.engine.latent import Changes, LatentProblem
from structmargin.engine.objective import Objective
from structmargin.engine.problem import PLAIN, Candidates, fingerprint
from structmargin.engine.scoring.space import Block

from .components import Components
from .pairwise import EdgeScorer
from .problem import GraphProblem
from .propagation import guess_labels
from .search.branching import Effort
from .search.labelling import best_labellings
from .terms import Layout

_EFFORT = Effort(sweeps=100, progress=3e-3, branches=200, branch_work=2e6, tolerance=1e-9)
_QUICK = Effort(sweeps=10, progress=0.03)  # in the searches before the first round
_BATCH_NUMBERS = 2**17  # of the edges' scores and messages in the components that are completed together


class LatentGraphProblem(GraphProblem, LatentProblem):
    """The truth of a component is the best labelling found that agrees with the labels that are known.

    Fixed completions are hard to leave, since training must rank them first. So until `complete` is first called the
    problem is another, whose weights are a good start. A label that `guess_labels` gives counts as known, with its lead
    as the weight of its loss. Each search completes the remaining labels under the weights that it is given.
    """

    def __init__(
        self,
        components: Components,
        layout: Layout,
        nodes: Block,
        edges: EdgeScorer,
        observed: Observed,
        node_weights: np.ndarray,
        costs: np.ndarray | None,
        tol: float,
        n_jobs: int | None,
    ) -> None:
        n_labels = components.plan.n_labels
        self._guesses, leads = guess_labels(components.ends, observed)
        super().__init__(components, layout, nodes, edges, self._guesses.copy(), node_weights, costs, tol, n_jobs)
        self._observed, self._barriers, self._is_completed = observed, observed.barriers, False
        self._node_costs = observed.costs(1 - np.eye(n_labels) if costs is None else costs)
        n_choices = observed.choices.sum(axis=1)[observed.rows]
        self._is_open = n_choices > 1
        # A component of which nothing is known has no slack under any weights, so it is never searched.
        self._is_informative = self._per_component(n_choices < n_labels)
        self._leads = leads * self._is_open
        self._is_unguessed = self._is_informative & self._per_component(self._is_open & (leads == 0))
        self.exact = not self._is_unguessed.any()

    def complete(self, w: np.ndarray) -> Changes:
        before, is_wanted = self.truth.copy(), self._is_informative & self._per_component(self._is_open)
        was_completed, self._is_completed, self.exact = self._is_completed, True, True
        for batch in self.components.batches(_BATCH_NUMBERS / self.edges.numbers_per_edge):
            self._complete(batch[is_wanted[batch]], w, _EFFORT)
        changed = self.truth != before if was_completed else self._is_open
        changes = Changes(self._per_component(changed), n_changed=int(changed.sum()))
        if self._nodes.block != PLAIN:
            near, ends = changed.copy(), self.components.ends
            near[ends[changed[ends].any(axis=1)]] = True
            return changes._replace(rows=near)
        if not (was_completed and len(examples := np.flatnonzero(changes.examples))):  # The first losses were others.
            return changes
        shifts = self.differences(examples, *self.components.places(examples), self.truth, before)
        return changes._replace(shifts=Candidates(examples, np.zeros(len(examples)), *shifts))

    def _complete(self, examples: np.ndarray, w: np.ndarray, effort: Effort) -> None:
        if not len(examples):
            return
        nodes, edges = self.components.places(examples)
        scored, barriers = self.scored(examples, nodes, edges, w), self._barriers[self._observed.rows[nodes]]
        if not self._is_completed:  # A class's number is also its row of the barriers.
            guessed = self._leads[nodes] > 0
            barriers[guessed] = self._barriers[self._guesses[nodes[guessed]]]
        found = best_labellings(*scored._replace(nodes=scored.nodes + barriers), effort=effort, n_jobs=self.n_jobs)
        self.truth[nodes] = found.labels

    def search(self, examples: np.ndarray, w: np.ndarray, objective: Objective, exact: bool) -> Candidates:
        if not len(examples := examples[self._is_informative[examples]]):
            return Candidates.none()
        if not self._is_completed:
            self._complete(examples[self._is_unguessed[examples]], w, _QUICK)
        return super().search(examples, w, objective, exact)

    def losses(self, nodes: np.ndarray) -> np.ndarray:
        losses = self._node_costs[self._observed.rows[nodes]]
        if not self._is_completed:
            losses = np.maximum(losses, self._leads[nodes, None] * self._node_costs[self._guesses[nodes]])
        return losses * self.node_weights[nodes, None]

    def identities(self) -> np.ndarray:
        """Before the first `complete`, they differ from any that the nodes have later."""
        choices = np.array([fingerprint(row) for row in self._observed.choices], np.uint64)[self._observed.rows]
        state = self.truth if self._is_completed else self._guesses + self.plan.n_labels * (1 + self._leads)
        return np.column_stack([choices, state.astype(np.float64).view(np.uint64)])

    def _per_component(self, marks: np.ndarray) -> np.ndarray:
        """Whether each component has a marked node."""
        return np.logical_or.reduceat(marks, self.plan.node_starts[:-1])
