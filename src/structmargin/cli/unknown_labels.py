"""What `--unknown` and `--either` mean, in every task that has them."""

from collections import Counter
from collections.abc import Callable, Container, Hashable

from structmargin.base.partial_labels import is_known, normalised
from structmargin.io.output import counted, quoted

_LIKELY_MARKS = ("?", "??", "NA", "N/A", "nan", "NaN", "None", "NULL")


def label_or_choice(
    cell: str | frozenset[str], either: str | None, classes: Container[str], label_of: Callable[[str], Hashable]
) -> Hashable:
    """A cell's label, or the choice that it lists. `label_of` reads one label, and gives None for an unknown one."""
    if isinstance(cell, str) and not (either and either in cell and cell not in classes):
        return label_of(cell)
    choice = {label_of(text.strip()) for text in (cell.split(either) if isinstance(cell, str) else cell)}
    return None if None in choice or not choice else normalised([choice])[0]


def describe_unknown(counts: Counter[Hashable], unit: str) -> list[str]:
    """How many training labels are not known, and which classes may have been meant so. `unit` is what has a label."""
    lines = [
        f"The label {quoted(mark)} is a class. If it marks an unknown label, give it to --unknown."
        for mark in _LIKELY_MARKS
        if mark in counts
    ]
    if n_open := sum(n for label, n in counts.items() if not is_known(label)):
        lines.append(f"The label is unknown or a choice for {n_open:,} of {counted(counts.total(), unit)}.")
    return lines
