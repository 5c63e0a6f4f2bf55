"""Crammer and Singer's multiclass SVM, against LinearSVC.

We stop at a certified gap of 1%. The peer gets the loosest tolerance that happens to end within 1% of the optimum.
"""

import warnings
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

import structmargin
from benchmarks.datasets.multiclass import LOADERS

from .measure import Outcome, Work, timed
from .rows import Contender, Race

C, WITHIN = 1.0, 0.01
OUR_TOLERANCES = (0.5, 0.2, 0.05, 0.01)
PEER_TOLERANCES = (3.0, 1.0, 0.5, 0.3, 0.2, 0.1, 0.03, 0.01, 0.003)


def load(work: Work, name: str) -> tuple:
    """(X, y, X_test, y_test), with labels from 0. Dense rows end with a constant, so no tool needs an intercept."""

    def read() -> tuple:
        X, y, X_test, y_test = LOADERS[name](work.data)
        if isinstance(X, np.ndarray):
            X, X_test = (np.column_stack([rows, np.ones(len(rows))]) for rows in (X, X_test))
        classes, step = np.unique(y), 10 if work.quick else 1
        return X[::step].copy(), np.searchsorted(classes, y[::step]), X_test, np.searchsorted(classes, y_test)

    return work.cached(name, read)


def optimum(work: Work, name: str) -> float:
    """A lower bound on the optimum, within 0.05% of it."""
    model = structmargin.MulticlassSVM(C=C, fit_intercept=False, tol=5e-4)
    return work.cached(f"{name}-optimum", lambda: model.fit(*load(work, name)[:2]).dual_)


def judged(work: Work, name: str, outcome: Outcome, coef: np.ndarray) -> Outcome:
    """Add the objective of weights, recomputed here for both tools alike, and their test accuracy."""
    X, y, X_test, y_test = load(work, name)
    scores, own = X @ coef.T, (np.arange(len(y)), y)
    violations = scores + 1 - scores[own][:, None]
    violations[own] = 0
    outcome.excess = float(((coef**2).sum() / 2 + C * violations.max(axis=1).sum()) / optimum(work, name) - 1)
    outcome.score = float(100 * np.mean((X_test @ coef.T).argmax(axis=1) == y_test))
    outcome.note += f", {outcome.excess:.2%} above the optimum, accuracy {outcome.score:.1f}"
    return outcome


def ladder(fit: Callable[[float], Outcome], tolerances: Iterable[float], within: float = WITHIN) -> list[dict]:
    """A fit for each tolerance, up to the first that is near enough to the optimum."""
    curve = []
    for tol in tolerances:
        outcome = fit(tol)
        curve.append({"tol": tol, "seconds": outcome.cpu, "excess": outcome.excess, "score": outcome.score})
        if outcome.excess <= within:
            break
    return curve


def accepted(outcome: Outcome, curve: list[dict]) -> Outcome:
    if outcome.excess > WITHIN:
        raise RuntimeError(f"not within {WITHIN:.0%}: {outcome.note}")
    outcome.curve = curve
    return outcome


def _fit(work: Work, name: str, ours: bool, tol: float) -> Outcome:
    from sklearn.svm import LinearSVC

    X, y, *_ = load(work, name)
    make = structmargin.MulticlassSVM if ours else partial(LinearSVC, multi_class="crammer_singer", random_state=0)
    model = make(C=C, fit_intercept=False, tol=tol)
    warnings.simplefilter("ignore")
    make(C=C, fit_intercept=False, tol=0.5).fit(X[:3], [0, 1, 2])  # loads the compiled code
    with timed() as outcome:
        model.fit(X, y)
    outcome.note = f"tol={tol}"
    return judged(work, name, outcome, model.coef_)


def curve(work: Work, name: str, ours: bool) -> list[dict]:
    fit = partial(_fit, work, name, ours)
    make = partial(ladder, fit, OUR_TOLERANCES, 0.0) if ours else partial(ladder, fit, PEER_TOLERANCES)
    return work.cached(f"{name}-curve-{'ours' if ours else 'peer'}", make, ours)


def train(work: Work, name: str, ours: bool) -> Outcome:
    points = curve(work, name, ours)
    return accepted(_fit(work, name, ours, WITHIN if ours else points[-1]["tol"]), points)


def _race(name: str) -> Race:
    contenders = (
        Contender(tool, partial(train, name=name, ours=ours), prepare=partial(curve, name=name, ours=ours))
        for tool, ours in (("structmargin", True), ("LinearSVC", False))
    )
    return Race(name, f"`{name}` to within 1% of the optimum", *contenders)


ROWS = [_race(name) for name in ("sector", "20newsgroups", "letter")]
