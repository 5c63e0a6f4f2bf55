"""CKY for a model without span features, which visits only the rules that apply.

A treebank grammar has many symbols, and few of them can be built over any one span. So each span keeps two bit sets:
the rules whose left child it has, and the rules whose right child it has. The rules that apply at a split point are
the intersection of the left span's first set and the right span's second. Rules are also filtered out if no derivation
can have their parent between the two tags next to the span.

Derivations have the same form as in `cky`, and ties are broken in the same way.
"""

from typing import NamedTuple

import numpy as np

from structmargin.native.jit import force_inline, no_alloc_kernel
from structmargin.native.simd import aligned_array, broadcast, load, nonzero_mask, store, trailing_zeros

from . import cky
from .cky import IMPOSSIBLE, Batch, Lengths, Tables, push, write_node

BEFORE, AFTER = range(2)  # the sides of a span, in `Index.rules_beside`
ABOVE, BELOW = range(2)  # the rows of `Chart.best`
_LEFT, _RIGHT, _PARENT, _NUMBER = range(4)  # the columns of `Index.rules`
_VECTOR_WORDS = 8  # the 64-bit words in one SIMD vector; a bit set is a whole number of vectors
_MOST_RULES_PER_SYMBOL = 8  # with more, most rules apply to most spans, and `cky` is faster
_LARGEST_INDEX = 2**24  # tags times rules; building an index takes several bytes for each, so this bounds its memory


def suits(g: Tables) -> bool:
    """Whether this parser should be used for a grammar in place of `cky`."""
    size = (g.n_tags + 2) * (len(g.binary) + len(g.chain))
    return len(g.binary) <= _MOST_RULES_PER_SYMBOL * len(g.root) and size <= _LARGEST_INDEX


class Index(NamedTuple):
    """A grammar's binary rules, sorted by parent, and bit sets over them.

    A neighbour is what stands next to a span. Neighbours are numbered: the tags, then the edge of the sentence, and
    last a word that may have any tag. A use is one SIMD vector of the bits that a symbol sets in `Chart.as_child`.
    """

    rules: np.ndarray  # uint32 (binary rules, 4): left child, right child, parent, number
    parent_start: np.ndarray  # (symbols + 1,): where each symbol's rules lie
    rules_beside: np.ndarray  # uint64 (side, neighbour, words): the rules whose parent can have that neighbour
    use_start: np.ndarray  # uint32 (symbols + 1,): where each symbol's uses lie
    use_word: np.ndarray  # uint32 (uses,): the word of `Chart.as_child` at which a use starts
    use_bits: np.ndarray  # uint64 (uses, 8): the bits that it sets

    @classmethod
    def of(cls, g: Tables) -> "Index":
        n_symbols, order = len(g.root), np.argsort(g.binary[:, cky.PARENT], kind="stable")
        parent, left, right = g.binary[order, cky.PARENT : cky.RIGHT + 1].T
        beside = np.stack([_neighbours(g, left, right, parent), _neighbours(g, right, left, parent)])
        rules_beside = _packed(beside[..., parent])
        n_words = rules_beside.shape[2]
        bits = np.concatenate([np.arange(len(order)), 64 * n_words + np.arange(len(order))])
        keys = np.concatenate([left, right]) * 2 * n_words + bits // (64 * _VECTOR_WORDS) * _VECTOR_WORDS
        keys, use = np.unique(keys, return_inverse=True)
        use_bits = aligned_array((len(keys), _VECTOR_WORDS), np.uint64, np.zeros)
        np.bitwise_or.at(use_bits, (use, bits // 64 % _VECTOR_WORDS), np.uint64(1) << (bits % 64).astype(np.uint64))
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
    ends = _propagate(ends, np.concatenate([n_symbols + bottom, far]), np.concatenate([top, n_symbols + parent]))
    beside = np.zeros_like(ends)
    beside[:n_symbols, g.n_tags] = g.root < g.n_rules
    np.logical_or.at(beside, far, ends[near])
    beside = _propagate(beside, np.concatenate([top, n_symbols + parent]), np.concatenate([n_symbols + bottom, near]))
    beside[:, -1] = beside[:, : g.n_tags].any(axis=1)
    return beside[n_symbols:].T


def _propagate(sets: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Add each source's set to its target's set, until no set grows. A set is a row of booleans."""
    words = _packed(sets)
    while (growing := (words[sources] & ~words[targets]).any(axis=1)).any():
        np.bitwise_or.at(words, targets[growing], words[sources[growing]])
    return np.unpackbits(words.astype("<u8").view(np.uint8), axis=1, count=sets.shape[1], bitorder="little").view(bool)


def _packed(flags: np.ndarray) -> np.ndarray:
    """Pack the last axis of booleans into a bit set of whole SIMD vectors."""
    padded = np.zeros((*flags.shape[:-1], (flags.shape[-1] // (64 * _VECTOR_WORDS) + 1) * 64 * _VECTOR_WORDS), bool)
    padded[..., : flags.shape[-1]] = flags
    words = aligned_array((*flags.shape[:-1], padded.shape[-1] // 64), np.uint64)
    words[:] = np.packbits(padded, axis=-1, bitorder="little").view("<u8")
    return words


class Chart(NamedTuple):
    """Buffers for a batch's longest sentence. A word's span depends on its tag alone, so each tag has one row."""

    row: np.ndarray  # uint32 [start, end]: each span's row in the arrays below
    scores: np.ndarray  # (rows, symbols): above the chain; undefined for a symbol that is not in `tops`
    chains: np.ndarray  # int32 (rows, symbols): the chains that give those scores
    tops: np.ndarray  # uint32 (rows, symbols + 1): a list of the symbols that are built
    n_tops: np.ndarray  # (rows,); −1 for a tag that has not yet come up
    as_child: np.ndarray  # uint64 (rows, 2·words): the rules of which a span has the left child, then the right
    best: np.ndarray  # (2, symbols): the current span's scores above and below the chain; −inf between spans
    bottoms: np.ndarray  # uint32: a list of the current span's symbols below the chain
    applying: np.ndarray  # uint64 (words,): the rules that apply at the current split
    pending: np.ndarray  # (words + 1, 3): the traceback's stack of (start, end, symbol)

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
            np.full((2, n_symbols), IMPOSSIBLE),
            np.empty(n_symbols + 1, np.uint32),
            aligned_array(n_words, np.uint64),
            np.empty((n + 1, 3), np.int64),
        )


def _n_rows(g: Tables, n: Lengths) -> Lengths:
    return g.n_tags + 1 + n * (n - 1) // 2


def chart_bytes(g: Tables, n: Lengths) -> Lengths:
    """The memory that `Chart.room_for` asks for, nearly."""
    return _n_rows(g, n) * (16 * len(g.root) + len(g.binary) // 4 + 128)


@force_inline
def _relax(best: np.ndarray, listed: np.ndarray, count: int, symbol: np.uint64, score: float) -> int:
    """Raise a symbol's best score to `score`, and list the symbol if it had no score. Returns the list's new length."""
    old, listed[np.uint64(count)] = best[symbol], symbol
    best[symbol] = score if score > old else old
    return count + (old == IMPOSSIBLE)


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
            for at in range(first, min(first + 64, n_words), _VECTOR_WORDS):
                applying = load(lefts, at) & load(rights, at) & load(one, at) & load(other, at)
                store(chart.applying, at, applying)
                words |= nonzero_mask(applying) << np.uint64(at - first)
            while words:
                word = np.uint64(first) + trailing_zeros(words)
                bits, words = chart.applying[word], words & (words - np.uint64(1))
                while bits:
                    r, bits = np.uint64(64) * word + trailing_zeros(bits), bits & (bits - np.uint64(1))
                    score = scores[left, rules[r, _LEFT]] + weights[rules[r, _NUMBER]] + scores[right, rules[r, _RIGHT]]
                    count = _relax(below, chart.bottoms, count, rules[r, _PARENT], score)
    return count


@force_inline
def _apply_chains(g: Tables, index: Index, weights: np.ndarray, chart: Chart, row: np.uint64, n_bottoms: int) -> None:
    """Build a span's symbols above the chain, and note the rules of which they are children."""
    above, below, n_tops = chart.best[ABOVE], chart.best[BELOW], 0
    chains, tops, as_child = chart.chains[row], chart.tops[row], chart.as_child[row]
    for word in range(0, len(as_child), _VECTOR_WORDS):
        store(as_child, word, broadcast(as_child, 0))
    for place in range(n_bottoms):
        bottom = chart.bottoms[place]
        built, below[bottom] = below[bottom], IMPOSSIBLE
        for member in range(g.starts[cky.BY_BOTTOM, bottom], g.starts[cky.BY_BOTTOM, bottom + 1]):
            u = np.uint64(g.members[np.uint64(member)])
            top, score = np.uint64(g.chain[u, cky.TOP]), built + weights[np.uint64(g.chain[u, cky.WEIGHT])]
            wins = (score > above[top]) | ((score == above[top]) & (np.int32(u) < chains[top]))
            chains[top] = np.int32(u) if wins else chains[top]
            n_tops = _relax(above, tops, n_tops, top, score)
    chart.n_tops[row] = n_tops
    for place in range(n_tops):
        top = tops[place]
        chart.scores[row, top], above[top] = above[top], IMPOSSIBLE
        for use in range(index.use_start[top], index.use_start[top + 1]):
            first = index.use_word[use]
            store(as_child, first, load(as_child, first) | load(index.use_bits, _VECTOR_WORDS * use))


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
                    count = _relax(chart.best[BELOW], chart.bottoms, count, np.uint64(tag), 0.0)
            else:
                continue
            _apply_chains(g, index, weights, chart, row, count)


@force_inline
def _best_root(g: Tables, weights: np.ndarray, chart: Chart, row: int) -> np.int64:
    best, choice = IMPOSSIBLE, np.int64(-1)
    for place in range(chart.n_tops[row]):
        top = chart.tops[row, place]
        score = chart.scores[row, top] + weights[g.root[top]] if g.root[top] < g.n_rules else IMPOSSIBLE
        if score > best or (score == best and top < choice):
            best, choice = score, np.int64(top)
    return choice


@force_inline
def _best_binary(index: Index, weights: np.ndarray, chart: Chart, i: int, j: int, parent: int) -> tuple[np.int64, int]:
    """The best way to build `parent` over a span: the rule's row in `Index.rules`, and the split point."""
    rules, n_words, scores = index.rules, index.rules_beside.shape[2], chart.scores
    low, high = index.parent_start[parent], index.parent_start[parent + 1]
    best, choice, split = IMPOSSIBLE, np.int64(-1), i
    for word in range(low >> 6, (high + 63) >> 6):
        own = _first_bits(high - 64 * word) & ~_first_bits(low - 64 * word)
        for k in range(i + 1, j):
            left, right = chart.row[i, k], chart.row[k, j]
            bits = own & chart.as_child[left, word] & chart.as_child[right, n_words + word]
            while bits:
                r = 64 * word + np.int64(trailing_zeros(bits))
                bits &= bits - np.uint64(1)
                score = scores[left, rules[r, _LEFT]] + scores[right, rules[r, _RIGHT]] + weights[rules[r, _NUMBER]]
                if score > best or (score == best and r < choice):
                    best, choice, split = score, r, k
    return choice, split


@force_inline
def _first_bits(count: int) -> np.uint64:
    return ~np.uint64(0) if count >= 64 else (np.uint64(1) << np.uint64(max(count, 0))) - np.uint64(1)


@force_inline
def _trace(g: Tables, index: Index, weights: np.ndarray, chart: Chart, n: int, nodes: np.ndarray) -> bool:
    """Write the best derivation into `nodes`, if there is one."""
    pending, root = chart.pending, _best_root(g, weights, chart, chart.row[0, n])
    if root < 0:
        return False
    n_pending = push(pending, 0, 0, n, root)
    for node in range(2 * n - 1):
        n_pending -= 1
        i, j = pending[n_pending, 0], pending[n_pending, 1]
        u, rule, k = chart.chains[chart.row[i, j], pending[n_pending, 2]], np.int64(-1), i
        if j > i + 1:
            r, k = _best_binary(index, weights, chart, i, j, g.chain[u, cky.BOTTOM])
            n_pending = push(pending, n_pending, k, j, index.rules[r, _RIGHT])
            n_pending = push(pending, n_pending, i, k, index.rules[r, _LEFT])
            rule = np.int64(index.rules[r, _NUMBER])
        write_node(nodes, node, i, k, j, rule, u)
    return True


@no_alloc_kernel
def parse(g: Tables, index: Index, batch: Batch, chart: Chart, nodes: np.ndarray, found: np.ndarray) -> None:
    """For each sentence, the derivation with the highest score, if any."""
    for s in range(len(found)):
        tags = batch.tags[batch.word_start[s] : batch.word_start[s + 1]]
        _fill(g, index, batch.rules, tags, chart)
        found[s] = _trace(g, index, batch.rules, chart, len(tags), nodes[2 * batch.word_start[s] - s :])
