"""The figures of docs/incomplete.md: `python -m benchmarks.quality.incomplete DATA`. Times are processor time."""

import argparse
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from benchmarks.datasets.sequence import chunking_template, conll2000
from examples import multiple_instance
from structmargin import SequenceSVM
from structmargin.metrics import chunk_f1


def hidden(y: list, kept: float) -> list:
    random = np.random.default_rng(0)
    return [[tag if random.random() < kept else None for tag in tags] for tags in y]


def stretches(X: list, y: list) -> tuple[list, list]:
    """Each run of tokens with known labels as a sentence of its own."""
    pairs = (groupby(zip(*pair, strict=True), lambda token: token[1] is not None) for pair in zip(X, y, strict=True))
    runs = [list(run) for groups in pairs for is_known, run in groups if is_known]
    return [[token for token, _ in run] for run in runs], [[tag for _, tag in run] for run in runs]


def chunking(data: Path) -> Iterator[str]:
    (X, y), (X_test, y_test) = conll2000(data, "train"), conll2000(data, "test")

    def row(name: str, X: list, y: list, **params: str) -> str:
        model, start = SequenceSVM(features=chunking_template(data), **params), time.process_time()
        model.fit(X, y)
        seconds, f1 = time.process_time() - start, chunk_f1(y_test, model.predict(X_test))
        return f"| {name} | {model.n_rounds_} | {seconds:.1f} | {100 * f1:.2f} |"

    row("compiles", X[:20], hidden(y[:20], 0.5))
    yield row("All", X, y)
    for name, kept in (("Half", 0.5), ("A fifth", 0.2)):
        yield row(f"{name}, at random", X, hidden(y, kept))
        # A stretch may open with an I tag, which chunk constraints would turn into a B tag.
        yield row(f"{name}, with the known stretches as sentences", *stretches(X, hidden(y, kept)), constraints="none")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["conll2000", "elephant"])
    options = parser.parse_args()
    if options.only != "elephant":
        print("| Training labels | Rounds | Seconds | Test F1 |\n| --- | --- | --- | --- |")
        for line in chunking(options.data):
            print(line, flush=True)
    if options.only != "conll2000":
        multiple_instance.main([str(options.data / "elephant/elephant.csv.gz")])


if __name__ == "__main__":
    main()
