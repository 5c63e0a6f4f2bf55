"""An alignment of two sequences, as users give and get it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from structmargin.errors import InputError
from structmargin.naming import public
from structmargin.parameters import require_choice

from .alphabet import Residues, residues_of, upper
from .search.arrays import FIRST, PAIR, SECOND

_WIDTH = 60  # columns in a printed block, as BLAST prints them


@public
class Alignment:
    """Which residues of `a` and `b` face each other, and which of those pairs are trusted.

    `pairs` lists (i, j), counted from 0 and rising in both. `trusted` has a boolean for each; by default all are.
    A global alignment covers both sequences, and a `local` one runs from its first pair to its last. Where both
    sequences have unpaired residues between two pairs, those of `a` come first; `from_gapped` keeps the order given.

    A predicted alignment has a `score`. Two alignments are equal if their sequences, columns and trust are.
    """

    __slots__ = ("_origin", "_steps", "_trusted", "a", "b", "local", "score")
    a: Residues
    b: Residues
    local: bool
    score: float | None
    _origin: tuple[int, int]
    _steps: np.ndarray
    _trusted: np.ndarray | None

    def __init__(
        self,
        a: object,
        b: object,
        pairs: Iterable[Sequence[int]],
        trusted: ArrayLike | None = None,
        *,
        local: bool = False,
    ) -> None:
        self.a, self.b, self.local, self.score = residues_of(a), residues_of(b), bool(local), None
        pairs = _checked_pairs(pairs, len(self.a), len(self.b))
        self._trusted = None if trusted is None else np.array(trusted)
        if self._trusted is not None:
            if self._trusted.shape != (len(pairs),) or not np.isin(self._trusted, (0, 1)).all():
                raise InputError(f"trusted must hold a boolean for each of the {len(pairs)} pairs")
            self._trusted = self._trusted.astype(bool)
        if not local:
            self._origin, stop = (0, 0), (len(self.a), len(self.b))
        elif len(pairs):
            self._origin, stop = (int(pairs[0, 0]), int(pairs[0, 1])), tuple(pairs[-1] + 1)
        else:
            self._origin = stop = (0, 0)
        counts = np.ones((len(pairs) + 1, 3), np.int64)
        counts[:, :2] = np.vstack([pairs, stop]) - np.vstack([self._origin, pairs + 1])
        kinds = np.tile(np.array([FIRST, SECOND, PAIR], np.uint8), len(counts))
        self._steps = np.repeat(kinds, counts.ravel())[:-1]

    @classmethod
    def _from_steps(
        cls, a: Residues, b: Residues, steps: np.ndarray, origin: tuple[int, int], local: bool, score: float | None
    ) -> "Alignment":
        self = cls.__new__(cls)
        self.a, self.b, self.local, self.score = a, b, local, score
        self._steps, self._origin, self._trusted = steps, origin, None
        return self

    @classmethod
    def from_gapped(cls, a: object, b: object, trust: str = "all", gaps: str = "-") -> "Alignment":
        """From two rows of equal length. Columns of two gaps are dropped.

        In a string, each character of `gaps` is a gap; in a list of tokens, so is None. With `trust="upper"`, a pair
        is trusted unless it has a lower-case letter, and the sequences are put in upper case. Rows that have no
        upper-case letter at all are trusted throughout.
        """
        require_choice("trust", trust, ("all", "upper"))
        return cls._from_rows(*split_rows([a, b], gaps, trust == "upper"))

    @classmethod
    def _from_rows(cls, first: "GappedRow", second: "GappedRow") -> "Alignment":
        in_a, in_b = first.present, second.present
        if len(in_a) != len(in_b):
            raise InputError(f"the two rows have {len(in_a)} and {len(in_b)} columns, and must have the same number")
        steps = np.where(in_a, np.where(in_b, PAIR, FIRST), SECOND).astype(np.uint8)[in_a | in_b]
        self = cls._from_steps(first.residues, second.residues, steps, (0, 0), False, None)
        self._trusted = (first.trusted & second.trusted)[in_a & in_b]
        return self

    @property
    def pairs(self) -> np.ndarray:
        """The (i, j) of each pair, as an array of two columns."""
        paired = self._steps == PAIR
        pairs = np.empty((np.count_nonzero(paired), 2), np.int64)
        for side, gap in enumerate((SECOND, FIRST)):
            pairs[:, side] = paired[self._steps != gap].nonzero()[0] + self._origin[side]
        return pairs

    @property
    def trusted(self) -> np.ndarray:
        """Whether each pair is trusted."""
        return np.ones(np.count_nonzero(self._steps == PAIR), bool) if self._trusted is None else self._trusted.copy()

    @property
    def coordinates(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The (start, stop) of the aligned part of each sequence, as in a slice."""
        i, j = self._origin
        return (i, i + int(np.sum(self._steps != SECOND))), (j, j + int(np.sum(self._steps != FIRST)))

    @property
    def gapped(self) -> tuple[Any, Any]:
        """The two rows: strings with `-` for a gap, or for tokens, lists with None."""
        if isinstance(self.a, str) and isinstance(self.b, str):
            first, second = self._rows("-")
            return "".join(first), "".join(second)
        return self._rows(None)

    @property
    def identities(self) -> int:
        """The number of pairs of equal residues, whatever the case of a letter."""
        return sum(upper(self.a[i]) == upper(self.b[j]) for i, j in self.pairs.tolist())

    @property
    def identity(self) -> float:
        """The share of all columns that are identities, as BLAST and EMBOSS count it; 0 if there are none."""
        return self.identities / max(len(self._steps), 1)

    @property
    def cigar(self) -> str:
        """The columns in SAM's notation, with `a` as the reference: M a pair, D a residue of `a` alone, I of `b`."""
        return "".join(f"{len(list(run))}{'MDI'[step]}" for step, run in groupby(self._steps.tolist()))

    def _rows(self, gap: str | None) -> tuple[list[Any], list[Any]]:
        a, b, steps = iter(self.a[self._origin[0] :]), iter(self.b[self._origin[1] :]), self._steps.tolist()
        return [gap if s == SECOND else next(a) for s in steps], [gap if s == FIRST else next(b) for s in steps]

    def _as(self, local: bool) -> "Alignment":
        """Convert to a local alignment, cut to the first and last pair, or to a global one, with the ends as gaps."""
        if local == self.local:
            return self
        if local:
            paired = np.flatnonzero(self._steps == PAIR)
            steps = self._steps[paired[0] : paired[-1] + 1] if len(paired) else self._steps[:0]
            i, j = self.pairs[0].tolist() if len(paired) else (0, 0)
        else:
            (i, stop_a), (j, stop_b) = self.coordinates
            kinds = np.array([FIRST, SECOND], np.uint8)
            tail = np.repeat(kinds, [len(self.a) - stop_a, len(self.b) - stop_b])
            steps, i, j = np.concatenate([np.repeat(kinds, [i, j]), self._steps, tail]), 0, 0
        other = self._from_steps(self.a, self.b, steps, (i, j), local, None)
        other._trusted = self._trusted
        return other

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Alignment):
            return NotImplemented
        same = (self.a, self.b, self._origin) == (other.a, other.b, other._origin)
        return same and np.array_equal(self._steps, other._steps) and np.array_equal(self.trusted, other.trusted)

    def __hash__(self) -> int:
        return hash((self.a, self.b, self._origin, self._steps.tobytes()))

    def __repr__(self) -> str:
        score = "" if self.score is None else f", score={self.score:g}"
        return f"<Alignment {self.cigar or 'empty'}, coordinates={self.coordinates}{score}>"

    def __str__(self) -> str:
        score = "" if self.score is None else f"score {self.score:g}, "
        summary = f"{score}identity {self.identities}/{len(self._steps)} ({self.identity:.1%})"
        return "\n\n".join([summary, *self._blocks()])

    def _repr_html_(self) -> str:
        from .drawing.alignments import alignment_html

        return str(alignment_html(self))

    def _blocks(self) -> Iterator[str]:
        """The rows in blocks, between their positions from 1. `|` marks an identity and `.` another pair."""
        text = isinstance(self.a, str) and isinstance(self.b, str)
        per_block, space = (_WIDTH, "") if text else (_WIDTH // 6, " ")
        digits, done, rows = len(str(max(len(self.a), len(self.b)))), self._origin, self.gapped
        for start in range(0, len(self._steps), per_block):
            steps = self._steps[start : start + per_block].tolist()
            top, bottom = ([_shown(cell) for cell in row[start : start + per_block]] for row in rows)
            columns = list(zip(steps, top, bottom, strict=True))
            marks = [" " if step != PAIR else "|" if upper(x) == upper(y) else "." for step, x, y in columns]
            widths = [max(len(x), len(y)) for _, x, y in columns]
            first, middle, second = (space.join(map(str.ljust, row, widths)) for row in (top, marks, bottom))
            reached = (done[0] + len(steps) - steps.count(SECOND), done[1] + len(steps) - steps.count(FIRST))
            lines = [
                f"{min(done[side] + 1, reached[side]):>{digits}} {row} {reached[side]}"
                for side, row in enumerate((first, second))
            ]
            yield "\n".join([lines[0], f"{'':{digits}} {middle}".rstrip(), lines[1]])
            done = reached


def _shown(cell: object) -> str:
    text = "-" if cell is None else str(cell)
    return text if text.isprintable() else ascii(text)[1:-1]


def _checked_pairs(pairs: Iterable[Sequence[int]], m: int, n: int) -> np.ndarray:
    try:
        array = np.asarray(pairs if isinstance(pairs, np.ndarray) else list(pairs))
    except (TypeError, ValueError):
        array = np.zeros(1)
    if array.size == 0:
        return np.zeros((0, 2), np.int64)
    if array.ndim != 2 or array.shape[1] != 2 or array.dtype.kind not in "iu":
        raise InputError("pairs must be a list of (i, j), in whole numbers")
    array = array.astype(np.int64)
    if len(outside := np.flatnonzero(((array < 0) | (array >= (m, n))).any(axis=1))):
        raise InputError(f"the pair {tuple(array[outside[0]].tolist())} lies outside sequences of lengths {m} and {n}")
    if len(falling := np.flatnonzero((np.diff(array, axis=0) <= 0).any(axis=1))):
        before, after = map(tuple, array[falling[0] : falling[0] + 2].tolist())
        raise InputError(f"pairs must rise in both sequences, but {after} follows {before}")
    return array


class GappedRow(NamedTuple):
    """One row of an alignment, split into its residues and what each column holds."""

    residues: Residues
    present: np.ndarray  # for each column, whether it holds a residue
    trusted: np.ndarray


def split_rows(rows: Sequence[object], gaps: str, by_case: bool) -> list[GappedRow]:
    """Split gapped rows. With `by_case`, lower-case letters are not trusted, unless all letters are lower case."""
    texts = [row if isinstance(row, list | tuple) else residues_of(row) for row in rows]
    if by_case and not all(isinstance(text, str) for text in texts):
        raise InputError("trust='upper' needs rows that are strings")
    all_lower_case = by_case and "".join(map(str, texts)).islower()
    return [
        _split_text(text, gaps, by_case, all_lower_case) if isinstance(text, str) else _split_tokens(text, gaps)
        for text in texts
    ]


def _split_text(text: str, gaps: str, by_case: bool, all_lower_case: bool) -> GappedRow:
    upper_case = (
        text if not by_case else text.upper() if text.isascii() else "".join([str(upper(letter)) for letter in text])
    )
    present = (_code_points(text) != _code_points(gaps)[:, None]).all(axis=0)
    residues = upper_case.translate(dict.fromkeys(map(ord, gaps)))
    return GappedRow(residues, present, (_code_points(upper_case) == _code_points(text)) | all_lower_case)


def _split_tokens(row: Sequence[object], gaps: str) -> GappedRow:
    present = np.array([cell is not None and not (isinstance(cell, str) and cell in set(gaps)) for cell in row], bool)
    return GappedRow(residues_of(list(compress(row, present))), present, present)


def _code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
