"""A trained chain's weights: from encoded sequences to lattices, and pruning."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from structmargin.engine.scoring.rows import Rows, SparseRows
from structmargin.engine.scoring.scorers import LinearScorer, Scorer, restore_scorer
from structmargin.errors import ExampleError, InputError
from structmargin.limits import SEARCH_BYTES
from structmargin.ragged import locate
from structmargin.storage.checks import floats, require

from .features.sequences import EncodedSequences, SequenceEncoder
from .features.tokens import cut_batches
from .search.chain import Lattice
from .search.simd import padded

_LARGEST_SCORE = 1e290  # a token's score stays below this, so that the sum over a sequence cannot overflow
_BATCH_VALUES = 2**16  # the size of a batch's Viterbi table, which should fit the processor's cache


def has_kernel(params: Mapping[str, object]) -> bool:
    kernel = params.get("kernel", "linear")
    return not (isinstance(kernel, str) and kernel == "linear")


def token_rows(encoded: EncodedSequences, joined: bool) -> list[Rows]:
    """The feature rows of each block that scores labels: sparse, then dense. A kernel needs both `joined` in one."""
    if joined and encoded.sparse is not None and encoded.dense is not None:
        from scipy import sparse

        return [SparseRows.from_scipy(sparse.hstack([encoded.sparse.to_scipy(), sparse.csr_array(encoded.dense)]))]
    return [rows for rows in (encoded.sparse, encoded.dense) if rows is not None]


def check_lengths(starts: np.ndarray, n_labels: int, has_edges: bool) -> None:
    """Refuse a sequence whose Viterbi tables would exceed the memory limit."""
    if len(starts) > 1:
        sample = int(np.diff(starts).argmax()) if len(starts) > 2 else 0
        longest, row = starts.item(sample + 1) - starts.item(sample), 8 * padded(n_labels)
        SEARCH_BYTES.check(3 * row * longest + 2 * n_labels * row * (longest if has_edges else 1), f"sample {sample}")


def overflows(scores: np.ndarray) -> bool:
    """Whether a score is too large, or NaN. For a few tokens, `argmin` and `argmax` are far quicker than `min`."""
    return not -_LARGEST_SCORE < scores.item(scores.argmin()) <= scores.item(scores.argmax()) < _LARGEST_SCORE


def _slice_rows(rows: Rows, lo: int, hi: int) -> Rows:
    if isinstance(rows, np.ndarray):
        return rows[lo:hi]
    if hi - lo + 1 == len(rows.indptr):
        return rows
    entries = slice(rows.indptr[lo], rows.indptr[hi])
    return SparseRows(
        rows.indptr[lo : hi + 1] - entries.start, rows.indices[entries], rows.values[entries], rows.n_features
    )


@dataclass(frozen=True)
class ChainWeights:
    """The weights of a linear chain.

    `unary` scores a token's labels, and its first scorer has the intercept. `edges` scores pairs of adjacent labels
    from a token's features. `links` holds the transition weights, in the layout of `split_links`.
    """

    unary: list[Scorer]
    edges: LinearScorer | None
    links: np.ndarray

    @property
    def n_labels(self) -> int:
        return self.unary[0].n_parts

    def linear(self, use: str) -> list[LinearScorer]:
        """The scorers of labels. With a kernel, raises an error that names `use` as what needs linear weights."""
        scorers = [scorer for scorer in self.unary if isinstance(scorer, LinearScorer)]
        if not scorers:
            raise InputError(f"{use} needs the linear kernel: with another, the features have no weights of their own")
        return scorers

    def batches(self, starts: np.ndarray) -> list[tuple[int, int]]:
        """Cut the sequences into batches to decode together. Gives the (first, last + 1) of each."""
        k, has_edges = self.n_labels, self.edges is not None
        check_lengths(starts, k, has_edges)
        return cut_batches(starts, max(_BATCH_VALUES // (padded(k) * (k if has_edges else 1)), 1))

    def lattice(
        self, rows: list[Rows], encoded: EncodedSequences, first: int, last: int, barriers: np.ndarray
    ) -> Lattice:
        """The scores of sequences first:last, where `rows` are the `token_rows` of `encoded`."""
        starts, edges = encoded.starts[first : last + 1], None
        lo, hi = starts.item(0), starts.item(-1)
        starts = starts - lo if lo else starts
        unary = self._scores(rows, lo, hi)
        if self.edges is not None and encoded.edges is not None:
            edges = self.edges.scores(_slice_rows(encoded.edges, lo, hi))
        if hi > lo and overflows(unary):
            example, token = locate(starts, (np.abs(unary) < _LARGEST_SCORE).all(axis=1).argmin())
            raise ExampleError(first + example, "the features are so large that the scores overflow", int(token))
        return Lattice.build(starts, unary, self.links + barriers, edges)

    @np.errstate(over="ignore", invalid="ignore")
    def _scores(self, rows: list[Rows], lo: int, hi: int) -> np.ndarray:
        unary = self.unary[0].scores(_slice_rows(rows[0], lo, hi))
        for block in range(1, len(self.unary)):
            unary += self.unary[block].scores(_slice_rows(rows[block], lo, hi))
        return unary

    def _arrays(self) -> list[np.ndarray]:
        scorers = [*self.linear("pruning"), *([self.edges] if self.edges else [])]
        return [self.links, *(s.matrix for s in scorers), *(s.intercept for s in scorers if s.intercept is not None)]

    def count(self) -> int:
        """The number of weights that are not zero."""
        return sum(map(np.count_nonzero, self._arrays()))

    def squared_norm(self) -> float:
        return float(sum(np.vdot(array, array) for array in self._arrays()))

    def pruned(self, encoder: SequenceEncoder, max_weights: int | None, threshold: float) -> "ChainWeights":
        """Zero the weak weights of sparse features and edges, and take features left with none out of the encoder."""
        unary = self.linear("pruning")
        sparse = [unary[0]] if encoder.n_sparse else []
        prunable = sparse + ([self.edges] if self.edges else [])
        if not prunable:
            raise InputError("pruning drops the weights of named or sparse features, and this model has none")
        if max_weights is not None:
            sizes = np.concatenate([np.abs(scorer.matrix[scorer.matrix != 0]) for scorer in prunable])
            if len(sizes) > max_weights:
                threshold = max(threshold, float(np.partition(sizes, -max_weights - 1)[-max_weights - 1]))
        scorers, kept = zip(*(_pruned_scorer(scorer, threshold) for scorer in prunable), strict=True)
        encoder.select(kept[0] if sparse else None, kept[-1] if self.edges else None)
        thinned: list[Scorer] = [*scorers[: len(sparse)], *unary[len(sparse) :]]
        return ChainWeights(thinned, scorers[-1] if self.edges else None, self.links)

    def to_state(self) -> dict[str, Any]:
        edges = None if self.edges is None else self.edges.to_state()
        return {"unary": [scorer.to_state() for scorer in self.unary], "edges": edges, "links": self.links}

    @classmethod
    def from_state(
        cls, state: dict[str, Any], encoder: SequenceEncoder, k: int, params: Mapping[str, object], first: Scorer | None
    ) -> "ChainWeights":
        """`first` is the first scorer of labels, if that has been restored already."""
        widths = [width for width in (encoder.n_sparse, encoder.n_dense) if width]
        widths = [sum(widths)] if has_kernel(params) else widths
        require(widths and len(state["unary"]) == len(widths), "the weights do not fit the features")
        require((state["edges"] is None) == (encoder.n_edge == 0), "the weights do not fit the edges' features")
        unary = [first] if first else []
        unary += [restore_scorer(state["unary"][at], widths[at], k, params) for at in range(len(unary), len(widths))]
        require(
            all(isinstance(s, LinearScorer) != has_kernel(params) for s in unary), "the weights do not fit the kernel"
        )
        edges = LinearScorer.from_state(state["edges"], encoder.n_edge, k * k) if encoder.n_edge else None
        return cls(unary, edges, floats(state["links"], (k * k + 2 * k,), "the transitions"))


def _pruned_scorer(scorer: LinearScorer, threshold: float) -> tuple[LinearScorer, np.ndarray]:
    """Zero the weights up to the threshold in size, and drop the features left with none. Also returns those kept.

    At least one feature is kept, so that the model keeps its layout of blocks.
    """
    strong = np.abs(scorer.matrix) > threshold
    kept = np.flatnonzero(strong.any(axis=1)) if strong.any() else np.zeros(1, np.int64)
    return LinearScorer(np.where(strong[kept], scorer.matrix[kept], 0.0), scorer.intercept), kept
