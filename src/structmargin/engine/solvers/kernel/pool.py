"""Constraints as the rows of one sparse matrix, in which form windows select, extend and drop them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from structmargin.engine.dual.working_sets import FlatSets
from structmargin.engine.objective import Objective
from structmargin.engine.problem import Candidates
from structmargin.engine.scoring.space import Space
from structmargin.ragged import bounds_of, ranges


class CellNumbers:
    """A number for each cell. That of a plain or a kernel cell is its index in the flat weights; others are higher."""

    def __init__(self, space: Space) -> None:
        self._space, firsts, self.count = space, [0], space.size
        for block, offset in zip(space.blocks, space.offsets, strict=False):
            firsts.append(offset if block.kernel else self.count)
            self.count += 0 if block.kernel else len(block.rows) * block.n_parts
        self._firsts = np.array(firsts)
        self._parts = np.array([max(space.n_plain, 1), *(block.n_parts for block in space.blocks)])

    def of(self, cells: np.ndarray) -> np.ndarray:
        groups = cells[:, 0] + 1
        return self._firsts[groups] + cells[:, 1] * self._parts[groups] + cells[:, 2]

    def cells(self, numbers: np.ndarray) -> np.ndarray:
        order = np.argsort(self._firsts, kind="stable")
        groups = order[np.searchsorted(self._firsts[order], numbers, "right") - 1]
        return np.column_stack([groups - 1, *np.divmod(numbers - self._firsts[groups], self._parts[groups])])

    def over_weights(self, matrix: sparse.csr_array) -> sparse.csr_array:
        """The same vectors, with a column for each flat weight in place of each cell."""
        if self.count == self._space.size:
            return matrix
        from ..stored_qp import cell_vectors  # This loads SciPy's linear algebra, which most runs do not need.

        used, places = np.unique(matrix.indices, return_inverse=True)
        narrow = sparse.csr_array((matrix.data, places, matrix.indptr), shape=(matrix.shape[0], len(used)))
        return narrow @ cell_vectors(self._space, self.cells(used))


class Pool(NamedTuple):
    """Constraints, sorted by their examples."""

    owners: np.ndarray
    offsets: np.ndarray  # b
    beta: np.ndarray
    matrix: sparse.csr_array  # each constraint's `a`, over the numbers of the cells

    @classmethod
    def stored(cls, sets: FlatSets, beta: np.ndarray, numbers: CellNumbers) -> "Pool":
        entries = sets.coefficients, numbers.of(sets.cells)[sets.entry_cells], sets.entry_bounds
        owners = np.repeat(np.arange(len(sets.counts)), sets.counts)
        return cls(owners, sets.offsets, beta, sparse.csr_array(entries, shape=(len(beta), numbers.count)))

    @classmethod
    def found(cls, found: Candidates, objective: Objective, numbers: CellNumbers) -> "Pool":
        """These need not be sorted until they are joined to others."""
        coefficients = found.coefficients * np.repeat(objective.scale(found.loss), np.diff(found.start))
        entries = coefficients, numbers.of(found.cells), found.start.copy()
        matrix = sparse.csr_array(entries, shape=(len(found.loss), numbers.count))
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return cls(found.example, objective.offset(found.loss), np.zeros(len(found.loss)), matrix)

    @classmethod
    def join(cls, pools: Sequence["Pool"]) -> tuple["Pool", np.ndarray]:
        """Returns also each constraint's place among all those given."""
        owners, offsets, beta, matrices = zip(*pools, strict=True)
        matrix = sparse.vstack(matrices, format="csr")
        joined = cls(np.concatenate(owners), np.concatenate(offsets), np.concatenate(beta), matrix)
        order = np.argsort(joined.owners, kind="stable")
        return joined.select(order), order

    def select(self, chosen: np.ndarray) -> "Pool":
        """`chosen` is a mask or a list of places. SciPy's own indexing spends most of its time on checks."""
        places, matrix = np.flatnonzero(chosen) if chosen.dtype == bool else chosen, self.matrix
        starts, stops = matrix.indptr.take(places), matrix.indptr.take(places + 1)
        entries = ranges(starts, stops)
        rows = matrix.data.take(entries), matrix.indices.take(entries), bounds_of(stops - starts)
        selected = sparse.csr_array(rows, shape=(len(places), matrix.shape[1]))
        return Pool(self.owners.take(places), self.offsets.take(places), self.beta.take(places), selected)

    def to_state(self, n_examples: int, numbers: CellNumbers) -> dict[str, np.ndarray]:
        """As `WorkingSets.to_state` gives it."""
        matrix = self.matrix
        entry_owners = np.repeat(self.owners, np.diff(matrix.indptr))
        distinct, entry_cells = np.unique(entry_owners * numbers.count + matrix.indices, return_inverse=True)
        cell_owners, cells = np.divmod(distinct, numbers.count)
        sizes = [np.bincount(each, minlength=n_examples) for each in (cell_owners, self.owners, entry_owners)]
        return {
            "sizes": np.column_stack(sizes),
            "cells": numbers.cells(cells).ravel(),
            "ends": matrix.indptr[1:] - bounds_of(sizes[2])[self.owners],
            "entry_cells": entry_cells - bounds_of(sizes[0])[entry_owners],
            "b": self.offsets,
            "beta": self.beta,
            "coefficients": matrix.data,
        }
