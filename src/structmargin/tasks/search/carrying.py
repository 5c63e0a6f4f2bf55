"""Carrying on from a model of database search. An update also adds its sequences to those that `predict` searches."""

from collections import Counter
from itertools import chain

import numpy as np

from structmargin.base.carrying_rows import label_positions, with_old_labels
from structmargin.base.examples import paired
from structmargin.base.labels import Labels
from structmargin.engine.inheritance import Inheritance, positions
from structmargin.engine.problem import Problem
from structmargin.engine.scoring.space import Space
from structmargin.tasks.alignment.carrying import AligningCarrier
from structmargin.tasks.alignment.scoring import Survey
from structmargin.tasks.homology.database import codes_of, laid_out

from .model import SearchModel, sequences_of
from .problem import LENGTH_SCALE, shortlists_of, with_flanks


class SearchCarrier(AligningCarrier[SearchModel]):
    def inheritance(self, space: Space) -> Inheritance:
        return Inheritance([], np.append(self.weights(), self.old.length_weight / LENGTH_SCALE))

    def prepare(self, X: object, y: object) -> Problem:
        """Only the new sequences are queries. Their homologues and decoys may be old ones."""
        old, new = self.old, self.new
        X, y = paired(sequences_of(X), y)
        new.labels = Labels.merge(with_old_labels(old.labels, Labels.survey(y)))
        families = label_positions(old.labels, new.labels)[old.families], new.labels.encode(y)
        new.families = np.concatenate(families).astype(np.int32)
        self.grow(Survey(Counter(chain.from_iterable(X)), 0))
        renumbered = positions(old.alphabet.symbols, new.alphabet.symbols).astype(old.known.codes.dtype)
        parts = old.known._replace(codes=renumbered[old.known.codes]), new._encoded(X)
        new.known = laid_out([codes_of(part, number) for part in parts for number in range(len(part.starts) - 1)])
        new.weights, new.length_weight = self.weights(), old.length_weight
        sequences, margin = with_flanks(new.known, new.params["flanks"]), new.params["margin"]
        new._shortlists = shortlists_of(new.ranker, sequences, new.families, margin, len(old.families))
        problem = new._problem(new.ranker)
        del new.scores  # which were cached for the old weights
        # An old sequence has no slack, so it may count as a part of any example.
        problem.part_of = np.maximum(np.arange(problem.n_examples) - len(old.families), 0)
        return problem
