"""The command that writes a page about a model."""

import os
from functools import partial
from typing import TYPE_CHECKING

import click

from .command import MODEL, Call, TaskCommand
from .console import note
from .data import assess, name_of, read_labelled, reading_for, require_paths
from .options import FORCE, N_JOBS, READING_OPTIONS, option
from .output import writer
from .using import loaded_model

if TYPE_CHECKING:
    from structmargin.base.model import AnyModel
    from structmargin.report.subject import Data


def _report(call: Call) -> None:
    """Write one HTML page about a model, and its scores on labelled DATA.

    With DATA, the page opens with the scores and the worst mistakes. The certificate, the course of training and what
    the model learned follow. It needs no other file, no network and no scripts.
    """
    from structmargin.report.subject import Subject
    from structmargin.report.writing import page_of

    from .overwriting import REPORT, check_output

    path = None if call["output"] == "-" else call["output"]
    require_paths(call["data"])
    check_output(call, call["output"], REPORT)
    plugin, model = call.plugin, loaded_model(call)
    data = _evaluated(call, model) if call["data"] else None
    unset = {option.name: None for option in plugin.inspect_options}
    weights = plugin.inspect(model, {**unset, "top": call["top"], "reading": model.reading}).values
    page = page_of(model, os.path.basename(call["model"]), Subject(model, weights, data, call["examples"]))
    with writer(path) as write:
        write(page)
    if path is not None:
        note(f"Wrote {path}")


def _evaluated(call: Call, model: "AnyModel") -> "Data":
    from structmargin.report.subject import Data

    plugin = call.plugin
    examples = read_labelled(plugin, call["data"], reading_for(call), "evaluate", model)
    predictions, result = assess(plugin, model, examples, call.values(plugin.evaluate_options))
    truths, inputs = plugin.truths(model, examples), partial(plugin.take, examples.X)
    return Data(name_of(call["data"]), truths, predictions, result.values, inputs, lambda k: examples.place(k, None))


_AMOUNT = {"type": click.IntRange(min=0), "default": 10, "metavar": "N"}
report = TaskCommand(
    _report,
    [
        MODEL,
        click.Argument(["data"], nargs=-1, type=click.Path(allow_dash=True)),
        option("-o", "--output", required=True, metavar="FILE", help="The page to write; - for standard output."),
        FORCE,
        option("--examples", **_AMOUNT, help="The most examples of DATA that a section shows. Default: 10."),
        option("--top", **_AMOUNT, help="Weights in each list. Default: 10."),
        *READING_OPTIONS,
        N_JOBS,
    ],
    lambda plugin: [*plugin.evaluate_options, *plugin.reading_options],
)
