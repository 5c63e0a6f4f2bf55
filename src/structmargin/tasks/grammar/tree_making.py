"""From derivations to `Tree` objects.

For a short sentence, making its tree can take longer than the parse, so the work is done for a whole batch at once.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import fields
from itertools import pairwise, repeat

import numpy as np

from structmargin.native.garbage import collection_paused
from structmargin.ragged import bounds_of, ranges

from .binarising import FOREST
from .search.cky import CHAIN, END, START
from .trees import Phrase, Tree

_SETTERS = [getattr(Tree, field.name).__set__ for field in fields(Tree)]  # of words, tags, phrases and wrapper


@collection_paused()
def make_trees(
    names: tuple[str, ...],
    name_start: np.ndarray,
    nodes: np.ndarray,
    words: Sequence[tuple[str, ...]],
    tags: Sequence[tuple[str, ...]],
    lengths: np.ndarray,
    wrapper: str | None,
) -> list[Tree]:
    """A tree for each sentence. A sentence of n words has the next 2n − 1 nodes.

    Unary chain u stands for the labels `names[name_start[u] : name_start[u + 1]]`. If `wrapper` is None, a tree with
    several top phrases still gets one.
    """
    first_node = bounds_of(2 * lengths - 1)
    if not len(words) == len(tags) == len(lengths) or len(nodes) != first_node[-1] or not lengths.all():
        raise ValueError("the derivations do not fit the sentences")
    n_labels = np.diff(name_start)[nodes[:, CHAIN]]
    phrases = _phrases(names, name_start, nodes, n_labels)
    own_phrases = [phrases[start:end] for start, end in pairwise(bounds_of(n_labels)[first_node].tolist())]
    wrappers: Iterable[str | None] = repeat(wrapper)
    if wrapper is None:
        wrappers = np.where((lengths > 1) & (n_labels[first_node[:-1]] == 0), FOREST, np.array(None)).tolist()
    # Filling in each field for all trees is several times faster than the constructor of a frozen dataclass.
    trees = list(map(Tree.__new__, repeat(Tree, len(lengths))))
    for setter, values in zip(_SETTERS, (words, tags, own_phrases, wrappers), strict=True):
        deque(map(setter, trees, values), maxlen=0)
    return trees


def _phrases(
    names: tuple[str, ...], name_start: np.ndarray, nodes: np.ndarray, n_labels: np.ndarray
) -> tuple[Phrase, ...]:
    """The phrases of all nodes, in order. Equal ones share a tuple, which saves memory and garbage collection."""
    labelled = nodes[np.flatnonzero(n_labels)].astype(np.int64)
    first, stop = name_start[labelled[:, CHAIN]], name_start[labelled[:, CHAIN] + 1]
    base = labelled[:, END].max(initial=0) + 1
    spans = np.repeat(labelled[:, START] * base + labelled[:, END], stop - first)
    codes, inverse = np.unique(ranges(first, stop) * base**2 + spans, return_inverse=True)
    labels = map(names.__getitem__, (codes // base**2).tolist())
    distinct = zip(labels, (codes // base % base).tolist(), (codes % base).tolist(), strict=True)
    return tuple(np.fromiter(distinct, object, len(codes))[inverse].tolist())
