"""CoNLL-U, the format of Universal Dependencies, and CoNLL-U Plus, whose first line names its columns."""

import re
from collections.abc import Iterator, Sequence

from structmargin.io.output import quoted
from structmargin.io.sentences import Sentences, locate, nonempty, sentence_blocks
from structmargin.io.source import Source

COLUMNS = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
_DECLARATION = re.compile(r"\s*#\s?global\.columns\s?=(.*)")
_NOT_A_WORD = re.compile(r"[0-9]+[-.][0-9]+")


def declared_columns(source: Source) -> list[str]:
    """The names that a CoNLL-U Plus file declares, or none."""
    return match[1].split() if (match := _DECLARATION.match(source.head)) else []


def read_conllu(source: Source) -> Iterator[Sentences]:
    """Chunks of sentences with all their columns. Comments, multiword ranges and empty nodes are set aside."""
    names = declared_columns(source) or COLUMNS
    return nonempty(source, (_read_block(source, first, text, names) for first, text in sentence_blocks(source)))


def write_conllu(sentences: Sentences, name: str, cells: Sequence[str]) -> str:
    """The sentences as text, with `cells` in the column of this name. A new column is added and declared."""
    columns = dict(zip(sentences.names, sentences.columns, strict=True)) | {name: cells}
    lines = list(map("\t".join, zip(*columns.values(), strict=True)))
    if name in sentences.names:
        return sentences.text(lines, trailing=_is_empty_node)
    text = sentences.text(lines, lambda line: line if line.startswith("#") else line + "\t_", _is_empty_node)
    if not sentences.starts_file:
        return text
    return f"# global.columns = {' '.join(columns)}\n" + (text.partition("\n")[2] if _DECLARATION.match(text) else text)


def _is_empty_node(line: str) -> bool:
    return re.match(r"[1-9][0-9]*\.", line) is not None


def _read_block(source: Source, first: int, text: str, names: list[str]) -> Sentences:
    cells, token_lines, blank_lines, asides = list[str](), list[int](), list[int](), dict[int, list[str]]()
    n_words, width, ids = 0, len(names), names.index("ID") if "ID" in names else None
    for number, line in enumerate(text[:-1].split("\n"), first):
        if not (line := line.strip(" \t")):
            blank_lines.append(number)
            n_words = 0
            continue
        found = line.split("\t")
        is_comment = line[0] == "#" and (ids == 0 or len(found) != width or len(found) == 1)
        if len(found) != width:
            found = line.split()
        own = found[ids] if ids is not None and ids < len(found) else "1"
        if is_comment or (not own.isdigit() and _NOT_A_WORD.fullmatch(own)):
            asides.setdefault(len(token_lines), []).append(line)
            continue
        if len(found) != width or "" in found:
            n_filled = len(found) - found.count("")
            raise source.error(number, f"{quoted(line)} has {n_filled} filled columns, but this CoNLL-U has {width}")
        n_words += 1
        if ids is not None and found[ids] != str(n_words):
            advice = "; is a blank line missing above it?" if found[ids] == "1" else ""
            raise source.error(number, f"word {n_words} of its sentence has the ID {quoted(found[ids])}{advice}")
        cells += found
        token_lines.append(number)
    columns = [cells[column::width] for column in range(width)]
    return Sentences(columns, *locate(source, token_lines, blank_lines), asides, "\t", names, first == 1)
