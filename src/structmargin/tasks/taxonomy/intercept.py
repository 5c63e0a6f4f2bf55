"""The origin and the constant feature that `node_weights="auto"` trains with."""

from dataclasses import dataclass, field, replace

import numpy as np

from structmargin.engine.scoring.kernels import Kernel, Points, gram, tiles
from structmargin.engine.scoring.rows import Rows, SparseRows
from structmargin.engine.scoring.scorers import KernelScorer, LinearScorer, Scorer
from structmargin.storage import checks
from structmargin.storage.migrations import State


@dataclass(frozen=True, eq=False)
class KernelCentre:
    """A weighted mean m of some training rows, the `anchors`, in a kernel's feature space."""

    points: Points  # all the training rows
    anchors: np.ndarray
    shares: np.ndarray
    products: np.ndarray  # <x, m> for each training row

    @classmethod
    def of(cls, kernel: Kernel, points: Points, anchors: np.ndarray, weights: np.ndarray) -> "KernelCentre":
        """`kernel` has no constant, and `weights` are the anchors'."""
        shares, some = weights / weights.sum(), points[anchors]
        products = [gram(kernel, points[tile], some) @ shares for tile in tiles(len(points), len(anchors))]
        return cls(points, anchors, shares, np.concatenate(products))

    @property
    def squared_length(self) -> float:
        return float(self.products[self.anchors] @ self.shares)

    @property
    def offsets(self) -> np.ndarray:
        """<x − m, z − m> is k(x, z) less the offsets of x and z."""
        return self.products - self.squared_length / 2

    def folded(self, trained: KernelScorer) -> KernelScorer:
        """The same scores from the plain kernel, in which the anchors are support rows too."""
        kernel, dual = trained.kernel, trained.coefficients
        support = np.union1d(trained.support, self.anchors)
        coefficients = np.zeros((len(support), trained.n_parts))
        coefficients[support.searchsorted(trained.support)] = dual
        coefficients[support.searchsorted(self.anchors)] -= np.outer(self.shares, dual.sum(axis=0))
        rows = np.zeros((len(support), 0)) if kernel.kind == "precomputed" else self.points[support].to_rows()
        plain = replace(kernel, constant=0.0, offsets=None)
        scorer = KernelScorer(plain, rows, support, coefficients, trained.n_features)
        scorer.intercept = (kernel.constant + self.squared_length - self.products[trained.support]) @ dual
        return scorer


@dataclass(frozen=True, eq=False)
class Intercept:
    """Training sees each row less `means` at `features`, followed by `constant`.

    A kernel is centred by `kernel_centre`, and gains the constant's square. All this is folded into the trained
    weights, so that prediction takes the rows as they are.
    """

    constant: float = 1.0
    features: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))
    means: np.ndarray = field(default_factory=lambda: np.zeros(0))
    kernel_centre: KernelCentre | None = None  # kept only during training

    def training_kernel(self, kernel: Kernel) -> Kernel:
        offsets = self.kernel_centre.offsets if self.kernel_centre else None
        return replace(kernel, constant=self.constant**2, offsets=offsets)

    def training_rows(self, rows: Rows) -> Rows:
        if isinstance(rows, np.ndarray):
            extended = np.hstack([rows, np.full((len(rows), 1), self.constant)])
            extended[:, self.features] -= self.means
            return extended
        indices, values = np.r_[self.features, rows.n_features], np.r_[-self.means, self.constant]
        ends = np.repeat(rows.indptr[1:], len(indices))
        return SparseRows(
            rows.indptr + len(indices) * np.arange(len(rows) + 1),
            np.insert(rows.indices, ends, np.tile(indices, len(rows))),  # an index may repeat within a row
            np.insert(
                rows.values if len(rows.values) else np.ones(len(rows.indices)), ends, np.tile(values, len(rows))
            ),
            rows.n_features + 1,
        )

    def folded(self, trained: Scorer) -> Scorer:
        """The scorer of the original rows."""
        if isinstance(trained, KernelScorer) and self.kernel_centre:
            return self.kernel_centre.folded(trained)
        if isinstance(trained, LinearScorer) and trained.intercept is not None:
            trained.intercept = self.constant * trained.intercept - self.means @ trained.matrix[self.features]
        return trained

    def constant_weights(self, scorer: LinearScorer) -> np.ndarray:
        """Undo `folded`: each node's weight of the constant feature."""
        if scorer.intercept is None:
            return np.zeros(scorer.n_parts)
        return (scorer.intercept + self.means @ scorer.matrix[self.features]) / self.constant

    def to_state(self) -> State:
        return {"constant": self.constant, "features": self.features, "means": self.means}

    @classmethod
    def from_state(cls, state: State, n_features: int) -> "Intercept":
        checks.require(type(state["constant"]) is float and 0 < state["constant"] <= 1, "its constant is out of range")
        features = checks.integers(state["features"], (None,), "the centred features", n_features)
        return cls(state["constant"], features, checks.floats(state["means"], features.shape, "the features' means"))


PLAIN_INTERCEPT = Intercept()  # the constant 1, and no centring
