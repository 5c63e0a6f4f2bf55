"""What `evaluate` and `inspect` say about a tagger."""

from itertools import chain, islice
from typing import Any

import numpy as np

from structmargin.base.metrics import LabelReport, Scores, confusions, known_pairs, token_report, total_cost
from structmargin.cli.console import counted, note, one_line, percent, table
from structmargin.cli.plugin import Result
from structmargin.cli.summary import describe_rounds
from structmargin.errors import InputError

from ..chunks import is_chunk_tagging
from ..metrics import chunk_report
from .labels import Label
from .schema import SequenceSchema

_MOST_CONFUSIONS = 10


def score(task: Any, y: list[list[Label]], predictions: list[list[Label]], strict: bool) -> Result:
    y, predictions = _labelled_tokens(y, predictions)
    tokens, wrong = token_report(y, predictions), confusions(y, predictions)
    whole = sum(truth == guess for truth, guess in zip(y, predictions, strict=True)) / len(y)
    if unseen := {*tokens.labels} - {*task.classes}:
        shown = ", ".join(map(repr, sorted(map(str, unseen))[:8]))
        note(f"Warning: the model never predicts {len(unseen):,} of these labels, such as {shown}")
    values: dict[str, Any] = {
        "n_tokens": tokens.n_true,
        "loss": 1 - whole if task.costs is None else total_cost(wrong, task.costs, task.labels.numbers) / len(y),
        "accuracy": tokens.recall,
        "sequence_accuracy": whole,
        "labels": {label: _values(scores) for label, scores in tokens.labels.items()},
        "confusions": [{"true": truth, "predicted": guess, "count": n} for (truth, guess), n in wrong.items()],
    }
    lines = [
        f"{counted(len(y), 'sequence')}, {counted(tokens.n_true, 'token')}",
        f"Token accuracy {percent(tokens.recall)}, whole sequences {percent(whole)}, mean loss {values['loss']:.4g}",
    ]
    tables = [_table(tokens)]
    if is_chunk_tagging(chain(tokens.labels, task.classes)):
        reports = {"lenient": chunk_report(y, predictions), "strict": chunk_report(y, predictions, strict=True)}
        mode = "strict" if strict else "lenient"
        values |= {**_values(reports[mode]), "mode": mode, **{name: _values(each) for name, each in reports.items()}}
        values["types"] = {kind: _values(scores) for kind, scores in reports[mode].labels.items()}
        for each in reports.values():
            shares = f"precision {percent(each.precision)}, recall {percent(each.recall)}, F1 {percent(each.f1)}"
            lines.append(f"{each.mode[0].upper()}{each.mode[1:]}: {shares}")
        tables.insert(0, _table(reports[mode]))
    if wrong:
        rows = [(*pair, f"{count:,}") for pair, count in islice(wrong.items(), _MOST_CONFUSIONS)]
        tables.append(table(rows, ("true", "predicted", "tokens"), align="<<"))
    return Result(values, [*lines, *chain.from_iterable(["", *each] for each in tables)])


def _labelled_tokens(
    y: list[list[Label]], predictions: list[list[Label]]
) -> tuple[list[list[Label]], list[list[Label]]]:
    """The truths and predictions without the tokens that have no label, or the sequences that have only such."""
    pairs = [pair for pair, tags in zip(known_pairs(y, predictions), y, strict=True) if pair[0] or not tags]
    if n_unknown := sum(map(len, y)) - sum(len(truth) for truth, _ in pairs):
        if not any(truth for truth, _ in pairs):
            raise InputError("no token has a label: all are empty, null, -100 or otherwise unknown")
        note(f"{counted(n_unknown, 'token')} with an unknown label left out of the scores")
    return [truth for truth, _ in pairs], [guess for _, guess in pairs]


def strongest(task: Any, top: int, schema: SequenceSchema) -> Result:
    features, classes = task.strongest(top), task.classes
    order = np.argsort(-task.transitions, axis=None, kind="stable")[:top]
    pairs = zip(*np.unravel_index(order, task.transitions.shape), strict=True)
    steps = [(classes[a], classes[b], float(task.transitions[a, b])) for a, b in pairs]
    reading = [*map(one_line, schema.describe()), *describe_tokenizer(task, schema), *describe_rounds(task, "sequence")]
    lines = [*reading, f"{len(classes):,} labels; chunk constraints: {task.scheme}", "", "Strongest transitions"]
    lines += table([(f"  {weight:+.3f}", f"{a} -> {b}") for a, b, weight in steps], align="><")
    for label, found in features.items():
        lines += ["", one_line(label), *table([(f"  {weight:+.3f}", name) for name, weight in found], align="><")]
    if not features:
        lines += ["", "A kernel model has no weight for each feature."]
    values = {
        "classes": classes,
        "constraints": task.scheme,
        "n_rounds": task.n_rounds,
        "settled": task.settled,
        "tokenizer": task.tokenizer.name,
        "reading": schema.to_state(),
        "transitions": [{"from": a, "to": b, "weight": weight} for a, b, weight in steps],
        "weights": {
            label: [{"feature": name, "weight": weight} for name, weight in found] for label, found in features.items()
        },
    }
    return Result(values, lines)


def describe_tokenizer(task: Any, schema: SequenceSchema) -> list[str]:
    """What to know of a model that can tag raw text."""
    takes_text = task.encoder.kind == "columns" and (schema.n_inputs or task.encoder.width) == 1
    lines = [one_line(f"Raw text is cut by the tokenizer: {task.tokenizer}.")]
    if not is_chunk_tagging(task.classes):
        lines.append(f"Each {'run of equal labels' if task.has_fields else 'token'} is a span of the text (--spans).")
    return lines if takes_text else []


def _values(scores: Scores) -> dict[str, float]:
    return {name: getattr(scores, name) for name in ("precision", "recall", "f1", "n_true", "n_predicted", "n_correct")}


def _table(report: LabelReport) -> list[str]:
    rows = [
        (label, *map(percent, (each.precision, each.recall, each.f1)), f"{each.n_true:,}", f"{each.n_predicted:,}")
        for label, each in report.labels.items()
    ]
    return table(rows, (report.mode, "precision", "recall", "F1", "true", "predicted"))
