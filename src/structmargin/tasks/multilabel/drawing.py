"""The weights of the pairs of labels."""

from typing import TYPE_CHECKING

import numpy as np

from structmargin.errors import InputError
from structmargin.report.drawing.heatmap import Heatmap

if TYPE_CHECKING:
    from .model import MultiLabelModel

_MOST_LABELS = 40


def pair_map(model: "MultiLabelModel") -> Heatmap:
    """A heat map in which a pair without a weight is blank. Of many labels, it has those of the heaviest pairs."""
    if not len(model.pairs):
        raise InputError("the model has no weights for pairs of labels; see its parameter `pairs`")
    by_weight = model.pairs[np.argsort(-np.abs(model.pair_weights), kind="stable")]
    shown = sorted(list(dict.fromkeys(by_weight.ravel().tolist()))[:_MOST_LABELS])
    kept = np.isin(model.pairs, shown).all(axis=1)
    (first, second), values = np.searchsorted(shown, model.pairs[kept]).T, np.zeros((len(shown), len(shown)))
    values[first, second] = values[second, first] = model.pair_weights[kept]
    names = model.classes[shown].tolist()
    chart = Heatmap.of_weights("The weights of the label pairs", names, names, ("label", "with"), values)
    number = chart.text
    chart.text = lambda row, column: number(row, column) if values[row, column] else ""
    if len(shown) < len(np.unique(model.pairs)):
        chart.key += f", for the {len(shown)} labels of the heaviest pairs"
    return chart
