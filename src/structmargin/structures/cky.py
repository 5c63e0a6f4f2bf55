"""CKY over arrays: the best derivation, the second best, and the forest of all that score above a floor.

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

from ..jit import inline, kernel, lean_kernel, pasted
from ..lanes import aligned, load, maximum, spread, store, store_maximum

START, SPLIT, END, BINARY, CHAIN = range(5)  # a node's columns
# A rule's or chain's first three columns are its columns of `Batch.joined` at the start, the split and the end.
WEIGHT, TOP, BOTTOM = range(3, 6)  # of Tables.chain
PARENT, LEFT, RIGHT, PART, GROUP = range(3, 8)  # of Tables.binary
BY_LEFT, BY_RIGHT, BY_PARENT, BY_BOTTOM, BY_TOP = range(5)  # rows of Tables.starts
ABOVE, BELOW = np.arange(2)  # not literals, for each of which Numba would compile a callee anew
NARROWEST, WIDEST, HOOKED = range(3)  # rows of Chart.widths
NONE = -np.inf
_ROUNDING = 1e-9  # the share by which two ways to add up a score may differ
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
    pending: np.ndarray  # (boundaries, 3)


def chart_bytes(tables: Tables, n: Any) -> Any:
    """The memory that `new_chart` asks for, nearly."""
    return 8 * (n * (n + WIDTH + 1) // 2 + 2 * WIDTH) * (2 * len(tables.root) + len(tables.hook_start))


def new_chart(tables: Tables, batch: Batch) -> Chart:
    n, symbols = int(np.diff(batch.word_start).max()), len(tables.root)
    pitch, n_sides = (n // WIDTH + 1) * WIDTH, batch.joined.shape[1] + 4 * batch.spans.shape[1]
    return Chart(
        aligned(chart_bytes(tables, n) // 8),
        np.empty(n + 2, np.int64),
        np.empty((2, n + 1, symbols), bool),
        np.empty((3, symbols + len(tables.hook_start)), np.int64),
        aligned((n_sides + 2) * pitch, make=np.zeros),
        aligned(len(tables.counted) * pitch),
        aligned((len(tables.binary) + 1) * pitch),
        np.zeros((2, len(tables.binary)), np.int64),
        np.empty(n * (n + 1) // 2, np.int32),
        np.empty((n + 1, 3), np.int64),
    )


@inline
def _span(i: int, j: int) -> int:
    return j * (j - 1) // 2 + i


@inline
def _pitch(n: int) -> int:
    return (n | (WIDTH - 1)) + 1


@inline
def _row(offsets: np.ndarray, n_symbols: int, layer: int, symbol: int, width: int) -> int:
    """Where a row starts. A hook counts as a symbol above, after the real ones."""
    before = offsets[np.uint64(width)]
    if layer == BELOW:
        return n_symbols * before + symbol * (offsets[np.uint64(width + 1)] - before)
    return (n_symbols + symbol) * offsets[0] + before


@pasted
def _score(chart: Chart, layer: int, symbol: int, i: int, j: int) -> float:
    if not chart.written[layer, np.uint64(j - i), np.uint64(symbol)]:
        return NONE
    return chart.rows[np.uint64(_row(chart.offsets, chart.written.shape[2], layer, symbol, j - i) + i)]


@pasted
def _shared(label_start: np.ndarray, labels: np.ndarray, counted: np.ndarray, chain: int, other: int) -> int:
    """The brackets that two chains have in common."""
    a, b, shared = label_start[chain], label_start[other], 0
    while a < label_start[chain + 1] and b < label_start[other + 1]:
        x, y = labels[a], labels[b]
        shared += counted[x] * (x == y)
        a += x <= y
        b += y <= x
    return shared


@pasted
def _open(rows: np.ndarray, offsets: np.ndarray, written: np.ndarray, layer: int, symbol: int, width: int) -> int:
    """Where a symbol's row starts. It is emptied on its first use."""
    row = _row(offsets, written.shape[2], layer, symbol, width)
    if not written[layer, np.uint64(width), np.uint64(symbol)]:
        written[layer, np.uint64(width), np.uint64(symbol)] = True
        for i in range(0, offsets[np.uint64(width + 1)] - offsets[np.uint64(width)], WIDTH):
            store(rows, row + i, spread(rows, NONE))
    return row


@pasted
def _binary_score(g: Tables, batch: Batch, first: int, rule: int, i: int, k: int, j: int) -> float:
    r, joined = np.uint64(rule), batch.joined
    if not len(joined):
        return batch.rules[r]
    score = batch.rules[r] + batch.ends[first + k, SPLIT, g.binary[r, PART]] + joined[first + k, g.binary[r, SPLIT]]
    return score + joined[first + i, g.binary[r, START]] + joined[first + j, g.binary[r, END]]


@lean_kernel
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
                        store(at_tag, place * _pitch(n) + i, spread(at_tag, NONE))
                score, here = rules[r], np.uint64(place * _pitch(n) + k)
                if len(joined):
                    score += ends[split, SPLIT, np.uint64(binary[r, PART])] + joined[split, np.uint64(binary[r, SPLIT])]
                    score += joined[edge, np.uint64(binary[r, END] if side else binary[r, START])]
                at_tag[here] = max(at_tag[here], score)
    return n_used


@lean_kernel
def _apply_tag_rules(g: Tables, chart: Chart, n: int, width: int, n_used: int, step: int) -> None:
    """`step` leads from one row of `sides` to the next. With rules alone it is 0, and all scores there are."""
    binary, rows, offsets, written = g.binary, chart.rows, chart.offsets, chart.written
    for place in range(n_used):
        r = np.uint64(chart.used[0, place])
        tag_last = binary[r, RIGHT] < g.n_tags
        child = binary[r, LEFT] if tag_last else binary[r, RIGHT]
        if not written[ABOVE, np.uint64(width - 1), np.uint64(child)]:
            continue
        source, own = _row(offsets, len(g.root), ABOVE, child, width - 1), place * _pitch(n)
        if tag_last:
            own, side = own + width - 1, binary[r, START] * step
        else:
            source, side = source + 1, binary[r, END] * step + width
        target = _open(rows, offsets, written, BELOW, binary[r, PARENT], width)
        for i in range(0, n - width + 1, WIDTH):
            score = load(rows, source + i) + load(chart.at_tag, own + i) + load(chart.sides, side + i)
            store_maximum(rows, target + i, score)


@lean_kernel
def _apply_phrase_rules(g: Tables, batch: Batch, chart: Chart, n: int, width: int, step: int) -> None:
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
                best, lefts = spread(rows, NONE), n_symbols * size + offsets[k] + i
                for rule in range(g.hook_start[hook], g.hook_start[hook + 1]):
                    r = np.uint64(rule)
                    if written[ABOVE, np.uint64(k), np.uint64(binary[r, LEFT])]:
                        score = load(rows, lefts + binary[r, LEFT] * size) + spread(rows, batch.rules[r])
                        joints = load(sides, binary[r, START] * step + i) + load(sides, binary[r, SPLIT] * step + k + i)
                        best, some = maximum(score + joints, best), True
                store(rows, row + i, best + load(sides, side + i))
            if some:
                widths[NARROWEST, own], widths[WIDEST, own] = min(widths[NARROWEST, own], k), k
        widths[HOOKED, own] = last
        low, high = max(widths[NARROWEST, own], width - widths[WIDEST, np.uint64(child)]), widths[WIDEST, own]
        if low > high:
            continue
        target = _open(rows, offsets, written, BELOW, binary[leader, PARENT], width)
        end = binary[leader, END] * step
        for i in range(0, n - width + 1, WIDTH):
            best, left, right = spread(rows, NONE), hooked + i, (n_symbols + child) * size + i
            for k in range(low, high + 1):
                one, other = left + offsets[np.uint64(k)], right + offsets[np.uint64(width - k)] + k
                best = maximum(load(rows, one) + load(rows, other), best)
            store_maximum(rows, target + i, best + load(sides, end + width + i))


@lean_kernel
def _score_labels(g: Tables, batch: Batch, chart: Chart, s: int, width: int, step: int, reward: float) -> None:
    """Each label's whole score on the spans of a width, with `reward` added if it is wrong and taken if it is right."""
    label, sides, n_parts = chart.label, chart.sides, batch.ends.shape[2]
    n, ends = batch.word_start[s + 1] - batch.word_start[s], batch.joined.shape[1] * step
    spans = ends + 3 * n_parts * step
    for i in range(n - width + 1):
        here = np.uint64(batch.span_start[s] + _span(i, i + width))
        for part in range(n_parts):
            sides[np.uint64(spans + part * step + i)] = batch.spans[here, part]
    for x in range(len(g.counted)):
        own, extra = g.part[x] * step, spread(label, reward * g.counted[x])
        start, end = ends + own, ends + END * n_parts * step + own + width
        for i in range(0, n - width + 1, WIDTH):
            score = load(sides, spans + own + i) + load(sides, start + i) + load(sides, end + i)
            store(label, x * _pitch(n) + i, score + extra)
    for i in range(n - width + 1 if reward != 0.0 else 0):
        true = chart.true_chain[_span(i, i + width)]
        if true >= 0:
            for place in range(g.label_start[true], g.label_start[true + 1]):
                x = g.labels[place]
                right = x * _pitch(n) + i
                label[right] -= 2.0 * reward * g.counted[x]


@lean_kernel
def _apply_chains(g: Tables, batch: Batch, chart: Chart, n: int, width: int, step: int) -> None:
    chain, rows, written, widths, sides = g.chain, chart.rows, chart.written, chart.widths, chart.sides
    n_symbols, count, offsets = len(g.root), n - width + 1, chart.offsets
    for bottom in range(n_symbols):
        if bottom >= g.n_tags and widths[NARROWEST, bottom] < width:  # the loop over splits reads every later row
            _open(rows, offsets, written, ABOVE, bottom, width)
        if not written[BELOW, np.uint64(width), np.uint64(bottom)]:
            continue
        source, i = _row(offsets, n_symbols, BELOW, bottom, width), 0
        while i < count and rows[np.uint64(source + i)] == NONE:
            i += 1
        if i == count:
            continue
        for member in range(g.starts[BY_BOTTOM, bottom], g.starts[BY_BOTTOM, bottom + 1]):
            u = np.uint64(g.members[np.uint64(member)])
            top, weight = chain[u, TOP], spread(rows, batch.rules[np.uint64(chain[u, WEIGHT])])
            target = _open(rows, offsets, written, ABOVE, top, width)
            start, end = chain[u, START] * step, chain[u, END] * step
            widths[NARROWEST, top], widths[WIDEST, top] = min(widths[NARROWEST, top], width), width
            for i in range(0, count, WIDTH):
                score = load(rows, source + i) + weight + (load(sides, start + i) + load(sides, end + width + i))
                for place in range(g.label_start[u], g.label_start[np.int64(u) + 1]):
                    score = score + load(chart.label, g.labels[np.uint64(place)] * _pitch(n) + i)
                store_maximum(rows, target + i, score)


@lean_kernel
def _fill(g: Tables, batch: Batch, chart: Chart, s: int, reward: float) -> None:
    """Fill sentence s's chart. A wrong bracket adds `reward` to the score and a right one takes it away."""
    word_start, truth, n_columns, n_parts = batch.word_start, batch.truth, batch.joined.shape[1], batch.ends.shape[2]
    n, first = word_start[s + 1] - word_start[s], word_start[s] + s
    step, offsets = _pitch(n) if n_parts else 0, chart.offsets
    for here in range(n * (n + 1) // 2):
        chart.true_chain[here] = -1
    if len(truth):
        for node in range(2 * word_start[s] - s, 2 * word_start[s + 1] - s - 1):
            chart.true_chain[_span(truth[node, START], truth[node, END])] = truth[node, CHAIN]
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
            _apply_phrase_rules(g, batch, chart, n, width, step)
        _score_labels(g, batch, chart, s, width, step, reward)
        _apply_chains(g, batch, chart, n, width, step)


@pasted
def _chain_score(g: Tables, batch: Batch, s: int, u: int, i: int, j: int) -> float:
    score, first, here = batch.rules[g.chain[u, WEIGHT]], batch.word_start[s] + s, batch.span_start[s] + _span(i, j)
    if len(batch.joined):
        score += batch.joined[first + i, g.chain[u, START]] + batch.joined[first + j, g.chain[u, END]]
        for place in range(g.label_start[u], g.label_start[u + 1]):
            part = g.part[g.labels[place]]
            score += batch.spans[here, part] + batch.ends[first + i, START, part] + batch.ends[first + j, END, part]
    return score


@inline
def _splits(g: Tables, chart: Chart, rule: int, i: int, j: int) -> tuple[int, int]:
    """The range of a rule's splits, given the widths that its children have."""
    left, right = np.uint64(g.binary[np.uint64(rule), LEFT]), np.uint64(g.binary[np.uint64(rule), RIGHT])
    low = max(i + chart.widths[NARROWEST, left], j - chart.widths[WIDEST, right])
    return low, min(i + chart.widths[WIDEST, left], j - chart.widths[NARROWEST, right]) + 1


@lean_kernel
def _best_root(g: Tables, batch: Batch, chart: Chart, n: int, barred: int) -> tuple[float, int]:
    best, choice = NONE, -1
    for a in range(len(g.root)):
        if g.root[a] < g.n_rules and a != barred:
            score = _score(chart, ABOVE, a, np.int64(0), n) + batch.rules[g.root[a]]
            if score > best:
                best, choice = score, a
    return best, choice


@pasted
def _best_chain(
    g: Tables, batch: Batch, chart: Chart, s: int, i: int, j: int, top: int, reward: float, barred: int
) -> tuple[float, int]:
    best, choice, true = NONE, -1, np.int64(chart.true_chain[_span(i, j)])
    for member in range(g.starts[BY_TOP, top], g.starts[BY_TOP, top + 1]):
        u = g.members[member]
        built = _score(chart, BELOW, g.chain[u, BOTTOM], i, j)
        if built > NONE and u != barred:
            score = built + _chain_score(g, batch, s, u, i, j)
            if reward != 0.0:
                right = _shared(g.label_start, g.labels, g.counted, u, true) if true >= 0 else 0
                score += reward * (_shared(g.label_start, g.labels, g.counted, u, u) - 2 * right)
            if score > best:
                best, choice = score, u
    return best, choice


@pasted
def _better(
    g: Tables, batch: Batch, chart: Chart, first: int, span: Any, barred: Any, best: Any, rule: int, k: int
) -> Any:
    """The better of `best` and a rule at a split, as (score, rule, split). Ties go to the first rule and split."""
    (i, j), r = span, np.uint64(rule)
    score = _score(chart, ABOVE, g.binary[r, LEFT], i, k) + _score(chart, ABOVE, g.binary[r, RIGHT], k, j)
    if score == NONE or (rule, k) == barred:
        return best
    score += _binary_score(g, batch, first, rule, i, k, j)
    return (score, rule, k) if score > best[0] or (score == best[0] and (rule, k) < (best[1], best[2])) else best


@pasted
def _best_binary(
    g: Tables, batch: Batch, chart: Chart, s: int, i: int, j: int, parent: int, barred: tuple[int, int]
) -> tuple[float, int, int]:
    """The best (score, rule, split) but the barred pair. Hooks tell at which splits their rules can reach the best."""
    first, widths, n_symbols = batch.word_start[s] + s, chart.widths, len(g.root)
    best: Any = (NONE, np.int64(-1), i)
    for side in range(2):  # BY_LEFT, BY_RIGHT
        tag, k = batch.tags[first - s + (j - 1 if side else i)], j - 1 if side else i + 1
        low, high = (np.int64(tag), tag + 1) if tag >= 0 else (0, g.n_tags)
        for member in range(g.starts[side, low], g.starts[side, high]):
            rule = g.members[np.uint64(member)]
            if g.binary[np.uint64(rule), PARENT] == parent:
                best = _better(g, batch, chart, first, (i, j), barred, best, rule, k)
    goal = _score(chart, BELOW, parent, i, j) if barred[0] < 0 else NONE
    member = g.starts[BY_PARENT, parent]
    while member < g.starts[BY_PARENT, parent + 1] and g.members[member] < g.hook_start[-1]:
        leader = g.members[member]
        hook, child = g.binary[leader, GROUP], g.binary[leader, RIGHT]
        own, end = n_symbols + hook, batch.joined[first + j, g.binary[leader, END]] if len(batch.joined) else 0.0
        for width in range(widths[NARROWEST, own], min(widths[WIDEST, own], j - i - 1) + 1):
            left = chart.rows[np.uint64(_row(chart.offsets, n_symbols, ABOVE, own, width) + i)]
            right = _score(chart, ABOVE, child, i + width, j)
            if left + right > NONE and left + right + end + _ROUNDING * (abs(left) + abs(right) + abs(end)) >= goal:
                for rule in range(leader, g.hook_start[hook + 1]):
                    best = _better(g, batch, chart, first, (i, j), barred, best, rule, i + width)
        member += g.hook_start[hook + 1] - leader
    return best


@lean_kernel
def _trace(g: Tables, batch: Batch, chart: Chart, s: int, reward: float, turn: int, nodes: np.ndarray) -> float:
    """Write the best derivation into `nodes` and return its score, or −inf. Ties go to the first rule and split.

    Its choices are numbered: 0 the root, 2t + 1 node t's chain, 2t + 2 its binary rule. If `turn` numbers one, then
    `nodes` holds the best derivation already, and that choice is replaced by the runner-up.
    """
    n, base = batch.word_start[s + 1] - batch.word_start[s], 2 * batch.word_start[s] - s
    total, top = _best_root(g, batch, chart, n, g.chain[nodes[base, CHAIN], TOP] if turn == 0 else -1)
    if top < 0:
        return NONE
    pending, waiting = chart.pending, 1
    pending[0, 0], pending[0, 1], pending[0, 2] = 0, n, top
    for t in range(2 * n - 1):
        waiting -= 1
        i, j, top, node = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2], base + t
        barred = np.int64(nodes[node, CHAIN]) if turn == 2 * t + 1 else -1
        score, u = _best_chain(g, batch, chart, s, i, j, top, reward, barred)
        if u < 0:
            return NONE
        if barred >= 0:
            total += score - _score(chart, ABOVE, top, i, j)
        rule, k, bottom = -1, i, g.chain[u, BOTTOM]
        if j > i + 1:
            barred = np.int64(nodes[node, BINARY]) if turn == 2 * t + 2 else -1
            score, rule, k = _best_binary(g, batch, chart, s, i, j, bottom, (barred, np.int64(nodes[node, SPLIT])))
            if rule < 0:
                return NONE
            if barred >= 0:
                total += score - _score(chart, BELOW, bottom, i, j)
            pending[waiting, 0], pending[waiting, 1], pending[waiting, 2] = k, j, g.binary[rule, RIGHT]
            pending[waiting + 1, 0], pending[waiting + 1, 1], pending[waiting + 1, 2] = i, k, g.binary[rule, LEFT]
            waiting += 2
        nodes[node, START], nodes[node, SPLIT], nodes[node, END] = i, k, j
        nodes[node, BINARY], nodes[node, CHAIN] = rule, u
    return total


@lean_kernel
def parse(g: Tables, batch: Batch, chart: Chart, rewards: np.ndarray, nodes: np.ndarray, found: np.ndarray) -> None:
    """For each sentence, the derivation with the highest score + reward × (spurious + missed brackets), if any."""
    for s in range(len(found)):
        _fill(g, batch, chart, s, rewards[s])
        found[s] = _trace(g, batch, chart, s, rewards[s], np.int64(-1), nodes) > NONE


@lean_kernel
def parse_wrongly(g: Tables, batch: Batch, chart: Chart, nodes: np.ndarray, found: np.ndarray) -> None:
    """For each sentence, the best derivation but the true one, if any.

    Where the truth is the best, the second best differs from it first in one choice and is the best from there on.
    """
    truth, reward, unbarred = batch.truth, np.float64(0.0), np.int64(-1)
    for s in range(len(found)):
        n, base = batch.word_start[s + 1] - batch.word_start[s], 2 * batch.word_start[s] - s
        _fill(g, batch, chart, s, reward)
        total = _trace(g, batch, chart, s, reward, unbarred, nodes)
        same = found[s] = total > NONE
        for node in range(base, base + 2 * n - 1):
            for column in range(5):
                same &= nodes[node, column] == truth[node, column]
        if not same:
            continue
        turn, best = np.int64(0), _best_root(g, batch, chart, n, g.chain[truth[base, CHAIN], TOP])[0] - total
        for t in range(2 * n - 1):
            i, k, j = np.int64(truth[base + t, START]), np.int64(truth[base + t, SPLIT]), np.int64(truth[base + t, END])
            rule, u = np.int64(truth[base + t, BINARY]), np.int64(truth[base + t, CHAIN])
            top, bottom = g.chain[u, TOP], g.chain[u, BOTTOM]
            change = _best_chain(g, batch, chart, s, i, j, top, reward, u)[0] - _score(chart, ABOVE, top, i, j)
            if change > best:
                turn, best = 2 * t + 1, change
            if rule >= 0:
                change = _best_binary(g, batch, chart, s, i, j, bottom, (rule, k))[0]
                change -= _score(chart, BELOW, bottom, i, j)
                if change > best:
                    turn, best = 2 * t + 2, change
        found[s] = best > NONE and _trace(g, batch, chart, s, reward, turn, nodes) > NONE


# An edge's columns after a node's: the item that it builds, the items below it or −1, its right and all its brackets.
HEAD, FIRST, SECOND, RIGHT_BRACKETS, BRACKETS = range(5, 10)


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
        _fill(g, batch, chart, s, reward)
        for here in range(n * (n + 1) // 2):
            latest[here, ABOVE] = latest[here, BELOW] = -1
        root, whole = n_items, _span(0, n)
        n_items += 1
        for a in range(len(g.root)):
            gain, inside = batch.rules[g.root[a]], _score(chart, ABOVE, a, np.int64(0), n)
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
                here, true = _span(i, j), np.int64(chart.true_chain[_span(i, j)])
                for layer in range(2 if width > 1 else 1):
                    head, index = latest[here, layer], BY_TOP if layer == ABOVE else BY_PARENT
                    while head >= 0:
                        a, around = np.int64(item_symbol[head]), outside[head]
                        for member in range(g.starts[index, a], g.starts[index, a + 1]):
                            r = g.members[member]
                            low, high = (j, j + 1) if layer == ABOVE else _splits(g, chart, r, i, j)
                            for k in range(low, high):
                                left, right = _span(i, k), _span(k, j) if k < j else here
                                b = g.chain[r, BOTTOM] if layer == ABOVE else g.binary[r, LEFT]
                                c = b if layer == ABOVE else g.binary[r, RIGHT]
                                inside = _score(chart, 1 - layer, b, i, k)
                                other = 0.0 if layer == ABOVE else _score(chart, ABOVE, c, k, j)
                                if inside + other == NONE:
                                    continue
                                if layer == ABOVE:
                                    gain = _chain_score(g, batch, s, r, i, j)
                                else:
                                    gain = _binary_score(g, batch, first, r, i, k, j)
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
                                    size = _shared(g.label_start, g.labels, g.counted, r, r)
                                    hits = _shared(g.label_start, g.labels, g.counted, r, true) if true >= 0 else 0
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


@lean_kernel
def measure(g: Tables, batch: Batch, nodes: np.ndarray, found: np.ndarray, out: np.ndarray) -> None:
    """Write each found derivation's score, its brackets that the truth has too, and all its brackets."""
    truth = batch.truth
    for s in range(len(found)):
        out[0, s] = out[1, s] = out[2, s] = 0.0
        if not found[s]:
            continue
        first, base, stop = batch.word_start[s] + s, 2 * batch.word_start[s] - s, 2 * batch.word_start[s + 1] - s - 1
        score, other = batch.rules[g.root[g.chain[nodes[base, CHAIN], TOP]]], base
        for node in range(base, stop):
            i, j, u = np.int64(nodes[node, START]), np.int64(nodes[node, END]), np.int64(nodes[node, CHAIN])
            if nodes[node, BINARY] >= 0:
                score += _binary_score(
                    g, batch, first, np.int64(nodes[node, BINARY]), i, np.int64(nodes[node, SPLIT]), j
                )
            score += _chain_score(g, batch, s, u, i, j)
            out[2, s] += _shared(g.label_start, g.labels, g.counted, u, u)
            while truth[other, START] < i or (truth[other, START] == i and truth[other, END] > j):
                other += 1
            if truth[other, START] == i and truth[other, END] == j:
                out[1, s] += _shared(g.label_start, g.labels, g.counted, u, np.int64(truth[other, CHAIN]))
        out[0, s] = score
