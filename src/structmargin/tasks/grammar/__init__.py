"""Parse trees."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from structmargin.registry import Task

if TYPE_CHECKING:
    from structmargin.cli.plugin import Plugin
    from structmargin.report.page import Section
    from structmargin.report.subject import Subject

    from .estimator import GrammarSVM
    from .model import GrammarModel


def _model() -> type[GrammarModel]:
    from .model import GrammarModel

    return GrammarModel


def _estimator() -> type[GrammarSVM]:
    from .estimator import GrammarSVM

    return GrammarSVM


def _command() -> Plugin[GrammarModel]:
    from .cli.plugin import PLUGIN

    return PLUGIN


def _report(subject: Subject[GrammarModel]) -> Iterable[Section]:
    from .report import sections

    return sections(subject)


def _demo() -> None:
    from .demo import demo

    demo()


TASK = Task(_model, _estimator, _command, _report, _demo)
