"""The parts of the report that the `alignment` and `homology` tasks share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from structmargin.report.drawing.curves import Curves
from structmargin.report.drawing.markup import Markup, joined
from structmargin.report.page import Section, chips, note, picture, tiles
from structmargin.report.subject import Subject

from ..drawing.matrices import substitution_map

if TYPE_CHECKING:
    from ..scoring import AligningModel

MOST_COLUMNS = 800  # of one alignment
_MOST_DOTS = 2000


def even_sample(examples: np.ndarray) -> np.ndarray:
    """As many of the examples as a chart can show, evenly spaced."""
    return examples[:: -(-len(examples) // _MOST_DOTS)]


def sample_chart(curves: Curves, some: np.ndarray, examples: np.ndarray) -> Markup:
    """The chart of `some` examples, with a note if they are not all."""
    remark = note(f"The dots are {len(some):,} of {len(examples):,} examples.") if len(some) < len(examples) else None
    return joined([picture(curves), remark])


def substitution_section(subject: Subject[AligningModel]) -> Section:
    task, context = subject.task, subject.weights["context"]
    gaps = {name.replace("_", " "): f"{score:z.3g}" for name, score in task.gap_scores.items()}
    parts = [tiles({"mode": task.mode, **gaps}), picture(substitution_map(task.substitution))]
    if context:
        parts += [note("Context adds to these scores. Its strongest features:"), chips(context.items())]
    return Section("Substitution matrix", parts)
