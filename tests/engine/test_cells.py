"""The solver's walks along rows against dense products, for every length of run and number of parts."""

import numpy as np
import pytest

from structmargin import MulticlassSVM
from structmargin.engine.dual.arrays import FLOATS, ROOM
from structmargin.engine.dual.iterate import Iterate
from structmargin.engine.dual.state import Dual
from structmargin.engine.objective import Objective
from structmargin.engine.problem import PLAIN, Candidates
from structmargin.engine.scoring.rows import SparseRows
from structmargin.engine.scoring.space import Block, Space
from structmargin.engine.scoring.sparse import has_repeats
from structmargin.native.threads import Threads
from structmargin.tasks.multiclass.problem import MulticlassProblem

N_ROWS, N_FEATURES, N_PLAIN = 4, 40, 3


def rows_of(random, binary, repeats):
    indices = [random.choice(N_FEATURES, length, replace=repeats) for length in (30, 1, 0, 12)]
    indptr, indices = np.cumsum([0, *map(len, indices)]), np.concatenate(indices)
    return SparseRows(indptr, indices, np.zeros(0) if binary else random.normal(size=len(indices)), N_FEATURES)


def candidate(random, space, row, n_parts):
    """Some parts of one row, then cells from anywhere, and the vector that they stand for."""
    cells = [(0, row, part) for part in random.integers(space.blocks[0].n_parts, size=n_parts)]
    cells += [(PLAIN, 0, 2), (1, row, 1), (0, (row + 1) % N_ROWS, 0)][: random.integers(4) * (n_parts > 2)]
    coefficients, vector = random.normal(size=len(cells)), np.zeros(space.size)
    for (block, own, part), coefficient in zip(cells, coefficients, strict=True):
        if block == PLAIN:
            vector[part] += coefficient
        else:
            rows = space.blocks[block].rows
            dense = rows.to_scipy().toarray() if isinstance(rows, SparseRows) else rows
            space.matrix(vector, block)[:, part] += coefficient * dense[own]
    start = np.array([0, len(cells)])
    return Candidates(np.array([row]), np.full(1, 9.0), start, np.array(cells, np.int32), coefficients), vector


@pytest.mark.parametrize("n_parts", [2, 7, 8, 9, 20, 24, 25, 33, 64, 65])
@pytest.mark.parametrize(("binary", "repeats"), [(False, False), (False, True), (True, False), (True, True)])
def test_margins_updates_and_gram_matrices(n_parts, binary, repeats):
    random = np.random.default_rng(n_parts)
    rows = rows_of(random, binary, repeats)
    assert has_repeats(rows) == repeats
    space = Space([Block(rows, n_parts), Block(random.normal(size=(N_ROWS, 5)), 2)], N_PLAIN)
    problem, examples = MulticlassProblem(space, np.zeros(N_ROWS, int), None), np.arange(N_ROWS)
    dual = Dual(problem, Objective(3.0, "margin", "linear"), np.ones(N_ROWS), Threads(), Iterate(space))
    every = {row: [] for row in examples}
    for lengths in ((2,), (2, 1), (3,), (12, 4, 2), (40,)):
        pairs = [candidate(random, space, row, length) for row in examples for length in lengths]
        found, w = Candidates.join([own for own, _ in pairs]), random.normal(size=space.size)
        assert dual.margins(w, found) == pytest.approx([vector @ w for _, vector in pairs])
        for own, vector in pairs:
            every[own.example[0]].append(vector)
        dual.offer(examples, found)
        dual.visit(examples, found, epsilon=-1e9)  # which stores them all
        slacks = [max(0, 9 - (np.array(every[row]) @ w).min()) for row in examples]
        assert dual.stored_slacks(w) == pytest.approx(slacks)
    vectors = np.concatenate([every[row] for row in examples])
    assert dual.w == pytest.approx(dual.sets.to_state()["beta"] @ vectors) and dual.w.any()
    for head, own in zip(dual.sets.heads, map(np.array, every.values()), strict=True):
        room = head[ROOM]
        gram = dual.sets.arenas.floats[head[FLOATS] + 3 * room :][: room**2].reshape(room, room)
        assert gram[: len(own), : len(own)] == pytest.approx(own @ own.T)


def test_losses_whose_squares_underflow_count_as_nothing():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 10))
    y, costs = (X @ random.normal(size=(10, 5))).argmax(axis=1), (random.random((5, 5)) < 0.5) * (1 - np.eye(5))
    tiny, none = (MulticlassSVM(loss=costs + own * (1 - np.eye(5)), rescaling="slack").fit(X, y) for own in (1e-170, 0))
    assert tiny.converged_ and tiny.dual_ <= none.primal_ and none.dual_ <= tiny.primal_
