"""How much each label's presence or absence is worth to a set."""

import numpy as np

from structmargin.native.jit import no_alloc_kernel


def gains(scores: np.ndarray, sets: np.ndarray, pairs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row and label, the score of the row's set with that label, less its score without it."""
    result = scores.copy()
    _add_pairs(result, sets, pairs, weights)
    return result


@no_alloc_kernel
def _add_pairs(gains: np.ndarray, sets: np.ndarray, pairs: np.ndarray, weights: np.ndarray) -> None:
    for i in range(len(gains)):
        for p in range(len(pairs)):
            if sets[i, pairs[p, 0]]:
                gains[i, pairs[p, 1]] += weights[p]
            if sets[i, pairs[p, 1]]:
                gains[i, pairs[p, 0]] += weights[p]


def label_margins(
    scores: np.ndarray, sets: np.ndarray, pairs: np.ndarray, weights: np.ndarray, fewest: int, most: int
) -> np.ndarray:
    """For each row and label, the best score with that label less the best without it.

    The sets compared are the row's own, and those of an allowed size that add, drop or exchange one label. Without
    pairs, no other set is better.
    """
    margins = np.empty_like(scores)
    _margins(gains(scores, sets, pairs, weights), sets, pairs, weights, fewest, most, np.zeros(sets.shape[1]), margins)
    return margins


@no_alloc_kernel
def _margins(
    gains: np.ndarray,
    sets: np.ndarray,
    pairs: np.ndarray,
    weights: np.ndarray,
    fewest: int,
    most: int,
    links: np.ndarray,
    margins: np.ndarray,
) -> None:
    n_labels = gains.shape[1]
    for i in range(len(gains)):
        size = 0
        for label in range(n_labels):
            size += sets[i, label]
        for label in range(n_labels):
            if sets[i, label]:
                margins[i, label] = gains[i, label] if size > fewest else np.inf
            else:
                margins[i, label] = gains[i, label] if size < most else -np.inf
        for label in range(n_labels):
            if not sets[i, label]:
                continue
            for p in range(len(pairs)):
                if pairs[p, 0] == label or pairs[p, 1] == label:
                    links[pairs[p, 0] + pairs[p, 1] - label] = weights[p]
            for other in range(n_labels):
                if not sets[i, other]:
                    lost = gains[i, label] - gains[i, other] + links[other]  # by taking the other in its place
                    margins[i, label] = min(margins[i, label], lost)
                    margins[i, other] = max(margins[i, other], -lost)
                links[other] = 0.0
