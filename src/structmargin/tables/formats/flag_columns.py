"""Columns of zeros and ones, and whether those at one end of a table can be taken for labels."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from structmargin.io.output import quoted

from ..table import is_number, number_text
from .label_column import holds_numbers

FLAGS = ("1", "0", "")
_WORDS = dict.fromkeys(("true", "yes", "y", "x"), "1") | dict.fromkeys(("false", "no", "n"), "0")
_FIRST_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")  # also of a name in camel case
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])id$|^unnamed|^index$)|[a-z]I[dD]$")
_PREDICATES = ("is", "has")
_MANY_MEASUREMENTS = 10

Columns = Mapping[str, Sequence[str]]


def holds_flags(cells: Sequence[str]) -> bool:
    """A few other cells are taken for faults, since the label would otherwise become a feature unnoticed."""
    counts = Counter(cells)
    if len(counts) > 10 + len(cells) // 10:
        return False
    n_others = sum(n for cell, n in counts.items() if as_flag(cell) not in FLAGS)
    return 5 * n_others <= len(cells) - counts[""]


def as_flag(cell: str) -> str:
    """The text "1" or "0" for any spelling of those, and "" for a blank."""
    text = cell.strip().lower()
    number = re.sub(r"^([01]),(?=0+$)", r"\1.", text)
    return number_text(float(number)) if is_number(number) else _WORDS.get(text, text)


def first_word(name: str) -> str:
    found = _FIRST_WORD.search(name)
    return found[0].lower() if found else ""


def doubt_about(flags: Columns, others: Columns) -> str | None:
    """Why a feature may be among `flags`, which run from the table's end inwards. None if nothing suggests that."""
    features = {name: cells for name, cells in others.items() if not _IDENTIFIER.search(name)}
    *outer, inner = flags
    own, outer_words = first_word(inner), Counter(map(first_word, outer))
    feature_words = set(map(first_word, features))
    if len({_spelling_of_one(cells) for cells in flags.values()} - {None}) > 1:
        return "they do not all write a 1 in the same way"
    if own not in outer_words:
        has_series = len(outer) > 1 and len(outer_words) == 1
        if has_series or own in _PREDICATES or own in feature_words:
            return f"{quoted(inner)} is named unlike the others"
    label_words = {own, *outer_words}
    has_one_word = len(label_words) == 1 or (len(feature_words) == 1 < len(features))
    if (has_one_word and not label_words & feature_words) or all(map(_holds_texts, features.values())):
        return None
    if len(features) >= _MANY_MEASUREMENTS and all(map(_holds_fractions, features.values())):
        return None
    return f"nothing shows that {quoted(inner)} is a label"


def _spelling_of_one(cells: Sequence[str]) -> str | None:
    """The first letter of a column's usual word for 1, or else that digit."""
    usual = next((cell.strip().lower() for cell, _ in Counter(cells).most_common() if as_flag(cell) == "1"), None)
    return usual and (usual[0] if usual in _WORDS else "1")


def _holds_texts(cells: Sequence[str]) -> bool:
    filled = [cell for cell in map(str.strip, cells) if cell]
    return 2 * sum(" " in cell or not cell.isascii() for cell in filled) >= len(filled) and not holds_numbers(cells)


def _holds_fractions(cells: Sequence[str]) -> bool:
    return holds_numbers(cells) and any(re.search("[.,]0*[1-9]", cell) for cell in cells)
