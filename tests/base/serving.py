"""A service in a new process: eight threads make their first calls at once, on a predictor that they share.

It must not import scikit-learn or pandas, so the objects that a model file cannot hold are defined here.
"""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import numpy as np

import structmargin

N_THREADS = 8


class Signs:
    def joint_feature(self, x, y):
        return y * np.asarray(x)

    def loss(self, y_true, y):
        return float(y_true != y)

    def outputs(self, x):
        return [-1, 1]


def squares(X):
    return np.square(X)


def quadratic(left, right):
    return (left @ right.T + 1) ** 2


def serve(path, objects, calls):
    """Each thread's results of the calls. Each thread starts at another call, so that different inputs overlap."""
    predictor, barrier = structmargin.load_predictor(path, **objects), Barrier(N_THREADS)

    def work(thread):
        barrier.wait()
        order = np.roll(np.arange(len(calls)), -thread * len(calls) // N_THREADS).tolist()
        results = {at: getattr(predictor, calls[at][0])(*calls[at][1]) for at in order}
        return [results[at] for at in range(len(calls))]

    with ThreadPoolExecutor(N_THREADS) as pool:
        return list(pool.map(work, range(N_THREADS)))


if __name__ == "__main__":
    sys.setswitchinterval(1e-5)
    exchange = Path(sys.argv[1])
    results = {name: serve(*job) for name, job in pickle.loads(exchange.read_bytes()).items()}
    exchange.write_bytes(pickle.dumps((results, list(sys.modules))))
