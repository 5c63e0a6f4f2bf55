"""Carrying on from a model of sets of labels."""

from dataclasses import replace

import numpy as np

from structmargin.base.carrying import Carrier
from structmargin.base.carrying_rows import feature_positions, grown_encoder, label_positions, linear, with_old_labels
from structmargin.base.labels import Labels
from structmargin.engine.inheritance import Inheritance, Inherited, gathered, positions
from structmargin.engine.problem import Problem
from structmargin.engine.scoring.space import Space
from structmargin.errors import InputError

from .model import MultiLabelModel
from .scaling import Scaling
from .targets import Targets


class MultiLabelCarrier(Carrier[MultiLabelModel]):
    caution = 1.0

    def inheritance(self, space: Space) -> Inheritance:
        """A new label starts with the lowest intercept, since no old example had it."""
        old, new, scorer = self.old, self.new, linear(self.old.scorer)
        features = feature_positions(new.encoder, old.encoder)
        labels = label_positions(new.targets.labels, old.targets.labels)
        pairs = positions(map(frozenset, labels[new.pairs].tolist()), map(frozenset, old.pairs.tolist()))
        lowest = 0.0 if scorer.intercept is None else float(scorer.intercept.min(initial=-1.0))
        return Inheritance([Inherited(scorer, features, labels, lowest)], gathered(old.pair_weights, pairs))

    def prepare(self, X: object, y: object) -> Problem:
        old, new = self.old, self.new
        new.targets = _grown_targets(old.targets, y)
        n_labels, most = len(new.targets.labels), new.params["max_labels"]
        new.fewest, new.most = old.fewest, n_labels if most is None else min(int(most), n_labels)
        new.pairs = np.sort(label_positions(old.targets.labels, new.targets.labels)[old.pairs], axis=1)
        new.encoder, rows = grown_encoder(old.encoder, X)
        if old.scaling:
            new.scaling = _grown_scaling(old.scaling, feature_positions(new.encoder, old.encoder))
        return new._problem(new._scaled(rows), y)


def _grown_targets(old: Targets, y: object) -> Targets:
    """Collections may hold new labels, and a matrix may have further columns."""
    found = Targets.survey(y)
    if not (old.is_matrix or found.is_matrix):
        return replace(old, labels=Labels.merge(with_old_labels(old.labels, found.labels.classes)))
    if old.is_matrix and (added := [label for label in found.labels.numbers if label not in old.labels.numbers]):
        if found.is_matrix and found.labels.numbers.keys() >= old.labels.numbers.keys():
            return replace(old, labels=Labels(np.array([*old.labels.numbers, *added])))
        if not found.is_matrix:
            raise InputError(f"the model's labels are a matrix's columns, so give the new label {added[0]!r} as one")
    return old


def _grown_scaling(old: Scaling, features: np.ndarray) -> Scaling:
    """A feature that no old row had is scaled like a typical one."""
    factor = gathered(old.factor, features)
    is_new = factor == 0 if old.centre is None else features < 0
    factor[is_new] = np.median(old.factor[old.factor > 0]) if old.factor.any() else 1.0
    return replace(old, centre=None if old.centre is None else gathered(old.centre, features), factor=factor)
