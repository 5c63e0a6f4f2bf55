"""Telling a homologue from its decoys by local alignment."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from structmargin.registry import Task

if TYPE_CHECKING:
    from structmargin.cli.plugin import Plugin
    from structmargin.report.page import Section
    from structmargin.report.subject import Subject

    from .estimator import HomologySVM
    from .model import HomologyModel


def _model() -> type[HomologyModel]:
    from .model import HomologyModel

    return HomologyModel


def _estimator() -> type[HomologySVM]:
    from .estimator import HomologySVM

    return HomologySVM


def _command() -> Plugin[HomologyModel]:
    from .cli import PLUGIN

    return PLUGIN


def _report(subject: Subject[HomologyModel]) -> Iterable[Section]:
    from .report import sections

    return sections(subject)


def _demo() -> None:
    from .demo import demo

    demo()


TASK = Task(_model, _estimator, _command, _report, _demo)
