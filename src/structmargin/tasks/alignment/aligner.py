"""Alignment under given scores."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Real
from typing import Any

import numpy as np

from structmargin import limits
from structmargin.errors import ExampleError, InputError, LimitError
from structmargin.naming import public
from structmargin.parameters import require_choice

from .alignment import Alignment
from .alphabet import Alphabet, upper
from .batch import Batch
from .matrix import SCORE_RANGE, SubstitutionMatrix, is_score, matrix_of
from .search.arrays import Scores

MODES = ("global", "local", "semiglobal")
_NARROW_CELLS = 10_000_000  # with fewer cells to fill, compiling the 16-bit search takes longer than it saves
_BLOSUM62_HIGHEST = 11  # its score for W with W, which is also the usual cost of opening a gap; extending costs 1


@public
@dataclass(frozen=True, repr=False)
class Aligner:
    """Finds the best alignments under a substitution matrix, or under one score for a match and one for a mismatch.

    Gap scores are added, so costs are negative, and any sign is handled exactly. A gap's first column scores
    `gap_open` and each further one `gap_extend`, as in Biopython. A score of −∞ forbids its column.

    Parameters
    ----------
    matrix : "BLOSUM62", a `SubstitutionMatrix`, a Biopython matrix, or a mapping from pairs of symbols to scores.
        Without one, any symbols can be aligned by `match` and `mismatch`; letters match whatever their case.
    gap_open, gap_extend : without `gap_extend`, every gap column scores `gap_open`.
    end_gap_open, end_gap_extend : for gaps before or after a whole sequence, in global mode. Default: as for others.
    mode : "global", "local" (Smith-Waterman), or "semiglobal" (global, with gaps at the ends free).
    """

    matrix: Any = None
    _: KW_ONLY
    gap_open: float = -1.0
    gap_extend: float | None = None
    end_gap_open: float | None = None
    end_gap_extend: float | None = None
    match: float = 1.0
    mismatch: float = -1.0
    mode: str = "global"

    def __post_init__(self) -> None:
        require_choice("mode", self.mode, MODES)
        for name in ("gap_open", "match", "mismatch", "gap_extend", "end_gap_open", "end_gap_extend"):
            value = getattr(self, name)
            if value is None and self.__dataclass_fields__[name].default is None:
                continue
            if not isinstance(value, Real) or not is_score(float(value)):
                raise InputError(f"{name} must be {SCORE_RANGE}, not {value!r}")
            object.__setattr__(self, name, float(value))
        if self.mode != "global" and (self.end_gap_open, self.end_gap_extend) != (None, None):
            raise InputError(f"end gaps have scores of their own only in global mode, not in {self.mode} mode")
        if self.matrix is not None:
            object.__setattr__(self, "matrix", matrix_of(self.matrix))

    def __repr__(self) -> str:
        given = [field.name for field in fields(self) if getattr(self, field.name) != field.default]
        return f"Aligner({', '.join(f'{name}={getattr(self, name)!r}' for name in given)})"

    def align(self, a: object, b: object) -> Alignment:
        """The best alignment of two strings or lists of tokens. Ties are broken the same way on every run."""
        try:
            return self.align_pairs([(a, b)])[0]
        except ExampleError as error:
            raise (LimitError if isinstance(error, LimitError) else InputError)(error.cause) from None

    def align_pairs(self, pairs: Iterable[object], n_jobs: int | None = None) -> list[Alignment]:
        """The best alignment of each pair, which is much faster than a call for each."""
        return self._align(Batch(pairs), n_jobs)

    def _align(self, batch: Batch, n_jobs: int | None) -> list[Alignment]:
        if self.matrix is None:
            alphabet = Alphabet(set(map(upper, batch.symbols())))
            batch.check_size(len(alphabet), False)
            if len(batch) > 1 and len(alphabet) ** 2 > min(batch.lengths.prod(axis=1).sum() + 2**16, 2**22):
                # The table of scores would cost more than the alignments. Each half has fewer distinct tokens.
                halves = slice(len(batch) // 2), slice(len(batch) // 2, None)
                return [alignment for half in halves for alignment in self._align(batch.part(half), n_jobs)]
            limits.SEARCH_BYTES.check(16 * len(alphabet) ** 2, f"{len(alphabet):,} different tokens")
        else:
            alphabet = self.matrix._alphabet
        narrow = len(alphabet) < 256 and batch.lengths.prod(axis=1).sum() > _NARROW_CELLS
        alignments = batch.align(self._scores(alphabet), batch.encode(alphabet, "error"), n_jobs, narrow)
        for pair, alignment in enumerate(alignments):
            if alignment.score == -math.inf:
                m, n = batch.lengths[pair]
                cause = (
                    f"every alignment of these sequences, of {m:,} and {n:,} residues, has a column that scores -inf"
                )
                raise ExampleError(batch.owners[pair], f"{cause}. Use finite scores, or mode='local'")
        return alignments

    def _to_state(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return {**state, "matrix": None if self.matrix is None else self.matrix._to_state()}

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> "Aligner":
        matrix = None if state["matrix"] is None else SubstitutionMatrix._from_state(state["matrix"])
        return cls(**{**state, "matrix": matrix})

    @property
    def _gaps(self) -> np.ndarray:
        """[INNER or END, OPEN or EXTEND], with the defaults filled in."""
        inner = [self.gap_open, self.gap_open if self.gap_extend is None else self.gap_extend]
        if self.mode == "semiglobal":
            return np.array([inner, [0.0, 0.0]])
        ends = inner if self.end_gap_open is None else [self.end_gap_open] * 2
        return np.array([inner, [ends[0], ends[1] if self.end_gap_extend is None else self.end_gap_extend]])

    def _scores(self, alphabet: Alphabet) -> Scores:
        if self.matrix is None:
            table = np.where(np.eye(len(alphabet) + 1, dtype=bool), self.match, self.mismatch)
        else:
            table = self.matrix._over(alphabet)
        return Scores.plain(table, self._gaps, self.mode == "local")


def aligner_of(given: object) -> Aligner:
    """An `Aligner` as it is, or one for a matrix, with BLOSUM62's usual gap scores scaled to that matrix."""
    if isinstance(given, Aligner):
        return given
    matrix = matrix_of(given)
    highest = np.abs(matrix.values.max()) if matrix.values.size else 0.0
    return Aligner(matrix, gap_open=-highest, gap_extend=-highest / _BLOSUM62_HIGHEST)
