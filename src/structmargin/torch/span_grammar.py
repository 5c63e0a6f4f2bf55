"""The grammar under which the chart parser finds any set of labelled spans that do not cross.

An ITEM is a labelled span or a bare word. A span of several words is a PAIR: an item, and then either an item or the
REST, which is a pair without a label. Unlabelled spans thus branch only to the right, so each set of spans has exactly
one derivation. A binary tree has no REST and no bare word.
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from structmargin.errors import InputError
from structmargin.ragged import bounds_of
from structmargin.tasks.grammar.search.cky import BOTTOM, PARENT, TOP, Tables

_WORD, _ITEM, _PAIR, _REST = range(4)  # the symbols, of which the first is the only tag
N_RULES = 3  # two binary rules and the root. All have the weight 0.
_ROOT_WEIGHT = 2


@lru_cache(maxsize=8)
def span_grammar(n_labels: int, binary: bool) -> Tables:
    """Chain l puts label l on a word and chain L + l on a pair. Chains 2L and 2L + 1 leave them without a label."""
    rights = [_ITEM] if binary else [_ITEM, _REST]
    rules = np.array([(0, 0, 0, _PAIR, _ITEM, right, 0, group) for group, right in enumerate(rights)])
    ends = [(_ITEM, _WORD)] * n_labels + [(_ITEM, _PAIR)] * n_labels
    ends += [] if binary else [(_ITEM, _WORD), (_REST, _PAIR)]
    chains = np.array([(0, 0, 0, N_RULES, top, bottom) for top, bottom in ends])
    root = np.full(4, N_RULES)
    root[rights] = _ROOT_WEIGHT
    no_rules = np.zeros(0, np.int64)  # No rule has the tag itself as a child.
    keys = no_rules, no_rules, rules[:, PARENT], chains[:, BOTTOM], chains[:, TOP]
    starts = bounds_of([len(own) for own in keys])[:-1, None] + [np.sort(own).searchsorted(range(5)) for own in keys]
    arrays = {
        "binary": rules,
        "chain": chains,
        "root": root,
        "starts": starts,
        "members": np.concatenate([np.argsort(own, kind="stable") for own in keys]),
        "label_start": np.minimum(np.arange(len(chains) + 1), 2 * n_labels),
        "labels": np.tile(np.arange(n_labels), 2),
        "counted": np.ones(n_labels),
        "part": np.arange(n_labels),
        "hook_start": np.arange(len(rules) + 1),
    }
    return Tables(**{name: np.array(array, np.int64) for name, array in arrays.items()}, n_tags=1, n_rules=N_RULES)


def derivation(
    spans: Iterable[tuple[int, int, int]], n_words: int, n_labels: int
) -> list[tuple[int, int, int, int, int]]:
    """The (start, split, end, rule, chain) of each node in preorder, for some (start, end, label) with start < end."""
    labels = {(i, j): label for i, j, label in spans}
    ordered, around = sorted(labels, key=lambda span: (span[0], -span[1])), [(0, n_words)]
    for i, j in ordered:
        while around[-1][1] <= i:
            around.pop()
        if j > around[-1][1]:
            (a, b), words = around[-1], "words {} to {}".format
            raise InputError(f"the phrases over {words(a, b - 1)} and {words(i, j - 1)} cross")
        around.append((i, j))
    nodes, pending, upcoming = [], [(0, n_words)], 0
    while pending:
        i, j = pending.pop()
        label = labels.get((i, j))
        upcoming += label is not None
        is_pair = j > i + 1
        chain = 2 * n_labels + is_pair if label is None else n_labels * is_pair + label
        if not is_pair:
            nodes.append((i, i, j, -1, chain))
            continue
        k = ordered[upcoming][1] if upcoming < len(ordered) and ordered[upcoming][0] == i else i + 1
        nodes.append((i, k, j, int(j > k + 1 and (k, j) not in labels), chain))
        pending += [(k, j), (i, k)]
    return nodes


def chain_labels(chains: np.ndarray, n_labels: int) -> np.ndarray:
    """The label that each chain gives its span, or −1."""
    return np.where(chains < 2 * n_labels, chains % n_labels, -1)
