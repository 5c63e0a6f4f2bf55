"""From derivations to `Tree` objects, in compiled code.

For a short sentence, making its tree in Python and then collecting garbage take longer than the parse. A tree holds
only tuples, strings and numbers, so it is part of no cycle, and the collector is told to pass it by.
"""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from structmargin.native.cpython import (
    clear_error,
    give_to_tuple,
    hold,
    list_append,
    new_instance,
    new_tuple,
    release,
    set_attribute,
    tuple_item,
    untrack,
)
from structmargin.native.jit import locked_kernel

from .binarising import FOREST
from .search.cky import CHAIN, END, START
from .trees import Tree

_FIELDS = tuple(field.name for field in fields(Tree))  # words, tags, phrases, wrapper
_RECENT = 1024  # phrases that are remembered


def make_trees(
    names: tuple[str, ...],
    name_start: np.ndarray,
    nodes: np.ndarray,
    words: Sequence[tuple[str, ...]],
    tags: Sequence[tuple[str, ...]],
    lengths: np.ndarray,
    wrapper: str | None,
) -> list[Tree]:
    """A tree for each sentence, which has the next 2n − 1 nodes. Chain u stands for names[name_start[u]:...[u + 1]].

    Where `wrapper` is None, a tree with several tops still gets one.
    """
    if not len(words) == len(tags) == len(lengths) or len(nodes) != 2 * lengths.sum() - len(words) or not lengths.all():
        raise ValueError("the derivations do not fit the sentences")
    trees: list[Tree] = []
    positions, wrappers = tuple(range(lengths.max(initial=0) + 1)), (wrapper, FOREST if wrapper is None else wrapper)
    objects: Any = Tree, _FIELDS, tuple(names), positions, tuple(words), tuple(tags), wrappers, trees
    recent = np.zeros((_RECENT, 3), np.int64)
    if not _make_trees(np.array(list(map(id, objects)), np.int64), name_start, nodes, lengths, recent):
        raise MemoryError
    return trees


@locked_kernel
def _phrase(names: int, positions: int, name: int, start: Any, end: Any, recent: np.ndarray) -> int:
    """A reference to (label, start, end), or 0 if memory has run out. Equal phrases mostly share one tuple."""
    label, span = tuple_item(names, name), start << 32 | end
    slot = recent[np.uint64(((label >> 4) + 61 * start + 4099 * end) & (_RECENT - 1))]
    if slot[0] == label and slot[1] == span:
        hold(slot[2])
        return slot[2]
    phrase = new_tuple(3)
    if phrase != 0:
        untrack(phrase)
        items = label, tuple_item(positions, start), tuple_item(positions, end)
        for place in range(3):
            hold(items[place])
            give_to_tuple(phrase, place, items[place])
        slot[0], slot[1], slot[2] = label, span, phrase  # the tree that gets it keeps it alive
    return phrase


@locked_kernel
def _phrases(names: int, positions: int, name_start: np.ndarray, nodes: np.ndarray, recent: np.ndarray) -> int:
    """A new tuple of one derivation's phrases, or 0 if memory has run out."""
    count = 0
    for node in range(len(nodes)):
        count += name_start[nodes[node, CHAIN] + 1] - name_start[nodes[node, CHAIN]]
    phrases, place = new_tuple(count), 0
    if phrases == 0:
        return 0
    untrack(phrases)
    for node in range(len(nodes)):
        for name in range(name_start[nodes[node, CHAIN]], name_start[nodes[node, CHAIN] + 1]):
            phrase = _phrase(names, positions, name, np.int64(nodes[node, START]), np.int64(nodes[node, END]), recent)
            if phrase == 0:
                release(phrases)
                return 0
            give_to_tuple(phrases, place, phrase)
            place += 1
    return phrases


@locked_kernel
def _make_trees(
    objects: np.ndarray, name_start: np.ndarray, nodes: np.ndarray, lengths: np.ndarray, recent: np.ndarray
) -> bool:
    kind, field_names, names, positions, words, tags, wrappers, trees = objects
    first = 0
    for s in range(len(lengths)):
        own = nodes[first : first + 2 * lengths[s] - 1]
        first += len(own)
        several = len(own) > 1 and name_start[own[0, CHAIN]] == name_start[own[0, CHAIN] + 1]
        phrases = _phrases(names, positions, name_start, own, recent)
        tree = new_instance(kind, 0) if phrases else 0
        failed = tree == 0
        if tree:
            untrack(tree)
            values = tuple_item(words, s), tuple_item(tags, s), phrases, tuple_item(wrappers, several)
            for field in range(len(values)):
                failed |= set_attribute(tree, tuple_item(field_names, field), values[field]) != 0
            failed |= list_append(trees, tree) != 0
        release(phrases)
        release(tree)
        if failed:
            clear_error()
            return False
    return True
