"""Reading the best derivation and the second best off a chart, and scoring a derivation."""

from typing import Any

import numpy as np

from structmargin.native.jit import force_inline, no_alloc_kernel

from .cky import (
    ABOVE,
    BELOW,
    BINARY,
    BOTTOM,
    BY_PARENT,
    BY_TOP,
    CHAIN,
    END,
    GROUP,
    LEFT,
    NARROWEST,
    NONE,
    PARENT,
    PART,
    RIGHT,
    SPLIT,
    START,
    TOP,
    WEIGHT,
    WIDEST,
    Batch,
    Chart,
    Tables,
    fill,
    row_start,
    score_of,
    shared_brackets,
    span_number,
)

_ROUNDING = 1e-9  # the share by which two ways to add up a score may differ


@force_inline
def binary_score(g: Tables, batch: Batch, first: int, rule: int, i: int, k: int, j: int) -> float:
    r, joined = np.uint64(rule), batch.joined
    if not len(joined):
        return batch.rules[r]
    score = batch.rules[r] + batch.ends[first + k, SPLIT, g.binary[r, PART]] + joined[first + k, g.binary[r, SPLIT]]
    return score + joined[first + i, g.binary[r, START]] + joined[first + j, g.binary[r, END]]


@force_inline
def chain_score(g: Tables, batch: Batch, s: int, u: int, i: int, j: int) -> float:
    score, first, here = (
        batch.rules[g.chain[u, WEIGHT]],
        batch.word_start[s] + s,
        batch.span_start[s] + span_number(i, j),
    )
    if len(batch.joined):
        score += batch.joined[first + i, g.chain[u, START]] + batch.joined[first + j, g.chain[u, END]]
        for place in range(g.label_start[u], g.label_start[u + 1]):
            part = g.part[g.labels[place]]
            score += batch.spans[here, part] + batch.ends[first + i, START, part] + batch.ends[first + j, END, part]
    return score


@no_alloc_kernel
def _best_root(g: Tables, batch: Batch, chart: Chart, n: int, barred: int) -> tuple[float, int]:
    best, choice = NONE, -1
    for a in range(len(g.root)):
        if g.root[a] < g.n_rules and a != barred:
            score = score_of(chart, ABOVE, a, np.int64(0), n) + batch.rules[g.root[a]]
            if score > best:
                best, choice = score, a
    return best, choice


@force_inline
def _best_chain(
    g: Tables, batch: Batch, chart: Chart, s: int, i: int, j: int, top: int, reward: float, barred: int
) -> tuple[float, int]:
    best, choice, true = NONE, -1, np.int64(chart.true_chain[span_number(i, j)])
    for member in range(g.starts[BY_TOP, top], g.starts[BY_TOP, top + 1]):
        u = g.members[member]
        built = score_of(chart, BELOW, g.chain[u, BOTTOM], i, j)
        if built > NONE and u != barred:
            score = built + chain_score(g, batch, s, u, i, j)
            if reward != 0.0:
                right = shared_brackets(g.label_start, g.labels, g.counted, u, true) if true >= 0 else 0
                score += reward * (shared_brackets(g.label_start, g.labels, g.counted, u, u) - 2 * right)
            if score > best:
                best, choice = score, u
    return best, choice


@force_inline
def _better(
    g: Tables, batch: Batch, chart: Chart, first: int, span: Any, barred: Any, best: Any, rule: int, k: int
) -> Any:
    """The better of `best` and a rule at a split, as (score, rule, split). Ties go to the first rule and split."""
    (i, j), r = span, np.uint64(rule)
    score = score_of(chart, ABOVE, g.binary[r, LEFT], i, k) + score_of(chart, ABOVE, g.binary[r, RIGHT], k, j)
    if score == NONE or (rule, k) == barred:
        return best
    score += binary_score(g, batch, first, rule, i, k, j)
    return (score, rule, k) if score > best[0] or (score == best[0] and (rule, k) < (best[1], best[2])) else best


@force_inline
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
    goal = score_of(chart, BELOW, parent, i, j) if barred[0] < 0 else NONE
    member = g.starts[BY_PARENT, parent]
    while member < g.starts[BY_PARENT, parent + 1] and g.members[member] < g.hook_start[-1]:
        leader = g.members[member]
        hook, child = g.binary[leader, GROUP], g.binary[leader, RIGHT]
        own, end = n_symbols + hook, batch.joined[first + j, g.binary[leader, END]] if len(batch.joined) else 0.0
        for width in range(widths[NARROWEST, own], min(widths[WIDEST, own], j - i - 1) + 1):
            left = chart.rows[np.uint64(row_start(chart.offsets, n_symbols, ABOVE, own, width) + i)]
            right = score_of(chart, ABOVE, child, i + width, j)
            if left + right > NONE and left + right + end + _ROUNDING * (abs(left) + abs(right) + abs(end)) >= goal:
                for rule in range(leader, g.hook_start[hook + 1]):
                    best = _better(g, batch, chart, first, (i, j), barred, best, rule, i + width)
        member += g.hook_start[hook + 1] - leader
    return best


@no_alloc_kernel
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
            total += score - score_of(chart, ABOVE, top, i, j)
        rule, k, bottom = -1, i, g.chain[u, BOTTOM]
        if j > i + 1:
            barred = np.int64(nodes[node, BINARY]) if turn == 2 * t + 2 else -1
            score, rule, k = _best_binary(g, batch, chart, s, i, j, bottom, (barred, np.int64(nodes[node, SPLIT])))
            if rule < 0:
                return NONE
            if barred >= 0:
                total += score - score_of(chart, BELOW, bottom, i, j)
            pending[waiting, 0], pending[waiting, 1], pending[waiting, 2] = k, j, g.binary[rule, RIGHT]
            pending[waiting + 1, 0], pending[waiting + 1, 1], pending[waiting + 1, 2] = i, k, g.binary[rule, LEFT]
            waiting += 2
        nodes[node, START], nodes[node, SPLIT], nodes[node, END] = i, k, j
        nodes[node, BINARY], nodes[node, CHAIN] = rule, u
    return total


@no_alloc_kernel
def parse(g: Tables, batch: Batch, chart: Chart, rewards: np.ndarray, nodes: np.ndarray, found: np.ndarray) -> None:
    """For each sentence, the derivation with the highest score + reward × (spurious + missed brackets), if any."""
    for s in range(len(found)):
        fill(g, batch, chart, s, rewards[s])
        found[s] = _trace(g, batch, chart, s, rewards[s], np.int64(-1), nodes) > NONE


@no_alloc_kernel
def parse_wrongly(g: Tables, batch: Batch, chart: Chart, nodes: np.ndarray, found: np.ndarray) -> None:
    """For each sentence, the best derivation but the true one, if any.

    Where the truth is the best, the second best differs from it first in one choice and is the best from there on.
    """
    truth, reward, unbarred = batch.truth, np.float64(0.0), np.int64(-1)
    for s in range(len(found)):
        n, base = batch.word_start[s + 1] - batch.word_start[s], 2 * batch.word_start[s] - s
        fill(g, batch, chart, s, reward)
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
            change = _best_chain(g, batch, chart, s, i, j, top, reward, u)[0] - score_of(chart, ABOVE, top, i, j)
            if change > best:
                turn, best = 2 * t + 1, change
            if rule >= 0:
                change = _best_binary(g, batch, chart, s, i, j, bottom, (rule, k))[0]
                change -= score_of(chart, BELOW, bottom, i, j)
                if change > best:
                    turn, best = 2 * t + 2, change
        found[s] = best > NONE and _trace(g, batch, chart, s, reward, turn, nodes) > NONE


@no_alloc_kernel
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
                score += binary_score(
                    g, batch, first, np.int64(nodes[node, BINARY]), i, np.int64(nodes[node, SPLIT]), j
                )
            score += chain_score(g, batch, s, u, i, j)
            out[2, s] += shared_brackets(g.label_start, g.labels, g.counted, u, u)
            while truth[other, START] < i or (truth[other, START] == i and truth[other, END] > j):
                other += 1
            if truth[other, START] == i and truth[other, END] == j:
                out[1, s] += shared_brackets(g.label_start, g.labels, g.counted, u, np.int64(truth[other, CHAIN]))
        out[0, s] = score
