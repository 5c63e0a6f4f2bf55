"""The origin and the constant feature that `node_weights="auto"` trains with."""

from dataclasses import dataclass, field, replace

import numpy as np

from structmargin.engine.scoring.rows import Rows, SparseRows
from structmargin.engine.scoring.scorers import KernelScorer, LinearScorer, Scorer
from structmargin.storage import checks
from structmargin.storage.migrations import State


@dataclass(frozen=True, eq=False)
class Intercept:
    """Training sees each row less `means` at `features`, followed by `constant`. A kernel gains its square instead.

    Both are folded into the trained intercept, so that prediction takes the rows as they are.
    """

    constant: float = 1.0
    features: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))
    means: np.ndarray = field(default_factory=lambda: np.zeros(0))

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
            np.insert(rows.values if len(rows.values) else np.ones(len(rows.indices)), ends, np.tile(values, len(rows))),
            rows.n_features + 1,
        )

    def folded(self, trained: Scorer) -> Scorer:
        """The scorer of the original rows."""
        if isinstance(trained, LinearScorer) and trained.intercept is not None:
            trained.intercept = self.constant * trained.intercept - self.means @ trained.matrix[self.features]
        return trained

    def constant_weights(self, scorer: LinearScorer) -> np.ndarray:
        """Undo `folded`: each node's weight of the constant feature."""
        if scorer.intercept is None:
            return np.zeros(scorer.n_parts)
        return (scorer.intercept + self.means @ scorer.matrix[self.features]) / self.constant

    def restored(self, scorer: Scorer) -> Scorer:
        """A stored scorer's kernel is rebuilt from the parameters, which do not hold the constant."""
        if isinstance(scorer, KernelScorer) and scorer.kernel.constant:
            scorer.kernel = replace(scorer.kernel, constant=self.constant**2)
        return scorer

    def to_state(self) -> State:
        return {"constant": self.constant, "features": self.features, "means": self.means}

    @classmethod
    def from_state(cls, state: State, n_features: int) -> "Intercept":
        checks.require(type(state["constant"]) is float and 0 < state["constant"] <= 1, "its constant is out of range")
        features = checks.integers(state["features"], (None,), "the centred features", n_features)
        return cls(state["constant"], features, checks.floats(state["means"], features.shape, "the features' means"))


PLAIN_INTERCEPT = Intercept()  # the constant 1, and no centring
