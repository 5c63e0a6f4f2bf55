"""From files to examples, and from their labels to the model's."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from structmargin.base.partial_labels import is_unknown_text, normalised
from structmargin.cli.console import note
from structmargin.cli.plugin import Examples, Lines, Reading
from structmargin.cli.rows import is_integer, spellings, typed
from structmargin.cli.unknown_labels import describe_unknown, label_or_choice
from structmargin.io.source import sources
from structmargin.tables.formats.label_column import partly_known_column
from structmargin.tables.formats.labels import known_spellings, one_spelling
from structmargin.tables.formats.records import Records, read_records

from ..formats.json_graphs import Item, read_graphs
from ..formats.node_tables import NodeTable, label_cells
from ..model import GraphModel

_CHUNK_NODES = 2**16


def read_table(path: str, reading: Reading, purpose: str, model: GraphModel | None) -> Iterator[Examples]:
    columns, classes, schema = None, [], None
    if model is not None:
        names, schema = model.encoder.input_names, model.encoder.table.schema_ if model.encoder.table else None
        columns = model.n_features if names is None else list(names)
        classes = [_spelled_classes(model)]

    def records(path: str, purpose: str) -> list[Records]:
        return list(
            read_records(path, reading, purpose, columns, classes, schema, partly_known_column, blank_labels=True)
        )

    if parts := records(path, purpose):
        known = records(reading["known"], "evaluate") if "known" in reading and purpose != "train" else []
        if purpose == "train":
            reading.setdefault("label_names", list(parts[0].label_names))
        labels = _with_unknown([cell for part in (*parts, *known) for cell in label_cells(part)], reading, model)
        nodes = NodeTable([*parts, *known], reading, purpose == "train", np.arange(sum(map(len, parts))), labels)
        yield Examples(nodes, nodes.labels[: len(nodes)], nodes.place)


def read_json(path: str, reading: Reading, purpose: str, model: GraphModel | None) -> Iterator[Examples]:
    def examples(file: str, items: list[Item]) -> Examples:
        lines, graphs, truths, weights, names = map(list, zip(*items, strict=True))
        truths = [
            truth._replace(labels=truth.labels and _with_unknown(truth.labels, reading, model)) for truth in truths
        ]
        return Examples(graphs, truths, _GraphLines(Lines(file, lines)), weights, source=names)

    for source in sources(path, reading.get("encoding")):
        if source.is_workbook or source.head.lstrip()[:1] not in ("{", "[", ""):
            raise source.error(None, "this is not JSON. For a table of nodes, give the file of edges with --edges")
        items, size = [], 0
        for item in read_graphs(source, reading, purpose):
            items.append(item)
            if (size := size + len(item.graph.nodes)) >= _CHUNK_NODES:
                yield examples(source.name, items)
                items, size = [], 0
        if items:
            yield examples(source.name, items)


def _spelled_classes(model: GraphModel | None) -> set[str]:
    return set() if model is None else {*map(str, model.labels.numbers), *spellings(model.labels.numbers)}


def _with_unknown(cells: list[Any], reading: Reading, model: GraphModel | None) -> list[Any]:
    """A file's labels, with None for each unknown one and a frozenset for each choice."""
    marks, either, classes = reading.get("unknown"), reading.get("either"), _spelled_classes(model)

    def one(label: Any) -> Any:
        text = label.strip() if isinstance(label, str) else str(label).removesuffix(".0")
        return None if label is None or label != label or is_unknown_text(text, marks, classes) else label

    def read(cell: Any) -> Any:
        if isinstance(cell, list) and not any(isinstance(part, list | dict) for part in cell):
            choice = set(map(one, cell))
            return None if None in choice or not choice else normalised([choice])[0]
        return label_or_choice(cell, either, classes, one) if isinstance(cell, str) else one(cell)

    try:
        return list(map({cell: read(cell) for cell in set(cells)}.__getitem__, cells))
    except TypeError:  # Lists are not hashable.
        return list(map(read, cells))


def _names(labels: list[Any]) -> list[Any]:
    """The classes that these labels name."""
    return [name for label in labels if label is not None for name in (label if type(label) is frozenset else [label])]


def _renamed(labels: list[Any], rename: Callable[[Any], Hashable]) -> list[Any]:
    return [normalised([set(map(rename, label))])[0] if type(label) is frozenset else rename(label) for label in labels]


def review(examples: Examples, reading: Reading) -> None:
    """Settle the spelling and the type of the labels, and what the edges' file holds."""
    lists = label_lists(examples)
    names = _names(list(chain(*lists)))
    texts = Counter(name for name in names if isinstance(name, str))
    counts: dict[tuple[str, ...], int] = Counter((text.strip(),) for text in texts.elements())
    usual = one_spelling(counts, reading.get("similar_labels"))
    is_table = not isinstance(examples.X, list)
    has_numbers = is_table or texts.total() < len(names)
    reading.setdefault("integer_labels", has_numbers and all(is_integer(label) for (label,) in counts))
    final = {text: typed(usual.get((text.strip(),), (text.strip(),))[0], reading) for text in texts}
    for labels in lists if final else ():
        labels[:] = _renamed(labels, lambda name: final[name] if isinstance(name, str) else name)
    for line in describe_unknown(Counter(label for label in chain(*lists) if isinstance(label, Hashable)), "node"):
        note(line)
    if is_table:
        examples.X.labels, examples.place, _ = examples.y, examples.X.place, examples.X.whole


def settle_new_labels(model: GraphModel, examples: Examples) -> None:
    """`review` for an update, whose labels take the model's spellings and type."""
    reading = {"integer_labels": model.labels.classes.dtype.kind in "iu"}
    for labels in label_lists(examples):
        labels[:] = [typed(x, reading) if isinstance(x, str) else x for x in in_model_types(model, labels)]
    if not isinstance(examples.X, list):
        examples.X.labels, examples.place, _ = examples.y, examples.X.place, examples.X.whole


class _GraphLines:
    """The places of graphs on the lines of a file, and of their nodes."""

    def __init__(self, lines: Lines) -> None:
        self._lines = lines

    def __call__(self, example: int, token: int | None = None) -> str:
        return self._lines(example) + ("" if token is None else f", node {token}")


def label_lists(examples: Examples) -> list[list[Any]]:
    return [truth.labels for truth in examples.y] if isinstance(examples.X, list) else [examples.y]


def in_model_types(model: GraphModel, labels: list[Any] | None) -> Any:
    """A file's labels as the model has them: a text may spell a number or differ in case, and a number a text."""
    if labels is None:
        return None
    numbers = model.labels.numbers
    texts = {
        label: str(label).strip() for label in _names(labels) if isinstance(label, str | int) and label not in numbers
    }
    known = (
        known_spellings(texts.values(), numbers) | spellings(numbers) | {k: k for k in numbers if isinstance(k, str)}
    )
    final = {label: known.get(text, label) for label, text in texts.items()}
    return _renamed(labels, lambda name: final.get(name, name) if isinstance(name, str | int) else name)
