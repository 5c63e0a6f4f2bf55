"""From files to examples, and from their labels to the model's."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

from structmargin.cli.plugin import Examples, Lines, Reading
from structmargin.cli.rows import is_integer, spellings, typed
from structmargin.io.source import sources
from structmargin.tables.formats.labels import known_spellings, one_spelling
from structmargin.tables.formats.records import Records, read_records

from ..formats.index_sets import with_texts
from ..formats.json_graphs import Item, read_graphs
from ..formats.node_tables import NodeTable
from ..model import GraphModel

_CHUNK_NODES = 2**16


def read_table(path: str, reading: Reading, purpose: str, model: GraphModel | None) -> Iterator[Examples]:

    columns, classes, schema = None, [], None
    if model is not None:
        names, schema = model.encoder.input_names, model.encoder.table.schema_ if model.encoder.table else None
        columns = model.n_features if names is None else list(names)
        classes = [{*map(str, model.labels.numbers), *spellings(model.labels.numbers)}]

    def records(path: str, purpose: str) -> list[Records]:
        files = [with_texts(file, reading, purpose == "train") for file in sources(path, reading.get("encoding"))]
        return list(read_records(files, reading, purpose, columns, classes, schema))

    if parts := records(path, purpose):
        known = records(reading["known"], "evaluate") if "known" in reading and purpose != "train" else []
        if purpose == "train":
            reading.setdefault("label_names", list(parts[0].label_names))
        nodes = NodeTable.of(parts, known, reading, purpose == "train")
        yield Examples(nodes, nodes.labels[: len(nodes)], nodes.place)


def read_json(path: str, reading: Reading, purpose: str) -> Iterator[Examples]:

    def examples(file: str, items: list[Item]) -> Examples:
        lines, graphs, truths, weights, names = map(list, zip(*items, strict=True))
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


def review(examples: Examples, reading: Reading) -> None:
    """Settle the spelling and the type of the labels, and what the edges' file holds."""

    lists = label_lists(examples)
    counts: dict[tuple[str, ...], int] = Counter((x.strip(),) for x in chain(*lists) if isinstance(x, str))
    usual = one_spelling(counts, reading.get("similar_labels"))
    is_table = not isinstance(examples.X, list)
    has_numbers = is_table or any(not isinstance(label, str) for label in chain(*lists))
    reading.setdefault("integer_labels", has_numbers and all(is_integer(label) for (label,) in counts))
    for labels in lists if counts else ():
        texts = {label: (label.strip(),) for label in labels if isinstance(label, str)}
        final = {label: typed(usual.get(key, key)[0], reading) for label, key in texts.items()}
        labels[:] = [final[label] if isinstance(label, str) else label for label in labels]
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
    texts = {label: str(label).strip() for label in labels if isinstance(label, str | int) and label not in numbers}
    known = (
        known_spellings(texts.values(), numbers) | spellings(numbers) | {k: k for k in numbers if isinstance(k, str)}
    )
    final = {label: known.get(text, label) for label, text in texts.items()}
    return [final.get(label, label) if isinstance(label, str | int) else label for label in labels]
