"""A model's page, put together."""

from structmargin import registry
from structmargin.base.model import AnyModel
from structmargin.io.output import counted

from .page import document
from .subject import OPENING, Subject
from .training import certificate, settings


def page_of(model: AnyModel, name: str, subject: Subject[object]) -> str:
    """The HTML for a model whose file has this name."""
    task_sections = registry.task(model.name).report
    own = task_sections(subject) if task_sections else ()
    n_trained = len(model.results["kept" if "kept" in model.results else "slacks"])
    about = f"{model.name.capitalize()} model with {counted(model.n_features, 'feature')}"
    about += f", trained on {counted(n_trained, 'example')}." if n_trained else "."
    if subject.data:
        about += f" Scored on {counted(len(subject.data.truths), 'example')} of {subject.data.name}."
    sections = {section.title: section for section in own}
    opening = [sections.pop(title) for title in OPENING if title in sections]
    return document(name, about, [*opening, certificate(model), *sections.values(), settings(model)])
