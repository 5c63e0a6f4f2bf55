"""CKY for a model of rules alone, which visits only the rules that apply.

A treebank's own grammar has many symbols, of which a span builds few. So a span keeps a bit for each rule whose left
child it has, and one for each rule whose right child it has. The rules that apply at a split are then the bits that
its two spans share, less those whose parent cannot stand between the span's neighbouring tags in any derivation.

Derivations and the breaking of ties are those of `cky`.
"""

from typing import Any, NamedTuple

import numpy as np

from structmargin.native.jit import force_inline, no_alloc_kernel
from structmargin.native.simd import aligned_array, broadcast, load, nonzero_mask, store, trailing_zeros

from . import cky
from .cky import BINARY, CHAIN, END, NONE, SPLIT, START, Batch, Tables

BEFORE, AFTER = range(2)
ABOVE, BELOW = range(2)
_LANES = 8  # words in a vector; a set of rules is a whole number of vectors
_RULES_FOR_A_SYMBOL = 8  # with more, most rules apply to most spans, and `cky` is faster
_LARGEST_INDEX = 2**24  # neighbours times rules


def suits(g: Tables) -> bool:
    """Whether this parser is the one for a grammar."""
    size = (g.n_tags + 2) * (len(g.binary) + len(g.chain))
    return len(g.binary) <= _RULES_FOR_A_SYMBOL * len(g.root) and size <= _LARGEST_INDEX


class Index(NamedTuple):
    """A grammar's binary rules in the order of their parents, and sets of them in words of 64 bits.

    A neighbour is a tag's symbol, then the sentence's edge, and last a word that may have any tag.
    """

    rules: np.ndarray  # uint32 (binary rules, 4): left child, right child, parent, number
    parent_start: np.ndarray  # (symbols + 1,): where each symbol's rules lie
    rules_beside: np.ndarray  # uint64 (2, neighbours, words): those whose parent can have that neighbour on that side
    use_start: (
        np.ndarray
    )  # uint32 (symbols + 1,): where each symbol's uses lie; a use is one vector of `Chart.as_child`
    use_word: np.ndarray  # uint32 (uses,): its first word
    use_bits: np.ndarray  # uint64 (uses, lanes): its rules that have the symbol as that child

    @classmethod
    def of(cls, g: Tables) -> "Index":
        n_symbols, order = len(g.root), np.argsort(g.binary[:, cky.PARENT], kind="stable")
        parent, left, right = g.binary[order, cky.PARENT : cky.RIGHT + 1].T
        beside = np.stack([_neighbours(g, left, right, parent), _neighbours(g, right, left, parent)])
        rules_beside = _packed(beside[..., parent])
        n_words = rules_beside.shape[2]
        bits = np.concatenate([np.arange(len(order)), 64 * n_words + np.arange(len(order))])
        keys = np.concatenate([left, right]) * 2 * n_words + bits // (64 * _LANES) * _LANES
        keys, use = np.unique(keys, return_inverse=True)
        use_bits = aligned_array((len(keys), _LANES), np.uint64, np.zeros)
        np.bitwise_or.at(use_bits, (use, bits // 64 % _LANES), np.uint64(1) << (bits % 64).astype(np.uint64))
        return cls(
            np.column_stack([left, right, parent, order]).astype(np.uint32),
            np.searchsorted(parent, np.arange(n_symbols + 1)),
            rules_beside,
            np.searchsorted(keys, 2 * n_words * np.arange(n_symbols + 1)).astype(np.uint32),
            (keys % (2 * n_words)).astype(np.uint32),
            use_bits,
        )


def _neighbours(g: Tables, near: np.ndarray, far: np.ndarray, parent: np.ndarray) -> np.ndarray:
    """Whether each neighbour can stand on one side of each symbol that a rule builds.

    Each rule's `near` child is on that side, and so shares its parent's neighbour there.
    """
    n_symbols, top, bottom = len(g.root), g.chain[:, cky.TOP], g.chain[:, cky.BOTTOM]
    # The tags that a symbol can have at its far end: above its chain, and then below it.
    ends = np.zeros((2 * n_symbols, g.n_tags + 2), bool)
    ends[n_symbols + np.arange(g.n_tags), np.arange(g.n_tags)] = True
    ends = _spread(ends, np.concatenate([n_symbols + bottom, far]), np.concatenate([top, n_symbols + parent]))
    beside = np.zeros_like(ends)
    beside[:n_symbols, g.n_tags] = g.root < g.n_rules
    np.logical_or.at(beside, far, ends[near])
    beside = _spread(beside, np.concatenate([top, n_symbols + parent]), np.concatenate([n_symbols + bottom, near]))
    beside[:, -1] = beside[:, : g.n_tags].any(axis=1)
    return beside[n_symbols:].T


def _spread(sets: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Let each target's row take in its source's, until none grows."""
    words = _packed(sets)
    while (growing := (words[sources] & ~words[targets]).any(axis=1)).any():
        np.bitwise_or.at(words, targets[growing], words[sources[growing]])
    return np.unpackbits(words.astype("<u8").view(np.uint8), axis=1, count=sets.shape[1], bitorder="little").view(bool)


def _packed(flags: np.ndarray) -> np.ndarray:
    """The last axis as one or more vectors of words."""
    padded = np.zeros((*flags.shape[:-1], (flags.shape[-1] // (64 * _LANES) + 1) * 64 * _LANES), bool)
    padded[..., : flags.shape[-1]] = flags
    words = aligned_array((*flags.shape[:-1], padded.shape[-1] // 64), np.uint64)
    words[:] = np.packbits(padded, axis=-1, bitorder="little").view("<u8")
    return words


class Chart(NamedTuple):
    """Buffers for a batch's longest sentence. A word's span depends on its tag alone, so each tag has one row."""

    row: np.ndarray  # uint32 (words, words + 1): of each span of the current sentence
    scores: np.ndarray  # (rows, symbols): above the chain; anything where the symbol is not built
    chains: np.ndarray  # int32 (rows, symbols): the chains that give those scores
    tops: np.ndarray  # uint32 (rows, symbols + 1): a list of the symbols that are built
    n_tops: np.ndarray  # (rows,); −1 for a tag that has not yet come up
    as_child: np.ndarray  # uint64 (rows, 2·words): the rules of which a span has the left child, then the right
    best: np.ndarray  # (2, symbols): the current span's scores above and below the chain; −inf between spans
    bottoms: np.ndarray  # uint32: a list of the current span's symbols below the chain
    applying: np.ndarray  # uint64 (words,): the rules that apply at the current split
    pending: np.ndarray  # (words + 1, 3)

    @classmethod
    def room_for(cls, g: Tables, index: Index, n: int) -> "Chart":
        n_rows, n_symbols, n_words = _n_rows(g, n), len(g.root), index.rules_beside.shape[2]
        return cls(
            np.empty((n, n + 1), np.uint32),
            np.empty((n_rows, n_symbols)),
            np.empty((n_rows, n_symbols), np.int32),
            np.empty((n_rows, n_symbols + 1), np.uint32),
            np.full(n_rows, -1),
            aligned_array((n_rows, 2 * n_words), np.uint64),
            np.full((2, n_symbols), NONE),
            np.empty(n_symbols + 1, np.uint32),
            aligned_array(n_words, np.uint64),
            np.empty((n + 1, 3), np.int64),
        )


def _n_rows(g: Tables, n: Any) -> Any:
    return g.n_tags + 1 + n * (n - 1) // 2


def chart_bytes(g: Tables, n: Any) -> Any:
    """The memory that `Chart.room_for` asks for, nearly."""
    return _n_rows(g, n) * (16 * len(g.root) + len(g.binary) // 4 + 128)


@force_inline
def _raise(best: np.ndarray, listed: np.ndarray, count: int, symbol: Any, score: float) -> int:
    """Offer a symbol a score, and list it if it had none. Returns the list's new length."""
    old, listed[np.uint64(count)] = best[symbol], symbol
    best[symbol] = score if score > old else old
    return count + (old == NONE)


@force_inline
def _apply_rules(index: Index, weights: np.ndarray, chart: Chart, i: int, j: int, before: int, after: int) -> int:
    """Build a span's symbols below the chain, and return their number."""
    rules, scores, n_words = index.rules, chart.scores, index.rules_beside.shape[2]
    one, other = index.rules_beside[BEFORE, before], index.rules_beside[AFTER, after]
    below, count = chart.best[BELOW], 0
    for k in range(i + 1, j):
        left, right = chart.row[np.uint64(i), np.uint64(k)], chart.row[np.uint64(k), np.uint64(j)]
        if chart.n_tops[left] == 0 or chart.n_tops[right] == 0:
            continue
        lefts, rights = chart.as_child[left], chart.as_child[right, n_words:]
        for first in range(0, n_words, 64):
            words = np.uint64(0)
            for at in range(first, min(first + 64, n_words), _LANES):
                applying = load(lefts, at) & load(rights, at) & load(one, at) & load(other, at)
                store(chart.applying, at, applying)
                words |= nonzero_mask(applying) << np.uint64(at - first)
            while words:
                word = np.uint64(first) + trailing_zeros(words)
                bits, words = chart.applying[word], words & (words - np.uint64(1))
                while bits:
                    r, bits = np.uint64(64) * word + trailing_zeros(bits), bits & (bits - np.uint64(1))
                    score = scores[left, rules[r, 0]] + weights[rules[r, 3]] + scores[right, rules[r, 1]]
                    count = _raise(below, chart.bottoms, count, rules[r, 2], score)
    return count


@force_inline
def _apply_chains(g: Tables, index: Index, weights: np.ndarray, chart: Chart, row: np.uint64, n_bottoms: int) -> None:
    """Build a span's symbols above the chain, and note the rules of which they are children."""
    above, below, n_tops = chart.best[ABOVE], chart.best[BELOW], 0
    chains, tops, as_child = chart.chains[row], chart.tops[row], chart.as_child[row]
    for word in range(0, len(as_child), _LANES):
        store(as_child, word, broadcast(as_child, 0))
    for place in range(n_bottoms):
        bottom = chart.bottoms[place]
        built, below[bottom] = below[bottom], NONE
        for member in range(g.starts[cky.BY_BOTTOM, bottom], g.starts[cky.BY_BOTTOM, bottom + 1]):
            u = np.uint64(g.members[np.uint64(member)])
            top, score = np.uint64(g.chain[u, cky.TOP]), built + weights[np.uint64(g.chain[u, cky.WEIGHT])]
            wins = (score > above[top]) | ((score == above[top]) & (np.int32(u) < chains[top]))
            chains[top] = np.int32(u) if wins else chains[top]
            n_tops = _raise(above, tops, n_tops, top, score)
    chart.n_tops[row] = n_tops
    for place in range(n_tops):
        top = tops[place]
        chart.scores[row, top], above[top] = above[top], NONE
        for use in range(index.use_start[top], index.use_start[top + 1]):
            first = index.use_word[use]
            store(as_child, first, load(as_child, first) | load(index.use_bits, _LANES * use))


@force_inline
def _fill(g: Tables, index: Index, weights: np.ndarray, tags: np.ndarray, chart: Chart) -> None:
    free = g.n_tags + 1
    for j in range(1, len(tags) + 1):
        for i in range(j - 1, -1, -1):
            row, count = np.uint64(tags[i] + 1 if j == i + 1 else free), 0
            chart.row[i, j] = row
            if j > i + 1:
                before, after = tags[i - 1] if i else g.n_tags, tags[j] if j < len(tags) else g.n_tags
                count, free = _apply_rules(index, weights, chart, i, j, before, after), free + 1
            elif chart.n_tops[row] < 0:
                for tag in range(max(tags[i], 0), tags[i] + 1 if tags[i] >= 0 else g.n_tags):
                    count = _raise(chart.best[BELOW], chart.bottoms, count, np.uint64(tag), 0.0)
            else:
                continue
            _apply_chains(g, index, weights, chart, row, count)


@force_inline
def _best_root(g: Tables, weights: np.ndarray, chart: Chart, row: int) -> Any:
    best, choice = NONE, np.int64(-1)
    for place in range(chart.n_tops[row]):
        top = chart.tops[row, place]
        score = chart.scores[row, top] + weights[g.root[top]] if g.root[top] < g.n_rules else NONE
        if score > best or (score == best and top < choice):
            best, choice = score, np.int64(top)
    return choice


@force_inline
def _best_binary(index: Index, weights: np.ndarray, chart: Chart, i: int, j: int, parent: int) -> tuple[Any, int]:
    """The rule's place in the index, and the split."""
    rules, n_words, scores = index.rules, index.rules_beside.shape[2], chart.scores
    low, high = index.parent_start[parent], index.parent_start[parent + 1]
    best, choice, split = NONE, np.int64(-1), i
    for word in range(low >> 6, (high + 63) >> 6):
        own = _first_bits(high - 64 * word) & ~_first_bits(low - 64 * word)
        for k in range(i + 1, j):
            left, right = chart.row[i, k], chart.row[k, j]
            bits = own & chart.as_child[left, word] & chart.as_child[right, n_words + word]
            while bits:
                r = 64 * word + np.int64(trailing_zeros(bits))
                bits &= bits - np.uint64(1)
                score = scores[left, rules[r, 0]] + scores[right, rules[r, 1]] + weights[rules[r, 3]]
                if score > best or (score == best and r < choice):
                    best, choice, split = score, r, k
    return choice, split


@force_inline
def _first_bits(count: int) -> np.uint64:
    return ~np.uint64(0) if count >= 64 else (np.uint64(1) << np.uint64(max(count, 0))) - np.uint64(1)


@force_inline
def _trace(g: Tables, index: Index, weights: np.ndarray, chart: Chart, n: int, nodes: np.ndarray) -> bool:
    """Write the best derivation into `nodes`, if there is one."""
    pending, waiting = chart.pending, 1
    pending[0, 0], pending[0, 1], pending[0, 2] = 0, n, _best_root(g, weights, chart, chart.row[0, n])
    if pending[0, 2] < 0:
        return False
    for node in range(2 * n - 1):
        waiting -= 1
        i, j = pending[waiting, 0], pending[waiting, 1]
        u, rule, k = chart.chains[chart.row[i, j], pending[waiting, 2]], np.int64(-1), i
        if j > i + 1:
            r, k = _best_binary(index, weights, chart, i, j, g.chain[u, cky.BOTTOM])
            pending[waiting, 0], pending[waiting, 1], pending[waiting, 2] = k, j, index.rules[r, 1]
            pending[waiting + 1, 0], pending[waiting + 1, 1], pending[waiting + 1, 2] = i, k, index.rules[r, 0]
            rule, waiting = np.int64(index.rules[r, 3]), waiting + 2
        nodes[node, START], nodes[node, SPLIT], nodes[node, END] = i, k, j
        nodes[node, BINARY], nodes[node, CHAIN] = rule, u
    return True


@no_alloc_kernel
def parse(g: Tables, index: Index, batch: Batch, chart: Chart, nodes: np.ndarray, found: np.ndarray) -> None:
    """For each sentence, the derivation with the highest score, if any."""
    for s in range(len(found)):
        tags = batch.tags[batch.word_start[s] : batch.word_start[s + 1]]
        _fill(g, index, batch.rules, tags, chart)
        found[s] = _trace(g, index, batch.rules, chart, len(tags), nodes[2 * batch.word_start[s] - s :])
