"""The `update` command."""

import os
import time

import click

from structmargin.errors import InputError
from structmargin.io.output import listed

from . import options
from .command import MODEL, Call, TaskCommand
from .console import counted
from .data import read_labelled, reading_for, require_paths
from .options import option
from .output import show
from .plugin import AnyPlugin, Examples, Reading, Result
from .saving import save
from .summary import describe, summarise
from .training import training_on
from .using import DATA

_RUN = [
    options.C,
    *(each for each in options.SOLVER_OPTIONS if each.name not in ("rescaling", "penalty")),
]


def _update(call: Call) -> None:
    """Teach MODEL the labelled DATA, without the data that it was trained on.

    MODEL is replaced once the update is complete. An error or Ctrl-C leaves it as it was.
    """
    from structmargin.base.carrying import updated, warn_of_lost_calibration
    from structmargin.base.model import raise_or_warn

    start, output = time.perf_counter(), _checked_output(call)
    require_paths(call["data"])
    before, reading = _version(call["model"]), reading_for(call) | call.given(_label_options(call.plugin))
    params = call.given(_RUN) | {"n_jobs": call["n_jobs"], "verbose": not call["quiet"]}
    try:
        examples = _new_examples(call, reading)
        with training_on(examples, call):
            model, solution = updated(
                call.model, examples.X, examples.y, examples.weights, call["hold"] or "auto", params
            )
            raise_or_warn(solution)
        call.plugin.finish_update(model, call.values(call.plugin.finishing_options), reading)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"{call['model']} is as it was.") from None
    if _is_in_place(call) and _version(call["model"]) != before:
        raise InputError(f"{output}: another program has replaced this during the update. Run the update again")
    warn_of_lost_calibration(call.model, model)
    save(model, call.model.reading, output)
    summary, seconds = summarise(model), time.perf_counter() - start
    known = set(call.model.label_names)
    labels = [label for label in model.label_names if label not in known]
    news = [counted(len(examples), "example"), counted(max(model.n_features - call.model.n_features, 0), "new feature")]
    news += [f"the new label{'s' * (len(labels) > 1)} {listed(labels)}"] * bool(labels)
    done = f"Updated with {', '.join(news[:-1])} and {news[-1]} in {seconds:.1f} s, and saved as {output}"
    values = {"n_examples": len(examples), **summary, "new_labels": labels, "seconds": seconds}
    show(Result(values, [*describe(summary), done]), call["as_json"])


def _new_examples(call: Call, reading: Reading) -> Examples:
    """A file is read like a further training file. A model from Python has no such reading, but has columns."""
    purpose = "train" if call.plugin.remembers_training(call.model.reading) else "evaluate"
    examples = read_labelled(call.plugin, call["data"], reading, purpose, call.model)
    examples.y = call.plugin.new_truths(call.model, examples, reading)
    return examples


def _label_options(plugin: AnyPlugin) -> list[click.Option]:
    return [each for each in plugin.schema_options if each is options.SIMILAR_LABELS]


def _is_in_place(call: Call) -> bool:
    output = call["output"] or call["model"]
    return os.path.exists(output) and os.path.samefile(output, call["model"])


def _checked_output(call: Call) -> str:
    from structmargin.storage.atomic import check_writable

    from . import overwriting

    output: str = call["output"] or call["model"]
    if output == "-":
        raise click.UsageError("A model cannot go to standard output; give -o a file", call.context)
    if not _is_in_place(call):
        overwriting.check_output(call, output, overwriting.MODEL)
    elif not os.path.isfile(output):
        raise click.UsageError(f"{output} is not a file that can be replaced; give -o", call.context)
    check_writable(output)
    return output


def _version(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_ino, status.st_mtime_ns


update = TaskCommand(
    _update,
    [
        MODEL,
        DATA,
        option("-o", "--output", metavar="FILE", help="Write the updated model here, and leave MODEL as it is."),
        option(
            "--hold",
            type=options.Number(min=0, max=float("inf"), min_open=True, max_open=True),
            metavar="FLOAT",
            help="Hold all weights this firmly. Default: each as firmly as the earlier examples have settled it.",
        ),
        options.FORCE,
        *_RUN,
        *options.READING_OPTIONS,
        options.N_JOBS,
        option("-q", "--quiet", is_flag=True, help="Show no progress."),
        options.JSON,
    ],
    lambda plugin: [*plugin.finishing_options, *_label_options(plugin), *plugin.reading_options],
)
