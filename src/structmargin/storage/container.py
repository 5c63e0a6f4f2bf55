"""One versioned, checksummed file of JSON and arrays. docs/model-file.md gives the layout."""

import hashlib
import json
import math
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from structmargin import __version__, limits
from structmargin.errors import InputError, LimitError, ModelFileError

from . import codec
from .atomic import Path, replacing
from .checks import require
from .migrations import migrate, migrate_checkpoint

FORMAT = 2
_MAGIC = b"\x89SSVM\r\n\x1a"
_START = struct.Struct("<8sIQI")  # magic, format version, length of the file, length of the directory
_DIGEST = 32
_INFLATED_AT_ONCE = 2**15  # bytes of input


def write(path: Path, kind: str, state: Any, compress: bool = True) -> None:
    """Store nested plain values and arrays, atomically. `kind` says what the file is, for `reading`."""
    arrays: list[np.ndarray] = []
    text = json.dumps(codec.encode(state, arrays), separators=(",", ":"), allow_nan=False)
    entries, payloads = [], []
    for array in [np.frombuffer(text.encode(), np.uint8), *arrays]:
        little = array.astype(array.dtype.newbyteorder("<"), order="C", copy=False)
        payload: Any = little.reshape(-1).view(np.uint8)
        deflated = compress and len(zlib.compress(payload[: 2**16], 1)) < 0.8 * len(payload[: 2**16])
        payloads.append(zlib.compress(payload, 3) if deflated else payload)
        entries.append([little.dtype.str, list(array.shape), bool(deflated), len(payloads[-1])])
    directory = json.dumps({"kind": kind, "written_by": __version__, "sections": entries}).encode()
    length = _START.size + len(directory) + sum(map(len, payloads)) + _DIGEST
    digest = hashlib.sha256()
    with replacing(path) as stream:
        for piece in (_START.pack(_MAGIC, FORMAT, length, len(directory)), directory, *payloads):
            digest.update(piece)
            stream.write(piece)
        stream.write(digest.digest())


@contextmanager
def reading(path: Path, kind: str) -> Iterator[Any]:
    """The stored state, in the current format. A fault while the block takes it apart is reported as damage."""
    name = os.fspath(path)
    content = _verified(name, kind)
    try:
        _, version, _, length = _START.unpack_from(content)
        directory = json.loads(bytes(content[_START.size : _START.size + length]))
        if directory["kind"] != kind:
            raise Refusal(f"it is a {directory['kind']}, not a {kind}")
        text, *arrays = _sections(content[_START.size + length : -_DIGEST], directory["sections"], name)
        del content  # so that it is not held beside the model that the block builds
        state = json.loads(text.tobytes(), object_hook=codec.decoder(arrays))
        yield migrate(state, version) if kind == "model" else migrate_checkpoint(state, version)
    except LimitError:
        raise
    except Refusal as refusal:
        raise ModelFileError(f"{name}: {refusal}") from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, zlib.error) as error:
        cause = error if isinstance(error, InputError) else f"its contents are not those of a {kind} ({error!r})"
        raise ModelFileError(f"{name}: the {kind} is damaged: {cause}") from error


def stored_kind(path: Path) -> str | None:
    """What a file of this layout says that it is, without checking it. None for any other file."""
    with suppress(OSError), open(path, "rb") as stream:
        if (start := stream.read(_START.size + 32)).startswith(_MAGIC):
            return "checkpoint" if start[_START.size :].startswith(b'{"kind": "checkpoint"') else "model"
    return None


class Refusal(Exception):
    """Raised inside `reading` for a sound file that cannot be used as asked."""


def _verified(name: str, kind: str) -> memoryview:
    try:
        with open(name, "rb") as stream:
            start = stream.read(_START.size)
            if not start or not _MAGIC.startswith(start[: len(_MAGIC)]):
                raise ModelFileError(f"{name}: not a structmargin {kind}{'' if start else ': the file is empty'}")
            content = memoryview(start + stream.read())
    except OSError as error:
        raise ModelFileError(f"{name}: cannot read the {kind}: {error.strerror}") from None
    _, version, length, _ = _START.unpack(start) if len(start) == _START.size else (b"", 0, math.inf, 0)
    if version > FORMAT:
        raise ModelFileError(
            f"{name}: the {kind} has format {version}, from a newer release; structmargin {__version__} reads "
            f"formats up to {FORMAT}. Upgrade structmargin."
        )
    if len(content) < length:
        raise ModelFileError(f"{name}: the {kind} is damaged: it is cut short after {len(content):,} bytes")
    if hashlib.sha256(content[:-_DIGEST]).digest() != content[-_DIGEST:]:
        raise ModelFileError(f"{name}: the {kind} is damaged: its checksum does not match, so it was altered")
    return content


def _sections(body: memoryview, entries: list[Any], name: str) -> list[np.ndarray]:
    arrays, total = [], 0
    for type_name, shape, deflated, length in entries:
        require(isinstance(type_name, str) and type_name[1:2] in tuple("biuf"), "an array is not of numbers")
        require(all(type(n) is int and n >= 0 for n in [*shape, length]), "an array has an impossible size")
        dtype = np.dtype(type_name)
        size = math.prod(shape) * dtype.itemsize
        total += size
        limits.UNPACKED_BYTES.check(total, name)
        payload = _inflated(body[:length], size) if deflated else np.frombuffer(body[:length], np.uint8).copy()
        require(len(payload) == size, "an array does not have its stated size")
        arrays.append(payload.view(dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False))
        body = body[length:]
    return arrays


def _inflated(deflated: memoryview, size: int) -> np.ndarray:
    """The bytes, but at most one more than `size`. They are unpacked a piece at a time, so that no copy is made."""
    inflater, out, done = zlib.decompressobj(), np.empty(size + 1, np.uint8), 0
    for start in range(0, len(deflated), _INFLATED_AT_ONCE):
        piece = inflater.decompress(deflated[start : start + _INFLATED_AT_ONCE], len(out) - done)
        out[done : done + len(piece)] = np.frombuffer(piece, np.uint8)
        done += len(piece)
        if done > size or inflater.eof:
            break
    return out[:done]
