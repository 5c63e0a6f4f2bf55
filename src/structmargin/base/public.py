"""The estimators that users get: each task's core, joined with scikit-learn's base classes.

Only this module imports scikit-learn up front. That takes a second and 100 MB, so the command line trains the cores.
"""

from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from structmargin.naming import public
from structmargin.tasks.alignment.base_estimator import AligningSVM
from structmargin.tasks.alignment.estimator import AlignmentCore
from structmargin.tasks.custom.estimator import StructuralCore
from structmargin.tasks.grammar.estimator import GrammarCore
from structmargin.tasks.homology.estimator import HomologyCore
from structmargin.tasks.multiclass.estimator import MulticlassCore
from structmargin.tasks.sequence.estimator import SequenceCore
from structmargin.tasks.taxonomy.estimator import TaxonomyCore

from .classifier import RowClassifier
from .estimator import BaseSVM, estimator


class _Estimator(BaseSVM, BaseEstimator):
    _not_converged, _not_fitted = ConvergenceWarning, NotFittedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.string = isinstance(self, AligningSVM)
        tags.input_tags.two_d_array = tags.input_tags.sparse = isinstance(self, RowClassifier)
        tags.input_tags.pairwise = isinstance(self, RowClassifier) and self._is_precomputed
        return tags


@public
@estimator
class MulticlassSVM(ClassifierMixin, MulticlassCore, _Estimator):
    __doc__ = MulticlassCore.__doc__


@public
@estimator
class TaxonomySVM(TaxonomyCore, ClassifierMixin, _Estimator):  # it has a score of its own
    __doc__ = TaxonomyCore.__doc__


@public
@estimator
class SequenceSVM(SequenceCore, _Estimator):
    __doc__ = SequenceCore.__doc__


@public
@estimator
class AlignmentSVM(AlignmentCore, _Estimator):
    __doc__ = AlignmentCore.__doc__


@public
@estimator
class HomologySVM(HomologyCore, _Estimator):
    __doc__ = HomologyCore.__doc__


@public
@estimator
class GrammarSVM(GrammarCore, _Estimator):
    __doc__ = GrammarCore.__doc__


@public
@estimator
class StructuralSVM(StructuralCore, _Estimator):
    __doc__ = StructuralCore.__doc__
