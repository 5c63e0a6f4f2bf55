"""Compiled kernels on disk, a file for each kernel, signature and processor.

A file's name says all that its code depends on. No time or path is part of that, so a cache may be copied or shipped.
It is only a cache: a file that is missing, damaged or cannot be written just means that the kernel is compiled.
"""

import os
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

if sys.platform != "win32":
    import fcntl

_SHIPPED = Path(__file__).with_name("compiled")  # which only a wheel from `make wheel` has
_LONGEST_WAIT = 60.0  # seconds. No kernel takes this long, so the process that holds the lock must be stopped.
_IN_PACKAGE = Path(__file__).with_name("__pycache__") / "kernels"


class Key(NamedTuple):
    kernel: str  # its module and name
    source: str  # a digest of its source and of all that it uses
    variant: str  # a digest of the argument types, and of the versions and settings of the compiler

    def file_name(self, target: str) -> str:
        return f"{self.kernel}-{self.source}-{self.variant}-{target}.kernel"


def folders() -> list[Path]:
    """Where kernels are kept. The first folder that can be written takes the new ones."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "structmargin")]
    home = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    return [_IN_PACKAGE, Path(home, "structmargin")] if os.path.isabs(home) else [_IN_PACKAGE]


def writable_folder() -> Path | None:
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


def read(key: Key, targets: list[str]) -> Iterator[bytes]:
    """The content of each whole file for this key, with the earlier targets first."""
    places = [*folders(), _SHIPPED]
    for path in (folder / key.file_name(target) for target in targets for folder in places):
        try:
            data = path.read_bytes()
        except OSError:
            continue
        if data[:4] == _checksum(data[4:]):  # LLVM would crash on damaged code.
            yield data[4:]


def holds(kernel: str) -> bool:
    """Whether any code for this kernel is kept, whatever its source and target. This needs no import of Numba."""
    return any(any(folder.glob(f"{kernel}-*.kernel")) for folder in [*folders(), _SHIPPED] if os.path.isdir(folder))


def write(key: Key, target: str, content: bytes) -> None:
    if (folder := writable_folder()) is None:
        return
    path = folder / key.file_name(target)
    partial = path.with_suffix(f".{os.urandom(4).hex()}.tmp")
    with suppress(OSError):
        try:
            partial.write_bytes(_checksum(content) + content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        if folder == _IN_PACKAGE:  # Other folders may also serve other installations, with other sources.
            for other in folder.glob(f"{key.kernel}-*"):
                if not other.name.startswith(f"{key.kernel}-{key.source}-"):
                    other.unlink()


@contextmanager
def compiling(key: Key, target: str) -> Iterator[None]:
    """Wait until no other process is compiling this kernel, and keep the others waiting meanwhile.

    The lock only saves work. Where it cannot be had, several processes compile the same kernel.
    """
    with ExitStack() as held:
        if sys.platform != "win32" and (folder := writable_folder()):
            path = (folder / key.file_name(target)).with_suffix(".lock")
            with suppress(OSError):
                _lock(held.enter_context(path.open("wb")))
                held.callback(_remove, path)
        yield


def _lock(file: BinaryIO) -> None:
    """Unlike `flock`, this kind of lock does not pass to a child that is forked while it is held."""
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline:
        with suppress(BlockingIOError, PermissionError):
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        time.sleep(0.02)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4, "little")
