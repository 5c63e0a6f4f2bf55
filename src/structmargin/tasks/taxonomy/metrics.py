"""Scores of predictions in a taxonomy."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from structmargin.errors import InputError

from .labels import is_blank, plain_labels
from .naming import Hierarchy
from .separators import find_separator


class TaxonomyScores(NamedTuple):
    """Means over examples. Precision, recall and F1 are hierarchical: they pool the nodes on the labels' paths."""

    accuracy: float
    tree_loss: float
    distance: float
    level_accuracy: tuple[float, ...]
    precision: float
    recall: float
    f1: float


def taxonomy_scores(
    y_true: object, y_pred: object, *, taxonomy: object = None, separator: str | None = None
) -> TaxonomyScores:
    """Compare labels given in any form that `TaxonomySVM` takes. A blank prediction stands for the root.

    Without `taxonomy`, the tree is that of the paths given, so heights count only the classes that occur.
    `level_accuracy[k]` is, among examples whose truth reaches level k + 1, the share whose prediction passes through
    the same node there (in a lattice, through one of the same). The root is counted in no score but the losses.
    """
    true, predicted = plain_labels(y_true), plain_labels(y_pred)
    found = find_separator([*true, *predicted]) if separator is None and taxonomy is None else ""
    return scores_in(Hierarchy.build(taxonomy, [], separator, found), true, predicted)


def tree_loss(y_true: object, y_pred: object, *, taxonomy: object = None, separator: str | None = None) -> float:
    """The mean height of the lowest common ancestor of truth and prediction, counting 0 where they are equal."""
    return taxonomy_scores(y_true, y_pred, taxonomy=taxonomy, separator=separator).tree_loss


def scores_in(
    hierarchy: Hierarchy, y_true: object, y_pred: object, sample_weight: ArrayLike | None = None
) -> TaxonomyScores:
    """The scores within a hierarchy, which grows by unseen paths unless it was declared."""
    hierarchy, pairs = count_pairs(hierarchy, y_true, y_pred, sample_weight)
    taxonomy, level = hierarchy.taxonomy, hierarchy.level
    sums = np.zeros(6)
    reached, right = np.zeros((2, int(level.max()) + 1))
    for (a, b), weight in pairs.items():
        true, predicted = ({node for node in taxonomy.lineage(end) if level[node]} for end in (a, b))
        losses = taxonomy.tree_loss(a, b), taxonomy.distance(a, b)
        sums += weight * np.array([a == b, *losses, len(true & predicted), len(predicted), len(true)])
        reached[np.unique(level[list(true)])] += weight
        right[np.unique(level[list(true & predicted)])] += weight
    accuracy, tree, distance, shared, n_predicted, n_true = (sums / sum(pairs.values())).tolist()
    levels = tuple((right[reached > 0] / reached[reached > 0]).tolist())
    if not shared:
        return TaxonomyScores(accuracy, tree, distance, levels, 0.0, 0.0, 0.0)
    f1 = 2 * shared / (n_predicted + n_true)
    return TaxonomyScores(accuracy, tree, distance, levels, shared / n_predicted, shared / n_true, f1)


def count_pairs(
    hierarchy: Hierarchy, y_true: object, y_pred: object, sample_weight: ArrayLike | None = None
) -> tuple[Hierarchy, dict[tuple[int, int], float]]:
    """The hierarchy with all the labels in it, and the weight of each (true, predicted) pair of its nodes."""
    true, predicted = plain_labels(y_true), plain_labels(y_pred)
    if len(true) != len(predicted) or not true:
        raise InputError(f"scoring needs one prediction for each label: there are {len(predicted)} for {len(true)}")
    weights = np.ones(len(true)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weights.shape != (len(true),) or not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError("sample_weight needs a finite number, at least 0, for each label, and not all may be 0")
    hierarchy = hierarchy.including(true).including(label for label in predicted if not is_blank(label))
    nodes = zip(hierarchy.encode(true).tolist(), hierarchy.encode(predicted, blank_is_root=True).tolist(), strict=True)
    pairs: dict[tuple[int, int], float] = defaultdict(float)
    for pair, weight in zip(nodes, weights.tolist(), strict=True):
        pairs[pair] += weight
    return hierarchy, dict(pairs)
