"""Predictions, and how they are written."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from structmargin.base.partial_labels import all_known
from structmargin.cli.console import counted, note, one_line, to_json
from structmargin.cli.plugin import Examples, Options
from structmargin.io.output import csv_line

from ..model import GraphModel
from .reading import in_model_types


def _problem(model: GraphModel, examples: Examples, pin: bool | None) -> tuple[list[Any], list[Any] | None]:
    """The graphs to decode, and their `allowed`.

    Where `pin` is None, a model that learned from partly labelled graphs completes those that are partly labelled.
    """

    def is_pinned(labels: list[Any] | None) -> bool:
        return bool(model.n_latent and labels and not all_known(labels)) if pin is None else pin

    if isinstance(examples.X, list):
        own = [in_model_types(model, truth.labels) if is_pinned(truth.labels) else None for truth in examples.y]
        graphs, allowed = examples.X, own
    else:
        pins, chosen = in_model_types(model, examples.X.labels), set(examples.X.chosen.tolist())
        own = [in_model_types(model, examples.y) if is_pinned(examples.y) else None]
        for row, label in enumerate(pins):
            if row in chosen:
                pins[row] = label if own[0] else None
            elif not model.labels.numbers.keys() >= (label if isinstance(label, frozenset) else {label}):
                pins[row] = None
        graphs, allowed = [examples.X.whole], [pins]
    if pin is None and (n_kept := sum(label is not None for labels in own for label in labels or ())):
        note(f"Keeping the {counted(n_kept, 'label')} that DATA has; --no-pin predicts those too.")
    return graphs, allowed


def _own(examples: Examples, values: list[np.ndarray]) -> list[Any]:
    """For each example, its values: a flat list for a graph, and one for a node."""
    if isinstance(examples.X, list):
        return [each.ravel().tolist() for each in values]
    return values[0][examples.X.chosen].tolist()


def predict(model: GraphModel, examples: Examples) -> list[Any]:
    return _own(examples, model.predict(*_problem(model, examples, False)))


def records(model: GraphModel, examples: Examples, options: Options) -> Sequence[dict[str, Any]]:
    problem = _problem(model, examples, options["pin"])
    found = {"prediction": _own(examples, model.predict(*problem))}
    if options["margins"]:
        found["margin"] = _own(examples, model.predict_margins(*problem))
    rows = [dict(zip(found, values, strict=True)) for values in zip(*found.values(), strict=True)]
    if not isinstance(examples.X, list):
        names = examples.X.whole.names
        return [{"id": names[node], **row} for node, row in zip(examples.X.chosen, rows, strict=True)]
    return [
        name | {key: np.array(values, object).reshape(graph.shape or -1).tolist() for key, values in row.items()}
        for graph, name, row in zip(examples.X, examples.source, rows, strict=True)
    ]


def render(model: GraphModel, examples: Examples, options: Options) -> str:
    found, suffix = records(model, examples, options), (options["output"] or "").lower().rpartition(".")[2]
    is_table, keys = not isinstance(examples.X, list), ["prediction", "margin"][: 1 + options["margins"]]
    if suffix in ("jsonl", "ndjson") or not (is_table or suffix in ("csv", "tsv")):
        return "".join(to_json(record) + "\n" for record in found)
    header, rows = ["id", *keys], [list(record.values()) for record in found]
    if not is_table:
        header, rows = ["graph", "node", *keys], []
        for number, (graph, record) in enumerate(zip(examples.X, found, strict=True), examples.offset):
            name = record.get("id", record.get("name", number))
            columns = [np.array(record[key], object).ravel() for key in keys]
            rows += [[name, *cells] for cells in zip(graph.names or range(len(columns[0])), *columns, strict=True)]
    for row in rows if options["margins"] else ():
        row[-1] = f"{row[-1]:.6g}"
    if suffix not in ("csv", "tsv"):
        return "".join("\t".join(map(one_line, row)) + "\n" for row in rows)
    return "".join(csv_line(row, "," if suffix == "csv" else "\t") for row in [header] * (not examples.offset) + rows)
