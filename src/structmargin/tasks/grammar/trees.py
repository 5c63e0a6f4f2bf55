"""Phrase-structure trees and their bracketed form.

A tree is held flat, as its words, their tags and its phrases' spans, so no operation on it recurses.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from structmargin.errors import InputError
from structmargin.limits import TREE_DEPTH
from structmargin.naming import public

if TYPE_CHECKING:
    import nltk

WRAPPERS = ("", "TOP", "ROOT")
EMPTY = "-NONE-"  # the tag of an empty element
UNPARSED = "UNPARSED"  # the label of a fallback tree

Phrase = tuple[str, int, int]


@public
@dataclass(frozen=True, slots=True, repr=False)
class Tree:
    """A tree over tagged words. `str()` gives its bracketed form.

    `phrases` holds (label, first word, one past the last word), parents before children and left before right.
    `wrapper` is the label of the bracket around everything ("", "TOP" or "ROOT"), or None where there is none.
    """

    words: tuple[str, ...]
    tags: tuple[str, ...]
    phrases: tuple[Phrase, ...]
    wrapper: str | None = None

    @classmethod
    def from_string(cls, text: str) -> "Tree":
        """Read one tree in Penn brackets."""
        trees = [tree for _, tree in parse_trees(text.split("\n"), "line {}".format)]
        if len(trees) != 1:
            raise InputError(f"expected one bracketed tree, but found {len(trees)}")
        return trees[0]

    @classmethod
    def from_nltk(cls, tree: "nltk.Tree") -> "Tree":
        """Convert an `nltk.Tree`."""
        pieces, pending = [], [(tree, 1)]
        while pending:
            node, depth = pending.pop()
            if node is None:
                pieces.append(")")
            elif isinstance(node, str):
                pieces.append(escape(node))
            elif hasattr(node, "label"):
                TREE_DEPTH.check(depth, "an nltk.Tree")
                pieces.append("(" + escape(str(node.label())))
                pending += [(None, depth), *((child, depth + 1) for child in reversed(node))]
            else:
                raise InputError(f"a tree's leaves must be strings, not {node!r}")
        return cls.from_string(" ".join(pieces))

    def to_nltk(self) -> "nltk.Tree":
        """The same tree as an `nltk.Tree`, with brackets in words spelled as treebanks spell them."""
        import nltk

        path: list[list[nltk.Tree]] = [[]]
        for label, word in self._walk():
            if label is None:
                path.pop()
                continue
            node = nltk.Tree(label, [] if word is None else [escape(word)])
            path[-1].append(node)
            if word is None:
                path.append(node)
        return path[0][0]

    @property
    def parsed(self) -> bool:
        """False for the flat tree that stands in where a parser found none."""
        return not (self.phrases and self.phrases[0][0] == UNPARSED)

    def tagged(self) -> list[tuple[str, str]]:
        """The (word, tag) pairs without empty elements: the input for which this tree is the output."""
        return [pair for pair in zip(self.words, self.tags, strict=True) if pair[1] != EMPTY]

    def cleaned(self, function_tags: bool = False) -> "Tree":
        """Drop empty elements, the phrases that they alone fill, indices and, unless asked for, function tags."""
        cut = _without_index if function_tags else bare_label
        tree = self._without([tag == EMPTY for tag in self.tags]) if EMPTY in self.tags else self
        return Tree(tree.words, tree.tags, tuple([(cut(label), i, j) for label, i, j in tree.phrases]), tree.wrapper)

    def _without(self, dropped: list[bool]) -> "Tree":
        """Drop the marked words, and the phrases that are left with none."""
        kept, place = [], [0]
        for position, drop in enumerate(dropped):
            if not drop:
                kept.append(position)
            place.append(len(kept))
        phrases = tuple([(label, place[i], place[j]) for label, i, j in self.phrases if place[i] < place[j]])
        return Tree(tuple([self.words[i] for i in kept]), tuple([self.tags[i] for i in kept]), phrases, self.wrapper)

    def _walk(self) -> Iterator[tuple[str | None, str | None]]:
        """In reading order: (label, None) opens a phrase, (tag, word) is a word, and (None, None) closes a phrase."""
        phrases = self.phrases if self.wrapper is None else ((self.wrapper, 0, len(self.words)), *self.phrases)
        opened, ends = 0, []
        for position, pair in enumerate(zip(self.tags, self.words, strict=True)):
            while opened < len(phrases) and phrases[opened][1] == position:
                yield phrases[opened][0], None
                ends.append(phrases[opened][2])
                opened += 1
            yield pair
            while ends and ends[-1] == position + 1:
                ends.pop()
                yield None, None

    def draw(self) -> str:
        """The tree as an outline, with a line for each phrase and each word."""
        nodes: list[tuple[int, str]] = []  # the depth and the text of each line
        has_later_sibling: set[int] = set()
        last_child = [-1]  # the line of the latest child of each open phrase
        for label, word in self._walk():
            if label is None:
                last_child.pop()
                continue
            has_later_sibling.add(last_child[-1])
            last_child[-1] = len(nodes)
            nodes.append((len(last_child) - 1, (label or "()") if word is None else f"{label} {word}"))
            if word is None:
                last_child.append(-1)
        lines, indents = [], [""]
        for line, (depth, text) in enumerate(nodes):
            if depth:
                branch, rail = ("├─ ", "│  ") if line in has_later_sibling else ("└─ ", "   ")
                text = indents[depth - 1] + branch + text
                indents[depth:] = [indents[depth - 1] + rail]
            lines.append(text)
        return "\n".join(lines)

    def __str__(self) -> str:
        pieces = [
            ")" if label is None else f" ({escape(label)}" if word is None else f" ({escape(label)} {escape(word)})"
            for label, word in self._walk()
        ]
        return "".join(pieces)[1:] or "()"

    def __repr__(self) -> str:
        return f"Tree.from_string({str(self)!r})"

    def _repr_svg_(self) -> str:
        from .drawing import draw_tree

        return str(draw_tree(self).svg())


def as_tree(value: object) -> Tree:
    """Accept a Tree, a bracketed string or an `nltk.Tree`."""
    if isinstance(value, Tree):
        return value
    if isinstance(value, str):
        return Tree.from_string(value)
    if isinstance(value, list) and hasattr(value, "label"):
        return Tree.from_nltk(value)
    raise InputError(f"a tree must be a bracketed string, a Tree or an nltk.Tree, not {type(value).__name__}")


@lru_cache(maxsize=4096)
def bare_label(label: str) -> str:
    """A phrase's label without function tags and indices: NP for NP-SBJ-1 or NP=2."""
    return label if label[:1] in "-=" else re.split("[-=]", label, maxsplit=1)[0]


@lru_cache(maxsize=4096)
def _without_index(label: str) -> str:
    return re.sub(r"(?<=.)[-=]\d+(?=[-=]|$)", "", label)


_UNWRITABLE = re.compile(r"[()\x00-\x20\x7f-\x9f\u2028\u2029\ufeff]")
_ESCAPED = re.compile(r"-(LRB|RRB|U00[0-9][0-9A-F]|U202[89]|UFEFF)-")
_BRACKET_ESCAPES = {"(": "-LRB-", ")": "-RRB-"}
_ESCAPED_BRACKETS = {"LRB": "(", "RRB": ")"}


def escape(text: str) -> str:
    """Spell round brackets as -LRB- and -RRB-, and spaces and control characters by number, as in -U0020-."""
    if not _UNWRITABLE.search(text):
        return text
    escaped = _UNWRITABLE.sub(_escape_character, text)
    if unescape(escaped) != unescape(text):  # a hyphen of the text would be read as part of an escape
        escaped = re.sub(f"-|{_UNWRITABLE.pattern}", _escape_character, text)
    return escaped


def _escape_character(match: re.Match[str]) -> str:
    return _BRACKET_ESCAPES.get(match[0]) or f"-U{ord(match[0]):04X}-"


def unescape(text: str) -> str:
    """Undo `escape`."""
    if "-" not in text:
        return text
    return _ESCAPED.sub(lambda match: _ESCAPED_BRACKETS.get(match[1]) or chr(int(match[1][1:], 16)), text)


# Only ASCII white space separates: words in real treebanks hold thin and no-break spaces.
_TOKEN = re.compile(r"\(\s*([^\s()]+)\s+([^\s()]+)\s*\)|(\()\s*([^\s()]*)|(\))|([^\s()]+)", re.ASCII)


def parse_trees(lines: Iterable[str], place: Callable[[int], str]) -> Iterator[tuple[int, Tree]]:
    """Yield each tree of some lines with the number of the line where it starts. `place` names a line in errors."""
    start = depth = 0
    held: list[str] = []
    for number, line in enumerate(lines, 1):
        if not held:
            if line.lstrip().startswith(("#", "%%", "*x*")) or not line.strip():  # comments, and Penn's banner
                continue
            if start and line.count(")") > line.count("("):
                raise InputError(f"{place(start)}: the tree that starts here has a ')' too many")
            start = number
        held.append(line)
        depth += line.count("(") - line.count(")")
        if depth <= 0:
            yield from _parse(held, start, place)
            depth, held = 0, []
    if held:
        yield from _parse(held, start, place)


def _parse(lines: list[str], start: int, place: Callable[[int], str]) -> Iterator[tuple[int, Tree]]:
    """The trees in lines that end with a tree's last bracket."""
    words: list[str] = []
    tags: list[str] = []
    phrases: list[Phrase] = []
    path: list[int] = []
    deepest = TREE_DEPTH.value
    text, first = "\n".join(lines), start
    for match in _TOKEN.finditer(text):
        tag, word, opening, label, closing, stray = match.groups()
        if not path and match.start() and len(lines) > 1 and not closing:
            start = first + text.count("\n", 0, match.start())
        if tag:
            words.append(unescape(word))
            tags.append(tag)
        elif opening:
            if path and not label:
                cause = "is not closed before the next one starts, or has a phrase with no label"
                raise InputError(f"{place(start)}: the tree that starts here {cause}")
            path.append(len(phrases))
            phrases.append((label, len(words), -1))  # its end is set at the closing bracket
            if len(path) > deepest:
                TREE_DEPTH.check(len(path), place(start))
        elif stray:
            raise InputError(f"{place(start)}: {_stray_word(stray, phrases[path[-1]][0] if path else None)}")
        elif not path:
            raise InputError(f"{place(start)}: the tree that starts here has a ')' too many")
        else:
            label, begin, _ = phrases[index := path.pop()]
            if begin == len(words) and (label or path):
                raise InputError(f"{place(start)}: ({label}) has no word")
            phrases[index] = (label, begin, len(words))
        if not path:
            wrapper = phrases.pop(0)[0] if phrases and phrases[0][0] in WRAPPERS else None
            yield start, Tree(tuple(words), tuple(tags), tuple(phrases), wrapper)
            words, tags, phrases = [], [], []
    if path:
        raise InputError(f"{place(start)}: the tree that starts here lacks {len(path)} closing ')'")


def _stray_word(word: str, label: str | None) -> str:
    if label is None:
        return f"{word[:40]!r} stands outside any tree"
    return f"the word {word[:40]!r} in ({label} ...) has no tag of its own: write each word as (TAG word)"
