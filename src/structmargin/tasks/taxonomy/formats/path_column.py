"""Finding the column of a table that holds the paths of a taxonomy."""

import re
from collections.abc import Sequence

from structmargin.errors import InputError
from structmargin.tables.columns import name_key
from structmargin.tables.formats.grid import Grid

from ..separators import find_separator

_LABEL_NAME = re.compile(r".*(categor(y|ies)|taxonomy|hierarchy|breadcrumbs?|lineage)(path|tree|name)?|path|target")
# Dates, addresses and the names of files have slashes too.
_OTHER = re.compile(r"[0-9]{1,4}[/.][0-9]{1,2}[/.][0-9]{2,4}\b|.*://|.*\.[a-z][a-z0-9]{1,3}$|[-+]?[0-9]*\.[0-9]+$")
_LONGEST_STEP = 8  # words


def path_column(grid: Grid, usable: list[int]) -> int | None:
    """Which of the usable columns is the label by its paths, or None if there is none."""
    named = [at for at in usable if grid.names and _LABEL_NAME.fullmatch(name_key(grid.names[at]))]
    paths = [at for at in usable if _holds_paths(grid.columns[at], is_named=at in named)]
    if not (chosen := [at for at in paths if at in named]):
        chosen = usable[-1:] if usable[-1] in (*named, *paths) else paths
    if len(chosen) > 1:
        options = " or ".join(f"--label {at + 1}" for at in chosen)
        raise grid.source.error(None, f"several columns hold paths. Say which is the label, with {options}")
    return chosen[0] if chosen else None


def _holds_paths(cells: Sequence[str], is_named: bool) -> bool:
    """Whether most cells are paths. Unless the column `is_named` like a label, they must share their first steps."""
    texts = [text for cell in cells[:1000] if (text := cell.strip())]
    try:
        mark = find_separator(texts).strip()
    except InputError:  # paths under either of two marks
        return True
    paths = [text.strip(mark).split(mark) for text in texts if mark in text.strip(mark) and not _OTHER.match(text)]
    paths = [steps for steps in paths if all(len(step.split()) <= _LONGEST_STEP for step in steps)]
    is_shared = mark not in ".:;" and len({steps[0] for steps in paths}) < len(set(map(tuple, paths)))
    return 2 * len(paths) > len(texts) and (is_named or is_shared)
