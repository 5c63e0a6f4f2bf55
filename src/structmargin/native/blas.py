"""The limit on the threads of BLAS during training."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock, Thread, get_ident
from typing import Protocol


class _Library(Protocol):
    """A BLAS library, as threadpoolctl controls it."""

    def get_num_threads(self) -> int | None: ...

    def set_num_threads(self, num_threads: int) -> object: ...


_Setting = tuple[_Library, int]


def _loaded_libraries() -> list[_Library]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_threads(library: _Library, n_threads: int) -> None:
    """Set a library's threads from any thread.

    Since threadpoolctl 3.8, OpenBLAS obeys only its controlling thread, so this takes control and gives it up again.
    """
    release = getattr(library, "clear_controlling_thread", lambda force: None)
    release(force=True)
    library.set_num_threads(n_threads)
    release(force=True)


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
        self._shared_settings: list[_Setting] = []

    def enter(self) -> list[_Setting]:
        """Set the limit, and return the settings that this thread must restore itself."""
        own = []
        with self._lock:
            if self._n_modules != len(sys.modules):  # an import may have loaded another library
                self._libraries, self._n_modules = _loaded_libraries(), len(sys.modules)
            for library, found in self._unlimited():
                # If a limit that another thread sets shows here too, the setting belongs to the whole process.
                other = Thread(target=_set_threads, args=(library, 1))
                other.start()
                other.join()
                if library.get_num_threads() == 1:
                    self._shared_settings.append((library, found))
                else:
                    _set_threads(library, 1)
                    own.append((library, found))
            self._callers.append(get_ident())
        return own

    def leave(self, own: list[_Setting]) -> None:
        with self._lock:
            self._callers.remove(get_ident())
            while not self._callers and self._shared_settings:
                _set_threads(*self._shared_settings.pop())
            for setting in own:
                _set_threads(*setting)

    def limit_new_thread(self) -> None:
        with self._lock:
            for library, _ in self._unlimited() if self._callers else ():
                _set_threads(library, 1)

    def _unlimited(self) -> list[_Setting]:
        return [(library, found) for library in self._libraries if (found := library.get_num_threads() or 1) > 1]

    def after_fork(self) -> None:
        """Only the thread that forked lives on in the child."""
        self._lock = Lock()
        self._callers = [caller for caller in self._callers if caller == get_ident()]


_LIMIT = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_LIMIT.after_fork)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A context in which results do not depend on the machine's cores, and `n_jobs` alone sets the threads.

    Contexts may nest, and may overlap in threads. Each covers the libraries that are loaded when it starts.
    """
    own = _LIMIT.enter()
    try:
        yield
    finally:
        _LIMIT.leave(own)


def inherit_blas_limit() -> None:
    """Apply the limit, if it is in force, to a new thread of a pool. A thread's own settings end with it."""
    _LIMIT.limit_new_thread()
