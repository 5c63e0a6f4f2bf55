"""CKY over arrays: filling the chart, which `cky_derivations` and `cky_forests` read.

A derivation has a node (start, split, end, binary rule or −1, chain) for each of its 2n − 1 spans, parents first and
left first. The chart holds two scores for a span and a symbol: `below`, as a binary rule or a word builds it, and
`above`, after the span's one chain. Span (i, j) has the number j(j − 1)/2 + i.

The spans of one width lie side by side in a row, so every rule is applied to eight of them at a time, and a symbol that
no span of a width has costs nothing there. Rules are applied in groups that share the parent and one child:

- Rules with two phrases share the right child. Their best left child is found once for each span, as the group's
  `hook`, so the loop over splits runs once for the group and not for each rule.
- Rules with a tag share the other child. Only the sentence's own tags are looked up, and there is one split.
"""

from typing import Any, NamedTuple

import numpy as np

from structmargin.native.jit import force_inline, inline, no_alloc_kernel
from structmargin.native.simd import aligned_array, broadcast, load, maximum, store, store_maximum

START, SPLIT, END, BINARY, CHAIN = range(5)  # a node's columns
# A rule's or chain's first three columns are its columns of `Batch.joined` at the start, the split and the end.
WEIGHT, TOP, BOTTOM = range(3, 6)  # of Tables.chain
PARENT, LEFT, RIGHT, PART, GROUP = range(3, 8)  # of Tables.binary
BY_LEFT, BY_RIGHT, BY_PARENT, BY_BOTTOM, BY_TOP = range(5)  # rows of Tables.starts
ABOVE, BELOW = np.arange(2)  # not literals, for each of which Numba would compile a callee anew
NARROWEST, WIDEST, HOOKED = range(3)  # rows of Chart.widths
NONE = -np.inf
WIDTH = 8  # the doubles that `load` takes


class Tables(NamedTuple):
    """A grammar, in int64 arrays."""

    binary: np.ndarray  # (binary rules, 8); a rule's number is its weight's
    chain: np.ndarray  # (chains, 6); a chain of one symbol has the weight number `n_rules`, which is none
    root: np.ndarray  # (symbols,), tags first: the weight number of being the root, or `n_rules` if it cannot be
    starts: np.ndarray  # (5, symbols + 1): where each symbol's rules or chains lie in `members`
    members: np.ndarray
    label_start: np.ndarray  # (chains + 1,): where each chain's labels lie in `labels`, sorted
    labels: np.ndarray  # a label that a chain repeats has another number each time
    counted: np.ndarray  # (labels,): 1 for a bracket, 0 for what binarising added
    part: np.ndarray  # (labels,): the label's column of `Batch.spans`
    hook_start: np.ndarray  # (hooks + 1,): the rules with two phrases come first, group by group
    n_tags: int
    n_rules: int


class Batch(NamedTuple):
    """Sentences and their scores, end to end. Sentence s has a boundary more than it has words."""

    word_start: np.ndarray  # int64 (sentences + 1,)
    span_start: np.ndarray  # int64 (sentences + 1,)
    tags: np.ndarray  # int32 (words,): a tag's symbol, or −1 for a word that may have any
    rules: np.ndarray  # (n_rules + 1,), ending with 0
    spans: np.ndarray  # (spans, parts): the score of a label on a span
    ends: np.ndarray  # (boundaries, 3, parts): of a label that starts, splits or ends at a boundary
    joined: np.ndarray  # (boundaries, columns): the same for frequent rules; column 0, for the others, is 0
    # With rules alone, the three arrays above have no rows and no parts.
    truth: np.ndarray  # int32 (2·words − sentences, 5): the true derivations, or no rows


class Chart(NamedTuple):
    """Buffers for a batch's longest sentence. Lanes beyond a row's end hold anything, and reach no other lane."""

    rows: np.ndarray  # symbols below, by width; then symbols above and hooks, each with all its widths
    offsets: (
        np.ndarray
    )  # (words + 2,): the padded length of all rows of a symbol, then of those narrower than 1, 2, ...
    written: np.ndarray  # bool (2, words + 1, symbols): whether a symbol's row of a layer and width holds scores
    widths: np.ndarray  # (3, symbols + hooks): the range in which each has scores, and how far a hook is worked out
    sides: np.ndarray  # by score and boundary: the columns of `joined`, those of `ends`, and one width's `spans`
    label: np.ndarray  # by label and start, for the current width
    at_tag: np.ndarray  # by group in use and word: the best of the group's rules with that word's tag
    used: np.ndarray  # (2, binary rules): a rule of each group in use, and each group's place among those
    true_chain: np.ndarray  # int32 (spans,), or −1
    by_child: np.ndarray  # the hooks, in the order of their right children
    pending: np.ndarray  # (boundaries, 3)


def chart_bytes(tables: Tables, n: Any) -> Any:
    """The memory that `new_chart` asks for, nearly."""
    return 8 * (n * (n + WIDTH + 1) // 2 + 2 * WIDTH) * (2 * len(tables.root) + len(tables.hook_start))


def new_chart(tables: Tables, batch: Batch) -> Chart:
    n, symbols = int(np.diff(batch.word_start).max()), len(tables.root)
    pitch, n_sides = (n // WIDTH + 1) * WIDTH, batch.joined.shape[1] + 4 * batch.spans.shape[1]
    return Chart(
        aligned_array(chart_bytes(tables, n) // 8),
        np.empty(n + 2, np.int64),
        np.empty((2, n + 1, symbols), bool),
        np.empty((3, symbols + len(tables.hook_start)), np.int64),
        aligned_array((n_sides + 2) * pitch, make=np.zeros),
        aligned_array(len(tables.counted) * pitch),
        aligned_array((len(tables.binary) + 1) * pitch),
        np.zeros((2, len(tables.binary)), np.int64),
        np.empty(n * (n + 1) // 2, np.int32),
        np.argsort(tables.binary[tables.hook_start[:-1], RIGHT], kind="stable"),
        np.empty((n + 1, 3), np.int64),
    )


@inline
def span_number(i: int, j: int) -> int:
    return j * (j - 1) // 2 + i


@inline
def _pitch(n: int) -> int:
    return (n | (WIDTH - 1)) + 1


@inline
def row_start(offsets: np.ndarray, n_symbols: int, layer: int, symbol: int, width: int) -> int:
    """Where a row starts. A hook counts as a symbol above, after the real ones."""
    before = offsets[np.uint64(width)]
    if layer == BELOW:
        return n_symbols * before + symbol * (offsets[np.uint64(width + 1)] - before)
    return (n_symbols + symbol) * offsets[0] + before


@force_inline
def score_of(chart: Chart, layer: int, symbol: int, i: int, j: int) -> float:
    if not chart.written[layer, np.uint64(j - i), np.uint64(symbol)]:
        return NONE
    return chart.rows[np.uint64(row_start(chart.offsets, chart.written.shape[2], layer, symbol, j - i) + i)]


@force_inline
def shared_brackets(label_start: np.ndarray, labels: np.ndarray, counted: np.ndarray, chain: int, other: int) -> int:
    """The brackets that two chains have in common."""
    a, b, shared = label_start[chain], label_start[other], 0
    while a < label_start[chain + 1] and b < label_start[other + 1]:
        x, y = labels[a], labels[b]
        shared += counted[x] * (x == y)
        a += x <= y
        b += y <= x
    return shared


@force_inline
def _open(rows: np.ndarray, offsets: np.ndarray, written: np.ndarray, layer: int, symbol: int, width: int) -> int:
    """Where a symbol's row starts. It is emptied on its first use."""
    row = row_start(offsets, written.shape[2], layer, symbol, width)
    if not written[layer, np.uint64(width), np.uint64(symbol)]:
        written[layer, np.uint64(width), np.uint64(symbol)] = True
        for i in range(0, offsets[np.uint64(width + 1)] - offsets[np.uint64(width)], WIDTH):
            store(rows, row + i, broadcast(rows, NONE))
    return row


@no_alloc_kernel
def _look_up_tags(g: Tables, batch: Batch, chart: Chart, s: int) -> int:
    """Fill `at_tag` with all of each rule's score that the tag's place settles. Returns the number of groups in use."""
    binary, used, at_tag, rules, ends, joined = (
        g.binary,
        chart.used,
        chart.at_tag,
        batch.rules,
        batch.ends,
        batch.joined,
    )
    tags = batch.tags[batch.word_start[s] : batch.word_start[s + 1]]
    n, first, n_used = len(tags), batch.word_start[s] + s, 0
    for k in range(n):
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
                    for i in range(0, n, WIDTH):
                        store(at_tag, place * _pitch(n) + i, broadcast(at_tag, NONE))
                score, here = rules[r], np.uint64(place * _pitch(n) + k)
                if len(joined):
                    score += ends[split, SPLIT, np.uint64(binary[r, PART])] + joined[split, np.uint64(binary[r, SPLIT])]
                    score += joined[edge, np.uint64(binary[r, END] if side else binary[r, START])]
                at_tag[here] = max(at_tag[here], score)
    return n_used


@no_alloc_kernel
def _apply_tag_rules(g: Tables, chart: Chart, n: int, width: int, n_used: int, step: int) -> None:
    """`step` leads from one row of `sides` to the next. With rules alone it is 0, and all scores there are."""
    binary, rows, offsets, written = g.binary, chart.rows, chart.offsets, chart.written
    for place in range(n_used):
        r = np.uint64(chart.used[0, place])
        tag_last = binary[r, RIGHT] < g.n_tags
        child = binary[r, LEFT] if tag_last else binary[r, RIGHT]
        if not written[ABOVE, np.uint64(width - 1), np.uint64(child)]:
            continue
        source, own = row_start(offsets, len(g.root), ABOVE, child, width - 1), place * _pitch(n)
        if tag_last:
            own, side = own + width - 1, binary[r, START] * step
        else:
            source, side = source + 1, binary[r, END] * step + width
        target = _open(rows, offsets, written, BELOW, binary[r, PARENT], width)
        for i in range(0, n - width + 1, WIDTH):
            score = load(rows, source + i) + load(chart.at_tag, own + i) + load(chart.sides, side + i)
            store_maximum(rows, target + i, score)


@no_alloc_kernel
def _extend_hooks(g: Tables, batch: Batch, chart: Chart, n: int, width: int, step: int) -> None:
    """Work out each hook as far as the spans of this width can need it."""
    binary, rows, written, widths, sides = g.binary, chart.rows, chart.written, chart.widths, chart.sides
    n_symbols, offsets, size = len(g.root), chart.offsets, chart.offsets[0]
    splits = batch.joined.shape[1] + SPLIT * batch.spans.shape[1]
    for hook in range(len(g.hook_start) - 1):
        leader, own = np.uint64(g.hook_start[hook]), np.uint64(n_symbols + hook)
        child, hooked = binary[leader, RIGHT], (2 * n_symbols + hook) * size
        last = width - widths[NARROWEST, np.uint64(child)]
        if last < 1:
            continue
        for k in range(widths[HOOKED, own] + 1, last + 1):
            row, side = hooked + offsets[k], (splits + binary[leader, PART]) * step + k
            some = False
            for i in range(0, n - k, WIDTH):
                best, lefts = broadcast(rows, NONE), n_symbols * size + offsets[k] + i
                for rule in range(g.hook_start[hook], g.hook_start[hook + 1]):
                    r = np.uint64(rule)
                    if written[ABOVE, np.uint64(k), np.uint64(binary[r, LEFT])]:
                        score = load(rows, lefts + binary[r, LEFT] * size) + broadcast(rows, batch.rules[r])
                        joints = load(sides, binary[r, START] * step + i) + load(sides, binary[r, SPLIT] * step + k + i)
                        best, some = maximum(score + joints, best), True
                store(rows, row + i, best + load(sides, side + i))
            if some:
                widths[NARROWEST, own], widths[WIDEST, own] = min(widths[NARROWEST, own], k), k
        widths[HOOKED, own] = last


@no_alloc_kernel
def _apply_hooks(g: Tables, chart: Chart, n: int, width: int, step: int) -> None:
    """Two hooks with the same right child share a loop over the splits. One that has no partner is taken twice."""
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
        target = _open(rows, offsets, chart.written, BELOW, binary[first, PARENT], width)
        other_target = _open(rows, offsets, chart.written, BELOW, binary[second, PARENT], width)
        for i in range(0, n - width + 1, WIDTH):
            best = other_best = broadcast(rows, NONE)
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
    """Each label's whole score on the spans of a width, with `reward` added if it is wrong and taken if it is right."""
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
        for i in range(0, n - width + 1, WIDTH):
            score = load(sides, spans + own + i) + load(sides, start + i) + load(sides, end + i)
            store(label, x * _pitch(n) + i, score + extra)
    for i in range(n - width + 1 if reward != 0.0 else 0):
        true = chart.true_chain[span_number(i, i + width)]
        if true >= 0:
            for place in range(g.label_start[true], g.label_start[true + 1]):
                x = g.labels[place]
                right = x * _pitch(n) + i
                label[right] -= 2.0 * reward * g.counted[x]


@no_alloc_kernel
def _apply_chains(g: Tables, batch: Batch, chart: Chart, n: int, width: int, step: int) -> None:
    chain, rows, written, widths, sides = g.chain, chart.rows, chart.written, chart.widths, chart.sides
    n_symbols, count, offsets = len(g.root), n - width + 1, chart.offsets
    for bottom in range(n_symbols):
        if bottom >= g.n_tags and widths[NARROWEST, bottom] < width:  # the loop over splits reads every later row
            _open(rows, offsets, written, ABOVE, bottom, width)
        if not written[BELOW, np.uint64(width), np.uint64(bottom)]:
            continue
        source, i = row_start(offsets, n_symbols, BELOW, bottom, width), 0
        while i < count and rows[np.uint64(source + i)] == NONE:
            i += 1
        if i == count:
            continue
        for member in range(g.starts[BY_BOTTOM, bottom], g.starts[BY_BOTTOM, bottom + 1]):
            u = np.uint64(g.members[np.uint64(member)])
            top, weight = chain[u, TOP], broadcast(rows, batch.rules[np.uint64(chain[u, WEIGHT])])
            target = _open(rows, offsets, written, ABOVE, top, width)
            start, end = chain[u, START] * step, chain[u, END] * step
            widths[NARROWEST, top], widths[WIDEST, top] = min(widths[NARROWEST, top], width), width
            for i in range(0, count, WIDTH):
                score = load(rows, source + i) + weight + (load(sides, start + i) + load(sides, end + width + i))
                for place in range(g.label_start[u], g.label_start[np.int64(u) + 1]):
                    score = score + load(chart.label, g.labels[np.uint64(place)] * _pitch(n) + i)
                store_maximum(rows, target + i, score)


@no_alloc_kernel
def fill(g: Tables, batch: Batch, chart: Chart, s: int, reward: float) -> None:
    """Fill sentence s's chart. A wrong bracket adds `reward` to the score and a right one takes it away."""
    word_start, truth, n_columns, n_parts = batch.word_start, batch.truth, batch.joined.shape[1], batch.ends.shape[2]
    n, first = word_start[s + 1] - word_start[s], word_start[s] + s
    step, offsets = _pitch(n) if n_parts else 0, chart.offsets
    for here in range(n * (n + 1) // 2):
        chart.true_chain[here] = -1
    if len(truth):
        for node in range(2 * word_start[s] - s, 2 * word_start[s + 1] - s - 1):
            chart.true_chain[span_number(truth[node, START], truth[node, END])] = truth[node, CHAIN]
    offsets[1] = 0
    for width in range(1, n + 1):
        offsets[0] = offsets[width + 1] = offsets[width] + _pitch(n - width)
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
            chart.rows[_open(chart.rows, offsets, chart.written, BELOW, a, np.int64(1)) + i] = 0.0

    n_used = _look_up_tags(g, batch, chart, s)
    for width in range(1, n + 1):
        if width > 1:
            _apply_tag_rules(g, chart, n, width, n_used, step)
            _extend_hooks(g, batch, chart, n, width, step)
            _apply_hooks(g, chart, n, width, step)
        _score_labels(g, batch, chart, s, width, step, reward)
        _apply_chains(g, batch, chart, n, width, step)
