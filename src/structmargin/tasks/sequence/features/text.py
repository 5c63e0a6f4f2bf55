"""The built-in features of words, for any script.

Stored models know features by name, or by its hash, so the features that given settings yield can never change.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from structmargin.errors import InputError
from structmargin.naming import public
from structmargin.parameters import require_whole

from .attributes import Attributes, describe
from .columns import ABSENT, Columns, read_columns
from .patterns import REACH, Pattern, Patterns
from .text_runs import RUN_COLUMNS, run_columns
from .tokens import ColumnFeatures

_FORM_LENGTH = 8  # characters whose classes make up a word's form
_SHORT_WORD = 32
_NEIGHBOURS_AFFIXES = ("prefix4", "suffix3")
_WORD_COLUMNS = ("word", "shape", "form", "lower")  # the affixes follow these
_SHAPE, _LOWER = _WORD_COLUMNS.index("shape"), _WORD_COLUMNS.index("lower")
_NAME_CLASSES = frozenset("XLCHKd")  # a capital, a letter of a script without case, or a digit


@public
class TextFeatures(ColumnFeatures):
    """The word, its affixes and shape, those of its neighbours, and any further columns such as parts of speech.

    Tokens that may be names see further: the words around them in any order, and their run of capitalised words.

    Parameters
    ----------
    window : int, default=2
        How many tokens on each side a token sees by position. Possible names see four times as far, up to 8.
    affixes : int, default=5
        The length of the longest prefix and suffix.
    gazetteers : mapping of name to phrases, optional
        Lists of known names. A phrase is a string with spaces between its tokens, or a list of tokens. Case is ignored.
    """

    _rebuilt = ("_gazetteers",)

    def __init__(
        self,
        *,
        window: int = 2,
        affixes: int = 5,
        gazetteers: Mapping[str, Iterable[str | Sequence[str]]] | None = None,
    ) -> None:
        for name, value, most in (("window", window, REACH), ("affixes", affixes, 20)):
            require_whole(name, value, 0, most)
        if not isinstance(gazetteers, Mapping | None):
            raise InputError(f"gazetteers must map names to lists of phrases, not {describe(gazetteers)}")
        self.window, self.affixes = int(window), int(affixes)
        self._gazetteers = {str(name): Gazetteer(name, phrases) for name, phrases in (gazetteers or {}).items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as in scikit-learn. A gazetteer's phrases are lists of lower-case words."""
        state = self._to_state()
        return state | {"gazetteers": state["gazetteers"] or None}

    def _columns_read(self, available: int) -> int:
        return max(available, 1)

    def _extract(self, tokens: list[Any], starts: np.ndarray, n_columns: int) -> tuple[Attributes, None]:
        patterns, affixes_of = _plan(self.window, self.affixes, n_columns, tuple(self._gazetteers))
        given, *others = read_columns(tokens, n_columns, exact=True)
        words = _word_columns(given, affixes_of, len(_WORD_COLUMNS) + 2 * self.affixes)
        lower, shapes = Columns(words.cells[_LOWER :: words.width], 1, words.ids), words.cells[_SHAPE :: words.width]
        tables = [words]
        if self.window:
            may_be_name = np.array([0 if shape[:1] in _NAME_CLASSES else ABSENT for shape in shapes], np.int32)
            tables += Columns([""], 1, may_be_name.take(words.ids)), run_columns(lower, shapes, starts)
        marks = [gazetteer.mark(lower, starts) for gazetteer in self._gazetteers.values()]
        return patterns.expand(tables + others + marks, starts), None

    def _to_state(self) -> dict[str, Any]:
        gazetteers = {name: sorted(map(list, found.phrases)) for name, found in self._gazetteers.items()}
        return {"window": self.window, "affixes": self.affixes, "gazetteers": gazetteers}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> "TextFeatures":
        return cls(window=state["window"], affixes=state["affixes"], gazetteers=state["gazetteers"])

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name!r}: <{len(found.phrases)} phrases>" for name, found in self._gazetteers.items())
        return f"TextFeatures(window={self.window}, affixes={self.affixes}{sizes and f', gazetteers={{{sizes}}}'})"


def _word_columns(words: Columns, affixes_of: Callable[[str], Iterable[str]], width: int) -> Columns:
    """A row for each word: the `_WORD_COLUMNS`, and then its affixes."""
    cells: list[str] = []
    for given in words.cells:
        word = unicodedata.normalize("NFC", given)
        lower, classes = word.lower(), word.translate(_CLASSES)
        shape = _short_shape(classes) if len(classes) <= _SHORT_WORD else _shape(classes)
        cells += word, shape, classes[:_FORM_LENGTH], lower
        cells += affixes_of(lower)
    return Columns(cells, width, words.ids)


@lru_cache(maxsize=32)
def _plan(
    window: int, affixes: int, n_columns: int, gazetteers: tuple[str, ...]
) -> tuple[Patterns, Callable[[str], Iterable[str]]]:
    """The patterns for these settings, over the tables that `_extract` makes, and a function from a word to affixes."""
    parts: dict[str, slice] = {}
    for length in range(1, affixes + 1):
        parts |= {f"prefix{length}": slice(length), f"suffix{length}": slice(-length, None)}
    plan = _Plan(window)
    plan.add_words(list(parts))
    if window:
        plan.add_names()
    for number in range(1, n_columns):
        plan.add_table(name := f"column{number}")
        plan.slide(name, 1, window)
        plan.slide(name, 2, 1)
    for gazetteer in gazetteers:
        plan.add_table(name := f"in:{gazetteer}")
        plan.slide(name, 1, 1)
    return Patterns(plan.patterns, plan.widths), itemgetter(*parts.values()) if parts else lambda word: ()


class _Plan:
    """Patterns over named columns. A feature reads like `lower[-1]|shape[0]=de|Xx`."""

    def __init__(self, window: int) -> None:
        self.window = window
        self.columns: list[str] = []
        self.widths: list[int] = []
        self.patterns: list[Pattern] = []

    def add_words(self, affixes: list[str]) -> None:
        self.add_table(*_WORD_COLUMNS, *affixes)
        self.add(("word", 0))
        self.add(("form", 0))
        self.slide("lower", 1, self.window)
        self.slide("lower", 2, 1)
        self.slide("shape", 1, self.window)
        self.slide("shape", 2, 1)
        self.slide("shape", 3, 1)
        self.add(("lower", -1), ("shape", 0))
        self.add(("shape", 0), ("lower", 1))
        for name in affixes:
            for row in (-1, 0, 1) if name in _NEIGHBOURS_AFFIXES else (0,):
                self.add((name, row))

    def add_names(self) -> None:
        """Wide context tells what kind of thing a name is. For other words it only adds noise."""
        self.add_table("name")
        close, far = min(2 * self.window, REACH), min(4 * self.window, REACH)
        self.bag("before", range(-close, 0))
        self.bag("after", range(1, close + 1))
        self.bag("near", (row for row in range(-far, far + 1) if row))
        self.add_table(*RUN_COLUMNS)
        for name in RUN_COLUMNS:
            self.add((name, 0))

    def add_table(self, *columns: str) -> None:
        self.columns += columns
        self.widths.append(len(columns))

    def add(self, *cells: tuple[str, int]) -> None:
        """Join these columns at these rows, if all are within the window."""
        if all(abs(row) <= self.window for _, row in cells):
            name = "|".join(f"{column}[{row}]" for column, row in cells)
            numbers = tuple((row, self.columns.index(column)) for column, row in cells)
            self.patterns.append(Pattern((f"{name}=", *["|"] * (len(cells) - 1), ""), numbers))

    def slide(self, column: str, width: int, reach: int) -> None:
        """Every run of `width` neighbouring cells that lies within `reach` of the token."""
        for first in range(-reach, reach - width + 2):
            self.add(*((column, row) for row in range(first, first + width)))

    def bag(self, name: str, rows: Iterable[int]) -> None:
        """For tokens that may be names, the words at these rows under one name, whatever their row."""
        gate, lower = map(self.columns.index, ("name", "lower"))
        self.patterns += [Pattern((f"{name}=", "", ""), ((0, gate), (row, lower))) for row in rows]


class _CharacterClasses(dict[int, str]):
    """A table for `str.translate`: X and x for cased letters, d for digits, L for other letters; marks vanish."""

    def __missing__(self, code: int) -> str:
        category = unicodedata.category(chr(code))
        classes = {"Lu": "X", "Lt": "X", "Ll": "x", "L": "L", "N": "d", "M": ""}
        found = classes.get(category, classes.get(category[0], chr(code)))
        if category == "Lo":  # scripts without case, which a change of script often divides into words
            found = {"CJK": "C", "HIR": "H", "KAT": "K"}.get(unicodedata.name(chr(code), "")[:3], "L")
        self[code] = found  # stored only once it is final, since another thread may read it at any time
        return found


_CLASSES = _CharacterClasses()
_REPEAT = re.compile(r"(.)(?=\1)", re.DOTALL)


def _shape(classes: str) -> str:
    return _REPEAT.sub("", classes)


_short_shape = lru_cache(maxsize=4096)(_shape)  # short words have few distinct strings of classes, such as Xxxx


class Gazetteer:
    """Phrases to find among tokens, the longest first."""

    def __init__(self, name: str, phrases: Iterable[str | Sequence[str]]) -> None:
        if isinstance(phrases, str | bytes) or not isinstance(phrases, Iterable):
            raise InputError(f"gazetteer {name!r} must be a list of phrases, not {describe(phrases)}")
        self.phrases: set[tuple[str, ...]] = set()
        self._longest: dict[str, int] = {}  # by first word
        for phrase in phrases:
            words = phrase.split() if isinstance(phrase, str) else phrase
            if not isinstance(words, list | tuple) or not all(isinstance(word, str) for word in words):
                raise InputError(f"gazetteer {name!r}: {describe(phrase)} is neither a string nor a list of words")
            if key := tuple(unicodedata.normalize("NFC", word).lower() for word in words):
                self.phrases.add(key)
                self._longest[key[0]] = max(len(key), self._longest.get(key[0], 0))

    def mark(self, lower: Columns, starts: np.ndarray) -> Columns:
        """Where each token stands in a phrase: B, I or E, or S for a phrase of one word."""
        words = [lower.cells[number] for number in lower.ids.tolist()]
        marks, (begin, inside, last, single) = [ABSENT] * len(words), range(4)
        for position, end in pairwise(starts.tolist()):
            while position < end:
                length = min(self._longest.get(words[position], 0), end - position)
                while length and tuple(words[position : position + length]) not in self.phrases:
                    length -= 1
                if length:
                    phrase = [single] if length == 1 else [begin, *[inside] * (length - 2), last]
                    marks[position : position + length] = phrase
                position += max(length, 1)
        return Columns(["B", "I", "E", "S"], 1, np.array(marks, np.int32))
