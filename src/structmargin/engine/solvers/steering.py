"""How far each feature's weights are tied (see `Iterate`)."""

import numpy as np

from ..scoring.space import Space
from .iterate import Iterate

_REVIEWS = (1, 3, 10, 30, 100)  # the passes before which the loads are taken again in any case
_PATIENCE = 4  # passes that the dual may take to rise; a third of the passes so far is added
_RISE = 1e-4  # the least share of the gap by which the dual must rise in that time
_BALANCE = 0.01, 0.15, 1.0  # of the strain to the examples' gaps: the least, the aim and the most


class Steering:
    """A feature's reach is in proportion to the root of its load, as is best for the proximal method on a quadratic.

    A longer reach shrinks the examples' gaps and swells the strain, so the proportion is corrected when these are far
    out of balance. Each change costs the Gram matrices, so changes are few. Shards that move at once need more reach,
    by the factor `boldness`.

    The centre moves before the tied problem is solved, which acts as momentum, and too much of it makes β swing ever
    wider. So a safeguard halves the highest proportion allowed whenever the dual fails to rise, and doubles it only
    when the gap has halved. Either the gap keeps halving, or the dual keeps rising by a fixed share of it, so it
    closes; or in the end no feature is tied, and plain block-coordinate ascent remains, which converges.
    """

    def __init__(self, space: Space, boldness: float = 1.0) -> None:
        self._space, self._boldness = space, boldness
        self._factor, self._n_asked = 3.0, 0
        self._lowest = np.inf
        self._ceiling, self._review = 50.0, False
        self._dual, self._rose_at = 0.0, 0  # the dual's last sufficient rise

    def wants_loads(self, iterate: Iterate, gaps: float) -> bool:
        """Whether to tie anew. Ask once before each pass."""
        self._n_asked += 1
        before, strain = self._factor, iterate.strain()
        least, aim, most = _BALANCE
        balance = strain / max(gaps, 1e-300) / self._boldness
        if balance and not least < balance < most:
            self._factor = max(before * float(np.clip((aim / balance) ** 0.35, 0.25, 2)), 0.05)
        if gaps + strain < self._lowest / 2:
            self._lowest, self._ceiling = gaps + strain, min(2 * self._ceiling, 50.0)
        if iterate.best_dual >= self._dual + _RISE * min(gaps + strain, iterate.best_dual) > 0:
            self._dual, self._rose_at = iterate.best_dual, self._n_asked
        elif self._n_asked - self._rose_at >= _PATIENCE + self._n_asked // 3:
            self._ceiling, self._rose_at = before / 2, self._n_asked
        self._factor = min(self._factor, self._ceiling)
        review, self._review = self._review or self._n_asked in _REVIEWS, False
        return review or self._factor != before

    def review_soon(self) -> None:
        """Take the loads again before the next pass, as β has changed altogether."""
        self._review = True

    def reach(self, loads: np.ndarray) -> np.ndarray:
        """`loads` is Σ β a² / b for each feature, over its parts. A few of the parts bear most of it."""
        parts = np.repeat([1, *(block.n_parts for block in self._space.blocks)], self._space.widths)
        return np.minimum(self._boldness * self._factor * np.sqrt(loads / np.sqrt(parts)), 1e5)
