"""The warnings about a run that did not meet its stopping rule, with advice that fits that run."""

import math

import numpy as np

from ..scoring.space import Space
from .certificate import Certificate
from .effort import passes_left
from .run import Run

_ROUNDING_GAP = 1e-9  # A smaller relative gap is mostly rounding error.
_FIRST_PASSES = 8  # Fewer passes do not show at what rate the gap falls.
_SLOW = 300  # A run that needs more passes than this in all is slow.
_LARGE_FEATURE = 30.0  # Standardised features seldom reach this.
_UNEVEN_FEATURES = 100.0  # the ratio of the widest column's standard deviation to the narrowest one's


def warnings_for(certificate: Certificate, run: Run, space: Space) -> list[str]:
    found = []
    if certificate.suspect is not None:
        found.append(
            f"The search for sample {certificate.suspect} returned an output that is less violated than one that it "
            "returned before, so it is not exact and no gap is claimed. Try check_structure, or set exact = False."
        )
    if run.is_exhausted(certificate):
        found.append(_exhausted(certificate))
    elif not run.accepts(certificate):
        found.append(_stopped_short(certificate, run, space))
    return found


def _exhausted(certificate: Certificate) -> str:
    start = "Training stopped because the search finds nothing more."
    if math.isinf(certificate.primal):
        return f"{start} The weights separate every output that it found, but its bounds do not prove that of all."
    return (
        f"{start} The gap is {certificate.gap:.3g}, of which {certificate.gap - certificate.found.gap:.3g} is the "
        "search's: it lies between the outputs that it found and its bounds on the best ones. The certificate holds, "
        "and more passes would not close it."
    )


def _stopped_short(certificate: Certificate, run: Run, space: Space) -> str:
    settings = run.settings
    limit, value = ("max_time", settings.max_time) if run.out_of_time else ("max_iter", settings.max_iter)
    if math.isinf(certificate.found.primal):
        bound = 1 / math.sqrt(2 * certificate.dual) if certificate.dual > 0 else math.inf
        advice = "Use a finite C." if run.unbounded else f"Use a finite C, or raise {limit}={value}."
        proof = f"It proved that no margin above {bound:.3g} exists."
        return f"Training found no weights that separate the examples. {proof} {advice}"
    if settings.epsilon is None:
        state = f"a gap of {certificate.gap:.3g}, above tol={settings.tol}"
        advice = _for_gap(certificate.gap, run, limit, space)
        if (share := certificate.gap - certificate.found.gap) > settings.tol:
            advice = f"Of that, {share:.3g} is the search's, whose bounds are loose. Raise {limit} to close the rest."
    elif certificate.excess > settings.epsilon:
        state = f"a violation of {certificate.excess:.3g}, above epsilon={settings.epsilon}"
        advice = f"Raise {limit} or epsilon."
    else:
        state, advice = "the working sets' QP not yet solved", f"Raise {limit}."
    return f"Training stopped at {limit}={value} with {state}. {advice}"


def _for_gap(gap: float, run: Run, limit: str, space: Space) -> str:
    if gap < _ROUNDING_GAP:
        return "That is as close as rounding allows, so raise tol."
    if run.n_iter < _FIRST_PASSES:
        return f"Raise {limit}: the run had only begun."
    left = passes_left([entry["gap"] for entry in run.history], max(run.settings.tol, _ROUNDING_GAP))
    if left <= 100 * run.n_iter:
        passes = max(math.ceil(left), 1)
        seconds = f", or {passes * run.history[-1]['seconds'] / run.n_iter:.2g} s" if limit == "max_time" else ""
        advice = f"Raise {limit}: at its recent rate the gap needs about {passes:,} more passes{seconds}."
    elif run.n_iter < _SLOW:
        advice = f"Raise {limit}, though the gap has hardly fallen of late."
    else:
        advice = "The gap has all but stopped falling, so more passes would do little."
    if run.settings.solver == "cutting_plane":
        return f"{advice} The solver 'dual_ascent' is faster."
    if run.n_iter + left <= _SLOW:
        return advice
    if fault := _scaling_fault(space):
        return f"{advice} Standardise the features: {fault}, which slows training."
    return f"{advice} A smaller C or a larger tol takes fewer passes."


def _scaling_fault(space: Space) -> str | None:
    """What is badly scaled in the rows of the linear blocks, if anything."""
    for block in space.blocks:
        if block.kernel or not len(block.rows):
            continue
        values = block.rows if isinstance(block.rows, np.ndarray) else block.rows.values
        if (largest := max(values.max(initial=0), -values.min(initial=0))) > _LARGE_FEATURE:
            return f"they reach {largest:,.0f}"
        if values.ndim == 2 and len(deviations := values.std(axis=0)[np.ptp(values, axis=0) > 0]):
            ratio = deviations.max() / deviations.min()
            if ratio > _UNEVEN_FEATURES:
                return f"their spreads differ by a factor of {ratio:,.0f}"
    return None
