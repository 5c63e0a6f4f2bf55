"""Training on a local Dask cluster: python -m benchmarks.quality.distributed DATA [rounds] [workers] [memory]"""

import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from sklearn.base import clone

from benchmarks.datasets.grammar import craft
from benchmarks.datasets.sequence import chunking_template, conll2000
from structmargin import GrammarSVM, MulticlassSVM, SequenceSVM, StructuralSVM, distributed
from structmargin.distributed.cluster import connect
from structmargin.metrics import chunk_f1


def cut(X, y, n_shards: int) -> list:
    bounds = np.linspace(0, len(y), n_shards + 1).astype(int)
    return [(X[a:b], y[a:b]) for a, b in pairwise(bounds)]


def rounds(data: Path) -> None:
    """Consecutive pieces of conll2000, each to a 1% gap on two workers. Bytes are those of the solver's messages."""
    (X, y), (X_test, y_test) = conll2000(data, "train"), conll2000(data, "test")
    model = SequenceSVM(features=chunking_template(data), C=0.1)
    print("| Shards | Passes | Rounds | MB | MB a round | Gap | Test F1 |\n|" + " --- |" * 7)
    with connect(workers=2) as client:
        for n_shards in map(int, os.environ.get("SHARDS", "1 2 4 8 16 32").split()):
            if n_shards == 1:
                cells = f"One process | {model.fit(X, y).n_iter_} | | |"
            else:
                first, *_, last = distributed.fit(model, cut(X, y, n_shards), client).history_
                each = (last["bytes"] - first["bytes"]) / (last["rounds"] - first["rounds"]) / 1e6
                cells = f"{n_shards} | {model.n_iter_} | {last['rounds']} | {each * last['rounds']:,.0f} | {each:.0f}"
            print(f"| {cells} | {model.gap_:.2%} | {100 * chunk_f1(y_test, model.predict(X_test)):.2f} |", flush=True)


class SlowClasses:
    """Five classes, with an oracle that computes for about 10 ms in plain Python."""

    def joint_feature(self, x, y):
        return np.outer(np.arange(5) == y, x).ravel()

    def loss(self, y_true, y):
        return float(y_true != y)

    def argmax(self, x, w):
        return int((w.reshape(5, -1) @ x).argmax())

    def loss_augmented_argmax(self, x, y_true, w):
        sum(k * k for k in range(250_000))
        return int((w.reshape(5, -1) @ x + (np.arange(5) != y_true)).argmax())


def blobs(seed: int, n: int, width: int = 20) -> tuple:
    rng = np.random.default_rng(seed)
    y = rng.integers(5, size=n)
    return rng.normal(size=(n, width)) + 0.5 * np.random.default_rng(0).normal(size=(5, width))[y], y


def workers(data: Path) -> None:
    """The same two shards on one worker and on two, which gives the same model: three warm runs, in turn."""
    trees = craft(data, "train", 40)[::8]
    jobs = {
        "span parser, an eighth of craft": (GrammarSVM(), [tree.tagged() for tree in trees], trees),
        "slow Python oracle": (StructuralSVM(SlowClasses(), C=0.01), *blobs(1, 200)),
    }
    with connect(workers=1) as one, connect(workers=2) as two:
        for name, (model, X, y) in jobs.items():
            seconds: dict = {one: [], two: []}
            for client in seconds:
                distributed.fit(clone(model).set_params(tol=0.9), cut(X[:20], y[:20], 2), client)
            for client in 3 * [one, two]:
                start = time.perf_counter()
                distributed.fit(model, [(X[0::2], y[0::2]), (X[1::2], y[1::2])], client)
                seconds[client].append(time.perf_counter() - start)
            cells = [f"{np.median(own):.1f} s ({min(own):.1f}–{max(own):.1f})" for own in seconds.values()]
            ratio = np.median(seconds[one]) / np.median(seconds[two])
            print(f"| {name}, {model.n_iter_} passes | {' | '.join(cells)} | {ratio:.2f} |", flush=True)


def driver_peak(n: int) -> float:
    with connect(workers=2) as client:
        distributed.fit(MulticlassSVM(C=0.01), [partial(blobs, seed, n // 4, 200) for seed in range(1, 5)], client)
    status = Path("/proc/self/status").read_text()  # unlike getrusage, it does not start at the parent's peak
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def memory(_: Path) -> None:
    """Workers generate the rows. Each size gets a new driver, which also holds the scheduler."""
    for n in (40_000, 400_000):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            peak = pool.submit(driver_peak, n).result()
        print(f"{n:,} rows of 200 features ({n * 1600 / 2**20:.0f} MB): the driver's peak is {peak:.0f} MB")


if __name__ == "__main__":
    for part in sys.argv[2:] or ["memory", "workers", "rounds"]:
        {"rounds": rounds, "workers": workers, "memory": memory}[part](Path(sys.argv[1]))
