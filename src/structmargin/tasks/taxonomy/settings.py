"""The parameters `node_weights` and `loss`, checked and laid out by node."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from structmargin.base.labels import Labels
from structmargin.errors import InputError
from structmargin.parameters import require_flag

from .hierarchy import ROOT, AttributeMap, Costs
from .labels import plain_label
from .naming import Hierarchy

LOSSES = ("tree", "distance", "zero_one")


def is_auto(node_weights: object) -> bool:
    return isinstance(node_weights, str) and node_weights == "auto"


def attribute_map(hierarchy: Hierarchy, node_weights: Any, share: object) -> AttributeMap:
    """With "auto", these are the plain weights, which training then replaces."""
    require_flag("share_weights", share)
    scale = np.ones(len(hierarchy.taxonomy))
    if isinstance(node_weights, Mapping):
        for label, weight in node_weights.items():
            scale[_node(hierarchy, label, "node_weights")] = _nonnegative(weight, f"node_weights[{label!r}]")
    elif isinstance(node_weights, list | tuple) or np.ndim(node_weights) == 1:
        if len(node_weights) != (n_levels := hierarchy.level.max()):
            raise InputError(f"node_weights has {len(node_weights)} values, but the taxonomy has {n_levels} levels")
        by_level = [_nonnegative(weight, f"node_weights[{level}]") for level, weight in enumerate(node_weights)]
        scale = np.array([1.0, *by_level])[hierarchy.level]
    elif node_weights is not None and not is_auto(node_weights):
        forms = "be 'auto' or None, map nodes to numbers, or list a number for each level"
        raise InputError(f"node_weights must {forms}: {node_weights!r}")
    scale[ROOT] = 0.0
    return AttributeMap(hierarchy.taxonomy, scale, bool(share))


def pair_costs(hierarchy: Hierarchy, classes: np.ndarray, loss: Any) -> Costs:
    """The costs other than 1 in a `loss` that is a mapping or a matrix. A loss given by name has none."""
    if isinstance(loss, str):
        if loss not in LOSSES:
            raise InputError(f"loss must be 'tree', 'distance', 'zero_one', a mapping or a matrix, not {loss!r}")
        loss = {}
    if isinstance(loss, Mapping):
        stated = dict(_stated_cost(hierarchy, pair, cost) for pair, cost in loss.items())
        true, predicted = np.array(list(stated), np.int32).reshape(-1, 2).T
        costs = np.array(list(stated.values()), np.float64)
    else:
        matrix = Labels(np.array([hierarchy.name(node) for node in classes], object)).cost_matrix(loss)
        rows, columns = np.nonzero(matrix != 1)
        true, predicted, costs = classes[rows], classes[columns], matrix[rows, columns]
    order = np.lexsort((predicted, true))
    start = np.searchsorted(true[order], np.arange(len(hierarchy.taxonomy) + 1)).astype(np.int64)
    return Costs(start, predicted[order], costs[order])


def _stated_cost(hierarchy: Hierarchy, pair: object, cost: object) -> tuple[tuple[int, int], float]:
    if not isinstance(pair, tuple) or len(pair) != 2:
        raise InputError(f"costs map (true, predicted) to a number, not {pair!r} to {cost!r}")
    place = f"the cost for {pair!r}"
    true, predicted = (_node(hierarchy, label, place) for label in pair)
    if true == predicted and cost != 0:
        raise InputError(f"{place} is {cost}; it must be 0")
    return (true, predicted), _nonnegative(cost, place)


def _node(hierarchy: Hierarchy, label: object, place: str) -> int:
    try:
        return hierarchy.node(plain_label(label))
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _nonnegative(value: object, place: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{place} must be a finite number of at least 0, not {value!r}")
    return float(value)
