"""The most violated tagging, under every objective.

A tagging's gain is its score minus the truth's. The violation is Δ^q + Δᵖ·gain (see `Objective.powers`).

- With margin rescaling and a linear penalty it is Δ + gain: one decode.
- With 0/1 loss it is 1 + gain under every objective: the best wrong tagging.
- Otherwise `search_lambda` decodes gain + λ·Δ for a few λ, which sees little more than the convex hull of the
  (Δ, gain) points, and `search_fronts` searches inside the hull for anything better.
"""

from itertools import count
from typing import NamedTuple

import numpy as np

from structmargin.engine.objective import Objective
from structmargin.native.jit import no_alloc_kernel

from .chain import Costs, Lattice, Sweep
from .fronts import search_fronts
from .runs import error_runs

_FIRST_LAMBDA = {"slack": 0.12, "margin": 0.24}  # per unit of loss; near the best λ of a typical sentence
_DAMPING = 0.35  # the share of the way to its target that λ moves, on a log scale; a whole step overshoots
_ROUNDING = 1e-14  # a tagging must be more violated by this share of its loss, so that rounding decides nothing
MOST_RUNS = 8  # extra candidates per sequence; a solver's work on an example grows with the square of its constraints


class MostViolated(NamedTuple):
    """The most violated tagging of each sequence. Where the violation is not positive, the tagging is undefined."""

    paths: np.ndarray  # int32 (tokens,)
    loss: np.ndarray
    violation: np.ndarray


class Taggings(NamedTuple):
    """Candidate taggings. Each equals the most violated path over tokens start:end, and the truth elsewhere."""

    sequence: np.ndarray
    start: np.ndarray
    end: np.ndarray
    loss: np.ndarray


def most_violated(
    lattice: Lattice, truth: np.ndarray, costs: Costs | None, objective: Objective, exact: bool = True
) -> MostViolated:
    """Search each sequence. `costs` are summed over the tokens, or None for 0/1 loss.

    Without `exact`, a sequence whose exact search turns out costly keeps the tagging of the λ-search.
    """
    sweep, n = Sweep(lattice), len(lattice)
    if costs is None:
        _, gain = sweep.decode_against(truth, Costs.free(lattice.n_labels, truth), np.zeros(n), np.arange(n), True)
        return MostViolated(sweep.paths, np.ones(n), 1 + gain)
    if objective.additive:
        loss, gain = sweep.decode_against(truth, costs, np.ones(n), np.arange(n), False)
        return MostViolated(sweep.paths, loss, loss + gain)
    found, bonus, bound = search_lambda(sweep, truth, costs, objective)
    search_fronts(sweep, truth, costs, objective, bonus, bound, *found, exact)
    return found


def search_lambda(
    sweep: Sweep, truth: np.ndarray, costs: Costs, objective: Objective
) -> tuple[MostViolated, np.ndarray, np.ndarray]:
    """An approximate search that decodes gain + λ·Δ for a few values of λ.

    In the plane of loss and gain, the taggings that beat the best so far lie above a convex curve through it. Each step
    moves λ towards that curve's slope. Also returns each sequence's last λ, for which the sweep's tables are filled,
    and the maximum of gain + λ·Δ for that λ.
    """
    lattice, (p, q), n = sweep.lattice, objective.powers, len(sweep.lattice)
    found = MostViolated(truth.copy(), np.zeros(n), np.full(n, -np.inf))
    typical = costs.matrix.sum() / np.count_nonzero(costs.matrix) if costs.matrix.any() else 1.0
    bonus, bound = np.empty(n), np.empty(n)
    chosen, trial = np.arange(n), np.full(n, _FIRST_LAMBDA[objective.rescaling] * typical ** (q - p - 1))
    # The exact search costs more on a long sequence, so a better λ is worth more decodes there: two up to about 50
    # tokens, and three more for each doubling of the length.
    most_decodes = np.maximum(2, 3 * np.log2(np.diff(lattice.starts) / 32 + 1e-9))
    for done in count(1):
        loss, gain = sweep.decode_against(truth, costs, trial, chosen, True)
        bonus[chosen], bound[chosen] = trial, gain + trial * loss
        slopes = trial.copy()
        runs = error_runs(lattice, sweep.paths, truth, costs, chosen)
        order = np.lexsort((-runs.gain / (runs.loss + 1e-300), runs.sequence))
        _keep_best_runs(lattice.starts, sweep.paths, truth, chosen, tuple(runs), order, p, q, slopes, *found)
        unfinished = (done < most_decodes[chosen]) & (np.abs(slopes - trial) > trial / most_decodes[chosen] ** 2)
        chosen, trial = chosen[unfinished], (slopes**_DAMPING * trial ** (1 - _DAMPING))[unfinished]
        if not len(chosen):
            break
    return found, bonus, bound


@no_alloc_kernel
def _keep_best_runs(
    starts: np.ndarray,
    paths: np.ndarray,
    truth: np.ndarray,
    chosen: np.ndarray,
    runs: tuple[np.ndarray, ...],
    order: np.ndarray,
    p: float,
    q: float,
    slopes: np.ndarray,
    best_paths: np.ndarray,
    best_loss: np.ndarray,
    best_violation: np.ndarray,
) -> None:
    """Replace the best tagging so far where a subset of a path's runs of errors is more violated, and update `slopes`.

    The subsets tried are the prefixes of `order`, which sorts a sequence's runs by falling gain per unit of loss. That
    approximates decoding with every smaller λ.
    """
    sequence, start, end, losses, gains = runs
    rank = 0
    for c in range(len(chosen)):
        n, loss, gain = chosen[c], 0.0, 0.0
        first = taken = rank
        while rank < len(order) and sequence[order[rank]] == n:
            loss, gain = loss + losses[order[rank]], gain + gains[order[rank]]
            rank += 1
            offset = loss if q == 1 else np.sqrt(loss)
            violation = offset + (offset if p else 1.0) * gain
            if violation > best_violation[n] + _ROUNDING * offset:
                best_loss[n], best_violation[n], taken = loss, violation, rank
        if best_loss[n] > 0:
            offset = best_loss[n] if q == 1 else np.sqrt(best_loss[n])
            slopes[c] = max(q * (best_violation[n] / offset if p else offset) / best_loss[n], 0.0)
        if taken > first:
            for t in range(starts[n], starts[n + 1]):
                best_paths[t] = truth[t]
            for k in range(first, taken):
                for t in range(start[order[k]], end[order[k]]):
                    best_paths[t] = paths[t]


def candidate_taggings(
    lattice: Lattice, truth: np.ndarray, costs: Costs | None, objective: Objective, found: MostViolated
) -> Taggings:
    """The violated taggings, each followed by its most violated runs of errors as taggings of their own.

    With these extra constraints, a solver can correct several places of a sequence separately in one visit.
    """
    chosen = (found.violation > 0).nonzero()[0]
    runs = error_runs(lattice, found.paths, truth, costs or Costs.free(lattice.n_labels, truth), chosen)
    if costs is None:
        runs.loss[:] = 1.0
    room = len(chosen) + len(runs.loss)
    columns = *np.empty((3, room), np.int64), np.empty(room)
    violations = objective.violation(runs.loss, -runs.gain)
    count = _list_taggings(lattice.starts, chosen, found.loss, tuple(runs), violations, *columns)
    return Taggings(*(column[:count] for column in columns))


@no_alloc_kernel
def _list_taggings(
    starts: np.ndarray,
    chosen: np.ndarray,
    whole_loss: np.ndarray,
    runs: tuple[np.ndarray, ...],
    violations: np.ndarray,
    sequence: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    loss: np.ndarray,
) -> int:
    run_sequence, run_start, run_end, run_loss, _ = runs
    count = stop = 0
    for c in range(len(chosen)):
        n, first = chosen[c], stop
        sequence[count], start[count], end[count], loss[count] = n, starts[n], starts[n + 1], whole_loss[n]
        count += 1
        while stop < len(violations) and run_sequence[stop] == n:
            stop += 1
        for _ in range(MOST_RUNS if stop - first > 1 else 0):
            best = first
            for run in range(first + 1, stop):
                if violations[run] > violations[best]:
                    best = run
            if not violations[best] > 0:
                break
            sequence[count], start[count], end[count], loss[count] = n, run_start[best], run_end[best], run_loss[best]
            violations[best] = 0.0
            count += 1
    return count
