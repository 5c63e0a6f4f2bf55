"""A classifier's confusions, mistakes and features."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from structmargin.report.page import Section, beside, note, table
from structmargin.report.rows import mistakes
from structmargin.report.subject import Data, Subject, confusions_section, features_section, label_table, scores_section

if TYPE_CHECKING:
    from .model import MulticlassModel


def sections(subject: Subject[MulticlassModel]) -> Iterator[Section]:
    if subject.data:
        yield from _evaluation(subject, subject.data)
    if "support" in subject.weights:
        about = note(f"A kernel model has no weight for each feature. It keeps {subject.weights['n_support']:,} rows.")
        counts = table(("class", "support rows with a positive weight"), list(subject.weights["support"].items()))
        yield Section("Support rows", [about, counts])
    else:
        yield from features_section("class", ((c, found.items()) for c, found in subject.weights["weights"].items()))


def _evaluation(subject: Subject[MulticlassModel], data: Data) -> Iterator[Section]:
    scores, pairs = data.scores, list(zip(data.truths, data.predictions.tolist(), strict=True))
    means = {f"mean {name} of classes": scores[name.lower()] for name in ("precision", "recall", "F1")}
    common = [(each["true"], each["predicted"], each["n_examples"]) for each in scores["confusions"][:15]]
    tables = beside(
        label_table("class", scores["labels"], "n_examples"),
        table(("true", "taken for", "examples"), common, 2) if common else None,
    )
    yield scores_section(data, {"accuracy": scores["accuracy"], **means}, tables)
    yield confusions_section(pairs)
    costs, codes = subject.task.costs(), subject.task.labels.numbers
    true, predicted = (np.array([codes.get(pair[side], -1) for pair in pairs]) for side in (0, 1))
    losses = np.where(true < 0, 1.0, 1.0 if costs is None else costs[true, predicted])
    yield mistakes(subject, data, true, np.where(true == predicted, np.nan, losses), pairs.__getitem__)
