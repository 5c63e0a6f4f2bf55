"""A taxonomy's tree, confusions, mistakes and features."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from structmargin.report.page import Section, picture, tiles
from structmargin.report.rows import mistakes
from structmargin.report.subject import Data, Subject, confusions_section, features_section, scores_section

from .drawing import draw_accuracy, draw_weights
from .labels import plain_labels

if TYPE_CHECKING:
    from .model import TaxonomyModel


def sections(subject: Subject[TaxonomyModel]) -> Iterator[Section]:
    if subject.data:
        yield from _evaluation(subject, subject.data)
    else:
        yield Section("Taxonomy", [picture(draw_weights(subject.task))])
    yield from features_section("node", ((node["node"], node["weights"].items()) for node in subject.weights["nodes"]))


def _evaluation(subject: Subject[TaxonomyModel], data: Data) -> Iterator[Section]:
    task, scores = subject.task, data.scores
    figures = {
        "accuracy": scores["accuracy"],
        "tree loss": f"{scores['tree_loss']:.4g}",
        "distance in edges": f"{scores['distance']:.4g}",
        "hierarchical F1": scores["f1"],
    }
    levels = {f"right at level {level}": f"{share:.2%}" for level, share in enumerate(scores["level_accuracy"], 1)}
    yield scores_section(data, figures, tiles(levels))
    yield Section("Taxonomy", [picture(draw_accuracy(task, data.truths, data.predictions))])

    labels = plain_labels(data.truths), plain_labels(data.predictions)
    hierarchy = task.hierarchy.including(labels[0])
    taxonomy, (true, predicted) = hierarchy.taxonomy, (hierarchy.encode(some).tolist() for some in labels)
    pairs = list(zip(true, predicted, strict=True))
    widths = np.bincount(taxonomy.depth)
    depth = int(np.argmax(widths > 1))  # the first level that has a choice

    @cache
    def branch(node: int) -> object:
        while taxonomy.depth[node] > depth:
            node = taxonomy.parent[node]
        return hierarchy.name(node)

    about = "These are between the top branches. A mistake within one branch counts as right here."
    yield confusions_section(((branch(a), branch(b)) for a, b in pairs), about)

    column_of = {task.hierarchy.taxonomy.keys[node]: k for k, node in enumerate(task.class_nodes.tolist())}
    columns = np.array([column_of.get(taxonomy.keys[node], -1) for node in true])
    loss = cache(task.loss_in(hierarchy))
    losses = np.array([np.nan if a == b else loss(a, b) for a, b in pairs], float)
    yield mistakes(subject, data, columns, losses, lambda k: [hierarchy.name(node) for node in pairs[k]])
