"""Withdrawing a certificate that the kernel's values do not support."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from structmargin.engine.dual.iterate import ObjectiveOverflow
from structmargin.errors import InputError

from ..scoring.space import Space
from ..scoring.validity import kernel_fault

if TYPE_CHECKING:
    from .solve import Solution

_LEAST_SHARE = 1e-6  # errors below this share of the objective count as rounding, whatever `tol` is
_MOST_SHARE = 0.01


def review_kernel(space: Space, solution: "Solution", tol: float) -> None:
    """Where no bound holds, keep the model but replace the bounds by NaN, and the warnings by one that says why."""
    if space.kernel_block is None:
        return
    results, scorer = solution.results, solution.weights.blocks[space.kernel_block]
    allowed = min(max(tol, _LEAST_SHARE), _MOST_SHARE) * abs(results["dual"])
    if results["interrupted"] and not allowed:  # stopped within the first pass, where the only bound is 0
        return
    if fault := kernel_fault(scorer.kernel, space.expansion.points, scorer.support, scorer.coefficients, allowed):
        results.update(primal=math.nan, dual=math.nan, gap=math.nan, converged=False)
        results["history"] = [{**entry, "certified": False} for entry in results["history"]]
        solution.warnings = [f"No bound on the optimum holds for this model, so no gap is claimed. {fault}"]


@contextmanager
def explaining_overflow(space: Space) -> Iterator[None]:
    """An indefinite kernel can make the dual unbounded. Name that cause, where it is why the objective overflowed."""
    try:
        yield
    except ObjectiveOverflow:
        if space.kernel_block is not None:
            kernel, points = space.expansion.kernel, space.expansion.points
            if fault := kernel_fault(kernel, points, np.zeros(0, np.int64), np.zeros((0, 1)), math.inf):
                raise InputError(f"training diverged. {fault}") from None
        raise
