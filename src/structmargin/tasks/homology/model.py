"""The paper's alignment task: scores under which a homologue's alignment beats every local alignment to every decoy."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from structmargin.base.examples import checked_weights, paired
from structmargin.base.latent import LatentModel, LatentParameters
from structmargin.base.parameters import parameters
from structmargin.errors import InputError
from structmargin.ragged import bounds_of
from structmargin.storage.migrations import State
from structmargin.tasks.alignment.alignment import Alignment
from structmargin.tasks.alignment.batch import Batch, in_example, items_of, two
from structmargin.tasks.alignment.metrics import homologues_found
from structmargin.tasks.alignment.scoring import AligningModel, AligningParameters, Survey, survey_of

from .database import Ranker, search
from .hits import Hit
from .predictor import HomologyPredictor
from .problem import HomologyProblem, homologues_of

if TYPE_CHECKING:
    from structmargin.tasks.alignment.carrying import AligningCarrier


@parameters
class HomologyParameters(AligningParameters, LatentParameters):
    """The defaults. `HomologySVM` describes each parameter."""

    gaps: str = "linear"


class HomologyModel(AligningModel, LatentModel[Survey]):
    name = "homology"
    parameter_class = HomologyParameters
    predictor_class = HomologyPredictor

    def batch(self, X: object) -> Batch:
        pairs, owners = [], []
        for example, item in enumerate(items_of(X, "a list of sequences, each with its candidates")):
            with in_example(example):
                native, candidates = two(item, "a sequence and its list of candidates")
                if not (candidates := items_of(candidates, "a list of candidates")):
                    raise InputError("the list of candidates is empty")
            pairs += [(native, candidate) for candidate in candidates]
            owners += [example] * len(candidates)
        return Batch(pairs, np.array(owners, np.int64))

    def survey(self, X: object, y: object) -> Survey:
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

    def problem(self, X: object, y: object) -> HomologyProblem:
        return HomologyProblem(self, *paired(X, y))

    def align(self, X: object) -> list[list[Alignment]]:
        """The best local alignment to each candidate."""
        batch = self.batch(X)
        found = self.align_batch(batch)
        return [found[start:stop] for start, stop in pairwise(bounds_of(np.bincount(batch.owners)).tolist())]

    def decision_function(self, X: object) -> list[np.ndarray]:
        return [np.array([alignment.score for alignment in some]) for some in self.align(X)]

    def predict(self, X: object) -> np.ndarray:
        return np.array([scores.argmax() for scores in self.decision_function(X)], np.int64)

    def search(self, queries: object, database: object, *, k: int = 25, max_evalue: float = 10.0) -> list[list[Hit]]:
        return search(Ranker.of(self), queries, database, k, max_evalue, verbatim=True)

    def score(self, X: object, y: object, sample_weight: ArrayLike | None = None) -> float:
        X, y = paired(X, y)
        scores = self.decision_function(X)
        weights = checked_weights(sample_weight, len(scores))
        if not weights.any():
            raise InputError("there are no examples to score")
        return float(np.average(homologues_found(homologues_of(y, map(len, scores))[0], scores), weights=weights))

    def carrier(self, old: "HomologyModel") -> "AligningCarrier[HomologyModel]":
        from structmargin.tasks.alignment.carrying import AligningCarrier  # prediction needs no solver

        return AligningCarrier(old, self)

    def to_state(self) -> State:
        return {**super().to_state(), **self.rounds_to_state()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.restore_rounds(state)
