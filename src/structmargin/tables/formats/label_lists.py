"""Cells that list several labels, such as `billing;bug` or `['billing', 'bug']`."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from structmargin.errors import InputError
from structmargin.io.output import quoted

from ..table import MISSING

Written = str | list[str]  # a row's labels: a cell that is still to be split, or a list that the format has split
USUAL_SEPARATORS = "|;,"
_OTHER_SEPARATORS = "\n\t+/& "  # These occur within labels too.
_NAMED = {"space": " ", "tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "none": ""}
_BRACKETED = re.compile(r"\[.*\]|\{.*\}|\(\s*(['\"].*|[0-9, ]*)\)|set\(\)", re.DOTALL)
_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)\"""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")


def given_separators(options: Iterable[str]) -> list[str]:
    """From the values of `--label-separator`."""
    return [separator for option in options if (separator := _NAMED.get(option.lower(), option))]


def split_labels(cell: str, separators: Sequence[str]) -> list[str]:
    """The labels of a cell, without padding. A list in brackets, as Python and JSON write them, needs no separator."""
    cell = cell.strip()
    if _BRACKETED.fullmatch(cell):
        inner = "" if cell == "set()" else cell[1:-1].strip()
        if inner[:1] in ("'", '"'):
            return [_unescaped(single or double) for single, double in _QUOTED.findall(inner)]
        cell, separators = inner, [",", *separators] if re.search(r"[^0-9.\s]", inner) else [" ", "\n"]
    parts = re.split("|".join(map(re.escape, separators)), cell) if separators else [cell]
    return [label for part in parts if (label := part.strip())]


def _unescaped(text: str) -> str:
    plain = _ESCAPE.sub(lambda match: chr(int(match[1][1:], 16)) if match[1][1:] else match[1], text)
    return plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # JSON writes some characters as pairs


def find_separator(cells: Collection[str]) -> str | None:
    """What stands between the labels in these distinct cells of the training data; None if each holds one at most."""
    plain = [text for cell in cells if not _BRACKETED.fullmatch(text := cell.strip()) and text not in MISSING]
    present = [mark for mark in USUAL_SEPARATORS + _OTHER_SEPARATORS if any(mark in cell for cell in plain)]
    if usual := [mark for mark in present if mark in USUAL_SEPARATORS]:
        counts = {mark: _label_counts(plain, mark) for mark in usual}
        separator = max(usual, key=lambda mark: _n_recurring(counts[mark]))
        _refuse_other_separators(counts[separator], separator, usual)
        return separator
    if not present:
        return None
    separator = max(present, key=lambda mark: _n_recurring(_label_counts(plain, mark)))
    if not _n_recurring(_label_counts(plain, separator)):
        cell = next(cell for cell in plain if separator in cell)
        advice = f"Give --label-separator {_as_option(separator)} or --label-separator none"
        raise InputError(f"{quoted(cell)} may be several labels or one. {advice}")
    return separator


def _label_counts(cells: list[str], separator: str) -> Counter[str]:
    return Counter(label for cell in cells for label in dict.fromkeys(split_labels(cell, [separator])))


def _n_recurring(counts: Counter[str]) -> int:
    """How often labels come again in other cells, which is what tells a separator from a character of a name."""
    return counts.total() - len(counts)


def _refuse_other_separators(labels: Collection[str], separator: str, others: list[str]) -> None:
    for other in others:
        for label in (label for label in labels if other in label):
            if all(part in labels for part in split_labels(label, [other])):
                cause = f"labels are separated by {separator!r}, but {quoted(label)} seems to list some too"
                first, second = (f"--label-separator {_as_option(mark)}" for mark in (separator, other))
                raise InputError(f"{cause}. Give {first} {second} to split at both, or only the first")


def _as_option(separator: str) -> str:
    return {" ": "space", "\t": "tab"}.get(separator, repr(separator))
