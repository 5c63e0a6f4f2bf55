"""A kernel block during training: kernel values among the training rows, and the scores that coefficients give them."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from structmargin.native.threads import Threads

from .distances import dense
from .factors import Factors, Writer
from .gram_rows import Values, add_sparse_product, gather
from .kernels import Kernel, Points, gram
from .rows import Rows

_TILE_ROWS, _TILE_VALUES = 128, 2**17  # of a block of values that stays in the processor's cache
_CHEAP_WIDTH = 32  # With so few features, computing a value costs no more than fetching it from memory.
_ROWS_SHARE = 0.75  # of the cache, the most that whole rows take


class Expansion:
    """Kernel values by the numbers of the training rows.

    Where values are costly and a good share of the Gram matrix fits, the cache holds whole rows of it. The rest of the
    cache, `window_bytes`, is for the solver's windows.
    """

    def __init__(self, kernel: Kernel, rows: Rows) -> None:
        self.kernel, self.points = kernel, Points.of(rows)
        self._bare = replace(kernel, constant=0.0, offsets=None)
        self._factors = Factors.of(kernel, self.points)
        n = len(rows)
        capacity = min(n, int(_ROWS_SHARE * kernel.cache_bytes) // (8 * max(n, 1)))
        is_cheap = kernel.kind == "precomputed" or (self._factors is not None and rows.shape[1] <= _CHEAP_WIDTH)
        if is_cheap or capacity < (n / 8 if self._factors is None else n / 2):
            capacity = 0
        self._cache = np.empty((capacity, n))  # Pages are touched only when they are filled.
        self._slot, self._owner = np.full(n, -1), np.zeros(0, np.int64)
        self.window_bytes = kernel.cache_bytes - self._cache.nbytes

    @cached_property
    def _single_factors(self) -> Factors | None:
        return None if self._factors is None or len(self._cache) else self._factors.in_single_precision()

    @property
    def has_single_precision(self) -> bool:
        return self._single_factors is not None

    def single_precision_error(self, coefficients: np.ndarray) -> float:
        """How far ½‖w‖² would be off in single precision, if the errors of all values had the worst signs."""
        assert self._factors is not None
        return float(np.sum((self._factors.single_errors() @ np.abs(coefficients)) ** 2)) / 2

    def among(self, rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """The Gram matrix of some rows, in the precision of `out`."""
        out = np.empty((len(rows), len(rows))) if out is None else out
        write, offsets = self._against(rows, out.dtype == np.float32), self.kernel.offsets
        step = max(_TILE_ROWS, _TILE_VALUES // max(len(rows), 1))
        for start in range(0, len(rows), step):
            some, tile = rows[start : start + step], out[start : start + step]
            write(some, tile)
            if offsets is not None:
                tile -= offsets[some][:, None] + offsets[rows]
            if self.kernel.constant:
                tile += self.kernel.constant
        return out

    def scores(
        self,
        rows: np.ndarray | None,
        support: np.ndarray,
        coefficients: np.ndarray,
        threads: Threads,
        single: bool = False,
    ) -> np.ndarray:
        """`K[rows, support] @ coefficients`, where None is all rows. `single` is the precision of the values."""
        n, n_parts = len(self.points if rows is None else rows), coefficients.shape[1]
        out, dtype = np.empty((n, n_parts)), np.float32 if single else np.float64
        is_sparse = np.count_nonzero(coefficients) <= (4 + n_parts / 8) * len(support)
        height = max(min(len(support), _TILE_ROWS), 1)
        width, chunks = _TILE_VALUES // height, []
        for start in range(0, len(support), height):
            own = coefficients[start : start + height]
            places, parts = np.divmod(np.flatnonzero(own), n_parts)
            chunks.append((support[start : start + height], own, (places, parts, own[places, parts])))

        def score(start: int) -> None:
            share = slice(start, min(start + width, n))
            write = self._against(share if rows is None else rows[share], single)
            sums, memory = np.zeros((n_parts, share.stop - start)), np.empty((height, share.stop - start), dtype)
            for some, own, listed in chunks:
                write(some, values := memory[: len(some)])
                if is_sparse:
                    add_sparse_product(sums, *listed, Values.of(values))
                else:
                    sums += own.T.astype(dtype) @ values
            out[share] = sums.T

        threads.map(score, range(0, n, width))
        totals, offsets = coefficients.sum(axis=0), self.kernel.offsets
        if offsets is not None:
            out -= np.outer(offsets if rows is None else offsets[rows], totals) + offsets[support] @ coefficients
        out += self.kernel.constant * totals
        return out

    def keep_rows(self, rows: np.ndarray, coefficients: np.ndarray, threads: Threads) -> None:
        """Put these rows in the cache, as far as there is room. `coefficients` are those of all training rows.

        Passes go round all rows, so evicting the oldest would never hit. Only rows without weight are evicted.
        """
        missing, filled = rows[self._slot[rows] < 0], len(self._owner)
        if not len(missing) or not len(self._cache):
            return
        slots = np.arange(filled, min(filled + len(missing), len(self._cache)))
        if len(slots) < len(missing):
            stale = np.flatnonzero(~coefficients[self._owner].any(axis=1))[: len(missing) - len(slots)]
            self._slot[self._owner[stale]] = -1
            slots = np.concatenate([slots, stale])
        missing = missing[: len(slots)]

        def fill(start: int) -> None:
            some = missing[start : start + _TILE_ROWS]
            self._write_all(some, values := np.empty((len(some), len(self._slot))))
            self._cache[slots[start : start + _TILE_ROWS]] = values

        threads.map(fill, range(0, len(missing), _TILE_ROWS))
        self._owner = np.concatenate([self._owner, np.zeros(np.count_nonzero(slots >= filled), np.int64)])
        self._owner[slots], self._slot[missing] = missing, slots

    @cached_property
    def _write_all(self) -> Writer:
        return self._computing(slice(None))

    def _against(self, columns: np.ndarray | slice, single: bool) -> Writer:
        """Values without the constant and the offsets, from the cache where it has them."""
        if single:
            assert self._single_factors is not None
            return self._single_factors.against(columns)
        if not len(self._owner):
            return self._computing(columns)
        numbers, compute = np.ascontiguousarray(self.points.numbers[columns]), None

        def write(rows: np.ndarray, out: np.ndarray) -> None:
            nonlocal compute
            slots = self._slot[rows]
            held, missing = np.flatnonzero(slots >= 0), np.flatnonzero(slots < 0)
            gather(out, held, self._cache, slots[held], numbers)
            if len(missing):
                compute = compute or self._computing(columns)
                compute(rows[missing], values := np.empty((len(missing), len(numbers))))
                out[missing] = values

        return write

    def _computing(self, columns: np.ndarray | slice) -> Writer:
        if self._factors is not None:
            return self._factors.against(columns)
        if self.kernel.kind == "precomputed":
            matrix, is_range = self.points.matrix, isinstance(columns, slice)
            return lambda rows, out: np.copyto(out, dense(matrix[rows if is_range else rows[:, None], columns]))
        right = self.points[columns]
        return lambda rows, out: np.copyto(out, gram(self._bare, self.points[rows], right))
