"""Files of raw texts with entities at character offsets."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from structmargin.errors import InputError
from structmargin.io.jsonl import json_lines
from structmargin.io.source import Inputs, Source, sources
from structmargin.io.tokenizers import Tokenizer
from structmargin.parameters import require_choice

from .annotations import SPAN_KEYS, Record, annotations_of, as_record, has_annotations, rejections_of
from .documents import Document
from .offsets import UNITS, detect_unit, in_code_points

_MOST_WARNINGS = 10
Records = Iterable[tuple[int, object]]  # JSON values, each with its line


def read_spans(
    path: Inputs,
    encoding: str | None = None,
    *,
    tokenizer: Tokenizer | str = "words",
    offsets: str = "auto",
    unmarked: str = "outside",
) -> list[Document]:
    """The documents of an export in JSON, with their `words` and `tags`. Changed entities draw warnings.

    `offsets` is what the file's offsets count: "code-points", "utf-16", "utf-8", or "auto" for the one that fits.
    `unmarked` is what the words beside the entities are: "outside" any entity, "unknown", or "other-types", which is
    unknown but of no type that their file marks. With the last two, a rejected span is known not to be of its type.
    """
    require_choice("offsets", offsets, ("auto", *UNITS))
    require_choice("unmarked", unmarked, ("outside", "unknown", "other-types"))
    documents, unit = list[Document](), None
    for source in sources(path, encoding):
        given = None if offsets == "auto" else offsets
        found, unit = labelled_documents(source, json_lines(source), tokenizer, given, unit, unmarked)
        documents += found
    return documents


def labelled_documents(
    source: Source, records: Records, tokenizer: Tokenizer | str, unit: str | None, known: str | None, unmarked: str
) -> tuple[list[Document], str | None]:
    """A file's accepted documents with their tags, and the unit of its offsets: the one given, or see `detect_unit`."""
    kept, n_texts, n_spans = [], 0, 0
    for line, value in records:
        with _at(source, line):
            record, text = as_record(value)
            annotations, n_rejected = annotations_of(record)
            rejected = [] if unmarked == "outside" else rejections_of(record)
        if rejected:
            annotations, n_rejected = annotations or [], max(n_rejected - len(rejected), 0)
        n_texts, n_spans = n_texts + (annotations is None), n_spans + n_rejected
        if annotations is not None:
            kept.append((Document(text, record, line, tokenizer=tokenizer), annotations, rejected))
    if kept and not any(has_annotations(document.record) for document, _, _ in kept):
        raise source.error(None, f"no line has entities, under any of the keys {', '.join(SPAN_KEYS)}")
    unit = unit or detect_unit(source, ((each.line, each.text, found + wrong) for each, found, wrong in kept), known)
    changes = []
    types = {each.entity.label for _, found, _ in kept for each in found} if unmarked == "other-types" else set()
    for document, annotations, rejected in kept:
        with _at(source, document.line):
            entities, wrong = (
                in_code_points(document.text, each, unit or UNITS[0]) for each in (annotations, rejected)
            )
        changes += [(document.line, change) for change in document.mark(entities)]
        if unmarked != "outside":  # a rejected text says nothing of its other words
            document.leave_open(wrong, () if document.record.get("answer") == "reject" else types)
    for line, change in changes[:_MOST_WARNINGS]:
        source.warn(line, change)
    if len(changes) > _MOST_WARNINGS:
        source.warn(None, f"in all, {len(changes):,} entities cut a token, overlapped another or held no token")
    if n_texts:
        source.warn(None, f"{n_texts:,} text(s) that were rejected, skipped or not annotated are left out")
    if n_spans:
        source.warn(None, f"{n_spans:,} rejected span(s) are left out")
    return [document for document, _, _ in kept], unit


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
