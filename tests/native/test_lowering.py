"""The short cuts in lowering give what Numba's own code gives."""

import numba
import numpy as np
import pytest

from structmargin.native.jit import no_alloc_kernel


def _mixed(flat, cube, counts, out):
    for k in range(-len(flat), len(flat)):
        narrow, unsigned = np.int8(k), np.uint32(k % 2)
        cube[k % 2 - 2, unsigned, narrow] += flat[k] / 3 - k // 2
        counts[unsigned] += (counts[-1] << 1) % 7 - (k > flat[narrow])
        counts[-1] = flat[k] * 2.5
        out[k, 0], out[k, -1] = cube[1][unsigned, k] ** 2, counts[0] / counts[1] if counts[1] else k & 3


@pytest.mark.parametrize(("real", "whole", "step"), [(np.float64, np.int64, 1), (np.float32, np.int16, 2)])
def test_items_and_arithmetic(monkeypatch, tmp_path, real, whole, step):
    """With negative, narrow and unsigned indices, casts on storing, and arrays that are not contiguous."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))

    def results(compiled):
        random = np.random.default_rng(0)
        flat, cube = random.normal(0, 9, 5 * step).astype(real)[::step], random.normal(size=(2, 2, 5)).astype(real)
        arrays = flat, cube, np.array([3, -4, 5], whole), np.zeros((5, 2))
        compiled(*arrays)
        return arrays

    for ours, theirs in zip(results(no_alloc_kernel(_mixed)), results(numba.njit(_mixed)), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)
