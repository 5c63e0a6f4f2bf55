"""Taxonomy files: JSON, a parent and a child on each line, or a path on each line."""

import json
import re
from collections import Counter

from structmargin.errors import InputError
from structmargin.io.output import listed, quoted
from structmargin.io.source import Input, Source, source
from structmargin.tables.columns import name_key
from structmargin.tables.formats.delimited import PROSE, Row, best_fit, choose_delimiter, is_filled, table_rows
from structmargin.tables.numbers import looks_numeric
from structmargin.tables.table import lookalikes

from ..declared import plain_taxonomy
from ..labels import composed
from ..naming import Hierarchy
from ..separators import PATH_MARKS, find_separator

_CHILD = ("child", "node", "id", "name", "class", "label", "category", "subcategory", "target", "to")
_PARENT = ("parent", "parentid", "parentname", "parentcategory", "source", "from")
_PATH = ("path", "paths", "category", "categories", "label", "class", "taxonomy")
_COMMENT = re.compile(r"^# (?!parent|child).*", re.MULTILINE | re.IGNORECASE)
_NUMBERED = re.compile(r"[0-9]+ - ")  # as in Google's product taxonomy


def read_taxonomy(
    path: Input, separator: str | None = None, encoding: str | None = None
) -> dict[str, list[str]] | list[str]:
    """A value for `TaxonomySVM(taxonomy=)`, in which every name is text."""
    file = source(path, encoding)
    is_json = not file.is_workbook and (file.suffix == ".json" or file.head.lstrip().startswith(("{", "[")))
    entries = _from_json(file) if is_json else _from_rows(file, separator)
    try:
        taxonomy = plain_taxonomy(entries)
        hierarchy = Hierarchy.build(taxonomy, [], separator)
    except InputError as error:
        raise type(error)(f"{file.place()}: {error}") from None
    nodes = hierarchy.taxonomy
    above = {hierarchy.name(parent) for parents in nodes.parents for parent in parents if parent}
    for alike in lookalikes(name for name in above if not looks_numeric(name) and len(name) > 2):
        raise file.error(None, f"the parents {listed(alike)} differ only in case, spaces or spelling; write them alike")
    for name, n in Counter(map(composed, nodes.keys)).most_common(1):
        if n > 1:
            raise file.error(None, f"{quoted(name)} is written in two Unicode forms, which look alike; use only one")
    return taxonomy


def _from_json(file: Source) -> object:
    try:
        return _stripped(json.loads(file.text(), parse_int=str, parse_float=str, object_pairs_hook=_merge_repeats))
    except json.JSONDecodeError as error:
        raise file.error(error.lineno, f"not valid JSON: {error.msg}") from None
    except RecursionError:
        raise file.error(None, "the JSON is nested too deeply; list (parent, child) pairs instead") from None


def _stripped(value: object) -> object:
    """Spaces around a name mean nothing, as around a label."""
    if isinstance(value, list):
        return list(map(_stripped, value))
    return value.strip() if isinstance(value, str) else value


def _merge_repeats(items: list[tuple[str, object]]) -> dict[str, list[object]]:
    """A parent that is listed twice keeps both lists of children."""
    merged: dict[str, list[object]] = {}
    for parent, below in items:
        children = below if isinstance(below, list) else [] if below is None else [below]
        merged.setdefault(parent.strip(), []).extend(map(_stripped, children))
    return merged


def _from_rows(file: Source, separator: str | None) -> list[str] | list[list[str]]:
    if not file.is_workbook:
        file = Source.from_text(_COMMENT.sub("", file.text()), file.name)
    delimiter = "" if file.is_workbook else PROSE if _holds_paths(file, separator) else choose_delimiter(file)
    rows = [
        (line, [cell.strip() for cell in cells])
        for line, cells in table_rows(file, delimiter, None, _is_header)
        if is_filled(cells)
    ]
    line, first = rows[0]
    if len(first) == 1:
        return _paths(file, [(line, path) for line, [cell] in rows if (path := cell.rstrip(",;\t "))], separator)
    if _is_header(first):
        return _named_pairs(file, first, rows[1:])
    if name_key(first[0]) == "path":
        return _paths(file, [(line, cells[0]) for line, cells in rows[1:]], separator)
    if len(first) > 2:
        raise file.error(line, f"expected a parent and a child, or a header that names them, not {listed(first)}")
    advice = "Start the file with a header that calls the columns parent and child"
    if len(rows) > 3 and all(first) and set(first).isdisjoint(name for _, cells in rows[1:] for name in cells):
        raise file.error(line, f"{listed(first)} may be a header, or a parent and a child. {advice}")
    if len({cells[1] for _, cells in rows}) < len(rows) == len({cells[0] for _, cells in rows}):
        raise file.error(line, f"only the second column repeats its names, so it may hold the parents. {advice}")
    return _named_pairs(file, ["parent", "child"], rows)


def _holds_paths(file: Source, separator: str | None) -> bool:
    """Whether lines are paths, whose names may hold commas and spaces, and not pairs, whose names may be paths."""
    lines = [line for line in file.head.split("\n") if line.strip(" \t,;")]
    n_paths = sum(any(mark in line for mark in ([separator] if separator else ["/", *PATH_MARKS])) for line in lines)
    fit = best_fit(file)
    n_split = sum(fit.delimiter in line.replace(", ", "" if " > " in line else ",") for line in lines)
    is_table = fit.delimiter not in (" ", "|", separator) and fit.share > 0.8 and n_split > 0.8 * len(lines)
    return 2 * n_paths >= len(lines) and not is_table


def _is_header(cells: list[str]) -> bool:
    keys = set(map(name_key, cells))
    return not keys.isdisjoint(_PARENT) and not keys.isdisjoint(_CHILD)


def _named_pairs(file: Source, header: list[str], rows: list[Row]) -> list[list[str]]:
    """The pairs of a table whose header names a parent and a child, whatever other columns it has."""
    keys = list(map(name_key, header))
    (parent, *_), children = ([keys.index(name) for name in known if name in keys] for known in (_PARENT, _CHILD))
    above = {cells[parent] for _, cells in rows}
    child = max(children, key=lambda at: sum(cells[at] in above for _, cells in rows))  # an id, or a name beside it
    for line, cells in rows:
        if not cells[child]:
            raise file.error(line, f"the column {quoted(header[child])} is empty")
    return [[cells[parent], cells[child]] for _, cells in rows if cells != header]


def _paths(file: Source, lines: list[tuple[int, str]], separator: str | None) -> list[str]:
    """A title or header would be a class with no examples, so it is left out where nothing lies below it."""
    paths = [path for _, path in lines]
    if all(map(_NUMBERED.match, paths)):
        paths = [path.partition(" - ")[2] for path in paths]
    mark = separator or find_separator(paths).strip()
    start = next((at for at, path in enumerate(paths) if mark in path), 0)
    tops = {path.partition(mark)[0].strip() for path in paths[start:]}
    ends = [at + 1 for at in range(start) if name_key(paths[at]) in _PATH or lines[at + 1][0] > lines[at][0] + 1]
    if not ends or not tops.isdisjoint(paths[: ends[-1]]):
        return paths
    file.warn(lines[0][0], f"left out, as a title above the paths: {listed(paths[: ends[-1]])}")
    return paths[ends[-1] :]
