"""The dual variables of classes in two forms: working sets, and a matrix α of examples by classes (see `step`)."""

import numpy as np

from structmargin.engine.dual.working_sets import WorkingSets
from structmargin.engine.problem import Classes
from structmargin.ragged import bounds_of


def alpha_of(sets: WorkingSets, classes: Classes, n_classes: int) -> np.ndarray:
    """Each constraint is the cell of the true class less that of a wrong one."""
    alpha = np.zeros((len(classes.truth), n_classes), np.float32)
    if sets.counts.any():
        flat = sets.flat()
        _, rows, parts = flat.cells[flat.entry_cells].T
        amounts = flat.coefficients * np.repeat(sets.beta, np.diff(flat.entry_bounds))
        np.add.at(alpha.ravel(), rows.astype(np.int64) * n_classes + parts, amounts.astype(np.float32))
    return alpha


def sets_of(alpha: np.ndarray, classes: Classes) -> dict[str, np.ndarray]:
    """The working sets, as `WorkingSets.to_state` gives them, of the wrong classes whose α is below 0."""
    (truth, costs), examples = classes, np.arange(len(alpha))
    is_stored = alpha < 0
    is_stored[examples, truth] = False
    owners, wrong = np.divmod(np.flatnonzero(is_stored), alpha.shape[1])
    counts = np.bincount(owners, minlength=len(alpha))
    # An example's cell 0 is that of its true class, and its j-th constraint, counted from 1, is cell 0 less cell j.
    n_cells, numbers = counts + (counts > 0), np.arange(len(owners)) - bounds_of(counts)[owners] + 1
    cells = np.zeros((n_cells.sum(), 3), np.int32)
    cells[:, 1], cells[:, 2] = np.repeat(examples, n_cells), np.repeat(truth, n_cells)
    cells[bounds_of(n_cells)[owners] + numbers, 2] = wrong
    return {
        "sizes": np.column_stack([n_cells, counts, 2 * counts]),
        "cells": cells.ravel(),
        "ends": 2 * numbers,
        "entry_cells": np.column_stack([np.zeros_like(numbers), numbers]).ravel(),
        "b": np.ones(len(owners)) if costs is None else costs[truth[owners], wrong],
        "beta": -alpha[owners, wrong].astype(np.float64),
        "coefficients": np.tile([1.0, -1.0], len(owners)),
    }
