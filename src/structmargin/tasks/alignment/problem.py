"""The training problem of alignment: each reference must outscore every other alignment of its sequences."""

from typing import Any

import numpy as np

from structmargin import limits
from structmargin.engine.objective import Objective
from structmargin.engine.problem import Candidates

from .batch import Batch, in_example
from .metrics import alignment_loss
from .references import anchors_of, completed, reference_for
from .scoring import AligningModel, AligningProblem
from .search.arrays import Paths
from .search.dynamic_programming import HULL_SEARCHES, best_alignments, most_violated_alignments


class AlignmentProblem(AligningProblem):
    """The wrong outputs are all other alignments of the same two sequences, even those that lose no trusted pair."""

    def __init__(self, model: AligningModel, batch: Batch, given: list[Any]) -> None:
        sequences, references = model.encode(batch), []
        for example, reference in enumerate(given):
            with in_example(example):
                references.append(reference_for(reference, *batch.sides(example)))
        self.anchors = anchors_of(references)
        truths = completed(references, self.anchors, batch, model.starting_scores(), sequences, model.params["n_jobs"])
        super().__init__(model, batch, sequences, batch.pairs, truths)
        self.n_trusted, self.loss = np.diff(self.anchors.spans).ravel(), model.params["loss"]

    def has_shortcut(self, objective: Objective) -> bool:
        return not objective.additive or self.loss == "zero_one"

    def check(self, objective: Objective, certify: bool) -> None:
        if certify and self.has_shortcut(objective):
            advice = "Or pass certify=False (--no-certify), which searches approximately and claims no gap."
            cells = self.batch.lengths.prod(axis=1) * self.n_trusted.astype(float)
            self.batch.check_limit(limits.ALIGNMENT_CELLS, cells, advice)

    def search_cost(self, objective: Objective) -> float:
        return self._cost * (HULL_SEARCHES - 2 if self.has_shortcut(objective) else 1)

    def search(self, examples: np.ndarray, w: np.ndarray, objective: Objective, exact: bool) -> Candidates:
        scores, pairs, trusted = self.layout.scores(w, self.local), self.true_pairs[examples], self.n_trusted[examples]
        inputs = (scores, self.sequences, pairs, self.anchors.take(examples))
        if self.has_shortcut(objective):
            losses = alignment_loss(self.loss, np.arange(trusted.max() + 1), trusted[:, None])
            losses = np.array(np.broadcast_to(losses, (len(examples), trusted.max() + 1)), order="C")
            offsets = objective.violation(losses, self._true_scores(examples, w)[:, None])
            outputs, missed = most_violated_alignments(*inputs, offsets, objective.scale(losses), bool(exact))
        else:  # holding a trusted pair forgoes its share of the loss
            outputs, _, missed = best_alignments(*inputs, -alignment_loss(self.loss, np.ones(len(pairs)), trusted))
        return self.candidates(examples, pairs, outputs, alignment_loss(self.loss, missed, trusted))

    def _true_scores(self, examples: np.ndarray, w: np.ndarray) -> np.ndarray:
        nothing = Paths(self.truths.steps, np.zeros((len(examples), 4), np.int64))
        bounds, indices, values = self.differences(examples, self.true_pairs[examples], nothing)
        return np.bincount(np.repeat(np.arange(len(examples)), np.diff(bounds)), w[indices] * values, len(examples))

    def identity(self, example: int) -> tuple[np.ndarray, np.ndarray]:
        return self.true_pairs[example], self.anchors.pairs[slice(*self.anchors.spans[example])]
