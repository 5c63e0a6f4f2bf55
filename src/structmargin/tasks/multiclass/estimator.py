"""The estimator of classes."""

from structmargin.base.estimator import SingleLabelSVM
from structmargin.base.parameters import parameters
from structmargin.naming import public

from .model import MulticlassModel, MulticlassParameters
from .predictor import MulticlassPredictor


@public
@parameters
class MulticlassSVM(MulticlassParameters, MulticlassPredictor, SingleLabelSVM[MulticlassModel]):
    """The Crammer-Singer SVM, with costs: Ψ(x, y) = x ⊗ e(y).

    X is an array, a sparse matrix, a data frame or a list of texts. Labels are strings, integers, booleans or whole
    floats. The solver's and the kernel's parameters are shared by all estimators.

    Parameters
    ----------
    loss : "zero_one", mapping or matrix, default "zero_one"
        Costs are `{(true, predicted): cost}`, where other mistakes cost 1, or a matrix in the order of `classes_`.
    class_weight : None, "balanced" or mapping, default None
        Multiplies the sample weights by class. "balanced" gives every class the same total weight.
    features : TableFeatures, function or None, default None
        How X becomes a matrix. None takes a matrix as it is, and uses `TableFeatures()` for a table or texts.
    whole_labels : bool, default False
        Take a label such as "billing;bug" as one class, where it would be refused as a list of other labels.
    """

    _model_class = MulticlassModel
