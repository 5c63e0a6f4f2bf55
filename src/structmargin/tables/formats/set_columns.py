"""Which columns of a table hold a row's set of labels, and the sets as they are written there."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import takewhile
from xml.etree import ElementTree

from structmargin.errors import InputError
from structmargin.io.output import listed, quoted
from structmargin.io.reading import Reading
from structmargin.io.source import source

from ..columns import find_columns, name_key
from .flag_columns import FLAGS, as_flag, doubt_about, first_word, holds_flags
from .grid import Grid, Items
from .label_column import holds_numbers
from .label_lists import Written
from .layout import Choice, Layout

_NAMES = "labels|label|tags|tag|classes|class|categories|cats|topics|genres|targets|accept"  # the likeliest first
_NUMBERED = re.compile(r"(label|tag|class|category|topic|genre)[0-9]+")
_ITEM = re.compile(r"(.+)\.([0-9]+)")
_MEKA = re.compile(r"^\s*@relation[^\n]*[\s:]-C\s+(-?[0-9]{1,9})", re.IGNORECASE | re.MULTILINE)
_LABEL_WORDS = ("label", "labels", "tag", "target")


def with_lists(grid: Grid, labels: Collection[str]) -> Grid:
    """JSON's lists of numbers are spread over columns such as `labels.0`. Join those of the labels again.

    Where no `labels` are given, any usual name for them counts.
    """
    if not grid.is_ragged:
        return grid
    wanted, spread = set(map(name_key, labels or _NAMES.split("|"))), dict[str, dict[int, int]]()
    for at, name in enumerate(grid.column_names):
        if (match := _ITEM.fullmatch(name)) and name_key(match[1]) in wanted:
            spread.setdefault(match[1], {})[int(match[2])] = at
    if not spread:
        return grid
    columns = dict(zip(grid.column_names, grid.columns, strict=True))
    for name, places in spread.items():
        items = zip(*(columns.pop(grid.column_names[places[number]]) for number in sorted(places)), strict=True)
        whole = columns.get(name, [""] * len(grid))
        columns[name] = [cell or Items.of(filter(None, row)) for cell, row in zip(whole, items, strict=True)]
    return replace(grid, names=list(columns), columns=list(columns.values()), lists={})


def training_columns(grid: Grid, reading: Reading, is_arff: bool) -> list[str]:
    """The names of the label columns of the first training file, where no `--label` gives them."""
    usable = _usable(grid, reading, ())
    return _declared(grid, reading, is_arff) or _called(grid, usable) or _guessed(grid, usable)


def later_columns(grid: Grid, reading: Reading, layout: Layout, known: Collection[str], is_arff: bool) -> list[str]:
    """The label columns of a file that lacks those of training, or for a model from Python, with its `known` labels."""
    if layout.labels and (grid.names is None or set(find_columns(layout.labels, grid.names)) != {None}):
        return []
    usable = _usable(grid, reading, layout.features)
    found = [name for name in usable if name in known] or _called(grid, usable)
    if found or layout.labels:
        return found
    return _declared(grid, reading, is_arff) or _by_cells(grid, usable, has_features=not layout.named)


def _usable(grid: Grid, reading: Reading, features: Sequence[str]) -> dict[str, int]:
    given = (at for key in ("ignore", "weight", "identifier") for at in grid.resolve(reading.get(key), f"--{key}"))
    taken = {*given, *find_columns(features, grid.names or [])}
    return {name: at for at, name in enumerate(grid.column_names) if at not in taken}


def _called(grid: Grid, usable: dict[str, int]) -> list[str]:
    """A column with a usual name, the keys of a JSON object such as spaCy's `cats`, or `tag1` or `label_bug`."""
    keys = {name: name_key(name.partition(".")[0] if grid.is_ragged else name) for name in usable}
    for usual in _NAMES.split("|"):
        if called := [name for name in usable if keys[name] == usual]:
            return called
    numbered = [name for name in usable if _NUMBERED.fullmatch(keys[name])]
    if len(numbered) > 1:
        return numbered
    marked = [name for name in usable if first_word(name) in _LABEL_WORDS and holds_flags(grid.columns[usable[name]])]
    return marked if len(marked) > 1 else []


def _guessed(grid: Grid, usable: dict[str, int]) -> list[str]:
    """The label columns by their cells, in training, where no column is yet known to be a feature."""
    labels = _by_cells(grid, usable, has_features=True)
    if len(labels) > 1:
        others = {name: grid.columns[usable[name]] for name in _filled(grid, usable) if name not in labels}
        first, last = usable[labels[0]], usable[labels[-1]]
        inwards = labels if first < usable[next(iter(others))] else labels[::-1]
        if doubt := doubt_about({name: grid.columns[usable[name]] for name in inwards}, others):
            is_range = last - first + 1 == len(labels)
            option = f"{first + 1}-{last + 1}" if is_range else ",".join(str(usable[name] + 1) for name in labels)
            raise grid.source.error(
                None,
                f"some of the 0/1 columns {listed(labels, 4)} may be features: {doubt}. If all of them are labels, "
                f"give --label {option}. If not, give --label with only those that are",
            )
    return labels


def _filled(grid: Grid, usable: dict[str, int]) -> list[str]:
    return [name for name, at in usable.items() if name_key(name) != "id" and "".join(grid.columns[at]).strip()]


def _by_cells(grid: Grid, usable: dict[str, int], has_features: bool) -> list[str]:
    """The 0/1 columns, if they all stand together at one end of the table; or else the last column."""
    names = _filled(grid, usable)
    flags = {name: None for name in names if holds_flags(grid.columns[usable[name]])}
    advice = "Name the columns of the labels with --label, as in --label 3-8"
    if len(flags) > 1:
        first, last = (list(takewhile(flags.__contains__, order)) for order in (names, names[::-1]))
        if len(flags) + has_features <= len(names) and list(flags) in (first, last[::-1]):
            return list(flags)
        if first[1:] or last or not _lists_some(grid.columns[usable[names[-1]]]):
            raise grid.source.error(None, f"some of the 0/1 columns {listed(flags, 4)} may be features. {advice}")
    if not names or _is_no_list(grid.columns[usable[names[-1]]]):
        raise grid.source.error(None, f"no column is called labels or tags, and the last one holds none. {advice}")
    return names[-1:]


def _is_no_list(cells: Sequence[str]) -> bool:
    """Whether the cells are single numbers, or texts."""
    if holds_numbers(cells):
        return not any(isinstance(cell, Items) or re.search(r"[0-9]\s*[\s,;|]\s*[0-9]", cell) for cell in cells)
    are_long = sum(len(cell.split()) for cell in cells) > 4 * len(cells)
    return are_long and len(set(cells)) == len(cells) and not _lists_some(cells)


def _lists_some(cells: Sequence[str]) -> bool:
    return any(isinstance(cell, Items) or re.search("[;|,]", cell) for cell in cells)


def _declared(grid: Grid, reading: Reading, is_arff: bool) -> list[str]:
    """The labels that Mulan's XML file names, or that MEKA's `-C` counts in the name of an ARFF file's relation."""
    if is_arff and "label_file" not in reading and (count := _MEKA.search(grid.source.head)) and int(count[1]):
        return grid.column_names[: int(count[1])] if int(count[1]) > 0 else grid.column_names[int(count[1]) :]
    if not (path := reading.get("label_file") or (is_arff and _xml_beside(grid.source.name))):
        return []
    file = source(path)
    try:
        with file.open() as stream:
            elements = ElementTree.parse(stream).iter()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise file.error(None, f"this is not Mulan's XML file of labels ({error})") from None
    names = [each.get("name", "") for each in elements if each.tag.rpartition("}")[2] == "label"]
    if not names:
        raise file.error(None, 'this is not Mulan\'s XML file of labels: it has no <label name="...">')
    places = find_columns(names, grid.column_names)
    if None in places:
        raise file.error(None, f"the label {quoted(names[places.index(None)])} is no column of {grid.source.name}")
    return [grid.column_names[at] for at in sorted({at for at in places if at is not None})]


def _xml_beside(path: str) -> str | None:
    """For `scene-train.arff`, the file `scene-train.xml` or `scene.xml` in its folder."""
    folder, name = os.path.split(path)
    stems = (name[: mark.start()] for mark in reversed(list(re.finditer("[-_.]", name))))
    return next(filter(os.path.isfile, (os.path.join(folder, f"{stem}.xml") for stem in stems)), None)


def written_sets(grid: Grid, choice: Choice, layout: Layout, reading: Reading, is_training: bool) -> list[Written]:
    """Each row's labels. Training settles whether its columns are flags, each for the label that is its name."""
    labels, are_flags = choice.labels, None
    if len(layout.labels) > 1 and set(find_columns(layout.labels, list(labels))) != {None}:
        places = dict(zip(layout.labels, find_columns(layout.labels, choice.names), strict=True))
        labels, are_flags = {name: at for name, at in places.items() if at is not None}, reading.get("label_flags")
        if not grid.is_ragged and (absent := [name for name in places if name not in labels]):
            raise grid.source.error(None, f"the file lacks the label columns {listed(absent)}")
    columns = [grid.columns[at] for at in labels.values()]
    if are_flags is None:
        are_flags = len(columns) > 1 and 2 * sum(map(holds_flags, columns)) >= len(columns)
    if is_training:
        reading.setdefault("label_flags", are_flags)
    if are_flags:
        return list(_flagged(grid, list(labels), columns))
    if len(columns) == 1:
        return [cell.items if isinstance(cell, Items) else cell for cell in columns[0]]
    return [[cell for cell in row if cell.strip()] for row in zip(*columns, strict=True)]


def _flagged(grid: Grid, names: list[str], columns: list[Sequence[str]]) -> list[list[str]]:
    sets: list[list[str]] = [[] for _ in range(len(grid))]
    for name, cells, label in zip(names, columns, flag_names(names), strict=True):
        meanings = {cell: as_flag(cell) for cell in dict.fromkeys(cells)}
        is_blank_no = grid.is_ragged or "0" not in meanings.values()  # as where only the ones are typed
        for cell, meaning in meanings.items():
            if meaning not in FLAGS or not (meaning or is_blank_no):
                found = quoted(cell) if meaning else "nothing"
                cause = f"the column {quoted(name)} holds {found}, where a label's 0 or 1 is needed"
                raise InputError(f"{grid.place(cells.index(cell))}: {cause}. If it is no label, see --label")
        ones = {cell for cell, meaning in meanings.items() if meaning == "1"}
        for row in [row for row, cell in enumerate(cells) if cell in ones]:
            sets[row].append(label)
    return sets


def flag_names(columns: Sequence[str]) -> list[str]:
    """The labels of 0/1 columns: their names, without the key of a JSON object that holds them all."""
    keys = {name.partition(".")[0] if "." in name else "" for name in columns}
    is_nested = len(keys) == 1 and name_key(keys.pop()) in _NAMES.split("|")
    return [name.partition(".")[2] if is_nested else name for name in columns]
