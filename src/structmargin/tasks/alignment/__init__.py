"""Alignments of two sequences."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from structmargin.registry import Task

if TYPE_CHECKING:
    from structmargin.cli.plugin import Plugin
    from structmargin.report.page import Section
    from structmargin.report.subject import Subject

    from .estimator import AlignmentSVM
    from .model import AlignmentModel


def _model() -> type[AlignmentModel]:
    from .model import AlignmentModel

    return AlignmentModel


def _estimator() -> type[AlignmentSVM]:
    from .estimator import AlignmentSVM

    return AlignmentSVM


def _command() -> Plugin[AlignmentModel]:
    from .cli.plugin import PLUGIN

    return PLUGIN


def _report(subject: Subject[AlignmentModel]) -> Iterable[Section]:
    from .report.sections import sections

    return sections(subject)


def _demo() -> None:
    from .demo import demo

    demo()


TASK = Task(_model, _estimator, _command, _report, _demo)
