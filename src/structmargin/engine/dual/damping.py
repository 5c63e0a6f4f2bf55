"""The schedule of the proximal term: how strongly each feature is damped (see `Iterate`)."""

import math
from typing import Protocol

import numpy as np

from structmargin.engine.scoring.space import Space

# The factor's limits and first value were chosen by trial. They affect the speed, and the safeguard the convergence.
_LEAST_FACTOR, _FIRST_FACTOR, _MOST_FACTOR = 0.05, 3.0, 50.0
_MOST_DAMPING = 1e5  # Recovering v from w multiplies rounding errors by the damping.
# Curvatures change fastest early on, and each new damping costs all Gram matrices, so these passes are far apart.
_REVIEWS = (1, 3, 10, 30, 100)
# The proximal gap divided by the examples' gaps. Between the outer values, a correction would not repay its cost.
_LEAST_BALANCE, _BEST_BALANCE, _MOST_BALANCE = 0.01, 0.15, 1.0
_RESPONSE = 0.35  # The balance grows about as the cube of the factor, so it is corrected by about the cube root.
_MOST_CUT, _MOST_RISE = 0.25, 2.0  # of the factor in one pass, since one pass's balance is noisy
_PATIENCE = 4  # passes that the dual may take to rise. A third of the passes so far is added, as it rises ever slower.
_SUFFICIENT_RISE = 1e-4  # of the dual, as a share of the gap


class Damped(Protocol):
    """Weights with a proximal term, such as an `Iterate`."""

    best_dual: float

    def proximal_gap(self) -> float: ...


class DampingSchedule:
    """A feature's damping is a factor times the root of its curvature, as is best for this method on a quadratic.

    More damping shrinks the examples' gaps and swells the proximal gap, so the factor is corrected when these are far
    out of balance. Shards that move at the same time need more damping, by the factor `extra`.

    The centre moves before the damped problem is solved, which acts as momentum, and too much of it makes β swing ever
    wider. So a safeguard halves the highest factor allowed whenever the dual fails to rise, and doubles it only when
    the gap has halved. Either the gap keeps halving, or the dual keeps rising by a fixed share of it, so it closes; or
    in the end no feature is damped, and plain block-coordinate ascent remains, which converges.
    """

    def __init__(self, space: Space, extra: float = 1.0) -> None:
        self._space, self._extra = space, extra
        self._factor, self._ceiling = _FIRST_FACTOR, _MOST_FACTOR
        self._n_passes, self._review = 0, False
        self._dual, self._rose_at = 0.0, 0  # the dual after its last sufficient rise, and the pass of that
        self._halved_gap = math.inf  # the gap when it last had halved

    def needs_update(self, iterate: Damped, example_gaps: float) -> bool:
        """Whether to set the damping anew. Ask once before each pass."""
        self._n_passes += 1
        before, proximal_gap = self._factor, iterate.proximal_gap()
        self._safeguard(iterate.best_dual, example_gaps + proximal_gap)
        balance = proximal_gap / max(example_gaps, 1e-300) / self._extra
        if balance and not _LEAST_BALANCE < balance < _MOST_BALANCE:
            correction = min(max((_BEST_BALANCE / balance) ** _RESPONSE, _MOST_CUT), _MOST_RISE)
            self._factor = max(before * correction, _LEAST_FACTOR)
        self._factor = min(self._factor, self._ceiling)
        review, self._review = self._review or self._n_passes in _REVIEWS, False
        return review or self._factor != before

    def _safeguard(self, dual: float, gap: float) -> None:
        if gap < self._halved_gap / 2:
            self._halved_gap, self._ceiling = gap, min(2 * self._ceiling, _MOST_FACTOR)
        if dual >= self._dual + _SUFFICIENT_RISE * min(gap, dual) > 0:
            self._dual, self._rose_at = dual, self._n_passes
        elif self._n_passes - self._rose_at >= _PATIENCE + self._n_passes // 3:
            self._ceiling, self._rose_at = self._factor / 2, self._n_passes

    def update_soon(self) -> None:
        """Set the damping anew before the next pass, because β has changed altogether."""
        self._review = True

    def damping(self, curvatures: np.ndarray) -> np.ndarray:
        """`curvatures` is summed over each feature's parts. About the root of their number carry most of it."""
        result = np.repeat(np.sqrt([1, *(block.n_parts for block in self._space.blocks)]), self._space.widths)
        np.sqrt(np.divide(curvatures, result, out=result), out=result)  # Temporary arrays would add to the peak memory.
        result *= self._extra * self._factor
        return np.minimum(result, _MOST_DAMPING, out=result)
