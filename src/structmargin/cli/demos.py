"""The `demo` command."""

import click

from structmargin import registry

_DEMOS = {name: run for name in registry.TASKS if (run := registry.task(name).demo)}


@click.command(epilog=f"TASK is one of {', '.join(_DEMOS)}. Default: sequence.")
@click.argument("task", type=click.Choice(list(_DEMOS)), default="sequence", metavar="[TASK]")
def demo(task: str) -> None:
    """Train a small model on built-in data, and show what it learns."""
    _DEMOS[task]()
