"""The best multiple of the weights, by the stored constraints.

Near a hard margin, weights that fall short of every margin by a thousandth pay C times that for each example, while
weights that are a thousandth longer pay next to nothing. Coordinate steps close that last distance very slowly.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..objective import Objective
from ..scoring.space import Space

_GOLDEN = (math.sqrt(5) - 1) / 2
_STEPS = 55  # of the golden-section search, which narrow the scale down to ten digits
_LONGEST = 4.0  # The search tries scales from 0 to this. The stored constraints say little about longer weights.


class Margins(NamedTuple):
    """The stored constraints at the weights w. At t·w, each is violated by `offsets − t·margins`."""

    offsets: np.ndarray
    margins: np.ndarray
    counts: np.ndarray  # The number of constraints of each example that has any.
    sample_weights: np.ndarray  # Of the same examples.

    @classmethod
    def join(cls, parts: Sequence["Margins"]) -> "Margins":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def best_scale(objective: Objective, space: Space, w: np.ndarray, stored: Margins) -> tuple[float, float, float]:
    """The t that gives t·w the lowest primal over the stored constraints, that primal, and the one at t = 1."""
    if not len(stored.counts):
        return 1.0, math.inf, math.inf
    starts = np.cumsum(stored.counts) - stored.counts
    of_blocks, plain = space.block_norm(w), space.with_prior(w)
    # ‖t·plain − w₀‖² is expanded around t = 1, where a large prior does not cancel.
    change = plain - space.prior
    at_one, slope, curvature = float(change @ change), 2 * float(change @ plain), float(plain @ plain)

    def primal(t: float) -> float:
        """A convex function of t."""
        slacks = np.maximum(np.maximum.reduceat(stored.offsets - t * stored.margins, starts), 0.0)
        squares = t * t * of_blocks + at_one + (t - 1) * (slope + (t - 1) * curvature)
        return squares / 2 + objective.primal_penalty(slacks, stored.sample_weights)

    # `best` is the best point so far. It cuts the interval from `near` to `far` in the golden ratio.
    near, far, best = 0.0, _LONGEST, (1 - _GOLDEN) * _LONGEST
    lowest = primal(best)
    for _ in range(_STEPS):
        trial = near + _GOLDEN * (far - near)
        if (value := primal(trial)) < lowest:
            near, best, lowest = best, trial, value
        else:
            near, far = trial, near
    return best, lowest, primal(1.0)
