"""An aligner's matrix, and its alignments beside their references."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from structmargin.io.output import counted
from structmargin.report.drawing.colours import RIGHT
from structmargin.report.drawing.curves import Axis, Curves, Series
from structmargin.report.drawing.markup import Markup
from structmargin.report.page import Section, beside, example, picture
from structmargin.report.subject import Data, Subject, mistakes_section, samples_section, scores_section, worst

from ..drawing.alignments import aligned_rows, alignment_paths
from ..metrics import missed_pairs
from ..references import reference_for
from .scores import MOST_COLUMNS, even_sample, sample_chart, substitution_section

if TYPE_CHECKING:
    from ..model import AlignmentModel

_KEY = "A trusted residue is blue where it faces its partner in the reference, and red where it does not."


def sections(subject: Subject[AlignmentModel]) -> Iterator[Section]:
    if subject.data:
        yield from _evaluation(subject, subject.data)
    yield substitution_section(subject)


def _evaluation(subject: Subject[AlignmentModel], data: Data) -> Iterator[Section]:
    missed, trusted = missed_pairs(data.truths, data.predictions)
    figures = {"Q: trusted pairs recovered": data.scores["q"], "alignments with all of them": data.scores["accuracy"]}
    if data.scores["n_unscored"]:
        figures["with no trusted pair"] = f"{data.scores['n_unscored']:,}"
    yield scores_section(data, figures, _by_identity(data, missed, trusted))

    def shown(k: int) -> Markup:
        found = data.predictions[k]
        reference = reference_for(data.truths[k], found.a, found.b)
        views = aligned_rows(found, reference, MOST_COLUMNS), picture(alignment_paths(found, reference))
        finding = f"{missed[k]:,} of {counted(trusted[k], 'trusted pair')} missed"
        return example(finding, data.place(k), beside(*views, aside=True))

    about = f"The first pairs, as the model aligns them. {_KEY}"
    yield from samples_section(subject, "Alignments", about, shown, range(len(missed)))
    parts = [shown(k) for k in worst(subject, missed / np.maximum(trusted, 1), missed)]
    order = f"Those that miss the largest share of their trusted pairs come first. {_KEY}"
    yield mistakes_section(data, int(np.count_nonzero(missed)), order, parts)


def _by_identity(data: Data, missed: np.ndarray, trusted: np.ndarray) -> Markup:
    """Each alignment's Q against how alike its sequences are, for an even sample of very many."""
    scored = np.flatnonzero(trusted)
    some = even_sample(scored)
    identity = np.array([100 * data.predictions[k].identity for k in some])
    dots = Series("an alignment", identity, 100 * (1 - missed[some] / trusted[some]), RIGHT, "dots")
    axes = Axis.linear("identical columns in the prediction, %", 0, 100), Axis.linear("Q, %", 0, 100)
    return sample_chart(Curves("Q against identity", *axes, [dots], (640, 300)), some, scored)
