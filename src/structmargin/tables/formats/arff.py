"""Weka's ARFF, dense and sparse, with the `hierarchical` attribute of Clus."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from structmargin import limits
from structmargin.errors import InputError
from structmargin.io.output import counted, listed, quoted
from structmargin.io.places import LinePlaces
from structmargin.io.source import Source

from .grid import Grid, batches
from .numerals import Numerals

# As in Weka, commas and spaces both separate values, braces stand alone, and `%` starts a comment.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{}'"]|[^ \t,{}%'"]+""")
_SPECIAL = "'\"%?{ \t"
_WIDE = 100
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_KINDS = {"numeric": "number", "real": "number", "integer": "number", "string": None, "date": None}


class Attribute(NamedTuple):
    name: str
    kind: str | None  # "number", "category", "hierarchical", or None to judge by the cells
    values: list[str]


def arff_grids(source: Source) -> Iterator[Grid]:
    """A hierarchical cell becomes the deepest path that it lists, and the declared paths are the taxonomy."""
    lines = content_lines(source)
    attributes = read_attributes(source, lines)
    kinds = {at: item.kind for at, item in enumerate(attributes) if item.kind in ("number", "category")}
    label = next((at for at, item in enumerate(attributes) if item.kind == "hierarchical"), None)
    taxonomy = None if label is None else attributes[label].values
    names = [attribute.name for attribute in attributes]
    zeros = [item.values[0] if item.kind == "category" else "0" for item in attributes]
    if len(names) > _WIDE:  # sparse rows can stand for far more cells than the file has bytes
        n_rows = sum(not line.startswith("@") for _, line in content_lines(source))
        limits.TABLE_CELLS.check(n_rows * len(names), source.name)
    for place, rows in batches(source, ((number, row_cells(source, number, line, zeros)) for number, line in lines)):
        pairs = zip(attributes, zip(*rows, strict=True), strict=True)
        columns = [_checked(place, item, cells) if item.values else cells for item, cells in pairs]
        yield Grid(source, names, columns, place, Numerals("."), kinds, taxonomy, label)


def content_lines(source: Source) -> Iterator[tuple[int, str]]:
    return ((number, bare) for number, line in source.lines() if (bare := line.strip()) and bare[0] != "%")


def _tokens(source: Source, number: int, line: str) -> list[str]:
    """The words of a line up to its comment, still in their quotes."""
    tokens = _TOKEN.findall(line)
    if "'" in tokens or '"' in tokens:
        raise source.error(number, "a quote is opened and never closed")
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def _unquoted(token: str) -> str:
    if token[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])
    return "" if token == "?" else token


def read_attributes(source: Source, lines: Iterator[tuple[int, str]]) -> list[Attribute]:
    found: dict[str, Attribute] = {}
    for number, line in lines:
        if line.lower().startswith("@relation"):
            continue
        keyword, *rest = _tokens(source, number, line) or [""]
        if keyword.lower() == "@data" and found:
            return list(found.values())
        if keyword.lower() != "@attribute" or len(rest) < 2:
            raise source.error(number, f"{quoted(line)} stands where `@attribute NAME TYPE` or `@data` is expected")
        attribute = _attribute(source, number, _unquoted(rest[0]), rest[1].lower(), rest[2:])
        if found.setdefault(attribute.name, attribute) is not attribute:
            raise source.error(number, f"two attributes are called {quoted(attribute.name)}")
    raise source.error(None, "the file ends before its @data line")


def _attribute(source: Source, line: int, name: str, kind: str, values: list[str]) -> Attribute:
    if kind == "{" and "}" in values[1:]:
        return Attribute(name, "category", list(map(_unquoted, values[: values.index("}")])))
    if kind == "hierarchical" and values:
        return Attribute(name, "hierarchical", list(dict.fromkeys(map(_unquoted, values))))
    if kind not in _KINDS:
        raise source.error(line, f"the type {quoted(kind)} is not numeric, string, date, hierarchical or a {{list}}")
    return Attribute(name, _KINDS[kind], [])


def row_cells(source: Source, number: int, line: str, zeros: list[str]) -> list[str]:
    if not any(map(line.__contains__, _SPECIAL)) and len(cells := line.split(",")) == len(zeros):
        return cells
    tokens = _tokens(source, number, line)
    if len(tokens) > 3 and tokens[-3::2] == ["{", "}"]:
        raise source.error(number, f"the row has the weight {quoted(tokens[-2])}, and ARFF's weights are not read")
    if tokens[:1] == ["{"]:
        return _sparse_row(source, number, tokens, zeros)
    if len(tokens) != len(zeros):
        cause = f"the row has {counted(len(tokens), 'value')}, but there are {len(zeros)} attributes"
        raise source.error(number, f"{cause}. A value with spaces needs quotes, and a missing one is written ?")
    return list(map(_unquoted, tokens))


def _sparse_row(source: Source, number: int, tokens: list[str], zeros: list[str]) -> list[str]:
    if tokens[-1] != "}":
        raise source.error(number, "the sparse row does not end with }")
    row = zeros.copy()
    for index, value in zip(tokens[1:-1:2], tokens[2::2], strict=False):
        if not (index.isdecimal() and len(index) < 10 and int(index) < len(row)) or value in ("{", "}"):
            cause = f"{quoted(f'{index} {value}')} is not an attribute's number, from 0 to {len(row) - 1}, and a value"
            raise source.error(number, cause)
        row[int(index)] = _unquoted(value)
    return row


def _checked(place: LinePlaces, attribute: Attribute, cells: Sequence[str]) -> list[str]:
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
