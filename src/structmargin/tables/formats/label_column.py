"""Which column of a table is the label, where no option says."""

from collections.abc import Callable, Collection, Sequence

from structmargin.io.output import quoted

from ..columns import name_key
from ..numbers import looks_numeric, read_numbers
from .grid import Grid

LABEL_NAMES = ("label", "class")
_TARGET_NAMES = ("target", "outcome", "labels")
_LIKELY_NAMES = (*_TARGET_NAMES, "y", "category", "type", "group", "grade", "rating", "quality")
_SAMPLE = 1000  # rows
_FEW_CLASSES = 10
Classes = Sequence[Collection[str]]  # the labels that a model knows, for each column that a label takes
# A task's own choice of the label among some columns of a grid, where no option or name settles it; None for the last.
PickLabel = Callable[[Grid, list[int]], int | None]


def default_label(grid: Grid, ignored: set[int], pick_label: PickLabel | None) -> list[int]:
    if grid.label is not None:
        return [grid.label]
    usable = [at for at in range(len(grid.columns)) if at not in ignored]
    keys = list(map(name_key, grid.column_names))
    if called := [at for name in LABEL_NAMES for at in usable if keys[at] == name]:
        return called[:1]
    usable = [at for at in usable if keys[at] != "id"] or usable
    picked = pick_label(grid, usable) if pick_label and usable else None
    return usable[-1:] if picked is None else [picked]


def class_column(grid: Grid, usable: list[int]) -> int:
    """The last of the usable columns, unless the cells show that the first is the label, or one called `target`.

    Where they speak for both, it is an error.
    """
    names, last = grid.column_names, usable[-1]
    targets = [at for at in usable if name_key(names[at]) in _TARGET_NAMES]
    rival = (targets or usable)[0]
    if rival == last or name_key(names[last]) in _LIKELY_NAMES:
        return last
    if rival in targets and rival in grid.lists:  # The task then says that it takes one label a row.
        return rival
    step = -(-len(grid) // _SAMPLE)  # rows from all over, since they may be sorted by class
    cells = {at: grid.columns[at][::step] for at in usable}
    if not _holds_classes(cells[rival]):
        return last
    others = [cells[at] for at in usable if at not in (rival, last)]
    has_only_names = bool(others) and [at for at in usable if not holds_numbers(cells[at])] == [rival]
    if _holds_no_classes(cells[last]):
        has_fewest = all(not 1 < len(set(column)) <= len(set(cells[rival])) for column in others)
        if targets or (has_fewest and _is_feature(cells[last], others, is_named=grid.names is not None)):
            return rival
        cause = f"the column {quoted(names[last])} holds texts or measurements, so it is hardly the label"
        raise grid.source.error(None, f"{cause}. Name the label's column, be it this one, with --label")
    values = set(cells[last])
    if not targets and not (has_only_names and len(values) > 2):
        return last
    # One more column on the same scale as those before it is a feature like them.
    scale = set().union(*others)
    if values <= scale and 2 * len(values) > len(scale) and (grid.names is None or len(values) > _FEW_CLASSES):
        return rival
    cause = f"a column is called {quoted(names[rival])}" if targets else "only the first column holds names"
    raise grid.source.error(None, f"{cause}, so it may be the label. Say --label {rival + 1} or --label {last + 1}")


def partly_known_column(grid: Grid, usable: list[int]) -> int:
    """The last of the usable columns, where labels may be blank. It is an error if its cells may be remarks instead."""
    names, last = grid.column_names, usable[-1]
    filled = [cell for cell in grid.columns[last] if cell.strip()]
    if len(filled) == len(grid) or name_key(names[last]) in _LIKELY_NAMES:
        return last
    others = (grid.columns[at][:_SAMPLE] for at in usable[:-1])
    has_rival = any(
        _holds_classes(cells) and (len(set(cells)) <= _FEW_CLASSES or not holds_numbers(cells)) for cells in others
    )
    if has_rival or not filled or _holds_no_classes(filled):
        cause = f"the column {quoted(names[last])} has empty cells, so it may not be the label"
        raise grid.source.error(None, f"{cause}. Name the label's column, be it this one, with --label")
    return last


def _holds_classes(cells: Sequence[str]) -> bool:
    return 1 < len(set(cells)) <= len(cells) / 2 and not _holds_fractions(cells)


def _holds_no_classes(cells: Sequence[str]) -> bool:
    """Whether a column plainly holds measurements, or sentences that do not repeat."""
    n_values = len(set(cells))
    if holds_numbers(cells):
        return n_values > _FEW_CLASSES and (2 * n_values > len(cells) or _holds_fractions(cells))
    return n_values > 0.8 * len(cells) and sum(len(cell.split()) for cell in cells) >= 3 * len(cells)


def _is_feature(cells: Sequence[str], others: list[Sequence[str]], is_named: bool) -> bool:
    """Whether a last column of texts or measurements is neither a list of codes nor a quantity to predict."""
    if not holds_numbers(cells) or (len(others) > 1 and all(map(_holds_fractions, others)) and _holds_fractions(cells)):
        return True
    return not is_named and 2 * len(set(cells)) > len(cells)


def _holds_fractions(cells: Sequence[str]) -> bool:
    numbers = read_numbers(cells, "")
    return not len(numbers.others) and any(abs(number) % 1 > 0 for number in numbers.values.tolist())


def holds_numbers(cells: Sequence[str]) -> bool:
    return any(map(looks_numeric, cells[:20]))


def label_by_classes(grid: Grid, features: list[int | None], classes: Classes) -> list[int]:
    """For each level, the last spare column of mostly known labels. One called `label` or `class` goes before that."""
    taken, found = set(features), list[int]()
    for known in reversed(classes):
        fitting = [at for at, cells in enumerate(grid.columns) if at not in taken and _are_known(cells, known)]
        if fitting:
            found.insert(0, fitting[-1])
            taken.add(found[0])
        elif found:
            return []
    if len(found) != 1:
        return found
    is_called = any(name_key(name) in LABEL_NAMES and at not in features for at, name in enumerate(grid.column_names))
    return [] if is_called else found


def _are_known(cells: Sequence[str], known: Collection[str]) -> bool:
    filled = [label for cell in cells if (label := cell.strip())]
    return 2 * sum(label in known for label in filled) > len(filled)
