"""A graph model's labelled graphs, confusions, label pairs and features."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from structmargin.base.partial_labels import scored_pairs
from structmargin.io.output import counted
from structmargin.report.drawing.markup import Markup, joined, tag
from structmargin.report.page import Section, beside, example, note, picture
from structmargin.report.subject import (
    Data,
    Subject,
    confusions_section,
    features_section,
    label_table,
    mistakes_section,
    samples_section,
    scores_section,
    worst,
)

from .drawing import draw_graph, edge_map

if TYPE_CHECKING:
    from .model import GraphModel

_MOST_MAPS = 4


def sections(subject: Subject[GraphModel]) -> Iterator[Section]:
    if subject.data:
        yield from _evaluation(subject, subject.data)
    yield _pairs(subject.task)
    yield from features_section(
        "label", ((k, found.items()) for k, found in subject.weights.get("weights", {}).items())
    )


def _pairs(model: GraphModel) -> Section:
    about = "What a labelling gains or loses where an edge joins two labels."
    if not model.edge_width:
        return Section("Label pairs", [note(about), picture(edge_map(model, 0))])
    heaviest = np.argsort(-np.abs(model.edge_scorer.matrix).sum(axis=1), kind="stable")[:_MOST_MAPS].tolist()
    maps = [joined([tag("h3", model.edge_feature_name(k)), picture(edge_map(model, k))]) for k in heaviest]
    about += (
        f" It is counted for each unit of an edge feature. These have the heaviest weights of {model.edge_width:,}."
    )
    return Section("Label pairs", [note(about), beside(*maps)])


def _evaluation(subject: Subject[GraphModel], data: Data) -> Iterator[Section]:
    scores, classes = data.scores, subject.task.labels.classes.tolist()
    figures = {"node accuracy": scores["accuracy"], "mean F1 of labels": scores["f1"]}
    yield scores_section(data, figures, label_table("label", scores["labels"], "n_nodes"))
    inputs = data.inputs(np.arange(len(data.truths)))
    is_table = not isinstance(inputs, list)
    truths, predictions = ([data.truths], [data.predictions]) if is_table else (data.truths, data.predictions)
    pairs = list(map(scored_pairs, truths, predictions))
    yield confusions_section(chain(*pairs))
    errors = [sum(true != guess for true, guess in own) for own in pairs]

    def shown(k: int) -> Markup:
        graph, labels, true = inputs[k] if not is_table else inputs.whole, predictions[k], truths[k]
        if is_table:  # The known nodes follow those that were predicted.
            known = inputs.labels[len(labels) :]
            labels, true = [*labels, *known], [*true, *[None] * len(known)]
        finding = f"{errors[k]:,} of {counted(len(pairs[k]), 'node')} wrong"
        return example(
            finding, data.name if is_table else data.place(k), picture(draw_graph(graph, labels, true, order=classes))
        )

    about = "Each node has the colour of its predicted label, and the wrong ones are marked."
    yield from samples_section(subject, "Labelled graphs", about, shown, [k for k, own in enumerate(pairs) if own])
    if not is_table:
        parts = [shown(k) for k in worst(subject, errors)]
        yield mistakes_section(data, sum(map(bool, errors)), "Those with the most wrong nodes come first.", parts)
