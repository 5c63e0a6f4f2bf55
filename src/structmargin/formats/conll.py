"""CoNLL columns: a token on each line, cells split by spaces or tabs, and a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ..errors import InputError
from ..tables.table import name_key
from .output import counted, quoted
from .sentences import Sentences, interned, locate, nonempty, sentence_blocks
from .source import Source

_DOCSTART = "-DOCSTART-"
# A "#" is a token, but for these shapes ahead of a sentence.
_COMMENT = re.compile(r"# ?[\w.:-]+( [\w.-]+)? = |#(begin|end) document|# (newdoc|newpar)$|# id [\w-]+\s+domain=")
_CELL = re.compile(r"[^ \t]+")
_OTHER_SPACE = re.compile(r"[^\S \t\n]")
_SAMPLE = 2000
WORD_NAMES = ("word", "words", "token", "tokens", "form")
_LABEL_NAMES = ("tag", "tags", "label", "labels", "ner", "nertag", "nertags", "pos", "upos")


def read_conll(source: Source) -> Iterator[Sentences]:
    """Chunks of sentences with all their columns. In a file split by tabs alone, a cell may hold spaces."""
    width, by_tabs = _shape(source.head)
    separator = "\t" if by_tabs else " "

    header = header_of(source)

    def chunks() -> Iterator[Sentences]:
        for first, text in sentence_blocks(source):
            if header and first == 1:
                source.warn(1, "this line names the columns, and is left out")
                text = text[text.index("\n") :]
            lines = text[:-1].split("\n")
            plain = None if by_tabs and " " in text else _read_plain(first, text, lines, width)
            cells, token_lines, blank_lines, asides = plain or _read_any(source, first, lines, width, by_tabs)
            cells = interned(cells)
            columns = [cells[column::width] for column in range(width)]
            yield Sentences(columns, *locate(source, token_lines, blank_lines), asides, separator)

    return nonempty(source, chunks())


def header_of(source: Source) -> list[str]:
    """The names in the first line, as `name_key` gives them, if it names a column of words and one of labels."""
    line = source.head.partition("\n")[0][:1000]
    names = list(map(name_key, line.split("\t" if "\t" in line else None)))
    # `word POS` and `form LABEL` may be a token and its label; then that label is likely to recur.
    recurs = line.strip() and re.search(rf"[ \t]{re.escape(line.split()[-1])}$", source.head[len(line) :], re.MULTILINE)
    return names if {*names} & {*WORD_NAMES} and {*names} & {*_LABEL_NAMES} and not recurs else []


def write_conll(sentences: Sentences, labels: Sequence[object] | None = None) -> str:
    """The sentences as text, with `labels` (one per token) as a further column."""
    columns = sentences.columns if labels is None else [*sentences.columns, cell_texts(labels)]
    has_spaces = any(" " in "".join(column) for column in columns)
    separator = "\t" if has_spaces else sentences.separator
    ending = "\n" if labels is None else f"{separator}O\n"
    lines = list(map(separator.join, zip(*columns, strict=True)))
    return sentences.text(lines, lambda line: line + ending if line.startswith(_DOCSTART) else line)


def cell_texts(labels: Sequence[object]) -> list[str]:
    """Labels as cells of a column."""
    texts = list(map(str, labels))
    for text in set(texts):
        if not text or re.search(r"[\t\r\n]", text):
            raise InputError(f"the label {quoted(text)} cannot be written as a cell of a column")
    return texts


_Parsed = tuple[list[str], "list[int] | np.ndarray", "list[int] | np.ndarray", dict[int, list[str]]]


def _read_plain(first: int, text: str, lines: list[str], width: int) -> _Parsed | None:
    """The fast way, for text with nothing but tokens and blank lines."""
    if _DOCSTART in text or any(_COMMENT.match(line) for line in re.findall(r"\n(#.*)", "\n" + text)):
        return None
    if any(space in text for space in "\v\f\x1c\x1d\x1e\x1f") or (not text.isascii() and _OTHER_SPACE.search(text)):
        return None
    widths = np.fromiter(map(len, map(str.split, lines)), np.int64, len(lines))
    tokens, blanks = np.flatnonzero(widths == width), np.flatnonzero(widths == 0)
    return (text.split(), tokens + first, blanks + first, {}) if len(tokens) + len(blanks) == len(lines) else None


def _read_any(source: Source, first: int, lines: list[str], width: int, by_tabs: bool) -> _Parsed:
    cells, token_lines, blank_lines, asides = list[str](), list[int](), list[int](), dict[int, list[str]]()
    for number, line, kind in _classified(first, lines):
        if kind == "token":
            found = _tab_cells(line) if by_tabs and "\t" in line.strip() else _CELL.findall(line)
            if len(found) != width and len(others := _tab_cells(line)) == width > 1:
                found = others
            if len(found) != width:
                has = counted(len(found), "column")
                raise source.error(number, f"{quoted(line)} has {has}, but the other lines have {width}")
            cells += found
            token_lines.append(number)
        else:
            blank_lines.append(number)
            if kind == "aside":
                asides.setdefault(len(token_lines), []).append(line.strip(" \t"))
    return cells, token_lines, blank_lines, asides


def _classified(first: int, lines: list[str]) -> Iterator[tuple[int, str, str]]:
    kind = "blank"
    for number, line in enumerate(lines, first):
        if not (bare := line.strip(" \t")):
            kind = "blank"
        elif bare.startswith(_DOCSTART) or (_COMMENT.match(line) and (kind != "token" or bare.startswith("#end doc"))):
            kind = "aside"
        else:
            kind = "token"
        yield number, line, kind


def _tab_cells(line: str) -> list[str]:
    return [cell.strip(" ") or cell for cell in line.rstrip(" \t").split("\t") if cell]


def _shape(head: str) -> tuple[int, bool]:
    """The number of columns that most lines have, and whether tabs alone split them."""
    lines = [line for _, line, kind in _classified(1, head.split("\n", _SAMPLE)[:_SAMPLE]) if kind == "token"]
    if not lines:
        return 1, False
    width, n_lines = Counter(len(_CELL.findall(line)) for line in lines).most_common(1)[0]
    tab_width, n_tab_lines = Counter(len(_tab_cells(line)) for line in lines).most_common(1)[0]
    if tab_width > 1 and (n_tab_lines > n_lines or (n_tab_lines == n_lines and tab_width == width)):
        return tab_width, True
    return width, False
