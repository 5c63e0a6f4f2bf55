"""The course of training, from a model's history."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .drawing.colours import AMBER, MUTED, RIGHT, RULE, WRONG
from .drawing.curves import Axis, Curves, Series

History = Sequence[Mapping[str, float]]


def objective_curves(history: History) -> Curves:
    """The primal above the dual. An infinite primal, as before a hard margin is met, is left out."""
    history = _by_round(history)
    passes, proven, primal, dual = _columns(history, "pass", "certified", "primal", "dual")
    values = np.concatenate([primal, dual])
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    if low > 0 and high > 30 * low:
        axis = Axis.logarithmic("objective", low, high, "{:,.7g}".format)
    else:
        axis = Axis.linear("objective", low, high)
    series = [
        *_by_proof("primal", passes, primal, proven),
        Series("dual", passes, dual, RIGHT),
        *_round_marks(history, axis),
    ]
    return Curves("The primal and the dual at each pass", _pass_axis(passes), axis, series)


def gap_curves(history: History, params: Mapping[str, Any]) -> Curves:
    """The relative gap and the `tol` that ends training. A gap of 0 lies on the bottom edge."""
    history = _by_round(history)
    passes, proven, gaps = _columns(history, "pass", "certified", "gap")
    tol = float(params["tol"]) if params.get("epsilon") is None else 0.0
    positive = [gap for gap in [*gaps.tolist(), tol] if 0 < gap < np.inf] or [1.0]
    has_zero = bool((gaps <= 0).any())
    low = max(min(positive), 1e-12) / (10 if has_zero else 1.2)
    axis = Axis.logarithmic("relative gap", low, max(*positive, 1.0), lambda gap: f"{100 * gap:.6g}%")
    if has_zero:
        axis = axis._replace(ticks=[(axis.low, "0"), *(tick for tick in axis.ticks if tick[0] > axis.low)])
    across = _pass_axis(passes)
    series = _by_proof("gap", passes, np.maximum(gaps, axis.low), proven)
    if axis.low <= tol <= axis.high:
        series.append(Series("tol", np.array([across.low, across.high]), np.full(2, tol), MUTED, "dashed"))
    return Curves("The gap at each pass", across, axis, series + _round_marks(history, axis))


def _by_round(history: History) -> History:
    """The passes with an empty entry between two rounds, whose problems differ.

    Round 0 only finds the first completions and bounds nothing of the model, so it is left out once another follows.
    """
    entries: list[Mapping[str, float]] = []
    for entry in [entry for entry in history if entry.get("round") != 0] or history:
        if entries and entry.get("round") != entries[-1].get("round"):
            entries.append({"pass": entry["pass"] - 0.5})
        entries.append(entry)
    return entries


def _round_marks(history: History, axis: Axis) -> list[Series]:
    if not (starts := [entry["pass"] for entry in history if "dual" not in entry]):
        return []
    return [Series("new round", np.repeat(starts, 3), np.tile([axis.low, axis.high, np.nan], len(starts)), RULE)]


def _columns(history: History, *names: str) -> list[np.ndarray]:
    return [np.array([entry.get(name, np.nan) for entry in history], float) for name in names]


def _pass_axis(passes: np.ndarray) -> Axis:
    return Axis.linear("pass", 0, float(passes[np.isfinite(passes)].max(initial=1)), whole=True)


def _by_proof(name: str, passes: np.ndarray, values: np.ndarray, proven: np.ndarray) -> list[Series]:
    """A line through the estimates, and a dot for each value that an exact search proved."""
    exact, finite = proven > 0, np.isfinite(values)
    drawn = (~exact & finite) | np.isnan(proven)  # The line breaks between rounds.
    series = [
        Series(f"estimated {name}", passes[drawn], values[drawn], AMBER),
        Series(f"proven {name}", passes[exact & finite], values[exact & finite], WRONG, "dots"),
    ]
    return [each for each in series if np.isfinite(each.y).any()]
