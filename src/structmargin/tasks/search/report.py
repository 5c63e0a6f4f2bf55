"""How well each sequence finds its family, and the hits of those that do not."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from structmargin.report.drawing.markup import Markup
from structmargin.report.page import Section, bar, example, table
from structmargin.report.subject import Data, Subject, mistakes_section, samples_section, scores_section, worst
from structmargin.tasks.alignment.report.scores import substitution_section

if TYPE_CHECKING:
    from .model import SearchModel

_N_HITS = 10


def sections(subject: Subject[SearchModel]) -> Iterator[Section]:
    if subject.data:
        yield from _evaluation(subject, subject.data)
    yield substitution_section(subject)


def _evaluation(subject: Subject[SearchModel], data: Data) -> Iterator[Section]:
    precisions, families = data.predictions[:, 0], list(data.truths)
    scored, sequences = np.flatnonzero(~np.isnan(precisions)).tolist(), data.inputs(np.arange(len(families)))
    sizes, sums = Counter(families[k] for k in scored), dict.fromkeys(families, 0.0)
    for k in scored:
        sums[families[k]] += precisions[k] / sizes[families[k]]
    rows = [(name, sizes[name], bar(sums[name])) for name in sorted(sizes, key=sums.__getitem__)]
    figures = {"mean average precision": data.scores["map"], "best hit in the family": data.scores["accuracy"]}
    yield scores_section(data, figures, table(("Family, the hardest first", "sequences", "average precision"), rows))

    def shown(k: int) -> Markup:
        (hits,) = subject.task.search([sequences[k]], sequences, k=_N_HITS + 1, max_evalue=math.inf)
        rows = [
            (
                *(data.place(hit.index), families[hit.index], "yes" if families[hit.index] == families[k] else "no"),
                *(f"{hit.score:.1f}", f"{hit.evalue:.2g}", f"{hit.alignment.identity:.0%}"),
            )
            for hit in hits
            if hit.index != k
        ]
        found = table(("Hit", "family", "homologue", "score", "E-value", "identity"), rows[:_N_HITS], 3)
        return example(f"{families[k]}: average precision {precisions[k]:.0%}", data.place(k), found)

    yield from samples_section(subject, "Hits", "The first sequences, with their best hits.", shown, scored)
    losses = 1 - np.nan_to_num(precisions, nan=1.0)
    order = "A query is wrong if a decoy ranks above one of its homologues. The lowest average precision comes first."
    yield mistakes_section(data, int((losses > 0).sum()), order, [shown(k) for k in worst(subject, losses)])
