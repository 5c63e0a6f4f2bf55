"""The table of tasks, and what each task gives to the rest of the package. It imports nothing heavy."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

if TYPE_CHECKING:
    from .base.estimator import BaseSVM
    from .base.model import Model
    from .cli.plugin import Plugin
    from .report.page import Section
    from .report.subject import Subject

M = TypeVar("M", bound="Model[Any]")


@dataclass(frozen=True)
class Task(Generic[M]):
    """The parts of a task, which its package defines as `TASK`. `M` is the class of its model.

    Each part is a function that imports what it needs, so that a command loads only the parts that it uses.
    """

    model: Callable[[], type[M]]
    estimator: Callable[[], "type[BaseSVM[M]]"]
    command: Callable[[], "Plugin[M]"] | None = None  # without it, the task is for Python only
    report: Callable[["Subject[M]"], Iterable["Section"]] | None = None  # without it, a page has the shared sections
    demo: Callable[[], None] | None = None


class Entry(NamedTuple):
    package: str  # which defines `TASK`
    estimator: str  # the name under which `structmargin` exports the estimator


# The key is the task's name in model files and on the command line.
TASKS = {
    "multiclass": Entry("structmargin.tasks.multiclass", "MulticlassSVM"),
    "taxonomy": Entry("structmargin.tasks.taxonomy", "TaxonomySVM"),
    "multilabel": Entry("structmargin.tasks.multilabel", "MultiLabelSVM"),
    "sequence": Entry("structmargin.tasks.sequence", "SequenceSVM"),
    "alignment": Entry("structmargin.tasks.alignment", "AlignmentSVM"),
    "homology": Entry("structmargin.tasks.homology", "HomologySVM"),
    "search": Entry("structmargin.tasks.search", "SearchSVM"),
    "grammar": Entry("structmargin.tasks.grammar", "GrammarSVM"),
    "graph": Entry("structmargin.tasks.graph", "GraphSVM"),
    "structural": Entry("structmargin.tasks.custom", "StructuralSVM"),
}


def task(name: str) -> Task[Any]:
    return import_module(TASKS[name].package).TASK
