"""The options that messages name, and those that commands have."""

import re
from functools import cache

import click

from structmargin.cli.app import program
from structmargin.cli.command import TaskCommand
from structmargin.cli.plugins import plugin_for

COMMANDS = [name for name, command in program.commands.items() if isinstance(command, TaskCommand)]


def named_options(text):
    """Quoted text is the user's own, and is passed over."""
    return set(re.findall(r"(?<![\w'\"/-])--[a-z][a-z\d-]*(?<!-)", text))


@cache
def options_of(name, task):
    command = program.commands[name]
    context = click.Context(command)
    if task is not None:
        context.meta["options"] = {option.name: option for option in command._task_options(plugin_for(task))}
    return {opt for param in command.get_params(context) for opt in (*param.opts, *param.secondary_opts)}


def absent_options(text, command, task):
    """The options in some messages that a command lacks. A sentence that says "train" may name those of `train`."""
    absent = set()
    for sentence in re.split(r"\.\s|\n", text):
        for_training = options_of("train", task) if re.search(r"\b(re)?train\b", sentence, re.IGNORECASE) else set()
        absent |= named_options(sentence) - options_of(command, task) - for_training
    return sorted(absent)
