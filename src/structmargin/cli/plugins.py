"""The tasks that the command line offers."""

from structmargin import registry
from structmargin.errors import InputError

from .plugin import AnyPlugin

TASKS = tuple(name for name in registry.TASKS if registry.task(name).command)


def plugin_for(name: str) -> AnyPlugin:
    command = registry.task(name).command
    if command is None:
        raise InputError(f"the command line cannot read data for a {name!r} model: use structmargin.load in Python")
    return command()
