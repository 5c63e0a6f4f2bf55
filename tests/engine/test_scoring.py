import numpy as np
import pytest
from scipy import sparse

from structmargin.distributed.vectors import Changes, scaled_by_feature
from structmargin.engine.dual.iterate import Iterate
from structmargin.engine.scoring.rows import SparseRows
from structmargin.engine.scoring.space import Block, Space
from structmargin.engine.scoring.sparse import multiply


@pytest.mark.parametrize("n_parts", [1, 7, 8, 9, 22, 32, 33, 105])
@pytest.mark.parametrize("binary", [False, True])
def test_sparse_rows_times_weights(n_parts, binary):
    rng = np.random.default_rng(n_parts)
    matrix = sparse.csr_array(rng.normal(size=(9, 13)) * (rng.random((9, 13)) < 0.2))
    rows = SparseRows(matrix.indptr, matrix.indices, np.zeros(0) if binary else matrix.data, 13)
    weights, chosen = rng.normal(size=(13, n_parts)), np.array([8, 0, 3, 3])
    assert multiply(rows, chosen, weights) == pytest.approx(rows.to_scipy().toarray()[chosen] @ weights)


def mixed_space(**options):
    blocks = [Block(np.ones((2, 3)), 4), Block(SparseRows.from_scipy(sparse.eye_array(5)), 2)]
    return Space(blocks, 3, **options)


def test_each_weight_belongs_to_one_feature():
    space = mixed_space()
    owner = scaled_by_feature(space, np.arange(space.size), np.ones(space.size), np.arange(11.0))
    assert np.array_equal(space.matrix(owner, 0), np.repeat([[3], [4], [5]], 4, axis=1))
    assert np.array_equal(space.matrix(owner, 1)[:, 1], np.arange(6, 11))
    for feature, (first, stride, count) in enumerate(space.places(np.arange(11))[0]):
        assert np.array_equal(first + stride * np.arange(count), np.flatnonzero(owner == feature))


def test_a_tie_moves_the_weights_but_not_the_dual():
    rng = np.random.default_rng(0)
    iterate = Iterate(mixed_space(prior=np.array([1.0, -2.0, 0.5]), nonnegative=[1]))
    iterate.add(np.arange(iterate.space.size), rng.normal(size=iterate.space.size))
    free, value = iterate.w.copy(), iterate.dual_value(0.0)
    for _ in range(3):
        iterate.set_damping(rng.uniform(0, 9, 11))
        iterate.recentre()
        assert iterate.dual_value(0.0) == pytest.approx(value)
        assert (
            iterate.proximal_gap() == pytest.approx(np.sum((iterate.w - free) ** 2) / 2) and iterate.proximal_gap() > 0
        )
    iterate.set_damping(np.ones(11))
    assert iterate.w == pytest.approx(free)


@pytest.mark.parametrize("size", [0, 1, 9, 2**15, 2**15 + 1, 100_000])
def test_the_shards_changes_as_dense_vectors(size):
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(4, size)) * (rng.random((4, size)) < [[0.5], [0], [1e-4], [0.9]])
    dense[0, -1:] = 1.0
    changes = Changes.of([np.flatnonzero(row).astype(np.int32) for row in dense], [row[row != 0] for row in dense])
    w, reach, steps = rng.normal(size=size), rng.random(size), rng.random(4)
    gram, with_w = changes.products(changes.values * reach[changes.indices], w)
    assert gram == pytest.approx(dense * reach @ dense.T) and with_w == pytest.approx(dense * reach @ w)
    indices, values = changes.combine(steps)
    assert np.array_equal(np.sort(indices), np.flatnonzero(dense.any(axis=0)))
    assert np.allclose(values, (steps @ dense)[indices], rtol=0, atol=1e-12)
