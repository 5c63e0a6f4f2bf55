"""The search without pairs. The best set with given counts takes the highest-scoring true and false labels."""

import numpy as np

from structmargin.native.jit import no_alloc_kernel

from .counts import NO_LOSS, Found, Goal, pick


def search_sorted(scores: np.ndarray, truth: np.ndarray, goal: Goal, n_places: int) -> Found:
    n_labels, most_true = scores.shape[1], int(truth.sum(axis=1).max(initial=0))
    order = np.argsort(-scores, axis=1, kind="stable" if goal.loss == NO_LOSS else None)
    found, table = Found.blank(len(scores), n_places, n_labels), np.empty((most_true + 1) * (n_labels + 1))
    _search(scores, order, truth, goal, found, table, np.empty((2, n_labels), np.int64), np.empty(n_places, np.int64))
    return found


@no_alloc_kernel
def _search(
    scores: np.ndarray,
    order: np.ndarray,
    truth: np.ndarray,
    goal: Goal,
    found: Found,
    table: np.ndarray,
    ranked: np.ndarray,
    cells: np.ndarray,
) -> None:
    """`ranked` takes a row's true labels and its false ones, each by falling score."""
    for i in range(len(scores)):
        n_true, truth_score, best_of_true = 0, 0.0, 0.0
        for label in order[i]:
            if truth[i, label]:
                ranked[0, n_true] = label
                n_true += 1
                truth_score += scores[i, label]
                best_of_true += max(scores[i, label], 0.0)
        width, table[0] = 1, 0.0
        for label in order[i]:
            if truth[i, label]:
                continue
            score, total = scores[i, label], table[width - 1] + scores[i, label]
            is_useless = score <= -1  # A false label adds at most 1 to the loss.
            if goal.scales_slack:  # No set with a margin of 1 is violated.
                is_useless = score <= 0 and truth_score - best_of_true - total >= 1
            if width > goal.most or (is_useless and width > goal.fewest):
                break
            ranked[1, width - 1], table[width] = label, total
            width += 1
        for hits in range(n_true):
            for extras in range(width):
                table[(hits + 1) * width + extras] = table[hits * width + extras] + scores[i, ranked[0, hits]]
        for place in range(pick(table, n_true, width, truth_score, goal, found, i, cells)):
            for rank in range(cells[place] // width):
                found.sets[i, place, ranked[0, rank]] = True
            for rank in range(cells[place] % width):
                found.sets[i, place, ranked[1, rank]] = True
