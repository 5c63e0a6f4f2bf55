"""Finding the mark between the steps of paths such as `men/shoes` and `Home > Lamps`."""

from collections.abc import Collection, Iterable

from structmargin.errors import InputError

# A class's name rarely contains one of these marks, whereas it may well contain a slash.
PATH_MARKS = ("->", ">>", ">", "→", "»", "›", "::", "|", "\\")
# These are punctuation too, and so they count only where labels share their first steps.
_PUNCTUATION = (";", ":", ".")


def find_separator(labels: Iterable[object]) -> str:
    """The separator of these paths, with the spaces that stand around it; "/" if they show no other."""
    texts = {label.strip() for label in labels if isinstance(label, str)}
    n_slashed = len(_paths(texts, "/"))
    mark = max(PATH_MARKS, key=lambda mark: len(_paths(texts, mark)))
    paths = _paths(texts, mark)
    spaced = [path for path in paths if mark in path.split()]
    if paths and len(paths) >= n_slashed:
        return f" {mark} " if spaced else mark
    if spaced or _share_first_steps(paths, texts, mark) > _share_first_steps(_paths(texts, "/"), texts, "/"):
        cause = f"labels such as {min(spaced or paths)!r} may be split at {mark!r} or at '/'"
        raise InputError(f"{cause}. Say which with --separator (in Python, separator=)")
    for mark in _PUNCTUATION if 2 * n_slashed <= len(texts) else ():
        if 2 * len(paths := _paths(texts, mark)) > len(texts) and _share_first_steps(paths, texts, mark):
            return mark
    return "/"


def _paths(texts: Collection[str], mark: str) -> list[str]:
    return [text for text in texts if mark in text.strip(mark)]


def _share_first_steps(paths: list[str], texts: set[str], mark: str) -> int:
    """How many of the paths have a first step that is a label itself, or that an earlier path has too."""
    return len(paths) - len({path.strip(mark).partition(mark)[0].strip() for path in paths} - texts)
