"""The commands that need no data: demo and warmup."""

import time

import click

from structmargin import registry

from .console import say
from .plugins import TASKS, plugin_for

_DEMOS = {name: run for name in registry.TASKS if (run := registry.task(name).demo)}


@click.command(epilog=f"TASK is one of {', '.join(_DEMOS)}. Default: sequence.")
@click.argument("task", type=click.Choice(list(_DEMOS)), default="sequence", metavar="[TASK]")
def demo(task: str) -> None:
    """Train a small model on built-in data, and show what it learns."""
    _DEMOS[task]()


@click.command(epilog=f"TASK is one of {', '.join(TASKS)}. Default: all.")
@click.argument("tasks", type=click.Choice(TASKS), nargs=-1, metavar="[TASK]...")
def warmup(tasks: tuple[str, ...]) -> None:
    """Compile now, so that no later run has to."""
    for task in tasks or TASKS:
        start = time.perf_counter()
        plugin_for(task).warmup()
        say(f"{task}: ready in {time.perf_counter() - start:.1f} s")
