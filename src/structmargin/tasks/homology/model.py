"""The paper's alignment task: scores under which a homologue's alignment beats every local alignment to every decoy."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from structmargin.base.examples import paired
from structmargin.engine.objective import Objective
from structmargin.engine.problem import Candidates
from structmargin.engine.scoring.scorers import Weights
from structmargin.errors import InputError
from structmargin.parameters import require_whole
from structmargin.ragged import bounds_of, ranges
from structmargin.storage import checks
from structmargin.tasks.alignment.alignment import Alignment
from structmargin.tasks.alignment.batch import Batch, best_of, in_example, items_of, two
from structmargin.tasks.alignment.references import anchors_of, completed, reference_for
from structmargin.tasks.alignment.scoring import AligningProblem, AligningTask, Survey, survey_of


class HomologyTask(AligningTask):
    n_latent = 0  # training examples whose alignment was not given
    n_rounds = 0
    settled = True  # whether the trained scores find those same alignments again

    def __init__(self, params: Mapping[str, Any]) -> None:
        super().__init__(params)
        require_whole("max_rounds", params["max_rounds"])

    def batch(self, X: Any) -> Batch:
        pairs, owners = [], []
        for example, item in enumerate(items_of(X, "a list of sequences, each with its candidates")):
            with in_example(example):
                native, candidates = two(item, "a sequence and its list of candidates")
                if not (candidates := items_of(candidates, "a list of candidates")):
                    raise InputError("the list of candidates is empty")
            pairs += [(native, candidate) for candidate in candidates]
            owners += [example] * len(candidates)
        return Batch(pairs, np.array(owners, np.int64))

    def survey(self, X: Any, y: Any) -> Survey:
        X, y = paired(X, y)
        batch = self.batch(X)
        given = homologues_of(y, np.bincount(batch.owners))[1]
        n_latent = sum(alignment is None for alignment in given)
        return survey_of(batch)._replace(n_latent=n_latent, n_decoys=len(batch) - len(given))

    def adopt(self, surveys: list[Survey]) -> None:
        super().adopt(surveys)
        if not any(survey.n_decoys for survey in surveys):
            raise InputError("no example has a decoy, so there is nothing to learn")
        self.n_latent = sum(survey.n_latent for survey in surveys)

    def problem(self, X: Any, y: Any) -> "HomologyProblem":
        """Alignments that are not given are the best under the last round's scores."""
        return HomologyProblem(self, *paired(X, y))

    def finish(self, weights: Weights) -> None:
        super().finish(weights)
        self.n_rounds, self.settled = self.n_rounds + 1, not self.n_latent

    def alternate(self, pose: Callable[[], Any], train: Callable[[], Weights], is_stopped: Callable[[], bool]) -> None:
        """Train; where alignments were not given, find them with the scores so far and train again until they stay.

        `pose` makes this task's problems anew and gives a digest of their fingerprints, and `train` solves them. No
        round raises the optimum, but the whole is not convex, and the certificate is for the last alignments.
        """
        posed = pose()
        while True:
            self.finish(train())
            if is_stopped():
                return
            solved, posed = posed, pose() if self.n_latent else posed
            self.settled = posed == solved
            if self.settled or self.n_rounds >= self.params["max_rounds"]:
                return

    def alignments(self, X: Any) -> list[list[Alignment]]:
        """The best local alignment to each candidate."""
        batch = self.batch(X)
        found = self.align(batch)
        return [found[start:stop] for start, stop in pairwise(bounds_of(np.bincount(batch.owners)).tolist())]

    def candidate_scores(self, X: Any) -> list[np.ndarray]:
        return [np.array([alignment.score for alignment in some]) for some in self.alignments(X)]

    def predict(self, X: Any) -> np.ndarray:
        return np.array([np.argmax(scores) for scores in self.candidate_scores(X)], np.int64)

    def to_state(self) -> dict[str, Any]:
        return {**super().to_state(), "n_latent": self.n_latent, "n_rounds": self.n_rounds, "settled": self.settled}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.n_latent, self.n_rounds, self.settled = counts = state["n_latent"], state["n_rounds"], state["settled"]
        checks.require(all(isinstance(count, int) for count in counts), "its rounds are not counted in numbers")


def homologues_of(y: Any, sizes: Any) -> tuple[np.ndarray, list[Any]]:
    """Each homologue's index among so many candidates, and its alignment as given, or None."""
    indices, alignments = [], []
    for example, (label, size) in enumerate(zip(items_of(y, "a list of homologues"), sizes, strict=True)):
        with in_example(example):
            alone = isinstance(label, Integral)
            index, alignment = (label, None) if alone else two(label, "an index, or an index and an alignment")
            if not isinstance(index, Integral) or isinstance(index, bool) or not 0 <= int(index) < size:
                raise InputError(f"the homologue's index is {index!r:.40}, but candidates run from 0 to {size - 1}")
        indices.append(index)
        alignments.append(alignment)
    return np.array(indices, np.int64), alignments


class HomologyProblem(AligningProblem):
    """Every wrong output has loss 1, so under each objective the most violated is the best alignment to any decoy."""

    def __init__(self, task: HomologyTask, X: Any, y: Any) -> None:
        batch, n_jobs, start = task.batch(X), task.params["n_jobs"], task.starting_scores()
        sequences, bounds = task.encode(batch), bounds_of(np.bincount(batch.owners))
        indices, given = homologues_of(y, np.diff(bounds))
        homologues = bounds[:-1] + indices
        references = []
        for example, alignment in enumerate(given):
            sides = batch.sides(homologues[example])
            with in_example(example):
                references.append(Alignment(*sides, []) if alignment is None else reference_for(alignment, *sides))
        truths = completed(references, anchors_of(references), batch.among(homologues), start, sequences, n_jobs)
        latent = np.flatnonzero([alignment is None for alignment in given])
        unaligned = batch.among(homologues[latent])
        found = unaligned.align(task.scores if task.n_rounds else start, sequences, n_jobs)
        if not task.n_rounds:
            # The best local alignment of carl and karl leaves out c and k, so training would never learn of that pair.
            wholes = unaligned.align(start._replace(local=False), sequences, n_jobs)
            alike = [whole.score is not None and whole.score > 0 for whole in wholes]
            found = [wholes[k]._as(local=True) if alike[k] else part for k, part in enumerate(found)]
        for example, alignment in zip(latent.tolist(), found, strict=True):
            truths[example] = alignment
        super().__init__(task, batch, sequences, batch.pairs[homologues], truths)
        self.decoys = np.delete(batch.pairs, homologues, axis=0)
        self.bounds = bounds - np.arange(len(bounds))

    def search_cost(self, objective: Objective) -> float:
        return self._cost

    def search(self, examples: np.ndarray, w: np.ndarray, objective: Objective, exact: bool) -> Candidates:
        examples = examples[self.bounds[examples + 1] > self.bounds[examples]]
        starts, stops = self.bounds[examples], self.bounds[examples + 1]
        pairs = self.decoys[ranges(starts, stops)]
        paths, totals = best_of(self.layout.scores(w, True), self.sequences, pairs)
        ranked = np.lexsort((-totals, np.repeat(np.arange(len(examples)), stops - starts)))
        best = ranked[bounds_of(stops - starts)[:-1]]
        return self.candidates(examples, pairs[best], paths.take(best), np.ones(len(examples)))

    def identity(self, example: int) -> tuple[np.ndarray, np.ndarray]:
        decoys = self.decoys[self.bounds[example] : self.bounds[example + 1], 1]
        return np.append(self.true_pairs[example], decoys), np.zeros(0)
