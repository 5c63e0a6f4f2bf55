"""Sets of labels."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from structmargin.registry import Task

if TYPE_CHECKING:
    from structmargin.cli.plugin import Plugin
    from structmargin.report.page import Section
    from structmargin.report.subject import Subject

    from .estimator import MultiLabelSVM
    from .model import MultiLabelModel


def _model() -> type[MultiLabelModel]:
    from .model import MultiLabelModel

    return MultiLabelModel


def _estimator() -> type[MultiLabelSVM]:
    from .estimator import MultiLabelSVM

    return MultiLabelSVM


def _command() -> Plugin[MultiLabelModel]:
    from .cli import PLUGIN

    return PLUGIN


def _report(subject: Subject[MultiLabelModel]) -> Iterable[Section]:
    from .report import sections

    return sections(subject)


def _demo() -> None:
    from .demo import demo

    demo()


TASK = Task(_model, _estimator, _command, _report, _demo)
