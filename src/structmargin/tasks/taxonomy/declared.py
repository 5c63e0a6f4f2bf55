"""A declared taxonomy in the forms that people have it: pairs, nested mappings, a graph or paths."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from structmargin.errors import InputError

from .labels import is_blank, plain_value


def plain_taxonomy(declared: Any) -> dict[Any, list[Any]] | list[str]:
    """A declared taxonomy as a parent-to-children dict, or as a list of paths."""
    if hasattr(declared, "adj") and hasattr(declared, "is_directed"):
        if not declared.is_directed():
            raise InputError("the taxonomy's graph must be directed, from parents to children")
        declared = {node: list(children) for node, children in declared.adj.items()}
    if isinstance(declared, Mapping):
        children_of = _children_from_nested(declared)
    elif isinstance(declared, Iterable) and not isinstance(declared, str | bytes):
        entries = np.asarray(declared, dtype=object).tolist() if hasattr(declared, "ndim") else list(declared)
        if entries and all(isinstance(entry, str) for entry in entries):
            return [str(entry) for entry in entries]
        children_of = _children_from_pairs(entries)
    else:
        raise InputError("taxonomy must be (parent, child) pairs, a parent-to-children mapping, a graph or paths")
    if not children_of:
        raise InputError("the taxonomy is empty")
    return children_of


def _children_from_pairs(pairs: list[object]) -> dict[Hashable, list[Hashable]]:
    """Each node's children, from (parent, child) pairs. A pair with a blank parent declares a top node."""
    children_of: dict[Hashable, list[Hashable]] = {}
    for pair in pairs:
        if not isinstance(pair, list | tuple | np.ndarray) or len(pair) != 2:
            raise InputError(f"the taxonomy's entry {pair!r} is not a (parent, child) pair")
        if is_blank(plain_value(pair[0])):
            children_of.setdefault(_node(pair[1]), [])
        else:
            children_of.setdefault(_node(pair[0]), []).append(_node(pair[1]))
    return children_of


def _children_from_nested(nested: Mapping[object, Any]) -> dict[Hashable, list[Hashable]]:
    """Each node's children, from a mapping whose values are names, mappings of the same kind, lists or None."""
    children_of: dict[Hashable, list[Hashable]] = {}
    queue, seen = [nested], {id(nested)}
    for mapping in queue:
        for parent, below in mapping.items():
            children = children_of.setdefault(_node(parent), [])
            several = isinstance(below, Iterable) and not isinstance(below, str | Mapping)
            for child in below if several else [] if below is None else [below]:
                children.extend(map(_node, child if isinstance(child, Mapping) else [child]))
                if isinstance(child, Mapping) and id(child) not in seen:
                    seen.add(id(child))
                    queue.append(child)
    return children_of


def _node(value: object) -> Hashable:
    if is_blank(node := plain_value(value)):
        raise InputError(f"the taxonomy has a node with the empty name {value!r}")
    return node
