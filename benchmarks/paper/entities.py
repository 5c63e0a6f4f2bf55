"""The paper's named-entity experiment (its section 5.3): 300 Spanish sentences, cross-validated."""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.model_selection import KFold

from benchmarks.datasets.sequence import conll2002
from benchmarks.paper.entities_baselines import crf, hmm, perceptron
from structmargin import SequenceSVM, TextFeatures

SENTENCES, FOLDS = 300, 5
FEATURES = TextFeatures(window=1, affixes=3)
GAMMAS = (0.03, 0.1, 0.3)
SVM = partial(
    SequenceSVM, C=1, penalty="quadratic", kernel="poly", degree=2, coef0=1, features=FEATURES, constraints="none"
)
VARIANTS = {
    "SVM₂, 0/1 loss": {"loss": "zero_one"},
    "SVM₂, slack rescaling": {"rescaling": "slack"},
    "SVM₂, margin rescaling": {"rescaling": "margin"},
}
ALGORITHM_1 = {"solver": "cutting_plane", "epsilon": 0.01}
PAPER = {"HMM": 9.36, "CRF": 5.17, "Perceptron": 5.94, "SVM": 5.08}


def sample(data: Path, part: str, size: int) -> tuple[list, list]:
    """Random sentences as words alone: the corpus had no part-of-speech tags at the time."""
    X, y = conll2002(data, part)
    chosen = np.random.default_rng(0).choice(len(X), size, replace=False)
    return [[token[0] for token in X[n]] for n in chosen], [y[n] for n in chosen]


def folds(X: list, y: list) -> list[list[list]]:
    """(X, y, X_test, y_test) of each fold."""
    return [[[items[n] for n in part] for part in parts for items in (X, y)] for parts in KFold(FOLDS).split(X)]


def errors(y: list, predicted: list) -> tuple[float, float]:
    """The percentage of wrong tokens, and their number in a sentence."""
    wrong = np.concatenate(y) != np.concatenate(predicted)
    return 100 * wrong.mean(), wrong.sum() / len(y)


def svm(X: list, y: list, X_test: list, **params) -> list:
    return SVM(loss="zero_one", **params).fit(X, y).predict(X_test)


def tuned(method: Callable, settings: list[dict], development: tuple[list, list], held_out: tuple[list, list]) -> dict:
    return min(settings, key=lambda setting: errors(held_out[1], method(*development, held_out[0], **setting))[0])


def spread(values, digits: int = 2) -> str:
    return f"{np.mean(values):,.{digits}f} ± {np.std(values):,.{digits}f}"


def by_algorithm_1(X: list, y: list, X_test: list, y_test: list, **params) -> list[float]:
    """The training error, the test error, the constraints added, the average loss, and the CPU seconds."""
    start = time.process_time()
    model = SVM(**ALGORITHM_1, **params).fit(X, y)
    seconds, (test, loss) = time.process_time() - start, errors(y_test, model.predict(X_test))
    if not model.converged_:
        raise RuntimeError(f"Algorithm 1 did not reach its ε with {params}")
    return [errors(y, model.predict(X))[0], test, model.n_constraints_, loss, seconds]


def variant_row(name: str, fits: list[list[float]]) -> str:
    return f"| {name} | {' | '.join(map(spread, np.transpose(fits), (2, 2, 0, 2, 0)))} |"


def run(data: Path) -> str:
    splits, (X, y) = folds(*sample(data, "train", SENTENCES)), sample(data, "testa", 3 * SENTENCES)
    size = len(splits[0][0])
    development, held_out = (X[:size], y[:size]), (X[size:], y[size:])
    methods = {
        "HMM": (hmm, [{"smoothing": s, "rare": rare} for s in (0.001, 0.01, 0.1, 1.0) for rare in (1, 2, 4)]),
        "CRF": (partial(crf, features=FEATURES), [{"c2": c2} for c2 in (0.001, 0.01, 0.1, 1.0)]),
        "Perceptron": (partial(perceptron, features=FEATURES), [{"gamma": gamma} for gamma in GAMMAS]),
        "SVM": (svm, [{"gamma": gamma} for gamma in GAMMAS]),
    }
    lines = ["| Method | Setting | Token error, % | The paper's |", "| --- | --- | --- | --- |"]
    best = {}
    for name, (method, settings) in methods.items():
        best[name] = tuned(method, settings, development, held_out)
        rates = [errors(y_test, method(X, y, X_test, **best[name]))[0] for X, y, X_test, y_test in splits]
        setting = ", ".join(f"{key}={value}" for key, value in best[name].items())
        lines.append(f"| {name} | {setting} | {spread(rates)} | {PAPER[name]} |")

    lines += ["", "| Variant | Training error, % | Test error, % | Constraints | Average loss | Seconds a fit |"]
    lines += ["| --- " * 6 + "|"]
    lines += [
        variant_row(name, [by_algorithm_1(*split, **VARIANTS[name], **best["SVM"]) for split in splits])
        for name in VARIANTS
    ]
    note = (
        f"Mean ± standard deviation over {FOLDS} folds of {SENTENCES} random sentences of `esp.train`. Settings are "
        "chosen on `esp.testa`. The paper's own sentences and features are not available; ours are the word, its "
        "affixes and shape, and its neighbours', and the HMM sees only words and their case. The perceptron and the "
        "SVMs (C=1) use a degree-2 polynomial kernel, and the first table's SVM is SVM₂ with 0/1 loss, trained by "
        "the default solver to a 1% gap. The second table's are trained as in the paper, by Algorithm 1 with ε=0.01, "
        "and the constraints are all that it added. The average loss is the number of wrong tokens in a test sentence."
    )
    return "\n".join([*lines, "", note])


if __name__ == "__main__":
    print(run(Path(sys.argv[1])))
