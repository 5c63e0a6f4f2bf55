"""Finds violated outputs with whichever methods a user's structure has."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from structmargin.engine.objective import Objective
from structmargin.engine.problem import PLAIN, Candidates
from structmargin.errors import InputError
from structmargin.ragged import offsets_of

from . import structure as user
from .structure import Entries, Features, Vector

_HULL_STEPS = 8  # calls of loss_augmented_argmax in one approximate search


class Listing(NamedTuple):
    """The loss and the δΨ of every output of one example."""

    losses: np.ndarray
    differences: sparse.csr_array


class Example(NamedTuple):
    """`known` is what the searches need whatever the weights are, or None where it is computed each time."""

    number: int
    x: Any
    y_true: Any
    known: Any


def check_searches(structure: Any, objective: Objective, certify: bool) -> None:
    """Refuse an objective that the structure's methods cannot serve."""
    if user.has(structure, "outputs") or user.has(structure, "most_violated"):
        return
    if not user.has(structure, "loss_augmented_argmax"):
        method = (
            "loss_augmented_argmax(x, y_true, w)" if objective.additive else "most_violated(x, y_true, w, objective)"
        )
        raise InputError(f"the structure needs {method}, or outputs(x)")
    if certify and not objective.additive:
        raise InputError(
            f"rescaling={objective.rescaling!r} with penalty={objective.penalty!r} cannot be served exactly by "
            "loss_augmented_argmax. Add most_violated(x, y_true, w, objective), or outputs(x), to the structure; "
            "or pass certify=False for an approximate search that claims no gap."
        )


def groundwork(features: Features, x: Any, y_true: Any) -> Any:
    """An example's `known`: its listing where the structure has `outputs`, else the truth's Ψ."""
    structure, truth = features.structure, features.kept(x, y_true, y_true)
    if not user.has(structure, "outputs"):
        return truth
    listed = user.outputs(structure.outputs, x)
    start, indices, values = _stack([_difference(truth, features(x, y, y_true)) for y in listed])
    user.check_finite(values)
    losses = np.array([user.loss(structure, y_true, y) for y in listed])
    return Listing(losses, sparse.csr_array((values, indices, start), shape=(len(listed), features.size)))


def search(features: Features, examples: Sequence[Example], w: np.ndarray, objective: Objective) -> Candidates:
    """The most violated output of each example."""
    structure, w = features.structure, user.read_only(w)
    listed = user.has(structure, "outputs")
    decoded = objective.additive and user.has(structure, "loss_augmented_argmax")
    served = user.has(structure, "most_violated")
    found: list[tuple[int, float, Entries]] = []
    for number, x, y_true, known in examples:
        try:
            if known is None:
                known = groundwork(features, x, y_true)
            if listed:
                found.append((number, *_most_violated_listed(known, w, objective)))
            elif decoded or served:
                if decoded:
                    y = structure.loss_augmented_argmax(x, y_true, w)
                else:
                    y = structure.most_violated(x, y_true, w, objective)
                if y is not y_true:
                    difference = _difference(known, features(x, y, y_true))
                    found.append((number, user.loss(structure, y_true, y), difference))
            else:
                found.append((number, *_walk_hull(features, Example(number, x, y_true, known), w, objective)))
        except Exception as error:
            user.blame(error, number)
    return _candidates(found)


def _most_violated_listed(listing: Listing, w: np.ndarray, objective: Objective) -> tuple[float, Entries]:
    losses, rows = listing
    worst = objective.violation(losses, rows @ w).argmax()
    own = slice(rows.indptr[worst], rows.indptr[worst + 1])
    return losses[worst], (rows.indices[own], rows.data[own])


def _walk_hull(features: Features, example: Example, w: np.ndarray, objective: Objective) -> tuple[float, Entries]:
    """A well-violated output, from `loss_augmented_argmax` alone.

    With the weights w / λ that method maximises λ·loss − margin, which finds a corner of the outputs' convex hull in
    the plane of loss and margin. The violation's gradient there says whether a larger or a smaller λ is better. Outputs
    inside the hull are never seen, so this can miss the maximum.
    """
    structure, (_, x, y_true, truth) = features.structure, example
    seen: dict[tuple[float, float], Entries] = {}
    sides: dict[bool, tuple[float, float]] = {}  # the nearest corners that ask for more loss, and for less
    price = 1.0
    for _ in range(_HULL_STEPS):
        y = structure.loss_augmented_argmax(x, y_true, user.read_only(w / price))
        difference = _difference(truth, features(x, y, y_true))
        loss, margin = corner = user.loss(structure, y_true, y), user.score(difference, w)
        if corner in seen:
            break
        seen[corner] = difference
        p, q = objective.powers
        wanted = (q * loss ** (q - p) - p * margin) / loss if loss else 1e4 * price
        sides[wanted > price] = corner
        if len(sides) == 2:
            run, rise = np.subtract(sides[False], sides[True])
            price = rise / run if run > 0 else 0.0
        else:
            price = max(wanted, price / 100)
        if not 1e-100 < price < math.inf:
            break
    best = max(seen, key=lambda corner: objective.violation(*corner))
    return best[0], seen[best]


def entries(psi: Vector) -> Entries:
    if isinstance(psi, tuple):
        return psi
    indices = (psi != 0).nonzero()[0]
    return indices, psi[indices]


def _difference(truth: Any, wrong: Any) -> Entries:
    """δΨ, without the features that cancel."""
    if type(truth) is type(wrong) is np.ndarray:
        return entries(truth - wrong)
    truth, wrong = entries(truth), entries(wrong)
    indices, places = np.unique(np.concatenate([truth[0], wrong[0]]), return_inverse=True)
    kept, values = entries(np.bincount(places, np.concatenate([truth[1], -wrong[1]])).astype(np.float64))
    return indices[kept], values


def _stack(rows: Sequence[Entries]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's start, and all indices and values."""
    indices, values = zip(*rows, strict=True)
    return offsets_of(indices), np.concatenate(indices), np.concatenate(values)


def _candidates(found: list[tuple[int, float, Entries]]) -> Candidates:
    if not found:
        return Candidates.none()
    numbers, losses, differences = zip(*found, strict=True)
    start, indices, values = _stack(differences)
    if not np.isfinite(values).all():
        for number, _, (_, own) in found:
            with user.blaming(number):
                user.check_finite(own)
    cells = np.zeros((len(values), 3), np.int32)
    cells[:, 0], cells[:, 2] = PLAIN, indices
    return Candidates(np.array(numbers, np.int64), np.array(losses), start, cells, values)
