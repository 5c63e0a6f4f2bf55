"""Alignments of two sequences, under a score for each pair of positions and affine gap scores."""

from collections.abc import Sequence
from numbers import Real
from typing import cast

import numpy as np
import torch
from torch import Tensor

from structmargin import limits
from structmargin.errors import ExampleError, InputError, LimitError
from structmargin.parameters import require_choice
from structmargin.tasks.alignment.aligner import MODES
from structmargin.tasks.alignment.alignment import Alignment
from structmargin.tasks.alignment.metrics import LOSSES, alignment_loss
from structmargin.tasks.alignment.search import arrays
from structmargin.tasks.alignment.search.arrays import EXTEND, FIRST, OPEN, PAIR, SECOND, Anchors, Sequences
from structmargin.tasks.alignment.search.dynamic_programming import (
    best_alignments,
    most_violated_alignments,
    table_bytes,
)

from .loss import StructuredLoss, blaming
from .tensors import IGNORED, Scores, Terms, Values, eager, integers_of, require_scores, searchable

Gaps = Tensor | Sequence[float] | Sequence[Tensor]
Path = tuple[np.ndarray, tuple[int, int]]  # an alignment's columns, and where it starts in each sequence

_FREE = -1  # in place of a score's place: a gap that scores nothing
_BOTH = np.array([[0, 1]])  # the one pair of sequences in a search
_OWN_GAP_SCORES = np.array([[[1.0, 0.0], [0.0, 0.0]], [[0.0, 1.0], [0.0, 0.0]]])  # A gap has the row before it.


class AlignmentLoss(StructuredLoss):
    """The structured hinge loss of alignments.

    `scores[b, i, j]` scores position i of the first sequence against position j of the second. `gaps` has the scores
    of a gap's first column and of each further one: as (2,), as (batch, 2), or as a tensor (batch, length, 2) for each
    sequence, whose row p is for a gap after position p. In global mode `end_gaps`, as (2,) or (batch, 2), scores the
    gaps before and after a whole sequence. `lengths` is (batch, 2).

    Parameters
    ----------
    mode : "global", "semiglobal" or "local"
    loss : "pairs", "q" or "zero_one"
        The number of trusted pairs that are missed, their share, or 1 if any is missed.
    exact : bool
        False saves time with "zero_one", slack rescaling or a quadratic penalty, and may then give less than the slack.
    """

    def __init__(
        self,
        *,
        mode: str = "global",
        loss: str = "pairs",
        rescaling: str = "margin",
        penalty: str = "linear",
        reduction: str = "mean",
        exact: bool = True,
    ) -> None:
        require_choice("mode", mode, MODES)
        require_choice("loss", loss, LOSSES)
        super().__init__(loss, rescaling, penalty, reduction, exact)
        self.mode = mode

    def extra_repr(self) -> str:
        return f"mode={self.mode!r}, {super().extra_repr()}"

    @eager
    def forward(
        self,
        scores: Tensor,
        gaps: Gaps,
        labels: Values | Sequence[Alignment],
        lengths: Values | None = None,
        *,
        end_gaps: Gaps | None = None,
    ) -> Tensor:
        """The slack of (batch, length a, length b) scores.

        `labels` is (batch, length a), with each position's partner in the second sequence, or a negative number. Or it
        is a list of `Alignment`, which gives the lengths too. Where only some pairs are trusted, the truth is the best
        alignment that holds them.
        """
        given = list(labels) if isinstance(labels, Sequence) else []
        references = [each for each in given if isinstance(each, Alignment)]
        if references and lengths is None:
            lengths = [(len(each.a), len(each.b)) for each in references]
        batch = _Batch(self.mode, scores, gaps, end_gaps, lengths, len(references) if references else None)
        partners = None if references else integers_of("labels", cast(Values, labels), batch.shape[:2])
        truths, rivals, losses = [], [], np.zeros(batch.shape[0])
        for example in range(len(losses)):
            with blaming(example):
                pair = _Pair(batch, example)
                reference = references[example] if partners is None else pair.reference(partners[example])
                truth, anchors = pair.truth(reference)
                truths.append(pair.places(truth))
                true_score = float(batch.scores.values[truths[-1]].sum(dtype=np.float64))
                rival, losses[example] = self._most_violated(pair, anchors, true_score)
                rivals.append(pair.places(rival))
        return self._slacks(batch.scores, Terms.difference_of_lists(rivals, truths), losses)

    @eager
    def decode(
        self, scores: Tensor, gaps: Gaps, lengths: Values | None = None, *, end_gaps: Gaps | None = None
    ) -> Tensor:
        """The best alignments as (batch, length a), with each position's partner in the second sequence, or -100."""
        batch = _Batch(self.mode, scores, gaps, end_gaps, lengths, None)
        partners = np.full(batch.shape[:2], IGNORED)
        for example in range(len(partners)):
            with blaming(example):
                path, _ = _Pair(batch, example).best(Anchors.none(1), 0.0)
            i, j = _cells(path)
            partners[example, i[path[0] == PAIR]] = j[path[0] == PAIR]
        return batch.scores.integers(partners)

    def _most_violated(self, pair: "_Pair", anchors: Anchors, true_score: float) -> tuple[Path, float]:
        objective, count = self._objective, len(anchors.pairs)
        losses = alignment_loss(self._loss_name, np.arange(count + 1), np.array(count))
        if objective.additive and self._loss_name != "zero_one":  # holding a trusted pair forgoes its share of the loss
            path, missed = pair.best(anchors, -losses[min(count, 1)])
            return path, losses[missed]
        if self._exact:
            try:
                limits.ALIGNMENT_CELLS.check(pair.m * pair.n * count, pair.description)
            except LimitError as error:
                raise LimitError(f"{error} Or give exact=False.") from None
        offsets, scales = objective.violation(losses, np.full(count + 1, true_score)), objective.scale(losses)
        paths, misses = most_violated_alignments(*pair.inputs, anchors, offsets[None], scales[None], self._exact)
        return paths.at(0), losses[misses[0]]


class _Batch:
    """Checked scores and lengths. `inner` and `ends` give the place of each gap score."""

    def __init__(
        self, mode: str, scores: Tensor, gaps: Gaps, end_gaps: Gaps | None, lengths: Values | None, count: int | None
    ) -> None:
        self.shape = n, *sizes = require_scores("scores", scores, "batch", "length a", "length b")
        if count not in (None, n):
            raise InputError(f"there are scores for {n} pair(s) of sequences, but {count} Alignment(s)")
        self.lengths = np.tile(sizes, (n, 1)) if lengths is None else integers_of("lengths", lengths, (n, 2))
        for example in np.flatnonzero(((self.lengths < 0) | (self.lengths > sizes)).any(axis=1))[:1]:
            raise ExampleError(example, f"the lengths {self.lengths[example].tolist()} do not fit scores of {sizes}")
        self.local, tensors = mode == "local", {"scores": scores}
        self.by_position = (
            isinstance(gaps, Sequence) and len(gaps) == 2 and all(getattr(g, "ndim", 0) > 1 for g in gaps)
        )
        if self.by_position:
            for side, (own, size) in enumerate(zip(gaps, sizes, strict=True)):
                require_scores(f"gaps[{side}]", own, n, size, 2)
                tensors[f"gaps[{side}]"] = cast(Tensor, own)
        else:
            tensors["gaps"] = _gap_tensor("gaps", gaps, scores)
        if end_gaps is not None:
            if mode != "global":
                raise InputError(f"end_gaps needs mode='global': in {mode} mode, gaps at the ends have no score")
            tensors["end_gaps"] = _gap_tensor("end_gaps", end_gaps, scores)
        elif self.by_position and mode == "global":
            raise InputError("with gap scores for each position, give end_gaps too, or use mode='semiglobal'")
        self.scores = Scores(**tensors)
        if self.by_position:
            self.inner = [self.scores.places(f"gaps[{side}]") for side in range(2)]
        else:
            shared = self.scores.places("gaps").reshape(-1, 1, 2)
            self.inner = [np.broadcast_to(shared, (n, size, 2)) for size in sizes]
        ends = self.scores.places("gaps" if end_gaps is None else "end_gaps") if mode == "global" else _FREE
        self.ends = np.broadcast_to(ends, (n, 2))


class _Pair:
    """One example, as the search takes it: each position is a symbol of its own."""

    def __init__(self, batch: _Batch, example: int) -> None:
        self.batch, self.example = batch, example
        m, n = self.m, self.n = batch.lengths[example].tolist()
        self.description = f"sequences of {m:,} and {n:,} positions"
        limits.SEARCH_BYTES.check(int(table_bytes(np.array(m), np.array(n), m, True)), self.description)
        own = batch.scores.array("scores")[example, :m, :n]
        table = searchable(own, lambda i, cause: InputError(f"{cause} at position {i} of the first sequence"))
        ends = batch.ends[example, None]
        # For each sequence, the places of the scores of a gap after 0, 1, 2... positions.
        self.gap_places = [
            np.vstack([ends, inner[example, : max(size - 1, 0)], ends])
            for inner, size in zip(batch.inner, (m, n), strict=True)
        ]
        a, b = (np.where(at == _FREE, 0.0, batch.scores.values[at].astype(np.float64)) for at in self.gap_places)
        self.largest_gap = float(max(np.abs(a).max(), np.abs(b).max()))
        if not (np.isfinite(a).all() and np.isfinite(b).all()):
            raise InputError("a gap score is NaN or infinite")
        if batch.by_position:
            inner, weights, rows = np.zeros(2), _OWN_GAP_SCORES, np.vstack([a[1 : m + 1], b[1 : n + 1]])
        else:
            inner, weights, rows = (a if m > 1 else b)[1], np.zeros((2, 2, 0)), np.zeros((m + n, 0))
        self.scores = arrays.Scores(table, np.array([inner, a[0]]), np.zeros((0, 0)), weights, batch.local)
        codes = np.concatenate([np.arange(m), np.arange(n)]).astype(np.int32)
        self.inputs = self.scores, Sequences(codes, np.array([0, m, m + n]), rows), _BOTH

    def best(self, anchors: Anchors, bonus: float) -> tuple[Path, int]:
        """The best alignment when each anchor adds a bonus, and how many it misses."""
        paths, _, missed = best_alignments(*self.inputs, anchors, np.array([bonus], np.float64))
        return paths.at(0), int(missed[0])

    def reference(self, partners: np.ndarray) -> Alignment:
        paired = np.flatnonzero(partners[: self.m] >= 0)
        return Alignment("x" * self.m, "x" * self.n, np.column_stack([paired, partners[paired]]))

    def truth(self, reference: Alignment) -> tuple[Path, Anchors]:
        """The reference in this mode, completed if it is trusted only in part, and its trusted pairs."""
        if (len(reference.a), len(reference.b)) != (self.m, self.n):
            raise InputError(f"the lengths are {self.m} and {self.n}, which are not those of its Alignment")
        trusted, table = reference.trusted, self.scores.table
        anchors = Anchors(reference.pairs[trusted], np.array([[0, np.count_nonzero(trusted)]]))
        for i, j in anchors.pairs[np.isinf(table[tuple(anchors.pairs.T)])][:1].tolist():
            raise InputError(f"the true pair {i, j} has a score of -inf")
        if trusted.all():
            reference = reference._as(self.batch.local)
            return (reference._steps, reference._origin), anchors
        # The bonus exceeds any difference between two alignments' scores, so no anchor is missed.
        largest = max(np.abs(table[tuple(anchors.pairs.T)]).max(initial=0), table.max(), self.largest_gap)
        return self.best(anchors, 2 * largest * (self.m + self.n) + 1)[0], anchors

    def places(self, path: Path) -> np.ndarray:
        """Of the scores that an alignment adds up."""
        steps, (i, j) = path[0], _cells(path)
        kinds = np.where(np.diff(steps.astype(np.int64), prepend=PAIR) == 0, EXTEND, OPEN)
        paired, in_a, in_b = steps == PAIR, steps == SECOND, steps == FIRST
        pairs = np.ravel_multi_index((self.example, i[paired], j[paired]), self.batch.shape) if paired.any() else i[:0]
        gaps = np.concatenate([self.gap_places[0][i[in_a], kinds[in_a]], self.gap_places[1][j[in_b], kinds[in_b]]])
        return np.concatenate([pairs, gaps[gaps != _FREE]])


def _cells(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """For each column, how many positions of each sequence come before it."""
    steps, (i, j) = path
    in_a, in_b = steps != SECOND, steps != FIRST
    return i + in_a.cumsum() - in_a, j + in_b.cumsum() - in_b


def _gap_tensor(name: str, given: Gaps, scores: Tensor) -> Tensor:
    """Gap scores that all positions share. Plain numbers, or two scalar tensors, are made into a tensor."""
    if isinstance(given, Sequence) and len(given) == 2 and all(isinstance(each, Real | Tensor) for each in given):
        dtype = torch.promote_types(scores.dtype, torch.float32)
        both = [torch.as_tensor(each, dtype=dtype, device=scores.device) for each in given]
        given = torch.stack(torch.broadcast_tensors(*both), dim=-1)
    if not isinstance(given, Tensor) or tuple(given.shape) not in ((2,), (len(scores), 2)):
        found = tuple(given.shape) if isinstance(given, Tensor) else repr(given)[:40]
        raise InputError(f"{name} must hold the scores of opening and of extending, as (2,) or (batch, 2), not {found}")
    return given
