"""The option `--costs`, which several tasks have."""

from collections.abc import Callable, Hashable

import click

from .plugin import Given


def take_costs(params: Given, as_label: Callable[[str], Hashable]) -> None:
    """Replace the name of a file of costs, if one was given, by the loss that it holds."""
    if "costs" in params:
        from structmargin.tables.formats.costs import read_costs

        if "loss" in params:
            raise click.UsageError("Give only one of --loss and --costs")
        params["loss"] = {tuple(map(as_label, pair)): cost for pair, cost in read_costs(params.pop("costs")).items()}
