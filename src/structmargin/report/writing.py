"""A model's page, put together."""

from importlib import import_module
from typing import Any

from structmargin.io.output import counted

from .page import document
from .subject import OPENING, Subject
from .training import certificate, settings


def page_of(model: Any, name: str, subject: Subject[object]) -> str:
    """The HTML for a `tasks.model.Model`, whose file has this name."""
    module = "report.sections" if model.name == "alignment" else "report"
    own = import_module(f"structmargin.tasks.{model.name.replace('structural', 'custom')}.{module}").sections(subject)
    n_trained = len(model.results.get("kept", model.results["slacks"]))
    about = f"{model.name.capitalize()} model with {counted(model.task.n_features, 'feature')}"
    about += f", trained on {counted(n_trained, 'example')}." if n_trained else "."
    if subject.data:
        about += f" Scored on {counted(len(subject.data.truths), 'example')} of {subject.data.name}."
    sections = {section.title: section for section in own}
    opening = [sections.pop(title) for title in OPENING if title in sections]
    return document(name, about, [*opening, certificate(model), *sections.values(), settings(model)])
