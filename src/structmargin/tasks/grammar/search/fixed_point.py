"""A first pass of CKY in 32-bit integers, which gives a derivation only where it can prove that `cky` finds the same.

Integers take half the memory of doubles, so twice as many spans fit in a vector. Each term of a sentence's scores is
scaled and rounded, with an error of at most half a unit, and sums of integers are exact. So the error in an item's
score is at most half the number of its terms. If, at each choice of the traceback, the best alternative leads by more
than two such errors, it is the only best one in exact arithmetic too. Sentences with a closer choice are left to `cky`.

The rules are grouped as in `cky`, whose names are used here too. Tags have no rows: a symbol's row number is its number
less the number of tags. A block is the 16 spans of one width that one vector holds. Its lanes beyond the end of the
sentence hold arbitrary values, which never affect a real span's score.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from structmargin.native.jit import force_inline, inline, no_alloc_kernel, subroutine
from structmargin.native.simd import Vector, aligned_array, broadcast, last_lane, load, maximum, running_maximum, store

from . import cky
from .cky import BOTTOM, END, GROUP, LEFT, PARENT, PART, RIGHT, SPLIT, START, TOP, WEIGHT, Batch, Tables
from .derivations import binary_score

LANES = 16
MOST_WORDS = 100  # the bound on the error grows with the square of the length, so longer sentences seldom get a proof
_MOST_SYMBOLS = 600  # in a larger grammar most symbols are rare, and `cky` gains more by skipping them
_LEAST_RULES = 200  # a smaller grammar parses so fast that compiling this pass would not pay
# Scores are scaled to lie within ±_RANGE. An item with no derivation starts at _FLOOR, so it stays below −_RANGE when
# scores are added to it, and two such items with a rule's score do not overflow.
_RANGE, _FLOOR = 400_000_000, -820_000_000
_TERMS = 9  # rounded for each word, besides labels: five of a binary rule, three of its chain, one of the word's chain


def suits(g: Tables) -> bool:
    """Whether this pass should come before `cky`, in a model with span features."""
    return len(g.root) <= _MOST_SYMBOLS and len(g.binary) >= _LEAST_RULES


class Plan(NamedTuple):
    """The order in which a grammar's rules are applied."""

    fours: np.ndarray  # (groups, 4): hooks with the same right child, which share its loads; one may be repeated
    twos: np.ndarray  # (groups, 2): the same for the hooks that are left over
    chains: np.ndarray  # those whose bottom is not a tag
    most_labels: int  # of one chain
    n_groups: int  # of binary rules; at least 1

    @classmethod
    def of(cls, g: Tables) -> "Plan":
        children = g.binary[g.hook_start[:-1], RIGHT]
        groups: dict[int, list[list[int]]] = {4: [], 2: []}
        for child in np.unique(children):
            hooks = np.flatnonzero(children == child).tolist()
            for group in (hooks[first : first + 4] for first in range(0, len(hooks), 4)):
                size = 4 if len(group) > 2 else 2
                groups[size].append((group * 2)[:size])
        fours, twos = (np.array(own, np.int64).reshape(-1, size) for size, own in groups.items())
        chains, most_labels = np.flatnonzero(g.chain[:, BOTTOM] >= g.n_tags), int(np.diff(g.label_start).max())
        return cls(fours, twos, chains, most_labels, int(g.binary[:, GROUP].max(initial=0)) + 1)


class Chart(NamedTuple):
    """Buffers for a batch's longest sentence, all int32 but `pending`."""

    above: np.ndarray  # [symbol, width, start]: see `_above`
    below: np.ndarray  # [width, block, symbol, lane]: see `_below`
    hooks: np.ndarray  # [block, hook, width, lane]: see `_hook`
    sides: np.ndarray  # [column, boundary]: `Batch.joined`, and then each part's score at a split point
    label: np.ndarray  # [part, lane]: the labels' scores on the current block, with those at its two ends
    rounded: np.ndarray  # one row of scores, before it is transposed
    at_tag: np.ndarray  # [group in use, word], as in `cky`
    place: np.ndarray  # (binary rules,): each tag group's place among those in use, or −1
    # What the inner loops need of each rule, with places in the arrays above worked out for the sentence's length:
    tag_steps: np.ndarray  # (groups in use, 4): the other child, the tag's side, the far boundary, the parent
    rule_steps: np.ndarray  # (hooks' rules, 4): the left child, the start, the split point or 0, the weight
    hook_steps: np.ndarray  # (hooks, 4): the right child, the split point, the end, the parent
    chain_steps: np.ndarray  # (`Plan.chains`, 5): the bottom, the start, the end, the weight, the top
    pending: np.ndarray  # (words + 1, 3): the traceback's stack

    @classmethod
    def room_for(cls, g: Tables, plan: Plan, batch: Batch) -> "Chart":
        n = min(int(np.diff(batch.word_start).max()), MOST_WORDS)
        row, n_symbols, n_hooks = (n // LANES + 1) * LANES, len(g.root) - g.n_tags, len(g.hook_start) - 1
        n_parts, n_groups = batch.spans.shape[1], plan.n_groups
        n_sides = batch.joined.shape[1] + n_parts
        n_rows = (n_symbols * (n + 2), n_symbols * n, n_hooks * (n + 1), n_sides, n_parts, n_sides, n_groups)
        ends = list(accumulate(row * (count + 1) for count in n_rows))  # a load may run into one more row
        memory = aligned_array(ends[-1] // 2, np.int64).view(np.int32)
        steps = ((n_groups, 4), (g.hook_start[-1], 4), (n_hooks, 4), (len(plan.chains), 5))
        return cls._make(
            [
                *(memory[start:end] for start, end in zip([0, *ends], ends, strict=False)),
                *(np.empty(shape, np.int32) for shape in (n_groups, *steps)),
                np.empty((n + 1, 3), np.int64),
            ]
        )


@inline
def _row(n: int) -> int:
    """The length of a row of n + 1 values, rounded up to whole vectors."""
    return (n | (LANES - 1)) + 1


@inline
def _above(g: Tables, n: int, symbol: int, width: int) -> int:
    """Where a row starts. Symbols lie an odd number of cache lines apart, so that they spread over the cache's sets."""
    return (symbol - g.n_tags) * (n * _row(n) | LANES) + (width - 1) * _row(n)


@inline
def _below(g: Tables, n: int, symbol: int, width: int, i: int) -> int:
    n_symbols, lane = len(g.root) - g.n_tags, i & (LANES - 1)
    return ((width - 1) * _row(n) + i - lane) * n_symbols + (symbol - g.n_tags) * LANES + lane


@inline
def _hook(g: Tables, n: int, hook: int, width: int, i: int) -> int:
    lane = i & (LANES - 1)
    return ((i - lane) * (len(g.hook_start) - 1) + hook * LANES) * (n | 1) + (width - 1) * LANES + lane


@inline
def _round(value: float) -> np.int32:
    return np.int32(np.rint(value))


@force_inline
def _largest(array: np.ndarray, start: int, stop: int) -> float:
    """At least the largest magnitude among some items of an array, counted as if it were flat."""
    if array.size < cky.VECTOR_SIZE:
        return np.inf
    largest = zero = broadcast(array, 0.0)
    for at in range(start, stop, cky.VECTOR_SIZE):
        values = load(array, min(at, array.size - cky.VECTOR_SIZE))
        largest = maximum(maximum(values, zero - values), largest)
    return last_lane(running_maximum(largest))


@force_inline
def _score_bound(plan: Plan, batch: Batch, s: int) -> float:
    """A bound on the sum of the magnitudes of the terms in any derivation of a sentence."""
    first, stop = batch.word_start[s] + s, batch.word_start[s + 1] + s + 1
    n_parts, n_columns = batch.spans.shape[1], batch.joined.shape[1]
    weight = _largest(batch.rules, np.int64(0), len(batch.rules))
    span = _largest(batch.spans, batch.span_start[s] * n_parts, batch.span_start[s + 1] * n_parts)
    end = _largest(batch.ends, 3 * n_parts * first, 3 * n_parts * stop)
    joined = _largest(batch.joined, n_columns * first, n_columns * stop)
    chain = weight + 2 * joined + max(plan.most_labels, 1) * (span + 2 * end)
    return (stop - first - 1) * (weight + end + 3 * joined + 2 * chain)


@force_inline
def _lay_out(g: Tables, plan: Plan, batch: Batch, chart: Chart, s: int, scale: float) -> None:
    """Round a sentence's scores at boundaries and the weights, and fill in the steps of hooks and chains."""
    n, first = batch.word_start[s + 1] - batch.word_start[s], batch.word_start[s] + s
    row, n_columns, n_parts, rounded = _row(n), batch.joined.shape[1], batch.spans.shape[1], chart.rounded
    for k in range(n + 1):
        joined, splits = batch.joined[first + k], batch.ends[first + k, SPLIT]
        for column in range(n_columns):
            rounded[column] = _round(joined[column] * scale)
        for part in range(n_parts):
            rounded[np.uint64(n_columns + part)] = _round(splits[part] * scale)
        for column in range(n_columns + n_parts):
            chart.sides[np.uint64(column * row + k)] = rounded[column]
    for r in range(len(chart.rule_steps)):
        rule, step = g.binary[r], chart.rule_steps[r]
        step[0], step[1], step[2] = _above(g, n, rule[LEFT], 1), rule[START] * row, rule[SPLIT] * row
        step[3] = _round(batch.rules[r] * scale)
    for hook in range(len(chart.hook_steps)):
        rule, step = g.binary[g.hook_start[hook]], chart.hook_steps[hook]
        step[0], step[1] = _above(g, n, rule[RIGHT], 1), (n_columns + rule[PART]) * row
        step[2], step[3] = rule[END] * row, _below(g, n, rule[PARENT], 1, 0)
    for place in range(len(plan.chains)):
        chain, step = g.chain[plan.chains[place]], chart.chain_steps[place]
        step[0], step[1], step[2] = _below(g, n, chain[BOTTOM], 1, 0), chain[START] * row, chain[END] * row
        step[3], step[4] = _round(batch.rules[chain[WEIGHT]] * scale), _above(g, n, chain[TOP], 1)


@force_inline
def _look_up_tags(g: Tables, batch: Batch, chart: Chart, s: int, scale: float) -> int:
    """Apply the chains above each tag and the rules with two tags, and fill `at_tag`. Returns the groups in use."""
    tags, floor = batch.tags[batch.word_start[s] : batch.word_start[s + 1]], broadcast(chart.above, _FLOOR)
    n, first, n_used, ends, joined = len(tags), batch.word_start[s] + s, 0, batch.ends, batch.joined
    for group in range(len(chart.place)):
        chart.place[group] = -1
    for symbol in range(g.n_tags, len(g.root)):
        for i in range(0, n, LANES):
            store(chart.above, _above(g, n, symbol, 1) + i, floor)
            store(chart.below, _below(g, n, symbol, 2, i), floor)
    for k in range(n):
        for member in range(g.starts[cky.BY_BOTTOM, tags[k]], g.starts[cky.BY_BOTTOM, tags[k] + 1]):
            u = g.members[member]
            if g.chain[u, TOP] >= g.n_tags:
                here = _above(g, n, g.chain[u, TOP], 1) + k
                chart.above[here] = max(chart.above[here], _round(cky.chain_score(g, batch, s, u, k, k + 1) * scale))
        for side in range(1 if k == n - 1 else 0, 2 if k else 1):  # BY_LEFT, BY_RIGHT
            at_split, at_edge, parts = (
                joined[first + k + 1 - side],
                joined[first + k + side],
                ends[first + k + 1 - side],
            )
            for member in range(g.starts[side, tags[k]], g.starts[side, tags[k] + 1]):
                r = np.uint64(g.members[np.uint64(member)])
                rule = g.binary[r]
                other = rule[RIGHT - side]
                if other < g.n_tags and other != tags[k - 1]:
                    continue
                score = batch.rules[r] + parts[SPLIT, np.uint64(rule[PART])] + at_split[np.uint64(rule[SPLIT])]
                score += at_edge[np.uint64(rule[END * side])]
                if other < g.n_tags:
                    here = _below(g, n, rule[PARENT], 2, k - 1)
                    score += joined[first + k - 1, rule[START]]
                    chart.below[here] = max(chart.below[here], _round(score * scale))
                    continue
                place = np.int64(chart.place[np.uint64(rule[GROUP])])
                if place < 0:
                    place = chart.place[rule[GROUP]] = n_used
                    n_used += 1
                    step = chart.tag_steps[place]
                    step[0], step[1] = _above(g, n, other, 1) + 1 - side, side
                    step[2], step[3] = rule[END * (1 - side)] * _row(n), _below(g, n, rule[PARENT], 1, 0)
                    for i in range(0, n, LANES):
                        store(chart.at_tag, place * _row(n) + i, floor)
                chart.at_tag[np.uint64(place * _row(n) + k)] = _round(score * scale)
    return n_used


@force_inline
def _raise(array: np.ndarray, at: int, scores: Vector) -> None:
    store(array, at, maximum(scores, load(array, at)))


@force_inline
def _apply_tag_rules(g: Tables, chart: Chart, n: int, width: int, i: int, n_used: int) -> None:
    children, parents, steps = (width - 2) * _row(n) + i, _below(g, n, g.n_tags, width, i), chart.tag_steps
    for place in range(n_used):
        tag_last = -np.int64(steps[place, 1])  # a mask
        score = load(chart.above, steps[place, 0] + children)
        score = score + load(chart.at_tag, place * _row(n) + i + (tag_last & (width - 1)))
        score = score + load(chart.sides, steps[place, 2] + i + (~tag_last & width))
        _raise(chart.below, parents + steps[place, 3], score)


@force_inline
def _finish_hook(chart: Chart, hook: int, parents: int, end: int, best: Vector) -> None:
    step = chart.hook_steps[np.uint64(hook)]
    _raise(chart.below, parents + step[3], best + load(chart.sides, step[2] + end))


@force_inline
def _apply_hooks(g: Tables, plan: Plan, chart: Chart, n: int, width: int, i: int) -> None:
    """Combine each hook with its right child at every split point."""
    above, hooks, steps, row = chart.above, chart.hooks, chart.hook_steps, _row(n)
    parents, floor = _below(g, n, g.n_tags, width, i), broadcast(above, _FLOOR)
    children, lefts, size = (width - 2) * row + i + 1, _hook(g, n, 0, 1, i), (n | 1) * LANES
    for group in range(len(plan.fours)):
        h0, h1, h2, h3 = plan.fours[group, 0], plan.fours[group, 1], plan.fours[group, 2], plan.fours[group, 3]
        child, best0, best1, best2, best3 = steps[np.uint64(h0), 0] + children, floor, floor, floor, floor
        for k in range(width - 1):
            right, left = load(above, child - k * (row - 1)), lefts + k * LANES
            best0 = maximum(load(hooks, left + h0 * size) + right, best0)
            best1 = maximum(load(hooks, left + h1 * size) + right, best1)
            best2 = maximum(load(hooks, left + h2 * size) + right, best2)
            best3 = maximum(load(hooks, left + h3 * size) + right, best3)
        _finish_hook(chart, h0, parents, i + width, best0)
        _finish_hook(chart, h1, parents, i + width, best1)
        _finish_hook(chart, h2, parents, i + width, best2)
        _finish_hook(chart, h3, parents, i + width, best3)
    for group in range(len(plan.twos)):
        h0, h1 = plan.twos[group, 0], plan.twos[group, 1]
        child, best0, best1 = steps[np.uint64(h0), 0] + children, floor, floor
        for k in range(width - 1):
            right, left = load(above, child - k * (row - 1)), lefts + k * LANES
            best0 = maximum(load(hooks, left + h0 * size) + right, best0)
            best1 = maximum(load(hooks, left + h1 * size) + right, best1)
        _finish_hook(chart, h0, parents, i + width, best0)
        _finish_hook(chart, h1, parents, i + width, best1)


@force_inline
def _score_labels(batch: Batch, chart: Chart, s: int, width: int, i: int, scale: float) -> None:
    n, first, rounded = batch.word_start[s + 1] - batch.word_start[s], batch.word_start[s] + s, chart.rounded
    for start in range(i, min(i + LANES, n - width + 1)):
        span = batch.spans[np.uint64(batch.span_start[s] + cky.span_number(start, start + width))]
        opening, closing = (
            batch.ends[np.uint64(first + start), START],
            batch.ends[np.uint64(first + start + width), END],
        )
        for part in range(len(span)):
            rounded[part] = _round((span[part] + opening[part] + closing[part]) * scale)
        for part in range(len(span)):
            chart.label[np.uint64(part * LANES + start - i)] = rounded[part]


@force_inline
def _apply_chains(g: Tables, plan: Plan, chart: Chart, n: int, width: int, i: int) -> None:
    bottoms, tops, steps = _below(g, n, g.n_tags, width, i), (width - 1) * _row(n) + i, chart.chain_steps
    for symbol in range(g.n_tags, len(g.root)):
        store(chart.above, _above(g, n, symbol, width) + i, broadcast(chart.above, _FLOOR))
    for place in range(len(steps)):
        u = np.uint64(plan.chains[place])
        score = load(chart.below, bottoms + steps[place, 0]) + broadcast(chart.below, steps[place, 3])
        score = score + load(chart.sides, steps[place, 1] + i) + load(chart.sides, steps[place, 2] + i + width)
        for label in range(g.label_start[u], g.label_start[u + np.uint64(1)]):
            score = score + load(chart.label, LANES * g.part[np.uint64(g.labels[np.uint64(label)])])
        _raise(chart.above, tops + steps[place, 4], score)


@force_inline
def _extend_hooks(g: Tables, chart: Chart, n: int, width: int, i: int) -> None:
    lefts, steps, sides = (width - 1) * _row(n) + i, chart.rule_steps, chart.sides
    for hook in range(len(chart.hook_steps)):
        best = broadcast(sides, _FLOOR)
        for rule in range(g.hook_start[hook], g.hook_start[hook + 1]):
            r = np.uint64(rule)
            score = (
                load(chart.above, steps[r, 0] + lefts) + broadcast(sides, steps[r, 3]) + load(sides, steps[r, 1] + i)
            )
            if steps[r, 2]:
                score = score + load(sides, steps[r, 2] + i + width)
            best = maximum(score, best)
        store(chart.hooks, _hook(g, n, hook, width, i), best + load(sides, chart.hook_steps[hook, 1] + i + width))


@subroutine
def _fill(g: Tables, plan: Plan, batch: Batch, chart: Chart, s: int, scale: float) -> None:
    n = batch.word_start[s + 1] - batch.word_start[s]
    _lay_out(g, plan, batch, chart, s, scale)
    n_used = _look_up_tags(g, batch, chart, s, scale)
    for width in range(1, n + 1):
        for i in range(0, n - width + 1, LANES):
            if width > 1:
                for symbol in range(g.n_tags, len(g.root) if width > 2 else 0):
                    store(chart.below, _below(g, n, symbol, width, i), broadcast(chart.below, _FLOOR))
                _apply_tag_rules(g, chart, n, width, i, n_used)
                _apply_hooks(g, plan, chart, n, width, i)
                _score_labels(batch, chart, s, width, i, scale)
                _apply_chains(g, plan, chart, n, width, i)
            if i + width < n:
                _extend_hooks(g, chart, n, width, i)


_Leaders = tuple[float, float, int, int]  # the best score, the second best, and the best one's choice and split point


@inline
def _no_leaders() -> _Leaders:
    return -np.inf, -np.inf, np.int64(-1), np.int64(-1)


@inline
def _ranked(leaders: _Leaders, score: float, choice: int, split: int) -> _Leaders:
    if score > leaders[0]:
        return score, leaders[0], choice, split
    return leaders[0], max(leaders[1], score), leaders[2], leaders[3]


@inline
def _is_proven(leaders: _Leaders, doubt: int) -> bool:
    return leaders[0] >= -_RANGE - doubt and leaders[0] - leaders[1] > doubt


@force_inline
def _best_chain(g: Tables, batch: Batch, chart: Chart, s: int, scale: float, i: int, j: int, top: int) -> _Leaders:
    n, tag, leaders = batch.word_start[s + 1] - batch.word_start[s], batch.tags[batch.word_start[s] + i], _no_leaders()
    for member in range(g.starts[cky.BY_TOP, top], g.starts[cky.BY_TOP, top + 1]):
        u = g.members[np.uint64(member)]
        bottom = g.chain[np.uint64(u), BOTTOM]
        if bottom == tag if j == i + 1 else bottom >= g.n_tags:
            built = 0 if j == i + 1 else chart.below[_below(g, n, bottom, j - i, i)]
            leaders = _ranked(leaders, built + scale * cky.chain_score(g, batch, s, u, i, j), u, i)
    return leaders


@force_inline
def _edge(g: Tables, batch: Batch, chart: Chart, s: int, scale: float, rule: int, i: int, k: int, j: int) -> float:
    """The best score with a rule at a split point, whose tags are known to fit."""
    n, left, right = batch.word_start[s + 1] - batch.word_start[s], g.binary[rule, LEFT], g.binary[rule, RIGHT]
    score = scale * binary_score(g, batch, batch.word_start[s] + s, rule, i, k, j)
    score += chart.above[_above(g, n, left, k - i) + i] if left >= g.n_tags else 0
    return score + (chart.above[_above(g, n, right, j - k) + k] if right >= g.n_tags else 0)


@force_inline
def _best_binary(
    g: Tables, batch: Batch, chart: Chart, s: int, scale: float, i: int, j: int, parent: int, doubt: int
) -> _Leaders:
    """A hook's rules are tried only at the split points where its score is within `doubt` of the chart's."""
    tags, leaders = batch.tags[batch.word_start[s] : batch.word_start[s + 1]], _no_leaders()
    for side in range(2):  # BY_LEFT, BY_RIGHT
        tag, k = tags[j - 1 if side else i], j - 1 if side else i + 1
        for member in range(g.starts[side, tag], g.starts[side, tag + 1]):
            rule = g.members[np.uint64(member)]
            left = g.binary[np.uint64(rule), LEFT]
            if g.binary[np.uint64(rule), PARENT] == parent and (left >= g.n_tags or (left == tags[i] and k == i + 1)):
                leaders = _ranked(leaders, _edge(g, batch, chart, s, scale, rule, i, k, j), rule, k)
    n, member = len(tags), g.starts[cky.BY_PARENT, parent]
    goal = np.int64(chart.below[_below(g, n, parent, j - i, i)]) - doubt
    while member < g.starts[cky.BY_PARENT, parent + 1] and g.members[member] < g.hook_start[-1]:
        hook = g.binary[g.members[member], GROUP]
        step = chart.hook_steps[hook]
        for k in range(i + 1, j):
            hooked = np.int64(chart.hooks[np.uint64(_hook(g, n, hook, k - i, i))])
            right = chart.above[np.uint64(step[0] + (j - k - 1) * _row(n) + k)]
            if hooked + right + chart.sides[np.uint64(step[2] + j)] >= goal:
                for rule in range(g.hook_start[hook], g.hook_start[hook + 1]):
                    leaders = _ranked(leaders, _edge(g, batch, chart, s, scale, rule, i, k, j), rule, k)
        member += g.hook_start[hook + 1] - g.hook_start[hook]
    return leaders


@force_inline
def _trace(g: Tables, plan: Plan, batch: Batch, chart: Chart, s: int, scale: float, nodes: np.ndarray) -> bool:
    """Write the best derivation into `nodes`, and return whether it is proven to be the only best one."""
    n, base, pending = batch.word_start[s + 1] - batch.word_start[s], 2 * batch.word_start[s] - s, chart.pending
    leaders, terms = _no_leaders(), _TERMS + plan.most_labels
    for top in range(g.n_tags, len(g.root)):
        if g.root[top] < g.n_rules:
            leaders = _ranked(leaders, chart.above[_above(g, n, top, n)] + scale * batch.rules[g.root[top]], top, n)
    if not _is_proven(leaders, n * terms + 1):
        return False
    n_pending = cky.push(pending, 0, 0, n, leaders[2])
    for node in range(base, base + 2 * n - 1):
        n_pending -= 1
        i, j = pending[n_pending, 0], pending[n_pending, 1]
        doubt = (j - i) * terms + 1  # the added unit far exceeds the rounding of doubles, here and in `cky`
        leaders = _best_chain(g, batch, chart, s, scale, i, j, pending[n_pending, 2])
        if not _is_proven(leaders, doubt):
            return False
        u, rule, k = leaders[2], np.int64(-1), i
        if j > i + 1:
            leaders = _best_binary(g, batch, chart, s, scale, i, j, g.chain[u, BOTTOM], doubt)
            if not _is_proven(leaders, doubt):
                return False
            rule, k = leaders[2], leaders[3]
            n_pending = cky.push(pending, n_pending, k, j, g.binary[rule, RIGHT])
            n_pending = cky.push(pending, n_pending, i, k, g.binary[rule, LEFT])
        cky.write_node(nodes, node, i, k, j, rule, u)
    return True


@no_alloc_kernel
def parse(g: Tables, plan: Plan, batch: Batch, chart: Chart, nodes: np.ndarray, found: np.ndarray) -> None:
    """For each sentence, the best derivation, if it is proven. The batch has span features and no masks.

    A single word, a sentence that is too long, and one with an unknown tag are not tried.
    """
    for s in range(len(found)):
        tried = 1 < batch.word_start[s + 1] - batch.word_start[s] <= MOST_WORDS
        for word in range(batch.word_start[s], batch.word_start[s + 1]):
            tried &= batch.tags[word] >= 0
        bound = _score_bound(plan, batch, s) if tried else 0.0
        if 1e-200 < bound < np.inf:
            _fill(g, plan, batch, chart, s, _RANGE / bound)
            found[s] = _trace(g, plan, batch, chart, s, _RANGE / bound, nodes)
