"""A tagging's score minus the truth's, as a list of the scores in which they differ. `torch.Chain` sums those."""

import numpy as np

from structmargin.native.jit import inline, kernel


@inline
def _add_pair(examples: np.ndarray, places: np.ndarray, at: int, example: int, added: int, subtracted: int) -> int:
    examples[at] = examples[at + 1] = example
    places[at], places[at + 1] = added, subtracted
    return at + 2


@kernel
def gain_terms(
    starts: np.ndarray, rows: np.ndarray, truth: np.ndarray, paths: np.ndarray, chosen: np.ndarray, k: int, links: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sequence, the place and the sign of each term, for the sequences that are marked in `chosen`.

    The scores lie in one vector. Token t's start at place `rows[t]`·K. The transitions' start at place `links`, in the
    layout of `split_links`.
    """
    room, at = 4 * len(truth) + 2 * len(chosen), 0
    examples, places = np.empty(room, np.int64), np.empty(room, np.int64)
    for n in range(len(chosen)):
        if not chosen[n] or starts[n] == starts[n + 1]:
            continue
        before = true_before = k  # Row K of the transitions is for the first label, and row K + 1 for the last.
        for t in range(starts[n], starts[n + 1]):
            label, true = int(paths[t]), int(truth[t])
            if label != true:
                at = _add_pair(examples, places, at, n, rows[t] * k + label, rows[t] * k + true)
            if label != true or before != true_before:
                at = _add_pair(examples, places, at, n, links + before * k + label, links + true_before * k + true)
            before, true_before = label, true
        if before != true_before:
            at = _add_pair(examples, places, at, n, links + (k + 1) * k + before, links + (k + 1) * k + true_before)
    signs = np.empty(at)
    for term in range(at):
        signs[term] = 1.0 - 2.0 * (term & 1)
    return examples[:at], places[:at], signs
