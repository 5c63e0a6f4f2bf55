"""Classes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from structmargin.registry import Task

if TYPE_CHECKING:
    from structmargin.cli.plugin import Plugin
    from structmargin.report.page import Section
    from structmargin.report.subject import Subject

    from .estimator import MulticlassSVM
    from .model import MulticlassModel


def _model() -> type[MulticlassModel]:
    from .model import MulticlassModel

    return MulticlassModel


def _estimator() -> type[MulticlassSVM]:
    from .estimator import MulticlassSVM

    return MulticlassSVM


def _command() -> Plugin[MulticlassModel]:
    from .cli import PLUGIN

    return PLUGIN


def _report(subject: Subject[MulticlassModel]) -> Iterable[Section]:
    from .report import sections

    return sections(subject)


def _demo() -> None:
    from .demo import demo

    demo()


TASK = Task(_model, _estimator, _command, _report, _demo)
