"""Guesses at unknown labels from the known ones nearby, by label spreading (Zhou et al. 2004)."""

import numpy as np
from scipy import sparse

from structmargin.base.partial_labels import Observed

_STEPS, _KEPT = 30, 0.9  # the share of a label's mass that is passed on in each step
_LEAST_SKILL = 0.3  # of the way from chance to no mistake, in the mean recall of the labels


def guess_labels(ends: np.ndarray, observed: Observed) -> tuple[np.ndarray, np.ndarray]:
    """An allowed label for each node, and from 0 to 1 by how much it leads the next.

    The lead is 0 for a node that no known label reaches. It is 0 everywhere unless neighbours tend to agree, which is
    tested by guessing each half of the known labels from the other.
    """
    known, allowed = observed.known, observed.choices[observed.rows]
    n_nodes, n_labels = allowed.shape
    both = np.vstack([ends, ends[:, ::-1]]).T
    scale = np.bincount(both[0], minlength=n_nodes).clip(1) ** -0.5
    step = sparse.csr_array((_KEPT * scale[both].prod(axis=0), tuple(both)), shape=(n_nodes, n_nodes))
    seeds = np.flatnonzero(known >= 0)
    seeds = np.random.default_rng(0).permutation(seeds)
    masses, n_right, n_tried = np.zeros((n_nodes, n_labels)), np.zeros(n_labels), np.zeros(n_labels)
    for given, hidden in ((seeds[::2], seeds[1::2]), (seeds[1::2], seeds[::2])):
        spread = np.zeros((n_nodes, n_labels))
        for _ in range(_STEPS):
            spread = step @ spread
            spread[given, known[given]] += 1
        masses += spread
        reached = hidden[spread[hidden].any(axis=1)]
        n_right += np.bincount(known[reached], spread[reached].argmax(axis=1) == known[reached], n_labels)
        n_tried += np.bincount(known[reached], minlength=n_labels)
    recalls = n_right[n_tried > 0] / n_tried[n_tried > 0]
    if len(recalls) > 1 and recalls.sum() - 1 < _LEAST_SKILL * (len(recalls) - 1):
        masses[:] = 0
    labels, masses = np.where(allowed, masses, -1).argmax(axis=1).astype(np.int32), masses * allowed
    second, first = np.partition(masses, -2, axis=1)[:, -2:].T
    return labels, (first - second) / masses.sum(axis=1).clip(np.finfo(float).tiny)
