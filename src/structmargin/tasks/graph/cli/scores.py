"""Predictions against the labels that were read."""

import warnings
from collections import Counter
from itertools import chain
from typing import Any

from structmargin.base.metrics import confusions, token_report, total_cost
from structmargin.base.partial_labels import scored_pairs
from structmargin.cli.console import counted, percent, table, to_json
from structmargin.cli.plugin import Examples, Result
from structmargin.errors import InputError, InputWarning
from structmargin.io.output import listed

from ..model import GraphModel
from .reading import in_model_types, label_lists


def truths(model: GraphModel, examples: Examples) -> list[Any]:
    lists = [in_model_types(model, labels) for labels in label_lists(examples)]
    return lists if isinstance(examples.X, list) else lists[0]


def score(model: GraphModel, examples: Examples, predictions: list[Any]) -> Result:
    true = truths(model, examples)
    true, predicted = (true, predictions) if isinstance(examples.X, list) else ([true], [predictions])
    for number, labels in enumerate(true):
        for node in [node for node, label in enumerate(labels) if isinstance(label, list | dict)][:1]:
            raise InputError(f"{examples.place(number, node)}: {to_json(labels[node])} is not a label")
    n_given, pairs = sum(map(len, true)), list(map(scored_pairs, true, predicted))
    true, predicted = ([[pair[side] for pair in own] for own in pairs] for side in (0, 1))
    if not any(true):
        raise InputError("no node has a known label, so there is nothing to score")
    report, wrong = token_report(true, predicted), confusions(true, predicted)
    if unknown := Counter(label for label in chain(*true) if label not in model.labels.numbers):
        message = f"{unknown.total():,} nodes count as mistakes, since the model lacks {listed(unknown)}"
        warnings.warn(message, InputWarning, stacklevel=1)
    names = ("precision", "recall", "f1")
    labels = {k: {**{name: getattr(s, name) for name in names}, "n_nodes": s.n_true} for k, s in report.labels.items()}
    n_examples = len(examples) if isinstance(examples.X, list) else report.n_true
    values = {
        "loss": total_cost(wrong, model.costs(), model.labels.numbers) / n_examples,
        "accuracy": report.n_correct / report.n_true,
        "f1": sum(each["f1"] for each in labels.values()) / len(labels),
        "n_nodes": report.n_true,
    }
    rows = [(label, *(percent(each[name]) for name in names), each["n_nodes"]) for label, each in labels.items()]
    head = f"{counted(report.n_true, 'node')} of {counted(len(true), 'graph')}: accuracy {percent(values['accuracy'])}"
    lines = [f"{head}, mean F1 of labels {percent(values['f1'])}", "", *table(rows, ("label", *names, "nodes"))]
    if n_given > report.n_true:
        lines += ["", f"Left out, since their labels are unknown: {counted(n_given - report.n_true, 'node')}."]
    mistakes = [{"true": a, "predicted": b, "n_nodes": count} for (a, b), count in wrong.items()]
    return Result({**values, "labels": labels, "confusions": mistakes}, lines)
