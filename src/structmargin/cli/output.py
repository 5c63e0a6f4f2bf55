"""Where results go."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import BinaryIO

from .console import say, to_json, visible
from .plugin import Result

_PACKINGS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def show(result: Result, as_json: bool) -> None:
    say(*([to_json(result.values)] if as_json else result.lines))


@contextmanager
def writer(path: str | None) -> Iterator[Callable[[str], None]]:
    """A function that writes UTF-8 text to standard output, or to a file that appears only once it is complete.

    A file is compressed if its name says so.
    """
    if path is None:
        yield _write_to(sys.stdout.buffer)
        return
    from structmargin.storage.atomic import replacing

    with replacing(path) as stream:
        packing = _PACKINGS.get(os.path.splitext(path)[1].lower())
        with import_module(packing).open(stream, "wb") if packing else nullcontext(stream) as packed:
            yield _write_to(packed)


def unpacked_name(path: str) -> str:
    """`a.csv` for `a.csv.gz`."""
    stem, suffix = os.path.splitext(path)
    return stem if suffix.lower() in _PACKINGS else path


def _write_to(stream: BinaryIO) -> Callable[[str], None]:
    terminal = stream.isatty()

    def write(text: str) -> None:
        stream.write((visible(text.replace("\r\n", "\n")) if terminal else text).encode(errors="backslashreplace"))
        stream.flush()

    return write
