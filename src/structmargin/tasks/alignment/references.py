"""Reference alignments: fitting them to their sequences, and completing those that are trusted only in part."""

from collections.abc import Sequence

import numpy as np

from structmargin.errors import InputError
from structmargin.native.jit import no_alloc_kernel

from .alignment import Alignment
from .alphabet import Residues, Symbol, upper
from .batch import Batch, two
from .search.arrays import (
    FIRST,
    PAIR,
    SECOND,
    START_A,
    START_B,
    STEPS_START,
    STEPS_STOP,
    Anchors,
    Paths,
    Scores,
    Sequences,
)
from .search.dynamic_programming import best_alignments


def alignment_of(given: object) -> Alignment:
    """Accept an `Alignment` or two gapped rows."""
    if isinstance(given, Alignment):
        return given
    return Alignment.from_gapped(*two(given, "an Alignment or two gapped strings"))


def reference_for(given: object, a: Residues, b: Residues) -> Alignment:
    """The reference as an alignment of `a` and `b`. If its rows are only substrings of them, it becomes a local one."""
    reference = alignment_of(given)
    if (reference.a, reference.b) == (a, b):
        return reference
    origin = [_locate(reference.a, a, "first"), _locate(reference.b, b, "second")]
    whole = (len(reference.a), len(reference.b)) == (len(a), len(b))
    i, j = origin[0] + reference._origin[0], origin[1] + reference._origin[1]
    placed = Alignment._from_steps(a, b, reference._steps, (i, j), False, None)
    placed._trusted = reference._trusted
    if whole and not reference.local:
        return placed
    return placed._as(local=True)


def _locate(piece: Residues, sequence: Residues, side: str) -> int:
    letters: dict[Symbol, str] = {}
    part, text = ("".join(letters.setdefault(upper(x), chr(len(letters))) for x in row) for row in (piece, sequence))
    start = text.find(part)
    if start < 0:
        at = next((k for k, (x, y) in enumerate(zip(part, text, strict=False)) if x != y), len(text))
        hint = ". Give an Alignment with index pairs if '-' is a residue" if "-" in sequence else ""
        raise InputError(
            f"the alignment's {side} row is not the {side} sequence: they differ at residue {at + 1}{hint}"
        )
    if part and text.find(part, start + 1) >= 0:
        raise InputError(f"the alignment's {side} row occurs twice in its sequence. Give an Alignment with index pairs")
    return start


def paths_of(alignments: Sequence[Alignment]) -> Paths:
    return Paths.pack([alignment._steps for alignment in alignments], [alignment._origin for alignment in alignments])


def anchors_of(references: Sequence[Alignment]) -> Anchors:
    """The references' trusted pairs, as anchors for the search."""
    paths = paths_of(references)
    trusted = np.concatenate([np.zeros(0, bool), *(reference.trusted for reference in references)])
    anchors = Anchors(np.empty((np.count_nonzero(trusted), 2), np.int64), np.empty((len(references), 2), np.int64))
    _list_trusted(paths, trusted, anchors)
    return anchors


@no_alloc_kernel
def _list_trusted(paths: Paths, trusted: np.ndarray, anchors: Anchors) -> None:
    seen = count = 0
    for k in range(len(paths.spans)):
        i, j, anchors.spans[k, 0] = paths.spans[k, START_A], paths.spans[k, START_B], count
        for at in range(paths.spans[k, STEPS_START], paths.spans[k, STEPS_STOP]):
            step = paths.steps[at]
            if step == PAIR and trusted[seen]:
                anchors.pairs[count, 0], anchors.pairs[count, 1] = i, j
                count += 1
            seen, i, j = seen + (step == PAIR), i + (step != SECOND), j + (step != FIRST)
        anchors.spans[k, 1] = count


def completed(
    references: Sequence[Alignment],
    anchors: Anchors,
    batch: Batch,
    scores: Scores,
    sequences: Sequences,
    n_jobs: int | None,
) -> list[Alignment]:
    """The references as global or local alignments, whichever `scores` is for.

    A reference with untrusted pairs is replaced by the best alignment that holds all of its trusted pairs.
    """
    references = [reference._as(scores.local) for reference in references]
    partial = np.diff(anchors.spans).ravel() < [len(reference.trusted) for reference in references]
    scores = scores.capped(max(1, int(batch.lengths[partial].sum(axis=1).max(initial=0))))
    # The bonus for an anchor exceeds any difference between two alignments' scores, so no anchor is missed.
    largest_score = max(np.abs(scores.table).max(), np.abs(scores.gaps).max())
    bonuses = 2 * largest_score * batch.lengths.sum(axis=1) + 1.0

    def run(piece: slice) -> list[tuple[int, Alignment]]:
        which = piece.start + np.flatnonzero(partial[piece])
        paths, totals, _ = best_alignments(scores, sequences, batch.pairs[which], anchors.take(which), bonuses[which])
        return list(zip(which.tolist(), batch.alignments(which, paths, totals, scores.local), strict=True))

    for k, alignment in batch.each_piece(run, n_jobs):
        references[k] = alignment
    return references
