"""The training problem of homology: the alignment to the homologue must outscore every alignment to a decoy."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from structmargin.engine.latent import Changes, LatentProblem
from structmargin.engine.objective import Objective
from structmargin.engine.problem import Candidates
from structmargin.errors import InputError
from structmargin.ragged import bounds_of, ranges
from structmargin.tasks.alignment.alignment import Alignment
from structmargin.tasks.alignment.batch import best_of, in_example, items_of, two
from structmargin.tasks.alignment.references import anchors_of, completed, paths_of, reference_for
from structmargin.tasks.alignment.scoring import AligningProblem

if TYPE_CHECKING:
    from .model import HomologyModel


def homologues_of(y: object, sizes: Any) -> tuple[np.ndarray, list[Any]]:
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


class HomologyProblem(AligningProblem, LatentProblem):
    """Every wrong output has loss 1, so under each objective the most violated is the best alignment to any decoy."""

    def __init__(self, model: "HomologyModel", X: object, y: object) -> None:
        batch, n_jobs, start = model.batch(X), model.params["n_jobs"], model.starting_scores()
        sequences, bounds = model.encode(batch), bounds_of(np.bincount(batch.owners))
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
        found = unaligned.align(start, sequences, n_jobs)
        # The best local alignment of carl and karl leaves out c and k, so training would never learn of that pair.
        wholes = unaligned.align(start._replace(local=False), sequences, n_jobs)
        alike = [whole.score is not None and whole.score > 0 for whole in wholes]
        found = [wholes[k]._as(local=True) if alike[k] else part for k, part in enumerate(found)]
        for example, alignment in zip(latent.tolist(), found, strict=True):
            truths[example] = alignment
        super().__init__(model, batch, sequences, batch.pairs[homologues], truths)
        self.decoys = np.delete(batch.pairs, homologues, axis=0)
        self.bounds = bounds - np.arange(len(bounds))
        self._alignments, self._latent, self._unaligned, self._n_jobs = truths, latent.tolist(), unaligned, n_jobs

    def complete(self, w: np.ndarray) -> Changes:
        before = self.fingerprints()
        found = self._unaligned.align(self.layout.scores(w, True), self.sequences, self._n_jobs)
        for example, alignment in zip(self._latent, found, strict=True):
            self._alignments[example] = alignment
        self.truths = paths_of(self._alignments)
        return Changes(self.fingerprints() != before)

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
