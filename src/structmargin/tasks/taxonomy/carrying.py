"""Carrying on from a model of classes in a taxonomy."""

from dataclasses import replace

import numpy as np

from structmargin.base.carrying import Carrier
from structmargin.base.carrying_rows import feature_positions, grown_encoder, linear
from structmargin.engine.inheritance import NEW, Inheritance, Inherited, gathered, positions
from structmargin.engine.problem import Problem
from structmargin.engine.scoring.scorers import LinearScorer
from structmargin.engine.scoring.space import Space

from .labels import plain_labels
from .model import TaxonomyModel


class TaxonomyCarrier(Carrier[TaxonomyModel]):
    caution = 1.0

    def inheritance(self, space: Space) -> Inheritance:
        """A node scores its weights times its scale, and training sees the intercept unfolded."""
        old, new = self.old, self.new
        features, scorer = feature_positions(new.encoder, old.encoder), linear(old.scorer)
        scale = gathered(new.attributes.scale, positions(old.hierarchy.taxonomy.keys, new.hierarchy.taxonomy.keys))
        ratio = np.divide(old.attributes.scale, scale, out=np.ones(len(scale)), where=scale > 0)
        matrix, intercept = scorer.matrix if (ratio == 1).all() else scorer.matrix * ratio, None
        if scorer.intercept is not None:
            shift = new.intercept.means @ gathered(matrix, features[new.intercept.features])
            intercept = (scorer.intercept * ratio + shift) / new.intercept.constant
        return Inheritance([Inherited(LinearScorer(matrix, intercept), features, self._nodes())], np.zeros(0))

    def _nodes(self) -> np.ndarray:
        return positions(self.new.hierarchy.taxonomy.keys, self.old.hierarchy.taxonomy.keys)

    def prepare(self, X: object, y: object) -> Problem:
        old, new, labels = self.old, self.new, plain_labels(y)
        grown = old.hierarchy.including(labels)
        seen, nodes = set(grown.encode(old._seen).tolist()), grown.encode(labels).tolist()
        known = [*old._seen, *(label for label, node in zip(labels, nodes, strict=True) if node not in seen)]
        new._refuse_several(known)
        new._adopt_labels(known, old.hierarchy.found)
        new.encoder, rows = grown_encoder(old.encoder, X)
        if old.chooses_weights:
            new.attributes = new.attributes._replace(scale=self._scale())
            if old.params["fit_intercept"]:
                places = np.flatnonzero(feature_positions(new.encoder, old.encoder) != NEW).astype(np.int32)
                new.intercept = replace(old.intercept, features=places[old.intercept.features])
        return new._problem(rows, labels)

    def _scale(self) -> np.ndarray:
        """A new leaf gets the mean weight of the old leaves, and a new inner node that of the old inner nodes."""
        nodes, earlier = self._nodes(), self.old.attributes.scale[1:]
        were_leaves, scale = self.old.hierarchy.taxonomy.height[1:] == 0, gathered(self.old.attributes.scale, nodes)
        typical = np.where(
            self.new.hierarchy.taxonomy.height == 0, earlier[were_leaves].mean(), earlier[~were_leaves].mean()
        )
        return np.where(nodes == NEW, typical, scale)
