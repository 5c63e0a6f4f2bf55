"""The searches for sequences of which some labels are unknown."""

import numpy as np

from structmargin.engine.objective import Objective

from .chain import Costs, Lattice, Sweep
from .most_violated import MostViolated
from .ranking import max_marginals


def completions(lattice: Lattice, barriers: np.ndarray) -> np.ndarray:
    """The best taggings, where `barriers` are added to the [token, label] scores."""
    sweep = Sweep(Lattice(lattice.starts, lattice.unary + barriers, lattice.pairs))
    sweep.decode()
    return sweep.paths


def most_violated_zero_one(
    lattice: Lattice, truth: np.ndarray, wrong: np.ndarray, objective: Objective
) -> MostViolated:
    """A tagging has loss 1 if it has any [token, label] that is marked in `wrong`, and otherwise 0.

    So the most violated is the best tagging of all, or the best through the wrong label with the highest max-marginal.
    """
    starts, n, k = lattice.starts, len(lattice), lattice.n_labels
    owners, free = np.repeat(np.arange(n), np.diff(starts)), Costs.free(k, truth)
    best = Sweep(lattice)
    _, gain = best.decode_against(truth, free, np.zeros(n), np.arange(n), False)
    loss = np.minimum(np.bincount(owners, wrong[np.arange(len(truth)), best.paths], n), 1.0)
    violation = np.where(np.isfinite(gain), objective.violation(loss, -np.nan_to_num(gain)), -np.inf)

    marginals = np.where(wrong, max_marginals(best), -np.inf)
    labels, scores = marginals.argmax(axis=1), marginals.max(axis=1)
    tokens = np.lexsort((-scores, owners))[starts[:-1][np.diff(starts) > 0]]
    tokens = tokens[np.isfinite(scores[tokens])]
    pinned = Sweep(Lattice(starts, lattice.unary.copy(), lattice.pairs))
    pinned.lattice.unary[tokens] = np.where(np.arange(k) == labels[tokens, None], lattice.unary[tokens], -np.inf)
    pinned.decode()
    rival = np.full(n, -np.inf)
    rival[owners[tokens]] = (
        1 + (_scores(lattice, pinned.paths, owners) - _scores(lattice, truth, owners))[owners[tokens]]
    )
    is_worse = rival > violation
    paths = np.where(is_worse[owners], pinned.paths, best.paths)
    return MostViolated(paths, np.where(is_worse, 1.0, loss), np.maximum(rival, violation))


def _scores(lattice: Lattice, paths: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The score of each sequence's path."""
    inner = np.flatnonzero(owners[1:] == owners[:-1]) + 1
    scores = lattice.unary[np.arange(len(paths)), paths]
    scores[inner] += lattice.pairs[lattice.into(inner), paths[inner - 1], paths[inner]]
    return np.bincount(owners, scores, len(lattice))
