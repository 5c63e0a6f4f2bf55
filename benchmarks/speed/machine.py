"""This machine's rates on one core, each from a loop that does nothing else, and a look at generated code."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from .measure import Outcome, Work, timed
from .rows import Contender

_CHAINS, _BYTES = 6, 64  # independent vectors in flight, which hide each instruction's latency, and their size
_PACKED = re.compile(r"\bv?((?:add|sub|mul|max|min|fn?madd\d+)p[sd]|p(?:add|sub|max|min)[su]?[bwdq])\s.*%([xyz])mm")
_NEON = re.compile(r"\b(f?(?:add|sub|mul|mla)|[fsu](?:max|min)\w*|sqadd)\s+v\d+\.(?:2d|4s|8h|16b)()")


def repeated(step: Callable[[], object], amount: float, seconds: float = 0.2) -> Outcome:
    """Warm a step up, and then measure as many of them as take about `seconds`."""
    step()
    with timed() as once:
        step()
    count = max(1, round(seconds / max(once.cpu, 1e-6)))
    with timed() as outcome:
        for _ in range(count):
            step()
    outcome.amount = count * amount
    return outcome


def vector_instructions(*kernels) -> str:
    """The packed arithmetic in kernels that have been called, at its two greatest widths.

    They are compiled again, as a cache holds no listing.
    """
    found: Counter = Counter()
    for kernel in kernels:
        fresh = numba.jit(**kernel.targetoptions)(kernel.py_func)
        fresh.compile(kernel.signatures[0])
        listing = fresh.inspect_asm(fresh.signatures[0])
        found.update(_PACKED.findall(listing) + _NEON.findall(listing))
    if not found:
        return "none"
    groups = (
        (bits, sorted({re.sub(r"\d+", "", name) for name, own in found if own in letters}))
        for bits, letters in ((512, ("z",)), (256, ("y",)), (128, ("x", "")))
    )
    return "; ".join([f"{bits}-bit {', '.join(names)}" for bits, names in groups if names][:2])


@intrinsic
def _add_max(typing_context, values, rounds):
    """`v = max(v + a, b)` in registers, on the `_CHAINS` vectors at the start of an array, where a and b follow."""

    def generate(context, builder, signature, arguments):
        element = values.dtype
        vector = ir.VectorType(context.get_value_type(element), 8 * _BYTES // element.bitwidth)
        data = builder.bitcast(context.make_array(values)(context, builder, arguments[0]).data, vector.as_pointer())
        places = [builder.gep(data, [ir.IntType(32)(n)]) for n in range(_CHAINS + 2)]
        *start, a, b = (builder.load(place, align=1) for place in places)
        held = [cgutils.alloca_once_value(builder, value) for value in start]
        real = isinstance(element, numba.types.Float)
        add, compare = (builder.fadd, builder.fcmp_ordered) if real else (builder.add, builder.icmp_signed)
        with cgutils.for_range(builder, arguments[1]):
            for slot in held:
                total = add(builder.load(slot), a)
                builder.store(builder.select(compare(">", total, b), total, b), slot)
        for slot, place in zip(held, places, strict=False):
            builder.store(builder.load(slot), place, align=1)
        return context.get_dummy_value()

    return numba.types.none(values, numba.types.intp), generate


@numba.njit(cache=True)
def _spin(values, rounds):
    _add_max(values, rounds)


@numba.njit(cache=True)
def _read(words):
    total = 0
    for k in range(len(words)):
        total += words[k]
    return total


@numba.njit(cache=True)
def _gather(words, places):
    total = 0.0
    for place in places:
        total += words[place]
    return total


def _vector_rate(work: Work, dtype: str) -> Outcome:
    lanes, rounds = _BYTES // np.dtype(dtype).itemsize, 10**6
    return repeated(partial(_spin, np.zeros((_CHAINS + 2) * lanes, dtype), rounds), 2 * _CHAINS * lanes * rounds)


def _read_rate(work: Work, megabytes: int) -> Outcome:
    words = np.ones(megabytes * 2**17, np.int64)
    return repeated(partial(_read, words), words.nbytes)


def _gather_rate(work: Work, megabytes: int) -> Outcome:
    words = np.ones(megabytes * 2**17)
    places = np.random.default_rng(0).integers(len(words), size=2**21, dtype=np.uint32)
    return repeated(partial(_gather, words, places), len(places))


def _product_rate(work: Work) -> Outcome:
    square = np.ones((768, 768))
    return repeated(lambda: square @ square, 2 * 768**3)


# Additions and maxima count as an operation each, for each lane.
VECTORS = {
    dtype: Contender(f"{dtype} additions and maxima in registers", partial(_vector_rate, dtype=dtype))
    for dtype in ("float64", "float32", "int32", "int16")
}
PRODUCTS = Contender("a large BLAS product", _product_rate)
MEMORY = Contender("reading 256 MB in order", partial(_read_rate, megabytes=256))
CACHE = Contender("reading 8 MB in order", partial(_read_rate, megabytes=8))
GATHERS = Contender("independent random reads in 8 MB", partial(_gather_rate, megabytes=8))
