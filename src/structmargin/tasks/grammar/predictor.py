"""The prediction methods of `GrammarSVM`, which `load_predictor` gives without the rest."""

from typing import TYPE_CHECKING

import numpy as np

from structmargin.base.predictor import Predictor
from structmargin.io.tokenizers import Tokenizer, Tokens
from structmargin.naming import public

from .trees import Tree

if TYPE_CHECKING:
    from .model import GrammarModel  # noqa: F401 (the base class names it in a string)


@public
class GrammarPredictor(Predictor["GrammarModel"]):
    """Gives a parse tree to each sentence."""

    def predict(self, X: object, allowed: object = None) -> list[Tree]:
        """The best tree for each sentence, or a flat one whose `parsed` is False where there is none.

        `allowed` has an entry for each sentence: None, or a dict from brackets to True (pinned) or False (barred). A
        bracket is (start, end) or (label, start, end). One without a label may also map to a label or a set of labels,
        of which it must have one. Constraints that leave no tree raise an `InputError` that names the sentence.
        """
        return self._model.predict(X, allowed)

    def predict_kbest(self, X: object, k: int, allowed: object = None) -> list[list[tuple[Tree, float]]]:
        """For each sentence, its k best distinct trees (or all, if there are fewer) as (tree, score), best first."""
        return self._model.predict_kbest(X, k, allowed)

    def score_trees(self, X: object, y: object) -> np.ndarray:
        """The model's score of each sentence's tree in y, or −inf for one that the grammar cannot derive."""
        return self._model.score_trees(X, y)

    def tokenize(self, text: str) -> Tokens:
        """Cut a raw sentence as the treebank is cut. The result's `words` are one input for `predict`."""
        return self._model.tokenize(text)

    @property
    def tokenizer_(self) -> Tokenizer:
        """The tokenizer in force. It has a `name`."""
        return self._model.tokenizer
