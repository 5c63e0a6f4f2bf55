"""The `search` task: alignment scores that rank a query's family first in a database."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from structmargin.registry import Task

if TYPE_CHECKING:
    from structmargin.cli.plugin import Plugin
    from structmargin.report.page import Section
    from structmargin.report.subject import Subject

    from .estimator import SearchSVM
    from .model import SearchModel


def _model() -> type[SearchModel]:
    from .model import SearchModel

    return SearchModel


def _estimator() -> type[SearchSVM]:
    from .estimator import SearchSVM

    return SearchSVM


def _command() -> Plugin[SearchModel]:
    from .cli import PLUGIN

    return PLUGIN


def _report(subject: Subject[SearchModel]) -> Iterable[Section]:
    from .report import sections

    return sections(subject)


def _demo() -> None:
    from .demo import demo

    demo()


TASK = Task(_model, _estimator, _command, _report, _demo)
