"""Fit one problem, and hold its certificate against the independent QP."""

import time
import warnings
from dataclasses import dataclass, field

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from tests.sweep.reference import Reference

ROUNDING = 1e-7  # the relative error allowed in `primal_` and `dual_`
TRUSTED_GAP = 1e-5  # the widest relative interval that the QP may leave, unless the certificate contains all of it
MOST_ROUNDING = 1e-4  # the relative error allowed where a Gram matrix has lost digits


@dataclass
class Result:
    faults: list = field(default_factory=list)
    gap: float = np.nan
    passes: int = 0
    seconds: float = 0.0
    compared: bool = False


def reference_of(case):
    model = case.model
    form = {"C": model.C, "rescaling": model.rescaling, "penalty": model.penalty}
    return Reference(sample_weight=case.sample_weight, **form, **case.outputs())


def certificate_faults(case):
    model, reference = case.model, reference_of(case)
    bounds = reference.bounds()
    # Rounding in a Gram matrix changes ‖w‖² = βᵀKβ, and so the problem itself, by up to the second term.
    allowed = ROUNDING * bounds.upper + np.finfo(float).eps * case.largest_kernel_value * bounds.mass**2
    allowed = min(allowed, MOST_ROUNDING * bounds.upper)
    both = f"[{model.dual_:.9g}, {model.primal_:.9g}], and the QP proves [{bounds.lower:.9g}, {bounds.upper:.9g}]"
    if not (model.dual_ <= bounds.upper + allowed and bounds.lower - allowed <= model.primal_):
        yield f"false bound: claims {both}"
    elif not bounds.gap <= TRUSTED_GAP and not model.dual_ <= bounds.lower <= bounds.upper <= model.primal_:
        yield f"untrusted QP: claims {both}"
    if case.weights:
        held = reference.primal(case.weights())
        if not abs(held - model.primal_) <= TRUSTED_GAP * model.primal_:
            yield f"wrong primal: claims {model.primal_:.9g}, and the weights give {held:.9g}"


def check(case):
    model, start = case.model, time.process_time()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(case.X, case.y, case.sample_weight)
    result = Result([], model.gap_, model.n_iter_, time.process_time() - start, case.outputs is not None)
    if not (model.converged_ and model.primal_ - model.dual_ <= model.tol * model.primal_ * (1 + ROUNDING)):
        result.faults.append("not converged")
    if not model.dual_ <= model.primal_ * (1 + TRUSTED_GAP):
        result.faults.append(f"crossed bounds: [{model.dual_:.9g}, {model.primal_:.9g}]")
    if result.compared:
        result.faults += certificate_faults(case)
    return result
