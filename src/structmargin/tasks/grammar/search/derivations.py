"""Reading the best derivation and the second best off a chart, and scoring a derivation."""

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
    IMPOSSIBLE,
    LEFT,
    NARROWEST,
    PARENT,
    PART,
    RIGHT,
    SPLIT,
    START,
    TOP,
    WIDEST,
    Batch,
    Chart,
    Tables,
    chain_score,
    fill,
    push,
    row_start,
    score_of,
    shared_brackets,
    span_number,
    write_node,
)

_ROUNDING = 1e-9  # `fill` adds a score's terms in another order, so its sums may differ from these by this share

_Choice = tuple[float, int, int]  # a score, and the binary rule and split point that give it


@force_inline
def binary_score(g: Tables, batch: Batch, first: int, rule: int, i: int, k: int, j: int) -> float:
    """A binary rule's own score at a span and split point. `first` is the row of the sentence's first boundary."""
    r, joined = np.uint64(rule), batch.joined
    if not len(joined):
        return batch.rules[r]
    score = batch.rules[r] + batch.ends[first + k, SPLIT, g.binary[r, PART]] + joined[first + k, g.binary[r, SPLIT]]
    return score + joined[first + i, g.binary[r, START]] + joined[first + j, g.binary[r, END]]


@no_alloc_kernel
def _best_root(g: Tables, batch: Batch, chart: Chart, n: int, excluded: int) -> tuple[float, int]:
    """The score and the symbol of the best root other than `excluded`. The symbol is −1 if there is none."""
    best, choice = IMPOSSIBLE, -1
    for a in range(len(g.root)):
        if g.root[a] < g.n_rules and a != excluded:
            score = score_of(chart, ABOVE, a, np.int64(0), n) + batch.rules[g.root[a]]
            if score > best:
                best, choice = score, a
    return best, choice


@force_inline
def _best_chain(
    g: Tables, batch: Batch, chart: Chart, s: int, i: int, j: int, top: int, reward: float, excluded: int
) -> tuple[float, int]:
    """The score and the number of the best chain from `top` over a span, other than `excluded`."""
    best, choice, true = IMPOSSIBLE, -1, np.int64(chart.true_chain[span_number(i, j)])
    for member in range(g.starts[BY_TOP, top], g.starts[BY_TOP, top + 1]):
        u = g.members[member]
        built = score_of(chart, BELOW, g.chain[u, BOTTOM], i, j)
        if built > IMPOSSIBLE and u != excluded:
            score = built + chain_score(g, batch, s, u, i, j)
            if reward != 0.0:
                right = shared_brackets(g.label_start, g.labels, g.counted, u, true) if true >= 0 else 0
                score += reward * (shared_brackets(g.label_start, g.labels, g.counted, u, u) - 2 * right)
            if score > best:
                best, choice = score, u
    return best, choice


@force_inline
def _better(
    g: Tables,
    batch: Batch,
    chart: Chart,
    first: int,
    span: tuple[int, int],
    excluded: tuple[int, int],
    best: _Choice,
    rule: int,
    k: int,
) -> _Choice:
    """The better of `best` and a rule at a split, as (score, rule, split). Ties go to the first rule and split."""
    (i, j), r = span, np.uint64(rule)
    score = score_of(chart, ABOVE, g.binary[r, LEFT], i, k) + score_of(chart, ABOVE, g.binary[r, RIGHT], k, j)
    if score == IMPOSSIBLE or (rule, k) == excluded:
        return best
    score += binary_score(g, batch, first, rule, i, k, j)
    return (score, rule, k) if score > best[0] or (score == best[0] and (rule, k) < (best[1], best[2])) else best


@force_inline
def _best_binary(
    g: Tables, batch: Batch, chart: Chart, s: int, i: int, j: int, parent: int, excluded: tuple[int, int]
) -> _Choice:
    """The best way to build `parent` over a span, other than the `excluded` rule and split point.

    A hook's rules are tried only at the split points where the hook's score can reach the chart's.
    """
    first, widths, n_symbols = batch.word_start[s] + s, chart.widths, len(g.root)
    best: _Choice = (IMPOSSIBLE, np.int64(-1), i)
    for side in range(2):  # BY_LEFT, BY_RIGHT
        tag, k = batch.tags[first - s + (j - 1 if side else i)], j - 1 if side else i + 1
        low, high = (np.int64(tag), tag + 1) if tag >= 0 else (0, g.n_tags)
        for member in range(g.starts[side, low], g.starts[side, high]):
            rule = g.members[np.uint64(member)]
            if g.binary[np.uint64(rule), PARENT] == parent:
                best = _better(g, batch, chart, first, (i, j), excluded, best, rule, k)
    goal = score_of(chart, BELOW, parent, i, j) if excluded[0] < 0 else IMPOSSIBLE
    member = g.starts[BY_PARENT, parent]
    while member < g.starts[BY_PARENT, parent + 1] and g.members[member] < g.hook_start[-1]:
        first_rule = g.members[member]
        hook, child = g.binary[first_rule, GROUP], g.binary[first_rule, RIGHT]
        own, end = n_symbols + hook, batch.joined[first + j, g.binary[first_rule, END]] if len(batch.joined) else 0.0
        for width in range(widths[NARROWEST, own], min(widths[WIDEST, own], j - i - 1) + 1):
            left = chart.rows[np.uint64(row_start(chart.offsets, n_symbols, ABOVE, own, width) + i)]
            right = score_of(chart, ABOVE, child, i + width, j)
            if (
                left + right > IMPOSSIBLE
                and left + right + end + _ROUNDING * (abs(left) + abs(right) + abs(end)) >= goal
            ):
                for rule in range(first_rule, g.hook_start[hook + 1]):
                    best = _better(g, batch, chart, first, (i, j), excluded, best, rule, i + width)
        member += g.hook_start[hook + 1] - first_rule
    return best


@no_alloc_kernel
def _trace(g: Tables, batch: Batch, chart: Chart, s: int, reward: float, deviation: int, nodes: np.ndarray) -> float:
    """Write the best derivation into `nodes` and return its score, or −inf. Ties go to the first rule and split point.

    A derivation's choices are numbered: 0 is the root, 2t + 1 is node t's chain and 2t + 2 its binary rule. If
    `deviation` is such a number and not −1, then `nodes` must hold the best derivation already, and that choice is
    replaced by the second best.
    """
    n, base = batch.word_start[s + 1] - batch.word_start[s], 2 * batch.word_start[s] - s
    total, top = _best_root(g, batch, chart, n, g.chain[nodes[base, CHAIN], TOP] if deviation == 0 else -1)
    if top < 0:
        return IMPOSSIBLE
    pending = chart.pending
    n_pending = push(pending, 0, 0, n, top)
    for t in range(2 * n - 1):
        n_pending -= 1
        i, j, top, node = pending[n_pending, 0], pending[n_pending, 1], pending[n_pending, 2], base + t
        excluded = np.int64(nodes[node, CHAIN]) if deviation == 2 * t + 1 else -1
        score, u = _best_chain(g, batch, chart, s, i, j, top, reward, excluded)
        if u < 0:
            return IMPOSSIBLE
        if excluded >= 0:
            total += score - score_of(chart, ABOVE, top, i, j)
        rule, k, bottom = -1, i, g.chain[u, BOTTOM]
        if j > i + 1:
            excluded = np.int64(nodes[node, BINARY]) if deviation == 2 * t + 2 else -1
            score, rule, k = _best_binary(g, batch, chart, s, i, j, bottom, (excluded, np.int64(nodes[node, SPLIT])))
            if rule < 0:
                return IMPOSSIBLE
            if excluded >= 0:
                total += score - score_of(chart, BELOW, bottom, i, j)
            n_pending = push(pending, n_pending, k, j, g.binary[rule, RIGHT])
            n_pending = push(pending, n_pending, i, k, g.binary[rule, LEFT])
        write_node(nodes, node, i, k, j, rule, u)
    return total


@no_alloc_kernel
def parse(g: Tables, batch: Batch, chart: Chart, rewards: np.ndarray, nodes: np.ndarray, found: np.ndarray) -> None:
    """For each sentence, the derivation with the highest score + reward × (spurious + missed brackets), if any.

    Sentences whose derivations are `found` already are skipped.
    """
    for s in range(len(found)):
        if found[s]:
            continue
        fill(g, batch, chart, s, rewards[s])
        found[s] = _trace(g, batch, chart, s, rewards[s], np.int64(-1), nodes) > IMPOSSIBLE


@no_alloc_kernel
def best_wrong_parse(g: Tables, batch: Batch, chart: Chart, nodes: np.ndarray, found: np.ndarray) -> None:
    """For each sentence, the best derivation other than the true one, if there is any.

    If the truth is the best derivation, the second best deviates from it in one choice and is optimal below that
    choice. So it is enough to find the choice whose best alternative loses the least.
    """
    truth, reward, no_deviation = batch.truth, np.float64(0.0), np.int64(-1)
    for s in range(len(found)):
        n, base = batch.word_start[s + 1] - batch.word_start[s], 2 * batch.word_start[s] - s
        fill(g, batch, chart, s, reward)
        total = _trace(g, batch, chart, s, reward, no_deviation, nodes)
        same = found[s] = total > IMPOSSIBLE
        for node in range(base, base + 2 * n - 1):
            for column in range(5):
                same &= nodes[node, column] == truth[node, column]
        if not same:
            continue
        deviation, best = np.int64(0), _best_root(g, batch, chart, n, g.chain[truth[base, CHAIN], TOP])[0] - total
        for t in range(2 * n - 1):
            i, k, j = np.int64(truth[base + t, START]), np.int64(truth[base + t, SPLIT]), np.int64(truth[base + t, END])
            rule, u = np.int64(truth[base + t, BINARY]), np.int64(truth[base + t, CHAIN])
            top, bottom = g.chain[u, TOP], g.chain[u, BOTTOM]
            change = _best_chain(g, batch, chart, s, i, j, top, reward, u)[0] - score_of(chart, ABOVE, top, i, j)
            if change > best:
                deviation, best = 2 * t + 1, change
            if rule >= 0:
                change = _best_binary(g, batch, chart, s, i, j, bottom, (rule, k))[0]
                change -= score_of(chart, BELOW, bottom, i, j)
                if change > best:
                    deviation, best = 2 * t + 2, change
        found[s] = best > IMPOSSIBLE and _trace(g, batch, chart, s, reward, deviation, nodes) > IMPOSSIBLE


@no_alloc_kernel
def measure(g: Tables, batch: Batch, nodes: np.ndarray, found: np.ndarray, out: np.ndarray) -> None:
    """Fill the three rows of `out` with each derivation's score, its count of true brackets, and its count of all."""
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
