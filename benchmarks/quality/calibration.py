"""The calibration of classes and taxonomies with default options: python -m benchmarks.quality.calibration DATA"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from benchmarks.datasets.multiclass import latest_newsgroups, newsgroups
from benchmarks.datasets.taxonomy import clinc150
from benchmarks.quality.tagger import calibration_error
from structmargin import MulticlassSVM, TaxonomySVM


def error(probabilities: np.ndarray, names: np.ndarray, truths: np.ndarray) -> float:
    """The expected calibration error of the most probable of some classes, in 10 bins."""
    right = names[probabilities.argmax(axis=1)] == truths
    return calibration_error(list(zip(probabilities.max(axis=1).tolist(), right.tolist(), strict=True)))


def judge(title: str, model, held: tuple, test: tuple) -> None:
    X, y = test
    found, of_branches = model.calibrate(*held).predict_proba(X), ""
    if isinstance(model, TaxonomySVM):
        is_top = np.array([model.separator_ not in node for node in model.nodes_])
        branches = np.array([label.split(model.separator_)[0] for label in y])
        of_branches = f"{error(model.predict_node_proba(X)[:, is_top], model.nodes_[is_top], branches):.3f}"
    figures = f"{np.mean(model.predict(X) == y):.1%} | {log_loss(y, found):.3f} | {error(found, model.classes_, y):.3f}"
    print(f"| {title} | {type(model).__name__} | {figures} | {of_branches} |", flush=True)


def main(data: Path) -> None:
    print("| Data; calibrated on | Model | Accuracy | Log loss | Error | Of top nodes |\n" + "| --- " * 6 + "|")
    X, y, X_test, y_test = newsgroups(data)
    latest = latest_newsgroups(data)
    for model in (MulticlassSVM(), TaxonomySVM(separator=".")):
        model.fit(X[~latest], y[~latest])
        judge("20newsgroups; the latest fifth of training", model, (X[latest], y[latest]), (X_test, y_test))
    for kind, seed in (
        (MulticlassSVM, 0),
        (MulticlassSVM, 1),
        (MulticlassSVM, 2),
        (partial(TaxonomySVM, separator="."), 0),
    ):
        X_fit, X_held, y_fit, y_held = train_test_split(X, y, test_size=0.2, random_state=seed, stratify=y)
        X_later, X_rest, y_later, y_rest = train_test_split(X_test, y_test, train_size=len(y_held), random_state=seed)
        model, title = kind().fit(X_fit, y_fit), f"20newsgroups, draw {seed}"
        judge(f"{title}; a fifth of the training messages", model, (X_held, y_held), (X_test, y_test))
        judge(f"{title}; as many of the later messages", model, (X_later, y_later), (X_rest, y_rest))
    for per_class in (100, 4):
        splits = clinc150(data, per_class, 0)
        for kind in (MulticlassSVM, TaxonomySVM):
            judge(f"clinc150, {per_class} a class; validation", kind().fit(*splits.train), splits.dev, splits.test)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
