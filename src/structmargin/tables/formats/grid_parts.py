"""A grid's columns by their roles: features, weights, identifiers and labels."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from structmargin.errors import ExampleError
from structmargin.io.output import quoted
from structmargin.io.reading import Reading
from structmargin.io.sentences import interned

from ..cells import Cells
from ..columns import find_columns
from ..encoders import read_values
from ..identifiers import is_identifier_name
from ..notation import only
from ..numbers import NUMBERS, parse_number
from ..table import Table, number_text, objects
from .grid import Grid, Items
from .layout import Choice, Layout
from .numerals import Numerals
from .term_lists import as_words


def _numerals(grid: Grid, choice: Choice, reading: Reading) -> Numerals:
    """The grid's, with `--decimal` and under the names that its columns had in training."""
    names = grid.column_names
    native = (name for name, at in choice.features.items() if at is not None and names[at] in grid.numerals.native)
    return replace(grid.numerals, decimal=grid.numerals.decimal or reading.get("decimal"), native=frozenset(native))


def features_of(
    grid: Grid, choice: Choice, layout: Layout, marks: dict[str, str], reading: Reading, is_training: bool
) -> Table:
    """Numbers become floats. All other cells stay as they were typed, for the features to read."""
    cells = {name: [""] * len(grid) if at is None else grid.columns[at] for name, at in choice.features.items()}
    kinds = {name: grid.kinds[at] for name, at in choice.features.items() if at in grid.kinds}
    for name in cells.keys() & grid.term_lists.keys():
        if is_training and layout.kinds.get(name) != "text" and (line := grid.term_lists[name]) is not None:
            cause = f"{quoted(name)} has a list of another length than nearly all other rows have"
            advice = f"Fill a vector up with null. If the numbers stand for terms, give --text {name}"
            raise grid.source.error(line, f"{cause}. {advice}")
        cells[name], kinds[name] = [as_words(Items(cell).items) for cell in cells[name]], "text"
    kinds |= layout.kinds
    verbatim = {*layout.verbatim, *(name for name, kind in kinds.items() if kind != "number")}
    numeric = {name: column for name, column in cells.items() if name not in verbatim}
    floats = _numerals(grid, choice, reading).floats(numeric, marks, learn=is_training or layout.marks is None)
    if is_training:
        layout.verbatim += [name for name in numeric if name not in floats]
    if layout.marks is None and not is_training:
        decimal = _numerals(grid, choice, reading).decimal or only(set(marks.values()))
        cells |= {name: _with_plain_numbers(cells[name], decimal) for name in verbatim & cells.keys()}
    # A file that declares a column's type to be numbers does not say that it is no identifier.
    kinds = {name: kind for name, kind in kinds.items() if name not in floats or name in layout.kinds}
    columns = [floats[name] if name in floats else objects(interned(column)) for name, column in cells.items()]
    stated = dict.fromkeys(numeric, grid.numerals.decimal) if grid.numerals.decimal else {}
    order = reading.get("date_order") or (layout.date_order if is_training else None)
    return Table(list(cells), columns, kinds, marks=stated | marks, date_order=order or "")


def _with_plain_numbers(cells: Sequence[str], decimal: str) -> list[str]:
    """A model of format 1 knows a file's cell such as `50%` as `0.5`, even in a column of text or categories."""
    numbers = {cell: parse_number(cell.strip(), decimal) for cell in set(cells) if not cell.strip().isdigit()}
    return [number_text(number[0]) if (number := numbers.get(cell)) else cell for cell in cells]


def weights_of(grid: Grid, choice: Choice, layout: Layout) -> np.ndarray:
    if (at := find_columns([layout.weight], choice.names)[0]) is None:
        raise ExampleError(0, f"the column {quoted(layout.weight)} of --weight is missing")
    name, marks = layout.weight, layout.marks if layout.marks is not None else {}
    floats = grid.numerals.floats({name: grid.columns[at]}, marks, learn=True)
    weights = read_values(Cells(name, floats.get(name, objects(grid.columns[at]))), NUMBERS, marks.get(name, ""))
    for row in np.flatnonzero(~(weights >= 0))[:1]:
        raise ExampleError(row, f"the weight {quoted(grid.columns[at][row])} is not a number of at least 0")
    return weights


def identifiers_of(choice: Choice, layout: Layout) -> list[str]:
    """The model's identifiers, and any other column that is called like one and is neither feature nor label."""
    own, used = find_columns(layout.identifiers, choice.names), {*choice.features.values(), *choice.labels.values()}
    return [name for at, name in enumerate(choice.names) if at in own or (is_identifier_name(name) and at not in used)]


def labels_of(grid: Grid, choice: Choice) -> np.ndarray:
    """The label columns without padding. A JSON list of texts gives a column for each of its places."""
    columns: list[Sequence[str]] = []
    for at in choice.labels.values():
        columns += zip_longest(*grid.lists[at], fillvalue="") if at in grid.lists else [grid.columns[at]]
    labels = np.empty((len(grid), len(columns)), object)
    for at, cells in enumerate(columns):
        bare = {cell: cell.strip() for cell in dict.fromkeys(cells)}
        if padded := [cell for cell, label in bare.items() if label and label != cell and label in bare]:
            cause = (
                f"the labels {quoted(padded[0])} and {quoted(bare[padded[0]])} differ only in spaces, and count as one"
            )
            grid.source.warn(int(grid.place.lines[cells.index(padded[0])]), cause)
        labels[:, at] = objects(list(map(bare.__getitem__, cells)))
    return labels
