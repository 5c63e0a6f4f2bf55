"""Nodes of a taxonomy."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from structmargin.registry import Task

if TYPE_CHECKING:
    from structmargin.cli.plugin import Plugin
    from structmargin.report.page import Section
    from structmargin.report.subject import Subject

    from .estimator import TaxonomySVM
    from .model import TaxonomyModel


def _model() -> type[TaxonomyModel]:
    from .model import TaxonomyModel

    return TaxonomyModel


def _estimator() -> type[TaxonomySVM]:
    from .estimator import TaxonomySVM

    return TaxonomySVM


def _command() -> Plugin[TaxonomyModel]:
    from .cli import PLUGIN

    return PLUGIN


def _report(subject: Subject[TaxonomyModel]) -> Iterable[Section]:
    from .report import sections

    return sections(subject)


def _demo() -> None:
    from .demo import demo

    demo()


TASK = Task(_model, _estimator, _command, _report, _demo)
