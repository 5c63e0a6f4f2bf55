"""Label sequences."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from structmargin.registry import Task

if TYPE_CHECKING:
    from structmargin.cli.plugin import Plugin
    from structmargin.report.page import Section
    from structmargin.report.subject import Subject

    from .estimator import SequenceSVM
    from .model import SequenceModel


def _model() -> type[SequenceModel]:
    from .model import SequenceModel

    return SequenceModel


def _estimator() -> type[SequenceSVM]:
    from .estimator import SequenceSVM

    return SequenceSVM


def _command() -> Plugin[SequenceModel]:
    from .cli.plugin import PLUGIN

    return PLUGIN


def _report(subject: Subject[SequenceModel]) -> Iterable[Section]:
    from .report import sections

    return sections(subject)


def _demo() -> None:
    from .demo import demo

    demo()


TASK = Task(_model, _estimator, _command, _report, _demo)
