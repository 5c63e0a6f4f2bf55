"""Which node of a taxonomy a label names, and the taxonomy that paths imply."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from structmargin import limits
from structmargin.errors import ExampleError, InputError

from .declared import plain_taxonomy
from .hierarchy import ROOT, Taxonomy
from .labels import Path, composed, is_blank, path_of
from .separators import find_separator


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
