"""Carrying on from a model of graphs."""

from typing import Any

import numpy as np

from structmargin.base.carrying import Carrier
from structmargin.base.carrying_rows import feature_positions, grown_encoder, label_positions, linear, with_old_labels
from structmargin.base.labels import Labels
from structmargin.engine.inheritance import NEW, Inheritance, Inherited, prefix
from structmargin.engine.problem import Problem
from structmargin.engine.scoring.space import Space
from structmargin.errors import InputError

from .model import GraphModel
from .terms import Layout


class GraphCarrier(Carrier[GraphModel]):
    def inheritance(self, space: Space) -> Inheritance:
        old, new, layout = self.old, self.new, self.new._layout
        labels = label_positions(new.labels, old.labels)
        nodes = Inherited(linear(old.scorer), feature_positions(new.encoder, old.encoder), labels)
        edge_features = prefix(max(new.edge_width, 1), old.edge_scorer.n_features * (new.edge_width == old.edge_width))
        edges = Inherited(old.edge_scorer, edge_features, self._edge_parts(labels))
        plain = [edges.matrix().ravel()] if layout.summed_edges else []
        if layout.summed_nodes:
            plain += [nodes.matrix().ravel(), nodes.intercept][: 1 + bool(new.params["fit_intercept"])]
        blocks = [term for term, is_summed in zip((nodes, edges), layout, strict=True) if not is_summed]
        return Inheritance(blocks, np.concatenate([np.zeros(0), *plain]))

    def _edge_parts(self, labels: np.ndarray) -> np.ndarray:
        old, new = self.old.pairwise, self.new.pairwise
        parts = np.full(new.n_parts, NEW)
        if old.kind == new.kind:
            first, second = np.nonzero(np.outer(labels != NEW, labels != NEW))
            own = new.parts(first, second)
            parts[own[own >= 0]] = old.parts(labels[first], labels[second])[own >= 0]
        return parts

    def prepare(self, X: object, y: Any) -> Problem:
        """The nodes' weights are a block, so that each feature has its own hold.

        The edges' weights are plain, since the search scores the edges' own rows, and an update rescales a block's.
        """
        old, new = self.old, self.new
        graphs = new._graphs(X)
        if graphs.nodes is None:
            raise InputError("the graphs have no nodes")
        with graphs.locating():
            new.encoder, rows = grown_encoder(old.encoder, graphs.nodes)
        if len(rows) != graphs.node_starts[-1]:
            raise InputError(f"features gave {len(rows):,} rows for {graphs.node_starts[-1]:,} nodes")
        survey = new._survey(graphs, y, {})
        labels = Labels.merge(with_old_labels(old.labels, survey.labels)).classes
        new._adopt([survey._replace(labels=labels, edge_width=old.edge_width, has_rows_of_labels=old.shapes_grids)])
        new._layout = Layout(summed_nodes=False, summed_edges=True)
        return new._problem(graphs, rows, y)
