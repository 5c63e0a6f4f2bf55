"""What `predict` writes for a tagger."""

import json
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np

from structmargin.cli.console import one_line, to_json
from structmargin.cli.plugin import Examples, Options
from structmargin.errors import InputError
from structmargin.io.output import csv_line
from structmargin.tables.columns import find_columns, resolve_columns
from structmargin.tables.identifiers import is_identifier_name
from structmargin.tables.table import Table, objects

from ..chunks import is_chunk_tagging
from ..formats.annotations import Record
from ..formats.conll import cell_texts
from ..formats.documents import Document, Entity
from ..formats.offsets import UNITS, positions
from ..formats.spans import write_spans
from ..formats.token_rows import Groups

# A table's rows as they were typed, their sequences, the names of the columns, and those that identify a row.
TableOutput = tuple[Table, Groups, list[str], list[str]]


def render(task: Any, examples: Examples, options: Options) -> str:
    """The input with the predictions added, where its format has room for them."""
    form, write = examples.source
    if form in ("documents", "lists"):
        return write_spans(json.loads(to_json(records(task, examples, options))))
    _check_keep(form, options)
    found = _findings(task, examples.X, options)
    columns = _columns(found, options)
    if form == "labels":
        lines = iter(map("\t".join, zip(*columns.values(), strict=True)))
        return "".join("".join(next(lines) + "\n" for _ in labels) + "\n" for labels in found["labels"])
    if form == "table":
        return _table(write, columns, options, with_header=examples.offset == 0)
    if form == "conll":
        return write(columns)
    if len(columns) > 1:
        raise InputError("this format has no room for margins, runners-up or explanations; add --json")
    if form == "conllu":
        return write(columns["prediction"])
    cells = iter(columns["prediction"])
    pairs = zip(write, found["labels"], strict=True)
    return "".join(f"{line}\t{' '.join(islice(cells, len(labels)))}\n" for line, labels in pairs)


def records(task: Any, examples: Examples, options: Options) -> list[Any]:
    """For each sequence, its labels; or an object, if there is more to tell."""
    found = _findings(task, examples.X, options)
    rows = [dict(zip(found, values, strict=True)) for values in zip(*found.values(), strict=True)]
    form, given = examples.source
    _check_keep(form, options)
    if form == "table" and options["keep"]:
        typed, groups, names, keys = given
        kept = _kept(typed, names, keys, options)
        parts = (groups.order[start:end] for start, end in pairwise(groups.offsets.tolist()))
        return [
            {name: cells[part] for name, cells in kept.items()} | row for part, row in zip(parts, rows, strict=True)
        ]
    if form == "lists":
        inputs, names = given
        numbers = {name: number for number, name in enumerate(names)}
        return [
            _list_record(_narrowed(record, options), row, numbers) for record, row in zip(inputs, rows, strict=True)
        ]
    if form == "documents":
        (documents, unit), chunked = given, task.has_fields or is_chunk_tagging(task.classes)
        for document in documents:
            document.runs = task.has_fields
        pairs = zip(documents, rows, strict=True)
        return [_document_record(each, _narrowed(each.record, options), row, chunked, unit) for each, row in pairs]
    return rows if len(found) > 1 else found["labels"]


def _check_keep(form: str, options: Options) -> None:
    if options["keep"] and form not in ("table", "lists", "documents"):
        raise InputError("--keep chooses among the columns of a table or the keys of JSON, and this input has neither")


def _asked(options: Options, names: list[str]) -> list[str]:
    """The columns or keys that `--keep` gives."""
    return [names[at] for at in resolve_columns(options["keep"], names, "--keep")]


def _narrowed(record: Record, options: Options) -> Record:
    """With `--keep`, a record's identifiers and the keys that it names; else all of it."""
    if not options["keep"]:
        return record
    asked = _asked(options, list(record))
    return {key: value for key, value in record.items() if key in asked or is_identifier_name(key)}


def _kept(typed: Table, names: list[str], keys: list[str], options: Options) -> dict[str, np.ndarray]:
    """The input's columns in the order of the first file: all, or with `--keep` the keys and those that it names."""
    names = list(dict.fromkeys([*keys, *_asked(options, names)])) if options["keep"] else names
    places, blank = find_columns(names, typed.names), np.full(len(typed), "", object)
    return {name: blank if at is None else typed.columns[at] for name, at in zip(names, places, strict=True)}


def _table(rows: TableOutput, added: dict[str, list[str]], options: Options, with_header: bool) -> str:
    """Each row of the input, in its order, with the cells of its token. A row with nothing in it gets empty ones."""
    typed, groups, names, keys = rows
    kept = _kept(typed, names, keys, options)
    cells = np.full((len(added), len(typed)), "", object)
    for column, values in zip(cells, added.values(), strict=True):
        column[groups.order] = objects(values)
    header = [*(f"input_{name}" if name in added else name for name in kept), *added]
    delimiter = "\t" if (options["output"] or "").lower().endswith(".tsv") else ","
    lines = chain([header] * with_header, zip(*kept.values(), *cells, strict=True))
    return "".join(csv_line(line, delimiter) for line in lines)


def _findings(task: Any, X: Any, options: Options) -> dict[str, list[Any]]:
    """All that was asked for, each as a list with an item per sequence."""
    found = {"labels": task.predict(X)}
    if options.get("margins"):
        tokens = task.predict_tokens(X)
        found["margins"] = [[token.margin for token in each] for each in tokens]
        if task.calibrations:
            found["probabilities"] = [[token.probability for token in each] for each in tokens]
        if task.has_fields or is_chunk_tagging(task.classes):
            found["spans"] = [[span._asdict() for span in each] for each in task.predict_spans(X)]
    if k := options.get("k_best"):
        ranked = task.predict_kbest(X, k)
        found["k_best"] = [[{"labels": labels, "score": score} for labels, score in each] for each in ranked]
    if top := options.get("explain"):
        found["explanations"] = [
            [task.explain(x, position, top)._asdict() for position in range(len(labels))]
            for x, labels in zip(X, found["labels"], strict=True)
        ]
    return found


def _columns(found: dict[str, list[Any]], options: Options) -> dict[str, list[str]]:
    """A cell for each token. Where a sequence has fewer than k taggings, the rest are `_`."""
    flat = chain.from_iterable
    columns = {"prediction": cell_texts(list(flat(found["labels"])))}
    for name, key in (("margin", "margins"), ("probability", "probabilities")):
        if key in found:
            columns[name] = [f"{value:.4f}" for value in flat(found[key])]
    for rank in range(1, options.get("k_best") or 0):
        ranked = found["k_best"]
        taggings = (each[rank]["labels"] if rank < len(each) else "_" * len(each[0]["labels"]) for each in ranked)
        columns[f"prediction {rank + 1}"] = cell_texts(list(flat(taggings)))
    if "explanations" in found:
        columns["explanation"] = [_explanation(each) for each in flat(found["explanations"])]
    return columns


def _explanation(found: dict[str, Any]) -> str:
    terms = "; ".join(f"{name} {value:+.2f}" for name, value in found["features"])
    return one_line("the only label allowed" if found["rival"] is None else f"over {found['rival']}: {terms}")


def _list_record(record: Record, row: dict[str, Any], numbers: dict[str, int]) -> dict[str, Any]:
    """The record with its prediction; and where labels are numbers with names, with the numbers too."""
    labels = row.pop("labels")
    ids = {"prediction_ids": list(map(numbers.get, labels))} if numbers else {}
    return {**record, "prediction": labels, **ids, **row}


def _document_record(
    document: Document, kept: Record, row: dict[str, Any], chunked: bool, unit: str | None
) -> dict[str, Any]:
    """The record with spans in Prodigy's form, as `spans` or beside those that it has. Offsets count `unit`."""
    at = positions(document.text, unit or UNITS[0])

    def span(entity: Entity) -> dict[str, object]:
        return {"start": at[entity.start], "end": at[entity.end], "label": entity.label}

    entities = document.entities(row["labels"], chunked)
    spans = [span(entity) | {"text": document.text[entity.start : entity.end]} for entity in entities]
    details = row.get("spans") or [
        {"margin": margin, "probability": row["probabilities"][token] if "probabilities" in row else None}
        for token, margin in enumerate(() if chunked else row.get("margins", ()))
    ]
    for each, more in zip(spans, details, strict=False):
        each.update({key: more[key] for key in ("margin", "probability") if more[key] is not None})
    record = {**kept, "predicted_spans" if kept.get("spans") else "spans": spans}
    if "k_best" in row:
        record["k_best"] = [
            {"spans": list(map(span, document.entities(each["labels"], chunked))), "score": each["score"]}
            for each in row["k_best"]
        ]
    if "explanations" in row:
        record["explanations"] = [
            {"start": at[start], "end": at[end], **each}
            for (start, end), each in zip(document.offsets, row["explanations"], strict=True)
        ]
    return record
