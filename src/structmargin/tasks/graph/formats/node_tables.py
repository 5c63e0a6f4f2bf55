"""A table with a row for each node, and a file of edges between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from structmargin.errors import InputError
from structmargin.io.output import quoted
from structmargin.io.reading import Reading
from structmargin.io.source import source
from structmargin.tables.columns import find_columns, name_key
from structmargin.tables.formats.records import Records, join_inputs, take_inputs
from structmargin.tables.table import canonical

from ..graph import Graph
from ..inputs import NodeSubset
from .edge_files import EdgeFile, NodeNumbers

_ID_NAMES = ("id", "node", "nodeid", "node_id", "node id", "name", "key")


@dataclass(eq=False)
class NodeTable(NodeSubset):
    """The command's examples are the `chosen` rows. The others are in the graph too, with their labels known."""

    parts: list[Records]
    reading: Reading
    is_training: bool
    chosen: np.ndarray
    labels: list[object]  # of all rows; None for a blank

    @classmethod
    def of(cls, parts: list[Records], known: list[Records], reading: Reading, is_training: bool) -> "NodeTable":
        labels: list[object] = []
        for records in (*parts, *known):
            if records.labels is not None and records.labels.shape[1] != 1:
                raise InputError(f"{records.place(0)}: a node takes one label, but there are several")
            labels += (
                [None] * len(records) if records.labels is None else [cell or None for cell in records.labels[:, 0]]
            )
        return cls([*parts, *known], reading, is_training, np.arange(sum(map(len, parts))), labels)

    @classmethod
    def join(cls, tables: Sequence["NodeTable"]) -> "NodeTable":
        """One graph of the nodes of several files, which share their known nodes."""
        own = [table.parts[: table._n_own] for table in tables]
        first = tables[0]
        return cls.of(
            [part for each in own for part in each], first.parts[first._n_own :], first.reading, first.is_training
        )

    @property
    def _n_own(self) -> int:
        return int(np.searchsorted(self._starts, len(self.chosen)))

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *map(len, self.parts)])

    def __len__(self) -> int:
        return len(self.chosen)

    def take(self, indices: np.ndarray) -> "NodeTable":
        taken = replace(self, chosen=self.chosen[indices])
        vars(taken)["whole"] = self.whole
        return taken

    def place(self, example: int, token: int | None = None) -> str:
        """The file and line of a row, or of the node that an error in the whole graph names."""
        row = example if token is None else token
        part = int(np.searchsorted(self._starts, row, "right")) - 1
        return self.parts[part].place(row - self._starts[part])

    @cached_property
    def whole(self) -> Graph:
        """The graph of all rows, whose names are their identifiers."""
        edges = EdgeFile(source(self.reading["edges"], self.reading.get("encoding")))
        if self.is_training and "id_column" not in self.reading:
            self.reading["id_column"] = self._id_column(edges)
        if (names := self._names(edges)) is None:
            names, hint = (
                self._row_numbers(edges),
                " (these have no identifiers, so they are known by their rows' numbers)",
            )
        else:
            hint = ""
        ends, features = edges.edges(NodeNumbers(names, hint), self.reading, self.is_training)
        return Graph(join_inputs([part.X for part in self.parts]), ends, features, names=names)

    def _id_column(self, edges: EdgeFile) -> str:
        """The column of --id, or one with a name such as `id`, or the first if the edges name its values. Else ""."""
        if (first := self.parts[0]).cells is None:
            return ""
        grid, names = first.cells[0], list(first.names)
        if "id" in self.reading:
            return names[grid.resolve([self.reading["id"]], "--id")[0]]
        keys, wanted = [name_key(name) for name in names], edges.named()
        called = [keys.index(name_key(name)) for name in _ID_NAMES if name_key(name) in keys]
        for at in [at for at in (*called, 0) if names[at] not in first.label_names]:
            cells = [canonical(cell) for cell in self._cells(names[at]) or ()]
            shared, is_distinct = len(wanted.intersection(cells)), len(set(cells)) == len(cells)
            if shared and (at in called or (is_distinct and 2 * shared > min(len(cells), len(wanted)))):
                return names[at]
        return names[called[0]] if called else ""

    def _cells(self, name: str) -> list[str] | None:
        cells: list[str] = []
        for part in self.parts:
            if part.cells is None or (at := find_columns([name], list(part.names))[0]) is None:
                return None
            cells += [cell.strip() for cell in part.cells[0].columns[at]]
        return cells

    def _names(self, edges: EdgeFile) -> list[str] | None:
        is_settled = "id_column" in self.reading and (self.is_training or "id" not in self.reading)
        if not (column := self.reading["id_column"] if is_settled else self._id_column(edges)):
            return None
        if (names := self._cells(column)) is None:
            raise InputError(f"{self.place(0)}: the nodes' identifiers, {quoted(column)}, are missing; see --id")
        seen: dict[str, int] = {}
        for row, name in enumerate(names):
            if not name and self.is_training:
                raise InputError(f"{self.place(row)}: the node has no identifier in the column {quoted(column)}")
            if name and seen.setdefault(name, row) != row:
                raise InputError(f"{self.place(row)}: the node {quoted(name)} is also at {self.place(seen[name])}")
        return names

    def _row_numbers(self, edges: EdgeFile) -> list[str]:
        n_rows, first = len(self.labels), self.reading.get("first_node")
        if self.reading.get("subgraph") or (self.reading.get("known") and not self.is_training):
            raise InputError(f"{self.place(0)}: --subgraph and --known need a column of identifiers; name it with --id")
        if first is None:
            named = edges.named() | {canonical(column[0]) for column in edges.columns[:2] if column}
            if "0" not in named and str(n_rows) not in named and any(map(str.isdigit, named)):
                cause = "the nodes have no identifiers, and the edges do not show whether rows count from 0 or from 1"
                raise edges.source.error(None, f"{cause}. Give --first-node, or name a column with --id")
            first = int("0" not in named)
        return [str(first + row) for row in range(n_rows)]

    def subgraph(self) -> tuple[Graph, np.ndarray | None]:
        whole, numbers = self.whole, np.full(len(self.labels), -1)
        numbers[self.chosen] = np.arange(len(self.chosen))
        kept = (numbers[whole.edges] >= 0).all(axis=1)
        features = None if whole.edge_features is None else whole.edge_features[kept]
        weights = [part.weights for part in self.parts if part.weights is not None]
        graph = Graph(take_inputs(whole.nodes, self.chosen), numbers[whole.edges[kept]], features)
        return graph, np.concatenate(weights)[self.chosen] if weights else None
