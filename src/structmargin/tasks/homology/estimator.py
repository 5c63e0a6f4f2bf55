"""Learning scores that tell a homologue from decoys: section 5.4 of the paper."""

from typing import Any

import numpy as np

from structmargin.base.estimator import estimator
from structmargin.base.examples import checked_weights, paired
from structmargin.base.trainer import Trainer
from structmargin.errors import InputError
from structmargin.tasks.alignment.alignment import Alignment
from structmargin.tasks.alignment.base_estimator import AligningSVM
from structmargin.tasks.alignment.metrics import homologues_found

from .model import homologues_of


@estimator
class HomologyCore(AligningSVM):
    """Learns scores under which a sequence's alignment to its homologue beats every local alignment to every decoy.

    An input is a sequence and its list of candidates. Its output is the homologue's index and its `Alignment`, or the
    index alone. Alignments that are not given are found by alternating between aligning and training; the certificate
    then holds for the last alignments only. `predict` gives indices, the first in a tie.

    Parameters
    ----------
    gaps : "linear" or "affine", default "linear"
        Whether a gap's first column has a score of its own.
    max_rounds : int, default 10
        The most alternations. They stop sooner when no alignment changes.
    """

    gaps: str = "linear"
    max_rounds: int = 10

    _task_name = "homology"

    def _train(self, task: Any, trainer: Trainer) -> None:
        def pose() -> object:
            if task.n_rounds:
                trainer.repose(task)
            return trainer.digest() if task.n_latent else None

        trainer.prepare(task)
        task.alternate(pose, trainer.train, lambda: trainer.solution.results["interrupted"])

    @property
    def n_rounds_(self) -> int:
        """How many times the model was trained: 1 if every alignment was given."""
        return self._task.n_rounds

    @property
    def settled_(self) -> bool:
        """False if `max_rounds` or Ctrl-C ended the alternation before the alignments stayed the same."""
        return self._task.settled

    def decision_function(self, X: Any) -> list[np.ndarray]:
        """For each input, the score of the best local alignment to each candidate."""
        return self._task.candidate_scores(X)

    def align(self, X: Any) -> list[list[Alignment]]:
        """For each input, the best local alignment to each candidate."""
        return self._task.alignments(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of inputs whose homologue scores above every decoy. A tie is a miss."""
        X, y = paired(X, y)
        scores = self.decision_function(X)
        weights = checked_weights(sample_weight, len(scores))
        if not weights.any():
            raise InputError("there are no examples to score")
        return float(np.average(homologues_found(homologues_of(y, map(len, scores))[0], scores), weights=weights))
