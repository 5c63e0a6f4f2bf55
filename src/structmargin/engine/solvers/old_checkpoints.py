"""Carries the constraints in a checkpoint of format 1 over to a problem whose rows have other features now.

A table's features have changed since that format, so its digest of the data no longer matches, and it cannot vouch
for the labels either. Each stored constraint is therefore rebuilt by today's problem from the output that it stands
for. The rebuilt constraints are true by construction, and with the stored β they are a feasible dual point.
"""

import numpy as np

from structmargin.ragged import bounds_of
from structmargin.storage import checks

from ..objective import Objective
from ..problem import Candidates, Problem
from .learner import Sets


def carried_over(sets: Sets, problem: Problem, objective: Objective) -> Sets | None:
    """The working sets for `problem`, or None if they are of other examples, other labels or another loss."""
    if len(sets["sizes"]) != problem.n_examples or not problem.space.blocks:
        return None
    stored = _first_block(_as_candidates(sets))
    block = problem.space.blocks[0]
    if ((stored.cells[:, 1:] < 0) | (stored.cells[:, 1:] >= (len(block.rows), block.n_parts))).any():
        return None
    rebuilt = problem.rebuild(stored)
    if rebuilt is None or not np.array_equal(rebuilt.example, stored.example):
        return None
    has_same_cells = np.array_equal(_signs(stored), _signs(_first_block(rebuilt)))
    if not has_same_cells or not np.allclose(objective.offset(rebuilt.loss), sets["b"]):
        return None
    return _as_sets(rebuilt, objective, problem.n_examples) | {"beta": sets["beta"]}


def _as_candidates(sets: Sets) -> Candidates:
    """The stored constraints, with b in the place of the loss and a in that of δΨ."""
    sizes = checks.integers(sets["sizes"], (None, 3), "the working sets' sizes", 2**31, dtype=np.int64)
    n_cells, counts, n_entries = sizes.T
    start = np.r_[0, sets["ends"] + np.repeat(bounds_of(n_entries)[:-1], counts)]
    cells = sets["cells"].reshape(-1, 3)[sets["entry_cells"] + np.repeat(bounds_of(n_cells)[:-1], n_entries)]
    return Candidates(np.repeat(np.arange(len(sizes)), counts), sets["b"], start, cells, sets["coefficients"])


def _owners(found: Candidates) -> np.ndarray:
    """The candidate that each cell belongs to."""
    return np.repeat(np.arange(len(found.example)), np.diff(found.start))


def _first_block(found: Candidates) -> Candidates:
    kept = (found.cells[:, 0] == 0) & (found.coefficients != 0)
    start = bounds_of(np.bincount(_owners(found)[kept], minlength=len(found.example)))
    return Candidates(found.example, found.loss, start, found.cells[kept], found.coefficients[kept])


def _signs(found: Candidates) -> np.ndarray:
    """Which cells belong to the truth and which to the wrong output, in a fixed order."""
    return np.unique(np.column_stack([_owners(found), found.cells, found.coefficients > 0]), axis=0)


def _as_sets(found: Candidates, objective: Objective, n_examples: int) -> Sets:
    """An example lists each of its cells once, and a constraint has one entry for each cell that it uses."""
    owners = _owners(found)
    cells, cell_numbers = np.unique(np.column_stack([found.example[owners], found.cells]), axis=0, return_inverse=True)
    entries, entry_numbers = np.unique(np.column_stack([owners, cell_numbers.ravel()]), axis=0, return_inverse=True)
    coefficients = np.bincount(entry_numbers.ravel(), found.coefficients * objective.scale(found.loss)[owners])
    entry_examples = found.example[entries[:, 0]]
    sizes = [np.bincount(each, minlength=n_examples) for each in (cells[:, 0], found.example, entry_examples)]
    ends = np.cumsum(np.bincount(entries[:, 0], minlength=len(found.example)))
    return {
        "sizes": np.column_stack(sizes),
        "cells": cells[:, 1:].ravel(),
        "ends": ends - bounds_of(sizes[2])[found.example],
        "entry_cells": entries[:, 1] - bounds_of(sizes[0])[entry_examples],
        "b": objective.offset(found.loss),
        "coefficients": coefficients,
    }
