"""Finding a grid's columns: those that an option names, and the label where none does."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from structmargin.io.output import listed, quoted

from ..numbers import looks_numeric
from ..table import find_columns, name_key
from .grid import Grid

LABEL_NAMES = ("label", "class")
_USUAL_TARGETS = ("target", "y", "outcome", "category", "type", "group", "grade", "rating", "quality", "labels")
_NUMBERS = re.compile(r"(-?[0-9]{1,9})(?:-([0-9]{1,9}))?")
Classes = Sequence[Collection[str]]  # the labels that a model knows, for each column that a label takes
# A task's own choice of the label among some columns of a grid, where no option or name settles it; None for the last.
PickLabel = Callable[[Grid, list[int]], int | None]


def choices(option: Any) -> list[str]:
    """The value of `--label` or `--ignore` as a list."""
    if option is None:
        return []
    return [str(item) for item in option] if isinstance(option, list | tuple) else [str(option)]


def numbered_names(width: int) -> list[str]:
    return [f"column {at + 1}" for at in range(width)]


def column_names(grid: Grid) -> list[str]:
    numbered = numbered_names(len(grid.columns))
    if grid.names is None:
        return numbered
    taken = set(grid.names)
    return [name or number + "?" * (number in taken) for name, number in zip(grid.names, numbered, strict=True)]


def resolve(grid: Grid, wanted: list[str], option: str) -> list[int]:
    """Columns by name, by number from 1 or from the end, by a range of numbers, or by a list of these."""
    names, found = column_names(grid), list[int]()
    for item in wanted:
        if (at := find_columns([item], names)[0]) is not None:
            found.append(at)
        elif "," in item:
            found += resolve(grid, [part.strip() for part in item.split(",")], option)
        elif match := _NUMBERS.fullmatch(item):
            first, last = int(match[1]), int(match[2] or match[1])
            first, last = (first + len(names) + 1, last + len(names) + 1) if last < 0 else (first, last)
            if not 1 <= first <= last <= len(names):
                raise grid.source.error(None, f"{option} {item}: the columns are numbered from 1 to {len(names)}")
            found += range(first - 1, last)
        else:
            has = f"there are {listed(names, 12)}" if grid.names else "no header was found (see --header)"
            raise grid.source.error(None, f"{option}: no column is called {quoted(item)}; {has}")
    return list(dict.fromkeys(found))


def label_by_classes(grid: Grid, features: list[int | None], classes: Classes) -> list[int]:
    """For each level, the last spare column of mostly known labels. One called `label` or `class` goes before that."""
    taken, found, names = set(features), list[int](), column_names(grid)
    for known in reversed(classes):
        fitting = [at for at, cells in enumerate(grid.columns) if at not in taken and _are_known(cells, known)]
        if fitting:
            found.insert(0, fitting[-1])
            taken.add(found[0])
        elif found:
            return []
    is_called = any(name_key(name) in LABEL_NAMES and at not in features for at, name in enumerate(names))
    return [] if is_called and len(found) == 1 else found


def _are_known(cells: Sequence[str], known: Collection[str]) -> bool:
    filled = [label for cell in cells if (label := cell.strip())]
    return 2 * sum(label in known for label in filled) > len(filled)


def default_label(grid: Grid, ignored: set[int], pick_label: PickLabel | None) -> list[int]:
    if grid.label is not None:
        return [grid.label]
    usable = [at for at in range(len(grid.columns)) if at not in ignored]
    keys = [name_key(name) for name in column_names(grid)]
    if called := [at for name in LABEL_NAMES for at in usable if keys[at] == name]:
        return called[:1]
    names = column_names(grid)
    usable = [at for at in usable if name_key(names[at]) != "id"] or usable
    picked = pick_label(grid, usable) if pick_label and usable else None
    return usable[-1:] if picked is None else [picked]


def doubt_the_last_column(grid: Grid, usable: list[int]) -> None:
    """Stop where the first column looks more like the label: it alone holds names, and they repeat."""
    if len(usable) < 3 or name_key(column_names(grid)[usable[-1]]) in _USUAL_TARGETS:
        return
    first, last = grid.columns[usable[0]], grid.columns[usable[-1]]
    if holds_numbers(first) or not all(holds_numbers(grid.columns[at]) for at in usable[1:]):
        return
    if len(set(first)) <= len(grid) / 2 and len(set(last)) > 2:
        options = f"--label {usable[0] + 1} or --label {usable[-1] + 1}"
        raise grid.source.error(None, f"only the first column holds names, so it may be the label. Say {options}")


def holds_numbers(cells: Sequence[str]) -> bool:
    return any(map(looks_numeric, cells[:20]))
