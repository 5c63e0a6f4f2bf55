"""Turning margins into probabilities, by how often held-out predictions with such margins were right."""

from dataclasses import dataclass

import numpy as np

from structmargin.storage.checks import floats, require


@dataclass(frozen=True)
class Calibration:
    """A rising, piecewise linear map from margins to probabilities."""

    margins: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def fit(cls, margins: np.ndarray, right: np.ndarray) -> "Calibration":
        """Fit an isotonic regression, and join the centres of its steps by straight lines.

        The targets are smoothed as in Platt scaling, so that no probability is exactly 0 or 1.
        """
        from scipy.optimize import isotonic_regression

        n_right = int(right.sum())
        targets = np.where(right, (n_right + 1) / (n_right + 2), 1 / (len(right) - n_right + 2))
        finite = np.isfinite(margins)
        margins = np.where(finite, margins, margins.max(where=finite, initial=0.0))
        values, groups, counts = np.unique(margins, return_inverse=True, return_counts=True)
        levels = isotonic_regression(np.bincount(groups, targets) / counts, weights=counts).x
        # Rounding makes equal levels differ slightly. Without a tolerance, each would become a knot.
        firsts = np.flatnonzero(np.diff(levels, prepend=-1.0) > 1e-9)
        return cls(np.add.reduceat(values * counts, firsts) / np.add.reduceat(counts, firsts), levels[firsts])

    def __call__(self, margins: np.ndarray | list[float]) -> list[float]:
        return np.interp(margins, self.margins, self.probabilities).tolist()

    def to_state(self) -> dict[str, np.ndarray]:
        return {"margins": self.margins, "probabilities": self.probabilities}

    @classmethod
    def from_state(cls, state: dict[str, np.ndarray]) -> "Calibration":
        margins = floats(state["margins"], (None,), "the calibration's margins")
        probabilities = floats(state["probabilities"], margins.shape, "the calibration's probabilities")
        require(
            len(margins) and 0 <= probabilities.min() <= probabilities.max() <= 1, "the calibration is out of range"
        )
        return cls(margins, probabilities)
