"""Cutting raw text into tokens like those that a model was trained on.

A model stores its tokenizer by name, so the tokens that a name gives can never change.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from heapq import nlargest
from typing import NamedTuple

from structmargin.errors import InputError
from structmargin.naming import public
from structmargin.storage.checks import require

NAMES = ("words", "whitespace", "treebank")  # in order of preference, where several fit equally well
PATTERN = "pattern:"

_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "IDEOGRAPHIC", "THAI", "LAO", "KHMER", "MYANMAR")
_WORDS = re.compile("w[wm]*|[sm]m*")  # over the classes of `_CharacterClasses`
_WHITESPACE = re.compile(r"[^\s\u200b\ufeff]+")
_CLITIC = r"(?i:n['’]t|['’](?:s|m|d|re|ve|ll))(?!\w)"
_ABBREVIATIONS = (
    "Mrs?|Ms|Messrs|Dr|Prof|St|Mt|Jr|Sr|Sen|Rep|Gov|Gen|Rev|Inc|Corp|Cos?|Ltd|Bros|vs|etc|al|Figs?"
    "|Jan|Feb|Aug|Sept|Oct|Nov|Dec|Calif|Mass|Conn|Fla|Ph\\.D"
)
_TREEBANK = re.compile(
    rf"""
      (?:https?://|www\.)\S*[\w/]
    | -[LR][RSC]B- | \.{{2,}} | -{{2,}} | `` | ''
    | {_CLITIC} | (?i:can(?=not\b) | (?:gon|wan)(?=na\b) | got(?=ta\b))
    | (?:[^\W\d_]\.){{2,}}(?![\w-]) | (?:{_ABBREVIATIONS})\.(?!\w) | [A-Z]\.(?=\s) | No\.(?=\s\d)
    | [A-Z]{{1,2}}\$ | ['’]\d\ds?\b
    | (?:(?!{_CLITIC})(?:
          [^\s\u200b\ufeff.,:;?!()\[\]{{}}<>"'`$€£¥%\#&@“”„‘’«»¿¡…—-]
        | (?<=\w)['’&@](?=\w) | (?<=\w)\.(?=-?\w) | (?<![\w.])\.(?=\d) | (?<=\d)[,:](?=\d) | (?<!-)-(?!-)
      ))+ (?:\.(?=[,;:]))?
    | [^\s\u200b\ufeff]
    """,
    re.VERBOSE,
)
_BRACKETS = {"(": "-LRB-", ")": "-RRB-", "[": "-LSB-", "]": "-RSB-", "{": "-LCB-", "}": "-RCB-"}
_QUOTES = {"“": "``", "”": "''", "‘": "`", "—": "--", "…": "..."}
_UNESCAPED = {"``": '"', "''": '"'} | {escape: bracket for bracket, escape in _BRACKETS.items()}
# In running text, these tokens touch the word before them or the word after them.
_CLOSING = re.compile(rf"""[.,;:?!%)\]}}"'”’»]|\.\.\.|{_CLITIC}""")
_OPENING = re.compile(r"[(\[{$“‘«¿¡]")


class Tokens(NamedTuple):
    """The words of a text, and each one's (start, end) in it, in code points."""

    words: list[str]
    offsets: list[tuple[int, int]]


@public
@dataclass(frozen=True)
class Tokenizer:
    """A rule that cuts text into tokens. Calling it on a text gives `Tokens`.

    Parameters
    ----------
    name : "words", "treebank", "whitespace" or "pattern:REGEX", default "words"
        Runs of letters and digits, and single characters of other kinds or of unspaced scripts; the Penn Treebank's
        style, which splits off punctuation and clitics; whatever stands between spaces; or each match of a pattern.
    escape_quotes, escape_brackets : bool, default False
        Whether words are spelled as in the Penn Treebank: quotes as `` and '', and brackets as -LRB- and the like.
    """

    name: str = "words"
    escape_quotes: bool = False
    escape_brackets: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not (self.name in NAMES or self.name.startswith(PATTERN)):
            raise InputError(f"the tokenizer must be auto, {', '.join(NAMES)} or {PATTERN}REGEX, not {self.name!r}")
        try:
            pattern = self._pattern
        except (re.error, OverflowError, RecursionError) as error:
            raise InputError(f"the tokenizer {self.name!r} is not a regular expression: {error}") from None
        if not pattern.pattern:
            raise InputError(f"the tokenizer {self.name!r} needs a regular expression after the colon")

    @property
    def _pattern(self) -> re.Pattern[str]:
        named = {"words": _WORDS, "treebank": _TREEBANK, "whitespace": _WHITESPACE}
        return named.get(self.name) or re.compile(self.name.removeprefix(PATTERN))

    def __call__(self, text: str) -> Tokens:
        matches = self._pattern.finditer(text.translate(_CLASSES) if self.name == "words" else text)
        offsets = [match.span() for match in matches if match.end() > match.start()]
        words = [text[start:end] for start, end in offsets]
        if self.escape_quotes:
            words = [_escape_quote(word, text, start) for word, (start, _) in zip(words, offsets, strict=True)]
        if self.escape_brackets:
            words = [_BRACKETS.get(word, word) for word in words]
        return Tokens(words, offsets)

    def __str__(self) -> str:
        escapes = ["quotes as `` and ''"] * self.escape_quotes + ["brackets as -LRB- and -RRB-"] * self.escape_brackets
        return ", ".join([self.name, *escapes])

    def to_state(self) -> dict[str, str | bool]:
        return {"name": self.name, "escape_quotes": self.escape_quotes, "escape_brackets": self.escape_brackets}

    @classmethod
    def from_state(cls, state: object) -> "Tokenizer":
        fields = state if isinstance(state, dict) else {}
        require(fields.keys() == cls().to_state().keys(), "the tokenizer is misdescribed")
        return cls(fields["name"], bool(fields["escape_quotes"]), bool(fields["escape_brackets"]))


_WORDS_TRIED = 300  # The most frequent words are nearly all of the count, and trying one takes microseconds.


def count_tokens(words: Iterable[str]) -> Counter[str]:
    """How often each word occurs that tokenizers may disagree on. The counts of several shards can be added."""
    return Counter({word: n for word, n in Counter(words).items() if not (word.isascii() and word.isalnum())})


def choose_tokenizer(counts: Mapping[str, int], name: str = "auto") -> Tokenizer:
    """The tokenizer of this name, or with "auto" the one that reproduces the most training tokens from running text.

    `counts` comes from `count_tokens`. Quotes and brackets are escaped if the training tokens mostly are.
    """
    if name == "auto":
        common = dict(nlargest(_WORDS_TRIED, counts.items(), key=lambda item: (item[1], item[0])))
        name = max(NAMES, key=lambda name: _count_reproduced(Tokenizer(name), common))
    quotes = counts.get("``", 0) + counts.get("''", 0) > sum(counts.get(quote, 0) for quote in '"“”')
    brackets = counts.get("-LRB-", 0) + counts.get("-RRB-", 0) > counts.get("(", 0) + counts.get(")", 0)
    return Tokenizer(name, quotes and name == "treebank", brackets and name == "treebank")


def _count_reproduced(tokenizer: Tokenizer, counts: Mapping[str, int]) -> int:
    total = 0
    for word, count in counts.items():
        word = _UNESCAPED.get(word, word)
        before, after = "" if _CLOSING.fullmatch(word) else " ", "" if _OPENING.fullmatch(word) else " "
        total += count * (tokenizer(f"one{before}{word}{after}Two").words == ["one", word, "Two"])
    return total


def _escape_quote(word: str, text: str, start: int) -> str:
    if word == '"':
        return "``" if start == 0 or text[start - 1].isspace() or text[start - 1] in "([{" else "''"
    return _QUOTES.get(word, word).replace("’", "'")


class _CharacterClasses(dict[int, str]):
    """A table for `str.translate`: w is part of a word, s stands alone, and m belongs to the character before it."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if character.isspace() or character in "\u200b\ufeff" or category == "Cc":
            kind = " "
        elif category[0] == "M" or category == "Cf":
            kind = "m"
        else:
            kind = "w" if character.isalnum() and not unicodedata.name(character, "").startswith(_UNSPACED) else "s"
        self[code] = kind
        return kind


_CLASSES = _CharacterClasses()
