"""Reading sequences from files, in the way that the model remembers under `reading["tokens"]`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from statistics import median
from typing import Any

import numpy as np

from ...errors import InputError, ModelFileError
from ...formats import conllu
from ...formats.conll import read_conll, write_conll
from ...formats.crfsuite import read_crfsuite
from ...formats.detection import detect_format, has_slashed_tags
from ...formats.output import listed, quoted
from ...formats.sentences import Sentences, interned, split_at
from ...formats.source import Source, sources
from ...formats.spans import span_documents, text_documents
from ...formats.svmlight import read_svmlight_sequences
from ...formats.token_lists import holds_token_lists, label_key, read_token_lists
from ...scoring.rows import SparseRows
from ...tables.rows import resized
from ...tables.table import name_key
from ..console import note
from .base import Examples, Lines
from .sequence_tables import names_sequences, read_table

_FORMATS = ("jsonl", "conllu", "svmlight", "crfsuite", "table", "text", "conll")
_KINDS = {"svmlight": ("sparse", "dense"), "crfsuite": ("named",), "table": ("table",)}  # all others hold columns
_USUAL_FORMAT = {"columns": "conll"} | {kind: name for name, kinds in _KINDS.items() for kind in kinds}
_OPTION_FORMATS = {
    "label": ("conll", "conllu", "table", "jsonl"),
    "columns": ("conll", "conllu"),
    "sequence": ("table",),
    "ignore": ("table",),
}
_DOCUMENTS_PER_CHUNK = 1000


@dataclass
class Request:
    """One file, and what it is read for."""

    source: Source
    format: str
    reading: dict[str, Any]
    purpose: str
    task: Any

    @property
    def layout(self) -> dict[str, Any]:
        """What training found. It is empty for a model that was trained in Python."""
        return self.reading.get("tokens", {})

    @property
    def n_inputs(self) -> int | None:
        """How many columns a token must have, if that is settled."""
        return self.layout.get("n_inputs", self.task.encoder.width if self.task else None)


def read(path: str, reading: dict[str, Any], purpose: str, task: Any) -> Iterator[Examples]:
    if purpose == "predict" and reading.get("max_length"):
        raise InputError("--max-length would leave sequences out, and predict answers for every one")
    if not _is_sound(reading.get("tokens", {})):
        raise ModelFileError("the model's record of its tokens' columns is damaged")
    for source in sources(path, reading.get("encoding")):
        form = _format(source, reading, purpose, task)
        if purpose == "train" and "tokens" not in reading:
            reading["tokens"] = {"format": form, "max_length": reading.pop("max_length", None)}
        request = Request(source, form, reading, purpose, task)
        longest = request.layout["max_length"] if purpose == "train" else reading.get("max_length")
        for examples in _READERS[form](request):
            if purpose != "predict":
                _require_labels(examples)
            yield _at_most(longest, examples) if longest else examples


def as_classes(y: list[list[str]], classes: list[Any]) -> list[list[Any]]:
    """Labels read from a file, as the model's own, which are numbers or booleans if it was trained so in Python."""
    known = {text: label for label in classes for text in (str(label), str(label).removesuffix(".0"))}
    return y if isinstance(classes[0], str) else [[known.get(tag, tag) for tag in tags] for tags in y]


def _is_sound(layout: Any) -> bool:
    if not isinstance(layout, dict) or layout.get("format", "conll") not in _FORMATS:
        return False
    if not isinstance(layout.get("n_inputs", 1), int):
        return False
    if not all(isinstance(layout.get(name, ""), str) for name in ("sequence", "words", "key")):
        return False
    if not {"inputs", "label", "n_columns"} & set(layout):
        return True
    inputs, label, count = layout.get("inputs"), layout.get("label"), layout.get("n_columns")
    if not (isinstance(inputs, list) and inputs and label not in inputs and isinstance(count, int)):
        return False
    return all(isinstance(column, int) and 0 <= column < count for column in [label, *inputs])


def _format(source: Source, reading: dict[str, Any], purpose: str, task: Any) -> str:
    layout = reading.get("tokens", {})
    trained = layout.get("format") or (_USUAL_FORMAT[task.encoder.kind] if task else None)
    given = None if reading.get("format") == trained == "jsonl" else reading.get("format")
    form = detect_format(source, _FORMATS, given)
    if given is None:
        if form == "table" and source.suffix in (".tsv", ".tab"):
            form = "conll"
        if form == "conll" and trained is None and not reading.get("columns") and names_sequences(source):
            form = "table"
        if form == "conll" and purpose == "predict" and "words" in layout and not _has_columns(source, layout):
            form = "text"
        if form == "conll" and (trained in _KINDS or reading.get("sequence")):
            form = trained or "table"
        if form == "conll" and purpose == "predict" and _is_prose(source, layout, task):
            form = "text"
        if form == "conll" and purpose != "predict" and has_slashed_tags(source):
            advice = "Give each token a line that ends with its tag, or use --format conll if these are columns"
            raise source.error(None, f"the lines look like sentences of word/TAG. {advice}")
    if form == "text" and purpose != "predict":
        raise source.error(None, "plain text has no labels, so it serves only for predict")
    kinds = (task.encoder.kind,) if task else _KINDS.get(trained or form, ("columns",))
    if "words" in layout and form in ("table", "text"):
        return form
    if not {*kinds} & {*_KINDS.get(form, ("columns",))}:
        raise source.error(None, f"the format is {form}, but the model reads {trained}. --format overrides detection")
    for option, formats in _OPTION_FORMATS.items():
        if reading.get(option) and form not in formats:
            raise source.error(None, f"the format is {form}, and --{option} is for {' or '.join(formats)}")
    return form


def _has_columns(source: Source, layout: dict[str, Any]) -> bool:
    """Whether a file for a model that was trained on a table of words is such a table too."""
    names = [name_key(layout.get(role, "")) for role in ("words", "sequence")]
    lines = map(name_key, source.head.split("\n", 20)[:20])
    return source.suffix in (".tsv", ".tab") or any(all(name in line for name in names) for line in lines)


def _is_prose(source: Source, layout: dict[str, Any], task: Any) -> bool:
    """Whether a file for a model of bare words has a text on each line, not a token."""
    if task.encoder.width != 1 or source.suffix in (".conll", ".iob", ".bio"):
        return False
    if layout.get("format") == "jsonl":
        return True
    counts = [len(line.split()) for line in source.head.split("\n", 200)[:200] if line.strip()]
    most = layout.get("n_columns") if layout.get("format") == "conll" else 2
    is_ragged = len(counts) == 1 or len(set(counts)) > 1
    return bool(counts) and is_ragged and median(counts) > (most or 2)


def _require_labels(examples: Examples) -> None:
    for example, tags in enumerate(examples.y):
        if "" in tags:
            raise InputError(f"{examples.place(example, tags.index(''))}: the token has no label")


def _at_most(longest: int, examples: Examples) -> Examples:
    kept = [number for number, tags in enumerate(examples.y) if len(tags) <= longest]
    X, y = ([part[number] for number in kept] for part in (examples.X, examples.y))
    weights = None if examples.weights is None else examples.weights[kept]
    return Examples(X, y, partial(_renumbered, examples.place, kept), weights)


def _renumbered(place: Callable[..., str], kept: list[int], example: int, token: int | None = None) -> str:
    return place(kept[example], token)


def _columns(request: Request) -> Iterator[Examples]:
    is_ud, chosen = request.format == "conllu", None
    for sentences in (conllu.read_conllu if is_ud else read_conll)(request.source):
        inputs, label = chosen = chosen or _choose_columns(request, sentences)
        cells = [sentences.columns[column] for column in inputs]
        X = sentences.split(cells[0] if len(cells) == 1 else interned(list(zip(*cells, strict=True))))
        y = None if label is None or request.purpose == "predict" else sentences.split(sentences.columns[label])
        write = partial(conllu.write_conllu, sentences, label) if is_ud else partial(_append_cells, sentences)
        yield Examples(X, y, sentences.place, source=(request.format, write))


def _append_cells(sentences: Sentences, *columns: list[str]) -> str:
    sentences.columns += columns[:-1]
    return write_conll(sentences, columns[-1])


def _choose_columns(request: Request, sentences: Sentences) -> tuple[list[int], int | None]:
    """The input columns and the label's, if the file has one."""
    reading, layout, count = request.reading, request.layout, len(sentences.columns)
    names = conllu.COLUMNS if request.format == "conllu" else ()
    remembered = layout if layout.get("format") == request.format else {}
    if "inputs" in remembered and not (reading.get("label") or reading.get("columns")):
        inputs, label, full = remembered["inputs"], remembered["label"], remembered["n_columns"]
        if count == full:
            return inputs, label
        if count == full - 1 and request.purpose == "predict":
            return [column - (column > label) for column in inputs], None
        advice = "--columns and --label say which to use"
        if request.purpose == "predict" and len(inputs) > 1:
            advice += f". To tag bare words or plain text, train with --columns {inputs[0] + 1}"
        raise InputError(
            f"{sentences.place(0)}: has {count} column(s), but the training data had {full}, the label's among them. "
            + advice
        )
    number = partial(_column_number, request.source, names, count)
    label = number(reading.get("label") or ("upos" if names else count))
    if names and not reading.get("label"):
        label = remembered.get("label", label)
    inputs = remembered.get("inputs", [1]) if names else [column for column in range(count) if column != label]
    if reading.get("columns"):
        inputs = [number(word) for word in reading["columns"].split(",")]
    elif request.purpose == "predict" and not names and not reading.get("label") and count == request.n_inputs:
        return list(range(count)), None
    elif not layout and request.task and type(request.task.params.get("features")).__name__ == "Template":
        inputs = inputs[: request.n_inputs]  # a template need not read every column
    if not inputs or (label in inputs and request.purpose != "predict"):
        raise InputError(f"{sentences.place(0)}: a token needs a label and, apart from it, at least one column")
    _require_inputs(request, len(inputs))
    if request.purpose == "train" and "inputs" not in layout:
        layout.update(inputs=inputs, label=label, n_columns=count, n_inputs=len(inputs))
        reading.pop("label", None), reading.pop("columns", None)
        shown = [names[column].upper() if names else str(column + 1) for column in (label, *inputs)]
        note(f"{request.source.name}: the label is column {shown[0]}; the input is {', '.join(shown[1:])}")
    return inputs, label


def _column_number(source: Source, names: tuple[str, ...], count: int, word: Any) -> int:
    text = str(word).strip().lower()
    numbers = {str(n): column for column in range(count) for n in (column + 1, column - count)}
    numbers |= {name: column for column, name in enumerate(names)}
    if text not in numbers:
        choices = f"1 to {count}" + (f", or {listed(names, 10)}" if names else "")
        raise source.error(None, f"there is no column {quoted(word)}; the columns are {choices}")
    return numbers[text]


def _require_inputs(request: Request, count: int) -> None:
    if request.n_inputs not in (None, count):
        cause = f"gives {count} input column(s) for each token, but the model reads {request.n_inputs}"
        if request.format in _OPTION_FORMATS["columns"] and count > (request.n_inputs or 0):
            cause += ". --columns says which to use"
        raise request.source.error(None, cause)


def _documents(request: Request) -> Iterator[Examples]:
    source, labelled = request.source, request.purpose != "predict"
    _require_inputs(request, 1)
    if request.purpose == "train":
        request.layout["n_inputs"] = 1
    key = request.reading.get("label") or request.layout.get("key")
    if request.format == "jsonl" and holds_token_lists(source, key):
        yield from _token_lists(request, (key or label_key(source)) if labelled else None)
        return
    if labelled and request.reading.get("label"):
        raise source.error(None, "--label is for lists of tokens, and this file has entities at offsets")
    found = text_documents(source) if request.format == "text" else span_documents(source, labelled)
    while documents := list(islice(found, _DOCUMENTS_PER_CHUNK)):
        X, y = [each.words for each in documents], [each.tags for each in documents] if labelled else None
        yield Examples(X, y, Lines(source.name, [each.line for each in documents]), source=("documents", documents))


def _token_lists(request: Request, key: str | None) -> Iterator[Examples]:
    if request.purpose == "train" and "key" not in request.layout:
        request.layout["key"] = key
        request.reading.pop("label", None)
        note(f"{request.source.name}: the labels are under {quoted(key)}")
    found = read_token_lists(request.source, key)
    while chunk := list(islice(found, _DOCUMENTS_PER_CHUNK)):
        lines, records, X, y = map(list, zip(*chunk, strict=True))
        yield Examples(X, None if key is None else y, Lines(request.source.name, lines), source=("lists", records))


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


def _table(request: Request) -> Iterator[Examples]:
    return read_table(request.source, request.reading, request.purpose, request.task)


_READERS: dict[str, Callable[[Request], Iterator[Examples]]] = {
    "conll": _columns,
    "conllu": _columns,
    "jsonl": _documents,
    "text": _documents,
    "crfsuite": _attributes,
    "svmlight": _numbered_features,
    "table": _table,
}
