"""Commands whose options depend on the task, which is named by an argument or by the model in it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from .plugin import AnyPlugin, Given
from .plugins import TASKS, plugin_for

if TYPE_CHECKING:
    from structmargin.base.model import AnyModel

TASK = click.Argument(["task"], type=click.Choice(TASKS), metavar="TASK")
MODEL = click.Argument(["model"], type=click.Path(exists=True, dir_okay=False))


@dataclass(frozen=True)
class Call:
    """What the user asked for."""

    plugin: AnyPlugin
    context: click.Context

    @property
    def has_model(self) -> bool:
        return "model" in self.context.meta

    @property
    def model(self) -> "AnyModel":
        """The loaded model, for the commands that take one."""
        return self.context.meta["model"]

    def __getitem__(self, name: str) -> Any:
        return self.context.params[name]

    def values(self, options: Sequence[click.Option]) -> Given:
        """The values of some options, defaults included."""
        return {name: self[name] for option in options if (name := option.name)}

    def given(self, options: Sequence[click.Option]) -> Given:
        """The values of those that were typed."""
        source = self.context.get_parameter_source
        return {name: value for name, value in self.values(options).items() if source(name) != ParameterSource.DEFAULT}

    def files(self) -> list[str]:
        """The paths that options such as `--template` name. The model of `--init` is not one: it may be replaced."""
        params = self.context.command.get_params(self.context)
        options = [param for param in params if isinstance(param, click.Option) and isinstance(param.type, click.Path)]
        values = self.given([option for option in options if option.name != "init"]).values()
        return [path for value in values for path in (value if isinstance(value, tuple) else [value])]


class TaskCommand(click.Command):
    """A command whose first argument is `TASK` or `MODEL`, and which gains that task's options before it parses."""

    def __init__(
        self,
        action: Callable[[Call], None],
        params: Sequence[click.Parameter],
        task_options: Callable[[AnyPlugin], Sequence[click.Option]],
    ) -> None:
        name = action.__name__.lstrip("_")
        more = f"`structmargin {name} {params[0].human_readable_name} --help` adds the task's own options."
        tasks = f"TASK is one of {', '.join(TASKS)}. " if params[0] is TASK else ""
        super().__init__(name, params=list(params), help=action.__doc__, epilog=tasks + more)
        self._action, self._task_options = action, task_options

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        subject = self._find_subject(args)
        if subject is not None and self.params[0] is MODEL:
            ctx.meta["model"] = _load(subject)
            subject = ctx.meta["model"].name
        if subject is not None:
            ctx.meta["task"], ctx.meta["plugin"] = subject, plugin_for(subject)
            ctx.meta["options"] = {option.name: option for option in self._task_options(ctx.meta["plugin"])}
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if subject is not None and (tasks := self._tasks_with(error.option_name)):
                where = f"for the task {subject}, only for {', '.join(tasks)}"
                raise click.UsageError(f"No such option {error.option_name!r} {where}", ctx) from None
            raise

    def _tasks_with(self, flag: str) -> list[str]:
        options = {task: self._task_options(plugin_for(task)) for task in TASKS}
        return [task for task in TASKS if any(flag in (*each.opts, *each.secondary_opts) for each in options[task])]

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        own = ctx.meta.get("options", {})
        return [*(param for param in super().get_params(ctx) if param.name not in own), *own.values()]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        own, options = ctx.meta.get("options", {}), [p for p in self.get_params(ctx) if isinstance(p, click.Option)]
        for is_own, group in groupby(options, lambda option: option.name in own):
            with formatter.section(f"Options for {ctx.meta['task']}" if is_own else "Options"):
                formatter.write_dl([record for option in group if (record := option.get_help_record(ctx))])

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if "plugin" not in ctx.meta:
            super().format_epilog(ctx, formatter)

    def invoke(self, ctx: click.Context) -> None:
        if "plugin" not in ctx.meta:
            raise click.UsageError(f"Give {self.params[0].human_readable_name} before the options", ctx)
        self._action(Call(ctx.meta["plugin"], ctx))

    def _find_subject(self, args: list[str]) -> str | None:
        """The task or the model's path, among the words that the shared options leave."""
        shared = click.Command(None, params=[param for param in self.params if isinstance(param, click.Option)])
        lenient = click.Context(shared, ignore_unknown_options=True, resilient_parsing=True)
        words = shared.make_parser(lenient).parse_args(list(args))[1]
        fits = TASKS.__contains__ if self.params[0] is TASK else _is_readable_file
        if words and not words[0].startswith("-"):
            if not fits(words[0]):  # say so, rather than that the task's options are unknown
                self.params[0].type.convert(words[0], self.params[0], None)
            return words[0]
        return next(filter(fits, words), None)


def _is_readable_file(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK)


def _load(path: str) -> "AnyModel":
    from structmargin.base.model_file import load_model

    return load_model(path)
