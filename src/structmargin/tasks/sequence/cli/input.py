"""Reading sequences from files, as the model's schema says."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, pairwise, tee
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from structmargin.cli.console import note
from structmargin.cli.plugin import Examples, Lines
from structmargin.engine.scoring.rows import SparseRows
from structmargin.errors import InputError
from structmargin.io.places import LinePlaces
from structmargin.io.reading import Reading
from structmargin.io.sentences import Sentences, interned, split_at
from structmargin.io.source import sources
from structmargin.tables.formats.arrow import label_names
from structmargin.tables.formats.layout import Layout
from structmargin.tables.formats.svmlight import read_svmlight_sequences
from structmargin.tables.rows import resized

from ..formats.conll import read_conll, write_conll
from ..formats.conllu import read_conllu, write_conllu
from ..formats.crfsuite import read_crfsuite
from ..formats.documents import Document
from ..formats.parallel import read_parallel
from ..formats.spans import Records, labelled_documents, unlabelled_documents
from ..formats.token_columns import TokenColumns, are_labels, column_number, mismatch
from ..formats.token_lists import has_integer_labels, holds_token_lists, label_key, read_token_lists
from .detection import choose_format, records_of
from .labels import convert_labels, parse_names
from .schema import Request, SequenceSchema
from .tables import read_table

if TYPE_CHECKING:
    from ..model import SequenceModel

T = TypeVar("T")
_SEQUENCES_PER_CHUNK = 1000


def read(path: str, reading: Reading, purpose: str, task: "SequenceModel | None") -> Iterator[Examples]:
    if purpose == "predict" and reading.get("max_length"):
        raise InputError("--max-length would leave sequences out, and predict answers for every one")
    for source in sources(path, reading.get("encoding")):
        decides = purpose == "train" and "tokens" not in reading
        request = Request(source, reading, purpose, task, SequenceSchema.from_state(reading.get("tokens", {})), decides)
        request.format = choose_format(request)
        if decides:
            _take_options(request)
        elif request.format != "table" and "layout" in reading and _repeats_label(reading):
            request.reading = {key: value for key, value in reading.items() if key != "label"}
        if "label_names" in reading:
            request.schema.label_names = parse_names(reading["label_names"])
        longest = request.schema.max_length if purpose == "train" else reading.get("max_length")
        for examples in _READERS[request.format](request):
            if request.decides:
                _store_schema(request)
            if request.labelled:
                examples.y = convert_labels(request, examples)
            yield _at_most(longest, examples) if longest else examples


def _repeats_label(reading: Reading) -> bool:
    """Whether `--label` is the one remembered from a table, which says nothing about a file of another format."""
    return reading.get("label") in Layout.from_state(reading["layout"]).asked


def _take_options(request: Request) -> None:
    schema, reading = request.schema, request.reading
    schema.format, schema.is_format_given = request.format, reading.get("format") is not None
    schema.max_length, schema.tokenizer = reading.get("max_length"), reading.get("tokenizer", "auto")


def _store_schema(request: Request) -> None:
    """Keep the schema in place of the options that led to it, so that a later command's options stand out."""
    settled = ["format", "max_length", "tokenizer", "label_names", "columns", "sequence"]
    for option in settled + ["label"] * (request.format != "table"):
        request.reading.pop(option, None)
    request.reading["tokens"], request.decides = request.schema.to_state(), False
    for line in request.schema.describe():
        note(f"{request.source.name}: {line}")


def _at_most(longest: int, examples: Examples) -> Examples:
    kept = [number for number, tags in enumerate(examples.y) if len(tags) <= longest]
    X, y = ([part[number] for number in kept] for part in (examples.X, examples.y))
    weights = None if examples.weights is None else examples.weights[kept]
    return Examples(X, y, partial(_renumbered, examples.place, kept), weights)


def _renumbered(place: Callable[..., str], kept: list[int], example: int, token: int | None = None) -> str:
    return place(kept[example], token)


def _chunks(items: Iterator[T]) -> Iterator[list[T]]:
    while chunk := list(islice(items, _SEQUENCES_PER_CHUNK)):
        yield chunk


def _columns(request: Request) -> Iterator[Examples]:
    source, is_ud, chosen = request.source, request.format == "conllu", None
    for sentences in read_conllu(source) if is_ud else read_conll(source, _has_header(request)):
        inputs, label = chosen = chosen or _find_columns(request, sentences)
        cells = [sentences.columns[column] for column in inputs]
        X = sentences.split(cells[0] if len(cells) == 1 else interned(list(zip(*cells, strict=True))))
        y = sentences.split(sentences.columns[label]) if request.labelled and label is not None else None
        write = partial(write_conllu, sentences, _label_name(request, sentences, label)) if is_ud else None
        yield Examples(X, y, sentences.place, source=(request.format, write or partial(write_conll, sentences)))


def _has_header(request: Request) -> bool | None:
    """Whether the first line names the columns, where an option or the names from training settle that."""
    known, first = request.schema.columns, request.source.head.lstrip().partition("\n")[0]
    cells = first.split("\t" if "\t" in first else None)
    if known and cells and {cell.strip().casefold() for cell in cells} <= {name.casefold() for name in known.names}:
        return len(cells) > 1 or cells[0] in known.names
    return request.reading.get("header")


def _label_name(request: Request, sentences: Sentences, label: int | None) -> str:
    known = request.schema.columns
    return sentences.names[label] if label is not None else known.names[known.label] if known else "LABEL"


def _find_columns(request: Request, sentences: Sentences) -> tuple[list[int], int | None]:
    """The input columns and the label's, if the file has one."""
    reading, known, count = request.reading, request.schema.columns, len(sentences.columns)
    is_ud = request.format == "conllu"
    label = column_number(sentences, reading["label"], "--label") if reading.get("label") else None
    words = reading["columns"].split(",") if reading.get("columns") else []
    inputs = [column_number(sentences, word, "--columns") for word in words] or None
    if known and (not is_ud or request.schema.format == "conllu"):
        found = known.find(sentences, request.labelled and label is None)
        if found is None and label is None and inputs is None:
            raise mismatch(sentences, known, request.labelled)
        if found and label is None and inputs is None:
            _check_order(request, sentences, *found)
            return found
        if found and label not in found[0] and found[1] not in (inputs or ()):
            inputs, label = inputs or found[0], found[1] if label is None else label
    if not (request.labelled or is_ud) and (inputs or (label is None and count == request.n_inputs)):
        inputs = inputs or list(range(count))
    else:
        columns = TokenColumns.choose(sentences, is_ud, label, inputs)
        inputs, label = columns.inputs, columns.label
        if request.decides:
            request.schema.columns = columns
        elif request.takes_spare_columns:
            inputs = inputs[: request.n_inputs]
    request.require_inputs(len(inputs))
    return inputs, label


def _check_order(request: Request, sentences: Sentences, inputs: list[int], label: int | None) -> None:
    """Refuse a file that has its labels where the training data had its words."""
    if label is None or not are_labels(sentences.columns[inputs[0]], classes := request.label_texts):
        return
    if not are_labels(sentences.columns[label], classes) and len(set(sentences.columns[label])) > 1:
        cause = f"column {inputs[0] + 1} holds labels, but the training data had its words there"
        raise InputError(f"{sentences.place(0)}: {cause}. --label and --columns say which is which")


def _parallel(request: Request) -> Iterator[Examples]:
    request.require_inputs(1)
    for lines in _chunks(read_parallel(request.source, request.labelled)):
        numbers, texts, X, y = map(list, zip(*lines, strict=True))
        yield Examples(X, y, Lines(request.source.name, numbers), source=("parallel", texts))


def _records(request: Request) -> Iterator[Examples]:
    request.require_inputs(1)
    records = records_of(request.source)
    for line, first in islice(records, 1):
        every: Records = chain([(line, first)], records)
        key = request.reading.get("label") or request.schema.key
        if isinstance(first, dict) and holds_token_lists(first, key):
            key = (key or label_key(request.source, line, first)) if request.labelled else None
            if request.reading.get("unmarked") and request.decides:
                raise request.source.error(
                    None, "--unmarked is for entities at offsets, and this file has lists of tokens"
                )
            every, ahead = tee(every)
            are_integers = key is not None and request.decides and has_integer_labels(ahead, key)
            del ahead  # so that the records that have been read are not kept for it
            yield from _token_lists(request, every, key, are_integers)
        elif request.labelled and request.reading.get("label"):
            raise request.source.error(None, "--label is for lists of tokens, and this file has entities at offsets")
        else:
            yield from _spans(request, every)


def _token_lists(request: Request, records: Records, key: str | None, are_integers: bool) -> Iterator[Examples]:
    source, schema = request.source, request.schema
    # A file's own names go before those from training, since two data sets may number the same labels differently.
    own = label_names(source).get(key or schema.key) if request.format == "parquet" else None
    if own and (not schema.label_names if request.decides else "label_names" not in request.reading):
        schema.label_names = [] if schema.integer_labels else own
    if request.decides:
        schema.key, schema.integer_labels = key or "", are_integers and not schema.label_names
    for chunk in _chunks(read_token_lists(source, records, key)):
        lines, found, X, y = map(list, zip(*chunk, strict=True))
        yield Examples(X, y, _places(request, lines), source=("lists", (found, schema.label_names)))


def _spans(request: Request, records: Records) -> Iterator[Examples]:
    source, schema, given = request.source, request.schema, request.reading.get("offsets")
    tokenizer, unit = request.tokenizer, given or schema.offsets
    if request.labelled:
        unmarked = request.reading.get("unmarked", "outside")
        documents, unit = labelled_documents(source, records, tokenizer, given, schema.offsets, unmarked)
        if request.decides:
            schema.offsets, schema.tokenizer = unit, tokenizer.name
    found = iter(documents) if request.labelled else unlabelled_documents(source, records, tokenizer)
    for chunk in _chunks(found):
        yield _document_examples(request, chunk, unit)


def _document_examples(request: Request, documents: list[Document], unit: str | None) -> Examples:
    X, y = [each.words for each in documents], [each.tags for each in documents]
    return Examples(X, y, _places(request, [each.line for each in documents]), source=("documents", (documents, unit)))


def _text(request: Request) -> Iterator[Examples]:
    request.require_inputs(1)
    return _spans(request, ((line, {"text": text}) for line, text in request.source.lines()))


def _places(request: Request, lines: list[int]) -> Callable[[int, int | None], str]:
    if request.format == "parquet":
        return LinePlaces(request.source.name, np.array(lines), unit="row")
    return Lines(request.source.name, lines)


def _attributes(request: Request) -> Iterator[Examples]:
    for items in read_crfsuite(request.source):
        yield Examples(items.X, items.labels, items.place, items.weights, source=("labels", None))


def _numbered_features(request: Request) -> Iterator[Examples]:
    reading = request.reading
    for chunk in read_svmlight_sequences(request.source, reading.get("zero_based")):
        if request.purpose == "train":
            reading["zero_based"] = chunk.zero_based
        rows = resized(chunk.rows, request.task.encoder.width) if request.task else chunk.rows
        offsets = np.asarray(chunk.offsets)
        X = [_slice(rows, start, end) for start, end in pairwise(offsets.tolist())]
        yield Examples(X, split_at(offsets, chunk.labels), chunk.place, source=("labels", None))


def _slice(rows: SparseRows, start: int, end: int) -> SparseRows:
    cells = slice(rows.indptr[start], rows.indptr[end])
    indptr = rows.indptr[start : end + 1] - cells.start
    return SparseRows(indptr, rows.indices[cells], rows.values[cells], rows.n_features)


_READERS: dict[str, Callable[[Request], Iterator[Examples]]] = {
    "conll": _columns,
    "conllu": _columns,
    "parallel": _parallel,
    "jsonl": _records,
    "parquet": _records,
    "text": _text,
    "crfsuite": _attributes,
    "svmlight": _numbered_features,
    "table": read_table,
}
