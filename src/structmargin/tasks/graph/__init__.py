"""A label for each node of a graph."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from structmargin.registry import Task

if TYPE_CHECKING:
    from structmargin.cli.plugin import Plugin
    from structmargin.report.page import Section
    from structmargin.report.subject import Subject

    from .estimator import GraphSVM
    from .model import GraphModel


def _model() -> type[GraphModel]:
    from .model import GraphModel

    return GraphModel


def _estimator() -> type[GraphSVM]:
    from .estimator import GraphSVM

    return GraphSVM


def _command() -> Plugin[GraphModel]:
    from .cli.plugin import PLUGIN

    return PLUGIN


def _report(subject: Subject[GraphModel]) -> Iterable[Section]:
    from .report import sections

    return sections(subject)


def _demo() -> None:
    from .demo import demo

    demo()


TASK = Task(_model, _estimator, _command, _report, _demo)
