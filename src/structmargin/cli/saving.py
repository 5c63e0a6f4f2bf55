"""Where a trained model goes: checked before the work starts, and kept whatever happens after."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, count
from typing import TYPE_CHECKING

import click

from structmargin.errors import InputError

from .command import Call
from .interrupts import interrupts
from .plugin import Reading

if TYPE_CHECKING:
    from structmargin.base.model import AnyModel

_OF_ONE_RUN = ("encoding", "edges", "known", "subgraph", "first_node")


def check_outputs(call: Call) -> None:
    """Refuse a model or checkpoint path that cannot be written, or where something would be lost."""
    from structmargin.storage.atomic import check_writable

    from .overwriting import MODEL, check_output

    values, output = call.context.params, call["output"]
    if output == "-":
        raise click.UsageError("A model cannot go to standard output; give -o a file", call.context)
    check_output(call, output, MODEL)
    check_writable(_partial_path(output))
    if checkpoint := values.get("checkpoint"):
        if os.path.realpath(checkpoint) == os.path.realpath(output):
            raise click.UsageError("--checkpoint and -o must be different files", call.context)
        check_output(call, checkpoint)  # the solver refuses a file that is not a checkpoint of this run
    elif values.get("checkpoint_interval") is not None:
        raise click.UsageError("--checkpoint-interval needs --checkpoint", call.context)


@contextmanager
def saving_partial(call: Call, reading: Reading, models: Sequence["AnyModel"]) -> Iterator[None]:
    """On Ctrl-C, save the first of these models that has weights, under a name of its own."""
    try:
        yield
    except KeyboardInterrupt:
        model = next((model for model in models if model.results), None)
        if model is None:
            raise KeyboardInterrupt("There is no model yet, so none was saved.") from None
        raise KeyboardInterrupt(save_partial(call, reading, model)) from None


def save_partial(call: Call, reading: Reading, model: "AnyModel") -> str:
    """Save an unfinished model, replacing no file, and say where."""
    path = _partial_path(call["output"])
    save(model, reading, path)
    resume = "The same command resumes from the checkpoint. " if call.context.params.get("checkpoint") else ""
    return f"{resume}The model so far is saved as {path}"


def save(model: "AnyModel", reading: Reading, path: str) -> None:
    """Save a model with how its input was read. If the disk has filled or the folder has gone, try elsewhere."""
    # The encoding belongs to each file. Were it stored, a later file in UTF-8 could be misread in silence.
    # So do a graph's edges, which would be taken for those of other nodes.
    model.reading = {key: value for key, value in reading.items() if key not in _OF_ONE_RUN}
    with interrupts.shield():
        try:
            model.save(path)
        except (OSError, InputError) as error:
            cause = f"cannot write {path}: {error.strerror}" if isinstance(error, OSError) else str(error)
            with suppress(OSError, InputError):
                spare = os.path.join(tempfile.gettempdir(), f"structmargin-{os.urandom(6).hex()}.ssvm")
                model.save(spare)
                cause += f". The model is saved as {spare} instead"
            raise InputError(cause) from None


def _partial_path(output: str) -> str:
    """A name that no file has yet: beside the model, or in the current folder where that is a device or a pipe."""
    stem = "model" if os.path.exists(output) and not os.path.isfile(output) else output
    names = chain([f"{stem}.partial"], (f"{stem}.partial{n}" for n in count(2)))
    return next(name for name in names if not os.path.lexists(name))
