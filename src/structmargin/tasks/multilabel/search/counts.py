"""What the exact searches share.

Every loss of a set depends only on its counts of true labels (hits) and of false ones (extras), and so does its size.
Among the sets with the same two counts, the one with the highest score is the most violated, in every formulation. So
a search fills a table with the highest score for each pair of counts, `pick` chooses cells of it, and the search
recovers their sets.
"""

import math
from typing import NamedTuple

import numpy as np

from structmargin.native.jit import force_inline, subroutine

HAMMING, F1, ZERO_ONE = range(3)
NO_LOSS = 3  # for prediction, where the truth is empty and the highest score wins


class Goal(NamedTuple):
    """The least and the greatest size of a set, and the violation that a search maximises."""

    fewest: int
    most: int
    loss: int = NO_LOSS
    miss_cost: float = 1.0  # in the Hamming loss, of a true label that a set lacks. A false label costs 1.
    scales_slack: bool = False
    is_quadratic: bool = False

    @property
    def is_additive(self) -> bool:
        """Whether the violation is a sum over labels and pairs."""
        return self.loss in (HAMMING, NO_LOSS) and not self.scales_slack and not self.is_quadratic

    def losses(self, n_true: np.ndarray, hits: np.ndarray, extras: np.ndarray) -> np.ndarray:
        wrong = self.miss_cost * (n_true - hits) + extras
        if self.loss == F1:
            return wrong / np.maximum(n_true + hits + extras, 1)
        return np.sign(wrong) if self.loss == ZERO_ONE else wrong


class Found(NamedTuple):
    """Some sets for each row, the most violated first. A place whose `value` is −inf holds none."""

    sets: np.ndarray  # bool (rows, places, labels)
    value: np.ndarray  # (rows, places): the violation, or in prediction the score
    margin: np.ndarray  # (rows, places): the truth's score less the set's

    @classmethod
    def blank(cls, n_rows: int, n_places: int, n_labels: int) -> "Found":
        shape = n_rows, n_places
        return cls(np.zeros((*shape, n_labels), np.bool_), np.full(shape, -np.inf), np.zeros(shape))


@force_inline
def _violation(goal: Goal, n_true: int, hits: int, extras: int, margin: float) -> float:
    if goal.loss == NO_LOSS:
        return -margin
    loss = goal.miss_cost * (n_true - hits) + extras
    if loss == 0:
        return 0.0
    if goal.loss == F1:
        loss /= n_true + hits + extras
    elif goal.loss == ZERO_ONE:
        loss = 1.0
    if goal.is_quadratic:
        loss = math.sqrt(loss)
    return loss * (1 - margin) if goal.scales_slack else loss - margin


@subroutine
def pick(
    table: np.ndarray,
    n_true: int,
    width: int,
    truth_score: float,
    goal: Goal,
    found: Found,
    row: int,
    cells: np.ndarray,
) -> int:
    """Write the most violated cells to `cells`, and their values and margins to a row of `found`. Returns how many.

    `table[hits * width + extras]` is the highest score of a set with those counts, or −inf.
    """
    count, threshold = 0, -np.inf if goal.loss == NO_LOSS else 0.0
    for hits in range(n_true + 1):
        for extras in range(max(goal.fewest - hits, 0), min(goal.most - hits + 1, width)):
            margin = truth_score - table[hits * width + extras]
            value = _violation(goal, n_true, hits, extras, margin)
            if value > threshold:
                at = min(count, len(cells) - 1)
                count = at + 1
                while at > 0 and found.value[row, at - 1] < value:
                    found.value[row, at], found.margin[row, at] = found.value[row, at - 1], found.margin[row, at - 1]
                    cells[at] = cells[at - 1]
                    at -= 1
                found.value[row, at], found.margin[row, at], cells[at] = value, margin, hits * width + extras
                if count == len(cells):
                    threshold = found.value[row, count - 1]
    return count
