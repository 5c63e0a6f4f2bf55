"""The one way in for every reader: paths to numbered lines of text."""

import codecs
import io
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, partial

import webencodings

from structmargin import limits
from structmargin.errors import InputError, InputWarning

from .unpacking import File, Finder, Stream

_CHUNK = 1 << 18
_HEAD = 1 << 15
_PACKING = re.compile(r"(\.(gz|bz2|xz|zip|tar|tgz))+$", re.IGNORECASE)
_NOTES = re.compile(r"(README|LICEN[CS]E|COPYING)(\..*)?")
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old Excel or Word file; save it as xlsx or CSV",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard; unpack it first",
    b"7z\xbc\xaf": "a 7-Zip archive; unpack it first",
    b"Rar!\x1a": "a RAR archive; unpack it first",
    b"%PDF-": "a PDF file, not text",
    b"{\\rtf": "rich text (RTF); save it as plain text",
}


class Source:
    """One text file, wherever and however it is stored. It can be read any number of times.

    `name` is for messages. `parts` is the path below the folder or archive that was given, and empty for a plain file.
    Only LF, CRLF and CR end a line, and lines count from 1.
    """

    def __init__(self, file: File, encoding: str | None = None, said: set[str] | None = None) -> None:
        self._file, self._encoding = file, _codec(encoding or "utf-8")
        self._said = set() if said is None else said
        self.name, self.parts, self.is_workbook = file.name, file.parts, file.is_workbook
        self.start, self._head_is_all = file.start, False  # `start` has the first bytes, uncompressed

    @classmethod
    def from_text(cls, text: str, name: str = "text") -> "Source":
        return cls(File(name, (), partial(io.BytesIO, text.encode("utf-8", "surrogatepass"))), "utf-8")

    @property
    def suffix(self) -> str:
        """The name's ending in lower case, compression aside: `.csv` for `Data.CSV.gz`."""
        return os.path.splitext(_PACKING.sub("", self.name))[1].lower()

    def place(self, line: int | None = None) -> str:
        return self.name if line is None else f"{self.name}, line {line}"

    def error(self, line: int | None, cause: str) -> InputError:
        """The error to raise for a fault at a line, or with None in the file as a whole."""
        return InputError(f"{self.place(line)}: {cause}")

    def warn(self, line: int | None, cause: str) -> None:
        """Warn, unless a file of the same input has already drawn a warning with this cause."""
        if cause not in self._said:
            self._said.add(cause)
            warnings.warn(f"{self.place(line)}: {cause}", InputWarning, stacklevel=2)

    @cached_property
    def head(self) -> str:
        """The first whole lines (32 KB or more), for telling formats apart."""
        held, size, has_skipped = list[str](), 0, False
        for _, text in self.blocks():
            if not held and text.isspace():
                has_skipped = True
            else:
                held.append(text)
                size += len(text)
            if size >= _HEAD:
                break
        self._head_is_all = size < _HEAD and not has_skipped
        return "".join(held)

    def text(self, lenient: bool = False) -> str:
        """The whole text, with every line ended by LF. `lenient` lets zero bytes pass."""
        return self.head if self._head_is_all else "".join(text for _, text in self.blocks(lenient))

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line's number and its text without the line end, read as they are asked for."""
        for first, text in self.blocks():
            yield from enumerate(text[:-1].split("\n"), first)

    def blocks(self, lenient: bool = False) -> Iterator[tuple[int, str]]:
        """Runs of whole lines, each line ended by LF, with the number of the first."""
        line, longest = 1, limits.LINE_LENGTH.value
        unended: list[str] = []
        n_unended = 0
        try:
            for text in self._decoded():
                if not lenient and "\0" in text:
                    at = line + text.count("\n", 0, text.index("\0"))
                    raise self.error(at, "a zero byte, so this is not text (for UTF-16, see --encoding)")
                if n_unended + len(text) > longest:
                    self._check_lengths(text, line, n_unended)
                if end := text.rfind("\n") + 1:
                    block = "".join([*unended, text[:end]])
                    yield line, _without_marks(block)
                    line += block.count("\n")
                    unended, n_unended = [], 0
                unended.append(text[end:])
                n_unended += len(text) - end
        except UnicodeError as error:
            raise self._not_decodable(error, line) from None
        if last := _without_marks("".join(unended)).rstrip("\x1a"):
            yield line, last + "\n"

    def open(self) -> Stream:
        """The file's bytes, uncompressed."""
        return Stream(self._file)

    def _check_lengths(self, text: str, line: int, carried: int) -> None:
        lengths = [len(piece) for piece in text.split("\n")]
        lengths[0] += carried
        limits.LINE_LENGTH.check(max(lengths), self.place(line + lengths.index(max(lengths))))

    def _not_decodable(self, error: UnicodeError, line: int) -> InputError:
        cause = f"the text cannot be decoded ({error})"
        if isinstance(error, UnicodeDecodeError):
            line += _with_lf(error.object[: error.start].decode(error.encoding, "replace")).count("\n")
            name = self._encoding.name if error.encoding == "charmap" else error.encoding
            cause = f"byte 0x{error.object[error.start : error.start + 1].hex()} is not valid {name.upper()}"
        advice = "Save the file as UTF-8, or give the encoding of DATA with --encoding, such as latin-1 or cp1251"
        return self.error(line, f"{cause}. {advice}")

    def _decoded(self) -> Iterator[str]:
        if self.is_workbook:
            raise self.error(None, "this is a spreadsheet, and text is needed here")
        with self.open() as stream:
            data, held = stream.read(_CHUNK), ""
            for magic, kind in _FOREIGN.items():
                if data.startswith(magic):
                    raise self.error(None, f"this is {kind}")
            decoder = webencodings.IncrementalDecoder(self._encoding, errors="strict")  # it obeys a byte-order mark
            while data:
                following = stream.read(_CHUNK)
                text = held + decoder.decode(data, final=not following)
                # The LF of a CRLF may be in the next chunk.
                n_held = (text.endswith("\r") + text.endswith("\r\r")) if following else 0
                held = "\r" * n_held
                yield _with_lf(text[: len(text) - n_held])
                data = following


Input = str | os.PathLike[str] | Source
Inputs = Input | Iterable[Input]


def sources(inputs: Inputs, encoding: str | None = None) -> list[Source]:
    """The files meant by one path or several: at least one, or an error.

    A path is a file, a folder, an archive, a glob, a part of an archive (`a.tar.gz/train`, `a.zip/*/0*.txt`), or `-`
    for standard input. Members come sorted by name, without hidden files, READMEs and licences.
    """
    finder, said, found = Finder(), set[str](), list[Source]()
    for item in [inputs] if isinstance(inputs, str | os.PathLike | Source) else inputs:
        if isinstance(item, Source):
            found.append(item)
            continue
        files = _without_notes(finder.find(os.fspath(item)))
        if not files:
            raise InputError(f"{os.fspath(item)}: holds no files")
        found += [Source(file, encoding, said) for file in files]
    if not found:
        raise InputError("no input was given")
    return found


def source(path: Input, encoding: str | None = None) -> Source:
    """The single file meant by a path."""
    found = sources(path, encoding)
    if len(found) > 1:
        raise InputError(f"{path}: holds {len(found):,} files, and one is needed here, such as {found[0].name}")
    return found[0]


@cache
def _codec(name: str) -> webencodings.Encoding:
    try:
        "a".encode(name)  # refuses codecs that are not for text, such as hex
        return webencodings.Encoding(name, codecs.lookup(name))
    except (LookupError, ValueError):
        raise InputError(f"unknown encoding {name!r}; try utf-8, utf-16, latin-1 or cp1252") from None


def _without_notes(files: list[File]) -> list[File]:
    notes = [file for file in files if file.parts and _NOTES.fullmatch(file.parts[-1])]
    if not notes or len(notes) == len(files):
        return files
    others = f" and {len(notes) - 1} more like it" if len(notes) > 1 else ""
    warnings.warn(f"{notes[0].name}{others}: left out, as a note about the data", InputWarning, stacklevel=3)
    skipped = set(notes)
    return [file for file in files if file not in skipped]


def _with_lf(text: str) -> str:
    # CR CR LF is what Windows makes of a CRLF written in text mode.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _without_marks(block: str) -> str:
    """Drop byte-order marks at the starts of lines, where joining files leaves them."""
    return block.lstrip("\ufeff").replace("\n\ufeff", "\n") if "\ufeff" in block else block
