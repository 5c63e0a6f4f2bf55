"""The most violated taggings among those that are wrong at just one token."""

from typing import NamedTuple

import numpy as np

from structmargin.engine.objective import Objective

from .chain import Costs, Lattice

_PER_TOKEN, _PER_SEQUENCE = 3, 64  # at most. A solver's work on an example grows with the square of its constraints.


class SingleErrors(NamedTuple):
    """Sorted by sequence. `token` counts through the lattice."""

    sequence: np.ndarray
    token: np.ndarray
    label: np.ndarray
    loss: np.ndarray


def single_errors(lattice: Lattice, truth: np.ndarray, costs: Costs | None, objective: Objective) -> SingleErrors:
    """Only violated taggings are listed. Without `costs`, each has a loss of 1."""
    (n, k), tokens = lattice.unary.shape, np.arange(len(truth))
    owners = np.repeat(np.arange(len(lattice)), np.diff(lattice.starts))
    scores, later = lattice.unary.copy(), np.flatnonzero(owners[1:] == owners[:-1]) + 1
    tables = later if len(lattice.pairs) > 1 else np.zeros_like(later)
    scores[later] += lattice.pairs[tables, truth[later - 1], :k]
    scores[later - 1] += lattice.pairs[tables, :, truth[later]]
    losses = np.ones((n, k)) if costs is None else costs.matrix[costs.rows]
    is_allowed = np.isfinite(scores)
    is_allowed[tokens, truth] = False
    with np.errstate(invalid="ignore"):
        violations = np.where(is_allowed, objective.violation(losses, scores[tokens, truth][:, None] - scores), 0.0)
    token, label = np.nonzero(violations > 0)
    for groups, most in ((tokens, _PER_TOKEN), (owners, _PER_SEQUENCE)):
        order = np.lexsort((-violations[token, label], groups[token]))
        token, label = token[order], label[order]
        is_kept = np.arange(len(token)) - np.searchsorted(groups[token], groups[token]) < most
        token, label = token[is_kept], label[is_kept]
    return SingleErrors(owners[token], token, label, losses[token, label])
