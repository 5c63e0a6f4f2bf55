"""Viterbi's algorithm on batches of label chains.

The forward pass stores scores and no back-pointers. The traceback finds each predecessor again, by looking for the sum
that gave the stored maximum, so only one argmax is taken per token. Ties go to the lowest label, from the last token
backwards. Indices are cast to unsigned integers in inner loops, which removes Numba's test for negative indices.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from structmargin.native.jit import inline, no_alloc_kernel, subroutine

from . import pruned
from .simd import max_plus, padded


@dataclass(slots=True)
class Lattice:
    """The scores of a batch of concatenated sequences. A score of −inf forbids a label or a pair of labels."""

    starts: np.ndarray  # int64 (n + 1,): sequence i is tokens starts[i]:starts[i + 1]
    unary: np.ndarray  # float64 (tokens, K), with the scores of the first and last label included
    pairs: np.ndarray  # float64 (1 or tokens, K, padded K): [token, previous label, the token's label]

    @classmethod
    def build(
        cls, starts: np.ndarray, unary: np.ndarray, links: np.ndarray, edges: np.ndarray | None = None
    ) -> "Lattice":
        """Combine the tokens' scores with the transition weights `links`. `unary` is changed in place.

        `edges` holds each token's own (K·K) scores for the pair of the previous label and its label, if there are any.
        """
        k = unary.shape[1]
        pairs = np.zeros((1 if edges is None else max(len(unary), 1), k, padded(k)))
        _add_links(starts, unary, pairs, links)
        if edges is not None:
            pairs[: len(unary), :, :k] += edges.reshape(-1, k, k)
        return cls(starts, unary, pairs)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def n_labels(self) -> int:
        return self.unary.shape[1]

    def into(self, tokens: np.ndarray | int) -> np.ndarray | int:
        """The index into `pairs` of the transitions that lead into these tokens. Without edge scores, all share one."""
        return tokens if len(self.pairs) > 1 else 0

    def reversed(self) -> "Lattice":
        """The same batch read from its last token to its first."""
        k = self.n_labels
        pairs = np.zeros_like(self.pairs)
        pairs[:, :, :k] = np.roll(self.pairs[::-1, :, :k], 1, axis=0).transpose(0, 2, 1)
        return Lattice(self.starts[-1] - self.starts[::-1], self.unary[::-1].copy(), pairs)


class Costs(NamedTuple):
    """Token t costs `matrix[rows[t], label]`. Where its label is known, its row is that label."""

    matrix: np.ndarray  # float64 (at least K, K)
    rows: np.ndarray  # int32 (tokens,)

    @classmethod
    def free(cls, n_labels: int, truth: np.ndarray) -> "Costs":
        return cls(np.zeros((n_labels, n_labels)), truth)


def split_links(links: np.ndarray, n_labels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split the K·K + 2K transition weights into views: [previous, next] pairs, the first label and the last label."""
    square = n_labels * n_labels
    return links[:square].reshape(n_labels, n_labels), links[square : square + n_labels], links[square + n_labels :]


class Sweep:
    """Viterbi's forward pass over a lattice: its tables, and the best path of each sequence."""

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice
        shape = (len(lattice.unary), lattice.pairs.shape[2])
        self.incoming = np.empty(shape)  # the best score of a prefix, with its transition into [token, label]
        self.forward = np.empty(shape)  # `incoming` plus the label's own score: the Viterbi variable
        self.paths = np.empty(shape[0], np.int32)

    def decode(self) -> np.ndarray:
        """Fill the tables and the paths. Returns the best scores, which are −inf where every path is forbidden."""
        lattice, scores = self.lattice, np.zeros(len(self.lattice))
        _decode(lattice.starts, lattice.unary, lattice.pairs, self.incoming, self.forward, self.paths, scores)
        return scores

    def decode_against(
        self, truth: np.ndarray, costs: Costs, bonus: np.ndarray, chosen: np.ndarray, exclude_truth: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Loss-augmented decoding: maximise score + bonus·loss for the chosen sequences.

        `bonus` has a value for each chosen sequence. Returns each path's loss and its gain, which is its score minus
        the truth's. With `exclude_truth`, the second best path replaces a best path that is the truth. Where the path
        is still the truth, the gain is −inf.
        """
        lattice, loss, gain = self.lattice, np.empty(len(chosen)), np.empty(len(chosen))
        tables = lattice.starts, lattice.unary, lattice.pairs, self.incoming, self.forward
        if is_filled := pruned.pays(lattice.pairs, len(lattice.unary)):
            pruned.fill_tables(*tables, *costs, bonus, chosen)
        _decode_against(*tables, self.paths, truth, *costs, bonus, chosen, is_filled, exclude_truth, loss, gain)
        return loss, gain

    def complete(self, paths: np.ndarray, first: int, token: int) -> None:
        """Give the tokens from `first` up to `token` the best labels that lead into `paths[token - first]`."""
        pairs = self.lattice.pairs
        own = pairs[first:] if len(pairs) > 1 else pairs
        _trace_prefix(0, token - first, own, self.incoming[first:], self.forward[first:], paths)


@no_alloc_kernel
def _add_links(starts: np.ndarray, unary: np.ndarray, pairs: np.ndarray, links: np.ndarray) -> None:
    k = unary.shape[1]
    for layer in range(len(pairs)):
        for i in range(k):
            for j in range(k):
                pairs[layer, i, j] = links[i * k + j]
    for n in range(len(starts) - 1):
        if starts[n] < starts[n + 1]:
            for j in range(k):
                unary[starts[n], j] += links[k * k + j]
                unary[starts[n + 1] - 1, j] += links[k * k + k + j]


@inline
def _advance(lo: int, t: int, pairs: np.ndarray, incoming: np.ndarray, forward: np.ndarray) -> None:
    """Fill token t's row of `incoming`, in the sequence that starts at token `lo`."""
    if t == lo:
        for j in range(incoming.shape[1]):
            incoming[t, j] = 0.0
    else:
        max_plus(forward, t - 1, pairs, t if len(pairs) > 1 else 0, incoming, t)


@subroutine
def _trace(lo: int, last: int, pairs: np.ndarray, incoming: np.ndarray, forward: np.ndarray, paths: np.ndarray) -> None:
    """Fill `paths[lo:last]` with the best labels that lead into `paths[last]`."""
    k = pairs.shape[1]
    for t in range(last, lo, -1):
        layer, label = np.uint64(t if len(pairs) > 1 else 0), np.uint64(paths[t])
        row, wanted = np.uint64(t - 1), incoming[t, label]
        found = 0
        for i in range(k):
            if forward[row, i] + pairs[layer, i, label] == wanted:
                found = i
                break
        paths[t - 1] = found


@no_alloc_kernel
def _trace_prefix(
    lo: int, last: int, pairs: np.ndarray, incoming: np.ndarray, forward: np.ndarray, paths: np.ndarray
) -> None:
    """`_trace` with an entry point for Python, which most runs need not compile."""
    _trace(lo, last, pairs, incoming, forward, paths)


@subroutine
def _trace_best(
    lo: int, hi: int, pairs: np.ndarray, incoming: np.ndarray, forward: np.ndarray, paths: np.ndarray
) -> float:
    """Write the best path of the sequence of tokens lo:hi, and return its score."""
    best = 0
    for j in range(pairs.shape[1]):
        if forward[hi - 1, j] > forward[hi - 1, best]:
            best = j
    paths[hi - 1] = best
    _trace(lo, hi - 1, pairs, incoming, forward, paths)
    return forward[hi - 1, best]


@no_alloc_kernel
def _decode(
    starts: np.ndarray,
    unary: np.ndarray,
    pairs: np.ndarray,
    incoming: np.ndarray,
    forward: np.ndarray,
    paths: np.ndarray,
    scores: np.ndarray,
) -> None:
    for n in range(len(starts) - 1):
        lo, hi = starts[n], starts[n + 1]
        for t in range(lo, hi):
            _advance(lo, t, pairs, incoming, forward)
            for j in range(unary.shape[1]):
                forward[t, j] = incoming[t, j] + unary[t, j]
        if lo < hi:
            scores[n] = _trace_best(lo, hi, pairs, incoming, forward, paths)


@subroutine
def _second_best(
    lo: int, hi: int, pairs: np.ndarray, incoming: np.ndarray, forward: np.ndarray, paths: np.ndarray
) -> None:
    """Turn the best path into the second best, if there is one.

    Any other path has a last token at which it differs from the best path. Given that token and its label, the best
    prefix is an ordinary traceback. So it is enough to find the one token and label that lose the least score.
    """
    least, where, label = np.inf, lo - 1, 0  # With a literal for `where`, Numba would compile `_trace` again.
    for t in range(lo, hi):
        inner = t + 1 < hi
        layer = np.uint64(t + 1 if inner and len(pairs) > 1 else 0)
        following = np.uint64(paths[t + 1] if inner else 0)
        best = incoming[t + 1, following] if inner else forward[t, paths[t]]
        for j in range(pairs.shape[1]):
            regret = best - (forward[t, j] + pairs[layer, j, following] if inner else forward[t, j])
            if regret < least and j != paths[t]:
                least, where, label = regret, t, j
    if where >= lo:
        paths[where] = label
        _trace(lo, where, pairs, incoming, forward, paths)


@inline
def _is_truth(lo: int, hi: int, paths: np.ndarray, truth: np.ndarray) -> bool:
    differences = 0
    for t in range(lo, hi):
        differences += paths[t] != truth[t]
    return differences == 0


@no_alloc_kernel
def _decode_against(
    starts: np.ndarray,
    unary: np.ndarray,
    pairs: np.ndarray,
    incoming: np.ndarray,
    forward: np.ndarray,
    paths: np.ndarray,
    truth: np.ndarray,
    costs: np.ndarray,
    cost_rows: np.ndarray,
    bonus: np.ndarray,
    chosen: np.ndarray,
    is_filled: bool,
    exclude_truth: bool,
    loss: np.ndarray,
    gain: np.ndarray,
) -> None:
    for c in range(len(chosen)):
        lo, hi, weight = starts[chosen[c]], starts[chosen[c] + 1], bonus[c]
        loss[c], gain[c] = 0.0, -np.inf
        if lo == hi:
            continue
        for t in range(hi if is_filled else lo, hi):
            _advance(lo, t, pairs, incoming, forward)
            row, right = np.uint64(t), np.uint64(cost_rows[t])
            for j in range(unary.shape[1]):
                forward[row, j] = incoming[row, j] + (unary[row, j] + weight * costs[right, j])
        _trace_best(lo, hi, pairs, incoming, forward, paths)
        if exclude_truth and _is_truth(lo, hi, paths, truth):
            _second_best(lo, hi, pairs, incoming, forward, paths)
        if _is_truth(lo, hi, paths, truth):
            continue
        cost, lead = 0.0, 0.0
        for t in range(lo, hi):
            cost += costs[cost_rows[t], paths[t]]
            lead += unary[t, paths[t]] - unary[t, truth[t]]
            if t > lo:
                layer = t if len(pairs) > 1 else 0
                lead += pairs[layer, paths[t - 1], paths[t]] - pairs[layer, truth[t - 1], truth[t]]
        loss[c], gain[c] = cost, lead
