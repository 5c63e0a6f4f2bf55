"""Writing a file so that a failure, or a kill, leaves the old one whole."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from typing import BinaryIO

from structmargin.errors import InputError

Path = str | os.PathLike[str]


def _is_special(path: Path) -> bool:
    """A device or a pipe, which cannot be replaced and has nothing to lose."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _open_beside(path: Path) -> tuple[BinaryIO, str, str]:
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    if os.path.isdir(target) or os.fspath(path).endswith(("/", os.sep)):
        raise InputError(f"cannot write {os.fspath(path)}: it is a folder")
    if not os.path.isdir(folder):
        raise InputError(f"cannot write {os.fspath(path)}: its folder does not exist")
    if os.path.exists(target) and not os.access(target, os.W_OK):
        raise InputError(f"cannot write {os.fspath(path)}: it is read-only")
    temporary = os.path.join(folder, f".{name[:100]}.{os.urandom(4).hex()}.tmp")
    try:
        with contextlib.suppress(FileNotFoundError):
            os.stat(target)  # finds a name that is too long
        return open(temporary, "xb"), temporary, target
    except OSError as error:
        raise InputError(f"cannot write {os.fspath(path)}: {error.strerror}") from None


def check_writable(path: Path) -> None:
    """Find out before a long run whether its result can be written."""
    if not _is_special(path):
        stream, temporary, _ = _open_beside(path)
        stream.close()
        os.unlink(temporary)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose contents take the path's place, all at once, when the block ends without an error."""
    if _is_special(path):
        with open(path, "wb") as direct:
            yield direct
        return
    stream, temporary, target = _open_beside(path)
    try:
        with stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if os.path.exists(target):
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise
