"""The QP over the stored constraints as explicit matrices, which the interior-point method then solves."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from structmargin.engine.dual.working_sets import FlatSets

from ..scoring.rows import SparseRows
from ..scoring.space import Space
from . import interior_point
from .effort import prefers_weights
from .interior_point import GramSystem, Groups, System, WeightSystem, column_products

_TOLERANCE = 1e-7  # The relative gap at which the method stops. Its last iterations each gain about two digits.
_GRAM_FAILED = 1e-4  # A relative gap above this shows that the Gram matrix was too inaccurate.
_MOST_DENSE = 2**24  # The most entries of the constraints that are then made dense: 134 MB.
_NEGLIGIBLE = 1e-6  # The share of the objective that may be lost by setting the β of inactive constraints to 0.
_SPARE_CONSTRAINTS = 200  # So many inactive constraints cost next to nothing, and may become active again.


class Constraints(NamedTuple):
    """The stored constraints of some examples."""

    rows: sparse.csr_array  # Each constraint's `a` over the flat weights. A kernel block has it as coefficients.
    offsets: np.ndarray  # Each constraint's `b`.
    counts: np.ndarray  # The other fields have an entry for each example.
    capacity: np.ndarray
    softness: np.ndarray

    @classmethod
    def of(cls, space: Space, sets: FlatSets, capacity: np.ndarray, softness: np.ndarray) -> "Constraints":
        shape = len(sets.offsets), len(sets.cells)
        by_cell = sparse.csr_array((sets.coefficients, sets.entry_cells, sets.entry_bounds), shape=shape)
        return cls(by_cell @ cell_vectors(space, sets.cells), sets.offsets, sets.counts, capacity, softness)

    @classmethod
    def join(cls, parts: Sequence["Constraints"]) -> "Constraints":
        rows, *others = zip(*parts, strict=True)
        return cls(sparse.vstack(rows, format="csr"), *map(np.concatenate, others))


class QPSolution(NamedTuple):
    beta: np.ndarray
    useful: np.ndarray  # Whether each constraint is active, or near enough to be worth keeping.
    weights: np.ndarray | None  # The primal solution. With a kernel it is None, as β gives it.


def solve_stored(space: Space, constraints: Constraints) -> QPSolution:
    """Maximise the dual over the stored constraints, of which there must be at least one."""
    count = len(constraints.offsets)
    prior = np.zeros(space.size)
    space.with_prior(prior)[:] = space.prior
    rows, offsets, groups = _standard_form(space, constraints, prior)
    columns = np.unique(rows.indices)
    rows = rows[:, columns]
    if space.kernel_block is None:
        system, beta, x = _solve_linear(rows, groups, offsets)
        prior[columns] += x
        distances, weights = _distances(groups, offsets, rows @ x), space.clip(prior)
        beta = _trimmed(system, groups, offsets, beta, distances)[:count]
    else:
        gram = _kernel_gram(space, rows, columns)
        beta = interior_point.solve(GramSystem(gram), groups, offsets, _TOLERANCE).x
        distances, weights = _distances(groups, offsets, gram @ beta), None
        beta = _resolved(gram, groups, offsets, beta, distances)[:count]
    useful = beta > 0
    useful[np.argsort(distances[:count], kind="stable")[: 2 * useful.sum() + _SPARE_CONSTRAINTS]] = True
    return QPSolution(beta, useful, weights)


def _solve_linear(rows: sparse.csr_array, groups: Groups, offsets: np.ndarray) -> tuple[System, np.ndarray, np.ndarray]:
    """Solve the QP of explicit rows in the cheapest form that is accurate. Returns the rows, β and x."""
    system = WeightSystem(rows)
    if prefers_weights(rows.shape[0], rows.shape[1], rows.nnz):
        x, beta = interior_point.solve(system, groups, offsets, _TOLERANCE)
        return system, beta, x
    coefficients, beta = interior_point.solve(GramSystem(column_products(rows.T)), groups, offsets, _TOLERANCE)
    x = system.from_dual(coefficients)
    primal = interior_point.primal_value(system, groups, offsets, x)
    solved = primal - interior_point.dual_value(system, groups, offsets, beta) <= _GRAM_FAILED * primal
    if solved or rows.shape[0] * rows.shape[1] > _MOST_DENSE:
        return system, beta, x
    # Inner products have lost the digits that tell the rows apart. Coordinates in a basis of their span keep them.
    basis, coordinates = np.linalg.qr(rows.toarray().T)
    x, beta = interior_point.solve(WeightSystem(sparse.csr_array(coordinates.T)), groups, offsets, _TOLERANCE)
    return system, beta, basis @ x


def cell_vectors(space: Space, cells: np.ndarray) -> sparse.csr_array:
    """The vector that each cell stands for, over the flat weights."""
    blocks, input_rows, parts = cells.astype(np.int64).T
    plain = np.flatnonzero(blocks < 0)
    pieces = [(np.ones(len(plain)), plain, parts[plain])]
    for b, (block, offset) in enumerate(zip(space.blocks, space.offsets, strict=False)):
        own = np.flatnonzero(blocks == b)
        if block.kernel:
            pieces.append((np.ones(len(own)), own, offset + input_rows[own] * block.n_parts + parts[own]))
            continue
        if isinstance(block.rows, SparseRows):
            chosen = block.rows.to_scipy()[input_rows[own]].tocoo()
        else:
            chosen = sparse.coo_array(block.rows[input_rows[own]])
        pieces.append((chosen.data, own[chosen.row], space.positions(b, chosen.col, parts[own][chosen.row])))
    values, numbers, places = map(np.concatenate, zip(*pieces, strict=True))
    return sparse.csr_array((values, (numbers, places)), shape=(len(cells), space.size))


def _standard_form(
    space: Space, constraints: Constraints, prior: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray, Groups]:
    """The QP in x = w − w₀, with finite capacities, and with a further constraint for each non-negative weight.

    The capacities that are added here exceed what the optimal β can be, so they leave the optimum as it is.
    """
    rows, offsets, counts, capacity, softness = constraints
    groups = Groups(counts[counts > 0], capacity[counts > 0], softness[counts > 0])
    if groups.softness.any():  # An example's penalty, ½ softness·B², cannot exceed the primal of any weights.
        feasible = space.clip(prior.copy())
        squares = groups.slacks(offsets - rows @ feasible) ** 2 / groups.softness
        highest = np.sqrt((np.sum((feasible - prior) ** 2) + squares.sum()) / groups.softness)
        groups = Groups(groups.counts, 2 * highest + 1e-12, groups.softness)
    offsets, bounded = offsets - rows @ prior, np.flatnonzero(space.floor == 0)
    if not len(bounded):
        return rows, offsets, groups
    # A bound's multiplier is at most what the prior and the constraints can push its weight below 0.
    highest = np.abs(prior[bounded]) + groups.capacity[groups.owner] @ abs(rows[:, bounded])
    ones = np.ones(len(bounded), np.int64)
    bounds = sparse.csr_array((1.0 * ones, bounded, np.arange(len(bounded) + 1)), shape=(len(bounded), space.size))
    groups = Groups(
        np.r_[groups.counts, ones], np.r_[groups.capacity, 2 * highest + 1], np.r_[groups.softness, 0 * ones]
    )
    return sparse.vstack([rows, bounds], format="csr"), np.r_[offsets, -prior[bounded]], groups


def _kernel_gram(space: Space, rows: sparse.csr_array, columns: np.ndarray) -> np.ndarray:
    """The constraints' inner products in the joint feature space. `columns` gives each column's flat weight."""
    assert space.kernel_block is not None
    start, stop = space.offsets[space.kernel_block : space.kernel_block + 2]
    in_kernel = (start <= columns) & (columns < stop)
    gram = column_products(rows[:, ~in_kernel].T)
    input_rows, parts = np.divmod(columns[in_kernel] - start, space.blocks[space.kernel_block].n_parts)
    distinct, places = np.unique(input_rows, return_inverse=True)
    values, by_column = space.expansion.among(distinct), rows[:, in_kernel].tocsc()
    for part in np.unique(parts):
        own = np.flatnonzero(parts == part)
        coefficients = by_column[:, own].tocsr()
        concerned = np.flatnonzero(np.diff(coefficients.indptr))
        coefficients = coefficients[concerned]
        products = coefficients @ (coefficients @ values[np.ix_(places[own], places[own])]).T
        gram[np.ix_(concerned, concerned)] += products
    return gram


def _active_sets(beta: np.ndarray, distances: np.ndarray) -> Iterator[np.ndarray]:
    """An interior point has no β of exactly 0. These are ever more cautious guesses at which constraints are active.

    A constraint counts as inactive if its distance from the slack is large beside its share of the largest β.
    """
    for caution in (1.0, 1e-3, 1e-6):
        yield beta >= caution * distances * beta.max()


def _trimmed(
    system: System, groups: Groups, offsets: np.ndarray, beta: np.ndarray, distances: np.ndarray
) -> np.ndarray:
    """Set the β of inactive constraints to 0, as far as the dual does not suffer."""
    dual = partial(interior_point.dual_value, system, groups, offsets)
    enough = (1 - _NEGLIGIBLE) * dual(beta)
    return next((beta * active for active in _active_sets(beta, distances) if dual(beta * active) >= enough), beta)


def _resolved(
    gram: np.ndarray, groups: Groups, offsets: np.ndarray, beta: np.ndarray, distances: np.ndarray
) -> np.ndarray:
    """Solve again without the inactive constraints. With a kernel β is the model, whose primal must not suffer."""
    primal = partial(interior_point.primal_value, GramSystem(gram), groups, offsets)
    enough = (1 + _NEGLIGIBLE) * primal(beta)
    for active in _active_sets(beta, distances):
        counts, sparser = groups.sum(active.astype(np.int64)), np.zeros(len(beta))
        fewer = Groups(counts[counts > 0], groups.capacity[counts > 0], groups.softness[counts > 0])
        system = GramSystem(gram[np.ix_(active, active)])
        sparser[active] = interior_point.solve(system, fewer, offsets[active], _TOLERANCE).x
        if primal(sparser) <= enough:
            return sparser
    return beta


def _distances(groups: Groups, offsets: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """How far each constraint is from setting its example's slack, as a share of the largest b."""
    violations = offsets - margins
    return (groups.slacks(violations)[groups.owner] - violations) / max(np.abs(offsets).max(), 1e-300)
