"""MultiLabelSVM beside a classifier for each label and classifier chains.

Usage: python -m benchmarks.quality.multilabel DATA [SET...]
Every setting is chosen on held-out training rows: three folds, or one of them for `bibtex`.
"""

import sys
import time
import warnings
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, ParameterGrid
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.datasets.multilabel import NAMES, mulan
from structmargin import MultiLabelSVM

THRESHOLDS = np.linspace(-3, 0.5, 36)


def mean_f1(y: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean(2 * (y * predicted).sum(axis=1) / (y.sum(axis=1) + predicted.sum(axis=1))))


def sets_right(y: np.ndarray, predicted: np.ndarray) -> float:
    return float((y == predicted).all(axis=1).mean())


def above(scores: np.ndarray, threshold: float | None) -> np.ndarray:
    """With a threshold, the best label is always among those chosen."""
    if threshold is None:
        return scores > 0
    return (scores > threshold) | (scores == scores.max(axis=1, keepdims=True))


class Trial:
    def __init__(self, data: Path, name: str) -> None:
        self.name, (self.X, self.y, self.X_test, self.y_test) = name, mulan(data, name)
        self.is_sparse = sparse.issparse(self.X)
        self.folds = list(islice(KFold(3, shuffle=True, random_state=0).split(self.y), 1 if self.is_sparse else 3))

    def show(self, title: str, predicted: np.ndarray, note: str) -> None:
        figures = f"mean F1 {mean_f1(self.y_test, predicted):.1%}, sets right {sets_right(self.y_test, predicted):.1%}"
        print(f"{self.name}, {title}: {figures} ({note})", flush=True)

    def ours(self, title: str, measure: Callable = mean_f1, **grid: list) -> None:
        X, y, settings = self.X, self.y, list(ParameterGrid(grid))

        def held_out(setting: dict) -> float:
            model = MultiLabelSVM(**setting, tol=0.03)
            return sum(measure(y[held], model.fit(X[kept], y[kept]).predict(X[held])) for kept, held in self.folds)

        best = max(settings, key=held_out) if settings[1:] else settings[0]
        start = time.process_time()
        model = MultiLabelSVM(**best).fit(X, y)
        note = f"{model!r}, gap {model.gap_:.1%} in {time.process_time() - start:.1f} s"
        self.show(title, model.predict(self.X_test), note)

    def peer(self, title: str, make: Callable, grid: tuple, *, plain_too: bool = False) -> None:
        """The peers get rows like ours: standardised or tf-idf, with a mean squared length of 1."""
        X, X_test, y = self.X, self.X_test, self.y
        scaler = (TfidfTransformer() if self.is_sparse else StandardScaler()).fit(X)
        X, X_test = (scaler.transform(rows) / np.sqrt(1 if self.is_sparse else X.shape[1]) for rows in (X, X_test))
        scores = {
            C: np.vstack([make(C).fit(X[kept], y[kept]).decision_function(X[held]) for kept, held in self.folds])
            for C in grid
        }
        truth = np.vstack([y[held] for _, held in self.folds])
        kinds = [("", sets_right, [None])] * plain_too + [(", tuned threshold", mean_f1, THRESHOLDS)]
        for suffix, measure, thresholds in kinds:
            choices = [(C, threshold) for C in grid for threshold in thresholds]
            C, threshold = max(choices, key=lambda each: measure(truth, above(scores[each[0]], each[1])))
            predicted = above(make(C).fit(X, y).decision_function(X_test), threshold)
            self.show(title + suffix, predicted, f"C={C}, threshold {threshold or 0:.1f}")


def run(trial: Trial) -> None:
    trial.ours("the defaults")
    trial.ours("no pairs" if not trial.is_sparse else "a tree", pairs=["tree" if trial.is_sparse else "none"])
    trial.ours("Hamming loss", sets_right, loss=["hamming"], C=[1, 3, 10])
    trial.ours("F1 loss", loss=["f1"], rescaling=["slack"], C=[0.3, 1, 3])
    trial.ours("tuned", C=[1, 3, 10], miss_cost=[2, 3, 6])
    if not trial.is_sparse:
        trial.ours("RBF kernel", kernel=["rbf"])

    def logistic(C: float) -> LogisticRegression:
        return LogisticRegression(C=C, solver="liblinear", random_state=0)

    trial.peer(
        "LinearSVC", lambda C: OneVsRestClassifier(LinearSVC(C=C, random_state=0)), (0.1, 0.3, 1, 3), plain_too=True
    )
    grid = (10, 30) if trial.is_sparse else (1, 3, 10, 30)
    trial.peer("logistic regression", lambda C: OneVsRestClassifier(logistic(C)), grid)
    trial.peer("a classifier chain", lambda C: ClassifierChain(logistic(C)), grid)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in sys.argv[2:] or NAMES:
        run(Trial(Path(sys.argv[1]), name))
