"""The estimator that gives a parse tree to a sentence."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from structmargin.base.estimator import BaseSVM
from structmargin.base.parameters import parameters
from structmargin.naming import public

from .model import GrammarModel, GrammarParameters
from .predictor import GrammarPredictor


@public
@parameters
class GrammarSVM(GrammarParameters, GrammarPredictor, BaseSVM[GrammarModel]):
    """A weighted grammar, read off the training trees: Ψ counts each rule, and may add features of the spans.

    One x is a list of (word, tag) pairs, or of strings (see `input`). One y is a bracketed string, a `Tree` or an
    `nltk.Tree`; its empty elements and indices are dropped. The solver's parameters are shared by all estimators.

    Parameters
    ----------
    C : float, default 0.01
        The price of the sum of slacks. The default suits span features and the bracket loss.
    loss : "brackets", "f1" or "zero_one", default "brackets"
        Spurious plus missed labelled brackets; 1 − F₁; or 1 for any other tree. The exact search for "f1", and for
        "brackets" with slack rescaling or a quadratic penalty, is for short sentences.
    input : "tags" or "words", default "tags"
        What a token that is a string is. With "words", the model carries a tagger trained on the same trees.
    features : "auto", "spans" or "rules", default "auto"
        Span features beside the rules, or rules alone as in the paper. "auto" is "spans" where words are given.
    parents : int, default 0
        How many ancestors' labels a phrase's symbol remembers.
    siblings : int, "all" or "auto", default "auto"
        How many of a phrase's remaining children a symbol added by binarising remembers. "all" keeps the treebank's own
        rules. Above 0, a phrase under a unary chain has rules of its own. "auto" is 0 with span features, else "all".
    function_tags : bool, default False
        Keep labels such as NP-SBJ whole. Otherwise they are cut at the first - or =.
    tokenizer : "auto", "words", "whitespace", "treebank" or "pattern:REGEX", default "auto"
        How `tokenize` and the command line cut raw text. "auto" takes the one that reproduces the treebank's words.
    """

    _model_class = GrammarModel

    def score(self, X: object, y: Sequence[object], sample_weight: ArrayLike | None = None) -> float:
        """Labelled bracket F1, as `metrics.bracket_scores` gives it. Each bracket has its sentence's weight."""
        return self._model.score(X, y, sample_weight)

    @property
    def rule_weights_(self) -> dict[str, float]:
        """The weight of each binary rule, unary chain and root, by name, such as "NP -> DT @NP"."""
        return self._model.rule_weights()
