"""The search for pairs that form no cycle: dynamic programming over each subtree's counts of true and false labels.

A label's table holds the highest score of its subtree for each state of the label and each pair of counts. Tables are
merged from the leaves up, and a last node that is never chosen joins the roots of all trees.
"""

from typing import NamedTuple

import numpy as np

from structmargin import limits
from structmargin.native.jit import force_inline, no_alloc_kernel, subroutine

from .counts import NO_LOSS, Found, Goal, pick


class Forest(NamedTuple):
    order: np.ndarray  # the labels, each before its parent
    parents: np.ndarray  # of each label; a root's is the number of labels
    pairs: np.ndarray  # the number of the pair that joins each label to its parent; −1 for a root


def as_forest(n_labels: int, pairs: np.ndarray) -> Forest | None:
    """None if the pairs form a cycle."""
    if len(pairs) >= n_labels:
        return None
    neighbours: list[list[tuple[int, int]]] = [[] for _ in range(n_labels)]
    for number, (first, second) in enumerate(pairs.tolist()):
        neighbours[first].append((second, number))
        neighbours[second].append((first, number))
    order, parents, joining = list[int](), np.full(n_labels, -1), np.full(n_labels, -1)
    for root in range(n_labels):
        if parents[root] < 0:
            parents[root], tree = n_labels, [root]
            for label in tree:
                for other, number in neighbours[label]:
                    if parents[other] < 0:
                        parents[other], joining[other] = label, number
                        tree.append(other)
            order += tree
    return Forest(np.array(order[::-1]), parents, joining) if np.count_nonzero(joining >= 0) == len(pairs) else None


def search_forest(
    scores: np.ndarray, truth: np.ndarray, forest: Forest, weights: np.ndarray, goal: Goal, n_places: int
) -> Found:
    n_labels, to_parent = scores.shape[1], np.append(weights, 0.0)[forest.pairs]
    with_parent = np.pad(truth, ((0, 0), (0, 1)))[:, forest.parents]
    truth_scores = ((scores + with_parent * to_parent) * truth).sum(axis=1)
    caps = _most_extras(scores, truth, truth_scores, forest, to_parent, goal)
    size = 2 * (2 * n_labels + 1) * int(((truth.sum(axis=1) + 1) * (caps + 1)).max(initial=1))
    limits.SEARCH_BYTES.check(8 * size, f"a tree of {n_labels:,} labels")
    found, integers = Found.blank(len(scores), n_places, n_labels), np.empty((8, 2 * n_labels + 2), np.int64)
    arguments = scores, truth, truth_scores, caps, forest.order, forest.parents, to_parent
    _search(*arguments, goal, found, np.empty(size), integers, np.empty(n_places, np.int64))
    return found


def _most_extras(
    scores: np.ndarray, truth: np.ndarray, truth_scores: np.ndarray, forest: Forest, to_parent: np.ndarray, goal: Goal
) -> np.ndarray:
    """For each row, a number of false labels that the most violated set does not exceed."""
    bonus = np.maximum(to_parent, 0.0)
    if goal.scales_slack:  # No set with a margin of 1 is violated.
        gains = scores + bonus
        of_false = -np.sort(np.where(truth, np.inf, -gains), axis=1)
        totals = np.cumsum(of_false, axis=1) + (np.maximum(gains, 0.0) * truth).sum(axis=1, keepdims=True)
        is_useful = (of_false > 0) | (totals > truth_scores[:, None] - 1)
    else:  # A false label adds at most 1 to the loss.
        gains = scores + bonus + np.bincount(forest.parents, bonus, len(bonus) + 1)[:-1]
        is_useful = (gains > (0 if goal.loss == NO_LOSS else -1)) & ~truth
    return np.clip(is_useful.sum(axis=1), goal.fewest, goal.most)


# The rows of `integers`. The first four describe tables: a leaf table for each node, and then one for each merge.
_START, _HEIGHT, _WIDTH, _BEFORE = range(4)  # `_BEFORE` is the parent's table that a merge started from.
_TABLE, _STATE, _HITS, _EXTRAS = range(4, 8)  # Each node's newest table, and its cell on the way back.


@force_inline
def _at(integers: np.ndarray, table: int, state: int, hits: int, extras: int) -> int:
    return integers[_START, table] + (state * integers[_HEIGHT, table] + hits) * integers[_WIDTH, table] + extras


@force_inline
def _add_table(pool: np.ndarray, integers: np.ndarray, table: int, height: int, width: int) -> None:
    integers[_HEIGHT, table], integers[_WIDTH, table] = height, width
    integers[_START, table + 1] = integers[_START, table] + 2 * height * width
    for at in range(integers[_START, table], integers[_START, table + 1]):
        pool[at] = -np.inf


@subroutine
def _merge(pool: np.ndarray, integers: np.ndarray, own: int, child: int, merged: int, weight: float, cap: int) -> None:
    height, width = integers[_HEIGHT, own], integers[_WIDTH, own]
    new_width = min(width + integers[_WIDTH, child] - 1, cap + 1)
    _add_table(pool, integers, merged, height + integers[_HEIGHT, child] - 1, new_width)
    for state in range(2):
        for hits in range(integers[_HEIGHT, child]):
            for extras in range(integers[_WIDTH, child]):
                without = pool[_at(integers, child, 0, hits, extras)]
                best = max(without, pool[_at(integers, child, 1, hits, extras)] + state * weight)
                for own_hits in range(height):
                    source = np.uint64(_at(integers, own, state, own_hits, 0))
                    target = np.uint64(_at(integers, merged, state, own_hits + hits, extras))
                    for step in range(np.uint64(min(width, new_width - extras))):
                        pool[target + step] = max(pool[target + step], pool[source + step] + best)


@subroutine
def _split(pool: np.ndarray, integers: np.ndarray, own: int, label: int, parent: int, weight: float) -> None:
    """Undo a merge: give the label the cell of its table that led to the parent's, and leave the parent the rest."""
    child, state, best = integers[_TABLE, label], integers[_STATE, parent], -np.inf
    all_hits, all_extras = integers[_HITS, parent], integers[_EXTRAS, parent]
    for chosen in range(2):
        for hits in range(max(all_hits - integers[_HEIGHT, own] + 1, 0), min(integers[_HEIGHT, child], all_hits + 1)):
            first = max(all_extras - integers[_WIDTH, own] + 1, 0)
            for extras in range(first, min(integers[_WIDTH, child], all_extras + 1)):
                score = pool[_at(integers, child, chosen, hits, extras)] + chosen * state * weight
                score += pool[_at(integers, own, state, all_hits - hits, all_extras - extras)]
                if score > best:
                    best = score
                    integers[_STATE, label], integers[_HITS, label], integers[_EXTRAS, label] = chosen, hits, extras
    integers[_HITS, parent] -= integers[_HITS, label]
    integers[_EXTRAS, parent] -= integers[_EXTRAS, label]


@no_alloc_kernel
def _search(
    scores: np.ndarray,
    truth: np.ndarray,
    truth_scores: np.ndarray,
    caps: np.ndarray,
    order: np.ndarray,
    parents: np.ndarray,
    to_parent: np.ndarray,
    goal: Goal,
    found: Found,
    pool: np.ndarray,
    integers: np.ndarray,
    cells: np.ndarray,
) -> None:
    top = scores.shape[1]  # the node above the roots
    for i in range(len(scores)):
        integers[_START, 0] = 0
        for node in range(top + 1):
            hits = int(node < top and truth[i, node])
            extras = int(node < top and not hits and caps[i] > 0)
            _add_table(pool, integers, node, hits + 1, extras + 1)
            integers[_TABLE, node], pool[integers[_START, node]] = node, 0.0
            if hits + extras:
                pool[_at(integers, node, 1, hits, extras)] = scores[i, node]
        for step in range(top):
            label, merged = order[step], top + 1 + step
            own = integers[_BEFORE, merged] = integers[_TABLE, parents[label]]
            _merge(pool, integers, own, integers[_TABLE, label], merged, to_parent[label], caps[i])
            integers[_TABLE, parents[label]] = merged
        table, n_true, width = (
            pool[integers[_START, 2 * top] :],
            integers[_HEIGHT, 2 * top] - 1,
            integers[_WIDTH, 2 * top],
        )
        for place in range(pick(table, n_true, width, truth_scores[i], goal, found, i, cells)):
            integers[_STATE, top], integers[_HITS, top] = 0, cells[place] // width
            integers[_EXTRAS, top] = cells[place] % width
            for step in range(top - 1, -1, -1):
                label = order[step]
                _split(pool, integers, integers[_BEFORE, top + 1 + step], label, parents[label], to_parent[label])
                found.sets[i, place, label] = integers[_STATE, label]
