"""A table with a row for each node, and a file of edges between them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from structmargin.base.partial_labels import all_known
from structmargin.errors import ExampleError, InputError
from structmargin.io.output import listed, quoted
from structmargin.io.reading import Reading
from structmargin.io.source import source
from structmargin.tables.columns import find_columns, name_key
from structmargin.tables.formats.label_column import holds_numbers
from structmargin.tables.formats.records import Records, join_inputs, take_inputs
from structmargin.tables.table import canonical

from ..graph import Graph
from ..inputs import NodeSubset, Truth
from .edge_files import EdgeFile, NodeNumbers

_ID_NAMES = ("id", "node", "nodeid", "node_id", "node id", "name", "key")


@dataclass(eq=False)
class NodeTable(NodeSubset):
    """The command's examples are the `chosen` rows. The others are in the graph too, with any labels they have."""

    parts: list[Records]
    reading: Reading
    is_training: bool
    chosen: np.ndarray
    labels: list[object]  # of all rows; None if unknown, and a frozenset for a choice

    @classmethod
    def join(cls, tables: Sequence["NodeTable"]) -> "NodeTable":
        """One graph of the nodes of several files, which share their known nodes."""
        first = tables[0]
        parts = [part for table in tables for part in table.parts[: table._n_own]] + first.parts[first._n_own :]
        labels = [label for table in tables for label in table.labels[: len(table)]]
        chosen = np.arange(len(labels))
        return cls(parts, first.reading, first.is_training, chosen, labels + first.labels[len(first) :])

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
        """The column of --id, or one with a name such as `id`, or one whose values the edges name. Else ""."""
        if (first := self.parts[0]).cells is None:
            return ""
        grid, names = first.cells[0], list(first.names)
        if "id" in self.reading:
            return names[grid.resolve([self.reading["id"]], "--id")[0]]
        keys, wanted = [name_key(name) for name in names], edges.named()
        called = [keys.index(name_key(name)) for name in _ID_NAMES if name_key(name) in keys]
        texts = [at for at, cells in enumerate(grid.columns) if not holds_numbers(cells)]
        for at in [at for at in (*called, 0, *texts) if names[at] not in first.label_names]:
            cells = [canonical(cell) for cell in self._cells(names[at]) or ()]
            shared, is_distinct = len(wanted.intersection(cells)), len(set(cells)) == len(cells)
            if shared and (at in called or (is_distinct and 2 * shared > min(len(cells), len(wanted)))):
                return names[at]
        labels = {canonical(label) for label in self.labels if isinstance(label, str)}
        if (
            not called
            and wanted
            and wanted <= labels
            and 2 * len(labels) > len(self.labels)
            and "label" not in self.reading
        ):
            cause = f"the edges name the values of {listed(first.label_names)}, so that column is hardly the label"
            raise grid.source.error(None, f"{cause}. Name the label's column with --label")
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

    @property
    def _trained_rows(self) -> np.ndarray:
        """The chosen rows. Where some labels are unknown anyway, the held-out rows follow, as more such nodes."""
        if all_known(self.labels):
            return self.chosen
        return np.concatenate([self.chosen, np.setdiff1d(np.arange(len(self.labels)), self.chosen)])

    def example(self, y: Iterable[object]) -> tuple[Graph, Truth]:
        whole, rows, numbers = self.whole, self._trained_rows, np.full(len(self.labels), -1)
        numbers[rows] = np.arange(len(rows))
        kept = (numbers[whole.edges] >= 0).all(axis=1)
        features = None if whole.edge_features is None else whole.edge_features[kept]
        weights = [part.weights for part in self.parts if part.weights is not None]
        graph = Graph(take_inputs(whole.nodes, rows), numbers[whole.edges[kept]], features)
        labels = [*y, *[None] * (len(rows) - len(self))]
        return graph, Truth(labels, np.concatenate(weights)[rows] if weights else None)

    def fault(self, node: int, cause: str) -> InputError:
        if node < len(self):
            return ExampleError(node, cause)
        return InputError(f"{self.place(int(self._trained_rows[node]))}: {cause}")


def label_cells(records: Records) -> list[object]:
    """Each node's label as it is written: a text, or a list of them for a choice. None without the column."""
    if len(records.label_names) > 1:
        raise InputError(f"{records.place(0)}: a node takes one label, but there are several")
    if records.labels is None:
        return [None] * len(records)
    return [list(filter(None, row)) if any(row[1:]) else row[0] for row in records.labels.tolist()]
