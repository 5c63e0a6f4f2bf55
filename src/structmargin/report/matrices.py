"""Pictures of labels against labels: confusions and transitions."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from structmargin.tasks.sequence.search.chain import split_links
from structmargin.tasks.taxonomy.hierarchy import sort_key

from .drawing.heatmap import Heatmap

_MOST_LABELS = 120


def confusion_map(pairs: Iterable[tuple[Any, Any]]) -> Heatmap:
    """From (true, predicted) pairs. Of very many labels, only those with a part in the most mistakes."""
    counts = Counter(pairs)
    totals: Counter[Any] = Counter()
    mistakes: Counter[Any] = Counter()
    for (true, predicted), count in counts.items():
        totals[true] += count
        for label in (true, predicted):
            mistakes[label] += count * (true != predicted)
    labels = sorted((label for label, _ in mistakes.most_common(_MOST_LABELS)), key=sort_key)
    place = {label: at for at, label in enumerate(labels)}
    shades = np.zeros((len(labels), len(labels)))
    for (true, predicted), count in counts.items():
        if true in place and predicted in place:  # the root keeps rare mistakes visible
            shades[place[true], place[predicted]] = math.sqrt(count / totals[true]) * (1 if true == predicted else -1)
    key = "share of the true label: red is wrong, blue is right"
    if len(labels) < len(mistakes):
        key += f". These are the {len(labels)} most confused of {len(mistakes):,} labels"
    ticks = [(shade, f"{shade**2:.0%}") for shade in (-1.0, -0.5, 0.0, 0.5, 1.0)]

    def text(row: int, column: int) -> str:
        return str(counts[labels[row], labels[column]] or "")

    return Heatmap("Confusions", labels, labels, ("true", "predicted"), shades, text, key, ticks)


def transition_map(task: Any) -> Heatmap:
    """A tagger's weights for pairs of labels, with the start as a last row and the end as a last column."""
    classes = task.classes
    pairs, first, last = split_links(task.weights.links + task.rules.barriers, len(classes))
    values = np.block([[pairs, last[:, None]], [first, -np.inf]])
    values[np.isinf(values)] = np.nan
    return Heatmap.of_weights("Transitions", [*classes, "(start)"], [*classes, "(end)"], ("previous", "next"), values)
