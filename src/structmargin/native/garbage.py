"""Pausing Python's garbage collector."""

import gc
from contextlib import AbstractContextManager


def collection_paused() -> AbstractContextManager[None]:
    """For code that makes many objects and no cycles, which the collector would search again and again."""
    return _Pause()


class _Pause:
    """Not a generator, because a generator's end allocates an exception, and that would start a collection at once."""

    def __enter__(self) -> None:
        self._was_collecting = gc.isenabled()
        gc.disable()

    def __exit__(self, *_: object) -> None:
        if self._was_collecting:
            gc.enable()
