"""The weights during training: those that the dual variables give, and their running average."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from structmargin.engine.scoring.space import Space
from structmargin.errors import InputError
from structmargin.native.jit import no_alloc_kernel
from structmargin.native.simd import aligned_array
from structmargin.native.threads import Threads

from .arrays import WeightArrays

T = TypeVar("T")

_AVERAGING_POWER = 12  # In the average, the t-th weights count as t to about this power, so early ones soon fade.
_MEMORY = 40  # passes. A longer memory would keep the average behind a run that converges geometrically.
_PIECE = 2**19  # weights that a thread takes at a time: 4 MB, which outweighs the cost of handing them over
_SURELY_USED = 2**24  # weights. Of more than this, many may stay 0, and their pages then take no memory.
LEAST_DAMPING = 1.5  # A weaker proximal term gains less than its upkeep costs.
# Each update of a weight is rounded to the size of its prior w₀. The dual is lowered by this times w₀² to allow for it.
_PRIOR_ROUNDING = 1e-14


class ObjectiveOverflow(InputError):
    """The dual is no longer a finite number."""


class _ProximalTerm(NamedTuple):
    """The term ½ (damping − 1)·(w − z)² of the features that have one."""

    places: np.ndarray  # for each feature or run of pages: its first weight, the stride, and the number of weights
    damping: np.ndarray
    pull: np.ndarray  # (damping − 1)·z for each of those weights


_NO_TERM = _ProximalTerm(np.zeros((0, 3), np.int64), np.zeros(0), np.zeros(0))


class Iterate:
    """`w` follows the dual variables. `averaged`, their running average, has a far lower primal until late in training.

    Where a feature occurs in many examples, one example's step moves its weights so far that it spoils the others, and
    β can only creep. So the primal gets a proximal term ½ (damping − 1)·(w − z)² for that feature, with a centre z.
    With v = w₀ + Σ β a, the weight is then (v + (damping − 1)·z) / damping, which a step moves 1 / damping as far.
    Moving z to w again and again is the proximal point method, whose limit is the optimum without the term.

    The dual's value is always that of the true problem, computed from v.
    """

    def __init__(self, space: Space, threads: Threads | None = None) -> None:
        self.space, self._threads = space, threads or Threads()
        # These two have room for all the weights that a `GrowingSpace` may add. That takes no memory until it is used.
        self._w, self.roomy_average = (aligned_array(space.largest_size, make=np.zeros) for _ in range(2))
        if self._threads.count > 1 and space.size <= _SURELY_USED:  # Else one thread takes all page faults later.
            self._in_pieces(self._clear)
        self.unclipped = np.zeros(len(space.floor))  # the plain vector before its bounds, or empty if it has none
        self.step_scales = np.zeros(0)  # 1 / damping for each of the space's features, or empty if none is damped
        self.n_averaged = self.n_passes = 0
        self.best_dual = 0.0  # With damping the dual may fall for a while, but every value that it had is a bound.
        self._term = _NO_TERM
        self._set_plain(space.prior)
        space.with_prior(self.averaged)[:] = space.with_prior(self.w)

    @property
    def w(self) -> np.ndarray:
        return self._w[: self.space.size]

    @property
    def averaged(self) -> np.ndarray:
        return self.roomy_average[: self.space.size]

    @property
    def arrays(self) -> WeightArrays:
        return WeightArrays(self._w, self.unclipped, self.space.floor)

    def _clear(self, piece: slice) -> None:
        self.w[piece] = self.averaged[piece] = 0.0

    def _set_plain(self, unclipped: np.ndarray) -> None:
        self.w[: len(unclipped)] = unclipped
        self.unclipped[:] = self.w[: len(self.unclipped)]
        self.space.clip(self.w)

    def _in_pieces(self, work: Callable[[slice], T]) -> list[T]:
        return self._threads.map(work, (slice(at, at + _PIECE) for at in range(0, len(self.w), _PIECE)))

    def drop_w(self) -> None:
        """Free the memory of w, which is then 0. Only the averaged weights are still of use."""
        self._w, self._term = aligned_array(len(self._w), make=np.zeros), _NO_TERM

    def restart(self) -> None:
        """Set w to the prior and remove the proximal term, so that Σ β a can be added anew."""
        self._term, self.step_scales = _NO_TERM, np.zeros(0)
        self.w[:] = 0.0
        self._set_plain(self.space.prior)

    def add(self, indices: np.ndarray, values: np.ndarray) -> None:
        """Add a sparse vector with distinct indices to the weights, before their bounds are applied."""
        self.w[: len(self.unclipped)] = self.unclipped
        _add(self.w, indices, values)
        self._set_plain(self.space.plain(self.w))

    def copy_weights(self, other: "Iterate") -> None:
        """Take another iterate's w, but not its proximal term or its average."""
        self.w[:], self.unclipped[:] = other.w, other.unclipped

    def take_difference(self, other: "Iterate") -> tuple[np.ndarray, np.ndarray]:
        """Return this w less the other's, as the indices and values that `add` takes, and set this w to the other's."""
        index = np.int32 if len(self.w) < 2**31 else np.int64
        indices, values = np.empty(len(self.w), index), np.empty(len(self.w))  # Only the pages used take memory.
        bounded = len(self.unclipped)
        indices[:bounded], values[:bounded] = np.arange(bounded), self.unclipped - other.unclipped
        self.w[:bounded], self.unclipped[:] = other.w[:bounded], other.unclipped
        count = _take_difference(self.w, other.w, bounded, indices, values)
        return indices[:count].copy(), values[:count].copy()

    def dual_value(self, other_terms: float) -> float:
        """The dual objective, given its terms without w. The term in w is ½‖w₀‖² − ½‖v‖²."""
        plain, prior = self.space.with_prior(self.w), self.space.prior
        change = plain - prior
        growth = self._block_norm(self.w) + float(change @ change + 2 * (change @ prior))
        growth += _undamped(self.w, self._term)[0]
        value = other_terms - growth / 2 - _PRIOR_ROUNDING * self._moved_prior(change)
        if not np.isfinite(value):
            raise ObjectiveOverflow(
                "the objective overflowed: the features or the losses are too large; scale them down"
            )
        self.best_dual = max(self.best_dual, value)
        return value

    def _moved_prior(self, change: np.ndarray) -> float:
        """The squared norm of the prior where w has left it. For a prior on the blocks, a bound on that is quicker."""
        prior = self.space.prior
        return float(prior @ prior if len(prior) > self.space.n_plain else np.sum(prior[change != 0] ** 2))

    def regulariser(self) -> float:
        """½‖averaged − w₀‖²."""
        return self.space.regulariser(self.averaged, self._block_norm(self.averaged))

    def _block_norm(self, w: np.ndarray) -> float:
        if self.space.kernel_block is not None:
            return self.space.block_norm(w)
        blocks = w[len(self.space.prior) :]
        return sum(self._in_pieces(lambda piece: float(blocks[piece] @ blocks[piece])))

    def proximal_gap(self) -> float:
        """½‖w − v‖². The duality gap at w is the sum of this and the examples' own gaps."""
        return _undamped(self.w, self._term)[1] / 2

    def set_damping(self, damping: np.ndarray) -> None:
        """Give each feature a proximal term, centred on the averaged weights. Non-negative weights get none."""
        _recentre(self.w, self.w, self._term, np.ones_like(self._term.damping))  # This sets w to v.
        damping = np.where(damping < LEAST_DAMPING, 1.0, damping)
        damping[np.flatnonzero(self.space.floor == 0)] = 1.0
        places, damped = self.space.places(np.flatnonzero(damping > 1))
        inactive = _ProximalTerm(places, np.ones(len(damped)), np.zeros(places[:, 2].sum()))
        self._term = inactive._replace(damping=damping[damped])
        self.step_scales = np.reciprocal(damping, out=damping)
        _recentre(self.w, self.averaged, inactive, self._term.damping)
        self._update_unclipped()

    def recentre(self) -> None:
        """Move the proximal term's centre to w."""
        _recentre(self.w, self.w, self._term, self._term.damping)
        self._update_unclipped()

    def _update_unclipped(self) -> None:
        np.copyto(self.unclipped, self.w[: len(self.unclipped)], where=self.space.floor < 0)

    def update_average(self, n_passes: int = 0) -> None:
        """Take w into the running average. This is polynomial-decay averaging, with a limited memory."""
        self.n_passes = max(self.n_passes, n_passes)
        remembered = self.n_averaged * min(1.0, _MEMORY / (self.n_passes + 1))
        self._move_average(_AVERAGING_POWER / (remembered + _AVERAGING_POWER))
        self.n_averaged += 1

    def reset_average(self) -> None:
        """Set the averaged weights to w."""
        self._move_average(1.0)

    def set_averaged(self, weights: np.ndarray) -> None:
        """Weights from before the space grew are padded with zeros."""
        self.averaged[: len(weights)], self.averaged[len(weights) :] = weights, 0.0

    def _move_average(self, share: float) -> None:
        self._in_pieces(lambda piece: _mix(self.averaged[piece], self.w[piece], share))


@no_alloc_kernel
def _undamped(w: np.ndarray, term: _ProximalTerm) -> tuple[float, float]:
    """‖v‖² − ‖w‖² and ‖v − w‖², where v is w without the proximal term."""
    places, damping, pull = term
    growth = distance = 0.0
    at = 0
    for f in range(len(places)):
        for part in range(places[f, 2]):
            damped = w[np.uint64(places[f, 0] + part * places[f, 1])]
            free = damping[f] * damped - pull[np.uint64(at + part)]
            growth += (free - damped) * (free + damped)
            distance += (free - damped) ** 2
        at += places[f, 2]
    return growth, distance


@no_alloc_kernel
def _recentre(w: np.ndarray, centre: np.ndarray, term: _ProximalTerm, new_damping: np.ndarray) -> None:
    """Change w and the term's pull to those of another centre and damping, with v as it is."""
    places, damping, pull = term
    at = 0
    for f in range(len(places)):
        first, stride, old, new = places[f, 0], places[f, 1], damping[f], new_damping[f]
        step_scale = 1 / new
        for part in range(places[f, 2]):
            j, k = np.uint64(first + part * stride), np.uint64(at + part)
            free, pulled = old * w[j] - pull[k], (new - 1) * centre[j]
            pull[k], w[j] = pulled, (free + pulled) * step_scale
        at += places[f, 2]


@no_alloc_kernel
def _add(w: np.ndarray, indices: np.ndarray, values: np.ndarray) -> None:
    for k in range(len(indices)):
        w[np.uint64(indices[k])] += values[k]


@no_alloc_kernel
def _take_difference(w: np.ndarray, other: np.ndarray, count: int, indices: np.ndarray, values: np.ndarray) -> int:
    for k in range(len(w)):
        if w[k] != other[k]:
            indices[count], values[count], w[k] = k, w[k] - other[k], other[k]
            count += 1
    return count


@no_alloc_kernel
def _mix(average: np.ndarray, w: np.ndarray, share: float) -> None:
    """Move the average towards w. Equal entries are not written, so untouched pages of zeros take no memory."""
    for k in range(len(w)):
        if average[k] != w[k]:
            average[k] += share * (w[k] - average[k])
