"""The exact search for losses that do not add up over a tree's spans.

A bracket loss rises with the wrong brackets and falls with the right ones, and a violation rises with the loss and the
score. So each item of a forest keeps a front: its best score for each count of right and wrong brackets, less the
entries that another beats in all three.
"""

import numpy as np

from structmargin.native.jit import kernel

from .cky import BINARY, CHAIN, NONE
from .forests import BRACKETS, FIRST, HEAD, RIGHT_BRACKETS, SECOND

RIGHT, WRONG, EDGE, ONE, TWO = range(5)  # an entry's columns; ONE and TWO are entries of the edge's items


@kernel
def most_violated(
    edges: np.ndarray,
    gains: np.ndarray,
    bounds: np.ndarray,
    n_items: int,
    truths: np.ndarray,
    f1: bool,
    powers: tuple[float, float],
    shape: tuple[int, int],
    room: int,
    word_start: np.ndarray,
    nodes: np.ndarray,
    found: np.ndarray,
) -> bool:
    """Write each forest's most violated derivation, if one is violated. Returns False if `room` entries are too few.

    `truths` has the true trees' scores in row 0 and their numbers of brackets in row 1. `shape` exceeds the most right
    and wrong brackets in a tree. Without `f1` only wrong − right matters, so a front has one dimension.
    """
    entries, scores = np.empty((room, 5), np.int32), np.empty(room)
    front = np.empty((n_items + 1, 2), np.int32)  # item −1, the last, has the one empty entry 0
    n_rows, n_columns, shift = (shape[0], shape[1], 0) if f1 else (1, shape[0] + shape[1], shape[0])
    grid, source = np.empty((n_rows, n_columns)), np.empty((n_rows, n_columns, 3), np.int32)
    ceiling, pending = np.empty(n_columns), np.empty(len(nodes) + 2, np.int32)
    for row in range(n_rows):
        for column in range(n_columns):
            grid[row, column] = NONE
    for item in range(n_items):
        front[item, 0] = front[item, 1] = 0
    front[n_items, 0], front[n_items, 1] = 0, 1
    entries[0, RIGHT], entries[0, WRONG], scores[0] = 0, 0, 0.0

    for s in range(len(found)):
        used, e, head = 1, bounds[s + 1] - 1, -1
        while e >= bounds[s]:
            head = edges[e, HEAD]
            low_row, high_row, low_column, high_column = n_rows, -1, n_columns, -1
            while e >= bounds[s] and edges[e, HEAD] == head:
                hits, misses = edges[e, RIGHT_BRACKETS], edges[e, BRACKETS] - edges[e, RIGHT_BRACKETS]
                for one in range(front[edges[e, FIRST], 0], front[edges[e, FIRST], 1]):
                    for two in range(front[edges[e, SECOND], 0], front[edges[e, SECOND], 1]):
                        right = hits + entries[one, RIGHT] + entries[two, RIGHT]
                        wrong = misses + entries[one, WRONG] + entries[two, WRONG]
                        row, column = (right, wrong) if f1 else (0, shift + wrong - right)
                        score = gains[e] + scores[one] + scores[two]
                        if score >= grid[row, column]:
                            grid[row, column] = score
                            source[row, column, 0], source[row, column, 1], source[row, column, 2] = e, one, two
                            low_row, high_row = min(low_row, row), max(high_row, row)
                            low_column, high_column = min(low_column, column), max(high_column, column)
                e -= 1

            front[head, 0] = used
            for column in range(low_column, high_column + 1):
                ceiling[column] = NONE
            for row in range(low_row, high_row + 1):
                best = NONE
                for column in range(high_column, low_column - 1, -1):
                    score, best = grid[row, column], max(best, ceiling[column])
                    if score > best:
                        if used == room:
                            return False
                        entries[used, RIGHT], entries[used, WRONG], scores[used] = row, column - shift, score
                        for field in range(3):
                            entries[used, EDGE + field] = source[row, column, field]
                        used += 1
                        best = score
                    ceiling[column], grid[row, column] = best, NONE
            front[head, 1] = used

        worst, choice = 0.0, 0
        for entry in range(front[head, 0], front[head, 1] if head >= 0 else 0):
            errors = truths[1, s] - entries[entry, RIGHT] + entries[entry, WRONG]
            loss = errors / max(1.0, errors + 2 * entries[entry, RIGHT]) if f1 else errors
            violation = loss ** powers[1] - loss ** powers[0] * (truths[0, s] - scores[entry])
            if violation > worst:
                worst, choice = violation, entry
        found[s] = choice > 0
        node, waiting, pending[0] = 2 * word_start[s] - s - 1, 1, choice
        while waiting:
            waiting -= 1
            entry = pending[waiting]
            if entry == 0:
                continue
            e = entries[entry, EDGE]
            if edges[e, CHAIN] >= 0:  # a node's chain comes first, and then its split and binary rule, if any
                node += 1
            if edges[e, CHAIN] >= 0 or edges[e, BINARY] >= 0:
                for field in range(5 if edges[e, CHAIN] >= 0 else 4):
                    nodes[node, field] = edges[e, field]
            pending[waiting], pending[waiting + 1] = entries[entry, TWO], entries[entry, ONE]
            waiting += 2
    return True
