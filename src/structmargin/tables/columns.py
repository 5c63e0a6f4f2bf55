"""Finding columns: by their names in training, and as options give them."""

import re
import unicodedata
from collections.abc import Sequence

from structmargin.errors import InputError
from structmargin.io.output import listed, quoted

COLUMN_NUMBERS = re.compile(r"(-?[0-9]{1,9})(?:-([0-9]{1,9}))?")


def name_key(name: str) -> str:
    """A column's name, apart from letter case, spaces, underscores and hyphens."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", name)).casefold()


def find_columns(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Where each wanted column is: by its exact name, else by the only name like it that is not wanted itself."""
    exact, taken = {name: at for at, name in enumerate(names)}, set(wanted)
    if taken <= exact.keys():
        return [exact[name] for name in wanted]
    alike: dict[str, int | None] = {}
    for at, name in enumerate(names):
        if name not in taken:
            alike[name_key(name)] = None if name_key(name) in alike else at
    return [exact[name] if name in exact else alike.pop(name_key(name), None) for name in wanted]


def resolve_columns(wanted: object, names: Sequence[str], option: str) -> list[int]:
    """The columns that an option gives: by name, by number from 1 or from the end, by a range, or as a list of these.

    An error starts with `option`, which may have the file's name before it.
    """
    found: list[int] = []
    for item in choices(wanted):
        if (at := find_columns([item], names)[0]) is not None:
            found.append(at)
        elif "," in item:
            found += resolve_columns([part.strip() for part in item.split(",")], names, option)
        elif match := COLUMN_NUMBERS.fullmatch(item.strip()):
            first, last = int(match[1]), int(match[2] or match[1])
            first, last = (first + len(names) + 1, last + len(names) + 1) if last < 0 else (first, last)
            if not 1 <= first <= last <= len(names):
                raise InputError(f"{option} {item}: the columns are numbered from 1 to {len(names)}")
            found += range(first - 1, last)
        else:
            is_named = list(names) != numbered_names(len(names))
            has = f"there are {listed(names, 12)}" if is_named else "no header was found (see --header)"
            raise InputError(f"{option}: no column is called {quoted(item)}; {has}")
    return list(dict.fromkeys(found))


def resolve_column(wanted: object, names: Sequence[str], option: str) -> int:
    """Like `resolve_columns`, for an option that takes one column."""
    if len(found := resolve_columns(wanted, names, option)) != 1:
        raise InputError(f"{option} takes one column")
    return found[0]


def choices(option: object) -> list[str]:
    """The value of an option such as `--label` or `--ignore` as a list."""
    return [] if option is None else list(map(str, option if isinstance(option, list | tuple) else [option]))


def numbered_names(width: int) -> list[str]:
    return [f"column {at + 1}" for at in range(width)]
