"""The problem of an update: ½ Σ hⱼ (wⱼ − w₀ⱼ)² in place of ½‖w‖², where w₀ is the model's present weights.

A feature that no new example has keeps its weights, so it is left out of the problem. The others are scaled so that
every h is that of the plain vector, H. The solvers then see an ordinary prior, with C / H for C.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .curvature import Curvatures
from .inheritance import NEW, Inheritance
from .scoring.rows import Rows, SparseRows
from .scoring.scorers import LinearScorer, Weights
from .scoring.space import Block, Space

# These were chosen on development data, by `benchmarks.quality.updating --dev`.
_SEEN = 4.0  # is added to the curvature of every feature that the earlier examples had, however rare it was
_LEAST_FIRMNESS, _MOST_FIRMNESS = 0.25, 1.0
_FIRM_SHARE = 0.125  # New examples that are more than this share of the old ones get more freedom.
# With new labels. Where rows are dense, such a label has no rare features of its own to rely on.
_FIRMNESS_IF_SPARSE, _FIRMNESS_IF_DENSE = 1.0, 0.12
_MOST_SCALING = 1000.0

_ROUNDING = 1e-13  # of ‖w₀‖²: ten times what the dual allows for rounding


def firmness(space: Space, inheritance: Inheritance, curvatures: Curvatures, C: float, n_old: int, n_new: int) -> float:
    """The factor from curvatures to holds.

    A new label's weights have far to go from 0, so the curvature is then shared out among the labels. But that label
    could take any old example, not only those that were near the margin, so it is scaled up to all of them.
    """
    if _has_new_labels(inheritance):
        to_all = min(max(C * n_old / curvatures.mass, 1.0), _MOST_SCALING) if curvatures.mass and n_old else 1.0
        rows = space.blocks[0].rows
        n_filled = len(rows.indices) if isinstance(rows, SparseRows) else np.count_nonzero(rows)
        is_sparse = 4 * n_filled < len(rows) * rows.shape[1]
        return (_FIRMNESS_IF_SPARSE if is_sparse else _FIRMNESS_IF_DENSE) * to_all / space.blocks[0].n_parts
    return min(max(_FIRM_SHARE * n_old / n_new, _LEAST_FIRMNESS), _MOST_FIRMNESS)


def _has_new_labels(inheritance: Inheritance) -> bool:
    return any((first.parts == NEW).any() for first in inheritance.blocks[:1])


class Holds(NamedTuple):
    """h: for the plain vector, and for each feature of each block, the constant one included."""

    plain: float
    blocks: list[np.ndarray]

    @classmethod
    def uniform(cls, space: Space, hold: float) -> "Holds":
        return cls(hold, [np.broadcast_to(hold, width) for width in space.widths[1:]])

    @classmethod
    def of(cls, curvatures: Curvatures, inheritance: Inheritance, firmness: float, caution: float) -> "Holds":
        """`caution` multiplies them all, unless there is a new label."""
        factor = 1.0 if _has_new_labels(inheritance) else caution
        blocks = [factor * (1 + firmness * (values + _SEEN)) for values in curvatures.blocks]
        for holds, inherited in zip(blocks, inheritance.blocks, strict=True):
            holds[np.flatnonzero(inherited.features == NEW)] = factor
        return cls(factor * (1 + firmness * curvatures.plain), blocks)


class Anchored:
    """`space` replaces the space `whole` of a problem."""

    def __init__(self, whole: Space, inheritance: Inheritance, curvatures: Curvatures, holds: Holds) -> None:
        self._whole, self._inheritance, self._curvatures, self.hold = whole, inheritance, curvatures, holds.plain
        self._used, self._scales, blocks = list[np.ndarray](), list[np.ndarray](), list[Block]()
        for block, own in zip(whole.blocks, holds.blocks, strict=True):
            used, rows = _narrowed(block.rows, block.intercept)
            self._used.append(used)
            self._scales.append(np.sqrt(holds.plain / own[used]))
            blocks.append(replace(block, rows=_scaled(rows, self._scales[-1])))
        self.space = Space(blocks, whole.n_plain, nonnegative=np.flatnonzero(whole.floor == 0))
        self.space.prior = prior = self._prior()
        self.space.rounding = _ROUNDING * float(prior @ prior)

    def _prior(self) -> np.ndarray:
        prior = np.empty(self.space.size)
        self.space.plain(prior)[:] = self._inheritance.plain
        for b, inherited in enumerate(self._inheritance.blocks):
            matrix, own = self.space.matrix(prior, b), self._own_features(b)
            matrix[: len(own)], matrix[len(own) :] = inherited.matrix(own), inherited.intercept
            matrix /= self._scales[b][:, None]
        return prior

    def _own_features(self, b: int) -> np.ndarray:
        """The features in use, without the constant one."""
        return self._used[b][: len(self._used[b]) - self._whole.blocks[b].intercept]

    def widened(self, w: np.ndarray) -> Weights:
        """The weights of all features, from a solution in `space`. A weight that has not moved keeps its bits."""
        change, scorers = w - self.space.prior, []
        for b, inherited in enumerate(self._inheritance.blocks):
            matrix, own = inherited.matrix(), self._own_features(b)
            moved = self.space.matrix(change, b) * self._scales[b][:, None]
            matrix[own] += moved[: len(own)]
            intercept = inherited.intercept + moved[-1] if self._whole.blocks[b].intercept else None
            scorers.append(LinearScorer(matrix, intercept))
        return Weights(scorers, self.space.plain(w).copy())

    def accumulated(self, added: Curvatures) -> Curvatures:
        """The curvatures of the old and the new examples together, from those of a solution in `space`."""
        blocks = [values.copy() for values in self._curvatures.blocks]
        for values, used, scales, more in zip(blocks, self._used, self._scales, added.blocks, strict=True):
            values[used] += more * self.hold / scales**2
        return Curvatures(
            self._curvatures.plain + added.plain * self.hold, blocks, self._curvatures.mass + added.mass * self.hold
        )


def _narrowed(rows: Rows, has_constant: bool) -> tuple[np.ndarray, Rows]:
    """The features that occur, of which there must be one, and the rows with those alone."""
    if not isinstance(rows, SparseRows):
        return np.arange(rows.shape[1]), rows
    occurs = np.zeros(rows.n_features, bool)
    occurs[rows.indices] = True
    occurs[-1:] |= has_constant or not len(rows.indices)
    used, numbers = np.flatnonzero(occurs), np.empty(rows.n_features, np.int32)
    numbers[used] = np.arange(len(used))
    return used, SparseRows(rows.indptr, numbers.take(rows.indices), rows.values, len(used))


def _scaled(rows: Rows, scales: np.ndarray) -> Rows:
    if (scales == 1).all():
        return rows
    if not isinstance(rows, SparseRows):
        return rows * scales
    factors = scales.take(rows.indices)
    return replace(rows, values=rows.values * factors if len(rows.values) else factors)
