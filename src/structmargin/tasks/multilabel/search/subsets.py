"""The search for any pairs among few labels, which scores every set. A set is numbered by a bit for each label."""

import numpy as np

from structmargin.native.jit import no_alloc_kernel

from .counts import Found, Goal, pick

# A set's score and cell are sums of two parts, for so many labels and for the rest, whose tables stay in cache.
_LOW_BITS = 8


def pair_scores(n_labels: int, pairs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What the pairs add to the score of each set. A pair's first label is the lower one."""
    matrix, totals = np.zeros((n_labels, n_labels)), np.zeros(2**n_labels)
    matrix[pairs[:, 1], pairs[:, 0]] = weights
    _add_pairs(matrix, totals)
    return totals


@no_alloc_kernel
def _add_pairs(matrix: np.ndarray, totals: np.ndarray) -> None:
    for label in range(len(matrix)):
        first = 1 << label
        for other in range(label):
            for rest in range(1 << other):
                totals[first + (1 << other) + rest] = totals[first + rest] + matrix[label, other]
        for rest in range(first):
            totals[first + rest] += totals[rest]


def search_subsets(scores: np.ndarray, truth: np.ndarray, of_pairs: np.ndarray, goal: Goal, n_places: int) -> Found:
    """`of_pairs` is from `pair_scores`."""
    n_labels = scores.shape[1]
    found, n_cells = Found.blank(len(scores), n_places, n_labels), (n_labels + 1) ** 2
    parts = 2, 2 ** max(_LOW_BITS, n_labels - _LOW_BITS)
    scratch = np.zeros(parts), np.zeros(parts, np.uint32), np.empty(n_cells), np.zeros(n_cells, np.int64)
    _search(scores, truth, of_pairs, goal, found, *scratch, np.empty(n_places, np.int64))
    return found


@no_alloc_kernel
def _search(
    scores: np.ndarray,
    truth: np.ndarray,
    of_pairs: np.ndarray,
    goal: Goal,
    found: Found,
    part_scores: np.ndarray,
    part_cells: np.ndarray,
    table: np.ndarray,
    best_sets: np.ndarray,
    cells: np.ndarray,
) -> None:
    n_labels = scores.shape[1]
    width, n_low = n_labels + 1, min(n_labels, _LOW_BITS)
    for i in range(len(scores)):
        n_true, true_set, truth_score = 0, 0, 0.0
        for label in range(n_labels):
            part, first = (0, 1 << label) if label < n_low else (1, 1 << (label - n_low))
            for rest in range(first):
                part_scores[part, first + rest] = part_scores[part, rest] + scores[i, label]
                part_cells[part, first + rest] = part_cells[part, rest] + (width if truth[i, label] else 1)
            if truth[i, label]:
                n_true, true_set, truth_score = n_true + 1, true_set + (1 << label), truth_score + scores[i, label]
        for cell in range(len(table)):
            table[cell] = -np.inf
        for high in range(1 << (n_labels - n_low)):
            high_score, high_cell, start = part_scores[1, high], part_cells[1, high], high << n_low
            for low in range(1 << n_low):
                score, at = (
                    high_score + part_scores[0, low] + of_pairs[np.uint64(start + low)],
                    high_cell + part_cells[0, low],
                )
                if score > table[at]:
                    table[at], best_sets[at] = score, start + low
        for place in range(pick(table, n_true, width, truth_score + of_pairs[true_set], goal, found, i, cells)):
            for label in range(n_labels):
                found.sets[i, place, label] = (best_sets[cells[place]] >> label) & 1
