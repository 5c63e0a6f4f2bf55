"""Files of raw texts with entities at character offsets."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from structmargin.errors import InputError
from structmargin.io.jsonl import json_lines
from structmargin.io.source import Inputs, Source, sources
from structmargin.io.tokenizers import Tokenizer
from structmargin.parameters import require_choice

from .annotations import SPAN_KEYS, Record, annotations_of, as_record, has_annotations
from .documents import Document
from .offsets import UNITS, detect_unit, in_code_points

_MOST_WARNINGS = 10
Records = Iterable[tuple[int, object]]  # JSON values, each with its line


def read_spans(
    path: Inputs, encoding: str | None = None, *, tokenizer: Tokenizer | str = "words", offsets: str = "auto"
) -> list[Document]:
    """The documents of an export in JSON, with their `words` and `tags`. Changed entities draw warnings.

    `offsets` is what the file's offsets count: "code-points", "utf-16", "utf-8", or "auto" for the one that fits.
    """
    require_choice("offsets", offsets, ("auto", *UNITS))
    documents, unit = list[Document](), None
    for source in sources(path, encoding):
        given = None if offsets == "auto" else offsets
        found, unit = labelled_documents(source, json_lines(source), tokenizer, given, unit)
        documents += found
    return documents


def labelled_documents(
    source: Source, records: Records, tokenizer: Tokenizer | str, unit: str | None, known: str | None
) -> tuple[list[Document], str | None]:
    """A file's accepted documents with their tags, and the unit of its offsets: the one given, or see `detect_unit`."""
    kept, n_texts, n_spans = [], 0, 0
    for line, value in records:
        with _at(source, line):
            record, text = as_record(value)
            annotations, n_rejected = annotations_of(record)
        n_texts, n_spans = n_texts + (annotations is None), n_spans + n_rejected
        if annotations is not None:
            kept.append((Document(text, record, line, tokenizer=tokenizer), annotations))
    if kept and not any(has_annotations(document.record) for document, _ in kept):
        raise source.error(None, f"no line has entities, under any of the keys {', '.join(SPAN_KEYS)}")
    unit = unit or detect_unit(source, ((each.line, each.text, found) for each, found in kept), known)
    changes = []
    for document, annotations in kept:
        with _at(source, document.line):
            entities = in_code_points(document.text, annotations, unit or UNITS[0])
        changes += [(document.line, change) for change in document.mark(entities)]
    for line, change in changes[:_MOST_WARNINGS]:
        source.warn(line, change)
    if len(changes) > _MOST_WARNINGS:
        source.warn(None, f"in all, {len(changes):,} entities cut a token, overlapped another or held no token")
    if n_texts:
        source.warn(None, f"{n_texts:,} text(s) that were rejected, skipped or not annotated are left out")
    if n_spans:
        source.warn(None, f"{n_spans:,} rejected span(s) are left out")
    return [document for document, _ in kept], unit


def unlabelled_documents(source: Source, records: Records, tokenizer: Tokenizer) -> Iterator[Document]:
    """A document for every record, whatever its entities and verdict."""
    for line, value in records:
        with _at(source, line):
            record, text = as_record(value)
        yield Document(text, record, line, tokenizer=tokenizer)


def write_spans(records: Iterable[Record]) -> str:
    """JSON Lines. Characters that a terminal would act on are escaped."""
    lines = (json.dumps(record, ensure_ascii=False) for record in records)
    return "".join((line if line.isprintable() else _escaped(line)) + "\n" for line in lines)


def _escaped(line: str) -> str:
    return "".join(character if character.isprintable() else json.dumps(character)[1:-1] for character in line)


@contextmanager
def _at(source: Source, line: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise source.error(line, str(error)) from None
