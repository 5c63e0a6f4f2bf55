"""Carrying on from learned alignment scores."""

from typing import TypeVar

import numpy as np

from structmargin.base.carrying import Carrier
from structmargin.engine.inheritance import Inheritance, gathered, positions
from structmargin.engine.problem import Problem
from structmargin.engine.scoring.space import Space

from .alphabet import Alphabet
from .frames import pairs_of
from .model import AlignmentModel
from .scoring import AligningModel, Survey

M = TypeVar("M", bound=AligningModel)


class AligningCarrier(Carrier[M]):
    """A new symbol starts with the score 0 against any other, which it had as an unknown one."""

    def inheritance(self, space: Space) -> Inheritance:
        return Inheritance([], self.weights())

    def weights(self) -> np.ndarray:
        scores, layout = self.old.scores, self.new.layout
        symbols = np.append(positions(self.new.alphabet.symbols, self.old.alphabet.symbols), -1)
        weights = layout.nearest(scores._replace(table=gathered(gathered(scores.table, symbols), symbols, 1)))
        if self.new.context == self.old.context:
            for places, values in ((layout.bilinear, scores.bilinear), (layout.gap_rows, scores.gap_rows)):
                weights[places[places >= 0]] = values[places >= 0]
        return weights

    def prepare(self, X: object, y: object) -> Problem:
        self.grow(self.new.survey(X, y))
        return self.new.problem(X, y)

    def grow(self, survey: Survey) -> None:
        old, new = self.old, self.new
        new.adopt([survey])
        new.alphabet = Alphabet.sorted([*old.alphabet.symbols, *new.alphabet.symbols])
        new.protein, new.context = old.protein, old.context


class AlignmentCarrier(AligningCarrier[AlignmentModel]):
    def validate(self, X: object, y: object) -> tuple[object, object]:
        return pairs_of(X, self.old.reading.get("names", [])), y
