"""Searching a stream of sequences for each query's best local alignments.

Upper bounds pick the sequences that are aligned, so the hits are exactly those that aligning everything would give.
They do not depend on how the database is cut into chunks, or the work among threads.
"""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import numpy as np

from structmargin import limits
from structmargin.errors import InputError, InputWarning
from structmargin.io.output import listed, quoted
from structmargin.native.threads import Threads
from structmargin.parameters import require_whole
from structmargin.ragged import bounds_of
from structmargin.tasks.alignment.alignment import Alignment
from structmargin.tasks.alignment.alphabet import Alphabet, Symbol
from structmargin.tasks.alignment.batch import best_of
from structmargin.tasks.alignment.scoring import AligningModel
from structmargin.tasks.alignment.search.arrays import Paths, Scores, Sequences
from structmargin.tasks.alignment.search.dynamic_programming import table_bytes
from structmargin.tasks.alignment.search.score_bounds import Rounded

from .hits import Hit
from .records import Record, given_records
from .significance import Chance, Sample

_CHUNK = 2**21  # residues of the database that are held at a time
_RECORD_SIZE = 64  # a record's name and place take about as much memory as this many residues
_CELLS_PER_CALL = 2**27  # about 30 ms of bounds
_ALIGNED_AT_ONCE = 16


def laid_out(pieces: Sequence[np.ndarray]) -> Sequences:
    codes = np.concatenate([np.zeros(0, np.int32), *pieces])
    return Sequences(codes, bounds_of(np.array(list(map(len, pieces)), np.int64)), np.zeros((len(codes), 0)))


def codes_of(sequences: Sequences, number: int) -> np.ndarray:
    return sequences.codes[sequences.starts[number] : sequences.starts[number + 1]]


class LengthTerm(NamedTuple):
    """What a subject's length adds to its score: `weight` times its logarithm.

    A length below `shortest` counts as that, or every short peptide would rank above true homologues.
    """

    weight: float = 0.0
    shortest: float = 1.0

    @classmethod
    def for_lengths(cls, weight: float, lengths: np.ndarray) -> "LengthTerm":
        return cls(weight, max(float(np.percentile(lengths, 5)), 1.0))

    def features(self, sequences: Sequences, subjects: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(sequences.starts[subjects + 1] - sequences.starts[subjects], self.shortest))

    def scores(self, sequences: Sequences, subjects: np.ndarray) -> np.ndarray:
        return self.weight * self.features(sequences, subjects)


_NO_LENGTH_TERM = LengthTerm()


@dataclass(frozen=True)
class Ranker:
    """Scores a subject by its best local alignment to the query, and by its length."""

    alphabet: Alphabet
    scores: Scores
    length: LengthTerm = _NO_LENGTH_TERM
    unknown: str = "warn"
    n_jobs: int | None = None

    @classmethod
    def of(cls, model: AligningModel, length: LengthTerm = _NO_LENGTH_TERM) -> "Ranker":
        if model.context.size:
            raise InputError("this model was trained on profiles, which a database does not have")
        n_jobs = -1 if model.params["n_jobs"] is None else model.params["n_jobs"]
        return cls(model.alphabet, model.scores, length, model.params["unknown"], n_jobs)

    @cached_property
    def _rounded(self) -> Rounded:
        return Rounded.of(self.scores)

    def encode(self, records: Sequence[Record], unseen: set[Symbol]) -> Sequences:
        """Number the residues, and add the symbols that the alphabet lacks to `unseen`."""
        codes = self.alphabet.encode([record.residues for record in records])
        starts = bounds_of(np.array([len(record.residues) for record in records], np.int64))
        positions = np.flatnonzero(codes == len(self.alphabet)) if self.unknown != "ignore" else np.zeros(0, np.int64)
        for number in np.unique(np.searchsorted(starts, positions, "right") - 1).tolist():
            record = records[number]
            new = [
                symbol for symbol in dict.fromkeys(record.residues) if self.alphabet.code(symbol) == len(self.alphabet)
            ]
            if self.unknown == "error":
                raise InputError(f"{record.place}: training did not see the symbol {quoted(new[0])}")
            unseen.update(new)
        return Sequences(codes, starts, np.zeros((len(codes), 0)))

    def bounds(self, query: np.ndarray, sequences: Sequences, subjects: np.ndarray) -> np.ndarray:
        """Upper bounds on the subjects' scores. They are close, except that a very high score has an infinite one."""
        spans = np.column_stack([sequences.starts[subjects], sequences.starts[subjects + 1]])
        order, bounds = np.argsort(spans[:, 1] - spans[:, 0], kind="stable"), np.empty(len(subjects))
        bounds[order] = self._rounded.bounds(query, sequences.codes, spans[order])
        return bounds + self.length.scores(sequences, subjects)

    def exact(
        self, query: np.ndarray, sequences: Sequences, subjects: np.ndarray
    ) -> tuple[np.ndarray, Paths, np.ndarray]:
        """The subjects' scores, and their best alignments with the scores of those."""
        own = laid_out([query, *(codes_of(sequences, number) for number in subjects)])
        numbers = np.arange(1, len(subjects) + 1)
        paths, totals = best_of(self.scores, own, np.column_stack([0 * numbers, numbers]))
        return totals + self.length.scores(sequences, subjects), paths, totals

    def best(self, query: np.ndarray, sequences: Sequences, subjects: np.ndarray, k: int) -> tuple[np.ndarray, Paths]:
        """The k subjects that score highest, and their alignments. Of equal ones, the earlier comes first."""
        bounds = self.bounds(query, sequences, subjects)
        chosen = np.sort(np.argsort(-bounds, kind="stable")[: k + 1 + k // 3])
        scores, paths, _ = self.exact(query, sequences, subjects[chosen])
        if len(rivals := np.flatnonzero(bounds >= np.sort(scores)[-k:][0])) > len(chosen):
            chosen = rivals
            scores, paths, _ = self.exact(query, sequences, subjects[chosen])
        order = np.argsort(-scores, kind="stable")[:k]
        return subjects[chosen[order]], paths.take(order)

    def check_size(self, queries: Sequence[Record], subjects: Sequence[Record]) -> None:
        """Refuse, before any work on them, a query and a subject that are too long to align."""
        longest = [max(records, key=lambda record: len(record.residues)) for records in (queries, subjects)]
        m, n = (np.array(len(record.residues)) for record in longest)
        place = f"aligning {longest[0].place} ({m:,} residues) to {longest[1].place} ({n:,})"
        limits.SEARCH_BYTES.check(int(table_bytes(m, n, len(self.scores.table), False)), place)


class _Found(NamedTuple):
    score: float
    position: int  # in the database
    name: str
    alignment: Alignment


class _Chunk(NamedTuple):
    records: list[Record]
    sequences: Sequences
    offset: int  # the number of records before it


def _chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    held, size = list[Record](), 0
    for record in records:
        held.append(record)
        size += len(record.residues) + _RECORD_SIZE
        if size >= _CHUNK:
            yield held
            held, size = [], 0
    if held:
        yield held


def _best(found: list[_Found], k: int) -> list[_Found]:
    return sorted(found, key=lambda one: (-one.score, one.position))[:k]


class _Query:
    """A query and its best hits so far."""

    def __init__(self, ranker: Ranker, record: Record, codes: np.ndarray, k: int) -> None:
        self.ranker, self.record, self.codes, self.k = ranker, record, codes, k
        self.found: list[_Found] = []

    def scan(self, chunk: _Chunk, threads: Threads, by_length: np.ndarray) -> None:
        """Align a chunk's sequences in the order of their bounds, until no other can be among the best."""
        cells = np.cumsum(np.diff(chunk.sequences.starts)[by_length]) * len(self.codes)
        pieces = np.split(by_length, np.flatnonzero(np.diff(cells // _CELLS_PER_CALL)) + 1)
        bounds = np.concatenate(threads.map(lambda some: self.ranker.bounds(self.codes, chunk.sequences, some), pieces))
        order = np.argsort(-bounds)
        for start in range(0, len(order), _ALIGNED_AT_ONCE):
            floor = self.found[-1].score if len(self.found) == self.k else -math.inf
            some = order[start : start + _ALIGNED_AT_ONCE]
            if not len(some := some[bounds[some] >= floor]):
                return
            self.found = _best([*self.found, *self._aligned(chunk, by_length[some])], self.k)

    def _aligned(self, chunk: _Chunk, subjects: np.ndarray) -> Iterator[_Found]:
        scores, paths, totals = self.ranker.exact(self.codes, chunk.sequences, subjects)
        for at in np.flatnonzero(totals > 0).tolist():
            (steps, origin), subject = paths.at(at), chunk.records[subjects[at]]
            sides = self.record.residues, subject.residues
            alignment = Alignment._from_steps(*sides, steps.copy(), origin, True, float(totals[at]))
            yield _Found(float(scores[at]), chunk.offset + int(subjects[at]), subject.name, alignment)

    def hits(self, shuffles: Sequences, n_records: int, n_residues: int) -> list[Hit]:
        if not self.found:
            return []
        subjects = np.arange(len(shuffles.starts) - 1)
        scores = self.ranker.bounds(self.codes, shuffles, subjects)
        for at in np.flatnonzero(np.isinf(scores)):
            scores[at] = self.ranker.exact(self.codes, shuffles, subjects[at : at + 1])[0][0]
        # Shuffles of a very short or repetitive sequence may all score the same.
        chance, hits = Chance.fit(scores, float(self.ranker.scores.table.max()) / 20), []
        for score, position, name, alignment in self.found:
            log_evalue = math.log(n_records) + chance.log_tail(score)
            bits = (math.log(len(self.codes) * n_residues) - log_evalue) / math.log(2)
            hits.append(Hit(self.record.name, name, position, score, math.exp(log_evalue), bits, alignment))
        return hits


def search(
    ranker: Ranker, queries: object, database: object, k: int, max_evalue: float, verbatim: bool = False
) -> list[list[Hit]]:
    """Each query's hits. The database is read once. With `verbatim`, a table's cells keep their spaces and hyphens."""
    require_whole("k", k)
    if not isinstance(max_evalue, Real) or not max_evalue > 0:
        raise InputError(f"max_evalue must be a positive number or inf, not {max_evalue!r}")
    if not (records := list(given_records(queries, "the queries", {"verbatim": verbatim}))):
        return []
    unseen, sample, n_records, n_residues = set[Symbol](), Sample(), 0, 0
    encoded = ranker.encode(records, unseen)
    searches = [_Query(ranker, record, codes_of(encoded, at), k) for at, record in enumerate(records)]
    with Threads(ranker.n_jobs) as threads:
        # Threads share the queries if there are enough of them, and else each query's part of the database.
        outer, inner = (threads, Threads()) if len(searches) >= 4 * threads.count else (Threads(), threads)
        for subjects in _chunks(given_records(database, "the database", {"verbatim": verbatim})):
            ranker.check_size(records, subjects)
            chunk = _Chunk(subjects, ranker.encode(subjects, unseen), n_records)
            by_length = np.argsort(np.diff(chunk.sequences.starts), kind="stable")
            outer.map(lambda query: query.scan(chunk, inner, by_length), searches)  # noqa: B023 (it runs at once)
            sample.add(chunk.sequences.codes, chunk.sequences.starts)
            n_records, n_residues = n_records + len(subjects), n_residues + len(chunk.sequences.codes)
        if not n_records:
            raise InputError("the database has no sequences")
        shuffles = laid_out(sample.shuffles())
        found = threads.map(lambda query: query.hits(shuffles, n_records, n_residues), searches)
    if unseen:
        names = listed(sorted(unseen, key=str))
        warnings.warn(f"symbols not seen in training score 0 with any residue: {names}", InputWarning, stacklevel=2)
    return [[hit for hit in hits if hit.evalue <= max_evalue] for hits in found]
