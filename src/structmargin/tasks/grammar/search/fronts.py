"""The exact search for losses and objectives that do not decompose over a tree's spans.

A bracket loss rises with the number of wrong brackets and falls with the number of right ones, and a violation rises
with the loss and the score. So each item of a forest keeps a Pareto front: its best score for each count of right and
wrong brackets, without the entries that another entry dominates.
"""

import numpy as np

from structmargin.native.jit import kernel

from .cky import BINARY, CHAIN, IMPOSSIBLE
from .forests import BRACKETS, FIRST, HEAD, RIGHT_BRACKETS, SECOND

# The columns of a front's entry: its counts of brackets, the edge that builds it, and the entries of that edge's tails.
RIGHT, WRONG, EDGE, ONE, TWO = range(5)


@kernel
def most_violated(
    edges: np.ndarray,
    edge_scores: np.ndarray,
    bounds: np.ndarray,
    n_items: int,
    truths: np.ndarray,
    f1: bool,
    powers: tuple[float, float],
    shape: tuple[int, int],
    capacity: int,
    word_start: np.ndarray,
    nodes: np.ndarray,
    found: np.ndarray,
) -> bool:
    """Write each forest's most violated derivation, if any is violated. Returns False if `capacity` is too small.

    `truths` has the true trees' scores in row 0 and their numbers of brackets in row 1. `shape` exceeds the most right
    and wrong brackets in a tree. Without `f1` only wrong − right matters, so a front has one dimension.
    """
    entries, scores = np.empty((capacity, 5), np.int32), np.empty(capacity)
    front = np.empty((n_items + 1, 2), np.int32)  # each item's range of entries; item −1 has the empty entry 0
    n_rows, n_columns, shift = (shape[0], shape[1], 0) if f1 else (1, shape[0] + shape[1], shape[0])
    grid, source = np.empty((n_rows, n_columns)), np.empty((n_rows, n_columns, 3), np.int32)
    ceiling, pending = np.empty(n_columns), np.empty(len(nodes) + 2, np.int32)
    for row in range(n_rows):
        for column in range(n_columns):
            grid[row, column] = IMPOSSIBLE
    for item in range(n_items):
        front[item, 0] = front[item, 1] = 0
    front[n_items, 0], front[n_items, 1] = 0, 1
    entries[0, RIGHT], entries[0, WRONG], scores[0] = 0, 0, 0.0

    for s in range(len(found)):
        used, e, head = 1, bounds[s + 1] - 1, -1
        while e >= bounds[s]:
            # Combine the fronts of the tails of each edge into this item, in a grid of right by wrong brackets.
            head = edges[e, HEAD]
            low_row, high_row, low_column, high_column = n_rows, -1, n_columns, -1
            while e >= bounds[s] and edges[e, HEAD] == head:
                hits, misses = edges[e, RIGHT_BRACKETS], edges[e, BRACKETS] - edges[e, RIGHT_BRACKETS]
                for one in range(front[edges[e, FIRST], 0], front[edges[e, FIRST], 1]):
                    for two in range(front[edges[e, SECOND], 0], front[edges[e, SECOND], 1]):
                        right = hits + entries[one, RIGHT] + entries[two, RIGHT]
                        wrong = misses + entries[one, WRONG] + entries[two, WRONG]
                        row, column = (right, wrong) if f1 else (0, shift + wrong - right)
                        score = edge_scores[e] + scores[one] + scores[two]
                        if score >= grid[row, column]:
                            grid[row, column] = score
                            source[row, column, 0], source[row, column, 1], source[row, column, 2] = e, one, two
                            low_row, high_row = min(low_row, row), max(high_row, row)
                            low_column, high_column = min(low_column, column), max(high_column, column)
                e -= 1

            # Keep the cells that no cell with fewer right or more wrong brackets matches in score, and clear the grid.
            front[head, 0] = used
            for column in range(low_column, high_column + 1):
                ceiling[column] = IMPOSSIBLE
            for row in range(low_row, high_row + 1):
                best = IMPOSSIBLE
                for column in range(high_column, low_column - 1, -1):
                    score, best = grid[row, column], max(best, ceiling[column])
                    if score > best:
                        if used == capacity:
                            return False
                        entries[used, RIGHT], entries[used, WRONG], scores[used] = row, column - shift, score
                        for field in range(3):
                            entries[used, EDGE + field] = source[row, column, field]
                        used += 1
                        best = score
                    ceiling[column], grid[row, column] = best, IMPOSSIBLE
            front[head, 1] = used

        # The last item is the root. Choose its most violated entry, and trace that back.
        worst, choice = 0.0, 0
        for entry in range(front[head, 0], front[head, 1] if head >= 0 else 0):
            errors = truths[1, s] - entries[entry, RIGHT] + entries[entry, WRONG]
            loss = errors / max(1.0, errors + 2 * entries[entry, RIGHT]) if f1 else errors
            violation = loss ** powers[1] - loss ** powers[0] * (truths[0, s] - scores[entry])
            if violation > worst:
                worst, choice = violation, entry
        found[s] = choice > 0
        node, n_pending, pending[0] = 2 * word_start[s] - s - 1, 1, choice
        while n_pending:
            n_pending -= 1
            entry = pending[n_pending]
            if entry == 0:
                continue
            e = entries[entry, EDGE]
            if edges[e, CHAIN] >= 0:  # a node's chain comes first, and then its split and binary rule, if any
                node += 1
            if edges[e, CHAIN] >= 0 or edges[e, BINARY] >= 0:
                for field in range(5 if edges[e, CHAIN] >= 0 else 4):
                    nodes[node, field] = edges[e, field]
            pending[n_pending], pending[n_pending + 1] = entries[entry, TWO], entries[entry, ONE]
            n_pending += 2
    return True
