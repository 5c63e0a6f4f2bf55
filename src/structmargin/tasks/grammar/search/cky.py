"""The CKY algorithm over arrays. This module fills the chart, and `derivations` and `forests` read it.

The grammar has binary rules and collapsed unary chains (see `binarising`), and every span of a derivation has exactly
one chain. So the chart has two layers of scores for a span and a symbol: BELOW the chain, where a binary rule or a
word builds the symbol, and ABOVE it, where the symbol is the chain's top. Span (i, j) has the number j(j − 1)/2 + i.
A derivation is an array with a row (start, split, end, binary rule or −1, chain) for each of its 2n − 1 spans, in
preorder.

A row of the chart holds one symbol's scores for all spans of one width. So a rule is applied to eight spans at a time
with SIMD instructions, and a symbol that no span of a width has costs nothing there. Rules are applied in groups that
share the parent and one child:

- Rules whose children are both phrases are grouped by the right child. The best of a group's left children, with its
  rule's weight, is found once for each span and stored as the group's hook (the "hook trick" of Eisner and Satta,
  1999). The loop over split points then runs once for the group, and not once for each rule.
- Rules with a tag as one child are grouped by the other child. They have only one split point, and only the rules
  with the sentence's own tags are looked up.

In all of the parser's kernels, `g` is the grammar, `s` a sentence's number, `r` a binary rule, `u` a unary chain, and
i, k and j a span's start, split and end. Indices are cast to unsigned integers in inner loops, which removes Numba's
test for negative indices.
"""

from typing import NamedTuple, TypeVar

import numpy as np

from structmargin.native.jit import force_inline, inline, no_alloc_kernel, subroutine
from structmargin.native.simd import aligned_array, broadcast, load, maximum, store, store_maximum

START, SPLIT, END, BINARY, CHAIN = range(5)  # the columns of a derivation
# `Tables.chain` and `Tables.binary` also begin with the columns START, SPLIT and END. There they hold the columns of
# `Batch.joined` that score the rule at those three boundaries.
WEIGHT, TOP, BOTTOM = range(3, 6)  # the other columns of `Tables.chain`
PARENT, LEFT, RIGHT, PART, GROUP = range(3, 8)  # the other columns of `Tables.binary`
# The rows of `Tables.starts`: binary rules by their left tag, right tag and parent, and chains by their two ends.
BY_LEFT, BY_RIGHT, BY_PARENT, BY_BOTTOM, BY_TOP = range(5)
# The chart's layers. They are NumPy integers because Numba compiles a callee anew for each Python literal.
ABOVE, BELOW = np.arange(2)
NARROWEST, WIDEST, HOOKED = range(3)  # the rows of `Chart.widths`
FREE, CLOSED = range(2)  # the first two masks, which admit every chain and none
IMPOSSIBLE = -np.inf  # the score of an item that has no derivation
VECTOR_SIZE = 8  # the floats in one SIMD vector

Lengths = TypeVar("Lengths", int, np.ndarray)  # one sentence's number of words, or an array of them


class Tables(NamedTuple):
    """A grammar, in int64 arrays."""

    binary: np.ndarray  # (binary rules, 8); rule r has the weight `Batch.rules[r]`
    chain: np.ndarray  # (chains, 6); a chain of one symbol has the weight number `n_rules`, whose weight is 0
    root: np.ndarray  # (symbols,), tags first: the weight number of being the root, or `n_rules` if it cannot be
    starts: np.ndarray  # (5, symbols + 1): where each symbol's rules or chains lie in `members`
    members: np.ndarray  # the numbers of rules and chains, in the five orders of `starts`
    label_start: np.ndarray  # (chains + 1,): where each chain's labels lie in `labels`, sorted
    labels: np.ndarray  # a label that occurs twice in a chain has two numbers, so that both are counted
    counted: np.ndarray  # (labels,): 1 for a label that the loss counts as a bracket, 0 for one that binarising added
    part: np.ndarray  # (labels,): the label's column of `Batch.spans`
    hook_start: np.ndarray  # (hooks + 1,): where each hook's rules lie in `binary`, which lists them first
    n_tags: int
    n_rules: int


class Masks(NamedTuple):
    """Which unary chains each span of a batch may have."""

    of_span: np.ndarray  # int32 (spans,): each span's row of `admits`; empty if there are no constraints
    admits: np.ndarray  # bool (masks, chains + 1); the last column says whether a span may be without a phrase


NO_MASKS = Masks(np.zeros(0, np.int32), np.zeros((0, 0), bool))


class Batch(NamedTuple):
    """Concatenated sentences and their scores. A sentence of n words has n + 1 boundaries."""

    word_start: np.ndarray  # int64 (sentences + 1,)
    span_start: np.ndarray  # int64 (sentences + 1,)
    tags: np.ndarray  # int32 (words,): a tag's symbol, or −1 for a word that may have any
    rules: np.ndarray  # (n_rules + 1,), ending with 0
    spans: np.ndarray  # (spans, parts): the score of a label on a span
    ends: np.ndarray  # (boundaries, 3, parts): of a label that starts, splits or ends at a boundary
    joined: np.ndarray  # (boundaries, columns): the same for frequent rules; other rules use column 0, which is 0
    # With rules alone, the three arrays above have no rows and no parts.
    truth: np.ndarray  # int32 (2·words − sentences, 5): the true derivations, or no rows
    masks: Masks = NO_MASKS


class Chart(NamedTuple):
    """The chart and scratch arrays, sized for a batch's longest sentence.

    Rows are padded to whole SIMD vectors. The padding holds arbitrary values, which never affect a real span's score.
    """

    rows: np.ndarray  # all scores, at the places that `row_start` gives
    offsets: np.ndarray  # (words + 2,): [w] is the length of a symbol's rows narrower than w, and [0] that of all
    written: np.ndarray  # bool (layer, width, symbol): whether that row holds scores
    widths: np.ndarray  # (3, symbols + hooks): the least and greatest width with scores; the widths done for a hook
    sides: np.ndarray  # one sentence's `joined`, `ends` and current `spans`, transposed so that vectors can be loaded
    label: np.ndarray  # [label, start]: the labels' scores on the spans of the current width
    at_tag: np.ndarray  # [group in use, word]: the best score of the group's rules with that word's tag
    used: np.ndarray  # (2, binary rules): a rule of each tag group in use, and each group's place among those in use
    true_chain: np.ndarray  # int32 (spans,): the true derivation's chain on each span, or −1
    by_child: np.ndarray  # the hooks, sorted by their right child
    pending: np.ndarray  # (boundaries, 3): the traceback's stack of (start, end, symbol)


def chart_bytes(tables: Tables, n: Lengths) -> Lengths:
    """The size of `Chart.rows` for n words, which is nearly all of a chart's memory."""
    return 8 * (n * (n + VECTOR_SIZE + 1) // 2 + 2 * VECTOR_SIZE) * (2 * len(tables.root) + len(tables.hook_start))


def new_chart(tables: Tables, batch: Batch) -> Chart:
    n, symbols = int(np.diff(batch.word_start).max()), len(tables.root)
    padded, n_sides = (n // VECTOR_SIZE + 1) * VECTOR_SIZE, batch.joined.shape[1] + 4 * batch.spans.shape[1]
    return Chart(
        aligned_array(chart_bytes(tables, n) // 8),
        np.empty(n + 2, np.int64),
        np.empty((2, n + 1, symbols), bool),
        np.empty((3, symbols + len(tables.hook_start)), np.int64),
        aligned_array((n_sides + 2) * padded, make=np.zeros),
        aligned_array(len(tables.counted) * padded),
        aligned_array((len(tables.binary) + 1) * padded),
        np.zeros((2, len(tables.binary)), np.int64),
        np.empty(n * (n + 1) // 2, np.int32),
        np.argsort(tables.binary[tables.hook_start[:-1], RIGHT], kind="stable"),
        np.empty((n + 1, 3), np.int64),
    )


@inline
def push(stack: np.ndarray, size: int, i: int, j: int, symbol: int | np.integer) -> int:
    """Put a span and the symbol at its top on a traceback's stack. Returns the stack's new size."""
    stack[size, 0], stack[size, 1], stack[size, 2] = i, j, symbol
    return size + 1


@inline
def write_node(nodes: np.ndarray, node: int, i: int, k: int, j: int, rule: int | np.integer, chain: int) -> None:
    nodes[node, START], nodes[node, SPLIT], nodes[node, END] = i, k, j
    nodes[node, BINARY], nodes[node, CHAIN] = rule, chain


@inline
def span_number(i: int, j: int) -> int:
    return j * (j - 1) // 2 + i


@inline
def _padded(n: int) -> int:
    """The length of a row of n + 1 values, rounded up to whole vectors."""
    return (n | (VECTOR_SIZE - 1)) + 1


@inline
def row_start(offsets: np.ndarray, n_symbols: int, layer: int, symbol: int, width: int) -> int:
    """Where a symbol's scores for the spans of one width start in `Chart.rows`.

    The layer BELOW comes first, ordered by width and then symbol. The layer ABOVE follows, ordered by symbol and then
    width, because the loop over split points reads all widths of one symbol. Hooks count as further symbols ABOVE.
    """
    before = offsets[np.uint64(width)]
    if layer == BELOW:
        return n_symbols * before + symbol * (offsets[np.uint64(width + 1)] - before)
    return (n_symbols + symbol) * offsets[0] + before


@force_inline
def score_of(chart: Chart, layer: int, symbol: int, i: int, j: int) -> float:
    """The inside score of a symbol over span (i, j)."""
    if not chart.written[layer, np.uint64(j - i), np.uint64(symbol)]:
        return IMPOSSIBLE
    return chart.rows[np.uint64(row_start(chart.offsets, chart.written.shape[2], layer, symbol, j - i) + i)]


@force_inline
def chain_score(g: Tables, batch: Batch, s: int, u: int, i: int, j: int) -> float:
    """A unary chain's own score on a span, including its labels' scores there; IMPOSSIBLE if it is masked."""
    score = batch.rules[g.chain[u, WEIGHT]]
    first, here = batch.word_start[s] + s, batch.span_start[s] + span_number(i, j)
    if len(batch.masks.of_span) and not batch.masks.admits[batch.masks.of_span[here], u]:
        return IMPOSSIBLE
    if len(batch.joined):
        score += batch.joined[first + i, g.chain[u, START]] + batch.joined[first + j, g.chain[u, END]]
        for place in range(g.label_start[u], g.label_start[u + 1]):
            part = g.part[g.labels[place]]
            score += batch.spans[here, part] + batch.ends[first + i, START, part] + batch.ends[first + j, END, part]
    return score


@force_inline
def shared_brackets(label_start: np.ndarray, labels: np.ndarray, counted: np.ndarray, chain: int, other: int) -> int:
    """The number of brackets that two chains have in common. For a chain and itself, that is its number of brackets."""
    a, b, shared = label_start[chain], label_start[other], 0
    while a < label_start[chain + 1] and b < label_start[other + 1]:
        x, y = labels[a], labels[b]
        shared += counted[x] * (x == y)
        a += x <= y
        b += y <= x
    return shared


@force_inline
def _open_row(rows: np.ndarray, offsets: np.ndarray, written: np.ndarray, layer: int, symbol: int, width: int) -> int:
    """Where a symbol's row starts. On its first use, the row is filled with IMPOSSIBLE."""
    row = row_start(offsets, written.shape[2], layer, symbol, width)
    if not written[layer, np.uint64(width), np.uint64(symbol)]:
        written[layer, np.uint64(width), np.uint64(symbol)] = True
        for i in range(0, offsets[np.uint64(width + 1)] - offsets[np.uint64(width)], VECTOR_SIZE):
            store(rows, row + i, broadcast(rows, IMPOSSIBLE))
    return row


@no_alloc_kernel
def _look_up_tags(g: Tables, batch: Batch, chart: Chart, s: int) -> int:
    """Find the rule groups that a sentence's tags can use, and return their number.

    Fills `at_tag` with the terms of a rule's score that depend only on the tag's position: the rule's weight and its
    scores at the tag's two boundaries.
    """
    binary, used, at_tag = g.binary, chart.used, chart.at_tag
    rules, ends, joined, masks = batch.rules, batch.ends, batch.joined, batch.masks
    tags = batch.tags[batch.word_start[s] : batch.word_start[s + 1]]
    n, first, n_used = len(tags), batch.word_start[s] + s, 0
    for k in range(n):
        if len(masks.of_span) and not masks.admits[masks.of_span[batch.span_start[s] + span_number(k, k + 1)], -1]:
            continue  # a phrase is pinned on this word, so its tag is no rule's child
        low, high = (np.int64(tags[k]), tags[k] + 1) if tags[k] >= 0 else (0, g.n_tags)
        for side in range(1 if k == n - 1 else 0, 2 if k else 1):  # BY_LEFT, BY_RIGHT
            split, edge = np.uint64(first + k + 1 - side), np.uint64(first + k + side)
            for member in range(g.starts[side, low], g.starts[side, high]):
                r = np.uint64(g.members[np.uint64(member)])
                if side and binary[r, LEFT] < g.n_tags and binary[r, LEFT] != tags[k - 1] >= 0:
                    continue
                group = np.uint64(binary[r, GROUP])
                place = used[1, group]
                if place >= n_used or binary[np.uint64(used[0, np.uint64(place)]), GROUP] != binary[r, GROUP]:
                    place = used[1, group] = n_used
                    used[0, place] = r
                    n_used += 1
                    for i in range(0, n, VECTOR_SIZE):
                        store(at_tag, place * _padded(n) + i, broadcast(at_tag, IMPOSSIBLE))
                score, here = rules[r], np.uint64(place * _padded(n) + k)
                if len(joined):
                    score += ends[split, SPLIT, np.uint64(binary[r, PART])] + joined[split, np.uint64(binary[r, SPLIT])]
                    score += joined[edge, np.uint64(binary[r, END] if side else binary[r, START])]
                at_tag[here] = max(at_tag[here], score)
    return n_used


@no_alloc_kernel
def _apply_tag_rules(g: Tables, chart: Chart, n: int, width: int, n_used: int, step: int) -> None:
    """Apply the rules that have a tag as a child to the spans of one width.

    `step` is the row stride of `Chart.sides`. In a model without span features it is 0, and `sides` holds only zeros.
    """
    binary, rows, offsets, written = g.binary, chart.rows, chart.offsets, chart.written
    for place in range(n_used):
        r = np.uint64(chart.used[0, place])
        tag_last = binary[r, RIGHT] < g.n_tags
        child = binary[r, LEFT] if tag_last else binary[r, RIGHT]
        if not written[ABOVE, np.uint64(width - 1), np.uint64(child)]:
            continue
        source, own = row_start(offsets, len(g.root), ABOVE, child, width - 1), place * _padded(n)
        if tag_last:
            own, side = own + width - 1, binary[r, START] * step
        else:
            source, side = source + 1, binary[r, END] * step + width
        target = _open_row(rows, offsets, written, BELOW, binary[r, PARENT], width)
        for i in range(0, n - width + 1, VECTOR_SIZE):
            score = load(rows, source + i) + load(chart.at_tag, own + i) + load(chart.sides, side + i)
            store_maximum(rows, target + i, score)


@no_alloc_kernel
def _extend_hooks(g: Tables, batch: Batch, chart: Chart, n: int, width: int, step: int) -> None:
    """Compute each hook's rows up to the widest left child that a span of this width can have."""
    binary, rows, written, widths, sides = g.binary, chart.rows, chart.written, chart.widths, chart.sides
    n_symbols, offsets, size = len(g.root), chart.offsets, chart.offsets[0]
    splits = batch.joined.shape[1] + SPLIT * batch.spans.shape[1]
    for hook in range(len(g.hook_start) - 1):
        first_rule, own = np.uint64(g.hook_start[hook]), np.uint64(n_symbols + hook)
        child, hooked = binary[first_rule, RIGHT], (2 * n_symbols + hook) * size
        last = width - widths[NARROWEST, np.uint64(child)]
        if last < 1:
            continue
        for k in range(widths[HOOKED, own] + 1, last + 1):
            row, side = hooked + offsets[k], (splits + binary[first_rule, PART]) * step + k
            any_left_child = False
            for i in range(0, n - k, VECTOR_SIZE):
                best, lefts = broadcast(rows, IMPOSSIBLE), n_symbols * size + offsets[k] + i
                for rule in range(g.hook_start[hook], g.hook_start[hook + 1]):
                    r = np.uint64(rule)
                    if written[ABOVE, np.uint64(k), np.uint64(binary[r, LEFT])]:
                        score = load(rows, lefts + binary[r, LEFT] * size) + broadcast(rows, batch.rules[r])
                        joints = load(sides, binary[r, START] * step + i) + load(sides, binary[r, SPLIT] * step + k + i)
                        best, any_left_child = maximum(score + joints, best), True
                store(rows, row + i, best + load(sides, side + i))
            if any_left_child:
                widths[NARROWEST, own], widths[WIDEST, own] = min(widths[NARROWEST, own], k), k
        widths[HOOKED, own] = last


@no_alloc_kernel
def _apply_hooks(g: Tables, chart: Chart, n: int, width: int, step: int) -> None:
    """Combine each hook with its right child, at every split point of the spans of one width.

    Hooks with the same right child are taken in pairs, which share the loads of that child's scores. A hook without a
    partner is paired with itself.
    """
    binary, rows, widths, offsets, hooks = g.binary, chart.rows, chart.widths, chart.offsets, chart.by_child
    n_symbols, size, place = len(g.root), offsets[0], 0
    while place < len(hooks):
        one, other = n_symbols + hooks[place], n_symbols + hooks[min(place + 1, len(hooks) - 1)]
        first, second = np.uint64(g.hook_start[one - n_symbols]), np.uint64(g.hook_start[other - n_symbols])
        child = binary[first, RIGHT]
        if binary[second, RIGHT] != child:
            other, second = one, first
        place += 1 + (other != one)
        low = min(widths[NARROWEST, np.uint64(one)], widths[NARROWEST, np.uint64(other)])
        low = max(low, width - widths[WIDEST, np.uint64(child)])
        high = max(widths[WIDEST, np.uint64(one)], widths[WIDEST, np.uint64(other)])
        if low > high:
            continue
        target = _open_row(rows, offsets, chart.written, BELOW, binary[first, PARENT], width)
        other_target = _open_row(rows, offsets, chart.written, BELOW, binary[second, PARENT], width)
        for i in range(0, n - width + 1, VECTOR_SIZE):
            best = other_best = broadcast(rows, IMPOSSIBLE)
            for k in range(low, high + 1):
                left = n_symbols * size + i + offsets[np.uint64(k)]
                right = load(rows, (n_symbols + child) * size + i + offsets[np.uint64(width - k)] + k)
                best = maximum(load(rows, left + one * size) + right, best)
                other_best = maximum(load(rows, left + other * size) + right, other_best)
            end, other_end = binary[first, END] * step + width + i, binary[second, END] * step + width + i
            store_maximum(rows, target + i, best + load(chart.sides, end))
            store_maximum(rows, other_target + i, other_best + load(chart.sides, other_end))


@no_alloc_kernel
def _score_labels(g: Tables, batch: Batch, chart: Chart, s: int, width: int, step: int, reward: float) -> None:
    """Fill `Chart.label` for the spans of one width. A wrong bracket gains `reward`, and a true one loses it."""
    label, sides, n_parts = chart.label, chart.sides, batch.ends.shape[2]
    n, ends = batch.word_start[s + 1] - batch.word_start[s], batch.joined.shape[1] * step
    spans = ends + 3 * n_parts * step
    for i in range(n - width + 1):
        here = np.uint64(batch.span_start[s] + span_number(i, i + width))
        for part in range(n_parts):
            sides[np.uint64(spans + part * step + i)] = batch.spans[here, part]
    for x in range(len(g.counted)):
        own, extra = g.part[x] * step, broadcast(label, reward * g.counted[x])
        start, end = ends + own, ends + END * n_parts * step + own + width
        for i in range(0, n - width + 1, VECTOR_SIZE):
            score = load(sides, spans + own + i) + load(sides, start + i) + load(sides, end + i)
            store(label, x * _padded(n) + i, score + extra)
    for i in range(n - width + 1 if reward != 0.0 else 0):
        true = chart.true_chain[span_number(i, i + width)]
        if true >= 0:
            for place in range(g.label_start[true], g.label_start[true + 1]):
                x = g.labels[place]
                right = x * _padded(n) + i
                label[right] -= 2.0 * reward * g.counted[x]


@no_alloc_kernel
def _apply_chains(g: Tables, batch: Batch, chart: Chart, n: int, width: int, step: int) -> None:
    """Fill the layer ABOVE from the layer BELOW, for the spans of one width."""
    chain, rows, written, widths, sides = g.chain, chart.rows, chart.written, chart.widths, chart.sides
    n_symbols, count, offsets = len(g.root), n - width + 1, chart.offsets
    for bottom in range(n_symbols):
        if bottom >= g.n_tags and widths[NARROWEST, bottom] < width:  # `_apply_hooks` reads rows unchecked
            _open_row(rows, offsets, written, ABOVE, bottom, width)
        if not written[BELOW, np.uint64(width), np.uint64(bottom)]:
            continue
        source, i = row_start(offsets, n_symbols, BELOW, bottom, width), 0
        while i < count and rows[np.uint64(source + i)] == IMPOSSIBLE:
            i += 1
        if i == count:
            continue
        for member in range(g.starts[BY_BOTTOM, bottom], g.starts[BY_BOTTOM, bottom + 1]):
            u = np.uint64(g.members[np.uint64(member)])
            top, weight = chain[u, TOP], broadcast(rows, batch.rules[np.uint64(chain[u, WEIGHT])])
            target = _open_row(rows, offsets, written, ABOVE, top, width)
            start, end = chain[u, START] * step, chain[u, END] * step
            widths[NARROWEST, top], widths[WIDEST, top] = min(widths[NARROWEST, top], width), width
            for i in range(0, count, VECTOR_SIZE):
                score = load(rows, source + i) + weight + (load(sides, start + i) + load(sides, end + width + i))
                for place in range(g.label_start[u], g.label_start[np.int64(u) + 1]):
                    score = score + load(chart.label, g.labels[np.uint64(place)] * _padded(n) + i)
                store_maximum(rows, target + i, score)


@subroutine
def _apply_masks(g: Tables, batch: Batch, chart: Chart, s: int, width: int) -> None:
    """Score again, with only the chains that they admit, the masked spans of one width in the layer ABOVE."""
    for i in range(batch.word_start[s + 1] - batch.word_start[s] - width + 1):
        mask = batch.masks.of_span[batch.span_start[s] + span_number(i, i + width)]
        for top in range(0 if mask == FREE else len(g.root)):
            if chart.written[ABOVE, width, top]:
                best = IMPOSSIBLE
                for member in range(g.starts[BY_TOP, top], 0 if mask == CLOSED else g.starts[BY_TOP, top + 1]):
                    u = g.members[member]
                    built = score_of(chart, BELOW, g.chain[u, BOTTOM], i, i + width)
                    best = max(best, built + chain_score(g, batch, s, u, i, i + width))
                chart.rows[row_start(chart.offsets, len(g.root), ABOVE, top, width) + i] = best


@no_alloc_kernel
def fill(g: Tables, batch: Batch, chart: Chart, s: int, reward: float) -> None:
    """Fill sentence s's chart. In loss-augmented parsing, a wrong bracket adds `reward` and a true one subtracts it."""
    word_start, truth, n_columns, n_parts = batch.word_start, batch.truth, batch.joined.shape[1], batch.ends.shape[2]
    n, first = word_start[s + 1] - word_start[s], word_start[s] + s
    step, offsets = _padded(n) if n_parts else 0, chart.offsets
    for here in range(n * (n + 1) // 2):
        chart.true_chain[here] = -1
    if len(truth):
        for node in range(2 * word_start[s] - s, 2 * word_start[s + 1] - s - 1):
            chart.true_chain[span_number(truth[node, START], truth[node, END])] = truth[node, CHAIN]
    offsets[1] = 0
    for width in range(1, n + 1):
        offsets[0] = offsets[width + 1] = offsets[width] + _padded(n - width)
    for k in range(n + 1):
        for layer in range(2):
            for a in range(len(g.root)):
                chart.written[layer, k, a] = False
        for column in range(n_columns):
            chart.sides[np.uint64(column * step + k)] = batch.joined[np.uint64(first + k), column]
        for role in range(3):
            for part in range(n_parts):
                score = batch.ends[np.uint64(first + k), role, part]
                chart.sides[np.uint64((n_columns + role * n_parts + part) * step + k)] = score
    for a in range(chart.widths.shape[1]):
        chart.widths[NARROWEST, a], chart.widths[WIDEST, a], chart.widths[HOOKED, a] = n + 1, 0, 0
    for i in range(n):
        tag = np.int64(batch.tags[word_start[s] + i])
        for a in range(max(tag, 0), tag + 1 if tag >= 0 else g.n_tags):
            chart.rows[_open_row(chart.rows, offsets, chart.written, BELOW, a, np.int64(1)) + i] = 0.0

    n_used = _look_up_tags(g, batch, chart, s)
    for width in range(1, n + 1):
        if width > 1:
            _apply_tag_rules(g, chart, n, width, n_used, step)
            _extend_hooks(g, batch, chart, n, width, step)
            _apply_hooks(g, chart, n, width, step)
        _score_labels(g, batch, chart, s, width, step, reward)
        _apply_chains(g, batch, chart, n, width, step)
        if len(batch.masks.of_span):
            _apply_masks(g, batch, chart, s, width)
