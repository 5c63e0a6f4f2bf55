"""`fit` leaves the process as it found it."""

import gc
import logging
import os
import random
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from structmargin import AlignmentSVM, MulticlassSVM, SequenceSVM
from structmargin.native import blas, threads

X = np.random.default_rng(0).normal(size=(12, 3))
Y = np.arange(12) % 2


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    with threadpool_limits(2, "blas"):
        if blas_threads() != {2}:
            pytest.skip("this BLAS cannot run on two threads")
        yield


class PausedFit:
    """A fit on a thread of its own, which waits inside the solver until it is told to finish."""

    def __init__(self, pool, fails=False):
        self.inside, self.go_on, self.seen, self.fails = threading.Event(), threading.Event(), set(), fails
        self.future = pool.submit(MulticlassSVM(kernel=self.kernel).fit, X, Y)
        assert self.inside.wait(300)

    def kernel(self, left, right):
        self.inside.set()
        assert self.go_on.wait(300)
        self.seen |= blas_threads()
        if self.fails:
            raise KeyError("broken")
        return left @ right.T

    def finish(self):
        self.go_on.set()
        return self.future.exception()


@pytest.mark.usefixtures("two_blas_threads")
@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_overlapping_fits_keep_one_blas_thread_and_restore_the_rest(order):
    with ThreadPoolExecutor(3) as pool:
        fits = [PausedFit(pool, fails=k == 1) for k in range(3)]
        errors = {k: fits[k].finish() for k in order}
    assert errors[0] is errors[2] is None and isinstance(errors[1], KeyError)
    assert [fit.seen for fit in fits] == [{1}] * 3
    assert blas_threads() == {2}


class Library:
    """A stand-in for BLAS, with one setting for the process or one for each thread."""

    def __init__(self, per_thread):
        self.owner = threading.local() if per_thread else self

    def get_num_threads(self):
        return getattr(self.owner, "n_threads", 4)

    def set_num_threads(self, num_threads):
        self.owner.n_threads = num_threads


@pytest.fixture
def libraries(monkeypatch):
    loaded = []
    monkeypatch.setattr(blas, "_LIMIT", blas._BlasLimit())
    monkeypatch.setattr(blas, "_loaded_libraries", loaded.copy)
    return loaded


@pytest.mark.parametrize("per_thread", [False, True])
def test_the_first_to_start_may_end_first_with_either_kind_of_library(libraries, per_thread):
    libraries.append(library := Library(per_thread))
    first, second = blas.one_blas_thread(), blas.one_blas_thread()
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        with threads.Threads(2) as pool, blas.one_blas_thread():
            both = threading.Barrier(2)
            assert pool.map(lambda _: (both.wait(60), library.get_num_threads())[1], range(2)) == [1, 1]
        assert library.get_num_threads() == 1
        first.__exit__(None, None, None)
        assert other.submit(library.get_num_threads).result() == 1
        other.submit(second.__exit__, None, None, None).result()
        assert library.get_num_threads() == other.submit(library.get_num_threads).result() == 4


def test_a_library_imported_after_the_first_fit_is_limited_too(libraries, monkeypatch):
    with blas.one_blas_thread():
        libraries.append(library := Library(False))
        monkeypatch.setitem(sys.modules, "a_module_with_its_own_blas", sys)
    with blas.one_blas_thread():
        assert library.get_num_threads() == 1
    assert library.get_num_threads() == 4


def process_state():
    return {
        "blas": blas_threads(),
        "threads": set(threading.enumerate()),
        "environment": dict(os.environ),
        "floating point": np.geterr(),
        "random": (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]),
        "warnings": list(warnings.filters),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "interpreter": (sys.getrecursionlimit(), sys.getswitchinterval()),
        "logging": (logging.root.level, list(logging.root.handlers)),
    }


@pytest.mark.usefixtures("two_blas_threads")
def test_a_fit_changes_no_setting_of_the_process():
    def fit_all():
        MulticlassSVM(kernel="rbf", n_jobs=2).fit(X, Y)
        SequenceSVM(n_jobs=2).fit([["a", "b"], ["b"]], [["X", "Y"], ["Y"]])
        AlignmentSVM(n_jobs=2).fit([("ACG", "AG")], [("ACG", "A-G")])

    fit_all()  # other libraries add warning filters when they are first imported
    before = process_state()
    fit_all()
    assert process_state() == before
