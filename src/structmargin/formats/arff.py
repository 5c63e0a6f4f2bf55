"""Weka's ARFF, dense and sparse, with the `hierarchical` attribute of Clus."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .. import limits
from ..errors import InputError
from ..tables.table import Table, as_strings, is_number
from .grid import Grid, batches
from .numerals import Numerals
from .output import counted, listed, quoted
from .places import LinePlaces
from .source import Source

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(.+)", re.IGNORECASE)
_CELL = re.compile(rf"\s*+((?:[0-9]++\s++)?(?:{_QUOTED})|[^,%]*+)\s*+(,|%.*|$)")
_WIDE = 100
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_KINDS = {"numeric": "number", "real": "number", "integer": "number", "string": None, "date": None}


class _Attribute(NamedTuple):
    name: str
    kind: str | None  # "number", "category", "hierarchical", or None to judge by the cells
    values: list[str]


def arff_grids(source: Source) -> Iterator[Grid]:
    """A hierarchical cell becomes the deepest path that it lists, and the declared paths are the taxonomy."""
    lines = _lines(source)
    attributes = _attributes(source, lines)
    kinds = {at: item.kind for at, item in enumerate(attributes) if item.kind in ("number", "category")}
    label = next((at for at, item in enumerate(attributes) if item.kind == "hierarchical"), None)
    taxonomy = None if label is None else attributes[label].values
    names = [attribute.name for attribute in attributes]
    zeros = [item.values[0] if item.kind == "category" else "0" for item in attributes]
    if len(names) > _WIDE:  # sparse rows can stand for far more cells than the file has bytes
        n_rows = sum(not line.startswith("@") for _, line in _lines(source))
        limits.TABLE_CELLS.check(n_rows * len(names), source.name)
    for place, rows in batches(source, ((number, _row(source, number, line, zeros)) for number, line in lines)):
        pairs = zip(attributes, zip(*rows, strict=True), strict=True)
        columns = [_checked(place, item, cells) if item.values else cells for item, cells in pairs]
        yield Grid(source, names, columns, place, Numerals("."), kinds, taxonomy, label)


def write_arff(table: Table, relation: str = "data") -> str:
    """Columns of floats become numeric attributes, declared categories nominal ones, and the rest strings."""
    lines, columns = [f"@relation {_literal(relation)}"], []
    for name, column in zip(table.names, table.columns, strict=True):
        cells, kind = as_strings(column).tolist(), "string" if column.dtype == object else "numeric"
        if table.kinds.get(name) == "category":
            kind = "{" + ",".join(_literal(value) for value in sorted(set(cells) - {""})) + "}"
        lines.append(f"@attribute {_literal(name)} {kind}")
        columns.append([_literal(cell) if cell else "?" for cell in cells])
    return "\n".join([*lines, "@data", *map(",".join, zip(*columns, strict=True)), ""])


def _literal(text: str) -> str:
    if is_number(text):
        return text
    text = re.sub(r"['\\]", r"\\\g<0>", text)
    return "'" + text.replace("\n", "\\n").replace("\t", "\\t").replace("\r", "\\r") + "'"


def _lines(source: Source) -> Iterator[tuple[int, str]]:
    return ((number, bare) for number, line in source.lines() if (bare := line.strip()) and bare[0] != "%")


def _attributes(source: Source, lines: Iterator[tuple[int, str]]) -> list[_Attribute]:
    found: dict[str, _Attribute] = {}
    for number, line in lines:
        if line.lower().startswith("@data") and found:
            return list(found.values())
        if match := _ATTRIBUTE.match(line):
            attribute = _attribute(source, number, _unquoted(match[1]), match[2])
            if found.setdefault(attribute.name, attribute) is not attribute:
                raise source.error(number, f"two attributes are called {quoted(attribute.name)}")
        elif not line.lower().startswith("@relation"):
            raise source.error(number, f"{quoted(line)} stands where `@attribute NAME TYPE` or `@data` is expected")
    raise source.error(None, "the file ends before its @data line")


def _attribute(source: Source, line: int, name: str, kind: str) -> _Attribute:
    word, *rest = kind.lower().split("%")[0].split(None, 1) or [""]
    if kind.startswith("{") and "}" in kind:
        return _Attribute(name, "category", list(map(_unquoted, _cells(source, line, kind[1 : kind.rindex("}")]))))
    if word == "hierarchical" and rest:
        paths = _cells(source, line, kind[len(word) :])
        return _Attribute(name, "hierarchical", list(dict.fromkeys(map(_unquoted, paths))))
    if word not in _KINDS:
        raise source.error(line, f"the type {quoted(kind)} is not numeric, string, date, hierarchical or a {{list}}")
    return _Attribute(name, _KINDS[word], [])


def _cells(source: Source, line: int, text: str) -> list[str]:
    """The cells between commas, still in their quotes."""
    cells, at = [], 0
    while match := _CELL.match(text, at):
        cell, at = match[1].rstrip(), match.end()
        if cell[:1] in ("'", '"') and not re.fullmatch(_QUOTED, cell):
            break
        cells.append(cell)
        if match[2] != ",":
            return cells
    raise source.error(line, "a quote is not closed, or text follows it in the same cell")


def _unquoted(cell: str) -> str:
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), cell[1:-1])
    return "" if cell == "?" else cell


def _row(source: Source, number: int, line: str, zeros: list[str]) -> list[str]:
    if line.startswith("{"):
        return _sparse_row(source, number, line, zeros)
    is_plain = not any(sign in line for sign in "'\"%? \t")
    cells = line.split(",") if is_plain else list(map(_unquoted, _cells(source, number, line)))
    if len(cells) == 1 and len(zeros) > 1:
        cells = list(map(_unquoted, line.split("\t") if "\t" in line else line.split()))
    if len(cells) != len(zeros):
        raise source.error(number, f"the row has {counted(len(cells), 'value')}, but there are {len(zeros)} attributes")
    return cells


def _sparse_row(source: Source, number: int, line: str, zeros: list[str]) -> list[str]:
    if not line.endswith("}"):
        raise source.error(number, "the sparse row does not end with }")
    row = zeros.copy()
    for cell in filter(None, _cells(source, number, line[1:-1])):
        match = re.fullmatch(r"([0-9]{1,9})\s+([^{}]+|['\"].*)", cell)
        if match is None or int(match[1]) >= len(row):
            raise source.error(
                number, f"{quoted(cell)} is not an attribute's number, from 0 to {len(row) - 1}, and a value"
            )
        row[int(match[1])] = _unquoted(match[2])
    return row


def _checked(place: LinePlaces, attribute: _Attribute, cells: Sequence[str]) -> list[str]:
    """The cells of a nominal or hierarchical attribute, all of which must be declared."""
    declared, meanings = set(attribute.values), {"": ""}
    for cell in dict.fromkeys(filter(None, cells)):
        values = cell.split("@") if attribute.kind == "hierarchical" else [cell]
        meanings[cell] = deepest = max(values, key=len)
        if unknown := [value for value in values if value not in declared]:
            cause = (
                f"{quoted(unknown[0])} is not among the values of {quoted(attribute.name)}: {listed(attribute.values)}"
            )
            raise InputError(f"{place(cells.index(cell))}: {cause}")
        if not all(f"{deepest}/".startswith(f"{value}/") for value in values):
            cause = f"{quoted(cell)} lists classes on several paths, and an example can have only one"
            raise InputError(f"{place(cells.index(cell))}: {cause}")
    return [meanings[cell] for cell in cells]
