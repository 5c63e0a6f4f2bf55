"""Carrying on from a model of classes."""

import numpy as np
from numpy.typing import ArrayLike

from structmargin.base.carrying import Carrier
from structmargin.base.carrying_rows import feature_positions, grown_encoder, label_positions, linear, with_old_labels
from structmargin.base.labels import Labels
from structmargin.engine.inheritance import Inheritance, Inherited
from structmargin.engine.problem import Problem
from structmargin.engine.scoring.space import Space

from .model import MulticlassModel


class MulticlassCarrier(Carrier[MulticlassModel]):
    caution = 1.0

    def inheritance(self, space: Space) -> Inheritance:
        old, new = self.old, self.new
        features, parts = feature_positions(new.encoder, old.encoder), label_positions(new.labels, old.labels)
        return Inheritance([Inherited(linear(old.scorer), features, parts)], np.zeros(0))

    def sample_weights(self, y: object, sample_weight: ArrayLike | None) -> ArrayLike | None:
        """`class_weight` may name classes that the new examples lack."""
        totals = dict.fromkeys(self.old.labels.numbers, 0.0) | self.new.class_totals(y, sample_weight)
        return self.new.sample_weights(y, sample_weight, totals)

    def prepare(self, X: object, y: object) -> Problem:
        self.new.encoder, rows = grown_encoder(self.old.encoder, X)
        self.new._adopt_labels(with_old_labels(self.old.labels, Labels.survey(y)))  # type: ignore[arg-type]
        return self.new._problem(rows, y)
