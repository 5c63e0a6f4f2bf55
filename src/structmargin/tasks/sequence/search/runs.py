"""A tagging's runs of errors: its maximal stretches of wrong labels.

The truth with just one of these runs substituted is a legal tagging too. Correct tokens separate the runs, so their
losses and their gains in score add up. One decode therefore yields many taggings whose violations are known.
"""

from typing import NamedTuple

import numpy as np

from structmargin.native.jit import no_alloc_kernel

from .chain import Costs, Lattice


class Runs(NamedTuple):
    """Runs over tokens start:end, in order. Each has the loss and the gain over the truth's score that it adds."""

    sequence: np.ndarray
    start: np.ndarray
    end: np.ndarray
    loss: np.ndarray
    gain: np.ndarray


def error_runs(lattice: Lattice, paths: np.ndarray, truth: np.ndarray, costs: Costs, chosen: np.ndarray) -> Runs:
    """The runs of errors in the chosen sequences' paths."""
    runs = Runs(*np.empty((3, len(paths)), np.int64), *np.empty((2, len(paths))))
    count = _find(lattice.starts, lattice.unary, lattice.pairs, paths, truth, *costs, chosen, *runs)
    return Runs(*(column[:count] for column in runs))


@no_alloc_kernel
def _find(
    starts: np.ndarray,
    unary: np.ndarray,
    pairs: np.ndarray,
    paths: np.ndarray,
    truth: np.ndarray,
    costs: np.ndarray,
    cost_rows: np.ndarray,
    chosen: np.ndarray,
    sequence: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    loss: np.ndarray,
    gain: np.ndarray,
) -> int:
    run = -1
    for c in range(len(chosen)):
        lo, hi = starts[chosen[c]], starts[chosen[c] + 1]
        for t in range(lo, hi):
            wrong, after_wrong = paths[t] != truth[t], t > lo and paths[t - 1] != truth[t - 1]
            if wrong and not after_wrong:
                run += 1
                sequence[run], start[run], loss[run], gain[run] = chosen[c], t, 0.0, 0.0
            if wrong:
                end[run] = t + 1
                loss[run] += costs[cost_rows[t], paths[t]]
                gain[run] += unary[t, paths[t]] - unary[t, truth[t]]
            if t > lo and (wrong or after_wrong):
                layer = t if len(pairs) > 1 else 0
                gain[run] += pairs[layer, paths[t - 1], paths[t]] - pairs[layer, truth[t - 1], truth[t]]
    return run + 1
