"""Finds violated outputs with whichever methods a user's structure has."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from structmargin.engine.objective import Objective
from structmargin.engine.problem import PLAIN, Bounds, Candidates
from structmargin.errors import InputError
from structmargin.ragged import offsets_of

from . import structure as user
from .structure import Entries, Features, UserStructure, Vector

_HULL_STEPS = 8  # the most calls of loss_augmented_argmax in one approximate search; each runs the user's decoder


class Listing(NamedTuple):
    """The loss and the δΨ of every output of one example."""

    losses: np.ndarray
    differences: sparse.csr_array


class Example(NamedTuple):
    """A training example. `precomputed` is the result of `precompute`, or None if there was no memory to keep it."""

    number: int
    x: object
    y_true: object  # as it was observed
    truth: object  # the same, or its completion
    precomputed: Listing | Vector | None


def check_searches(structure: UserStructure, objective: Objective, certify: bool) -> None:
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


def precompute(features: Features, x: object, y_true: object, full: object) -> Listing | Vector:
    """What a search needs that does not depend on the weights: a `Listing` with `outputs`, else the truth's Ψ."""
    structure, truth = features.structure, features.kept(x, full, y_true)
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
    use_loss_augmented = objective.additive and user.has(structure, "loss_augmented_argmax")
    use_most_violated = user.has(structure, "most_violated")
    found: list[tuple[int, float, Entries]] = []
    bounds: dict[int, float] = {}
    for number, x, y_true, truth, precomputed in examples:
        try:
            if precomputed is None:
                precomputed = precompute(features, x, y_true, truth)
            if isinstance(precomputed, Listing):
                found.append((number, *_most_violated_listed(precomputed, w, objective)))
            elif use_loss_augmented or use_most_violated:
                if use_loss_augmented:
                    y, bound = user.unwrapped(structure.loss_augmented_argmax(x, y_true, w))
                else:
                    y, bound = user.unwrapped(user.most_violated(structure, x, y_true, w, objective, truth))
                if bound is not None:
                    bounds[number] = bound - user.score(precomputed, w) if use_loss_augmented else bound
                if y is not truth:
                    difference = _difference(precomputed, features(x, y, y_true))
                    found.append((number, user.loss(structure, y_true, y), difference))
            else:
                found.append((number, *_search_hull(features, x, y_true, precomputed, w, objective)))
        except Exception as error:
            user.blame(error, number)
    if not bounds:
        return _candidates(found)
    return _candidates(found)._replace(bounds=Bounds(np.array(list(bounds)), np.array(list(bounds.values()))))


def _most_violated_listed(listing: Listing, w: np.ndarray, objective: Objective) -> tuple[float, Entries]:
    losses, rows = listing
    worst = objective.violation(losses, rows @ w).argmax()
    own = slice(rows.indptr[worst], rows.indptr[worst + 1])
    return losses[worst], (rows.indices[own], rows.data[own])


def _search_hull(
    features: Features, x: object, y_true: object, truth: Vector, w: np.ndarray, objective: Objective
) -> tuple[float, Entries]:
    """An approximate search for the most violated output, with `loss_augmented_argmax` alone. `truth` is the true Ψ.

    Given the weights w / λ, that method maximises λ·loss − margin, which finds a corner of the outputs' convex hull in
    the plane of loss and margin. The violation's gradient there says whether a larger or a smaller λ is better. Once
    corners on both sides are known, λ is the slope between them. Outputs inside the hull are never seen.
    """
    structure = features.structure
    seen: dict[tuple[float, float], Entries] = {}
    sides: dict[bool, tuple[float, float]] = {}  # the latest corners that call for a larger λ, and for a smaller
    multiplier = 1.0
    for _ in range(_HULL_STEPS):
        y, _ = user.unwrapped(structure.loss_augmented_argmax(x, y_true, user.read_only(w / multiplier)))
        difference = _difference(truth, features(x, y, y_true))
        loss, margin = corner = user.loss(structure, y_true, y), user.score(difference, w)
        if corner in seen:
            break
        seen[corner] = difference
        p, q = objective.powers
        slope = (q * loss ** (q - p) - p * margin) / loss if loss else 1e4 * multiplier
        sides[slope > multiplier] = corner
        if len(sides) == 2:
            run, rise = np.subtract(sides[False], sides[True])
            multiplier = rise / run if run > 0 else 0.0
        else:
            multiplier = max(slope, multiplier / 100)
        if not 1e-100 < multiplier < math.inf:
            break
    best = max(seen, key=lambda corner: objective.violation(*corner))
    return best[0], seen[best]


def entries(psi: Vector) -> Entries:
    if isinstance(psi, tuple):
        return psi
    indices = (psi != 0).nonzero()[0]
    return indices, psi[indices]


def _difference(truth: Vector, wrong: Vector) -> Entries:
    """δΨ, without the features that cancel."""
    if isinstance(truth, np.ndarray) and isinstance(wrong, np.ndarray):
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
