"""Carrying on from a tagger."""

from collections import Counter

import numpy as np

from structmargin.base.carrying import Carrier
from structmargin.base.carrying_rows import label_positions, with_old_labels
from structmargin.base.labels import Labels
from structmargin.base.partial_labels import MASK
from structmargin.engine.curvature import stored_curvatures
from structmargin.engine.inheritance import Inheritance, Inherited, gathered, pair_positions
from structmargin.engine.problem import Problem
from structmargin.engine.scoring.scorers import LinearScorer
from structmargin.engine.scoring.space import Space
from structmargin.errors import InputError
from structmargin.io.output import quoted

from .chunks import is_chunk_tagging, split_tag
from .features.growing import feature_positions, grown_encoder
from .model import SequenceModel, _Survey, _survey, _taggings
from .rules import mended_labels, openers


class SequenceCarrier(Carrier[SequenceModel]):
    def inheritance(self, space: Space) -> Inheritance:
        return self._by_name()

    def keep_curvatures(self) -> None:
        """Renumber the stored curvatures, where the new model is the old one after pruning."""
        if curvatures := stored_curvatures(self._by_name(), self.old.results):
            self.new.results = self.new.results | {"curvatures": curvatures.to_state()}

    def _by_name(self) -> Inheritance:
        old, new, k = self.old, self.new, len(self.old.labels)
        labels = label_positions(new.labels, old.labels)
        pairs, scorers = pair_positions(labels, k), old.weights.linear("carrying on")
        sparse, dense, edges = feature_positions(new.encoder, old.encoder)
        unary = (scorers[0], sparse, labels), (scorers[-1], dense, labels)
        of_edges = old.weights.edges or LinearScorer(np.zeros((0, k * k))), edges, pairs
        blocks = [Inherited(*block) for block in (*unary, of_edges) if len(block[1])]
        ends = (gathered(weights, labels) for weights in (old.first, old.last))
        return Inheritance(blocks, np.concatenate([gathered(old.transitions.ravel(), pairs), *ends]))

    def prepare(self, X: object, y: object) -> Problem:
        old, new = self.old, self.new
        new.encoder, encoded = grown_encoder(old.encoder, X)
        if not encoded.starts[-1]:
            raise InputError("there are no tokens to train on")
        taggings = _taggings(y, encoded.starts)
        self._grow_labels(_survey(taggings, None, Counter()))
        new.tokenizer, new.has_fields = old.tokenizer, old.has_fields
        return new._problem(encoded, taggings)

    def _grow_labels(self, survey: _Survey) -> None:
        """The chunk scheme is the old one, since a few sequences may fit several."""
        old, new = self.old, self.new
        found = Labels.survey([label for label in survey.labels.tolist() if label != MASK or not old.is_masked])
        new.n_latent = survey.n_open + survey.n_masked * old.is_masked
        labels = with_old_labels(old.labels, found)
        for label in labels[1].tolist() if old.scheme != "none" else ():
            is_tag = label == "O" or is_chunk_tagging([label, "B-X"])
            if not is_tag or (old.scheme != "bioes" and split_tag(label)[0] not in "BIO"):
                raise InputError(f"the model's labels follow the {old.scheme} scheme, and {quoted(label)} does not")
        more = mended_labels(old.scheme, survey.transitions) + openers(old.scheme, found.tolist() * bool(new.n_latent))
        new.labels = Labels.merge([*labels, Labels.survey(more)])
        new._set_rules(old.scheme)
