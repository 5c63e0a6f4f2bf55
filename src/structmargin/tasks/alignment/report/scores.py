"""The scores that the `alignment` and `homology` tasks learn."""

import numpy as np

from structmargin.report.drawing.curves import Curves
from structmargin.report.drawing.markup import Markup, joined
from structmargin.report.page import Section, chips, note, picture, tiles
from structmargin.report.subject import Subject

from ..drawing.matrices import substitution_map

MOST_COLUMNS = 800  # of one alignment
_MOST_DOTS = 2000


def thinned(examples: np.ndarray) -> np.ndarray:
    """As many as a chart takes, evenly spread."""
    return examples[:: -(-len(examples) // _MOST_DOTS)]


def sample_chart(curves: Curves, some: np.ndarray, examples: np.ndarray) -> Markup:
    """A chart of the `thinned` examples, which says so if they are not all."""
    remark = note(f"The dots are {len(some):,} of {len(examples):,} examples.") if len(some) < len(examples) else None
    return joined([picture(curves), remark])


def substitution_section(subject: Subject) -> Section:
    task, context = subject.task, subject.weights["context"]
    gaps = {name.replace("_", " "): f"{score:z.3g}" for name, score in task.gap_scores.items()}
    parts = [tiles({"mode": task.mode, **gaps}), picture(substitution_map(task.substitution))]
    if context:
        parts += [note("Context adds to these scores. Its strongest features:"), chips(context.items())]
    return Section("Substitution matrix", parts)
