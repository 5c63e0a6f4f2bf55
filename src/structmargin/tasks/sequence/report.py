"""A tagger's transitions, tagged text, confusions and features."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from operator import ne
from typing import TYPE_CHECKING

from structmargin.base.metrics import resolved_pairs
from structmargin.io.output import counted
from structmargin.report.drawing.colours import label_colours
from structmargin.report.drawing.markup import Markup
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

from .chunks import split_tag
from .drawing import transition_map
from .tagging import Tagging

if TYPE_CHECKING:
    from .model import SequenceModel

_MOST_WORDS = 150


def sections(subject: Subject[SequenceModel]) -> Iterator[Section]:
    if subject.data:
        yield from _evaluation(subject, subject.data)
    yield _transitions(subject.task)
    weights = subject.weights["weights"].items()
    yield from features_section("label", ((k, [(f["feature"], f["weight"]) for f in found]) for k, found in weights))


def _transitions(task: SequenceModel) -> Section:
    about = "What a tagging gains or loses where one label follows another. A grey pair is barred."
    if task.weights.edges is not None:
        about += " The template's B features add to these weights."
    return Section("Transitions", [note(about), picture(transition_map(task))])


def _evaluation(subject: Subject[SequenceModel], data: Data) -> Iterator[Section]:
    scores, chunked = data.scores, "types" in data.scores
    figures = {
        f"chunk {name} ({scores['mode']})": scores[name.lower()] for name in ("F1", "precision", "recall") if chunked
    }
    figures |= {"token accuracy": scores["accuracy"], "whole sequences": scores["sequence_accuracy"]}
    types = label_table("chunk", scores["types"], "n_true") if chunked else None
    yield scores_section(data, figures, beside(types, label_table("label", scores["labels"], "n_true")))
    flat = chain.from_iterable
    known = [truth for truth, _ in resolved_pairs(data.truths, data.predictions)]
    pairs = zip(flat(known), flat(data.predictions), strict=True)
    yield confusions_section(pair for pair in pairs if pair[0] is not None)

    frequent = sorted(scores["labels"], key=lambda label: -scores["labels"][label]["n_true"])
    colours = label_colours([split_tag(label)[1] if chunked else str(label) for label in frequent])
    truths = [  # a token with no label is never shown as a mistake
        [guess if truth is None else truth for truth, guess in zip(*pair, strict=True)]
        for pair in zip(known, data.predictions, strict=True)
    ]
    errors = [sum(map(ne, *pair)) for pair in zip(truths, data.predictions, strict=True)]

    def shown(k: int, compared: bool) -> Markup:
        tagging = Tagging(data.inputs([k])[0], data.predictions[k], truths[k] if compared else None)
        finding = f"{errors[k]:,} of {counted(len(data.truths[k]), 'token')} wrong"
        return example(finding, data.place(k), tagging._html(chunked, colours, _MOST_WORDS))

    about = "The first sequences, as the model tags them."
    yield from samples_section(subject, "Tagged text", about, lambda k: shown(k, errors[k] > 0), range(len(errors)))
    parts = [shown(k, True) for k in worst(subject, errors, [-len(tags) for tags in data.truths])]
    yield mistakes_section(data, sum(map(bool, errors)), "Those with the most wrong tokens come first.", parts)
