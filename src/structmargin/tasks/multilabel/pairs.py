"""The pairs of labels that get a weight, as rows of two label numbers, the lower first."""

from collections.abc import Collection, Iterable

import numpy as np

from structmargin import limits
from structmargin.base.labels import Labels, with_unicode_forms
from structmargin.engine.scoring.rows import SparseRows
from structmargin.errors import InputError

NAMES = ("auto", "none", "tree", "full")
MOST_FOR_AUTO = 14  # labels. With more, scoring every set would take most of the time of training.


def check_pairs(pairs: object) -> None:
    if pairs not in NAMES if isinstance(pairs, str) else not isinstance(pairs, Collection):
        raise InputError(f"pairs must be one of {', '.join(map(repr, NAMES))} or a list of pairs, not {pairs!r}")


def all_pairs(n_labels: int) -> np.ndarray:
    limits.SEARCH_BYTES.check(256 * n_labels**2, f"all pairs of {n_labels:,} labels")
    return np.column_stack(np.triu_indices(n_labels, 1)).astype(np.int64)


def listed_pairs(pairs: Iterable[object], labels: Labels) -> np.ndarray:
    """A user's pairs of labels. A pair that is given twice, in either order, gets one weight."""
    numbers, found = with_unicode_forms(labels.numbers), dict[tuple[int, ...], None]()
    for given in pairs:
        pair = given.tolist() if isinstance(given, np.ndarray) else given
        if isinstance(pair, str) or not isinstance(pair, Collection) or len(pair) != 2:
            raise InputError(f"each of the pairs must be two labels, not {pair!r}")
        for label in pair:
            if not np.isscalar(label) or label not in numbers:
                raise InputError(f"the pair {pair!r} names {label!r}, which is not a training label")
        first, second = sorted(numbers[label] for label in pair)
        if first == second:
            raise InputError(f"the pair {pair!r} joins a label to itself")
        found[first, second] = None
    return np.array(list(found), np.int64).reshape(-1, 2)


def joint_counts(sets: SparseRows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two labels of each pair that occurs, and in how many rows it does. A label is paired with itself too."""
    matrix = sets.to_scipy()
    counts = (matrix.T @ matrix).tocoo()
    return counts.row, counts.col, counts.data


def chow_liu(both: np.ndarray, n_rows: int) -> np.ndarray:
    """The spanning tree of the greatest mutual information, by Prim's algorithm. `both` has the joint counts."""
    present = both.diagonal()
    absent = n_rows - present

    def information(label: int) -> np.ndarray:
        first_only, second_only = present[label] - both[label], present - both[label]
        joint = np.array([both[label], first_only, second_only, absent - first_only])
        if_independent = np.array([own[label] * other for own in (present, absent) for other in (present, absent)])
        return (joint * np.log(np.maximum(joint, 1) * n_rows / np.maximum(if_independent, 1))).sum(axis=0)

    best, nearest = np.full(len(both), -np.inf), np.zeros(len(both), np.int64)
    is_outside, newest, pairs = np.ones(len(both), np.bool_), 0, []
    for _ in range(len(both) - 1):
        is_outside[newest], shared = False, information(newest)
        nearest[shared > best], best = newest, np.maximum(best, shared)
        newest = int(np.where(is_outside, best, -np.inf).argmax())
        pairs.append(sorted((int(nearest[newest]), newest)))
    return np.array(sorted(pairs), np.int64).reshape(-1, 2)
