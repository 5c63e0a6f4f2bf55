"""Margins of predicted tokens and spans, and their calibration to probabilities."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from structmargin.naming import public
from structmargin.storage.checks import floats, require

from .chunks import chunks, split_tag
from .rules import INSIDE, OPEN


@public
class Token(NamedTuple):
    """A predicted label, with the best tagging's lead over the best one that gives this token another label."""

    label: Any
    margin: float
    probability: float | None  # that the label is right; None until the model is calibrated


@public
class Span(NamedTuple):
    """A predicted chunk over tokens start:end, with the least score lost by changing its tags or lengthening it."""

    label: str
    start: int
    end: int
    margin: float
    probability: float | None  # that the chunk is exactly right; None until the model is calibrated


def regrets(marginals: np.ndarray, path: np.ndarray) -> np.ndarray:
    """The score that is lost by forcing each label on each token, from the max-marginals; inf for the path's own."""
    taken = np.arange(len(path)), path
    lost = np.maximum(marginals[taken][:, None] - marginals, 0.0)
    lost[taken] = np.inf
    return lost


class SpanMargins:
    """Finds the chunks of a path and their margins.

    A chunk changes if one of its tokens gets another label, or if the token before or after it joins it. Its margin is
    the least regret of those changes.
    """

    def __init__(self, classes: list[str]) -> None:
        self._classes = classes
        tags = [split_tag(label) for label in classes]
        self._continues = [prefix in INSIDE for prefix, _ in tags]
        self._can_be_continued = [prefix in OPEN for prefix, _ in tags]
        self._of_type: dict[str, list[int]] = {}
        for code, (_, kind) in enumerate(tags):
            self._of_type.setdefault(kind, []).append(code)

    def __call__(self, path: np.ndarray, lost: np.ndarray) -> list[tuple[str, int, int, float]]:
        codes, tokens = path.tolist(), lost.min(axis=1).tolist()
        spans = []
        for kind, start, end in chunks([self._classes[code] for code in codes]):
            margins = tokens[start:end]
            if end < len(codes) and self._can_be_continued[codes[end - 1]]:
                margins += [lost[end, code] for code in self._of_type[kind] if self._continues[code]]
            if start > 0 and self._continues[codes[start]]:
                margins += [lost[start - 1, code] for code in self._of_type[kind] if self._can_be_continued[code]]
            spans.append((kind, start, end, float(min(margins))))
        return spans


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
