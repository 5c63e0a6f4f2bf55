"""How far homologues lead their decoys, and the alignments of those that do not."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from structmargin.report.drawing.colours import MUTED, RIGHT, WRONG
from structmargin.report.drawing.curves import Axis, Curves, Series
from structmargin.report.drawing.markup import Markup, tag
from structmargin.report.page import Section, example
from structmargin.report.subject import Data, Subject, mistakes_section, samples_section, scores_section, worst
from structmargin.tasks.alignment.drawing.alignments import aligned_rows
from structmargin.tasks.alignment.metrics import homologues_found
from structmargin.tasks.alignment.report.scores import MOST_COLUMNS, even_sample, sample_chart, substitution_section

if TYPE_CHECKING:
    from .model import HomologyModel


def sections(subject: Subject[HomologyModel]) -> Iterator[Section]:
    if subject.data:
        yield from _evaluation(subject, subject.data)
    yield substitution_section(subject)


def _evaluation(subject: Subject[HomologyModel], data: Data) -> Iterator[Section]:
    homologues = [index for index, _ in data.truths]
    wrong = ~homologues_found(homologues, data.predictions)
    own = np.array([scores[index] for index, scores in zip(homologues, data.predictions, strict=True)])
    others = [np.where(np.arange(len(s)) == k, -np.inf, s) for k, s in zip(homologues, data.predictions, strict=True)]
    rival = np.array([scores.max() for scores in others])
    yield scores_section(data, {"homologues found": data.scores["accuracy"]}, _leads(own, rival, wrong))

    def shown(k: int) -> Markup:
        (found,), parts = subject.task.align(data.inputs([k])), []
        candidates = {"The homologue": homologues[k], f"The best decoy of {len(found) - 1:,}": int(others[k].argmax())}
        for name, index in list(candidates.items())[: len(found)]:
            heading = tag("h3", f"{name}: score {found[index].score:.4g}")
            parts += [heading, aligned_rows(found[index], most=MOST_COLUMNS)]
        lead = own[k] - rival[k]
        finding = "No decoy" if len(found) == 1 else f"{'Missed' if wrong[k] else 'Found'}, by {abs(lead):.3g}"
        return example(finding, data.place(k), *parts)

    about = "The first sequences, each above its best local alignments. Identities are blue."
    yield from samples_section(subject, "Alignments", about, shown, range(len(own)))
    order = "Those where a decoy leads by the most come first. A tie is a miss."
    yield mistakes_section(data, int(wrong.sum()), order, [shown(k) for k in worst(subject, wrong, rival - own)])


def _leads(own: np.ndarray, rival: np.ndarray, wrong: np.ndarray) -> Markup | None:
    """The homologue's score against the best decoy's, for an even sample of very many."""
    contested = np.flatnonzero(np.isfinite(rival))
    if not len(contested):
        return None
    some = even_sample(contested)
    kinds = (("found", some[~wrong[some]], RIGHT), ("missed", some[wrong[some]], WRONG))
    series = [Series(name, own[k], rival[k], colour, "dots") for name, k, colour in kinds if len(k)]
    x, y = (
        Axis.linear(f"{name} score", 0, s[some].max())
        for name, s in (("the homologue's", own), ("the best decoy's", rival))
    )
    tie = np.array([0, min(x.high, y.high)])
    series.append(Series("a tie", tie, tie, MUTED, "dashed"))
    return sample_chart(Curves("Homologues against decoys", x, y, series, (640, 300)), some, contested)
