"""Reading DATA arguments through a task's plug-in, and tracing faults back to their files."""

import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Any

from structmargin.errors import ExampleError, InputError, ModelFileError, TokenWarning

from .command import Call
from .console import note
from .options import READING_OPTIONS, could_give
from .plugin import AnyPlugin, Examples, M, Options, Plugin, Reading, Result

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Place = Callable[[int, int | None], str]


def reading_for(call: Call) -> Reading:
    """How to read: what the model remembers, overridden by the options given."""
    remembered = call.model.reading if call.has_model else {}
    options = [*READING_OPTIONS, *call.plugin.reading_options]
    for option in options:
        if option.name in remembered and not could_give(option, remembered[option.name]):
            raise ModelFileError(f"{call['model']}: the model is damaged: its {option.opts[0]} is not a possible one")
    if "encoding" in remembered and call["encoding"] is None:  # only models of format 1 hold one
        note(f"Reading DATA as {remembered['encoding']}, as the model's training data was. --encoding names another.")
    reading = {**remembered, **call.given([*options, *(() if call.has_model else call.plugin.schema_options)])}
    return {key: value for key, value in reading.items() if not (key in ("format", "encoding") and value == "auto")}


def require_paths(paths: Sequence[str]) -> None:
    """Find a mistyped name before any slow work."""
    from structmargin.io.paths import files_on_disk

    for path in paths:
        if path != "-":
            files_on_disk(path)
    if list(paths).count("-") > 1:
        raise InputError("standard input (-) can be read only once")


def read_chunks(
    plugin: Plugin[M], paths: Sequence[str], reading: Reading, purpose: str, model: M | None = None
) -> Iterator[Examples]:
    """The chunks of all the files in turn. Only `predict` takes a file without examples."""
    offset = 0
    for path in paths:
        before = offset
        for chunk in plugin.read(path, reading, purpose, model):
            if len(chunk):
                chunk.offset = offset
                offset += len(chunk)
                yield chunk
        if offset == before and purpose != "predict":
            raise InputError(f"{name_of([path])}: there are no examples")


def read_labelled(
    plugin: Plugin[M], paths: Sequence[str], reading: Reading, purpose: str = "train", model: M | None = None
) -> Examples:
    """All the examples of some files. A Dask worker can be sent this call."""
    chunks = []
    for chunk in read_chunks(plugin, paths, reading, purpose, model):
        chunk.source = None
        chunks.append(chunk)
    examples = chunks[0] if len(chunks) == 1 else _join(plugin, chunks)
    if purpose == "train" and model is None:
        with located(examples):
            plugin.review(examples, reading)
    return examples


def _join(plugin: AnyPlugin, chunks: list[Examples]) -> Examples:
    sizes = [len(chunk) for chunk in chunks]
    return Examples(
        plugin.join([chunk.X for chunk in chunks]),
        _concatenate([chunk.y for chunk in chunks]),
        _Joined([chunk.place for chunk in chunks], [0, *accumulate(sizes)]),
        _fill([chunk.weights for chunk in chunks], sizes, lambda _: 1.0),
        _fill([chunk.groups for chunk in chunks], sizes, lambda example: ("alone", example)),
    )


def subset(plugin: AnyPlugin, examples: Examples, chosen: "ArrayLike") -> Examples:
    import numpy as np

    from structmargin.base.examples import take

    indices = np.asarray(chosen, np.int64)
    y, weights, groups = (
        None if part is None else take(part, indices) for part in (examples.y, examples.weights, examples.groups)
    )
    X = plugin.take(examples.X, indices)
    return Examples(X, y, lambda example, token: examples.place(int(indices[example]), token), weights, groups)


def assess(
    plugin: Plugin[M], model: M, examples: Examples, options: Options, kept: Examples | None = None
) -> tuple[Any, Result]:
    """A model's predictions for labelled examples, and their scores. `kept` is the data that they were held out of."""
    with located(examples):
        predictions = (
            plugin.predict(model, examples) if kept is None else plugin.predict_held_out(model, examples, kept)
        )
        values, lines = plugin.score(model, examples, predictions, options)
    return predictions, Result({"n_examples": len(examples), **values}, lines)


@contextmanager
def located(examples: Examples) -> Iterator[None]:
    """Name the file and line of a faulty example, in place of its number."""
    show = warnings.showwarning

    def show_located(message: Warning | str, *where: Any, **more: Any) -> None:
        if isinstance(message, TokenWarning):  # its number skips the examples of weight 0
            weights = [1] * len(examples) if examples.weights is None else examples.weights
            kept = [number for number, weight in enumerate(weights) if weight]
            message = message.at(examples.place(kept[message.example], message.token))
        show(message, *where, **more)

    warnings.showwarning = show_located
    try:
        yield
    except ExampleError as error:
        raise InputError(f"{examples.place(error.example, error.token)}: {error.cause}") from None
    finally:
        warnings.showwarning = show


def name_of(paths: Sequence[str]) -> str:
    names = ["standard input" if path == "-" else path for path in paths]
    return ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more files"


@dataclass(frozen=True)
class _Joined:
    places: list[Place]
    starts: list[int]

    def __call__(self, example: int, token: int | None = None) -> str:
        chunk = bisect_right(self.starts, example) - 1
        return self.places[chunk](example - self.starts[chunk], token)


def _concatenate(parts: list[Any]) -> object:
    import numpy as np

    if all(isinstance(part, np.ndarray) and part.dtype.kind == parts[0].dtype.kind for part in parts):
        return np.concatenate(parts)
    return list(chain.from_iterable(parts))


def _fill(parts: list[Any], sizes: list[int], default: Callable[[int], object]) -> list[object] | None:
    """Join a column that some chunks lack."""
    if all(part is None for part in parts):
        return None
    column: list[object] = []
    for part, size in zip(parts, sizes, strict=True):
        column.extend(map(default, range(len(column), len(column) + size)) if part is None else part)
    return column
