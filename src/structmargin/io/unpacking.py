"""Files to byte streams. The standard library unpacks; this module holds it to the limits and words its errors."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import stat
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import IO, NamedTuple, cast

from structmargin import limits
from structmargin.errors import InputError

from .paths import Parts, files_on_disk, is_hidden, starts_with

STDIN = "standard input"
_MAX_NESTING = 8
_SMALL = 1 << 20
_TRIAL = 1 << 23  # bytes unpacked before the whole size is estimated
_COUNTED = 1 << 16  # bytes at a time. A larger piece gets fresh pages from the system, which doubles the time.
_DOCUMENTS = {
    "word/document.xml": "a Word document; save it as plain text",
    "META-INF/manifest.xml": "an OpenDocument file; save it as xlsx, CSV or plain text",
    "xl/workbook.bin": "a binary Excel workbook; save it as xlsx or CSV",
}
_DECOMPRESSORS: list[tuple[re.Pattern[bytes], Callable[..., object]]] = [
    (re.compile(rb"\x1f\x8b"), gzip.open),
    (re.compile(rb"\xfd7zXZ\x00"), lzma.open),
    (re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"), bz2.open),
]
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)

Opener = Callable[[], IO[bytes]]


class File(NamedTuple):
    """A file that can be opened any number of times. `parts` is its path below the folder or archive given."""

    name: str
    parts: Parts
    opener: Opener
    is_workbook: bool = False
    start: bytes = b""  # its first bytes, uncompressed
    is_plain: bool = False  # known not to be compressed


class Stream:
    """A file's bytes with every layer of compression removed. Faults become errors that name the file."""

    def __init__(self, file: File) -> None:
        self._file, self._name, self._stack = file, file.name, ExitStack()
        self._unpacked, self._is_packed = 0, False
        try:
            with _blaming(file.name):
                self._raw = self._stack.enter_context(file.opener())
                self._stream = self._raw if file.is_plain else self._unwrap(self._raw)
        except BaseException:
            self._stack.close()
            raise

    def _unwrap(self, stream: IO[bytes]) -> IO[bytes]:
        for _ in range(_MAX_NESTING):
            magic = stream.read(10)
            stream.seek(0)
            if not (decompress := _decompressor(magic)):
                return stream
            stream, self._is_packed = self._stack.enter_context(cast(IO[bytes], decompress(stream))), True
        raise InputError(f"{self._name}: compressed more than {_MAX_NESTING} times over; unpack it first")

    def read(self, size: int = _SMALL, /) -> bytes:
        """At most so many bytes, so that the limit is checked in time."""
        before = self._unpacked
        data = self._read(size)
        if before < _TRIAL <= self._unpacked:
            self._foresee()
        return data

    def _foresee(self) -> None:
        """If the file may pass the limit, count its bytes now, so that it is refused before it fills the memory."""
        with _blaming(self._name), self._file.opener() as raw:
            estimate = self._unpacked * raw.seek(0, os.SEEK_END) / max(self._raw.tell(), 1)
        # The estimate errs low, since the decompressor reads ahead.
        if estimate > limits.UNPACKED_BYTES.value / 16:
            with Stream(self._file) as stream:
                while stream._read(_COUNTED):
                    pass

    def _read(self, size: int) -> bytes:
        with _blaming(self._name):
            data = self._stream.read(size)
        if self._is_packed:
            self._unpacked += len(data)
            limits.UNPACKED_BYTES.check(self._unpacked, self._name)
        return data

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()


def _decompressor(start: bytes) -> Callable[..., object] | None:
    return next((call for sign, call in _DECOMPRESSORS if sign.match(start)), None)


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, *_DAMAGE) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{name}: cannot be read: {error.strerror.lower()}") from None
        raise InputError(f"{name}: the packed data is cut short or damaged ({error})") from None
    # What zipfile and tarfile raise for passwords, unknown methods and nonsense in headers.
    except (RuntimeError, ValueError, OverflowError, IndexError) as error:
        raise InputError(f"{name}: cannot be unpacked ({error})") from None


class _Spool(tempfile.SpooledTemporaryFile[bytes]):
    """A temporary file that is closed when its last reader is gone."""

    def __del__(self) -> None:
        self.close()


class _Copy(io.RawIOBase):
    """A reader with a position of its own in a temporary copy, which other readers share."""

    def __init__(self, spool: IO[bytes], size: int) -> None:
        self._spool, self._size, self._position = spool, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1) -> bytes:
        self._spool.seek(self._position)
        data = self._spool.read(size)
        self._position += len(data)
        return data


def _copied(stream: IO[bytes] | Stream, name: str) -> Opener:
    """Copy a stream, so that it can be read again and in any order: to memory while small, else to a temporary file."""
    spool = _Spool(64 * _SMALL)
    try:
        shutil.copyfileobj(stream, spool, _SMALL)
    except OSError as error:
        raise InputError(f"{name}: cannot be copied to {tempfile.gettempdir()}: {error.strerror}") from None
    return cast(Opener, partial(_Copy, spool, spool.tell()))


class Finder:
    """Lists the files that paths stand for, in an order that does not depend on how they were packed."""

    def __init__(self) -> None:
        self._archives: dict[str, list[File]] = {}
        self._unpacked = 0

    def find(self, path: str) -> list[File]:
        if path == "-":
            if sys.stdin is None:
                raise InputError(f"{STDIN} is closed")
            return self._expand(File(STDIN, (), _copied(sys.stdin.buffer, STDIN)))
        on_disk, pattern = files_on_disk(path)
        if not pattern:
            return [file for name, parts in on_disk.items() for file in self._file(name, parts)]
        (archive,) = on_disk
        members = self._archives[archive] = self._archives.get(archive) or self._file(archive, ())
        if chosen := [file for file in members if starts_with(file.parts, pattern)]:
            return chosen
        tops = sorted({file.parts[0] for file in members if file.parts})
        holds = f"; at its top it holds {', '.join(tops[:8])}{', ...' * (len(tops) > 8)}" if tops else ""
        raise InputError(f"{archive}: nothing in it is called {'/'.join(pattern)}{holds}")

    def _file(self, path: str, parts: Parts) -> list[File]:
        if os.path.isfile(path):
            return self._expand(File(path, parts, lambda: open(path, "rb")))
        with _blaming(path), open(path, "rb") as pipe:
            return self._expand(File(path, (), _copied(pipe, path)))

    def _expand(self, file: File, depth: int = 0) -> list[File]:
        """The file itself, or its members if it is an archive."""
        with _blaming(file.name), file.opener() as raw:
            head = raw.read(512)
        if is_packed := _decompressor(head) is not None:
            with Stream(file) as stream:
                head = stream.read(512)
        is_zip = head.startswith((b"PK\x03\x04", b"PK\x05\x06"))
        if not is_zip and head[257:263] != b"ustar\x00" and head[257:265] != b"ustar  \x00":
            return [File(file.name, file.parts, file.opener, start=head[:16], is_plain=not is_packed)]
        if depth == _MAX_NESTING:
            raise InputError(f"{file.name}: archives are nested more than {_MAX_NESTING} deep; unpack it first")
        with Stream(file) as stream:
            copy = _copied(stream, file.name)
        with _blaming(file.name):
            listing = list(_zip_members(copy()) if is_zip else _tar_members(copy()))
        self._unpacked += sum(size for _, size, _ in listing)
        limits.UNPACKED_BYTES.check(self._unpacked, file.name)
        if is_zip and any(name == "xl/workbook.xml" for name, _, _ in listing):
            return [file._replace(opener=copy, is_workbook=True)]
        members = []
        for name, _, opener in listing:
            if is_zip and name in _DOCUMENTS:
                raise InputError(f"{file.name}: this is {_DOCUMENTS[name]}")
            parts = tuple(part for part in name.replace("\\", "/").split("/") if part not in ("", ".", ".."))
            if parts and not any(map(is_hidden, parts)):
                members.append(File("/".join((file.name, *parts)), file.parts + parts, opener))
        members.sort(key=lambda member: member.parts)
        return [found for member in members for found in self._expand(member, depth + 1)]


def _zip_members(stream: IO[bytes]) -> Iterator[tuple[str, int, Opener]]:
    archive = zipfile.ZipFile(stream)
    for info in archive.infolist():
        if not info.filename.endswith("/") and not stat.S_ISLNK(info.external_attr >> 16):
            yield info.filename, info.file_size, partial(archive.open, info)


def _tar_members(stream: IO[bytes]) -> Iterator[tuple[str, int, Opener]]:
    archive, members = tarfile.TarFile(fileobj=stream), dict[str, tarfile.TarInfo]()
    for info in archive:
        if info.size < 0:
            raise tarfile.TarError(f"{info.name} has a negative size")
        if info.isreg() or (info.islnk() and info.linkname in members):
            members[info.name] = info if info.isreg() else members[info.linkname]
    # tarfile takes a missing or garbled header for the end of the archive.
    stream.seek(archive.offset)
    if stream.read(512) != bytes(512):
        raise tarfile.TarError("the archive has no proper end")
    for name, info in members.items():
        if info.size <= _SMALL and not info.issparse():  # for thousands of small files, this is quicker
            yield name, info.size, partial(_part, stream, info.offset_data, info.size)
        else:
            yield name, info.size, cast(Opener, partial(archive.extractfile, info))


def _part(stream: IO[bytes], start: int, size: int) -> IO[bytes]:
    stream.seek(start)
    return io.BytesIO(stream.read(size))
