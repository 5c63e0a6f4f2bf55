"""Viterbi's algorithm on batches of label chains.

The forward sweep keeps scores alone. The traceback finds each predecessor again, by looking for the sum that gave the
stored maximum, so only one argmax is taken per token. Ties go to the lowest label, from the last token backwards.
"""

from dataclasses import dataclass

import numpy as np

from structmargin.native.jit import inline, no_alloc_kernel

from .simd import max_plus, padded


@dataclass(frozen=True)
class Lattice:
    """The scores of a batch of sequences, laid end to end. A score of −inf bars a label or a pair."""

    starts: np.ndarray  # int64 (n + 1,): sequence i is tokens starts[i]:starts[i + 1]
    unary: np.ndarray  # float64 (tokens, K), with the scores of the first and last label included
    pairs: np.ndarray  # float64 (1 or tokens, K, padded K): [token, previous label, the token's label]

    @classmethod
    def build(
        cls, starts: np.ndarray, unary: np.ndarray, links: np.ndarray, edges: np.ndarray | None = None
    ) -> "Lattice":
        """Add the links (see `split_links`) to `unary`, in place, and to the tokens' own (tokens, K·K) pair scores."""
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
        """The layers of `pairs` that lead into these tokens."""
        return tokens if len(self.pairs) > 1 else 0

    def reversed(self) -> "Lattice":
        """The same batch read from its last token to its first."""
        k = self.n_labels
        pairs = np.zeros_like(self.pairs)
        pairs[:, :, :k] = np.roll(self.pairs[::-1, :, :k], 1, axis=0).transpose(0, 2, 1)
        return Lattice(self.starts[-1] - self.starts[::-1], self.unary[::-1].copy(), pairs)


def split_links(links: np.ndarray, n_labels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Views of a vector of K·K + 2K values: the [previous, next] pairs, the first label and the last label."""
    square = n_labels * n_labels
    return links[:square].reshape(n_labels, n_labels), links[square : square + n_labels], links[square + n_labels :]


class Sweep:
    """The tables of a forward sweep over a lattice, and the best path of each sequence."""

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice
        shape = (len(lattice.unary), lattice.pairs.shape[2])
        self.before = np.empty(shape)  # the best prefix that leads into each token and label
        self.upto = np.empty(shape)  # the same, with that label's own score
        self.paths = np.empty(shape[0], np.int32)

    def decode(self) -> np.ndarray:
        """Fill the tables and the paths. Returns the best scores, which are −inf where every path is barred."""
        lattice, scores = self.lattice, np.zeros(len(self.lattice))
        _decode(lattice.starts, lattice.unary, lattice.pairs, self.before, self.upto, self.paths, scores)
        return scores

    def decode_against(
        self, truth: np.ndarray, costs: np.ndarray, bonus: np.ndarray, chosen: np.ndarray, wrong: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Maximise score + bonus·loss for the chosen sequences, over the wrong paths alone if `wrong` is set.

        `bonus` has a value for each chosen sequence. Returns each path's loss and its gain, which is its score less the
        truth's. Where no wrong path is allowed or, without `wrong`, the truth wins, the gain is −inf.
        """
        lattice, loss, gain = self.lattice, np.empty(len(chosen)), np.empty(len(chosen))
        _decode_against(
            lattice.starts, lattice.unary, lattice.pairs, self.before, self.upto, self.paths,
            truth, costs, bonus, chosen, wrong, loss, gain,
        )  # fmt: skip
        return loss, gain

    def complete(self, paths: np.ndarray, first: int, token: int) -> None:
        """Give the tokens from `first` up to `token` the best labels that lead into `paths[token - first]`."""
        pairs = self.lattice.pairs
        own = pairs[first:] if len(pairs) > 1 else pairs
        _trace(0, token - first, own, self.before[first:], self.upto[first:], paths)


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
def _advance(lo: int, t: int, pairs: np.ndarray, before: np.ndarray, upto: np.ndarray) -> None:
    if t == lo:
        for j in range(before.shape[1]):
            before[t, j] = 0.0
    else:
        max_plus(upto, t - 1, pairs, t if len(pairs) > 1 else 0, before, t)


@no_alloc_kernel
def _trace(lo: int, last: int, pairs: np.ndarray, before: np.ndarray, upto: np.ndarray, paths: np.ndarray) -> None:
    k = pairs.shape[1]
    for t in range(last, lo, -1):
        layer, label = np.uint64(t if len(pairs) > 1 else 0), np.uint64(paths[t])
        row, wanted = np.uint64(t - 1), before[t, label]
        found = 0
        for i in range(k):
            if upto[row, i] + pairs[layer, i, label] == wanted:
                found = i
                break
        paths[t - 1] = found


@no_alloc_kernel
def _finish(lo: int, hi: int, pairs: np.ndarray, before: np.ndarray, upto: np.ndarray, paths: np.ndarray) -> float:
    best = 0
    for j in range(pairs.shape[1]):
        if upto[hi - 1, j] > upto[hi - 1, best]:
            best = j
    paths[hi - 1] = best
    _trace(lo, hi - 1, pairs, before, upto, paths)
    return upto[hi - 1, best]


@no_alloc_kernel
def _decode(
    starts: np.ndarray,
    unary: np.ndarray,
    pairs: np.ndarray,
    before: np.ndarray,
    upto: np.ndarray,
    paths: np.ndarray,
    scores: np.ndarray,
) -> None:
    for n in range(len(starts) - 1):
        lo, hi = starts[n], starts[n + 1]
        for t in range(lo, hi):
            _advance(lo, t, pairs, before, upto)
            for j in range(unary.shape[1]):
                upto[t, j] = before[t, j] + unary[t, j]
        if lo < hi:
            scores[n] = _finish(lo, hi, pairs, before, upto, paths)


@no_alloc_kernel
def _deviate(lo: int, hi: int, pairs: np.ndarray, before: np.ndarray, upto: np.ndarray, paths: np.ndarray) -> None:
    """Turn the best path into the second best, if there is one.

    Any other path differs from the best for the last time at some token, and is best completed by a traceback from
    there. What it gives up at that token is all that it gives up.
    """
    least, where, label = np.inf, -1, 0
    for t in range(lo, hi):
        inner = t + 1 < hi
        layer = np.uint64(t + 1 if inner and len(pairs) > 1 else 0)
        following = np.uint64(paths[t + 1] if inner else 0)
        best = before[t + 1, following] if inner else upto[t, paths[t]]
        for j in range(pairs.shape[1]):
            regret = best - (upto[t, j] + pairs[layer, j, following] if inner else upto[t, j])
            if regret < least and j != paths[t]:
                least, where, label = regret, t, j
    if where >= 0:
        paths[where] = label
        _trace(lo, where, pairs, before, upto, paths)


@inline
def _same(lo: int, hi: int, paths: np.ndarray, truth: np.ndarray) -> bool:
    differences = 0
    for t in range(lo, hi):
        differences += paths[t] != truth[t]
    return differences == 0


@no_alloc_kernel
def _decode_against(
    starts: np.ndarray,
    unary: np.ndarray,
    pairs: np.ndarray,
    before: np.ndarray,
    upto: np.ndarray,
    paths: np.ndarray,
    truth: np.ndarray,
    costs: np.ndarray,
    bonus: np.ndarray,
    chosen: np.ndarray,
    wrong: bool,
    loss: np.ndarray,
    gain: np.ndarray,
) -> None:
    for c in range(len(chosen)):
        lo, hi, weight = starts[chosen[c]], starts[chosen[c] + 1], bonus[c]
        loss[c], gain[c] = 0.0, -np.inf
        if lo == hi:
            continue
        for t in range(lo, hi):
            _advance(lo, t, pairs, before, upto)
            row, right = np.uint64(t), np.uint64(truth[t])
            for j in range(unary.shape[1]):
                upto[row, j] = before[row, j] + (unary[row, j] + weight * costs[right, j])
        _finish(lo, hi, pairs, before, upto, paths)
        if wrong and _same(lo, hi, paths, truth):
            _deviate(lo, hi, pairs, before, upto, paths)
        if _same(lo, hi, paths, truth):
            continue
        cost, lead = 0.0, 0.0
        for t in range(lo, hi):
            cost += costs[truth[t], paths[t]]
            lead += unary[t, paths[t]] - unary[t, truth[t]]
            if t > lo:
                layer = t if len(pairs) > 1 else 0
                lead += pairs[layer, paths[t - 1], paths[t]] - pairs[layer, truth[t - 1], truth[t]]
        loss[c], gain[c] = cost, lead
