"""The confusion matrix as a heat map."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable

import numpy as np

from .drawing.heatmap import Heatmap

_MOST_LABELS = 120


def confusion_map(pairs: Iterable[tuple[Hashable, Hashable]]) -> Heatmap:
    """The map of (true, predicted) pairs. If there are very many labels, it keeps those in the most mistakes."""
    counts = Counter(pairs)
    totals: Counter[Hashable] = Counter()
    mistakes: Counter[Hashable] = Counter()
    for (true, predicted), count in counts.items():
        totals[true] += count
        for label in (true, predicted):
            mistakes[label] += count * (true != predicted)
    labels = sorted((label for label, _ in mistakes.most_common(_MOST_LABELS)), key=_sort_key)
    place = {label: at for at, label in enumerate(labels)}
    shades = np.zeros((len(labels), len(labels)))
    for (true, predicted), count in counts.items():
        if true in place and predicted in place:  # the square root keeps rare mistakes visible
            shades[place[true], place[predicted]] = math.sqrt(count / totals[true]) * (1 if true == predicted else -1)
    key = "share of the true label: red is wrong, blue is right"
    if len(labels) < len(mistakes):
        key += f". These are the {len(labels)} most confused of {len(mistakes):,} labels"
    ticks = [(shade, f"{shade**2:.0%}") for shade in (-1.0, -0.5, 0.0, 0.5, 1.0)]

    def text(row: int, column: int) -> str:
        return str(counts[labels[row], labels[column]] or "")

    return Heatmap("Confusions", labels, labels, ("true", "predicted"), shades, text, key, ticks)


def _sort_key(label: object) -> list[tuple[bool, object]]:
    """Numbers come before text, also within a label that is a tuple."""
    return [(isinstance(part, str), part) for part in (label if isinstance(label, tuple) else (label,))]
