"""SVM-light and LIBSVM: `label [qid:N] index:value ... [# comment]` on each line."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from structmargin import limits
from structmargin.engine.scoring.rows import SparseRows
from structmargin.errors import InputError
from structmargin.io.output import quoted
from structmargin.io.places import LinePlaces
from structmargin.io.sentences import checked_places, nonempty
from structmargin.io.source import Source
from structmargin.ragged import bounds_of

from ..table import is_number, is_short, number_text

_CHUNK_CELLS = 1 << 18
_KEYWORD = re.compile(r"(qid|sid|cost):(\S*)\s*")
_DIGITS = b"0123456789+-.eE"
_INDEX_RANGE = 2**31 - 2


@dataclass(eq=False)
class SvmLight:
    """Rows with their labels ("" where absent) and comments. `offsets` is None unless they are read as sequences."""

    rows: SparseRows
    labels: list[str]
    comments: list[str]
    zero_based: bool
    place: LinePlaces
    offsets: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels) if self.offsets is None else len(self.offsets) - 1


class _Line(NamedTuple):
    number: int
    label: str
    qid: str | None
    pairs: str
    n_pairs: int
    comment: str


def read_svmlight(source: Source, zero_based: bool | None = None) -> Iterator[SvmLight]:
    """Chunks of rows, each as wide as its highest index. With `zero_based=None`, the whole file is read to find out."""
    return _read(source, zero_based, as_sequences=False)


def read_svmlight_sequences(source: Source, zero_based: bool | None = None) -> Iterator[SvmLight]:
    """Like `read_svmlight`, in whole sequences: runs of lines with the same `qid`."""
    return _read(source, zero_based, as_sequences=True)


def _read(source: Source, zero_based: bool | None, as_sequences: bool) -> Iterator[SvmLight]:
    chunks = nonempty(source, (_parse(source, lines, as_sequences) for lines in _batches(source, as_sequences)))
    if zero_based is None:
        held = list(chunks)
        zero_based, chunks = not all(chunk.rows.indices.all() for chunk in held), iter(held)
    for chunk in chunks:
        yield chunk if zero_based else _from_one(source, chunk)


def _from_one(source: Source, chunk: SvmLight) -> SvmLight:
    rows = chunk.rows
    if not rows.indices.all():
        line = chunk.place.lines[np.searchsorted(rows.indptr, rows.indices.argmin(), "right") - 1]
        raise source.error(line, "index 0, but indices count from 1 in the training data. Train with --zero-based")
    shifted = SparseRows(rows.indptr, rows.indices - 1, rows.values, max(rows.n_features - 1, 0))
    return replace(chunk, rows=shifted, zero_based=False)


def _batches(source: Source, as_sequences: bool) -> Iterator[list[_Line]]:
    batch, size, seen = list[_Line](), 0, set[str]()
    start, longest = 0, limits.SEQUENCE_LENGTH.value
    for line in _lines(source):
        if not as_sequences or not batch or line.qid != batch[-1].qid:
            if as_sequences:
                _check_qid(source, line, seen)
            if size >= _CHUNK_CELLS:
                yield batch
                batch, size = [], 0
            start = len(batch)
        batch.append(line)
        size += line.n_pairs + 4
        if as_sequences and len(batch) - start > longest:
            limits.SEQUENCE_LENGTH.check(len(batch) - start, source.place(batch[start].number))
    if batch:
        yield batch


def _check_qid(source: Source, line: _Line, seen: set[str]) -> None:
    if line.qid is None:
        raise source.error(line.number, "no qid:N after the label, to say which sequence the line belongs to")
    if "," in line.label:
        raise source.error(line.number, f"the line has several labels ({quoted(line.label)}), and a token takes one")
    if line.qid in seen:
        cause = "this qid was used before, so the lines may continue that sequence or start another"
        raise source.error(line.number, f"{cause}. Sort the lines by qid, or give files that were joined one by one")
    if len(seen) < _CHUNK_CELLS:
        seen.add(line.qid)


def _lines(source: Source) -> Iterator[_Line]:
    for number, line in source.lines():
        data, _, comment = line.partition("#")
        if not (fields := data.split(None, 1)):
            continue
        label, pairs = ("", data.lstrip()) if ":" in fields[0] else (_label(fields[0]), "".join(fields[1:]))
        if label in ("nan", "inf", "-inf"):
            raise source.error(number, f"the label is {label}")
        qid, start = None, 0
        while keyword := _KEYWORD.match(pairs, start):
            start = keyword.end()
            if keyword[1] == "qid":
                qid = keyword[2].lstrip("0")
            elif keyword[1] == "cost":
                source.warn(number, "cost: is ignored, as SVM^struct ignores it")
        yield _Line(number, label, qid, pairs[start:].rstrip(), pairs.count(":", start), comment.strip())


@lru_cache(4096)
def _label(text: str) -> str:
    return number_text(float(text)) if is_number(text) and is_short(text) else text


def _parse(source: Source, lines: list[_Line], as_sequences: bool) -> SvmLight:
    indptr = bounds_of([line.n_pairs for line in lines])
    pairs = _plain_pairs(" ".join([line.pairs for line in lines if line.pairs]), int(indptr[-1]))
    if pairs is None:
        checked = chain.from_iterable(_checked_pairs(source, line) for line in lines)
        pairs = np.array(list(checked), np.float64).reshape(-1, 2)
    rows = SparseRows(indptr, pairs[:, 0], pairs[:, 1], int(pairs[:, 0].max(initial=-1)) + 1)
    numbers = np.array([line.number for line in lines], np.int64)
    _refuse_repeats(source, rows, numbers)
    place, offsets = LinePlaces(source.name, numbers), None
    if as_sequences:
        starts = [at for at in range(1, len(lines)) if lines[at].qid != lines[at - 1].qid]
        offsets = np.array([0, *starts, len(lines)], np.int64)
        place = checked_places(source, numbers, offsets)
    return SvmLight(rows, [line.label for line in lines], [line.comment for line in lines], True, place, offsets)


def _plain_pairs(text: str, n_pairs: int) -> np.ndarray | None:
    """The fast way, for pairs with nothing wrong or unusual about them."""
    if not n_pairs or not text.isascii():
        return None
    if "  " in text or "\t" in text:
        text = " ".join(text.split())
    if text.encode().translate(None, _DIGITS) != (b": " * n_pairs)[:-1]:
        return None
    try:
        pairs = np.loadtxt([text.replace(":", " ")], delimiter=" ", comments=None).reshape(n_pairs, 2)
    except ValueError:
        return None
    indices, highest = pairs[:, 0], min(limits.FEATURE_INDEX.value, _INDEX_RANGE)
    is_sound = np.isfinite(pairs).all() and indices.min() >= 0 and indices.max() <= highest
    return pairs if is_sound and (indices == np.floor(indices)).all() else None


def _checked_pairs(source: Source, line: _Line) -> Iterator[tuple[float, float]]:
    highest = min(limits.FEATURE_INDEX.value, _INDEX_RANGE)
    for pair in line.pairs.split():
        name, _, value = pair.partition(":")
        if not is_number(name) or not is_number(value):
            raise source.error(line.number, f"{quoted(pair)} is not an index:value pair of numbers")
        if not ((index := float(name)) >= 0 and index.is_integer()):
            raise source.error(line.number, f"the index in {quoted(pair)} is not a whole number from 0")
        if index > highest:
            place = f"{source.place(line.number)}, in {quoted(pair)}"
            limits.FEATURE_INDEX.check(int(name if name.isdigit() and len(name) < 400 else index), place)
            raise InputError(f"{place}: no index can be above {_INDEX_RANGE:,}")
        if not math.isfinite(float(value)):
            raise source.error(line.number, f"feature {name} is {quoted(value)}, which is not a finite number")
        yield index, float(value)


def _refuse_repeats(source: Source, rows: SparseRows, lines: np.ndarray) -> None:
    keys = np.repeat(np.arange(len(rows)) << 32, np.diff(rows.indptr)) | rows.indices
    if (np.diff(keys) <= 0).any():
        keys.sort()
        for key in keys[1:][np.diff(keys) == 0][:1].tolist():
            raise source.error(lines[key >> 32], f"index {key & 0xFFFFFFFF} is given twice")
