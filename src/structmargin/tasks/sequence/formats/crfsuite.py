"""CRFsuite's text format: a label and then attributes on each line, split by tabs."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from structmargin.io.output import quoted
from structmargin.io.places import LinePlaces
from structmargin.io.sentences import locate, nonempty, sentence_blocks, split_at
from structmargin.io.source import Source
from structmargin.tables.table import is_number

from .conll import unquoted

Token = list[str] | dict[str, float]
_ESCAPE = re.compile(r"\\([\\:])")
_ESCAPE_OR_COLON = re.compile(r"\\[\\:]|:")
_OTHER_DELIMITER = re.compile(r" |(?<=\w)[,;](?=\w)")
_DELIMITER_NAMES = {" ": "spaces", ",": "commas", ";": "semicolons"}
_WEIGHT = "@weight:"


@dataclass(eq=False)
class Items:
    """Sequences of tokens, each a list of attributes or, if some have weights, a dict. An absent label is ""."""

    X: list[list[Token]]
    labels: list[list[str]]
    weights: np.ndarray | None
    place: LinePlaces

    def __len__(self) -> int:
        return len(self.X)


def read_crfsuite(source: Source) -> Iterator[Items]:
    """Chunks of sequences. Text after a colon that is no number stays part of the name; CRFsuite would lose it."""
    return nonempty(source, (_read_block(source, first, text) for first, text in sentence_blocks(source)))


def _read_block(source: Source, first: int, text: str) -> Items:
    tokens, labels, token_lines, blank_lines = list[Token](), list[str](), list[int](), list[int]()
    weighted: dict[int, float] = {}
    shared: dict[str, str] = {}
    for number, line in enumerate(text[:-1].split("\n"), first):
        if not (line := line.rstrip(" \t")):
            blank_lines.append(number)
        elif line.startswith(_WEIGHT):
            weighted[number] = _sequence_weight(source, number, line[len(_WEIGHT) :])
        else:
            label, *fields = unquoted(line.split("\t")) if line[0] == '"' else line.split("\t")
            if not fields and (mark := _OTHER_DELIMITER.search(label.strip())):
                cause = f"{quoted(line)} has {_DELIMITER_NAMES[mark[0]]} but no tabs"
                raise source.error(number, f"{cause}, which CRFsuite's format splits at")
            fields = list(map(shared.setdefault, fields, fields)) if "" not in fields else list(filter(None, fields))
            tokens.append(_attributes(source, number, fields) if ":" in line or "\\" in line else fields)
            labels.append(_ESCAPE.sub(r"\1", label.strip(" ")))
            token_lines.append(number)
    offsets, place = locate(source, token_lines, blank_lines)
    weights = np.ones(len(offsets) - 1) if weighted else None
    for number, weight in weighted.items():
        # The line belongs to the sequence that it is in, or that it comes before.
        sequence = np.searchsorted(place.lines[offsets[1:] - 1] + 1, number)
        if weights is not None and sequence < len(weights):
            weights[sequence] = weight
    return Items(split_at(offsets, tokens), split_at(offsets, labels), weights, place)


def _sequence_weight(source: Source, line: int, text: str) -> float:
    if not is_number(text.strip()) or not 0 <= float(text) < math.inf:
        raise source.error(line, f"a sequence's weight must be a finite number from 0, not {quoted(text)}")
    return float(text)


def _attributes(source: Source, line: int, fields: list[str]) -> Token:
    pairs = [_attribute(field) if ":" in field or "\\" in field else (field, None) for field in fields]
    if all(value is None for _, value in pairs):
        return [name for name, _ in pairs]
    token: dict[str, float] = {}
    for name, value in pairs:
        token[name] = token.get(name, 0.0) + (1.0 if value is None else value)
        if not math.isfinite(token[name]):
            raise source.error(line, f"the weight of {quoted(name)} is {token[name]}, which is not a finite number")
    return token


def _attribute(field: str) -> tuple[str, float | None]:
    colon = max((match.start() for match in _ESCAPE_OR_COLON.finditer(field) if match[0] == ":"), default=0)
    if colon and (colon == len(field) - 1 or is_number(field[colon + 1 :].strip(" "))):
        return _ESCAPE.sub(r"\1", field[:colon]), float(field[colon + 1 :] or 1)
    return _ESCAPE.sub(r"\1", field), None
