"""A point of the dual of classes, with its weights, in single precision."""

import numpy as np

from structmargin.engine.dual.iterate import LEAST_DAMPING
from structmargin.engine.problem import Classes
from structmargin.engine.scoring.rows import SparseRows
from structmargin.native.simd import aligned_array

from .rows import ranked
from .step import LANES, Examples, Scratch, add_all, feature_curvatures, row_curvatures, visit


class SinglePrecisionPoint:
    """The proximal term is that of `Iterate`. Features have their original numbers in all arguments and results."""

    _clock: np.ndarray  # the visits since `restart_average`
    _damped_sum: tuple[np.ndarray | float, int]  # the damped weights summed over those visits, and their number

    def __init__(self, rows: SparseRows, classes: Classes, capacities: np.ndarray, alpha: np.ndarray) -> None:
        n, n_classes = alpha.shape
        stride = -(-n_classes // LANES) * LANES
        self._rows, self._features = ranked(rows)
        self._n_features, self._n_classes, self.n_entries = rows.n_features, n_classes, len(rows.indices)
        self._w = aligned_array((len(self._features) + 1, stride), np.float32, np.zeros)
        costs = np.zeros((0, 0)) if classes.costs is None else np.require(classes.costs, np.float64, ["C", "W"])
        truth, timed_changes = classes.truth.astype(np.int64), np.empty_like(alpha)
        self._examples = Examples(truth, costs, capacities.copy(), alpha, timed_changes, np.zeros(n), np.zeros(n))
        self._scratch = Scratch(*(np.zeros(stride, kind) for kind in (np.float32, np.float32, np.float64, int, int)))
        self.gaps, self.last_dual, self.best_dual = self._examples.gaps, 0.0, 0.0
        self._step_scales = np.ones(len(self._w), np.float32)
        self._damped, self._damping, self._pull = np.zeros(0, np.int64), np.zeros((0, 1)), np.zeros((0, stride))
        add_all(np.flatnonzero(self.masses), self._rows, alpha, self._step_scales, self._w, self._scratch)
        row_curvatures(self._rows, self._step_scales, self._examples.curvatures)
        self.restart_average()

    @property
    def alpha(self) -> np.ndarray:
        return self._examples.alpha

    @property
    def n_constraints(self) -> int:
        return int(np.count_nonzero(self.alpha < 0))

    @property
    def masses(self) -> np.ndarray:
        return self.alpha[np.arange(len(self.alpha)), self._examples.truth].astype(np.float64)

    def visit(self, order: np.ndarray) -> None:
        visit(order, self._rows, self._examples, self._step_scales, self._w, self._scratch, self._clock)
        total, count = self._damped_sum
        self._damped_sum = total + len(order) * self._w[self._damped], count + len(order)

    def dual_value(self) -> float:
        """An estimate, since the weights have gathered rounding errors."""
        truth, costs, _, alpha, *_ = self._examples
        linear = float(-np.einsum("ij,ij->", costs[truth], alpha) if len(costs) else self.masses.sum())
        unshared = self._rows.unshared_squares @ np.einsum("ij,ij->i", alpha, alpha)
        shared = np.einsum("ij,ij->i", self._w, self._w).astype(np.float64)
        shared[self._damped] = (self._undamped() ** 2).sum(axis=1)
        value = linear - float(unshared + shared.sum()) / 2
        self.last_dual, self.best_dual = value, max(self.best_dual, value)
        return value

    # The average over the visits since `restart_average`.

    def restart_average(self) -> None:
        self._damped_sum = 0.0, 0
        self._examples.timed_changes[:], self._clock = 0.0, np.zeros(1, np.int64)

    def average_alpha(self) -> np.ndarray:
        return self.alpha - self._examples.timed_changes / max(self._clock.item(), 1)

    def average_damped_weights(self) -> tuple[np.ndarray, np.ndarray]:
        """The damped features and their weights. Those of the other features follow from α."""
        total, count = self._damped_sum
        weights = np.divide(total, count) if count else self._w[self._damped]
        return self._features[self._damped], weights[:, : self._n_classes]

    # The proximal term.

    def curvatures(self) -> np.ndarray:
        """As `Dual.curvatures`."""
        truth, costs, _, alpha, *_ = self._examples
        if len(costs):
            inverses = np.divide(1, costs, out=np.zeros_like(costs), where=costs > 0)
            amounts = -2 * np.einsum("ij,ij->i", inverses[truth], alpha)
        else:
            amounts = 2 * self.masses
        own, result = np.zeros(len(self._w)), np.zeros(self._n_features)
        feature_curvatures(self._rows, amounts, own)
        result[self._features] = own[:-1]
        return result

    def _undamped(self) -> np.ndarray:
        return self._damping * self._w[self._damped] - self._pull

    def proximal_gap(self) -> float:
        return float(((self._undamped() - self._w[self._damped]) ** 2).sum()) / 2

    def set_damping(self, damping: np.ndarray, weights: np.ndarray | None = None) -> None:
        """Restart the average, and centre the term on weights of features by classes, by default the current ones."""
        self.restart_average()
        damping = damping[self._features]
        damped = np.flatnonzero(damping >= LEAST_DAMPING)
        centre = self._w[damped]
        if weights is not None:
            centre[:, : self._n_classes] = weights[self._features[damped]]
        self._w[self._damped], self._step_scales[self._damped] = self._undamped(), 1.0
        self._damped, self._damping, self._step_scales[damped] = damped, damping[damped, None], 1 / damping[damped]
        self._centre_on(centre, self._w[damped])
        row_curvatures(self._rows, self._step_scales, self._examples.curvatures)

    def recentre(self) -> None:
        self._centre_on(self._w[self._damped], self._undamped())

    def _centre_on(self, centre: np.ndarray, undamped: np.ndarray) -> None:
        self._pull = (self._damping - 1) * centre
        self._w[self._damped] = (undamped + self._pull) / self._damping
