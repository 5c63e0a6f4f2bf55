"""Structural SVMs (Tsochantaridis, Hofmann, Joachims and Altun, 2004) with a certified gap."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import naming, old_pickles, registry

__version__ = "0.1.0"
old_pickles.install()

# Names load on first use, because importing scikit-learn and Numba takes seconds.
_EXPORTS = {
    "Aligner": "tasks.alignment.aligner",
    "Alignment": "tasks.alignment.alignment",
    "Profile": "tasks.alignment.alphabet",
    "SubstitutionMatrix": "tasks.alignment.matrix",
    "read_alignments": "tasks.alignment.formats.pairs",
    "read_families": "tasks.homology.records",
    "read_matrix": "tasks.alignment.formats.matrices",
    "write_matrix": "tasks.alignment.formats.matrices",
    "Document": "tasks.sequence.formats.documents",
    "Graph": "tasks.graph.graph",
    "InputError": "errors",
    "InputWarning": "errors",
    "LimitError": "errors",
    "ModelFileError": "errors",
    "Bounded": "tasks.custom.structure",
    "Structure": "tasks.custom.structure",
    "Tagging": "tasks.sequence.tagging",
    "Template": "tasks.sequence.formats.templates",
    "TextFeatures": "tasks.sequence.features.text",
    "TableFeatures": "tables.features",
    "Tree": "tasks.grammar.trees",
    "check_structure": "tasks.custom.check",
    "load": "base.loading",
    "load_predictor": "base.loading",
    "read_spans": "tasks.sequence.formats.spans",
    "read_treebank": "tasks.grammar.formats",
}
__all__ = [*(entry.estimator for entry in registry.TASKS.values()), *_EXPORTS]
# Users get these as results and never import them, but their pickles name them as members of this module.
_RESULTS = {
    "AlignmentPredictor": "tasks.alignment.predictor",
    "Entity": "tasks.sequence.formats.documents",
    "ExampleError": "errors",
    "Explanation": "base.explanation",
    "GrammarPredictor": "tasks.grammar.predictor",
    "Hit": "tasks.homology.hits",
    "GraphPredictor": "tasks.graph.predictor",
    "Labelling": "tasks.graph.decoding",
    "HomologyPredictor": "tasks.homology.predictor",
    "MulticlassPredictor": "tasks.multiclass.predictor",
    "MultiLabelPredictor": "tasks.multilabel.predictor",
    "Predictor": "base.predictor",
    "Schema": "tables.schema",
    "SearchPredictor": "tasks.search.predictor",
    "SequencePredictor": "tasks.sequence.predictor",
    "Span": "tasks.sequence.confidence",
    "TaxonomyPredictor": "tasks.taxonomy.predictor",
    "Token": "tasks.sequence.confidence",
    "TokenWarning": "errors",
    "Tokenizer": "io.tokenizers",
}

if TYPE_CHECKING:
    from .base.loading import load as load
    from .base.loading import load_predictor as load_predictor
    from .errors import InputError as InputError
    from .errors import InputWarning as InputWarning
    from .errors import LimitError as LimitError
    from .errors import ModelFileError as ModelFileError
    from .tables.features import TableFeatures as TableFeatures
    from .tasks.alignment.aligner import Aligner as Aligner
    from .tasks.alignment.alignment import Alignment as Alignment
    from .tasks.alignment.alphabet import Profile as Profile
    from .tasks.alignment.estimator import AlignmentSVM as AlignmentSVM
    from .tasks.alignment.formats.matrices import read_matrix as read_matrix
    from .tasks.alignment.formats.matrices import write_matrix as write_matrix
    from .tasks.alignment.formats.pairs import read_alignments as read_alignments
    from .tasks.alignment.matrix import SubstitutionMatrix as SubstitutionMatrix
    from .tasks.custom.check import check_structure as check_structure
    from .tasks.custom.estimator import StructuralSVM as StructuralSVM
    from .tasks.custom.structure import Bounded as Bounded
    from .tasks.custom.structure import Structure as Structure
    from .tasks.grammar.estimator import GrammarSVM as GrammarSVM
    from .tasks.grammar.formats import read_treebank as read_treebank
    from .tasks.grammar.trees import Tree as Tree
    from .tasks.graph.estimator import GraphSVM as GraphSVM
    from .tasks.graph.graph import Graph as Graph
    from .tasks.homology.estimator import HomologySVM as HomologySVM
    from .tasks.homology.records import read_families as read_families
    from .tasks.multiclass.estimator import MulticlassSVM as MulticlassSVM
    from .tasks.multilabel.estimator import MultiLabelSVM as MultiLabelSVM
    from .tasks.search.estimator import SearchSVM as SearchSVM
    from .tasks.sequence.estimator import SequenceSVM as SequenceSVM
    from .tasks.sequence.features.text import TextFeatures as TextFeatures
    from .tasks.sequence.formats.documents import Document as Document
    from .tasks.sequence.formats.spans import read_spans as read_spans
    from .tasks.sequence.formats.templates import Template as Template
    from .tasks.sequence.tagging import Tagging as Tagging
    from .tasks.taxonomy.estimator import TaxonomySVM as TaxonomySVM


def __getattr__(name: str) -> Any:
    for task, entry in registry.TASKS.items():
        if entry.estimator == name:
            return registry.task(task).estimator()
    if (module := _EXPORTS.get(name) or _RESULTS.get(name)) is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return naming.public(getattr(import_module(f".{module}", __name__), name))


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
