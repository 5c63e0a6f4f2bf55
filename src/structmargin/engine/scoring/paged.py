"""A layout of the weights that gives memory only to those that training changes.

Most features of text are rare, and training pairs each with just a few labels, if any. So a sparse block's weights are
cut into pages, each of one feature and eight parts, which is one cache line. A table says where each page lies. All
entries start at page 0, which stays zero, and a page is appended to the flat vector when it is first written.
"""

from functools import partial

import numpy as np

from structmargin.native.jit import no_alloc_kernel
from structmargin.native.simd import broadcast, load, prefetch, store

from .growing import FEWEST_WEIGHTS, GrowingSpace, Reader
from .rows import SparseRows
from .space import Block, Space
from .sparse import PAGE, prefetch_row, row_at

# With two or three pages to a feature, pages cost a fifth more time, so blocks of fewer weights than this have none.
_HUGE = 2**25
_MOST_USES = 64  # rows for each feature, on average. Commoner features would fill most of their pages.
_SAMPLED = 23  # A feature is common if it occurs twice among one in so many of the rows' entries.


class PagedSpace(GrowingSpace):
    """The flat vector holds the plain vector, the dense blocks, and then the pages of all sparse blocks."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        is_paged = [isinstance(block.rows, SparseRows) for block in self.blocks]
        sizes = [0 if paged else block.size for block, paged in zip(self.blocks, is_paged, strict=True)]
        starts = np.cumsum([self.n_plain, *sizes]).tolist()
        self._first_page = -(-starts[-1] // PAGE) * PAGE
        self.offsets = [self._first_page if paged else start for start, paged in zip(starts, is_paged, strict=False)]
        self.page_bases, n_entries = {}, 1
        for b in np.flatnonzero(is_paged).tolist():
            self.page_bases[b] = n_entries
            n_entries += self.blocks[b].rows.shape[1] * _pages_of(self.blocks[b])
        self.pages = np.zeros(n_entries, np.uint32)
        self.pages[0] = 1
        for b in self.page_bases:  # Common features get their pages at once, since reading them in order is faster.
            if isinstance(rows := self.blocks[b].rows, SparseRows) and _pages_of(self.blocks[b]) > 3:
                self.places(sum(self.widths[: b + 1]) + np.flatnonzero(np.bincount(rows.indices[::_SAMPLED]) > 1))

    @staticmethod
    def suits(space: Space) -> bool:
        """Whether pages are likely to save much memory. Weights with a prior are not zero, so they save none."""
        sparse = [(block, block.rows) for block in space.blocks if isinstance(block.rows, SparseRows)]
        pays = [
            block.n_parts >= (2 if block.size >= _HUGE else 4) * PAGE
            and len(rows.indices) <= _MOST_USES * rows.shape[1]
            for block, rows in sparse
        ]
        saved = sum(block.size if each else -block.size for (block, _), each in zip(sparse, pays, strict=True))
        return space.kernel_block is None and len(space.prior) == space.n_plain and saved >= FEWEST_WEIGHTS

    @property
    def size(self) -> int:
        return self._first_page + PAGE * self.pages.item(0)

    @property
    def largest_size(self) -> int:
        return self._first_page + PAGE * len(self.pages)

    def _table(self, b: int) -> np.ndarray:
        """A block's page numbers, with a row for each feature."""
        shape = self.blocks[b].rows.shape[1], _pages_of(self.blocks[b])
        return self.pages[self.page_bases[b] :][: shape[0] * shape[1]].reshape(shape)

    def positions(self, b: int, features: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """Those weights that have no page yet are given one."""
        if b not in self.page_bases:
            return super().positions(b, features, parts)
        entries = self.page_bases[b] + features.astype(np.int64) * _pages_of(self.blocks[b]) + parts // PAGE
        new = np.sort(entries[self.pages[entries] == 0])
        new = new[np.diff(new, prepend=-1) > 0]
        self.pages[new] = self.pages[0] + np.arange(len(new))
        self.pages[0] += len(new)
        return self._first_page + PAGE * self.pages[entries].astype(np.int64) + parts % PAGE

    def places(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A feature of a sparse block gets all its pages, and has a row for each run of adjacent ones."""
        starts, is_whole, pieces = np.cumsum(self.widths), np.ones(len(features), bool), []
        for b in self.page_bases:
            is_own, n_pages = (starts[b] <= features) & (features < starts[b + 1]), _pages_of(self.blocks[b])
            own, is_whole = np.repeat(features[is_own], n_pages), is_whole & ~is_own
            first = self.positions(b, own - starts[b], np.arange(len(own)) % n_pages * PAGE)
            runs = np.flatnonzero((np.diff(first, prepend=-PAGE - 1) != PAGE) | (np.diff(own, prepend=-1) != 0))
            counts = PAGE * np.diff(runs, append=len(own))
            pieces.append((np.column_stack([first[runs], np.ones_like(counts), counts]), own[runs]))
        places, owners = zip(super().places(features[is_whole]), *pieces, strict=True)
        return np.concatenate(places), np.concatenate(owners)

    def matrix(self, w: np.ndarray, b: int) -> np.ndarray:
        """For a sparse block this is a copy."""
        return self._reader(w, b)(slice(None)) if b in self.page_bases else super().matrix(w, b)

    def put(self, w: np.ndarray, b: int, first: int, weights: np.ndarray) -> None:
        """`w` must have room for the pages that this adds."""
        features, parts = np.nonzero(weights)
        w[self.positions(b, first + features, parts)] = weights[features, parts]

    def _reader(self, w: np.ndarray, b: int) -> Reader:
        return partial(_read, w[self._first_page :].reshape(-1, PAGE), self._table(b), self.blocks[b].n_parts)

    def scores(self, w: np.ndarray, b: int, rows: np.ndarray) -> np.ndarray:
        own, n_parts = self.blocks[b].rows, self.blocks[b].n_parts
        if not isinstance(own, SparseRows):
            return super().scores(w, b, rows)
        out = np.empty(len(rows) * n_parts + PAGE)
        _multiply(own.indptr, own.indices, own.values, rows, self._table(b), w[self._first_page :], n_parts, out)
        return out[:-PAGE].reshape(len(rows), n_parts)


def _read(pages: np.ndarray, table: np.ndarray, n_parts: int, features: slice) -> np.ndarray:
    return pages.take(table[features], axis=0).reshape(-1, PAGE * table.shape[1])[:, :n_parts]


def _pages_of(block: Block) -> int:
    """The pages that one feature's weights take."""
    return -(-block.n_parts // PAGE)


@no_alloc_kernel
def _multiply(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    chosen: np.ndarray,
    table: np.ndarray,
    w: np.ndarray,
    n_parts: int,
    out: np.ndarray,
) -> None:
    """Score the chosen rows, three pages at a time. A row's last page spills into the next row, which overwrites it.

    A weight is three dependent reads away, so rows, table entries and pages are prefetched in a pipeline.
    """
    n_pages, last = table.shape[1], len(chosen) - 1
    for r in range(len(chosen)):
        prefetch_row(row_at(indptr, indices, values, chosen[min(r + 6, last)]))
        for feature in row_at(indptr, indices, values, chosen[min(r + 4, last)])[0]:
            prefetch(table, feature * n_pages)
            prefetch(table, feature * n_pages + n_pages - 1)
        for feature in row_at(indptr, indices, values, chosen[min(r + 2, last)])[0]:
            for p in range(n_pages):
                prefetch(w, PAGE * np.int64(table[np.uint64(feature), np.uint64(p)]))
        features, own = row_at(indptr, indices, values, chosen[r])
        for p0 in range(0, n_pages, 3):
            p1, p2 = min(p0 + 1, n_pages - 1), min(p0 + 2, n_pages - 1)
            s0 = s1 = s2 = broadcast(w, 0.0)
            for k in range(len(features)):
                x, f = broadcast(w, own[k] if len(own) else 1.0), np.uint64(features[k])
                s0 = s0 + x * load(w, PAGE * np.int64(table[f, np.uint64(p0)]))
                s1 = s1 + x * load(w, PAGE * np.int64(table[f, np.uint64(p1)]))
                s2 = s2 + x * load(w, PAGE * np.int64(table[f, np.uint64(p2)]))
            store(out, r * n_parts + PAGE * p0, s0)
            store(out, r * n_parts + PAGE * p1, s1)
            store(out, r * n_parts + PAGE * p2, s2)
