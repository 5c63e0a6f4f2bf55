"""Each SIMD operation, compiled and in its Python version, against plain NumPy."""

from types import FunctionType

import numpy as np
import pytest

from structmargin.native import simd
from structmargin.native.jit import kernel
from structmargin.native.simd import (
    broadcast,
    broadcast_last,
    last_lane,
    load,
    load_word,
    maximum,
    minus_infinity,
    nonzero_mask,
    prefetch,
    running_maximum,
    shift_in,
    simd_width,
    store,
    store_greater_mask,
    store_maximum,
    times_lane_index,
    trailing_zeros,
)

PYTHON_VERSIONS = {name: getattr(value, "py_func", value) for name, value in vars(simd).items() if callable(value)}


@pytest.fixture(params=["compiled", "python"])
def build(request):
    """Turns a function of SIMD operations into a kernel, or into Python that calls their Python versions."""
    if request.param == "compiled":
        return kernel
    return lambda function: FunctionType(function.__code__, PYTHON_VERSIONS)


def on_numbers(a, b, out, mask):
    first, second, n = load(a, 1), load(b, 1), simd_width(a)
    prefetch(a, 10**12)
    store(out, 0, first + second)
    store(out, n, first - second)
    store(out, 2 * n, maximum(first, second))
    store(out, 3 * n, running_maximum(first))
    store(out, 4 * n, shift_in(second, first))
    store(out, 5 * n, broadcast_last(first))
    store(out, 6 * n, broadcast(a, b[0]))
    store(out, 7 * n, times_lane_index(first))
    store_greater_mask(mask, 1, first, second)
    return n, last_lane(first), minus_infinity(a)


@pytest.mark.parametrize(
    ("dtype", "n", "lowest", "highest"), [(np.float64, 8, -np.inf, np.inf), (np.int16, 16, -32768, 32767)]
)
def test_operations_on_doubles_and_saturating_integers(build, dtype, n, lowest, highest):
    function, random = build(on_numbers), np.random.default_rng(0)
    for _ in range(50):
        a, b = random.choice([lowest, -30000, -2.5, 0, 1, 7, 30000], (2, n + 1)).astype(dtype)
        out, mask = np.zeros((9, n), dtype), np.zeros(4, np.uint8)
        x, y = a[1:].astype(float), b[1:].astype(float)
        with np.errstate(invalid="ignore"):
            assert function(a, b, out, mask) == (n, x[-1], lowest)
            expected = [
                np.clip(x + y, lowest, highest),
                np.clip(x - y, lowest, highest),
                np.maximum(x, y),
                [x[: k + 1].max() for k in range(n)],
                [y[-1], *x[:-1]],
                [x[-1]] * n,
                [b[0]] * n,
                (a[1:] * np.arange(n)).astype(dtype),
                [0] * n,
            ]
        np.testing.assert_array_equal(out, expected)
        assert int.from_bytes(mask, "little") == sum(256 << k for k in range(n) if x[k] > y[k])


def on_long_integers(a, b, out):
    store(out, 0, maximum(load(a, 0) + load(b, 1), broadcast(a, -5)))


def test_integers_of_32_bits_wrap_around(build):
    (a, b), out = np.random.default_rng(0).integers(-(2**31), 2**31, (2, 17), np.int32), np.zeros(17, np.int32)
    build(on_long_integers)(a, b, out)
    assert out.tolist() == [*np.maximum(a[:16] + b[1:], -5), 0]


def on_doubles(a, b, product):
    store(product, 0, load(a, 0) * load(b, 0))
    store_maximum(b, 1, load(a, 0))


def test_products_and_stored_maxima(build):
    a, b = np.random.default_rng(0).normal(size=(2, 10))
    a[2] = b[5] = -np.inf
    product, raised = np.empty(8), b.copy()
    build(on_doubles)(a, raised, product)
    assert product.tolist() == (a * b)[:8].tolist()
    assert raised.tolist() == [b[0], *np.maximum(a[:8], b[1:9]), b[9]]


def on_words(a, b, out):
    store(out, 0, load(a, 0) & load(b, 0))
    store(out, 8, load(a, 0) | load(b, 0))
    store(out, 16, load(a, 0) ^ broadcast(a, b[0]))
    return nonzero_mask(load(a, 0)), trailing_zeros(b[0])


def test_operations_on_words(build):
    function, random = build(on_words), np.random.default_rng(0)
    for bit in range(64):
        a, b = random.integers(2**64, size=(2, 8), dtype=np.uint64)
        a[random.random(8) < 0.5] = 0
        b[0] = (b[0] | np.uint64(1)) << np.uint64(bit)
        out = np.empty((3, 8), np.uint64)
        assert function(a, b, out) == (sum(1 << k for k in range(8) if a[k]), bit)
        assert np.array_equal(out, [a & b, a | b, a ^ b[0]])


def word_at(data, index):
    return load_word(data, index)


def test_a_word_is_loaded_from_any_byte(build):
    function, data = build(word_at), np.arange(240, 256, dtype=np.uint8)
    assert [function(data, k) for k in range(9)] == [int.from_bytes(data[k : k + 8], "little") for k in range(9)]


@pytest.mark.parametrize("index", [-1, 3])
def test_the_python_versions_check_bounds(index):
    with pytest.raises(IndexError, match="not all in a contiguous array of 10"):
        PYTHON_VERSIONS["load"](np.zeros(10), index)


@pytest.mark.parametrize("shape", [1, 9, (3, 5)])
def test_aligned_arrays_start_on_a_cache_line(shape):
    array = simd.aligned_array(shape, np.uint64, np.zeros)
    assert array.ctypes.data % 64 == 0 and np.array_equal(array, np.zeros(shape)) and array.dtype == np.uint64
