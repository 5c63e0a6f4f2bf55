"""Many pairs of sequences, checked and numbered, and aligned on threads."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from structmargin import limits
from structmargin.errors import ExampleError, InputError, InputWarning, LimitError
from structmargin.native.threads import Threads
from structmargin.ragged import bounds_of

from .alignment import Alignment
from .alphabet import Alphabet, Profile, Residues, Symbol, residues_of
from .search.arrays import Anchors, Paths, Scores, Sequences
from .search.dynamic_programming import best_alignments, table_bytes

_CELLS_PER_CALL = 4_000_000  # a few milliseconds of work: enough to repay a call on a thread
_CELLS_PER_PAIR = 1_000  # setting up a pair takes as long as filling this many cells

_Result = TypeVar("_Result")


class _TooLarge(ExampleError, LimitError):
    """An example beyond a limit."""


@contextmanager
def in_example(example: int) -> Iterator[None]:
    """Add an example's number to any plain `InputError` raised in the block."""
    try:
        yield
    except InputError as error:
        if type(error) is not InputError:
            raise
        raise ExampleError(example, str(error)) from None


def items_of(items: Any, what: str) -> list[Any]:
    """The rows of a data frame or array, or the items of any other collection."""
    if hasattr(items, "to_numpy"):
        items = items.to_numpy()
    if isinstance(items, str | bytes | dict | set) or not isinstance(items, Iterable):
        raise InputError(f"expected {what}, not {items!r:.40}")
    return list(items)


def two(item: object, what: str) -> tuple[Any, Any]:
    """Unpack a pair, or raise an error that says `what` was expected."""
    if not isinstance(item, tuple | list | np.ndarray) or getattr(item, "ndim", 1) == 0 or len(item) != 2:
        raise InputError(f"expected {what}, not {item!r:.40}")
    return item[0], item[1]


class Batch:
    """Pairs of sequences. A sequence that occurs again is kept once.

    `pairs` has the two sequence numbers of each pair, and `owners` the example that it belongs to.
    """

    def __init__(self, pairs: Iterable[object], owners: np.ndarray | None = None) -> None:
        self.residues: list[Residues] = []
        self.rows: dict[int, np.ndarray] = {}  # of the sequences that came as profiles
        numbers: dict[Residues | Profile, int] = {}
        flat: list[int] = []
        pairs = items_of(pairs, "a list of pairs of sequences")
        try:
            for pair in pairs:
                for sequence in pair if type(pair) is tuple and len(pair) == 2 else two(pair, "a pair of sequences"):
                    key = sequence if isinstance(sequence, str | Profile) else residues_of(sequence)
                    if (number := numbers.setdefault(key, len(numbers))) == len(self.residues):
                        self.residues.append(residues_of(key))
                        if isinstance(key, Profile):
                            self.rows[number] = key.rows
                    flat.append(number)
        except InputError as error:
            raise ExampleError(len(flat) // 2 if owners is None else owners[len(flat) // 2], str(error)) from None
        self.pairs = np.array(flat, np.int64).reshape(-1, 2)
        self.owners = np.arange(len(self.pairs)) if owners is None else owners
        lengths = np.fromiter(map(len, self.residues), np.int64, len(self.residues))
        self.starts, self.lengths = bounds_of(lengths), lengths[self.pairs]

    def __len__(self) -> int:
        return len(self.pairs)

    def among(self, which: np.ndarray | slice) -> "Batch":
        """Some of the pairs, with the sequences numbered as before."""
        other = copy(self)
        other.pairs, other.owners, other.lengths = self.pairs[which], self.owners[which], self.lengths[which]
        return other

    def part(self, which: np.ndarray | slice) -> "Batch":
        """Some of the pairs, with only their own sequences."""
        other = self.among(which)
        kept, numbers = np.unique(other.pairs, return_inverse=True)
        other.pairs, other.residues = numbers.reshape(-1, 2), [self.residues[k] for k in kept]
        other.rows = {new: self.rows[old] for new, old in enumerate(kept.tolist()) if old in self.rows}
        other.starts = bounds_of(np.diff(self.starts)[kept])
        return other

    def sides(self, pair: int) -> tuple[Residues, Residues]:
        first, second = self.pairs[pair]
        return self.residues[first], self.residues[second]

    def symbols(self) -> set[Symbol]:
        return set().union(*self.residues)

    def fault(self, number: int, cause: str) -> ExampleError:
        """The error for a fault in a sequence, at the first example that has it."""
        pair, side = np.argwhere(self.pairs == number)[0]
        return ExampleError(self.owners[pair], f"the {('first', 'second')[side]} sequence {cause}")

    def encode(self, alphabet: Alphabet, unknown: str) -> Sequences:
        """Number the residues. `unknown` is the response to a symbol outside the alphabet: error, warn or ignore."""
        codes = alphabet.encode(self.residues)
        if unknown != "ignore" and codes.max(initial=-1) == len(alphabet):
            at = int(np.argmax(codes))
            number = int(np.searchsorted(self.starts, at, "right")) - 1
            position = at - self.starts[number]
            symbol = f"{self.residues[number][position]!r:.40}"
            if unknown == "error":
                raise self.fault(number, f"has {symbol} as residue {position + 1}, and the matrix has no such symbol")
            others = sum(alphabet.code(symbol) == len(alphabet) for symbol in self.symbols()) - 1
            names = f"{symbol} and {others} more" if others else symbol
            warnings.warn(f"symbols not seen in training score 0 with any residue: {names}", InputWarning, stacklevel=2)
        return Sequences(codes, self.starts, np.zeros((len(codes), 0)))

    def check_size(self, n_symbols: int, has_rows: bool) -> None:
        """Refuse, before any work, a pair that is too long."""
        longest = max(map(len, self.residues), default=0)
        most_bytes = table_bytes(longest, longest, n_symbols, has_rows)  # type: ignore[arg-type]
        if longest <= limits.SEQUENCE_LENGTH.value and most_bytes <= limits.SEARCH_BYTES.value:
            return
        self.check_limit(limits.SEQUENCE_LENGTH, self.lengths.max(axis=1))
        self.check_limit(limits.SEARCH_BYTES, table_bytes(self.lengths[:, 0], self.lengths[:, 1], n_symbols, has_rows))

    def check_limit(self, limit: limits.Limit, amounts: np.ndarray, advice: str = "") -> None:
        if len(amounts):
            worst = int(np.argmax(amounts))
            m, n = self.lengths[worst]
            try:
                limit.check(int(amounts[worst]), f"sequences of {m:,} and {n:,} residues")
            except LimitError as error:
                raise _TooLarge(self.owners[worst], f"{error} {advice}".rstrip()) from None

    def pieces(self) -> list[slice]:
        """Cut the pairs into slices that each take a few milliseconds to align."""
        if len(self) < 2:
            return [slice(0, len(self))]
        calls = np.cumsum(self.lengths.prod(axis=1) + _CELLS_PER_PAIR) // _CELLS_PER_CALL
        cuts = [0, *(np.flatnonzero(np.diff(calls)) + 1).tolist(), len(self)]
        return [slice(start, stop) for start, stop in pairwise(cuts)]

    def alignments(self, piece: np.ndarray | slice, paths: Paths, totals: np.ndarray, local: bool) -> list[Alignment]:
        """Make `Alignment` objects of the paths and scores that the search found for some of the pairs."""
        residues, steps, make = self.residues, paths.steps, Alignment._from_steps
        found = zip(self.pairs[piece].tolist(), paths.spans.tolist(), totals.tolist(), strict=True)
        return [
            make(residues[a], residues[b], steps[start:stop], (i, j), local, total)
            for (a, b), (start, stop, i, j), total in found
        ]

    def align(self, scores: Scores, sequences: Sequences, n_jobs: int | None, narrow: bool = False) -> list[Alignment]:
        """The best alignment of each pair. With `narrow`, the search uses 16-bit integers where that is exact."""

        def run(piece: slice) -> list[Alignment]:
            own, factor = scores.narrowed(*self.lengths[piece].max(axis=0)) if narrow else (scores, 1)
            paths, totals = best_of(own, sequences, self.pairs[piece])
            return self.alignments(piece, paths, totals / factor, scores.local)

        self.check_size(len(scores.table), scores.bilinear.size > 0)
        return self.each_piece(run, n_jobs)

    def each_piece(self, run: Callable[[slice], list[_Result]], n_jobs: int | None) -> list[_Result]:
        with Threads(n_jobs) as threads:
            return [item for items in threads.map(run, self.pieces()) for item in items]


def best_of(scores: Scores, sequences: Sequences, pairs: np.ndarray) -> tuple[Paths, np.ndarray]:
    """The best alignment of each pair of sequence numbers, and its score."""
    return best_alignments(scores, sequences, pairs, Anchors.none(len(pairs)), np.zeros(len(pairs)))[:2]
