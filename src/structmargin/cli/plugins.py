"""What the commands need to know about each task. A task's module is imported only when it is used."""

from importlib import import_module

from structmargin.errors import InputError

from .plugin import Plugin

TASKS = ("multiclass", "taxonomy", "sequence", "alignment", "homology", "grammar")


def plugin_for(name: str) -> Plugin:
    """The `PLUGIN` of the module named after the task."""
    if name not in TASKS:
        raise InputError(f"the command line cannot read data for a {name!r} model: use structmargin.load in Python")
    module = "cli.plugin" if name in ("sequence", "alignment", "grammar") else "cli"
    return import_module(f"structmargin.tasks.{name}.{module}").PLUGIN
