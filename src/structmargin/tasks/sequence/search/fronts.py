"""The exact search for objectives that do not decompose over tokens: a dynamic program that also counts the loss.

A positive violation rises with both loss and score, so for each token and label it is enough to keep the Pareto front
of the suffixes' (loss, score). With Hamming loss a front has at most one state for each number of errors.

Branch and bound prunes most of those states. Viterbi's table for score + λ·loss bounds what any prefix can add to a
suffix, and a suffix is dropped if even that bound cannot beat the tagging that the search over λ found.

The violation is loss^q + loss^p·gain, where the gain is a tagging's score minus the truth's.
"""

import numpy as np

from structmargin.engine.objective import Objective
from structmargin.errors import ExampleError
from structmargin.limits import SEARCH_BYTES
from structmargin.native.jit import inline, kernel

from .chain import Costs, Sweep

_STATE_BYTES = 2 * 8 + 3 * 4  # a state's two floats in `values` and three integers in `pointers`
_FIRST_CAPACITY = 4096  # states; pruning leaves most sequences fewer, and the buffers grow for the others
_ROUNDING = 1e-13  # bounds that differ by less than this share of the scores are ties


class FrontsTooLarge(ExampleError):
    """The exact search of one sequence needs more states than the memory limit allows."""


def search_fronts(
    sweep: Sweep,
    truth: np.ndarray,
    costs: Costs,
    objective: Objective,
    bonus: np.ndarray,
    bound: np.ndarray,
    paths: np.ndarray,
    loss: np.ndarray,
    violation: np.ndarray,
    exact: bool,
) -> None:
    """Replace `paths`, `loss` and `violation` wherever a more violated tagging exists.

    The sweep's tables must hold score + bonus·loss, and `bound` must be the maximum of gain + bonus·loss over each
    sequence's wrong taggings. Without `exact`, sequences that need more than `_FIRST_CAPACITY` states are skipped.
    """
    lattice, (p, q) = sweep.lattice, objective.powers
    mistakes = costs.matrix[np.eye(len(costs.matrix), lattice.n_labels) == 0]
    # Under slack rescaling a mistake that costs nothing violates nothing.
    least_cost = float(np.min(mistakes, where=(mistakes > 0) | (p == 0), initial=np.inf))
    greatest_cost = float(costs.matrix.max())
    most_states = min(SEARCH_BYTES.value // _STATE_BYTES, 2**31 - 1)
    done, capacity = 0, min(_FIRST_CAPACITY, most_states)
    while True:
        done = _search(
            done, lattice.starts, lattice.unary, lattice.pairs, sweep.forward, truth, *costs, least_cost, greatest_cost,
            p, q, bonus, bound, paths, loss, violation, np.empty((capacity, 2)), np.empty((3, capacity), np.int32),
        )  # fmt: skip
        if done == len(lattice):
            return
        if not exact:
            done += 1
            continue
        if capacity == most_states:
            raise FrontsTooLarge(
                done,
                f"the exact search needs more than {SEARCH_BYTES.value:,} bytes. Set {SEARCH_BYTES.variable} to raise "
                "the limit, or train with certify=False, or with margin rescaling and a linear penalty",
            )
        capacity = min(8 * capacity, most_states)


@inline
def _power(loss: float, exponent: float) -> float:
    return 1.0 if exponent == 0 else loss if exponent == 1 else np.sqrt(loss)


@inline
def _required_score(target: float, loss: float, weight: float, p: float, q: float) -> float:
    """The gain + weight·loss at which a tagging with this loss has the target violation. It is convex in the loss."""
    return (target - _power(loss, q)) / _power(loss, p) + weight * loss


@inline
def _easiest_loss(target: float, weight: float, p: float, q: float) -> float:
    """The loss at which `_required_score` is least."""
    if weight == 0:
        return np.inf
    return (q * target / weight) ** (1 / (1 + q)) if p > 0 else 0.25 / (weight * weight)


@kernel
def _merge(heads: np.ndarray, ends: np.ndarray, n_fronts: int, values: np.ndarray, order: np.ndarray) -> None:
    """Merge the fronts heads[f]:ends[f], each sorted by falling loss, into one such list of states in `order`."""
    for slot in range(heads[0], ends[n_fronts - 1]):
        best = -1
        for front in range(n_fronts):
            if heads[front] < ends[front] and (best < 0 or values[heads[front], 0] > values[heads[best], 0]):
                best = front
        order[slot] = heads[best]
        heads[best] += 1


@kernel
def _search(
    first: int,
    starts: np.ndarray,
    unary: np.ndarray,
    pairs: np.ndarray,
    forward: np.ndarray,
    truth: np.ndarray,
    costs: np.ndarray,
    cost_rows: np.ndarray,
    least_cost: float,
    greatest_cost: float,
    p: float,
    q: float,
    bonus: np.ndarray,
    bound: np.ndarray,
    paths: np.ndarray,
    loss: np.ndarray,
    violation: np.ndarray,
    values: np.ndarray,
    pointers: np.ndarray,
) -> int:
    """Search the sequences from `first` on. Returns the one for which the buffers are too small, or else their number.

    A state is a suffix of a tagging. `values` holds its loss and score. `pointers` holds its first label, the state for
    the rest of it, and the merged order of each token's states. `least_cost` and `greatest_cost` bound the cost of one
    wrong label.
    """
    k = unary.shape[1]
    labels, successors, order = pointers[0], pointers[1], pointers[2]
    heads, ends = np.empty(k, np.int64), np.empty(k, np.int64)
    for n in range(first, len(starts) - 1):
        lo, hi, weight, target = starts[n], starts[n + 1], bonus[n], max(violation[n], 0.0)
        if bound[n] == -np.inf or least_cost == np.inf:
            continue
        if len(values) == 0:
            return n
        # No tagging can win unless its score + weight·loss exceeds the threshold.
        true_score = unary[lo, truth[lo]]
        for t in range(lo + 1, hi):
            true_score += unary[t, truth[t]] + pairs[t if len(pairs) > 1 else 0, truth[t - 1], truth[t]]
        easiest_loss = min(max(_easiest_loss(target, weight, p, q), least_cost), greatest_cost * (hi - lo))
        base = true_score + _ROUNDING * (1 + abs(true_score) + abs(bound[n]))
        threshold = base + _required_score(target, easiest_loss, weight, p, q)
        if true_score + bound[n] <= threshold:
            continue

        values[0, 0], values[0, 1], labels[0], order[0] = 0.0, 0.0, 0, 0  # the empty suffix
        old, new = 0, 1  # the states of the following token are old:new
        for t in range(hi - 1, lo - 1, -1):
            inner = t + 1 < hi
            layer = t + 1 if inner and len(pairs) > 1 else 0
            top, n_fronts = new, 0
            for j in range(k):
                head, prefix, best = top, forward[t, j], -np.inf
                for slot in range(old, new):
                    state = np.uint64(order[slot])
                    score = values[state, 1] + (pairs[layer, j, np.uint64(labels[state])] if inner else 0.0)
                    upper_bound = prefix + score + weight * values[state, 0]
                    if not upper_bound > threshold or score <= best:
                        continue
                    cost = values[state, 0] + costs[cost_rows[t], j]
                    nearest = min(max(easiest_loss, cost), cost + greatest_cost * (t - lo))
                    if nearest < least_cost or upper_bound <= base + _required_score(target, nearest, weight, p, q):
                        continue
                    if top == head or values[top - 1, 0] != cost:
                        if top == len(values):
                            return n
                        top += 1
                    best = score
                    values[top - 1, 0], values[top - 1, 1] = cost, score + unary[t, j]
                    labels[top - 1], successors[top - 1] = j, state
                if top > head:
                    heads[n_fronts], ends[n_fronts] = head, top
                    n_fronts += 1
            old, new = new, top
            if n_fronts == 0:
                break
            _merge(heads, ends, n_fronts, values, order)

        # The states that remain are whole taggings.
        winner = -1
        for whole in range(old, new):
            cost = values[whole, 0]
            value = _power(cost, q) + _power(cost, p) * (values[whole, 1] - true_score)
            if value > max(violation[n], 0.0):
                winner, loss[n], violation[n] = whole, cost, value
        if winner >= 0:
            for t in range(lo, hi):
                paths[t], winner = labels[winner], successors[winner]
    return len(starts) - 1
