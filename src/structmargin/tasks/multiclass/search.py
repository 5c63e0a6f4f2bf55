"""The most violated classes, found by trying every class."""

import numpy as np

from structmargin.native.jit import no_alloc_kernel


@no_alloc_kernel
def _most_violated(
    scores: np.ndarray,
    truth: np.ndarray,
    scales: np.ndarray,
    offsets: np.ndarray,
    most: int,
    violations: np.ndarray,
    owners: np.ndarray,
    classes: np.ndarray,
    margins: np.ndarray,
) -> int:
    """Append each row's violated classes to the buffers, sorted by falling violation. Returns their total number."""
    count = 0
    for i in range(len(scores)):
        row, true, first, threshold = scores[i], truth[i], count, 0.0
        for k in range(len(row)):
            margin = row[true] - row[k]
            violation = offsets[true, k] - scales[true, k] * margin if len(scales) else 1.0 - margin
            if violation > threshold and k != true:  # insert it into this row's sorted list
                at = min(count, first + most - 1)
                count = at + 1
                while at > first and violations[at - 1] < violation:
                    violations[at], classes[at], margins[at] = violations[at - 1], classes[at - 1], margins[at - 1]
                    at -= 1
                violations[at], classes[at], margins[at], owners[count - 1] = violation, k, margin, i
                threshold = violations[count - 1] if count == first + most else 0.0
    return count


def most_violated(
    scores: np.ndarray, truth: np.ndarray, scales: np.ndarray, offsets: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row of scores, up to `most` violated classes, the worst first, as (row numbers, classes, margins).

    The violation of class k is `offsets[truth, k] − scales[truth, k] · margin`; empty tables mean 0/1 loss.
    """
    capacity = most * len(scores)
    owners, classes, margins = np.empty(capacity, np.int64), np.empty(capacity, np.int32), np.empty(capacity)
    count = _most_violated(scores, truth, scales, offsets, most, np.empty(capacity), owners, classes, margins)
    return owners[:count], classes[:count], margins[:count]
