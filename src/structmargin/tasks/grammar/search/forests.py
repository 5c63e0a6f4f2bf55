"""Reading off a chart the forest of all derivations that score above a floor."""

import numpy as np

from structmargin.native.jit import inline, kernel

from .cky import (
    ABOVE,
    BELOW,
    BINARY,
    BOTTOM,
    BY_PARENT,
    BY_TOP,
    CHAIN,
    END,
    LEFT,
    NARROWEST,
    NONE,
    RIGHT,
    SPLIT,
    START,
    WIDEST,
    Batch,
    Chart,
    Tables,
    fill,
    score_of,
    shared_brackets,
    span_number,
)
from .derivations import binary_score, chain_score

# An edge's columns after a node's: the item that it builds, the items below it or −1, its right and all its brackets.
HEAD, FIRST, SECOND, RIGHT_BRACKETS, BRACKETS = range(5, 10)


@inline
def _splits(g: Tables, chart: Chart, rule: int, i: int, j: int) -> tuple[int, int]:
    """The range of a rule's splits, given the widths that its children have."""
    left, right = np.uint64(g.binary[np.uint64(rule), LEFT]), np.uint64(g.binary[np.uint64(rule), RIGHT])
    low = max(i + chart.widths[NARROWEST, left], j - chart.widths[WIDEST, right])
    return low, min(i + chart.widths[WIDEST, left], j - chart.widths[NARROWEST, right]) + 1


@kernel
def forests(
    g: Tables, batch: Batch, chart: Chart, floors: np.ndarray, edges: np.ndarray, gains: np.ndarray, bounds: np.ndarray
) -> int:
    """Write each sentence's edges that lie on a derivation scoring `floors[s]` or more, and their own scores.

    An item is a symbol above or below a span's chain. Sentence s owns edges bounds[s]:bounds[s + 1], grouped by the
    item that they build, from the root down. Returns the number of items, or −1 if `edges` is too short.
    """
    n_spans, n_symbols, reward = len(chart.true_chain), len(g.root), np.float64(0.0)
    item_at = np.zeros((n_spans, 2, n_symbols), np.int32)  # stale where it is below the sentence's root item
    latest = np.empty((n_spans, 2), np.int64)  # the items of a span and layer form a linked list
    room = 2 * len(edges) + len(floors) + 1
    earlier, item_symbol, outside = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room)
    n_edges, n_items = 0, 0
    for s in range(len(floors)):
        n, first = batch.word_start[s + 1] - batch.word_start[s], batch.word_start[s] + s
        fill(g, batch, chart, s, reward)
        for here in range(n * (n + 1) // 2):
            latest[here, ABOVE] = latest[here, BELOW] = -1
        root, whole = n_items, span_number(0, n)
        n_items += 1
        for a in range(len(g.root)):
            gain, inside = batch.rules[g.root[a]], score_of(chart, ABOVE, a, np.int64(0), n)
            if g.root[a] < g.n_rules and inside > NONE and gain + inside >= floors[s]:
                if n_edges == len(edges):
                    return -1
                earlier[n_items], item_symbol[n_items], outside[n_items] = latest[whole, ABOVE], a, gain
                latest[whole, ABOVE] = n_items
                _write(edges, n_edges, 0, 0, n, -1, -1, root, n_items, -1, 0, 0)
                gains[n_edges] = gain
                n_edges += 1
                n_items += 1

        for width in range(n, 0, -1):
            for i in range(n - width + 1):
                j = i + width
                here, true = span_number(i, j), np.int64(chart.true_chain[span_number(i, j)])
                for layer in range(2 if width > 1 else 1):
                    head, index = latest[here, layer], BY_TOP if layer == ABOVE else BY_PARENT
                    while head >= 0:
                        a, around = np.int64(item_symbol[head]), outside[head]
                        for member in range(g.starts[index, a], g.starts[index, a + 1]):
                            r = g.members[member]
                            low, high = (j, j + 1) if layer == ABOVE else _splits(g, chart, r, i, j)
                            for k in range(low, high):
                                left, right = span_number(i, k), span_number(k, j) if k < j else here
                                b = g.chain[r, BOTTOM] if layer == ABOVE else g.binary[r, LEFT]
                                c = b if layer == ABOVE else g.binary[r, RIGHT]
                                inside = score_of(chart, 1 - layer, b, i, k)
                                other = 0.0 if layer == ABOVE else score_of(chart, ABOVE, c, k, j)
                                if inside + other == NONE:
                                    continue
                                if layer == ABOVE:
                                    gain = chain_score(g, batch, s, r, i, j)
                                else:
                                    gain = binary_score(g, batch, first, r, i, k, j)
                                if around + gain + inside + other < floors[s]:
                                    continue
                                if n_edges == len(edges):
                                    return -1
                                one, two = -1, -1
                                for side in range(layer + (width > 1)):
                                    span, symbol = (right, c) if side else (left, b)
                                    item = np.int64(item_at[span, 1 - layer, symbol])
                                    if item <= root:
                                        item = n_items
                                        n_items += 1
                                        earlier[item], item_symbol[item] = latest[span, 1 - layer], symbol
                                        outside[item] = NONE
                                        item_at[span, 1 - layer, symbol] = item
                                        latest[span, 1 - layer] = item
                                    outside[item] = max(outside[item], around + gain + (inside if side else other))
                                    one, two = (one, item) if side else (item, two)
                                if layer == ABOVE:
                                    size = shared_brackets(g.label_start, g.labels, g.counted, r, r)
                                    hits = (
                                        shared_brackets(g.label_start, g.labels, g.counted, r, true) if true >= 0 else 0
                                    )
                                    _write(edges, n_edges, i, i, j, -1, r, head, one, two, hits, size)
                                else:
                                    _write(edges, n_edges, i, k, j, r, -1, head, one, two, 0, 0)
                                gains[n_edges] = gain
                                n_edges += 1
                        head = np.int64(earlier[head])
        bounds[s + 1] = n_edges
    return n_items


@inline
def _write(
    edges: np.ndarray,
    e: int,
    i: int,
    k: int,
    j: int,
    r: int,
    u: int,
    head: int,
    one: int,
    two: int,
    hits: int,
    size: int,
) -> None:
    edges[e, START], edges[e, SPLIT], edges[e, END], edges[e, BINARY], edges[e, CHAIN] = i, k, j, r, u
    edges[e, HEAD], edges[e, FIRST], edges[e, SECOND] = head, one, two
    edges[e, RIGHT_BRACKETS], edges[e, BRACKETS] = hits, size
