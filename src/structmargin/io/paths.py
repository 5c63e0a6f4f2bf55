"""The files on disk that a path stands for: itself, those in a folder, those that match, or an archive."""

import glob
import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from structmargin.errors import InputError

Parts = tuple[str, ...]
_CLUTTER = frozenset({"__MACOSX", "Thumbs.db", "desktop.ini"})


def files_on_disk(path: str) -> tuple[dict[str, Parts], list[str]]:
    """Each file with its path below the folder given, and the names that follow if the path leads into an archive."""
    if os.path.exists(path):
        return dict(_walk(path, ())), []
    if matches := sorted(filter(os.path.exists, glob.glob(path, recursive=True))):
        root = os.path.commonpath([os.path.dirname(os.path.abspath(match)) for match in matches])
        return dict(file for match in matches for file in _walk(match, _names(os.path.relpath(match, root)))), []
    archive, inside = _existing_start(path)
    if not os.path.isfile(archive):
        raise InputError(f"{path}: no such file or folder")
    return {archive: ()}, inside


def would_include(path: str, new_file: str) -> bool:
    """Whether a folder or a pattern would stand for a file too, once that is written."""
    start, pattern = _existing_start(path)
    root, target = _names(os.path.realpath(start)), _names(os.path.realpath(new_file))
    below = target[len(root) :]
    return target[: len(root)] == root and not any(map(is_hidden, below)) and starts_with(below, pattern)


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name in _CLUTTER


def starts_with(parts: Parts, pattern: Sequence[str]) -> bool:
    """Whether the first names of a path match a pattern's, in which `**` stands for any number of folders."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(starts_with(parts[skip:], pattern[1:]) for skip in range(len(parts)))
    if not parts or not (parts[0] == pattern[0] or fnmatchcase(parts[0], pattern[0])):
        return False
    return starts_with(parts[1:], pattern[1:])


def _names(path: str) -> Parts:
    return tuple(filter(None, path.split(os.sep)))


def _walk(path: str, parts: Parts, above: frozenset[str] = frozenset()) -> Iterator[tuple[str, Parts]]:
    """A file, or a folder's files in the order of their names. A link back to a folder above is not followed."""
    if not os.path.isdir(path):
        yield path, parts
    elif (real := os.path.realpath(path)) not in above:
        try:
            entries = sorted(os.scandir(path), key=lambda entry: entry.name)
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {str(error.strerror).lower()}") from None
        for entry in entries:
            # Pipes and devices are passed over. A broken link is kept, so that reading it is an error.
            is_special = os.path.exists(entry) and not (os.path.isfile(entry) or os.path.isdir(entry))
            if not (is_special or is_hidden(entry.name)):
                yield from _walk(entry.path, (*parts, entry.name), above | {real})


def _existing_start(path: str) -> tuple[str, list[str]]:
    """The longest start of a path that exists, and the names after it."""
    start, rest = path.rstrip("/" + os.sep), list[str]()
    while start and not os.path.exists(start) and os.path.basename(start):
        start, last = os.path.split(start)
        rest.insert(0, last)
    return start, rest
