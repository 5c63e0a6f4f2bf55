"""What a task gives to the commands.

A task defines a subclass of `Plugin`. `--help` imports its module, so that module imports NumPy and everything heavier
inside its methods.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import click

from structmargin.io.reading import Reading as Reading

if TYPE_CHECKING:
    import numpy as np

    from structmargin.base.model import AnyModel

M = TypeVar("M", bound="AnyModel")
Options = Mapping[str, Any]  # the values of options, by name
Given = dict[str, Any]  # the values of the options that the user typed, by name


@dataclass(frozen=True)
class Lines:
    """The places of examples that each start on a line of one file. Their tokens, if any, are a line each."""

    file: str
    numbers: "Sequence[int] | np.ndarray"  # each example's first line
    token_per_line: bool = False

    def __call__(self, example: int, token: int | None = None) -> str:
        line = int(self.numbers[example])
        if token is None:
            return f"{self.file}, line {line}"
        return (
            f"{self.file}, line {line + token}" if self.token_per_line else f"{self.file}, line {line}, token {token}"
        )


@dataclass
class Examples:
    """Examples as the model takes them, and where they came from. It can be pickled."""

    X: Any
    y: Any  # None where the input has no labels
    place: Callable[[int, int | None], str]  # (example, token) -> "FILE, line N"; see `Lines`
    weights: Any = None  # sample weights, where the file has them
    groups: Any = None  # a key per example: `tune` never puts equal keys on both sides of a split
    source: Any = None  # whatever else `render` needs, such as the input's lines; not kept when chunks are joined
    offset: int = 0  # the number of examples in earlier chunks, set by the command

    def __len__(self) -> int:
        return self.X.shape[0] if hasattr(self.X, "shape") else len(self.X)


class Result(NamedTuple):
    """The same findings twice: plain or NumPy values for `--json`, and lines for people (see `console.table`)."""

    values: Mapping[str, Any]
    lines: list[str]


class Plugin(ABC, Generic[M]):
    """A task on the command line. `M` is the class of its model.

    An `ExampleError` from any step is reported at the example's file and line, and a warning as one line. The text in
    results is made safe for terminals by the command.
    """

    name: str  # of the task
    metrics: Mapping[str, bool]  # keys of `score`'s values that `tune` takes -> is higher better; first is the default

    # Each is a list of `click.Option`, besides the options that all tasks share (see `cli.options`).
    parameter_options: Sequence[click.Option] = ()  # train and tune: those that the user gave go to `parameters`
    reading_options: Sequence[click.Option] = ()  # all that read data: those given go into `reading`, as JSON values
    schema_options: Sequence[click.Option] = ()  # train and tune: these go into `reading` too
    finishing_options: Sequence[click.Option] = ()  # these four always pass their values; these go to `finish`
    predict_options: Sequence[click.Option] = ()
    evaluate_options: Sequence[click.Option] = ()
    inspect_options: Sequence[click.Option] = ()

    @abstractmethod
    def read(self, path: str, reading: Reading, purpose: str, model: M | None = None) -> Iterator[Examples]:
        """Read one DATA argument (a file, folder, archive or "-") in chunks of bounded size.

        `purpose` is "train" or "evaluate", which need labels, or "predict", which takes input with or without them
        and keeps every example. `model` is None in a first training and for `tune`'s held-out file.

        `reading` holds the reading options that the user gave, `format` and `encoding` among them; use `.get`. In
        training, add to it what later reads must know (the label's column, the number of columns), before the first
        chunk is yielded. Later files see that, and the model stores it for `predict` and `evaluate`.
        """

    def join(self, parts: list[Any]) -> object:
        """One X from the X of several chunks or files."""
        return list(chain.from_iterable(parts))

    def take(self, X: Any, indices: "np.ndarray") -> object:
        """Some of the inputs, by position."""
        from structmargin.base.examples import take

        return take(X, indices)

    def strata(self, examples: Examples) -> Iterable[Hashable] | None:
        """A class for each example, which `tune` spreads evenly over its parts; or None."""
        return None

    def review(self, examples: Examples, reading: Reading) -> None:
        """See all the training examples (of a shard) once they are joined, to warn about them or amend them."""

    def parameters(self, params: Given, reading: Options) -> Given:
        """The model's parameters, from the options that were given. A task may turn a file into a template, say.

        It is called after the first chunk has been read, so `reading` is complete.
        """
        return params

    def finish(self, model: M, examples: Examples | None, options: Options, reading: Options) -> None:
        """Change the trained model before it is saved. `examples` is None where a cluster holds them."""

    def remembers_training(self, reading: Options) -> bool:
        """Whether a model's `reading` lets `update` read as in training. If not, it reads as `evaluate` does."""
        return True

    def new_truths(self, model: M, examples: Examples, reading: Options) -> Any:
        """The labels of an update's examples, in the model's own types and spellings. This replaces `review`."""
        return self.truths(model, examples)

    def finish_update(self, model: M, options: Options, reading: Options) -> None:
        """`finish` for an updated model, whose earlier examples are not at hand."""
        self.finish(model, None, options, reading)

    def before_predicting(self, reading: Reading, options: Options) -> None:
        """Add to `reading` what `read` must know of `render`'s options, such as the columns to keep."""

    def after_predicting(self, reading: Reading) -> None:
        """Check what is known only when `predict` has read all its DATA. An error leaves no output file."""

    def predict(self, model: M, examples: Examples) -> Any:
        """The predictions that `score` takes."""
        return model.predict(examples.X)

    def predict_held_out(self, model: M, held: Examples, kept: Examples) -> object:
        """The same for one part of some data, whose other part, `kept`, the model was trained on."""
        return self.predict(model, held)

    @abstractmethod
    def render(self, model: M, examples: Examples, options: Options) -> str:
        """Predict one chunk, as the text to write, with its last newline. A header goes where `offset` is 0.

        `options` has the values of `predict_options`, and `output`: the path of the file, or None.
        """

    def records(self, model: M, examples: Examples, options: Options) -> Sequence[object]:
        """Predict one chunk, as a value per example for `predict --json`. Unknown objects appear as their `str`."""
        return self.predict(model, examples)

    def truths(self, model: M, examples: Examples) -> Any:
        """The labels that were read, in the model's own types, so that they compare with predictions."""
        return examples.y

    @abstractmethod
    def score(self, model: M, examples: Examples, predictions: Any, options: Options) -> Result:
        """Compare predictions with `examples.y`. `options` has the values of `evaluate_options`.

        The values include `loss`, the mean of the model's own loss, and each of `metrics`; shares lie between 0 and
        1. The command adds `n_examples`. In `tune`, `examples` may be a subset of the training data.
        """

    def scoring_model(self, model: M, examples: Examples) -> M:
        """The model to pass to `score` for what other models of the same settings predict, as in cross-validation."""
        return model

    @abstractmethod
    def inspect(self, model: M, options: Options) -> Result:
        """The strongest weights by name. `options` has `top` (how many), `reading` and `inspect_options`."""

    def warmup(self) -> None:
        """Silently train and predict on tiny inputs, so that all the task's kernels are compiled."""


AnyPlugin = Plugin[Any]
