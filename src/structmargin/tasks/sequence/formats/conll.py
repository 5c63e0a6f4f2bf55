"""CoNLL columns: a token on each line, cells split by spaces or tabs, and a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from structmargin.errors import InputError
from structmargin.io.output import counted, quoted
from structmargin.io.sentences import Sentences, interned, locate, nonempty, sentence_blocks
from structmargin.io.source import Source
from structmargin.tables.columns import name_key

from ..chunks import is_chunk_tagging

WORD_NAMES = ("word", "words", "token", "tokens", "form")
LABEL_NAMES = ("label", "labels", "ner", "nertag", "nertags", "tag", "tags", "upos", "pos")  # the likeliest first
_DOCSTART = "-DOCSTART-"
_COMMENT = re.compile(r"# ?[\w.:-]+( [\w.-]+)? = |#(begin|end) document|# (newdoc|newpar)$|# id [\w-]+\s+domain=")
_CELL = re.compile(r"[^ \t]+")
_OTHER_SPACE = re.compile(r"[^\S \t\n]")
_SAMPLE = 2000
_Parsed = tuple[list[str], list[int] | np.ndarray, list[int] | np.ndarray, dict[int, list[str]]]


class _Shape(NamedTuple):
    """What the first lines show of a file."""

    width: int = 1
    by_tabs: bool = False  # whether tabs alone split cells, which may then be empty or hold spaces
    is_numbered: bool = False  # whether tokens' lines start with a number, so that none starts with "#"
    is_quoted: bool = False  # whether every cell stands in quotes, as R and some spreadsheets write them

    def cells(self, line: str) -> list[str]:
        return unquoted(self._split(line)) if self.is_quoted else self._split(line)

    def _split(self, line: str) -> list[str]:
        found = _tab_cells(line, self.width) if self.by_tabs and "\t" in line else _CELL.findall(line)
        if len(found) != self.width > 1:
            others = (_CELL.findall(line), _tab_cells(line, self.width))
            return next((each for each in others if len(each) == self.width), found)
        return found

    def is_comment(self, line: str) -> bool:
        """Whether a line ahead of a sentence is a comment, and not the token `#` or a hashtag."""
        if not line.startswith("#"):
            return False
        is_misfit = line[1:2].isspace() and len(self.cells(line)) > self.width > 1
        return self.is_numbered or is_misfit or _COMMENT.match(line) is not None


def read_conll(source: Source, header: bool | None = None) -> Iterator[Sentences]:
    """Chunks of sentences with all their columns. `header` says whether the first line names them."""
    shape = _shape(source.head)
    has_header = bool(header_of(source)) if header is None else header

    def chunks() -> Iterator[Sentences]:
        names: list[str] = []
        for first, text in sentence_blocks(source):
            starts_file = has_header and not names and not text.isspace()
            if starts_file:
                line = text.lstrip().partition("\n")[0]
                names, text = shape.cells(line), text.replace(line, "", 1)
                if len(names) != shape.width:
                    cause = f"the header has {counted(len(names), 'name')}, but the tokens have {shape.width} columns"
                    raise source.error(None, f"{cause}. If it is a token, give --no-header")
            lines = text[:-1].split("\n")
            parsed = _read_plain(first, text, lines, shape) or _read_any(source, first, lines, shape)
            cells, token_lines, blank_lines, asides = parsed
            cells = interned(cells)
            columns = [cells[column :: shape.width] for column in range(shape.width)]
            separator = "\t" if shape.by_tabs else " "
            yield Sentences(columns, *locate(source, token_lines, blank_lines), asides, separator, names, starts_file)

    return nonempty(source, chunks())


def first_rows(source: Source) -> list[list[str]]:
    """The cells of the first tokens, however many each has; a blank line gives none."""
    shape, lines = _shape(source.head), source.head.strip("\n").split("\n", _SAMPLE)[:_SAMPLE]
    return [shape.cells(line) if kind == "token" else [] for line, kind in _classified(lines, shape) if kind != "aside"]


def header_of(source: Source) -> list[str]:
    """The names in the first line, as `name_key` gives them, if it names a column of words and one of labels."""
    line, _, rest = source.head.lstrip().partition("\n")
    names = list(map(name_key, unquoted(line[:1000].split("\t" if "\t" in line else None))))
    if not {*names} & {*WORD_NAMES}:
        return []
    # `word POS` and `form LABEL` may be a token and its label; then that label is likely to recur.
    last, below = line.split()[-1], {row[-1] for row in map(str.split, rest.split("\n")) if row}
    is_above_tags = is_chunk_tagging(below) and not is_chunk_tagging([last, *below])
    return names if is_above_tags or ({*names} & {*LABEL_NAMES} and last not in below) else []


def write_conll(sentences: Sentences, added: Mapping[str, Sequence[str]]) -> str:
    """The sentences as text with further columns, each of which has a name and a cell for each token."""
    columns, names = [*sentences.columns, *added.values()], [*sentences.names, *added]
    header = names if sentences.names else []
    needs_tabs = any("" in column or " " in "".join(column) for column in [*columns, header])
    separator = "\t" if needs_tabs else sentences.separator
    ending = f"{separator}O\n" if added else "\n"
    lines = list(map(separator.join, zip(*columns, strict=True)))
    text = sentences.text(lines, lambda line: line + ending if line.startswith(_DOCSTART) else line)
    return separator.join(header) + "\n" + text if sentences.starts_file else text


def unquoted(cells: list[str]) -> list[str]:
    """The cells without the quotes around them, if all have those."""
    if all(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in cells):
        return [cell[1:-1].replace('""', '"') for cell in cells]
    return cells


def cell_texts(labels: Sequence[object]) -> list[str]:
    """Labels as cells of a column."""
    texts = list(map(str, labels))
    for text in set(texts):
        if not text or re.search(r"[\t\r\n]", text):
            raise InputError(f"the label {quoted(text)} cannot be written as a cell of a column")
    return texts


def _read_plain(first: int, text: str, lines: list[str], shape: _Shape) -> _Parsed | None:
    """The fast way, for text with nothing but tokens and blank lines."""
    if shape.is_quoted or _DOCSTART in text or any(map(shape.is_comment, re.findall(r"\n(#.*)", "\n" + text))):
        return None
    spaces = "\v\f\x1c\x1d\x1e\x1f" + " " * shape.by_tabs
    if any(space in text for space in spaces) or (not text.isascii() and _OTHER_SPACE.search(text)):
        return None
    widths = np.fromiter(map(len, map(str.split, lines)), np.int64, len(lines))
    tokens, blanks = np.flatnonzero(widths == shape.width), np.flatnonzero(widths == 0)
    return (text.split(), tokens + first, blanks + first, {}) if len(tokens) + len(blanks) == len(lines) else None


def _read_any(source: Source, first: int, lines: list[str], shape: _Shape) -> _Parsed:
    cells, token_lines, blank_lines, asides = list[str](), list[int](), list[int](), dict[int, list[str]]()
    for number, (line, kind) in enumerate(_classified(lines, shape), first):
        if kind == "token":
            if len(found := shape.cells(line)) != shape.width:
                has = counted(len(found), "column")
                raise source.error(number, f"{quoted(line)} has {has}, but the other lines have {shape.width}")
            cells += found
            token_lines.append(number)
        else:
            blank_lines.append(number)
            if kind == "aside":
                asides.setdefault(len(token_lines), []).append(line.strip(" \t"))
    return cells, token_lines, blank_lines, asides


def _classified(lines: list[str], shape: _Shape) -> Iterator[tuple[str, str]]:
    """Each line with its kind: "blank", "token", or "aside" for comments and the marks of documents."""
    kind = "blank"
    for line in lines:
        if not (bare := line.strip(" \t")) or (shape.is_quoted and not any(shape.cells(line))):
            kind = "blank"
        elif bare.startswith((_DOCSTART, "#end document")) or (kind != "token" and shape.is_comment(line)):
            kind = "aside"
        else:
            kind = "token"
        yield line, kind


def _tab_cells(line: str, width: int = 0) -> list[str]:
    """The cells between tabs. Empty ones count only if the line then has `width` cells; else they are padding."""
    if len(cells := line.split("\t")) != width:
        cells = [cell for cell in line.rstrip(" \t").split("\t") if cell]
    return [cell.strip(" ") or cell for cell in cells]


def _shape(head: str) -> _Shape:
    lines = [line for line, kind in _classified(head.split("\n", _SAMPLE)[:_SAMPLE], _Shape()) if kind == "token"]
    if not (lines := [line for line in lines if not line.startswith("#")] or lines):
        return _Shape()
    width, n_lines = Counter(len(_CELL.findall(line)) for line in lines).most_common(1)[0]
    tab_width, n_tab_lines = Counter(len(_tab_cells(line)) for line in lines).most_common(1)[0]
    by_tabs = tab_width > 1 and (n_tab_lines > n_lines or (n_tab_lines == n_lines and tab_width == width))
    if _is_mostly_unlabelled(rows := [line.split("\t") for line in lines]):
        tab_width, by_tabs = len(rows[0]), True
    starts = [line.split(None, 1)[0] for line in lines[:3] if not line.isspace()]
    is_numbered = starts[:2] in (["1", "2"], ["0", "1"]) and all(line.lstrip()[:1].isdigit() for line in lines)
    shape = _Shape(tab_width if by_tabs else width, by_tabs, is_numbered)
    return shape._replace(is_quoted=all(unquoted(cells) != cells for cells in map(shape.cells, lines)))


def _is_mostly_unlabelled(rows: list[list[str]]) -> bool:
    """Whether all lines have the same cells between tabs, and most leave the first or the last empty, but not all."""
    if len(set(map(len, rows))) > 1 or not all("".join(column).strip() for column in zip(*rows, strict=True)):
        return False
    return 2 * sum(not (row[0].strip() and row[-1].strip()) for row in rows) >= len(rows)
