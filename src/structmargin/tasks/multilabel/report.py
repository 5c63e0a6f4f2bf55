"""The scores of sets of labels, the worst mistakes, the pairs and the features."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from structmargin.io.output import listed
from structmargin.report.page import Section, beside, example, note, picture, table
from structmargin.report.rows import excerpt
from structmargin.report.subject import (
    Data,
    Subject,
    features_section,
    label_table,
    mistakes_section,
    scores_section,
    worst,
)

from .drawing import pair_map

if TYPE_CHECKING:
    from .model import MultiLabelModel

_FIGURES = {"mean F1 of rows": "f1", "whole sets right": "accuracy", "micro F1": "micro_f1", "macro F1": "macro_f1"}


def sections(subject: Subject[MultiLabelModel]) -> Iterator[Section]:
    if data := subject.data:
        figures = {name: data.scores[key] for name, key in _FIGURES.items()}
        yield scores_section(data, figures, label_table("label", data.scores["labels"], "n_examples"))
        yield _mistakes(subject, data)
    if len(subject.task.pairs):
        about = note("What a pair adds to the score of a set that holds both its labels.")
        rows = [(*pair["labels"], f"{pair['weight']:+.3g}") for pair in subject.weights["pairs"]]
        heaviest = table(("label", "with", "weight"), rows, 2) if rows else None
        yield Section("Label pairs", [about, beside(picture(pair_map(subject.task)), heaviest, aside=True)])
    if "weights" in subject.weights:
        yield from features_section("label", ((k, found.items()) for k, found in subject.weights["weights"].items()))
    else:
        about = note(f"A kernel model has no weight for each feature. It keeps {subject.weights['n_support']:,} rows.")
        yield Section("Support rows", [about])


def _mistakes(subject: Subject[MultiLabelModel], data: Data) -> Section:
    pairs = list(zip(data.truths, data.predictions, strict=True))
    missed = [[label for label in truth if label not in given] for truth, given in pairs]
    added = [[label for label in given if label not in truth] for truth, given in pairs]
    n_true, n_missed, n_added = (np.array(list(map(len, sets))) for sets in (data.truths, missed, added))
    losses = subject.task.goal.losses(n_true, n_true - n_missed, n_added)
    parts = []
    for k in worst(subject, n_missed + n_added > 0, losses, n_missed + n_added):
        findings = [
            f"{verb} {listed(labels)}" for verb, labels in (("missed", missed[k]), ("added", added[k])) if labels
        ]
        details = f"loss {losses[k]:.3g} · found {n_true[k] - n_missed[k]} of {n_true[k]} · {data.place(k)}"
        parts.append(example("; ".join(findings), details, excerpt(data.inputs(np.array([k])))))
    return mistakes_section(data, int(np.count_nonzero(n_missed + n_added)), "The costliest come first.", parts)
