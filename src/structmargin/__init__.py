"""Structural SVMs (Tsochantaridis, Hofmann, Joachims and Altun, 2004) with a certified gap."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import old_pickles

__version__ = "0.1.0"
old_pickles.install()

# Names load on first use, because importing scikit-learn and Numba takes seconds.
_EXPORTS = {
    "Aligner": "structures.alignment.aligner",
    "Alignment": "structures.alignment.alignment",
    "AlignmentSVM": "estimators.public",
    "HomologySVM": "estimators.public",
    "Profile": "structures.alignment.alphabet",
    "SubstitutionMatrix": "structures.alignment.matrix",
    "read_alignments": "formats.pairs",
    "read_matrix": "formats.matrices",
    "write_matrix": "formats.matrices",
    "Document": "formats.documents",
    "GrammarSVM": "estimators.public",
    "InputError": "errors",
    "InputWarning": "errors",
    "LimitError": "errors",
    "ModelFileError": "errors",
    "MulticlassSVM": "estimators.public",
    "SequenceSVM": "estimators.public",
    "StructuralSVM": "estimators.public",
    "Structure": "tasks.user_structure",
    "Tagging": "report.tagging",
    "TaxonomySVM": "estimators.public",
    "Template": "formats.templates",
    "TextFeatures": "features.text",
    "TableFeatures": "tables.features",
    "Tree": "structures.trees",
    "check_structure": "tasks.structure_check",
    "load": "estimators.loading",
    "read_spans": "formats.spans",
    "read_treebank": "formats.treebank",
}
__all__ = list(_EXPORTS)

if TYPE_CHECKING:
    from .errors import InputError as InputError
    from .errors import InputWarning as InputWarning
    from .errors import LimitError as LimitError
    from .errors import ModelFileError as ModelFileError
    from .estimators.loading import load as load
    from .estimators.public import AlignmentSVM as AlignmentSVM
    from .estimators.public import GrammarSVM as GrammarSVM
    from .estimators.public import HomologySVM as HomologySVM
    from .estimators.public import MulticlassSVM as MulticlassSVM
    from .estimators.public import SequenceSVM as SequenceSVM
    from .estimators.public import StructuralSVM as StructuralSVM
    from .estimators.public import TaxonomySVM as TaxonomySVM
    from .features.text import TextFeatures as TextFeatures
    from .formats.documents import Document as Document
    from .formats.matrices import read_matrix as read_matrix
    from .formats.matrices import write_matrix as write_matrix
    from .formats.pairs import read_alignments as read_alignments
    from .formats.spans import read_spans as read_spans
    from .formats.templates import Template as Template
    from .formats.treebank import read_treebank as read_treebank
    from .report.tagging import Tagging as Tagging
    from .structures.alignment.aligner import Aligner as Aligner
    from .structures.alignment.alignment import Alignment as Alignment
    from .structures.alignment.alphabet import Profile as Profile
    from .structures.alignment.matrix import SubstitutionMatrix as SubstitutionMatrix
    from .structures.trees import Tree as Tree
    from .tables.features import TableFeatures as TableFeatures
    from .tasks.structure_check import check_structure as check_structure
    from .tasks.user_structure import Structure as Structure


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_EXPORTS[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted([*_EXPORTS, "__version__"])
