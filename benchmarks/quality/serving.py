"""The figures of docs/serving.md: `python -m benchmarks.quality.serving DATA`."""

import gzip
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from timeit import timeit

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_digits

import structmargin as sm
from benchmarks.datasets.alignment import prefab4
from benchmarks.datasets.grammar import craft
from benchmarks.datasets.sequence import columns
from benchmarks.speed.measure import Work, command
from benchmarks.speed.one_call import addresses

N_INPUTS, N_ROUNDS, N_PROCESSES = 50, 8, 7
_ANSWER = "import json, sys, structmargin; structmargin.{}(sys.argv[1]).predict(json.loads(sys.argv[2]))"


def each(X) -> list:
    """The first examples, each as a batch of one."""
    return [X[k : k + 1] for k in range(N_INPUTS)]


def classes(data: Path) -> Iterator[tuple]:
    X, y = load_digits(return_X_y=True)
    X, names = X / 16, [f"pixel {k}" for k in range(64)]
    dense = sm.MulticlassSVM().fit(X, y)
    yield "10 classes: an array of 64 numbers", dense, each(X)
    yield "The same as a sparse row", dense, each(sparse.csr_array(X))
    yield "The same with the RBF kernel", sm.MulticlassSVM(kernel="rbf").fit(X, y), each(X)
    frame = pd.DataFrame(X, columns=names)
    yield "The same as a pandas frame", sm.MulticlassSVM().fit(frame, y), each(frame)
    table = frame.iloc[:, 18:30].assign(ink=np.where(X.sum(1) > 19, "much", "little"), top=[f"c{k}" for k in y % 3])
    mixed = sm.MulticlassSVM().fit(table, y)
    yield "10 classes: a dict of 12 numbers and 2 categories", mixed, each(table.to_dict("records"))
    yield "The same as a pandas frame", mixed, each(table)
    with gzip.open(data / "clinc150/data_full.json.gz") as file:
        texts, intents = map(list, zip(*json.load(file)["train"], strict=True))
    domains = json.loads((data / "clinc150/domains.json").read_text())
    paths = {intent: f"{domain}/{intent}" for domain, own in domains.items() for intent in own}
    yield "150 classes: a short text of `clinc150`", sm.MulticlassSVM().fit(texts, intents), each(texts[::300])
    yield "The same in its taxonomy", sm.TaxonomySVM().fit(texts, list(map(paths.get, intents))), each(texts[::300])


def structures(data: Path) -> Iterator[tuple]:
    train, test = (addresses(Work(data, Path(), False), part) for part in ("train", "test"))
    yield "Tagger: a `usaddress` address of about 6 words", sm.SequenceSVM().fit(*train), each(test[0])
    train, test = (columns(data / f"conll2000/{part}.txt.gz") for part in ("train", "test"))
    chunker = sm.SequenceSVM(features="text").fit(*train)
    yield "Tagger: a `conll2000` sentence of about 25 words", chunker, each(test[0])
    X, y = prefab4(data)["train"]
    pairs = [(left[:100], right[:100]) for left, right in X if min(len(left), len(right)) >= 100]
    for name, context in (("Alignment: two proteins of 100 residues", False), ("The same with `context=True`", True)):
        yield name, sm.AlignmentSVM(context=context, tol=0.5).fit(X[:100], y[:100]), each(pairs)
    groups = [(left[:50], [pairs[k - j][1][:50] for j in range(10)]) for k, (left, _) in enumerate(pairs[:100])]
    yield "Homology: 10 candidates of 50 residues", sm.HomologySVM(tol=0.5).fit(groups, [0] * 100), each(groups)
    trees = [tree for tree in craft(data, "train", 16) if len(tree.words) >= 8]
    tagged = [tree.tagged() for tree in trees[: 700 + N_INPUTS]]
    parser = sm.GrammarSVM().fit(tagged[:700], trees[:700])
    yield "Parser: a sentence of about 12 tagged words, with a grammar of 700 trees", parser, each(tagged[700:])


def latency(path: Path, inputs: list) -> float:
    predict, seconds = sm.load_predictor(path).predict, []
    predict(inputs[0])
    for one in inputs * N_ROUNDS:
        start = time.perf_counter()
        predict(one)
        seconds.append(time.perf_counter() - start)
    return 1e6 * median(seconds)


def process(program: str, *arguments: object) -> str:
    runs = [command(sys.executable, "-c", program, *arguments)[0] for _ in range(N_PROCESSES)]
    return f"{median(run.wall for run in runs):.2f} s, {median(run.peak_mb for run in runs):.0f} MB"


def bulk(path: Path, X: list) -> float:
    """The time of a predictor for a large batch, over that of the estimator."""
    models, ratios = (sm.load_predictor(path), sm.load(path)), []
    for _ in range(N_PROCESSES):
        predictor, estimator = (timeit(partial(model.predict, X), number=1) for model in models)
        ratios.append(predictor / estimator)
    return median(ratios)


def main(data: Path, folder: Path) -> None:
    print("| Model and input | µs |\n| --- | --- |")
    saved = []
    for number, (name, model, inputs) in enumerate([*classes(data), *structures(data)]):
        model.save(path := folder / f"{number}.ssvm")
        print(f"| {name} | {latency(path, inputs):.0f} |", flush=True)
        if name.startswith(("10 classes: an array", "150 classes", "Tagger")):
            saved.append((name, path, json.dumps(inputs[0], default=np.ndarray.tolist)))
    print("\n| Process | `load_predictor` | `load` |\n| --- | --- | --- |")
    print(f"| `import numba` alone | {process('import numba')} | |")
    for name, path, example in saved:
        cells = (process(_ANSWER.format(loader), path, example) for loader in ("load_predictor", "load"))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    path, X = saved[-1][1], columns(data / "conll2000/test.txt.gz")[0]
    weights = sm.load(path).coef_
    print(f"\nThe last model has {weights.size:,} weights, and {np.count_nonzero(weights):,} are not zero.")
    print(f"Its predictor takes {bulk(path, X):.2f} times as long as its estimator for the whole test file.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
