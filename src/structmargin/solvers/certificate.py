"""The proof that comes with a model: dual ≤ optimum ≤ primal."""

import math
from dataclasses import dataclass

from .steps import Status, Steps

_FEASIBLE = 1e-9  # weights scaled to a hard margin get this share more, so that rounding leaves no slack
_MAX_STRETCHES = 12


@dataclass(frozen=True)
class Certificate:
    """The outcome of a search of all examples at `scale * point`."""

    primal: float  # an estimate unless `proven`
    dual: float
    proven: bool
    status: Status
    excess: float = math.inf  # the most that an output is violated beyond its example's working-set slack
    stored_gap: float = math.inf  # the relative gap of the working sets' own QP
    scale: float = 1.0
    suspect: int | None = None  # an example whose exact search missed a stored output

    @property
    def gap(self) -> float:
        return relative_gap(self.primal, self.dual)


def relative_gap(primal: float, dual: float) -> float:
    if math.isinf(primal):
        return 1.0
    return (primal - dual) / primal if primal > 0 else 0.0


def certify(steps: Steps, full: bool = True, goal: float = math.inf, eager: bool = False) -> Certificate:
    """Search every example at the averaged weights; by the cheap search, unless `full`.

    An exact search is compared with the stored constraints only where its gap is within `goal`, so that it may be the
    last. Weights are scaled up to meet a hard margin. `eager` is as in `Steps.measure`.
    """
    space, w, exact = steps.iterate.space, steps.iterate.point, full and steps.exact
    found = steps.measure(1.0, full, eager=eager and full and math.isfinite(goal) and not steps.objective.hard)
    regulariser, status = steps.iterate.regulariser(), steps.status()
    dual, current = status.dual, status.current
    if exact and not steps.objective.hard and relative_gap(regulariser + found.penalty, dual) > goal:
        return Certificate(regulariser + found.penalty, dual, True, status)
    stored = steps.compare(1e-9 * math.sqrt(2 * regulariser))
    primal, scale = regulariser + stored.penalty, 1.0
    if steps.objective.hard:
        stored_gap = max(stored.stored_slack, abs(relative_gap(regulariser, current)))
        # The worst ratio b / <w, a> need not belong to the most violated output, so repeat until none is violated.
        for _ in range(_MAX_STRETCHES):
            if found.penalty == 0 or math.isinf(found.stretch):
                break
            scale *= found.stretch * (1 + _FEASIBLE)
            found = steps.measure(scale, full)
        primal, scale = (space.regulariser(scale * w), scale) if found.penalty == 0 else (math.inf, 1.0)
    else:
        stored_gap = relative_gap(regulariser + stored.stored_penalty, current)
    if math.isclose(primal, dual, rel_tol=1e-9, abs_tol=1e-12):  # at the optimum, rounding may put either on top
        dual = min(primal, dual)
    suspect = stored.suspect if exact else None
    return Certificate(primal, dual, exact and suspect is None, status, stored.excess, stored_gap, scale, suspect)
