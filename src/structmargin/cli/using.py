"""The commands that use a saved model: predict, evaluate and inspect."""

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

import click

from .command import MODEL, Call, TaskCommand
from .console import to_json
from .data import assess, located, read_chunks, read_labelled, reading_for, require_paths
from .options import COUNT, FORCE, JSON, N_JOBS, READING_OPTIONS, option
from .output import show, unpacked_name, writer
from .plugin import Result
from .summary import describe, summarise

if TYPE_CHECKING:
    from structmargin.base.model import AnyModel

DATA = click.Argument(["data"], nargs=-1, required=True, type=click.Path(allow_dash=True))
_CV = option(
    "--cv",
    type=click.IntRange(min=2),
    metavar="K",
    help="Train the model's settings anew on K folds of DATA, and score the held-out predictions.",
)


def _predict(call: Call) -> None:
    """Predict for DATA, with or without labels.

    DATA is a file, a folder, an archive or - for standard input. It is read piece by piece, so it may exceed memory.
    """
    from .overwriting import check_output, check_predictions

    path = None if call["output"] == "-" else call["output"]
    require_paths(call["data"])
    if path is not None and path.lower().endswith((".xlsx", ".xls", ".zip", ".parquet")):
        raise click.UsageError(f"Predictions are text, so {path} would not open; name a .csv file", call.context)
    check_output(call, path or "-")
    texts = _predictions(call, path and unpacked_name(path))
    start = next(texts, "")
    if path is not None:
        check_predictions(call, path, start)
    with writer(path) as write:
        for text in chain([start], texts):
            write(text)


def _predictions(call: Call, name: str | None) -> Iterator[str]:
    plugin, model = call.plugin, loaded_model(call)
    options = {**call.values(plugin.predict_options), "output": name}
    as_json = call["as_json"] or (name or "").lower().endswith(".json")
    opening = '{"predictions": ['
    count = 0
    reading = reading_for(call)
    plugin.before_predicting(reading, options)
    for chunk in read_chunks(plugin, call["data"], reading, "predict", model):
        with located(chunk):
            if as_json:
                yield (", " if count else opening) + ", ".join(map(to_json, plugin.records(model, chunk, options)))
            else:
                yield plugin.render(model, chunk, options)
        count += len(chunk)
    plugin.after_predicting(reading)
    if as_json:
        yield ("" if count else opening) + f'], "n_examples": {count}}}\n'


def _evaluate(call: Call) -> None:
    """Score a model on labelled DATA, or its settings by cross-validation."""
    require_paths(call["data"])
    plugin, model = call.plugin, loaded_model(call)
    if call["cv"]:
        from .cross_validation import cross_validate

        result = cross_validate(call, model, call["cv"])
    else:
        examples = read_labelled(plugin, call["data"], reading_for(call), "evaluate", model)
        _, result = assess(plugin, model, examples, call.values(plugin.evaluate_options))
    show(result, call["as_json"])


def _inspect(call: Call) -> None:
    """Show how a model was trained, and its strongest weights."""
    model = call.model
    if export := call.context.params.get("export"):
        from .overwriting import MATRIX, check_output

        check_output(call, "./-" if export == "-" else export, MATRIX)
    own = call.plugin.inspect(
        model, {"top": call["top"], "reading": model.reading, **call.values(call.plugin.inspect_options)}
    )
    summary = summarise(model)
    show(Result({**summary, **own.values}, [*describe(summary), "", *own.lines]), call["as_json"])


def loaded_model(call: Call) -> "AnyModel":
    """The model, set to use this machine's cores rather than those that it was trained with."""
    call.model.params["n_jobs"] = call["n_jobs"]
    return call.model


predict = TaskCommand(
    _predict,
    [
        MODEL,
        DATA,
        option("-o", "--output", metavar="FILE", help="Write here instead of to standard output."),
        FORCE,
        *READING_OPTIONS,
        N_JOBS,
        JSON,
    ],
    lambda plugin: [*plugin.predict_options, *plugin.reading_options],
)
evaluate = TaskCommand(
    _evaluate,
    [MODEL, DATA, _CV, *READING_OPTIONS, N_JOBS, JSON],
    lambda plugin: [*plugin.evaluate_options, *plugin.reading_options],
)
inspect = TaskCommand(
    _inspect,
    [MODEL, option("--top", type=COUNT, default=10, metavar="N", help="Weights in each list. Default: 10."), JSON],
    lambda plugin: plugin.inspect_options,
)
