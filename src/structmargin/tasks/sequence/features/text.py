"""The built-in features of words, for any script.

Stored models know features by name, or by its hash, so the features that given settings yield can never change.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from structmargin.errors import InputError
from structmargin.naming import public
from structmargin.parameters import require_whole

from .attributes import Attributes, describe
from .patterns import REACH, Column, Pattern, expand, read_columns
from .text_runs import run_columns
from .tokens import ColumnFeatures

_FORM_LENGTH = 8  # characters whose classes make up a word's form
_NEIGHBOURS_AFFIXES = ("prefix4", "suffix3")
_NAME_CLASSES = tuple("XLCHKd")  # a capital, a letter of a script without case, or a digit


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
        word, *others = read_columns(tokens, n_columns, exact=True)
        word = word.derive(partial(unicodedata.normalize, "NFC"))
        plan = _Plan(self.window, word)
        self._plan_words(plan)
        if self.window:
            self._plan_names(plan, starts)
        for number, column in enumerate(others, 1):
            plan.columns[name := f"column{number}"] = column
            plan.slide(name, 1, self.window)
            plan.slide(name, 2, 1)
        for name, gazetteer in self._gazetteers.items():
            plan.columns[name := f"in:{name}"] = gazetteer.mark(plan.columns["lower"], starts)
            plan.slide(name, 1, 1)
        return expand(plan.patterns, list(plan.columns.values()), starts), None

    def _plan_words(self, plan: "_Plan") -> None:
        plan.derive("lower", "word", str.lower)
        plan.derive("classes", "word", _classes)
        plan.derive("shape", "classes", _without_repeats)
        plan.derive("form", "classes", itemgetter(slice(_FORM_LENGTH)))
        plan.add(("word", 0))
        plan.add(("form", 0))
        plan.slide("lower", 1, self.window)
        plan.slide("lower", 2, 1)
        plan.slide("shape", 1, self.window)
        plan.slide("shape", 2, 1)
        plan.slide("shape", 3, 1)
        plan.add(("lower", -1), ("shape", 0))
        plan.add(("shape", 0), ("lower", 1))
        for length in range(1, self.affixes + 1):
            for name, part in ((f"prefix{length}", slice(length)), (f"suffix{length}", slice(-length, None))):
                plan.derive(name, "lower", itemgetter(part))
                for row in (-1, 0, 1) if name in _NEIGHBOURS_AFFIXES else (0,):
                    plan.add((name, row))

    def _plan_names(self, plan: "_Plan", starts: np.ndarray) -> None:
        """Wide context tells what kind of thing a name is. For other words it only adds noise."""
        plan.derive("name", "shape", lambda shape: "" if shape.startswith(_NAME_CLASSES) else None)
        close, far = min(2 * self.window, REACH), min(4 * self.window, REACH)
        plan.bag("before", range(-close, 0))
        plan.bag("after", range(1, close + 1))
        plan.bag("near", (row for row in range(-far, far + 1) if row))
        for name, column in run_columns(plan.columns["lower"], plan.columns["shape"], starts).items():
            plan.columns[name] = column
            plan.add((name, 0))

    def _to_state(self) -> dict[str, Any]:
        gazetteers = {name: sorted(map(list, found.phrases)) for name, found in self._gazetteers.items()}
        return {"window": self.window, "affixes": self.affixes, "gazetteers": gazetteers}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> "TextFeatures":
        return cls(window=state["window"], affixes=state["affixes"], gazetteers=state["gazetteers"])

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name!r}: <{len(found.phrases)} phrases>" for name, found in self._gazetteers.items())
        return f"TextFeatures(window={self.window}, affixes={self.affixes}{sizes and f', gazetteers={{{sizes}}}'})"


class _Plan:
    """Patterns over named columns. A feature reads like `lower[-1]|shape[0]=de|Xx`."""

    def __init__(self, window: int, word: Column) -> None:
        self.window = window
        self.columns = {"word": word}
        self.patterns: list[Pattern] = []

    def derive(self, name: str, source: str, function: Callable[[str], str | None]) -> None:
        self.columns[name] = self.columns[source].derive(function)

    def add(self, *cells: tuple[str, int]) -> None:
        """Join these columns at these rows, if all are within the window."""
        if all(abs(row) <= self.window for _, row in cells):
            name = "|".join(f"{column}[{row}]" for column, row in cells)
            numbers = tuple((row, list(self.columns).index(column)) for column, row in cells)
            self.patterns.append(Pattern((f"{name}=", *["|"] * (len(cells) - 1), ""), numbers))

    def slide(self, column: str, width: int, reach: int) -> None:
        """Every run of `width` neighbouring cells that lies within `reach` of the token."""
        for first in range(-reach, reach - width + 2):
            self.add(*((column, row) for row in range(first, first + width)))

    def bag(self, name: str, rows: Iterable[int]) -> None:
        """For tokens that may be names, the words at these rows under one name, whatever their row."""
        gate, lower = map(list(self.columns).index, ("name", "lower"))
        self.patterns += [Pattern((f"{name}=", "", ""), ((0, gate), (row, lower))) for row in rows]


class _CharacterClasses(dict[int, str]):
    """A table for `str.translate`: X and x for cased letters, d for digits, L for other letters; marks vanish."""

    def __missing__(self, code: int) -> str:
        category = unicodedata.category(chr(code))
        classes = {"Lu": "X", "Lt": "X", "Ll": "x", "L": "L", "N": "d", "M": ""}
        self[code] = classes.get(category, classes.get(category[0], chr(code)))
        if category == "Lo":  # scripts without case, which a change of script often divides into words
            self[code] = {"CJK": "C", "HIR": "H", "KAT": "K"}.get(unicodedata.name(chr(code), "")[:3], "L")
        return self[code]


_CLASSES = _CharacterClasses()
_REPEAT = re.compile(r"(.)(?=\1)", re.DOTALL)


def _classes(word: str) -> str:
    return word.translate(_CLASSES)


def _without_repeats(classes: str) -> str:
    return _REPEAT.sub("", classes)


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

    def mark(self, lower: Column, starts: np.ndarray) -> Column:
        """Where each token stands in a phrase: B, I or E, or S for a phrase of one word."""
        words = [lower.values[number] for number in lower.ids.tolist()]
        marks: list[str | None] = [None] * len(words)
        for position, end in pairwise(starts.tolist()):
            while position < end:
                length = min(self._longest.get(words[position], 0), end - position)
                while length and tuple(words[position : position + length]) not in self.phrases:
                    length -= 1
                if length:
                    marks[position : position + length] = "S" if length == 1 else "B" + "I" * (length - 2) + "E"
                position += max(length, 1)
        return Column.of(marks)
