"""The `train` command, and the steps that `tune` shares with it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from structmargin import registry
from structmargin.errors import ExampleError, InputError, LimitError, ModelFileError

from . import options
from .command import TASK, Call, TaskCommand
from .console import counted, note
from .data import located, name_of, read_labelled, reading_for, require_paths
from .options import option
from .output import show
from .plugin import Examples, Options, Reading, Result
from .saving import check_outputs, save, save_partial, saving_partial
from .summary import describe, summarise
from .using import DATA

if TYPE_CHECKING:
    from structmargin.base.model import AnyModel

OUTPUT = option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
COMMON = [
    options.FORCE,
    *options.SOLVER_OPTIONS,
    *options.READING_OPTIONS,
    options.N_JOBS,
    option("-q", "--quiet", is_flag=True, help="Show no progress."),
    options.JSON,
]
_CHECKPOINT = [
    option("--checkpoint", metavar="FILE", help="Save the solver's state here now and then, and resume from it."),
    option("--checkpoint-interval", type=options.AMOUNT, metavar="SECONDS", help="Between checkpoints. Default: 60."),
]
_MODEL_FILE = click.Path(exists=True, dir_okay=False)
_KERNELS_WITH = {"gamma": ("rbf", "poly"), "degree": ("poly",), "coef0": ("poly",)}
_PARAMETERS = [options.C, *options.SOLVER_OPTIONS, *_CHECKPOINT]


def _train(call: Call) -> None:
    """Train a model on labelled DATA.

    Each DATA is a file, a folder, an archive or - for standard input. Ctrl-C saves the work so far as MODEL.partial.
    """
    start = time.perf_counter()
    check_call(call)
    reading = reading_for(call)
    if call["scheduler"] or call["workers"]:
        if call["init"]:
            raise click.UsageError("--init is for training in one process, not on a cluster", call.context)
        from .cluster import connected, fit_shards, settle_reading

        with connected(call) as client:
            reading = settle_reading(call, reading, client)
            model = new_model(call, parameters(call, reading))
            with saving_partial(call, reading, [model]):
                fit_shards(call, reading, model, client)
        examples = None
    else:
        from structmargin.base.model_file import load_model

        require_paths(call["data"])
        init = load_model(call["init"]) if call["init"] else None
        examples = read_labelled(call.plugin, call["data"], reading)
        params = parameters(call, reading)
        if call["checkpoint"] and os.path.exists(call["checkpoint"]) and not call["quiet"]:
            note(f"Resuming from {call['checkpoint']}")
        model = fit(call, reading, params, examples, init)
    show(finish(call, reading, model, examples, start), call["as_json"])


def check_call(call: Call) -> None:
    """Refuse, before any work, an output that cannot be written or an option that would have no effect."""
    check_outputs(call)
    given = call.given(call.plugin.parameter_options)
    for name, kernels in _KERNELS_WITH.items():
        if name in given and given.get("kernel") not in kernels:
            raise click.UsageError(f"--{name} needs --kernel {' or '.join(kernels)}", call.context)


def parameters(call: Call, reading: Reading) -> Options:
    """All the model's parameters: those that the options give, and the defaults of the others."""
    shared = [option for option in _PARAMETERS if option.name in call.context.params]
    params = call.given([*shared, *call.plugin.parameter_options])
    params = call.plugin.parameters({**params, "n_jobs": call["n_jobs"], "verbose": not call["quiet"]}, reading)
    return registry.task(call["task"]).model().parameter_class(**params)._params()


def new_model(call: Call, params: Options) -> "AnyModel":
    return registry.task(call["task"]).model()(params)


def fit(
    call: Call, reading: Reading, params: Options, examples: Examples, init: "AnyModel | None" = None
) -> "AnyModel":
    with training_on(examples, call):
        model = new_model(call, params)
        with saving_partial(call, reading, [model]):
            return model.fit(examples.X, examples.y, examples.weights, init)


@contextmanager
def training_on(examples: Examples, call: Call) -> Iterator[None]:
    """Name the line of a fault in one example, and the files otherwise."""
    with located(examples):
        try:
            yield
        except (ExampleError, LimitError, ModelFileError):
            raise
        except InputError as error:
            raise InputError(f"cannot train on {name_of(call['data'])}: {error}") from None


def finish(call: Call, reading: Reading, model: "AnyModel", examples: Examples | None, start: float) -> Result:
    """Apply the finishing options, save the model and sum it up."""
    try:
        with saving_partial(call, reading, [model]):
            call.plugin.finish(model, examples, call.values(call.plugin.finishing_options), reading)
    except InputError as error:
        raise InputError(f"{str(error).rstrip('.')}. {save_partial(call, reading, model)}") from None
    n_examples = len(model.results["slacks"])
    save(model, reading, call["output"])
    summary, seconds = summarise(model), time.perf_counter() - start
    done = f"Trained on {counted(n_examples, 'example')} in {seconds:.1f} s, and saved as {call['output']}"
    return Result({"n_examples": n_examples, **summary, "seconds": seconds}, [*describe(summary), done])


train = TaskCommand(
    _train,
    [
        TASK,
        DATA,
        OUTPUT,
        options.C,
        option("--init", metavar="MODEL", type=_MODEL_FILE, help="Start from this model's weights, to finish sooner."),
        *COMMON,
        *_CHECKPOINT,
        option("--scheduler", metavar="ADDRESS", help="Train on this Dask cluster; each DATA is a shard."),
        option("--workers", type=options.COUNT, metavar="N", help="Train on a local cluster of N processes."),
    ],
    lambda plugin: [
        *plugin.parameter_options,
        *plugin.finishing_options,
        *plugin.schema_options,
        *plugin.reading_options,
    ],
)
