"""Carrying on from a parser."""

import copy
from collections.abc import Iterable

import numpy as np

from structmargin.base.carrying import Carrier, n_seen
from structmargin.base.model import AnyModel
from structmargin.engine.inheritance import NEW, Inheritance, Inherited, gathered, positions
from structmargin.engine.problem import Problem
from structmargin.engine.scoring.scorers import LinearScorer
from structmargin.engine.scoring.space import Space

from .features.spans import SpanFeatures
from .grammar import Grammar
from .model import GrammarModel, _survey


class GrammarCarrier(Carrier[GrammarModel]):
    def inheritance(self, space: Space) -> Inheritance:
        old, new = self.old, self.new
        rules = gathered(old.weights.plain, positions(_rules(new.grammar), _rules(old.grammar)))
        if new.features is None:
            return Inheritance([], rules)
        labels = np.full(new.grammar.n_parts, NEW)
        for label, part in new.grammar.part_of.items():
            labels[part] = max(labels[part], old.grammar.part_of.get(label, NEW))
        ends = np.concatenate([np.where(labels == NEW, NEW, labels + role * old.grammar.n_parts) for role in range(3)])
        parts = labels, ends, positions([None, *new.grammar.column_of], [None, *old.grammar.column_of])
        if old.features is None:
            scorers = [LinearScorer(np.zeros((0, 0)))] * 3
            features = [np.full(size, NEW) for size in new.features.sizes]
        else:
            scorers, features = old.weights.blocks, list(map(_key_positions, new.features.keys, old.features.keys))
        return Inheritance(list(map(Inherited, scorers, features, parts)), rules)

    def prepare(self, X: object, y: object) -> Problem:
        old, new = self.old, self.new
        shard = new._read(X, y, "spans" if old.features else "rules")
        survey = _survey(shard, new.params["n_jobs"])
        new.grammar = Grammar(old.grammar.counts + survey.rules, old.grammar.ranking)
        new.features, new.wrapper, new.tokenizer = None, old.wrapper, old.tokenizer
        if old.features and survey.features:
            groups = zip(old.features.keys, SpanFeatures.merge([survey.features]).keys, strict=True)
            new.features = SpanFeatures([np.r_[keys, more[_key_positions(more, keys) == NEW]] for keys, more in groups])
        return new._encode(shard)

    def other(self) -> AnyModel | None:
        """A model file keeps no results of the tagger's training, so an update never uses any."""
        if tagger := copy.copy(self.old.tagger):
            tagger.results = {"n_seen": n_seen(self.old), "slacks": np.zeros(0)}
        return tagger


def _rules(grammar: Grammar) -> list[tuple[int, object]]:
    kinds: list[Iterable[object]] = [grammar.binaries, grammar.unaries, grammar.roots]
    return [(kind, rule) for kind, rules in enumerate(kinds) for rule in rules]


def _key_positions(keys: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    places = np.full(len(keys), NEW)
    _, own, found = np.intersect1d(keys, earlier, assume_unique=True, return_indices=True)
    places[own] = found
    return places
