"""The structures of examples/ on real data, each beside a tuned baseline.

Usage: python -m benchmarks.quality.structural DATA [PART...]
The parts are dependencies, ranking and matching. Every setting is chosen on held-out training data.
"""

import sys
import time
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.datasets.multiclass import pendigits
from benchmarks.datasets.multilabel import mulan
from examples import dependencies, matching, ranking
from structmargin import StructuralSVM


def tuned(model: BaseEstimator, name: str, values: Sequence, fitting: tuple, quality: Callable) -> BaseEstimator:
    """An unfitted copy with the value that gives the best `quality` after training on `fitting`."""
    scores = [quality(model.set_params(**{name: value}).fit(*fitting)) for value in values]
    print(f"  held out, by {name}:", *(f"{v:g}: {s:.4f}" for v, s in zip(values, scores, strict=True)), file=sys.stderr)
    return clone(model).set_params(**{name: values[int(np.argmax(scores))]})


def path(structure: object) -> StructuralSVM:
    return StructuralSVM(structure, warm_start=True, tol=0.03)


def trained(model: StructuralSVM, X: Sequence, y: Sequence) -> str:
    start = time.process_time()
    model.set_params(warm_start=False, tol=0.01).fit(X, y)
    return f"C={model.C:g}, gap {model.gap_:.1%} after {model.n_iter_} passes in {time.process_time() - start:.1f} s"


def labelled_rows(data: Path, name: str) -> tuple:
    """Standardised rows of about unit length: (train, test, two random thirds of train, the other third)."""
    X, y, X_test, y_test = mulan(data, name)
    scaler = StandardScaler().fit(X)
    X, X_test = (scaler.transform(rows) / np.sqrt(X.shape[1]) for rows in (X, X_test))
    held, kept = np.split(np.random.default_rng(0).permutation(len(X)), [len(X) // 3])
    return (X, y), (X_test, y_test), (X[kept], y[kept]), (X[held], y[held])


def linear_svm() -> LinearSVC:
    return LinearSVC(loss="hinge", tol=1e-2, max_iter=100_000, random_state=0)


def averaged_perceptron(structure: dependencies.DependencyTrees, X: list, y: list, epochs: int) -> list[np.ndarray]:
    """The average weights after each epoch."""
    w, weighted, step, averages = np.zeros(dependencies.SIZE), np.zeros(dependencies.SIZE), 0, []
    for epoch in range(epochs):
        for i in np.random.default_rng(epoch).permutation(len(X)):
            for heads, sign in ((y[i], 1.0), (structure.argmax(X[i], w), -1.0)):
                indices = structure.joint_feature(X[i], heads).col
                np.add.at(w, indices, sign)
                np.add.at(weighted, indices, sign * step)
            step += 1
        averages.append(w - weighted / step)
    return averages


def run_dependencies(data: Path) -> None:
    files = (data / f"ud-en-partut/en_partut-ud-{part}.conllu.gz" for part in ("train", "dev", "test"))
    train, dev, test = map(dependencies.read_trees, files)
    structure = dependencies.DependencyTrees()

    def heads_right(w: np.ndarray, part: tuple) -> float:
        return dependencies.attachment_score(part[1], [structure.argmax(x, w) for x in part[0]])

    ours = tuned(path(structure), "C", (0.003, 0.01, 0.03), train, lambda model: heads_right(model.coef_, dev))
    note = trained(ours, *train)
    print(f"ud-en-partut: heads right {heads_right(ours.coef_, test):.1%}: spanning trees ({note})")
    averages = averaged_perceptron(structure, *train, epochs=12)
    best = int(np.argmax([heads_right(w, dev) for w in averages]))
    print(f"ud-en-partut: heads right {heads_right(averages[best], test):.1%}: averaged perceptron ({best + 1} epochs)")


def run_ranking(data: Path) -> None:
    for name in ("yeast", "scene"):
        rank_by_label(name, *labelled_rows(data, name))


def rank_by_label(name: str, train: tuple, test: tuple, fitting: tuple, held: tuple) -> None:
    """Each label is a query with weights of its own. Training cuts the rows into ten lists; the test ranks them all."""
    structure = ranking.AveragePrecision()

    def precision(w: np.ndarray, part: tuple, label: int) -> float:
        return 1 - structure.loss(part[1][:, label], part[0] @ w.ravel())

    def lists(part: tuple, label: int) -> tuple:
        groups = np.array_split(np.random.default_rng(0).permutation(len(part[0])), 10)
        return [part[0][group] for group in groups], [part[1][group, label] for group in groups]

    def column(part: tuple, label: int) -> tuple:
        return part[0], part[1][:, label]

    for note, model, grid, arrange in (
        ("average precision", StructuralSVM(structure), (0.01, 0.1, 1, 10, 100), lists),
        ("LinearSVC", linear_svm(), (0.001, 0.01, 0.1, 1, 10), column),
        ("LinearSVC, balanced", linear_svm().set_params(class_weight="balanced"), (0.001, 0.01, 0.1, 1, 10), column),
    ):

        def mean(C: float, source: tuple, target: tuple, model: BaseEstimator = model, arrange: Callable = arrange):
            fits = (model.set_params(C=C).fit(*arrange(source, label)) for label in range(train[1].shape[1]))
            return np.mean([precision(fit.coef_, target, label) for label, fit in enumerate(fits)])

        scores = [mean(C, fitting, held) for C in grid]
        print("  held out:", dict(zip(grid, np.round(scores, 4).tolist(), strict=True)), file=sys.stderr)
        C, start = grid[int(np.argmax(scores))], time.process_time()
        score = mean(C, train, test)
        print(f"{name}: mean average precision {score:.1%}: {note} (C={C:g}, {time.process_time() - start:.1f} s)")


class RidgeMatcher(BaseEstimator):
    """Regress right rows on left ones, and take the likeliest matching under Gaussian errors."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def fit(self, X: list, y: list) -> "RidgeMatcher":
        left, right = np.vstack([a for a, _ in X]), np.vstack([b[truth] for (_, b), truth in zip(X, y, strict=True)])
        ridge = Ridge(self.alpha).fit(left, right)
        errors = right - ridge.predict(left)
        self.coef_ = ridge.coef_.T @ np.linalg.inv(errors.T @ errors + self.alpha * np.eye(right.shape[1]))
        return self


def run_matching(data: Path) -> None:
    """Join the first four points of each pen stroke to its last four, in groups of ten. Features are of degree 2."""
    structure, (X, _, X_test, _) = matching.Matching(), pendigits(data)
    lifts = [make_pipeline(PolynomialFeatures(2, include_bias=False), PCA(whiten=True)).fit(h) for h in np.hsplit(X, 2)]

    def cut(rows: np.ndarray, groupings: int) -> tuple:
        halves = [lift.transform(half) / 8 for lift, half in zip(lifts, np.hsplit(rows, 2), strict=True)]
        inputs, outputs = zip(*(matching.puzzles(*halves, seed=seed) for seed in range(groupings)), strict=True)
        return list(chain(*inputs)), list(chain(*outputs))

    train, test, fitting, held = cut(X, 4), cut(X_test, 1), cut(X[:5000], 4), cut(X[5000:], 1)

    def right(model: BaseEstimator, part: tuple = held) -> float:
        return np.mean(np.equal([structure.argmax(x, model.coef_) for x in part[0]], part[1]))

    ours = tuned(path(structure), "C", (0.3, 1, 3, 10), fitting, right)
    note = trained(ours, *train)
    print(f"pendigits: partners right {right(ours, test):.1%}: matching ({note})")
    ridge = tuned(RidgeMatcher(), "alpha", (0.01, 0.1, 1, 10, 100), fitting, right).fit(*train)
    print(f"pendigits: partners right {right(ridge, test):.1%}: ridge regression (alpha={ridge.alpha:g})")


PARTS = {
    "dependencies": run_dependencies,
    "ranking": run_ranking,
    "matching": run_matching,
}

if __name__ == "__main__":
    StructuralSVM(matching.Matching()).fit(*matching.puzzles(np.eye(10), np.eye(10)))  # compile before any timing
    for part in sys.argv[2:] or PARTS:
        PARTS[part](Path(sys.argv[1]))
