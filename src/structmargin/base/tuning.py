"""Choosing C on held-out examples, along a path on which each fit starts from the one before."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from structmargin.errors import InputError

_MAX_EXTENSIONS = 3


class Step(NamedTuple):
    C: float
    score: float  # the mean of `scores`
    scores: list[float]  # one for each fold


class Choice(NamedTuple):
    C: float
    score: float
    path: list[Step]  # by rising C
    direction: int  # -1 or 1 where the score still improves at that end of the path, else 0


def grid_around(C: float) -> list[float]:
    """Seven rising values, about half a decade apart."""
    return [_rounded(C * factor) for factor in (0.03, 0.1, 0.3, 1, 3, 10, 30)]


def search(
    grid: Sequence[float], judge: Callable[[Sequence[float]], list[list[float]]], higher_is_better: bool, extend: bool
) -> Choice:
    """The C with the best mean score. `judge` takes rising values of C, and gives their scores in each fold.

    With `extend`, the grid grows a decade at a time while the score still improves at one of its ends.
    """
    path: list[Step] = []
    for _ in range(1 + _MAX_EXTENSIONS * extend):
        by_C = zip(grid, zip(*judge(grid), strict=True), strict=True)
        path = sorted([*path, *(Step(C, float(np.mean(scores)), list(scores)) for C, scores in by_C)])
        choice = _choose(path, higher_is_better)
        if not choice.direction:
            break
        end = path[:2] if choice.direction < 0 else path[-2:]
        grid = [_rounded(step.C * 10.0**choice.direction) for step in end]
    return choice


def _choose(path: list[Step], higher_is_better: bool) -> Choice:
    """A tie goes to the smaller C, which is the simpler model."""
    merits = np.round([step.score if higher_is_better else -step.score for step in path], 12)
    best = int(merits.argmax())
    alone = len(path) > 1 and np.count_nonzero(merits == merits[best]) == 1
    direction = {0: -1, len(path) - 1: 1}.get(best, 0) if alone else 0
    return Choice(path[best].C, path[best].score, path, direction)


def split(
    n: int,
    cv: int | None,
    share: float,
    seed: int | None,
    groups: Iterable[Hashable] | None = None,
    strata: Iterable[Hashable] | None = None,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """(kept, held out) numbers of n examples: `cv` folds, or else one split that holds out `share`.

    Examples with equal `groups` stay together. Without groups, those with equal `strata` (classes) are spread evenly
    over the parts, and a class's only example is never held out, unless too few others are left.
    """
    unit = np.arange(n) if groups is None else _number(groups)
    n_units, needed = int(unit.max()) + 1, cv or 2
    if n_units < needed:
        what = "examples" if groups is None else "groups of related examples"
        raise InputError(f"holding data out needs at least {needed} {what}, and there are {n_units}")
    order = np.random.default_rng(seed).permutation(n_units)
    if groups is None and strata is not None:
        classes = _number(strata)
        order = order[np.argsort(classes[order], kind="stable")]
        repeated = order[np.bincount(classes)[classes[order]] > 1]
        order = repeated if len(repeated) >= needed else order
    rank, size = np.arange(len(order)), len(order)
    if cv:
        parts = [order[fold::cv] for fold in range(cv)]
    else:
        n_held = min(max(round(share * size), 1), size - 1)
        parts = [order[(rank + 1) * n_held // size > rank * n_held // size]]
    masks = (np.isin(unit, part) for part in parts)
    return [(np.flatnonzero(~held), np.flatnonzero(held)) for held in masks]


def _number(keys: Iterable[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _rounded(C: float) -> float:
    return float(f"{C:.2g}")
