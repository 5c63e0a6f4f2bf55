"""Lists of whole numbers whose length varies from node to node, such as the numbers of a paper's words.

Those are sets of terms and not vectors, so they are read as a text with a word for each number.
"""

import json
from collections.abc import Collection, Iterable
from typing import Any

from structmargin.io.jsonl import json_lines
from structmargin.io.reading import Reading
from structmargin.io.source import Source
from structmargin.tables.formats.detection import detect_format

Object = dict[str, Any]


def _is_whole_numbers(value: object) -> bool:
    return isinstance(value, list) and all(type(item) is int for item in value)


def settle_keys(nodes: Iterable[object], reading: Reading, training: bool) -> list[str]:
    """The keys that hold such lists. The first nodes of training settle them."""
    if training and "index_sets" not in reading:
        lengths: dict[str, set[int]] = {}
        for key, value in (pair for node in nodes if isinstance(node, dict) for pair in node.items()):
            if value is not None:
                lengths.setdefault(key, set()).add(len(value) if _is_whole_numbers(value) else -1)
        reading["index_sets"] = keys = [key for key, seen in lengths.items() if len(seen) > 1 and -1 not in seen]
        if keys:
            reading["text"] = [*reading.get("text", ()), *keys]
    return reading.get("index_sets", [])


def as_texts(node: Object, keys: Collection[str]) -> Object:
    """The letter keeps a number of one digit from being dropped as too short for a word."""
    return node | {key: " ".join(f"n{k}" for k in node[key]) for key in keys if _is_whole_numbers(node.get(key))}


def with_texts(file: Source, reading: Reading, training: bool) -> Source:
    """A table of nodes in which such lists are texts. Each node stays on its line."""
    if file.is_workbook or detect_format(file, ("jsonl", "parquet", "table"), None) != "jsonl":
        return file
    values = list(json_lines(file))
    if not (keys := settle_keys((value for _, value in values), reading, training)):
        return file
    lines = [""] * values[-1][0] if values else []
    for line, value in values:
        lines[line - 1] += json.dumps(as_texts(value, keys) if isinstance(value, dict) else value)
    return Source.from_text("\n".join(lines) + "\n", file.name)
