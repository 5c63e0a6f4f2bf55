"""JSON Lines with a graph on each line, and NetworkX's node-link objects."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from structmargin.errors import InputError
from structmargin.io.jsonl import json_lines
from structmargin.io.output import listed, quoted
from structmargin.io.reading import Reading
from structmargin.io.source import Source
from structmargin.tables.columns import choices
from structmargin.tables.formats.term_lists import as_words, is_whole_numbers, varying_keys
from structmargin.tables.table import Table, objects

from ..graph import Graph
from ..inputs import Truth

_NODE_KEYS = ("nodes", "grid", "features", "x")
_LABEL_KEYS = ("labels", "label", "y", "class")
_EDGE_KEYS = ("edges", "links")
_ENDS = ("source", "target")

Object = dict[str, Any]


class Item(NamedTuple):
    line: int
    graph: Graph
    truth: Truth  # whose labels are flat, or None
    weight: float
    name: Object  # the keys that name the graph


def read_graphs(source: Source, reading: Reading, purpose: str) -> Iterator[Item]:
    """Training adds to `reading` the keys that it used and their widths, so that later files are read alike."""
    for line, value in json_lines(source):
        try:
            if not isinstance(value, dict):
                raise InputError('a graph must be an object such as {"nodes": ..., "edges": ..., "labels": ...}')
            yield _item(line, value, reading, purpose)
        except InputError as error:
            raise source.error(line, str(error)) from None


def _key(item: Mapping[str, object], wanted: Sequence[str]) -> str | None:
    """The first of these keys that the object has, in any letter case."""
    folded = {key.strip().casefold(): key for key in item}
    return next((key if key in item else folded[key.casefold()] for key in wanted if key.casefold() in folded), None)


def _list(item: Object, key: str) -> list[Any]:
    if (found := _key(item, [key])) is None:
        raise InputError(f"the graph lacks the key {quoted(key)}; it has {listed(item)}")
    if not isinstance(item[found], list):
        raise InputError(f"{quoted(found)} must be a list")
    return item[found]


def _item(line: int, item: Object, reading: Reading, purpose: str) -> Item:
    keys = [key.strip() for each in choices(reading.get("nodes")) for key in each.split(",")]
    if not keys:
        if (key := _key(item, _NODE_KEYS)) is None:
            cause = f"the graph has no key `nodes` or `grid`, but {listed(item)}"
            raise InputError(f"{cause}. Name the keys of the nodes' features with --nodes, or give a table's --edges")
        keys = [key]
    values, shape = {key: _list(item, key) for key in keys}, None
    if (edge_key := _key(item, _EDGE_KEYS)) is None:
        shape = _grid_shape(values[keys[0]], keys[0])
        values = {key: _cells(rows, shape, key) for key, rows in values.items()}
    nodes, label_keys = values[keys[0]], choices(reading.get("label")) or _LABEL_KEYS
    for key in [key for key in keys if len(values[key]) != len(nodes)][:1]:
        raise InputError(f"{quoted(key)} has {len(values[key]):,} nodes, but {quoted(keys[0])} has {len(nodes):,}")
    labels, names = None, None
    if nodes and all(isinstance(node, dict) for node in nodes):
        features, labels, names = _node_objects(nodes, label_keys)
        term_lists = _term_lists(features, reading, purpose)
        values[keys[0]] = [_flat(node, term_lists) for node in features]
    if (label_key := _key(item, label_keys)) is not None and (labels is None or isinstance(item[label_key], list)):
        labels = None if item[label_key] is None else _cells(_list(item, label_key), shape, label_key)
    if labels is None and purpose != "predict" and nodes:
        present = [*(nodes[0] if isinstance(nodes[0], dict) else ()), *item]
        raise InputError(f"the graph has no labels among {listed(present)}; name their key with --label")
    if labels is not None and len(labels) != len(nodes) and purpose != "predict":
        raise InputError(f"the graph has {len(nodes):,} nodes, but {len(labels):,} labels")
    table = _table(values, reading, purpose)
    if shape is None:
        graph = Graph(table, *_edges(item, _list(item, str(edge_key)), names, reading, purpose), names=names)
    else:
        grid = Graph.grid(
            np.empty((*shape, 0)), reading.get("neighbours", 4), directions=reading.get("directions", False)
        )
        graph = replace(grid, nodes=table)
    weight, node_weights = _weights(item, shape, reading) if purpose == "train" else (1.0, None)
    name = {key: item[key] for key in filter(None, (_key(item, ["id"]), _key(item, ["name"])))}
    return Item(line, graph, Truth(labels or (None if nodes else []), node_weights), weight, name)


def _grid_shape(rows: list[Any], key: str) -> tuple[int, int]:
    """A graph with no edges is a grid only where it cannot be a list of nodes whose edges were left out."""
    first = rows[0] if rows else None
    if not isinstance(first, list) or not first or not (key.casefold() == "grid" or isinstance(first[0], list | dict)):
        raise InputError('the graph has no key `edges`. Give it one, which may be [], or call a grid\'s rows "grid"')
    return len(rows), len(first)


def _cells(rows: list[Any], shape: tuple[int, int] | None, key: str) -> list[Any]:
    """A grid's cells row by row. They may be given so already."""
    if shape is None or (len(rows) == shape[0] * shape[1] and (shape[1] > 1 or not isinstance(rows[0], list))):
        return rows
    if len(rows) != shape[0]:
        raise InputError(f"{quoted(key)} has {len(rows):,} rows, but the grid has {shape[0]:,}")
    for at, row in enumerate(rows):
        if not isinstance(row, list) or len(row) != shape[1]:
            raise InputError(f"row {at} of {quoted(key)} must be a list of {shape[1]:,} cells, as the grid's first is")
    return [cell for row in rows for cell in row]


def _node_objects(
    nodes: list[Object], label_keys: Sequence[str]
) -> tuple[list[Object], list[Any] | None, list[Any] | None]:
    """The nodes' features, and their labels and identifiers if they have any."""
    every = dict.fromkeys(key for node in nodes for key in node)
    label, name = _key(every, label_keys), _key(every, ["id"])
    names = None if name is None else [_hashable(node.get(name)) for node in nodes]
    seen: dict[object, int] = {}
    for at, each in enumerate(names or ()):
        if seen.setdefault(each, at) != at:
            raise InputError(f"nodes {seen[each]} and {at} have the same id, {quoted(each)}")
    features = [{key: value for key, value in node.items() if key not in (label, name)} for node in nodes]
    return features, None if label is None else [node.get(label) for node in nodes], names


def _hashable(name: object) -> object:
    return tuple(map(_hashable, name)) if isinstance(name, list) else str(name) if isinstance(name, dict) else name


def _term_lists(nodes: list[Object], reading: Reading, purpose: str) -> list[str]:
    """The keys whose whole numbers stand for terms: those of --text, and those that vary in the first graph."""
    if purpose == "train" and "term_lists" not in reading:
        found = varying_keys(enumerate(nodes))
        varying = [key for key, odd in found.items() if odd is None and any(key in node for node in nodes)]
        reading["term_lists"] = reading["text"] = list(dict.fromkeys([*reading.get("text", ()), *varying]))
    keys = reading.get("term_lists", [])
    widths = reading.setdefault("widths", {}) if purpose == "train" else {}
    for at, node in enumerate(nodes if purpose == "train" else ()):
        for key, value in node.items():
            if (
                key not in keys
                and value
                and is_whole_numbers(value)
                and widths.setdefault(key, len(value)) != len(value)
            ):
                cause = f"in {quoted(key)}, node {at} has {len(value)} numbers, where earlier ones have {widths[key]}"
                raise InputError(f"{cause}. If the numbers stand for terms, give --text {key}")
    return keys


def _flat(node: Object, term_lists: list[str]) -> Object:
    """A list of words or terms becomes a text, and any other list gives a column for each of its places."""
    cells: Object = {}
    for key, value in node.items():
        if not isinstance(value, list):
            cells[key] = value
        elif key in term_lists and is_whole_numbers(value):
            cells[key] = as_words(value)
        elif all(isinstance(part, str) for part in value):
            cells[key] = " ".join(value)
        else:
            cells |= {f"{key}.{at}": part for at, part in enumerate(value)}
    return cells


def _table(values: dict[str, list[Any]], reading: Reading, purpose: str) -> Table:
    parts = [_columns(key, nodes, reading, purpose) for key, nodes in values.items() if nodes]
    names, columns = ([each for part in parts for each in getattr(part, field)] for field in ("names", "columns"))
    if parts and not names:
        raise InputError("the nodes have no features")
    return Table(names, columns, {name: kind for part in parts for name, kind in part.kinds.items()})


def _columns(key: str, nodes: list[Any], reading: Reading, purpose: str) -> Table:
    if all(isinstance(node, dict) for node in nodes):
        return Table.from_any(nodes)
    if all(isinstance(node, str | None) for node in nodes):
        return Table([key], [objects([node or "" for node in nodes])])
    matrix = _numbers(nodes, "node", key)
    widths = reading.setdefault("widths", {}) if purpose == "train" else dict(reading.get("widths", {}))
    if widths.setdefault(key, matrix.shape[1]) != matrix.shape[1]:
        raise InputError(f"{quoted(key)} has {matrix.shape[1]} numbers for each node, where training had {widths[key]}")
    names = [f"{key}.{at}" for at in range(matrix.shape[1])]
    return Table(names, list(matrix.T), dict.fromkeys(names, "number"))


def _numbers(rows: list[Any], what: str, key: str) -> np.ndarray:
    """A matrix from a number, or a list of numbers, for each node or edge. `null` becomes NaN."""
    lengths = [len(row) if isinstance(row, list) else -1 for row in rows]
    for at in [at for at, length in enumerate(lengths) if length != lengths[0]][:1]:
        own, first = (f"{n} numbers" if n >= 0 else "no list" for n in (lengths[at], lengths[0]))
        raise InputError(f"in {quoted(key)}, {what} {at} has {own}, but {what} 0 has {first}")
    try:
        if (matrix := np.array(rows, np.float64)).ndim > 2:
            raise ValueError
    except (TypeError, ValueError, OverflowError):
        at = next(at for at, row in enumerate(rows) if not _is_numbers(row))
        raise InputError(f"in {quoted(key)}, {what} {at} is {quoted(rows[at])}, not numbers") from None
    return matrix.reshape(len(rows), matrix.size // max(len(rows), 1))


def _is_numbers(row: object) -> bool:
    cells = row if isinstance(row, list) else [row]
    return all(cell is None or (isinstance(cell, int | float) and abs(cell) < 1e308) for cell in cells)


def _edges(
    item: Object, edges: list[Any], names: list[Any] | None, reading: Reading, purpose: str
) -> tuple[object, np.ndarray | None]:
    """An edge is [u, v], which its features may follow, or an object with a source and a target."""
    if not edges:
        return [], None
    if all(isinstance(edge, dict) for edge in edges):
        own = [key for key in edges[0] if key.casefold() not in (*_ENDS, "key", "id")]
        keys = edge_columns(reading) if "edge_features" in reading else own
        if purpose == "train":
            reading["edge_features"] = keys or ["none"]
        edges = [[_edge_value(edge, key, at) for key in (*_ENDS, *keys)] for at, edge in enumerate(edges)]
    for at in [at for at, edge in enumerate(edges) if not isinstance(edge, list) or len(edge) < 2][:1]:
        raise InputError(f"edge {at} is {quoted(edges[at])}, not a pair of nodes")
    ends = [edge[:2] for edge in edges]
    if names is not None:
        numbers = {name: number for number, name in enumerate(names)}
        for at, end in [(at, end) for at, pair in enumerate(ends) for end in pair if _hashable(end) not in numbers][:1]:
            raise InputError(f"edge {at} leads to the node {quoted(end)}, which does not exist")
        ends = [[numbers[_hashable(end)] for end in pair] for pair in ends]
    else:
        ends = [[int(end) if isinstance(end, str) and end.isdecimal() else end for end in pair] for pair in ends]
    if "edge_features" in reading and not edge_columns(reading):
        return ends, None
    features = [_numbers([edge[2:] for edge in edges], "edge", "edges")]
    if _key(item, ["edge_features"]) and item[str(_key(item, ["edge_features"]))] is not None:
        features.append(_numbers(_list(item, "edge_features"), "edge", "edge_features"))
        if len(features[1]) != len(ends):
            raise InputError(f"the graph has {len(ends):,} edges, but {len(features[1]):,} rows of edge features")
    return ends, np.hstack(features)


def edge_columns(reading: Reading) -> list[str]:
    """The names that --edge-features gives."""
    names = [name.strip() for each in choices(reading["edge_features"]) for name in each.split(",")]
    return [] if names == ["none"] else names


def _edge_value(edge: Object, key: str, at: int) -> object:
    if (found := _key(edge, [key])) is None:
        raise InputError(f"edge {at} lacks the key {quoted(key)}")
    if key not in _ENDS and not isinstance(edge[found], int | float):
        raise InputError(f"edge {at}: {quoted(key)} is not a number. Choose the keys with --edge-features, or `none`")
    return edge[found]


def _weights(item: Object, shape: tuple[int, int] | None, reading: Reading) -> tuple[float, list[Any] | None]:
    """The key of --weight holds the graph's weight, or a list with each node's."""
    if "weight" not in reading:
        return 1.0, None
    value = item.get(_key(item, [reading["weight"]]) or "")
    if isinstance(value, list):
        return 1.0, _cells(value, shape, reading["weight"])
    if not isinstance(value, int | float):
        raise InputError(f"the key {quoted(reading['weight'])} of --weight must hold a number, or one for each node")
    return value, None
