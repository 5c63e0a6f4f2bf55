"""The figures of docs/updating.md: `python -m benchmarks.quality.updating DATA`. Times are processor time."""

import argparse
import copy
import gzip
import json
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import accuracy_score

from benchmarks.datasets.multiclass import letter
from benchmarks.datasets.sequence import conll2002
from structmargin import InputWarning, MulticlassSVM, SequenceSVM
from structmargin.base.examples import take
from structmargin.metrics import chunk_f1


def clinc150(data: Path, dev: bool) -> tuple:
    with gzip.open(data / "clinc150/data_full.json.gz") as file:
        splits = json.load(file)
    train, held_out = (list(map(list, zip(*splits[name], strict=True))) for name in ("train", "val" if dev else "test"))
    return MulticlassSVM, accuracy_score, train, held_out


def spanish(data: Path, dev: bool) -> tuple:
    parts = (conll2002(data, name) for name in ("train", "testa" if dev else "testb"))
    return partial(SequenceSVM, features="text"), chunk_f1, *parts


def letters(data: Path, dev: bool) -> tuple:
    X, y, *test = letter(data)
    parts = [(X[:12_000], y[:12_000]), (X[12_000:], y[12_000:])] if dev else [(X, y), test]
    return MulticlassSVM, accuracy_score, *parts


SETS = {"clinc150": clinc150, "conll2002-es": spanish, "letter": letters}


def timed(train: Callable, *examples: object, **more: object) -> tuple:
    start = time.process_time()
    return train(*examples, **more), time.process_time() - start


def compare(name: str, data: Path, dev: bool, n_draws: int) -> None:
    """Ten elevenths of the training split are the old examples, and the rest the new ones."""
    make, metric, (X, y), (X_held, y_held) = SETS[name](data, dev)
    make().fit(take(X, np.arange(0, len(y), 50)), take(y, np.arange(0, len(y), 50))).update(X[:9], y[:9])  # compiles
    runs: dict[str, list] = {}
    for seed in range(n_draws):
        order = np.random.default_rng(seed).permutation(len(y))
        old, new = ((take(X, part), take(y, part)) for part in np.split(order, [len(y) * 10 // 11]))
        before, seconds = timed(make().fit, *old)
        methods = {
            "Before": (before, seconds),
            "`update`": timed(copy.copy(before).update, *new),
            "`update` with `hold=1`": timed(copy.copy(before).update, *new, hold=1),
            "A new fit": timed(make().fit, X, y),
            "A fit with `init`": timed(make().fit, X, y, init=before),
        }
        for method, (model, seconds) in methods.items():
            score = 100 * metric(y_held, model.predict(X_held))
            runs.setdefault(method, []).append((score, seconds, model.n_iter_, model.dual_, model.primal_))
    for method, rows in runs.items():
        score, seconds, passes, dual, primal = np.mean(rows, axis=0)
        gains = ", ".join(f"{row[0] - first[0]:+.2f}" for row, first in zip(rows, runs["Before"], strict=True))
        cells = name, method, f"{score:.2f}", gains, f"{seconds:.2f}", f"{passes:.1f}", f"{dual:.5g} to {primal:.5g}"
        print(f"| {' | '.join(cells)} |", flush=True)


def lopsided(name: str, data: Path, dev: bool) -> None:
    """Leave out each of five classes in turn, and then update with 100 of its examples alone."""
    make, _, (X, y), (X_held, y_held) = SETS[name](data, dev)
    y, y_held, runs = np.array(y), np.array(y_held), {}
    for label in np.random.default_rng(0).choice(np.unique(y), 5, replace=False):
        old, new = np.flatnonzero(y != label), np.flatnonzero(y == label)[:100]
        before, batch = make().fit(take(X, old), y[old]), (take(X, new), y[new])
        methods = {
            "Before": before,
            "`update`": copy.copy(before).update(*batch),
            "`update` with `hold=1`": copy.copy(before).update(*batch, hold=1),
            "A new fit": make().fit(take(X, np.r_[old, new]), y[np.r_[old, new]]),
        }
        for method, model in methods.items():
            is_right = model.predict(X_held) == y_held
            runs.setdefault(method, []).append((is_right[y_held != label].mean(), is_right[y_held == label].mean()))
    for method, rows in runs.items():
        print("| {} | {} | {:.1f} | {:.1f} |".format(name, method, *100 * np.mean(rows, axis=0)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=list(SETS))
    parser.add_argument("--dev", action="store_true", help="Score on development data, to choose settings.")
    parser.add_argument("--draws", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    names = [options.only] if options.only else list(SETS)
    print("| Data | Method | Score | Gain in each draw | Seconds | Passes | Optimum |\n" + "| --- " * 7 + "|")
    for name in names:
        compare(name, options.data, options.dev, options.draws)
    print("\n| Data | Method | Old classes | New class |\n" + "| --- " * 4 + "|")
    for name in names:
        if name != "conll2002-es":
            lopsided(name, options.data, options.dev)


if __name__ == "__main__":
    main()
