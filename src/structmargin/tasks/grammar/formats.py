"""Treebanks in Penn brackets, and sentences to parse."""

import re
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import pairwise
from typing import Any

from structmargin.io.output import quoted
from structmargin.io.source import Inputs, Source, sources
from structmargin.tasks.sequence.formats.conll import read_conll

from .trees import Tree, parse_trees

FORMATS = ("penn", "text", "tagged", "conll")
split_at_spaces = re.compile(r"\S+", re.ASCII).findall  # words in treebanks hold thin and no-break spaces
_COMMENTS = r"(?:\s*(?:#|%%|\*x\*)[^\n]*\n)*"
# "( (", "(S (", or "(NN word)": tokenised text has a space before a closing bracket.
_OPENS_TREE = re.compile(
    _COMMENTS + r"\s*\((?:\s*\(|\S+\s+\(|(?P<tag>\S+)\s+\S+\)|\s+[A-Z]+\s+\(\s*[A-Z]+\s)", re.ASCII
)


def read_treebank(path: Inputs, encoding: str | None = None) -> list[Tree]:
    """The trees of files, folders or archives in Penn brackets, as they are: see `Tree.cleaned` and `Tree.tagged`."""
    return [tree for source in sources(path, encoding) for _, tree in read_trees(source)]


def read_trees(source: Source) -> Iterator[tuple[int, Tree]]:
    """Each tree, on one line or many, with the line where it starts."""
    return parse_trees((text for _, text in source.lines()), source.place)


def write_trees(trees: Iterable[Tree]) -> str:
    """A line for each tree."""
    return "".join([f"{tree}\n" for tree in trees])


def detect_format(source: Source, known_tags: Container[str]) -> str:
    """Which of `FORMATS` holds the sentences. The tags that a parser knows tell word/TAG from words such as and/or."""
    head = source.head
    if (opening := _OPENS_TREE.match(head)) and (not opening["tag"] or opening["tag"] in known_tags):
        return "penn"
    lines = [split_at_spaces(line) for line in head[:20_000].strip().split("\n")[:400]]
    filled = [line for line in lines if line]
    if _mostly([token.rpartition("/")[2] in known_tags and "/" in token[1:] for line in filled for token in line]):
        return "tagged"
    # A sentence's second word can be a tag too, as in "Yes , we can" or "The CD sold well".
    in_columns = _mostly([len(line) == len(filled[-1]) for line in filled]) and (len(filled) > 1 or "\t" in head)
    tagged = [
        line[1] in known_tags and line[1][0].isalpha() for line in filled if line[1:] and line[0] not in known_tags
    ]
    if _mostly(tagged) and (in_columns or all(len(line) == 2 for line in filled)):
        return "conll"
    in_blocks = len(filled) < len(lines) and any(line and following for line, following in pairwise(lines))
    return "conll" if in_blocks and all(len(line) == 1 for line in filled) else "text"


def _mostly(facts: list[bool]) -> bool:
    return 2 * sum(facts) > len(facts)


def read_sentences(
    source: Source, format: str, tokenize: Callable[[str], list[str]] = split_at_spaces, header: bool | None = None
) -> Iterator[tuple[int, list[Any]]]:
    """Each sentence with its first line, as (word, tag) pairs or, where the file has no tags, as plain tokens."""
    if format == "penn":
        yield from ((line, tree.tagged()) for line, tree in read_trees(source))
    elif format == "conll":
        for chunk in read_conll(source, header):
            tokens = list(zip(*chunk.columns[:2], strict=True)) if len(chunk.columns) > 1 else chunk.columns[0]
            yield from zip(chunk.place.lines[chunk.offsets[:-1]].tolist(), chunk.split(tokens), strict=True)
    else:
        for line, text in source.lines():
            if items := split_at_spaces(text):
                yield line, [_pair(source, line, item) for item in items] if format == "tagged" else tokenize(text)


def _pair(source: Source, line: int, token: str) -> tuple[str, str]:
    word, _, tag = token.rpartition("/")
    if not (word and tag):
        raise source.error(line, f"{quoted(token)} is not word/TAG. Use --format text for plain tokens")
    return word, tag
