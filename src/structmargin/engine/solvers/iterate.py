"""The weights during training: those that the dual variables give, and their running average."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from structmargin.errors import InputError
from structmargin.native.jit import no_alloc_kernel
from structmargin.native.threads import Threads

from ..scoring.space import Space

_POWER = 12  # in the average, the t-th weights count as t to about this power
_STRETCH = 2**19  # weights that a thread takes at a time
_SURELY_USED = 2**24  # weights; of more, many may stay 0, and their pages take no memory
# Each update of a weight is rounded to the size of its prior w₀. The dual is lowered by this times w₀² to allow for it.
_PRIOR_ROUNDING = 1e-14
_LEAST_REACH = 1.5  # a shorter one is not worth its upkeep


class _Tie(NamedTuple):
    """The tied features, each with the place of its weights, and (reach − 1)·z for each of those weights."""

    places: np.ndarray  # a row for each feature: first weight, stride, count
    reach: np.ndarray
    pull: np.ndarray


_NO_TIE = _Tie(np.zeros((0, 3), np.int64), np.zeros(0), np.zeros(0))


class Iterate:
    """`w` follows the dual variables. `point`, their average, has a far better primal value until late in training.

    Where a feature is in many examples, one example's step moves its weights so far that it spoils the others, and β
    must creep. So such a weight is tied to a centre z: it is (w₀ + Σ β a + (reach − 1)·z) / reach, which solves the
    problem with (reach − 1)·½(w − z)² added, and moves 1 / reach as far. As z follows w, this is the proximal point
    method, with the same optimum. The dual's value is always taken without the tie.
    """

    def __init__(self, space: Space, threads: Threads | None = None) -> None:
        self.space, self._threads = space, threads or Threads()
        self.w, self.point = np.zeros(space.size), np.zeros(space.size)
        if self._threads.count > 1 and space.size <= _SURELY_USED:  # or the first pass gets each page on one thread
            self._in_stretches(self._clear)
        self.unclipped = np.zeros(len(space.floor))  # the plain vector before its bounds; empty without any
        self.ease = np.zeros(0)  # 1 / reach, for each of the space's features; empty while none is tied
        self.n_averaged = self.n_passes = 0
        self.best_dual = 0.0  # with a tie the dual may fall for a while, but every value that it had is a bound
        self._tie = _NO_TIE
        self._set_plain(space.prior)
        space.plain(self.point)[:] = space.plain(self.w)

    def _clear(self, some: slice) -> None:
        self.w[some] = self.point[some] = 0.0

    def _set_plain(self, unclipped: np.ndarray) -> None:
        plain = self.space.plain(self.w)
        plain[:] = unclipped
        if len(self.unclipped):
            self.unclipped[:] = plain
            np.maximum(plain, self.space.floor, out=plain)

    def add(self, indices: np.ndarray, values: np.ndarray) -> None:
        """Add a sparse vector with distinct indices to the weights before their bounds."""
        if len(self.unclipped):
            self.space.plain(self.w)[:] = self.unclipped
        _add(self.w, indices, values)
        self._set_plain(self.space.plain(self.w))

    def restart(self) -> None:
        """Set w to the prior and remove the tie, so that Σ β a can be added anew."""
        self._tie, self.ease = _NO_TIE, np.zeros(0)
        self.w[:] = 0.0
        self._set_plain(self.space.prior)

    def set_point(self, weights: np.ndarray) -> None:
        self.point[:] = weights

    def follow(self, other: "Iterate") -> None:
        """Take another's w, without its tie or its average."""
        self.w[:], self.unclipped[:] = other.w, other.unclipped

    def return_to(self, other: "Iterate") -> tuple[np.ndarray, np.ndarray]:
        """Follow the other again, and give what `add` needs to turn its w into what this one was."""
        index = np.int32 if len(self.w) < 2**31 else np.int64
        indices, values = np.empty(len(self.w), index), np.empty(len(self.w))  # only the pages used take memory
        bounded = len(self.unclipped)
        indices[:bounded], values[:bounded] = np.arange(bounded), self.unclipped - other.unclipped
        self.w[:bounded], self.unclipped[:] = other.w[:bounded], other.unclipped
        count = _return_to(self.w, other.w, bounded, indices, values)
        return indices[:count].copy(), values[:count].copy()

    def dual_value(self, gain: float) -> float:
        """The dual objective, given its terms without w. With a prior or bounds, the last is ½‖w₀‖² − ½‖w‖²."""
        plain, prior = self.space.plain(self.w), self.space.prior
        growth = self._block_norm(self.w) + float((plain - prior) @ (plain + prior)) + _untied(self.w, *self._tie)[0]
        value = gain - growth / 2 - _PRIOR_ROUNDING * float(np.sum(prior[plain != prior] ** 2))
        if not np.isfinite(value):
            raise InputError("the objective overflowed: the features or the losses are too large; scale them down")
        self.best_dual = max(self.best_dual, value)
        return value

    def regulariser(self) -> float:
        """That of `point`."""
        return self.space.regulariser(self.point, self._block_norm(self.point))

    def _block_norm(self, w: np.ndarray) -> float:
        if self.space.kernel_block is not None:
            return self.space.block_norm(w)
        blocks = w[self.space.n_plain :]
        return sum(self._in_stretches(lambda some: float(blocks[some] @ blocks[some])))

    def _in_stretches(self, work: Callable[[slice], Any]) -> list[Any]:
        return self._threads.map(work, (slice(at, at + _STRETCH) for at in range(0, len(self.w), _STRETCH)))

    def strain(self) -> float:
        """½‖w − (w₀ + Σ β a)‖². The gap at w is this and the examples' own gaps."""
        return _untied(self.w, *self._tie)[1] / 2

    def tie(self, reach: np.ndarray) -> None:
        """Give each feature a reach, and tie it to `point`. Bounded weights stay free."""
        _recentre(self.w, self.w, *self._tie, np.ones_like(self._tie.reach))
        reach = np.where(reach < _LEAST_REACH, 1.0, reach)
        reach[np.flatnonzero(self.space.floor == 0)] = 1.0
        tied = np.flatnonzero(reach > 1)
        places = self.space.places(tied)
        self._tie, self.ease = _Tie(places, reach[tied], np.zeros(places[:, 2].sum())), 1 / reach
        _recentre(self.w, self.point, places, np.ones(len(tied)), self._tie.pull, self._tie.reach)
        self._keep_unclipped()

    def recentre(self) -> None:
        """Move the centre to w."""
        _recentre(self.w, self.w, *self._tie, self._tie.reach)
        self._keep_unclipped()

    def _keep_unclipped(self) -> None:
        np.copyto(self.unclipped, self.w[: len(self.unclipped)], where=self.space.floor < 0)

    def average(self, n_passes: int = 0) -> None:
        """Take w into `point`, where weights count by a power of their number, and those of 40 passes ago not at all.

        Without the second rule, a run that converges geometrically would wait ever longer for its average to catch up.
        """
        self.n_passes = max(self.n_passes, n_passes)
        remembered = self.n_averaged * min(1.0, 40 / (self.n_passes + 1))
        self._move_point(_POWER / (remembered + _POWER))
        self.n_averaged += 1

    def forget(self) -> None:
        """Move `point` to w."""
        self._move_point(1.0)

    def _move_point(self, share: float) -> None:
        self._in_stretches(lambda some: _mix(self.point[some], self.w[some], share))


@no_alloc_kernel
def _untied(w: np.ndarray, places: np.ndarray, reach: np.ndarray, pull: np.ndarray) -> tuple[float, float]:
    """With v for w without its tie: ‖v‖² − ‖w‖², and ‖v − w‖²."""
    more = apart = 0.0
    at = 0
    for f in range(len(places)):
        for part in range(places[f, 2]):
            tied = w[np.uint64(places[f, 0] + part * places[f, 1])]
            free = reach[f] * tied - pull[np.uint64(at + part)]
            more += (free - tied) * (free + tied)
            apart += (free - tied) ** 2
        at += places[f, 2]
    return more, apart


@no_alloc_kernel
def _recentre(
    w: np.ndarray, centre: np.ndarray, places: np.ndarray, reach: np.ndarray, pull: np.ndarray, new_reach: np.ndarray
) -> None:
    at = 0
    for f in range(len(places)):
        ease = 1 / new_reach[f]
        for part in range(places[f, 2]):
            j, k = np.uint64(places[f, 0] + part * places[f, 1]), np.uint64(at + part)
            free = reach[f] * w[j] - pull[k]
            pull[k] = (new_reach[f] - 1) * centre[j]
            w[j] = (free + pull[k]) * ease
        at += places[f, 2]


@no_alloc_kernel
def _add(w: np.ndarray, indices: np.ndarray, values: np.ndarray) -> None:
    for k in range(len(indices)):
        w[np.uint64(indices[k])] += values[k]


@no_alloc_kernel
def _return_to(w: np.ndarray, other: np.ndarray, count: int, indices: np.ndarray, values: np.ndarray) -> int:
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
