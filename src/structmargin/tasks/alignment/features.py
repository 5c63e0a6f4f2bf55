"""Rows that describe each position of a sequence, for alignment scores that depend on context.

A pair of positions scores products of their rows' columns, and a gap scores the rows on either side of it. Stored
models depend on these definitions.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from structmargin import limits
from structmargin.native.jit import kernel
from structmargin.native.threads import Threads
from structmargin.storage.checks import require

from .alphabet import Alphabet, Symbol
from .batch import Batch
from .matrix import blosum62
from .search.arrays import Sequences

AMINO_ACIDS = "ARNDCQEGHILKMFPSTWYV"
# Weights grow with the square of the number of columns, which these two bound.
MOST_NEIGHBOURS = 32  # outside proteins, only this many of the commonest symbols are features of their neighbours
WIDEST_FULL = 32  # a profile up to this width has a weight for each pair of columns; a wider one, only the diagonal

# The propensities of Chou and Fasman (1978), in hundredths.
_HELIX = (142, 98, 67, 101, 70, 111, 151, 57, 100, 108, 121, 116, 145, 113, 57, 77, 83, 108, 69, 106)
_STRAND = (83, 93, 89, 54, 119, 110, 37, 75, 87, 160, 130, 74, 105, 138, 55, 75, 119, 137, 147, 170)
_SCALE = 0.15  # the standard deviation of a protein's columns; below 1, so that the matrix is regularised less
_WINDOW_RADIUS = 16  # residues on each side that a position's row depends on; the windows have decayed by then
_N_AXES = 12  # the principal components of BLOSUM62 that describe a residue
_POSITION_COLUMNS = (
    "at the start",
    "near the start",
    "at the end",
    "near the end",
    "first half",
    "outer half",
    "length",
)


class _Filters(NamedTuple):
    """Columns that are weighted sums of the properties of the residues around a position."""

    names: list[str]
    effects: np.ndarray  # (offsets, amino acids and one unknown, columns): what a residue at that offset adds


def is_protein(counts: Counter[Symbol]) -> bool:
    """Whether over 98% of these symbols are amino acids, and under 90% are letters that could be nucleotides."""
    amino, bases = (sum(counts[x] + counts[x.lower()] for x in some) for some in (AMINO_ACIDS + "X", "ACGTUN"))
    return amino > 0.98 * counts.total() and bases < 0.9 * counts.total()


def _properties() -> dict[str, np.ndarray]:
    """Standardised properties of the amino acids. The first are BLOSUM62's principal axes."""
    scores = blosum62().values[:20, :20]
    axes = np.linalg.eigh(scores - scores.mean(axis=0) - scores.mean(axis=1)[:, None] + scores.mean())[1].T[::-1]
    axes = axes * np.sign(axes[:, [AMINO_ACIDS.index("F")]])
    raw: dict[str, np.ndarray] = {"hydrophobicity": axes[0], **{f"axis {k + 1}": axes[k] for k in range(1, _N_AXES)}}
    raw |= {"helix": np.array(_HELIX), "strand": np.array(_STRAND), "proline": np.array(list(AMINO_ACIDS)) == "P"}
    return {name: (values - np.mean(values)) / np.std(values) for name, values in raw.items()}


@cache
def _protein_filters() -> _Filters:
    properties, offsets = _properties(), np.arange(-_WINDOW_RADIUS, _WINDOW_RADIUS + 1)
    axes, far = list(properties)[:_N_AXES], (-7, -4, -3, -2, 2, 3, 4, 7)
    windows = {f"{offset:+}": offsets == offset for offset in (-1, 1, *far)} | {
        "here": offsets == 0,
        "before": (offsets < 0) * np.exp(-abs(offsets) / 3),
        "after": (offsets > 0) * np.exp(-abs(offsets) / 3),
        "around": (offsets != 0) * np.exp(-abs(offsets) / 10),
    }
    columns = [
        *product(axes, ["here"]),
        *product(axes[:5], ["-1", "+1"]),
        *product(["hydrophobicity"], [f"{offset:+}" for offset in far]),  # the periods of helices and strands
        *product([*axes[:5], "helix", "strand"], ["before", "after", "around"]),
        *product(["proline"], ["before", "after"]),
    ]
    effects = np.zeros((len(offsets), len(AMINO_ACIDS) + 1, len(columns)))
    for column, (name, place) in enumerate(columns):
        effects[:, :-1, column] = _SCALE * np.outer(windows[place] / np.linalg.norm(windows[place]), properties[name])
    return _Filters([f"{name} {place}" for name, place in columns], effects)


@dataclass(frozen=True)
class Context:
    """The columns of a model's rows: built-in ones, then a profile's, then a constant. There may be none at all."""

    protein: bool = False
    neighbours: tuple[Symbol, ...] = ()  # for other alphabets: is this symbol before, at or after the position?
    width: int = 0  # of the profiles

    @classmethod
    def choose(cls, counts: Counter[Symbol], protein: bool, built_in: bool, width: int) -> "Context":
        if protein or not built_in:
            return cls(bool(built_in), (), width)
        commonest = sorted(Alphabet.sorted(counts).symbols, key=lambda symbol: -counts[symbol])[:MOST_NEIGHBOURS]
        return cls(False, Alphabet.sorted(commonest).symbols, width)

    @cached_property
    def _built_in(self) -> list[str]:
        if self.protein:
            return [*_protein_filters().names, *_POSITION_COLUMNS]
        return [f"{symbol!r} {place}" for place in ("-1", "here", "+1") for symbol in self.neighbours]

    @cached_property
    def _known(self) -> Alphabet:
        return Alphabet(AMINO_ACIDS if self.protein else self.neighbours)

    @property
    def size(self) -> int:
        varying = len(self._built_in) + self.width
        return varying + (varying > 0)

    @property
    def names(self) -> list[str]:
        return [*self._built_in, *(f"column {k}" for k in range(self.width)), "1"][: self.size]

    @property
    def terms(self) -> np.ndarray:
        """Which products of a first and a second sequence's column have a weight."""
        limits.WEIGHT_BYTES.check(24 * self.size**2, f"profiles of {self.width:,} columns")
        terms, own = np.ones((self.size, self.size), bool), len(self._built_in)
        if self.neighbours:  # the matrix already joins the two residues themselves
            blocks = np.array([[1, 1, 0], [1, 0, 1], [0, 1, 1]])
            terms[:own, :own] = np.kron(blocks, np.ones((len(self.neighbours),) * 2))
        terms[:own, own:-1] = terms[own:-1, :own] = False
        if self.width > WIDEST_FULL:
            terms[own:-1, own:-1] = np.eye(self.width)
        return terms

    def describe(self, batch: Batch, sequences: Sequences, alphabet: Alphabet, n_jobs: int | None) -> Sequences:
        """Compute the row of each residue, and return the sequences with those rows."""
        for number in range(len(batch.residues)) if self.width else batch.rows:
            if (width := batch.rows[number].shape[1] if number in batch.rows else 0) != self.width:
                raise batch.fault(number, f"has a profile of {width} columns, and the model needs {self.width}")
        if not self.size:
            return sequences
        codes, starts, own = sequences.codes, sequences.starts, len(self._built_in)
        limits.WEIGHT_BYTES.check(8 * len(codes) * self.size, f"the context of {len(codes):,} residues")
        rows = np.zeros((len(codes), self.size))
        known = self._known
        renumbered = np.array([*map(known.code, alphabet.symbols), len(known)])[codes]
        if self.protein:
            effects, runs = _protein_filters().effects, [starts[k : k + 65] for k in range(0, len(starts), 64)]
            with Threads(n_jobs) as threads:
                threads.map(lambda run: _protein_rows(renumbered, run, effects, rows), runs)
        rows[:, -1] = 1.0
        for number in np.flatnonzero(np.diff(starts)).tolist():
            span = slice(starts[number], starts[number + 1])
            if self.neighbours:
                rows[span, :own] = self._neighbour_rows(renumbered[span])
            if self.width:
                rows[span, own:-1] = batch.rows[number]
        return sequences._replace(rows=rows)

    def _neighbour_rows(self, codes: np.ndarray) -> np.ndarray:
        marks = np.zeros((len(codes) + 2, len(self.neighbours)))
        marks[1:-1] = codes[:, None] == np.arange(len(self.neighbours))
        return np.hstack([marks[:-2], marks[1:-1], marks[2:]])

    def to_state(self) -> dict[str, Any]:
        return {"protein": self.protein, "neighbours": list(self.neighbours), "width": self.width}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Context":
        protein, neighbours, width = state["protein"], Alphabet.from_state(state["neighbours"]), state["width"]
        valid = isinstance(protein, bool) and isinstance(width, int) and width >= 0
        require(valid and len(neighbours) <= (0 if protein else MOST_NEIGHBOURS), "its context is not valid")
        return cls(protein, neighbours.symbols, width)


@kernel
def _protein_rows(codes: np.ndarray, starts: np.ndarray, effects: np.ndarray, rows: np.ndarray) -> None:
    """Fill each residue's row: first the filters' columns, and then those that describe its position."""
    n_filters = effects.shape[2]
    for number in range(len(starts) - 1):
        start, length = starts[number], starts[number + 1] - starts[number]
        for i in range(length):
            row = rows[start + i]
            for j in range(max(i - _WINDOW_RADIUS, 0), min(i + _WINDOW_RADIUS + 1, length)):
                effect = effects[j - i + _WINDOW_RADIUS, codes[start + j]]
                for column in range(n_filters):
                    row[column] += effect[column]
            for side, distance in enumerate((i, length - 1 - i)):
                row[n_filters + 2 * side] = 2 * _SCALE * np.exp(-distance / 4)
                row[n_filters + 2 * side + 1] = 2 * _SCALE * np.exp(-distance / 20)
            wave = np.cos(np.pi * (i + 0.5) / length)
            row[n_filters + 4], row[n_filters + 5] = _SCALE * wave, _SCALE * (2 * wave**2 - 1)
            row[n_filters + 6] = 2 * _SCALE * np.log(length / 200)
