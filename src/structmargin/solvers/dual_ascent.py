"""The default solver: block-coordinate ascent on the dual, an example at a time."""

import math

from .certificate import Certificate, certify
from .run import QP_SOLVED, Run
from .steps import Steps


def dual_ascent(steps: Steps, run: Run) -> Certificate:
    """Search for constraints and work on the stored ones in turn, until a full search proves the goal.

    While w still moves fast, each search uses the newest weights. Later passes search at the averaged weights, which
    finds constraints that are as good, and measures the gap on the way.
    """
    tol, epsilon = run.settings.tol, run.settings.epsilon
    moving = steps.status().n_constraints == 0
    while moving and not run.must_stop:
        gaps = steps.explore()
        status = steps.status()
        run.record(max(status.current + gaps + steps.iterate.strain(), status.dual), status)
        moving = gaps > status.dual and run.n_iter < 4
    near, worth_proving = False, tol
    while True:
        last = run.must_stop
        if near and epsilon is not None and not last:
            steps.settle(QP_SOLVED / 4)
        full = near or last or not steps.has_shortcut
        certificate = certify(steps, full, math.inf if last or epsilon else tol, eager=_expected_gap(run) > tol)
        run.record(certificate.primal, certificate.status, certificate.proven)
        if last or (full and run.accepts(certificate)):
            return certificate
        if full:  # what only the full search finds must be met before the cheap one has closed all that it can see
            worth_proving = max(tol, certificate.gap / 4)
        near = certificate.gap <= worth_proving if epsilon is None else certificate.excess <= epsilon
        if full or not near:
            steps.iterate.n_passes = run.n_iter
            steps.absorb()


def _expected_gap(run: Run) -> float:
    """The next gap, if it falls as it last did. What the last search finds need not be absorbed."""
    gaps = [entry["gap"] for entry in run.history[-2:]]
    return gaps[1] ** 2 / gaps[0] if len(gaps) == 2 and gaps[0] > 0 else 1.0
