"""Python threads for compiled kernels, which release the interpreter lock."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from numbers import Integral
from threading import Lock
from typing import Self, TypeVar

from structmargin.errors import InputError

from .blas import inherit_blas_limit

T = TypeVar("T")
R = TypeVar("R")


def count_workers(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is 1, -1 is all cores, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    if n_jobs > 0:
        return int(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores + 1 + int(n_jobs))


class Threads:
    """A thread pool that keeps results in order. Split work by size, not by `count`, so results never depend on it."""

    def __init__(self, n_jobs: int | None = None) -> None:
        self.count = count_workers(n_jobs)
        self._pool: ThreadPoolExecutor | None = None  # made when there is first more than one item

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Apply a function to every item. The calling thread works too, and the earliest item's error is raised."""
        items = list(items)
        if self.count == 1 or len(items) < 2:
            return [function(item) for item in items]
        pool = self._pool = self._pool or ThreadPoolExecutor(self.count - 1, initializer=inherit_blas_limit)
        results: dict[int, R] = {}
        errors: dict[int, BaseException] = {}
        queue = iter(range(len(items)))

        def drain() -> None:
            while not errors and (index := next(queue, None)) is not None:
                try:
                    results[index] = function(items[index])
                except BaseException as error:
                    errors[index] = error

        helpers = [pool.submit(drain) for _ in range(min(self.count, len(items)) - 1)]
        drain()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        if errors:
            raise errors[min(errors)]
        return [results[index] for index in range(len(items))]

    def pipe(
        self, function: Callable[[T], R], items: Sequence[T], consume: Callable[[list[R]], None], least: int
    ) -> None:
        """Like `map`, but pass the results to `consume` in order, on one thread at a time, while the others go on.

        Each call but the last gets at least `least` results. The exact number depends on timing, so it must not
        affect what `consume` computes.
        """
        results: dict[int, R] = {}
        lock, taken = Lock(), 0

        def catch_up(least: int) -> None:
            nonlocal taken
            while (stop := next(k for k in count(taken) if k not in results)) >= taken + least:
                ready, taken = [results.pop(k) for k in range(taken, stop)], stop
                consume(ready)

        def work(index: int) -> None:
            results[index] = function(items[index])
            if lock.acquire(blocking=False):
                catch_up(least)  # an error keeps the lock, so that nothing more is consumed
                lock.release()

        self.map(work, range(len(items)))
        catch_up(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:
            self._pool.shutdown()
