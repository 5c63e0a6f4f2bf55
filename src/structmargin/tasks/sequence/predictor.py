"""The prediction methods of `SequenceSVM`, which `load_predictor` gives without the rest."""

from typing import TYPE_CHECKING, Any

import numpy as np

from structmargin.base.explanation import Explanation
from structmargin.base.predictor import Predictor
from structmargin.io.tokenizers import Tokenizer
from structmargin.naming import public

from .confidence import Span, Token
from .formats.documents import Document

if TYPE_CHECKING:
    from .model import SequenceModel  # noqa: F401 (the base class names it in a string)


@public
class SequencePredictor(Predictor["SequenceModel"]):
    """Gives a label to each token of a sequence. `SequenceSVM` describes the inputs and `allowed`."""

    def predict(self, X: object, allowed: object = None) -> list[list[Any]]:
        """The best tagging of each sequence."""
        return self._model.predict(X, allowed)

    def tokenize(self, text: str) -> Document:
        """Cut raw text as the training data was cut. The document's `words` are one input for `predict`."""
        return self._model.tokenize(text)

    def predict_kbest(self, X: object, k: int, allowed: object = None) -> list[list[tuple[list[Any], float]]]:
        """For each sequence, its k best taggings (or all, if there are fewer) as (labels, score), best first."""
        return self._model.predict_kbest(X, k, allowed)

    def max_marginals(self, X: object, allowed: object = None) -> list[np.ndarray]:
        """For each sequence, a (tokens, labels) array: the best score with that label there; −inf if it is barred."""
        return self._model.max_marginals(X, allowed)

    def predict_tokens(self, X: object, allowed: object = None) -> list[list[Token]]:
        """The best taggings, with each token as (label, margin, probability). The last is None before `calibrate`."""
        return self._model.predict_tokens(X, allowed)

    def predict_spans(self, X: object, allowed: object = None) -> list[list[Span]]:
        """The spans of the best taggings, each as (label, start, end, margin, probability) over tokens start:end.

        They are the chunks or, with plain labels, the runs of equal labels other than "O".
        """
        return self._model.predict_spans(X, allowed)

    def explain(self, x: object, position: int, top: int | None = 10) -> Explanation:
        """Why a token of one sequence got its label: (label, rival, margin, features), with the `top` features."""
        return self._model.explain(x, position, top)

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted."""
        return self._model.labels.classes

    @property
    def tokenizer_(self) -> Tokenizer:
        """The tokenizer in force. It has a `name`."""
        return self._model.tokenizer
