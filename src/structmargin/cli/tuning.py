"""The `tune` command."""

import math
import time
from collections.abc import Iterator, Sequence

import click

from structmargin.errors import InputError

from .command import TASK, Call, TaskCommand
from .console import counted, note, table
from .data import assess, read_labelled, reading_for, require_paths, subset
from .options import POSITIVE, Number, option
from .output import show
from .plugin import AnyPlugin, Examples, Options, Reading, Result
from .saving import saving_partial
from .training import COMMON, OUTPUT, check_call, finish, fit, new_model, parameters, training_on
from .using import DATA

_SHARE = Number(0, 1, min_open=True, max_open=True)
_SPLITS = [
    option("--dev", metavar="DATA", help="Judge on this labelled data."),
    option("--held-out", type=_SHARE, default=0.2, metavar="SHARE", help="Judge on this share of DATA. Default: 0.2."),
    option("--cv", type=click.IntRange(min=2), metavar="K", help="Judge by K-fold cross-validation."),
]


def _tune(call: Call) -> None:
    """Choose C on held-out data, then train with it on all of DATA."""
    start, metric = time.perf_counter(), call["metric"]
    if len(call.given(_SPLITS)) > 1:
        raise click.UsageError("Give only one of --dev, --held-out and --cv", call.context)
    check_call(call)
    require_paths([*call["data"], *([call["dev"]] if call["dev"] else [])])
    from structmargin.base.tuning import grid_around, search

    reading = reading_for(call)
    examples = read_labelled(call.plugin, call["data"], reading)
    params = parameters(call, reading)
    parts = _Parts(call, reading, examples, params)
    choice = search(
        call["grid"] or grid_around(params["C"]), parts.scores, call.plugin.metrics[metric], not call["grid"]
    )
    if choice.direction and math.isfinite(choice.C):
        note(f"The best C, {choice.C:g}, is at the end of the grid; --grid can look further.")
    model = fit(call, reading, {**params, "C": choice.C}, examples)
    final = finish(call, reading, model, examples, start)
    rows = [(f"{step.C:g}", f"{step.score:.4f}", "best" * (step.C == choice.C)) for step in choice.path]
    path = [step._asdict() for step in choice.path]
    values = {**final.values, "C": choice.C, "metric": metric, "score": choice.score, "path": path}
    show(Result(values, [*table(rows, ("C", metric, ""), align=">><"), "", *final.lines]), call["as_json"])


class _Parts:
    """The data, cut into parts to train on and parts to judge by."""

    def __init__(self, call: Call, reading: Reading, examples: Examples, params: Options) -> None:
        from structmargin.base.tuning import split

        self.call, self.reading, self.examples, self.params = call, reading, examples, params
        self.dev, self.splits = None, []
        if call["dev"]:
            self.dev = read_labelled(call.plugin, [call["dev"]], dict(reading), "evaluate")
        else:
            with training_on(examples, call):
                how = call["cv"], call["held_out"], params["random_state"]
                self.splits = split(len(examples), *how, examples.groups, call.plugin.strata(examples))

    def scores(self, grid: Sequence[float]) -> list[list[float]]:
        """For each part, the metric at each C."""
        return [self._along_path(grid, kept, held) for kept, held in self._pairs()]

    def _pairs(self) -> Iterator[tuple[Examples, Examples]]:
        if self.dev is not None:
            yield self.examples, self.dev
        for kept, held in self.splits:
            yield subset(self.call.plugin, self.examples, kept), subset(self.call.plugin, self.examples, held)

    def _along_path(self, grid: Sequence[float], kept: Examples, held: Examples) -> list[float]:
        """Train at each C, starting from the constraints and dual variables of the C before."""
        from structmargin.base.model import AnyModel, raise_or_warn

        call, plugin, metric, scores = self.call, self.call.plugin, self.call["metric"], []
        latest: list[AnyModel] = []  # the model in training, and the one before it
        warm = None
        with saving_partial(call, self.reading, latest):
            for C in grid:
                with training_on(kept, call):
                    model = new_model(call, {**self.params, "C": C, "warm_start": True, "verbose": False})
                    latest[:] = [model, *latest[:1]]
                    solution = model.train(kept.X, kept.y, kept.weights, warm)
                    raise_or_warn(solution)
                warm = solution.warm_state
                rest = kept if self.dev is None else None
                values = assess(plugin, model, held, call.values(plugin.evaluate_options), rest)[1].values
                if values.get(metric) is None:
                    raise InputError(f"these labels have no {metric} score; choose another --metric")
                scores.append(values[metric])
                if not call["quiet"]:
                    where, work = counted(len(held), "held-out example"), counted(model.results["n_iter"], "pass")
                    note(f"C={C:g}: {metric} {scores[-1]:.4f} on {where} ({work})")
        return scores


def _parse_grid(ctx: click.Context, param: click.Parameter, text: str | None) -> list[float] | None:
    return None if text is None else sorted({POSITIVE.convert(word, param, ctx) for word in text.split(",")})


def _task_options(plugin: AnyPlugin) -> list[click.Option]:
    names = list(plugin.metrics)
    help = f"What to judge by. Default: {names[0]}."
    metric = option("--metric", type=click.Choice(names), default=names[0], help=help)
    return [
        metric,
        *plugin.parameter_options,
        *plugin.finishing_options,
        *plugin.schema_options,
        *plugin.reading_options,
        *plugin.evaluate_options,
    ]


_GRID = option(
    "--grid",
    callback=_parse_grid,
    metavar="C,C,...",
    help="Default: 7 values around the task's own C, and more while the score improves towards an end.",
)
tune = TaskCommand(_tune, [TASK, DATA, OUTPUT, _GRID, *_SPLITS, *COMMON], _task_options)
