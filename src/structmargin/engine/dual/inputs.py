"""The rows of all blocks, as the few flat arrays that compiled code takes."""

import numpy as np

from structmargin.engine.scoring.rows import SparseRows
from structmargin.engine.scoring.space import Space
from structmargin.engine.scoring.sparse import PAGE, has_repeats
from structmargin.errors import InputError

from .arrays import DENSE, KERNEL, SPARSE, Inputs

_LARGEST_FEATURE = 1e150  # Its square is still a finite double.


def flat_inputs(space: Space) -> Inputs:
    """Rows that several blocks share appear once, and those of a single block are not copied."""
    pieces: dict[str, list[np.ndarray]] = {"indptr": [], "indices": [], "values": [], "dense": []}

    def put(name: str, array: np.ndarray) -> int:
        pieces[name].append(array)
        return sum(map(len, pieces[name][:-1]))

    bases: dict[int, tuple[int, int, int]] = {}  # ROW_BASE, INDEX_BASE and VALUE_BASE, by the identity of the rows
    table, part_base = [], 0
    for b, (block, feature_base) in enumerate(zip(space.blocks, np.cumsum(space.widths), strict=False)):
        rows, offset, page_base = block.rows, space.offsets[b], space.page_bases.get(b, 0)
        if block.kernel:
            kind, width, repeats = KERNEL, len(rows), False
        elif isinstance(rows, SparseRows):
            kind, width, repeats = SPARSE, rows.shape[1], has_repeats(rows)
            if id(rows) not in bases:
                value_base = put("values", rows.values) if len(rows.values) else -1  # −1 says that all values are 1.
                bases[id(rows)] = put("indptr", rows.indptr), put("indices", rows.indices), value_base
        else:
            kind, width, repeats = DENSE, rows.shape[1], False
            if id(rows) not in bases:
                bases[id(rows)] = 0, 0, put("dense", rows.ravel())
        own = bases.get(id(rows), (0, 0, 0))
        stride = -(-block.n_parts // PAGE) if page_base else block.n_parts
        table.append((kind, offset, block.n_parts, width, *own, part_base, feature_base, repeats, page_base, stride))
        part_base += block.n_parts
    indptr, indices, values, dense = (
        np.require(arrays[0] if len(arrays) == 1 else np.concatenate([np.zeros(0, dtype), *arrays]), dtype, ["C", "W"])
        for arrays, dtype in zip(pieces.values(), (np.int64, np.int32, np.float64, np.float64), strict=True)
    )
    if max(max(each.max(initial=0), -each.min(initial=0)) for each in (values, dense)) > _LARGEST_FEATURE:
        raise InputError("a feature is above 1e150, so the objective would overflow; scale them down")
    return Inputs(np.array(table, np.int64).reshape(-1, 12), indptr, indices, values, dense, np.zeros(0), space.pages)
