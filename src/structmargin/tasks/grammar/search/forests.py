"""The parse forest of all derivations whose score reaches a threshold, by inside-outside pruning of a chart."""

import numpy as np

from structmargin.native.jit import inline, kernel

from .cky import (
    ABOVE,
    BELOW,
    BOTTOM,
    BY_PARENT,
    BY_TOP,
    IMPOSSIBLE,
    LEFT,
    NARROWEST,
    RIGHT,
    WIDEST,
    Batch,
    Chart,
    Tables,
    chain_score,
    fill,
    score_of,
    shared_brackets,
    span_number,
    write_node,
)
from .derivations import binary_score

# A hyperedge has the five columns of a derivation's node, and then: the item that it builds, its two tail items (−1 for
# none), its number of true brackets, and its number of brackets.
HEAD, FIRST, SECOND, RIGHT_BRACKETS, BRACKETS = range(5, 10)


@inline
def _splits(g: Tables, chart: Chart, rule: int, i: int, j: int) -> tuple[int, int]:
    """The range of a rule's splits, given the widths that its children have."""
    left, right = np.uint64(g.binary[np.uint64(rule), LEFT]), np.uint64(g.binary[np.uint64(rule), RIGHT])
    low = max(i + chart.widths[NARROWEST, left], j - chart.widths[WIDEST, right])
    return low, min(i + chart.widths[WIDEST, left], j - chart.widths[NARROWEST, right]) + 1


@kernel
def forests(
    g: Tables,
    batch: Batch,
    chart: Chart,
    floors: np.ndarray,
    edges: np.ndarray,
    edge_scores: np.ndarray,
    bounds: np.ndarray,
) -> int:
    """Write the hyperedges that lie on a derivation of sentence s with a score of at least `floors[s]`.

    An item is a symbol on a span, above or below the span's chain. Items are visited from the root down, so an item's
    outside score is final when it is visited, and an edge is kept if outside + edge + inside reaches the floor.
    Sentence s owns edges bounds[s]:bounds[s + 1], which are grouped by the item that they build. Returns the number of
    items, or −1 if `edges` is too short.
    """
    n_spans, n_symbols, reward = len(chart.true_chain), len(g.root), np.float64(0.0)
    item_at = np.zeros((n_spans, 2, n_symbols), np.int32)  # numbers up to `root` are from earlier sentences
    last_item = np.empty((n_spans, 2), np.int64)  # the items of a span and layer form a linked list
    capacity = 2 * len(edges) + len(floors) + 1
    previous_item, item_symbol, outside = np.empty(capacity, np.int32), np.empty(capacity, np.int32), np.empty(capacity)
    n_edges, n_items = 0, 0
    for s in range(len(floors)):
        n, first = batch.word_start[s + 1] - batch.word_start[s], batch.word_start[s] + s
        fill(g, batch, chart, s, reward)
        for here in range(n * (n + 1) // 2):
            last_item[here, ABOVE] = last_item[here, BELOW] = -1
        root, whole = n_items, span_number(0, n)
        n_items += 1
        for a in range(len(g.root)):
            edge_score, inside = batch.rules[g.root[a]], score_of(chart, ABOVE, a, np.int64(0), n)
            if g.root[a] < g.n_rules and inside > IMPOSSIBLE and edge_score + inside >= floors[s]:
                if n_edges == len(edges):
                    return -1
                previous_item[n_items], item_symbol[n_items], outside[n_items] = last_item[whole, ABOVE], a, edge_score
                last_item[whole, ABOVE] = n_items
                _write_edge(edges, n_edges, 0, 0, n, -1, -1, root, n_items, -1, 0, 0)
                edge_scores[n_edges] = edge_score
                n_edges += 1
                n_items += 1

        for width in range(n, 0, -1):
            for i in range(n - width + 1):
                j = i + width
                here, true = span_number(i, j), np.int64(chart.true_chain[span_number(i, j)])
                for layer in range(2 if width > 1 else 1):
                    head, index = last_item[here, layer], BY_TOP if layer == ABOVE else BY_PARENT
                    while head >= 0:
                        a, head_outside = np.int64(item_symbol[head]), outside[head]
                        for member in range(g.starts[index, a], g.starts[index, a + 1]):
                            r = g.members[member]
                            low, high = (j, j + 1) if layer == ABOVE else _splits(g, chart, r, i, j)
                            for k in range(low, high):
                                left, right = span_number(i, k), span_number(k, j) if k < j else here
                                b = g.chain[r, BOTTOM] if layer == ABOVE else g.binary[r, LEFT]
                                c = b if layer == ABOVE else g.binary[r, RIGHT]
                                inside = score_of(chart, 1 - layer, b, i, k)
                                other = 0.0 if layer == ABOVE else score_of(chart, ABOVE, c, k, j)
                                if inside + other == IMPOSSIBLE:
                                    continue
                                if layer == ABOVE:
                                    edge_score = chain_score(g, batch, s, r, i, j)
                                else:
                                    edge_score = binary_score(g, batch, first, r, i, k, j)
                                if head_outside + edge_score + inside + other < floors[s]:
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
                                        previous_item[item], item_symbol[item] = last_item[span, 1 - layer], symbol
                                        outside[item] = IMPOSSIBLE
                                        item_at[span, 1 - layer, symbol] = item
                                        last_item[span, 1 - layer] = item
                                    outside[item] = max(
                                        outside[item], head_outside + edge_score + (inside if side else other)
                                    )
                                    one, two = (one, item) if side else (item, two)
                                if layer == ABOVE:
                                    size = shared_brackets(g.label_start, g.labels, g.counted, r, r)
                                    hits = (
                                        shared_brackets(g.label_start, g.labels, g.counted, r, true) if true >= 0 else 0
                                    )
                                    _write_edge(edges, n_edges, i, i, j, -1, r, head, one, two, hits, size)
                                else:
                                    _write_edge(edges, n_edges, i, k, j, r, -1, head, one, two, 0, 0)
                                edge_scores[n_edges] = edge_score
                                n_edges += 1
                        head = np.int64(previous_item[head])
        bounds[s + 1] = n_edges
    return n_items


@inline
def _write_edge(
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
    write_node(edges, e, i, k, j, r, u)
    edges[e, HEAD], edges[e, FIRST], edges[e, SECOND] = head, one, two
    edges[e, RIGHT_BRACKETS], edges[e, BRACKETS] = hits, size
