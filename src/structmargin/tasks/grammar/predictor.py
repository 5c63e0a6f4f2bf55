"""The prediction methods of `GrammarSVM`, which `load_predictor` gives without the rest."""

from typing import TYPE_CHECKING

from structmargin.base.predictor import Predictor
from structmargin.io.tokenizers import Tokenizer, Tokens
from structmargin.naming import public

from .trees import Tree

if TYPE_CHECKING:
    from .model import GrammarModel  # noqa: F401 (the base class names it in a string)


@public
class GrammarPredictor(Predictor["GrammarModel"]):
    """Gives a parse tree to each sentence."""

    def predict(self, X: object) -> list[Tree]:
        """The best tree for each sentence, or a flat one whose `parsed` is False where there is none."""
        return self._model.predict(X)

    def tokenize(self, text: str) -> Tokens:
        """Cut a raw sentence as the treebank is cut. The result's `words` are one input for `predict`."""
        return self._model.tokenize(text)

    @property
    def tokenizer_(self) -> Tokenizer:
        """The tokenizer in force. It has a `name`."""
        return self._model.tokenizer
