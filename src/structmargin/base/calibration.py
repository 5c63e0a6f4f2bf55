"""Turning margins into probabilities, by how often held-out predictions with such margins were right."""

from dataclasses import dataclass

import numpy as np

from structmargin.storage.checks import floats, require
from structmargin.storage.migrations import State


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

        targets = _smoothed(right)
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


@dataclass(frozen=True)
class ClassCalibration:
    """Probabilities for classes that exclude each other.

    The best class has three leads: over the runner-up, over all the others together in a softmax of the scores, and
    over the row's mean score in standard deviations, which holds up best on rows unlike the training rows. A logistic
    regression joins them into one margin. The probability that the prediction is right is the mean of that
    regression's, which varies less between samples, and of `best`'s, which can follow any shape. The other classes
    share the rest as the softmax has them.
    """

    sharpness: float  # the factor of the scores in the softmax: the inverse of its temperature
    logistic: np.ndarray  # the weights of the three leads, and the intercept
    best: Calibration

    @classmethod
    def fit(cls, scores: np.ndarray, truths: np.ndarray) -> "ClassCalibration":
        """`truths` holds each row's true column, or -1 for a class that the model lacks, which counts as a mistake."""
        known = truths >= 0
        sharpness = _likeliest_sharpness(scores[known], truths[known])
        best, leads, _ = _against_the_rest(scores, sharpness)
        logistic = _logistic_regression(leads, _smoothed(best == truths))
        return cls(sharpness, logistic, Calibration.fit(leads @ logistic, best == truths))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """A distribution for each row, in which no class is more probable than one with a higher score."""
        best, leads, shares = _against_the_rest(scores, self.sharpness)
        margins = leads @ self.logistic
        runner_up = shares.max(axis=1) * (1 + 1e-9)
        right = np.maximum((_sigmoid(margins) + self.best(margins)) / 2, runner_up / (1 + runner_up))
        probabilities = shares * (1 - right)[:, None]
        probabilities[np.arange(len(best)), best] = right
        return probabilities

    def to_state(self) -> State:
        return {"sharpness": self.sharpness, "logistic": self.logistic, "best": self.best.to_state()}

    @classmethod
    def from_state(cls, state: State) -> "ClassCalibration":
        sharpness = state["sharpness"]
        require(type(sharpness) is float and 0 < sharpness < np.inf, "the calibration's sharpness is out of range")
        logistic = floats(state["logistic"], (4,), "the calibration's weights")
        return cls(sharpness, logistic, Calibration.from_state(state["best"]))


def _smoothed(right: np.ndarray) -> np.ndarray:
    n_right = int(right.sum())
    return np.where(right, (n_right + 1) / (n_right + 2), 1 / (len(right) - n_right + 2))


def _sigmoid(margins: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0.0, -margins))


def _logistic_regression(leads: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The weights of the leads have a standard normal prior, and are not negative. The intercept is free."""
    from scipy.optimize import minimize

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins, penalised = leads @ weights, np.r_[weights[:-1], 0.0]
        loss = np.logaddexp(0.0, margins).sum() - targets @ margins + penalised @ penalised / 2
        return float(loss), (_sigmoid(margins) - targets) @ leads + penalised

    bounds = [(0, None)] * (leads.shape[1] - 1) + [(None, None)]
    return minimize(objective, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x


def _against_the_rest(scores: np.ndarray, sharpness: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's best column, its three leads followed by a 1, and the softmax among the other columns."""
    rows, best = np.arange(len(scores)), scores.argmax(axis=1)
    logits = sharpness * (scores - scores[rows, best][:, None])
    standardised = -logits.mean(axis=1) / np.maximum(logits.std(axis=1), 1e-100)
    logits[rows, best] = -np.inf
    second = logits.max(axis=1)
    shares = np.exp(logits - second[:, None])
    totals = shares.sum(axis=1)
    leads = np.column_stack([-second, -second - np.log(totals), standardised, np.ones(len(best))])
    return best, leads, shares / totals[:, None]


def _likeliest_sharpness(scores: np.ndarray, truths: np.ndarray) -> float:
    """Maximise the softmax's likelihood. The targets are smoothed, so that rows without a mistake have an optimum."""
    from scipy.optimize import minimize_scalar

    behind = scores - scores.max(axis=1, keepdims=True)
    if not (spread := -float(behind.mean())):
        return 1.0
    smoothing = 1 / (len(truths) + 2)
    target = (1 - smoothing) * behind[np.arange(len(truths)), truths].mean() - smoothing * spread

    def log_loss(exponent: float) -> float:
        sharpness = np.exp(exponent) / spread
        return float(np.log(np.exp(sharpness * behind).sum(axis=1)).mean() - sharpness * target)

    best = minimize_scalar(log_loss, bounds=(-5, 7), method="bounded", options={"xatol": 1e-3})
    return float(np.exp(best.x) / spread)
