"""Python threads for compiled kernels, which release the interpreter lock, and the limit on the threads of BLAS."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from numbers import Integral
from threading import Lock, get_ident
from typing import Protocol, Self, TypeVar

from structmargin.errors import InputError

T = TypeVar("T")
R = TypeVar("R")


def count_workers(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is 1, -1 is all cores, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(n_jobs) if n_jobs > 0 else max(1, cores + 1 + int(n_jobs))


class Threads:
    """A pool that keeps results in order. Cut work by size, never by `count`, so results do not depend on it."""

    def __init__(self, n_jobs: int | None = None) -> None:
        self.count = count_workers(n_jobs)
        self._pool = ThreadPoolExecutor(self.count - 1, initializer=_BLAS.limit_worker) if self.count > 1 else None

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Apply a function to every item. The calling thread works too, and the earliest item's error is raised."""
        items = list(items)
        if self._pool is None or len(items) < 2:
            return [function(item) for item in items]
        results: dict[int, R] = {}
        errors: dict[int, BaseException] = {}
        queue = iter(range(len(items)))

        def drain() -> None:
            while not errors and (index := next(queue, None)) is not None:
                try:
                    results[index] = function(items[index])
                except BaseException as error:
                    errors[index] = error

        helpers = [self._pool.submit(drain) for _ in range(min(self.count, len(items)) - 1)]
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
        """Like `map`, but the results go in order to `consume`, on one thread at a time, while the others work on.

        It gets `least` or more at a time, but for the last. How many depends on timing, so that must not matter to it.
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


class _Library(Protocol):
    """A BLAS library, as threadpoolctl controls it."""

    filepath: str

    def get_num_threads(self) -> int | None: ...

    def set_num_threads(self, num_threads: int) -> object: ...


def _loaded_libraries() -> list[_Library]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_threads(library: _Library, n_threads: int) -> None:
    """Since version 3.8, threadpoolctl's public setter for OpenBLAS obeys only the first living thread that used it.

    Here the thread that lifts a limit is often not the one that set it, so this calls the setter underneath.
    """
    getattr(library, "_real_set_num_threads", library.set_num_threads)(n_threads)


class _BlasLimit:
    """Holds each BLAS library at one thread while any caller needs that, and then restores what it found.

    Most libraries have one setting for the whole process, which the last caller to leave restores. Some (MKL, and
    OpenBLAS on OpenMP) have a setting for each thread, which each caller restores for itself.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._callers: list[int] = []  # a thread's identity, once for each of its open contexts
        self._libraries: list[_Library] = []
        self._n_modules = 0
        self._per_thread: dict[str, bool] = {}
        self._shared_settings: dict[str, tuple[_Library, int]] = {}

    def enter(self) -> list[tuple[_Library, int]]:
        """Set the limit, and return the settings that this thread must restore itself."""
        own = []
        with self._lock:
            if self._n_modules != len(sys.modules):  # an import may have loaded another library
                self._libraries, self._n_modules = _loaded_libraries(), len(sys.modules)
            for library in self._libraries:
                if (found := library.get_num_threads() or 1) == 1:
                    continue
                if self._limit(library, found):
                    own.append((library, found))
                else:
                    self._shared_settings.setdefault(library.filepath, (library, found))
            self._callers.append(get_ident())
        return own

    def _limit(self, library: _Library, found: int) -> bool:
        """Limit a library, and say whether that holds for this thread alone. The first time, another thread looks."""
        if library.filepath in self._per_thread:
            _set_threads(library, 1)
        else:
            with ThreadPoolExecutor(1) as other:
                before = other.submit(library.get_num_threads).result()
                _set_threads(library, 1)
                after = other.submit(library.get_num_threads).result()
            self._per_thread[library.filepath] = (before, after) != (found, 1)
        return self._per_thread[library.filepath]

    def leave(self, own: list[tuple[_Library, int]]) -> None:
        with self._lock:
            self._callers.remove(get_ident())
            while not self._callers and self._shared_settings:
                _set_threads(*self._shared_settings.popitem()[1])
            for setting in own:
                _set_threads(*setting)

    def limit_worker(self) -> None:
        """Pass the limit on to a new thread of a pool, whose own settings end with it."""
        for library in self._libraries if self._callers else ():
            if self._per_thread.get(library.filepath):
                _set_threads(library, 1)

    def after_fork(self) -> None:
        """Only the thread that forked lives on in the child."""
        self._lock = Lock()
        self._callers = [caller for caller in self._callers if caller == get_ident()]


_BLAS = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_BLAS.after_fork)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A context in which results do not depend on the machine's cores, and `n_jobs` alone sets the threads.

    Contexts may nest, and may overlap in threads. Each covers the libraries that are loaded when it starts.
    """
    own = _BLAS.enter()
    try:
        yield
    finally:
        _BLAS.leave(own)
