"""Rows of a labelled table that are no examples: empty ones, and annotations that were not accepted."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from structmargin.io.output import counted
from structmargin.io.reading import Reading

from ..columns import choices, name_key
from .grid import Grid

_ANSWERS = {"accept", "reject", "ignore", ""}  # of Prodigy


def examples_only(grids: Iterable[Grid], reading: Reading, in_training: bool) -> Iterator[Grid]:
    """The grids for training or evaluation. An `answer` that an option names is a column like any other."""
    asked = {
        name_key(name) for key in ("label", "ignore") for item in choices(reading.get(key)) for name in item.split(",")
    }
    n_refused = 0
    for grid in grids:
        if not all(map(str.strip, grid.columns[-1] if grid.columns else [""])):
            grid = grid.take([at for at in range(len(grid)) if any(cells[at].strip() for cells in grid.columns)])
        if "answer" not in asked and (answers := _answers(grid)) is not None:
            n_rows, grid = len(grid), grid.take([at for at, answer in enumerate(answers) if answer in ("accept", "")])
            n_refused += n_rows - len(grid)
            grid = _without_bookkeeping(grid) if in_training else grid
        if len(grid):
            yield grid
    if n_refused:
        cause = (
            f"{counted(n_refused, 'row')} left out, where the answer is reject or ignore; --ignore answer keeps them"
        )
        grid.source.warn(None, cause)


def _answers(grid: Grid) -> list[str] | None:
    """The annotator's verdict on each row's label, if the table has one."""
    keys = [name.casefold() for name in grid.names or ()]
    if "answer" not in keys or {"label", "accept"}.isdisjoint(keys):
        return None
    answers = [cell.strip().lower() for cell in grid.columns[keys.index("answer")]]
    return answers if _ANSWERS.issuperset(answers) and any(answers) else None


def _without_bookkeeping(grid: Grid) -> Grid:
    """Leave out the columns that describe the annotation and not the text. Chosen options, in `accept`, are labels."""
    names = grid.names or []
    own = ("answer", "options", "config", "score", "priority") if grid.is_ragged else ("answer",)
    kept = [at for at, name in enumerate(names) if name.partition(".")[0].casefold() not in own and name[:1] != "_"]
    kept.sort(key=lambda at: names[at] == "accept")
    return replace(
        grid,
        names=[names[at] for at in kept],
        columns=[grid.columns[at] for at in kept],
        kinds={new: grid.kinds[at] for new, at in enumerate(kept) if at in grid.kinds},
        lists={new: grid.lists[at] for new, at in enumerate(kept) if at in grid.lists},
    )
