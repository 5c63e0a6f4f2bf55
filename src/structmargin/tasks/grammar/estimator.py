"""The core of `GrammarSVM`: a parse tree for a sentence."""

from typing import Any

from structmargin.base.estimator import BaseSVM, estimator
from structmargin.base.examples import weighted_examples
from structmargin.base.trainer import Trainer
from structmargin.io.tokenizers import Tokenizer, Tokens

from .metrics import bracket_f1, bracket_scores
from .trees import Tree


@estimator
class GrammarCore(BaseSVM):
    """A weighted grammar, read off the training trees: Ψ counts each rule, and may add features of the spans.

    One x is a list of (word, tag) pairs, or of strings (see `input`). One y is a bracketed string, a `Tree` or an
    `nltk.Tree`; its empty elements and indices are dropped. The parameters of `BaseSVM` apply too.

    Parameters
    ----------
    C : float, default 0.01
        As in `BaseSVM`. The default suits span features and the bracket loss.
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

    C: float = 0.01
    loss: str = "brackets"
    input: str = "tags"
    features: str = "auto"
    parents: int = 0
    siblings: int | str = "auto"
    function_tags: bool = False
    tokenizer: str = "auto"

    _task_name = "grammar"

    def _train(self, task: Any, trainer: Trainer) -> None:
        trainer.prepare(task)
        if self.input == "words" and len(task.grammar.tags) > 1:
            tagger = trainer.fit_other(self._new_tagger(), lambda X, y: task.tagging_examples(task.true_trees(X, y)))
            task.tagger = tagger._task
        task.finish(trainer.train())

    def _new_tagger(self) -> Any:
        from structmargin.tasks.sequence.estimator import SequenceCore

        seed = self.random_state if isinstance(self.random_state, int) else 0
        return SequenceCore(C=0.1, tol=0.1, constraints="none", min_count=2, n_jobs=self.n_jobs, random_state=seed)

    def predict(self, X: Any) -> list[Tree]:
        """The best tree for each sentence, or a flat one whose `parsed` is False where there is none."""
        return self._task.predict(X)

    def tokenize(self, text: str) -> Tokens:
        """Cut a raw sentence as the treebank is cut. The result's `words` are one input for `predict`."""
        return self._task.tokenize(text)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Labelled bracket F1, as `metrics.bracket_scores` gives it. Each bracket has its sentence's weight."""
        if sample_weight is None:
            return bracket_f1(y, self.predict(X))
        X, y, weights, _ = weighted_examples(X, y, sample_weight)
        each = [bracket_scores([true], [tree]) for true, tree in zip(y, self.predict(X), strict=True)]
        matched, total = weights @ [(scores.n_matched, scores.n_true + scores.n_predicted) for scores in each]
        return float(2 * matched / total) if total else 0.0

    @property
    def tokenizer_(self) -> Tokenizer:
        """The tokenizer in force. It has a `name`."""
        return self._task.tokenizer

    @property
    def rule_weights_(self) -> dict[str, float]:
        """The weight of each binary rule, unary chain and root, by name, such as "NP -> DT @NP"."""
        return self._task.rule_weights()
