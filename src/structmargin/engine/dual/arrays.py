"""The arrays that the solver's compiled code works on, by name.

A *cell* is three integers: a block (negative for the plain vector), an input row and a part. It stands for that row
placed in that part's weights. Lists of cells are flat arrays with three entries for each.
"""

from typing import NamedTuple

import numpy as np

# The columns of `Inputs.blocks`. The BASE columns say where a block's data starts in the flat arrays.
KIND, OFFSET, PARTS, WIDTH, ROW_BASE, INDEX_BASE, VALUE_BASE, PART_BASE, FEATURE_BASE, REPEATS, PAGE_BASE, STRIDE = (
    range(12)
)
# PAGE_BASE is 0 unless the block's weights are in pages. STRIDE counts a sparse feature's weights or pages.
# The kinds of block.
SPARSE, DENSE, KERNEL = range(3)

# The columns of `Arenas.heads`: where an example's two segments start, how many cells, constraints and entries they
# have room for, how many of each they hold, and how many rows of the Gram matrix are up to date.
INTEGERS, FLOATS, CELL_ROOM, ROOM, ENTRY_ROOM, CELLS, COUNT, ENTRIES, GRAM_ROWS = range(9)

# The columns of the table with a row for each example. MASS is Σ β and LINEAR_TERM is Σ β b. GAP and SLACK are the
# example's share of the duality gap and its slack at the start of its last visit. See `Objective` for the first two.
CAPACITY, SOFTNESS, MASS, LINEAR_TERM, GAP, SLACK = range(6)

# The counters: constraints added and cells visited so far, and the room that was lacking when a visit last broke off.
ADDED, WORK, NEED_CELLS, NEED_COUNT, NEED_ENTRIES = range(5)

MOST_PARTS = 64  # With more parts than this, it is cheaper to take the parts in use one by one than all in vectors.


class Inputs(NamedTuple):
    """The input rows of all blocks, laid end to end."""

    blocks: np.ndarray  # a row for each block
    indptr: np.ndarray  # These three hold the sparse rows.
    indices: np.ndarray
    values: np.ndarray
    dense: np.ndarray
    step_scales: np.ndarray  # 1 / damping for each feature (see `Iterate`), or empty if no feature is damped
    pages: np.ndarray  # as `Space.pages`


class WeightArrays(NamedTuple):
    """The weights that a visit changes. The last two arrays are empty unless some weight must be non-negative."""

    w: np.ndarray
    unclipped: np.ndarray  # the plain vector before its bounds are applied
    floor: np.ndarray


class Window(NamedTuple):
    """The rows of a kernel block whose coefficients may change. All three arrays are empty if there are none."""

    scores: np.ndarray  # parts by rows
    place: np.ndarray  # each training row's position in the window
    gram: np.ndarray


NO_WINDOW = Window(np.zeros((0, 0)), np.zeros(0, np.int64), np.zeros((0, 0)))


class Arenas(NamedTuple):
    """The memory of all working sets. Each example has one segment of `integers` and one of `floats`."""

    heads: np.ndarray  # a row for each example, and a spare one
    integers: np.ndarray
    floats: np.ndarray
    used: np.ndarray  # how far each of the two arenas is filled


class IntegerSegment(NamedTuple):
    """The structure of one working set. Each distinct cell is stored once, however many constraints share it.

    A constraint's `a` is a run of entries, each a cell's number and a coefficient.
    """

    cells: np.ndarray
    entry_bounds: np.ndarray  # Constraint j owns the entries from [j] to [j + 1].
    idle: np.ndarray  # how many visits in a row each constraint has ended with β = 0
    entry_cells: np.ndarray


class FloatSegment(NamedTuple):
    """The numbers of one working set."""

    offsets: np.ndarray  # b
    beta: np.ndarray
    committed: np.ndarray  # On a cluster, β as the driver last accepted it. Elsewhere 0.
    gram: np.ndarray  # <a, step_scales·a'> for each pair of constraints, with ROOM entries to a row
    coefficients: np.ndarray  # of the entries


class Offers(NamedTuple):
    """The arrays of `Candidates` that compiled code reads."""

    loss: np.ndarray
    start: np.ndarray
    cells: np.ndarray
    coefficients: np.ndarray


class Scratch(NamedTuple):
    """Working memory. Its size is the most cells, and the most constraints, that it can serve for one example."""

    amounts: np.ndarray  # The next three have a number for each cell.
    products: np.ndarray
    numbers: np.ndarray
    gradient: np.ndarray  # These two have a number for each constraint.
    previous_beta: np.ndarray
    cell_list: np.ndarray
    hash_table: np.ndarray
    by_part: np.ndarray
    by_feature: np.ndarray  # all 0 between uses
    first_cell: np.ndarray  # for each part of each block; all −1 between uses

    @classmethod
    def of_size(cls, size: int, n_features: int = 0, n_parts: int = 0) -> "Scratch":
        """`n_features` and `n_parts` are needed only to compute Gram matrices."""
        return cls(
            amounts=np.empty(size),
            products=np.empty(size),
            numbers=np.empty(size, np.int32),
            gradient=np.empty(size),
            previous_beta=np.empty(size),
            cell_list=np.empty(3 * size, np.int32),
            hash_table=np.empty(4 * size + 16, np.int32),
            by_part=np.empty(MOST_PARTS),
            by_feature=np.zeros(n_features),
            first_cell=np.full(n_parts, -1, np.int32),
        )


class VisitOptions(NamedTuple):
    scale_power: float  # a = Δ^scale_power · δΨ
    offset_power: float  # b = Δ^offset_power
    epsilon: float  # A candidate is stored if its violation exceeds the working-set slack by this much.
    accuracy: float  # The example's QP is solved until its KKT violation has shrunk by this factor; 1 skips it.
    patience: int  # A constraint is dropped after more idle visits than this; never if it is negative.
    price: float  # the most that a unit of slack counts in the example's gap
