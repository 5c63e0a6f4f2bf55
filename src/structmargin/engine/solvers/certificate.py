"""The proof that comes with a model: dual ≤ optimum ≤ primal."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from .steps import Status, Steps

if TYPE_CHECKING:
    from .run import Run

_FEASIBLE = 1e-9  # Weights that are scaled to meet a hard margin get this share more, so that rounding leaves no slack.
_MAX_RESCALINGS = 12  # These are Newton steps on a piecewise linear function, of which two or three are usual.
_CHEAP_COPY = 2**20  # weights: 8 MB, which no user misses
_GOOD_PROGRESS = 0.1  # of the gap. A run whose primal falls by this much in every pass does not turn back.


@dataclass(frozen=True)
class Certificate:
    """The outcome of a search of all examples at `scale * iterate.averaged`."""

    primal: float  # an estimate unless `proven`
    dual: float
    proven: bool
    status: Status
    excess: float = math.inf  # the most that an output is violated beyond its example's working-set slack
    stored_gap: float = math.inf  # the relative gap of the working sets' own QP
    scale: float = 1.0
    suspect: int | None = None  # an example whose exact search missed a stored output
    # Where `primal` and `excess` rest on a search's bounds: their lower values by the outputs that it found.
    attained: tuple[float, float] | None = None

    @property
    def gap(self) -> float:
        return relative_gap(self.primal, self.dual)

    @property
    def found(self) -> "Certificate":
        """This as it would be if the search had missed nothing. Its gap is the part that more training can close."""
        if self.attained is None:
            return self
        return replace(self, primal=self.attained[0], excess=self.attained[1], proven=False, attained=None)

    def raised_to(self, primal: float, excess: float) -> "Certificate":
        """This, of the outputs found, with the values that the search's bounds give."""
        if not primal > self.primal:
            return self
        return replace(self, primal=primal, excess=excess, attained=(self.primal, self.excess))


def relative_gap(primal: float, dual: float) -> float:
    if math.isinf(primal):
        return 1.0
    return (primal - dual) / primal if primal > 0 else 0.0


def certify(steps: Steps, full: bool = True, goal: float = math.inf, pipelined: bool = False) -> Certificate:
    """Search every example at the averaged weights; by the cheap search, unless `full`.

    An exact search is compared with the stored constraints only where its gap is within `goal`, so that it may be the
    last. Weights are scaled up to meet a hard margin. `pipelined` is as in `Steps.search`.
    """
    space, w, exact = steps.iterate.space, steps.iterate.averaged, full and steps.exact
    found = steps.search(1.0, full, pipelined=pipelined and full and math.isfinite(goal) and not steps.objective.hard)
    regulariser, status = steps.iterate.regulariser(), steps.status()
    dual, current = status.dual, status.current_dual
    if exact and not steps.objective.hard and relative_gap(regulariser + found.penalty, dual) > goal:
        certificate = Certificate(regulariser + found.penalty, dual, True, status)
        return certificate.raised_to(regulariser + found.proven_penalty, math.inf)
    stored = steps.compare(1e-9 * math.sqrt(2 * regulariser))
    primal, scale = regulariser + stored.penalty, 1.0
    if steps.objective.hard:
        stored_gap = max(stored.stored_slack, abs(relative_gap(regulariser, current)))
        # The worst ratio b / <w, a> need not belong to the most violated output, so repeat until none is violated.
        for _ in range(_MAX_RESCALINGS):
            if found.penalty == 0 or math.isinf(found.feasible_scale):
                break
            scale *= found.feasible_scale * (1 + _FEASIBLE)
            found = steps.search(scale, full)
        primal, scale = (space.regulariser(scale * w), scale) if found.penalty == 0 else (math.inf, 1.0)
        bound = math.inf if found.proven_penalty else 0.0
    else:
        stored_gap = relative_gap(regulariser + stored.stored_penalty, current)
        bound = regulariser + stored.proven_penalty
    if math.isclose(primal, dual, rel_tol=1e-9, abs_tol=1e-12):  # At the optimum, either may round above.
        dual = min(primal, dual)
    suspect = stored.suspect if exact else None
    proven = exact and suspect is None
    certificate = Certificate(primal, dual, proven, status, stored.excess, stored_gap, scale, suspect)
    return certificate.raised_to(bound, stored.proven_excess) if proven else certificate


class BestWeights:
    """Keeps the weights with the lowest primal so far, since the primal need not fall in every pass.

    A copy of a large model costs as much memory as the model. So none is made until the first pass that fails to lower
    the primal by a good share of the gap; until then the newest weights are the best.
    """

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._copying = steps.iterate.space.largest_size <= _CHEAP_COPY
        self._weights: np.ndarray | None = None
        self._primal = self._previous = math.inf  # of the copy, and of the last pass

    def keep(self, weights: np.ndarray, primal: float) -> None:
        """Start with weights whose primal is known."""
        self._weights, self._primal = weights, primal

    def or_better(self, certificate: Certificate, run: "Run", last: bool) -> Certificate:
        """Take note of a full search. If the run can end with better weights from before, return to those."""
        steps, primal, epsilon = self._steps, certificate.primal, run.settings.epsilon
        self._copying |= self._previous - primal < _GOOD_PROGRESS * (primal - certificate.dual)
        self._previous = primal
        if primal < self._primal:
            if self._copying:
                self._weights = None  # so that two copies are never held
                self._weights, self._primal = steps.iterate.averaged.copy(), primal
            return certificate
        if epsilon is None:
            ending = last or relative_gap(self._primal, certificate.dual) <= run.settings.tol
        else:  # The paper's rule is about the solution of the QP, whatever its primal is.
            ending = last and not run.accepts(certificate)
        if self._weights is None or primal == self._primal or certificate.suspect is not None or not ending:
            return certificate
        steps.set_averaged(self._weights)
        self._weights, self._primal = None, math.inf
        return certify(steps)
