"""Algorithm 1 of the paper."""

import numpy as np

from .certificate import BestWeights, Certificate, certify
from .learner import Learner
from .run import QP_SOLVED, Run

# Re-optimising the whole dual after every addition takes time quadratic in their number. So beyond this many
# constraints an addition re-optimises its own example's variables, as the paper allows, and the whole dual follows each
# time that the working sets have grown by a share of 1 / _ALWAYS, and at the end of the pass.
_ALWAYS = 32
# With a kernel, solving the QP is what costs. After a pass that added constraints, which another pass must follow
# anyway, it is solved only to this share of the gap that the pass met.
_GAP_SHARE = 0.003


def cutting_plane(learner: Learner, run: Run) -> Certificate:
    """Without a given ε, start from a coarse one and lower it until the gap is within `tol`."""
    epsilon = run.settings.epsilon or 0.5  # half of the smallest loss of most tasks
    # The QP gets a quarter of the gap that is allowed, which leaves the rest for the constraints not yet stored.
    qp_gap = QP_SOLVED / 4 if run.settings.epsilon else max(run.settings.tol / 4, 1e-12)
    best = BestWeights(learner)
    while True:
        while not run.must_stop:  # repeat ...
            if not _one_pass(learner, epsilon, qp_gap, run):  # ... until no working set has changed
                break
        last = run.must_stop
        certificate = best.or_better(certify(learner), run, last)
        run.record(certificate.primal, certificate.status, certificate.proven)
        if last or run.is_over(certificate):
            return certificate
        if run.settings.epsilon is None:
            epsilon /= 4


def _one_pass(learner: Learner, epsilon: float, qp_gap: float, run: Run) -> bool:
    """Returns whether any constraint was added."""
    dual, objective = learner.dual, learner.objective
    at_start = solved_at = dual.n_added
    gaps = 0.0
    for i in np.arange(dual.n_examples).reshape(-1, 1):  # for i = 1, ..., n
        # The QP's own solution is more accurate than the sum Σ β a, so it serves until a constraint is added.
        # Both vectors have room for the weights that `offer` may add to a growing space.
        w = learner.iterate.roomy_average if dual.n_added == at_start else learner.iterate.arrays.w
        found = learner.oracle.search(i, w, run.settings.certify)  # ŷ = argmax H(y)
        if len(found.loss) > 1:
            found = found.only(int(objective.violation(found.loss, dual.margins(w, found)).argmax()))
        before = dual.n_added
        dual.offer(i, found)
        dual.visit(i, found, epsilon=epsilon, accuracy=1.0, w=w)  # if H(ŷ) > ξᵢ + ε: Sᵢ ← Sᵢ ∪ {ŷ}
        gaps += dual.total_gap(i)
        if dual.n_added > before:  # α ← optimise the dual over S
            learner.solve_example(i)
            if dual.n_added - solved_at > dual.n_added // _ALWAYS:
                learner.improve_qp(qp_gap)
                solved_at = dual.n_added
        if run.out_of_time:
            break
    if learner.space.kernel_block is not None and dual.n_added > at_start:
        qp_gap = max(qp_gap, _GAP_SHARE * gaps / max(dual.value() + gaps, 1e-300))
    learner.solve_qp(qp_gap)
    status = learner.status()
    run.record(status.dual + gaps, status)
    return dual.n_added > at_start
