"""Labels and taxonomies in the forms that people have them, and their place in a `Taxonomy`."""

import math
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from typing import Any
from unicodedata import normalize

import numpy as np

from structmargin import limits
from structmargin.errors import ExampleError, InputError

from .hierarchy import ROOT, Taxonomy
from .separators import find_separator

Path = tuple[Hashable, ...]  # the steps from a top node down to a node


class Hierarchy:
    """A `Taxonomy` and the way in which labels name its nodes: by their path, or by the node's own name."""

    found = ""  # if no separator was given, the one detected in the paths, with its surrounding spaces

    def __init__(
        self, parents_of: Mapping[Hashable, Iterable[Hashable]], by_path: bool, separator: str, closed: bool
    ) -> None:
        """A `closed` hierarchy was declared, so a label outside it is an error rather than a new class."""
        self.taxonomy = Taxonomy(parents_of)
        self.by_path, self.separator, self.closed = by_path, separator, closed
        # The only top node of a declared graph is that graph's root. Paths start below the root.
        named_root = not by_path and np.count_nonzero(self.taxonomy.depth == 1) == 1
        self.level = np.maximum(self.taxonomy.depth - int(named_root), 0)

    @classmethod
    def build(
        cls, declared: object, labels: Collection[Hashable], separator: str | None, found: str = ""
    ) -> "Hierarchy":
        """From the parameter `taxonomy` or, where that is None, from the paths in labels (see `plain_labels`).

        Without a `separator`, it is the one that was `found` in training, or else the one that the paths show.
        """
        declared = None if declared is None else plain_taxonomy(declared)
        if separator is not None:
            return cls._split(declared, labels, separator)
        found = found or find_separator(labels if declared is None else declared if isinstance(declared, list) else ())
        hierarchy = cls._split(declared, labels, found.strip())
        hierarchy.found = found
        return hierarchy

    @classmethod
    def _split(
        cls, declared: Mapping[Hashable, list[Hashable]] | list[str] | None, labels: Iterable[Hashable], separator: str
    ) -> "Hierarchy":
        if not isinstance(separator, str) or not separator:
            raise InputError(f"separator must be a non-empty string, not {separator!r}")
        if declared is None:
            return cls(_path_parents(_paths_of(labels, separator)), True, separator, closed=False)
        if isinstance(declared, Mapping):
            parents_of: dict[Hashable, list[Hashable]] = {node: [] for node in declared}
            for parent, children in declared.items():
                for child in children:
                    parents_of.setdefault(child, []).append(parent)
            return cls(parents_of, False, separator, closed=True)
        try:
            paths = _paths_of(declared, separator)
        except ExampleError as error:
            raise InputError(f"the taxonomy, entry {error.example}: {error.cause}") from None
        return cls(_path_parents(paths), True, separator, closed=True)

    def including(self, labels: Iterable[Hashable]) -> "Hierarchy":
        """This hierarchy, extended by any new paths unless it is closed. Extending it may renumber the nodes."""
        if self.closed:
            return self
        new = _paths_of(labels, self.separator) - self.taxonomy.index.keys()
        if not new:
            return self
        known = [key for key in self.taxonomy.keys if isinstance(key, tuple)]
        grown = Hierarchy(_path_parents([*known, *new]), True, self.separator, False)
        grown.found = self.found
        return grown

    def node(self, label: Hashable) -> int:
        """The node that a plain label names."""
        if isinstance(label, tuple) and not self.by_path:
            raise InputError("with a taxonomy of named nodes, a label is one node, not a row of levels")
        if not self.by_path and is_blank(label):
            raise InputError("the label is empty")
        key = path_of(label, self.separator) if self.by_path else label
        if (node := self.taxonomy.index.get(key)) is None:
            node = next((at for at, other in enumerate(self.taxonomy.keys) if composed(other) == composed(key)), None)
        if node is None:
            raise InputError(f"the taxonomy has no node {label!r}")
        return node

    def encode(self, labels: list[Hashable], blank_is_root: bool = False) -> np.ndarray:
        """The node of each plain label."""
        nodes = {}
        for example, label in _distinct(labels):
            try:
                nodes[label] = ROOT if blank_is_root and is_blank(label) else self.node(label)
            except InputError as error:
                raise ExampleError(example, str(error)) from None
        return np.fromiter(map(nodes.__getitem__, labels), np.int32, len(labels))

    def name(self, node: int) -> Any:
        """A node as one value: its name, or its path joined by the separator. The root's is None."""
        key = self.taxonomy.keys[node]
        if not isinstance(key, tuple):
            return key
        return key[0] if len(key) == 1 else (self.found or self.separator).join(map(str, key))


def plain_labels(y: object) -> list[Any]:
    """Convert labels to plain Python values. A row of levels becomes a tuple, and any missing value None."""
    if isinstance(y, str | bytes | Mapping) or not isinstance(y, Iterable) or getattr(y, "ndim", 1) not in (1, 2):
        raise InputError("labels must be a list of paths or nodes, or a table with a column for each level")
    if hasattr(y, "ndim"):
        table = np.asarray(y, dtype=object)
        y = (table.ravel() if table.shape[1:] == (1,) else table).tolist()
    labels = []
    for example, label in enumerate(y):
        try:
            labels.append(plain_label(label))
        except InputError as error:
            raise ExampleError(example, str(error)) from None
    return labels


def plain_label(label: object) -> Hashable:
    return tuple(map(_plain, label)) if isinstance(label, list | tuple | np.ndarray) else _plain(label)


def _plain(value: object) -> Hashable:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value).__name__ == "NAType" or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, str | int) or (isinstance(value, float) and value.is_integer()):
        return value
    raise InputError(f"{value!r} cannot name a class: use text, an integer, a boolean or a whole float")


def composed(name: object) -> object:
    """A name or a path in Unicode's composed form, so that spellings that look the same are equal."""
    if isinstance(name, tuple):
        return tuple(map(composed, name))
    return normalize("NFC", name) if isinstance(name, str) else name


def is_blank(label: Hashable) -> bool:
    if isinstance(label, tuple):
        return all(map(is_blank, label))
    return label is None or (isinstance(label, str) and not label.strip())


def path_of(label: Hashable, separator: str) -> Path:
    """The steps of a path or a row of levels. Spaces around a step and a separator at either end mean nothing."""
    if isinstance(label, str):
        steps: list[Hashable] = [*label.strip().removeprefix(separator).split(separator)]
    else:
        steps = list(label) if isinstance(label, tuple) else [label]
    while steps and is_blank(steps[-1]):
        steps.pop()
    if not steps:
        raise InputError(f"the path {label!r} is empty")
    if any(map(is_blank, steps)):
        raise InputError(f"the path {label!r} has an empty level above a filled one")
    return tuple(step.strip() if isinstance(step, str) else step for step in steps)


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
        if is_blank(_plain(pair[0])):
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
    if is_blank(node := _plain(value)):
        raise InputError(f"the taxonomy has a node with the empty name {value!r}")
    return node


def _distinct(labels: Iterable[Hashable]) -> Iterator[tuple[int, Hashable]]:
    """Each label where it first occurs."""
    seen = set()
    for example, label in enumerate(labels):
        if label not in seen:
            seen.add(label)
            yield example, label


def _paths_of(labels: Iterable[Hashable], separator: str) -> set[Path]:
    paths = set()
    for example, label in _distinct(labels):
        try:
            path = path_of(label, separator)
        except InputError as error:
            raise ExampleError(example, str(error)) from None
        limits.TREE_DEPTH.check(len(path), f"the path that starts with {path[0]!r}")
        paths.add(path)
    return paths


def _path_parents(paths: Iterable[Path]) -> dict[Hashable, list[Hashable]]:
    parents_of: dict[Hashable, list[Hashable]] = {}
    for path in paths:
        while path and path not in parents_of:
            parents_of[path] = [path[:-1]] if len(path) > 1 else []
            path = path[:-1]
    return parents_of
