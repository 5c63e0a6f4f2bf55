"""The core of `SequenceSVM`: a label for each token of a sequence."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np

from structmargin.base.estimator import RowSVM, estimator
from structmargin.base.examples import weighted_examples
from structmargin.base.metrics import token_report
from structmargin.engine.objective import Objective
from structmargin.engine.solvers.certificate import relative_gap
from structmargin.errors import InputError
from structmargin.io.tokenizers import Tokenizer

from .confidence import Span, Token
from .explain import Explanation
from .formats.documents import Document
from .weights import has_kernel


@estimator
class SequenceCore(RowSVM):
    """A first-order chain: Ψ sums xₜ ⊗ e(yₜ), and counts the label pairs, the first label and the last.

    One x is a matrix with a row per token, a list of tokens (words, lists, or dicts of features), or a pair of tokens
    and their vectors. One y is a list of labels. A kernel applies to the tokens' rows; transitions stay linear.
    The parameters of `BaseSVM` and `RowSVM` apply too.

    Parameters
    ----------
    C : float, default 0.1
        As in `BaseSVM`. The default suits text features, and pixels between 0 and 1.
    loss : "hamming", "zero_one", mapping or matrix, default "hamming"
        The number of wrong tokens; 1 for any wrong tagging; or a cost for each token, as {(true, predicted): cost}
        where other mistakes cost 1, or as a matrix in the order of `classes_`.
    features : None, "text", TextFeatures, Template or callable, default None
        How tokens become rows. With None, a dict holds named features, a list holds attributes and a string is a word.
    min_count : int, default 1
        Drop named features that occur less often.
    n_hash : int or None, default None
        Hash named features into this many buckets.
    constraints : "auto", "bio", "iob1", "bioes" or "none", default "auto"
        The chunk scheme whose illegal transitions are barred, in training and in prediction.
    forbidden : list of (previous, next) labels, default ()
        Further transitions to bar. None stands for the start or the end of the sequence.
    tokenizer : "auto", "words", "whitespace", "treebank" or "pattern:REGEX", default "auto"
        How `tokenize` and the command line cut raw text. "auto" takes the one that reproduces the training tokens.

    Notes
    -----
    The methods that predict take `allowed`, with an entry for each sequence: None, a dict from positions to a label or
    a collection of labels, or a list with such a value or None for each token.
    """

    C: float = 0.1
    loss: Any = "hamming"
    features: Any = None
    min_count: int = 1
    n_hash: int | None = None
    constraints: str | None = "auto"
    forbidden: Any = ()
    tokenizer: str = "auto"

    _task_name = "sequence"

    def predict(self, X: Any, allowed: Any = None) -> list[list[Any]]:
        """The best tagging of each sequence."""
        return self._task.predict(X, allowed)

    def tokenize(self, text: str) -> Document:
        """Cut raw text as the training data was cut. The document's `words` are one input for `predict`."""
        return Document(text, tokenizer=self.tokenizer_)

    def predict_kbest(self, X: Any, k: int, allowed: Any = None) -> list[list[tuple[list[Any], float]]]:
        """For each sequence, its k best taggings (or all, if there are fewer) as (labels, score), best first."""
        return self._task.predict_kbest(X, k, allowed)

    def max_marginals(self, X: Any, allowed: Any = None) -> list[np.ndarray]:
        """For each sequence, a (tokens, labels) array: the best score with that label there; −inf if it is barred."""
        return self._task.max_marginals(X, allowed)

    def predict_tokens(self, X: Any, allowed: Any = None) -> list[list[Token]]:
        """The best taggings, with each token as (label, margin, probability). The last is None before `calibrate`."""
        return self._task.predict_tokens(X, allowed)

    def predict_spans(self, X: Any, allowed: Any = None) -> list[list[Span]]:
        """The chunks of the best taggings, each as (label, start, end, margin, probability) over tokens start:end."""
        return self._task.predict_spans(X, allowed)

    def calibrate(self, X: Any, y: Any) -> Self:
        """Learn from held-out sequences how often a token or span with a given margin is right. `fit` forgets it."""
        self._task.calibrate(X, y)
        return self

    def explain(self, x: Any, position: int, top: int | None = 10) -> Explanation:
        """Why a token of one sequence got its label: (label, rival, margin, features), with the `top` features."""
        return self._task.explain(x, position, top)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of tokens labelled right. A sequence's weight goes to each of its tokens."""
        if sample_weight is None:
            return token_report(y, self.predict(X)).recall
        X, y, weights, _ = weighted_examples(X, y, sample_weight)
        reports = [token_report([truth], [guess]) for truth, guess in zip(y, self.predict(X), strict=True)]
        right, total = weights @ np.array([(report.n_correct, report.n_true) for report in reports])
        return float(right / total) if total else 0.0

    def prune(
        self,
        max_weights: int | None = None,
        threshold: float = 0.0,
        *,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Shrink the model: of the named or sparse features' weights, keep the largest `max_weights` above `threshold`.

        Features that have no weight left are dropped. Given the training data, this recomputes the certificate.
        Without it, `primal_`, `gap_` and `slacks_` become NaN, unless only zeros were dropped.
        """
        model, task = self._model, self._task
        results, before = model.results, task.weights.count()
        recompute = (X is not None or y is not None) and not math.isnan(results["primal"])
        if recompute and not math.isclose(self._certify(X, y, sample_weight)[0], results["primal"], rel_tol=1e-6):
            raise InputError("X, y and sample_weight must be those of training: they give another primal value")
        task.prune(max_weights, threshold)
        if task.weights.count() < before:
            cleared = math.nan, np.full(len(results["slacks"]), np.nan)
            primal, slacks = self._certify(X, y, sample_weight) if recompute else cleared
            gap = relative_gap(primal, results["dual"]) if recompute else math.nan
            converged = bool(gap <= task.params["tol"])
            changes = {"primal": primal, "gap": gap, "slacks": slacks, "converged": converged}
            self._adopt(replace(model, results=results | changes))
        return self

    def _certify(self, X: Any, y: Any, sample_weight: Any) -> tuple[float, np.ndarray]:
        """The primal value of the weights held, and the slacks."""
        task = self._task
        objective = Objective(*(task.params[name] for name in ("C", "rescaling", "penalty")))
        X, y, weights, kept = weighted_examples(X, y, sample_weight)
        slacks = np.zeros(len(kept))
        slacks[kept] = task.slacks(X, y, objective)
        return task.weights.squared_norm() / 2 + objective.primal_penalty(slacks[kept], weights), slacks

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted."""
        return self._task.labels.classes

    @property
    def constraints_(self) -> str:
        """The chunk scheme in force: "bio", "iob1", "bioes" or "none"."""
        return self._task.scheme

    @property
    def tokenizer_(self) -> Tokenizer:
        """The tokenizer in force. It has a `name`."""
        return self._task.tokenizer

    @property
    def transitions_(self) -> np.ndarray:
        """The weight of each [previous, next] pair of labels. A barred pair's is 0 and is never used."""
        return self._task.transitions

    @property
    def first_(self) -> np.ndarray:
        """The weight of each label at the start of a sequence."""
        return self._task.first

    @property
    def last_(self) -> np.ndarray:
        """The weight of each label at the end of a sequence."""
        return self._task.last

    @property
    def coef_(self) -> np.ndarray:
        """The weights as (labels, features), in the order of `feature_names_`. Linear kernel only."""
        matrices = [scorer.matrix for scorer in self._scorers("coef_", kernel=False)]
        return (matrices[0] if len(matrices) == 1 else np.vstack(matrices)).T

    @property
    def intercept_(self) -> np.ndarray:
        """Each label's constant score at every token. Linear kernel only."""
        intercept = self._scorers("intercept_", kernel=False)[0].intercept
        return np.zeros(len(self.classes_)) if intercept is None else intercept

    @property
    def feature_names_(self) -> list[str]:
        """The names of the tokens' features: the named or sparse ones, and then the dense ones."""
        return self._task.encoder.feature_names(np.arange(self._task.n_features))

    @property
    def edge_coef_(self) -> np.ndarray:
        """The weights of feature-dependent transitions as (previous, next, features), in the order of `edge_names_`."""
        edges, k = self._task.weights.edges, len(self.classes_)
        return np.zeros((k, k, 0)) if edges is None else edges.matrix.T.reshape(k, k, -1)

    @property
    def edge_names_(self) -> list[str]:
        """The names of the features that a template's `B` lines give to transitions."""
        return self._task.encoder.edge_names(np.arange(self._task.encoder.n_edge))

    @property
    def support_(self) -> np.ndarray:
        """With a kernel, the (sequence, token) in the training data of each row that the model keeps."""
        self._scorers("support_", kernel=True)
        sequences, tokens = self._task.support.T
        return np.column_stack([self._original(sequences), tokens])

    @property
    def dual_coef_(self) -> np.ndarray:
        """With a kernel, the coefficients as (labels, support rows)."""
        return self._scorers("dual_coef_", kernel=True)[0].coefficients.T

    def _scorers(self, name: str, kernel: bool) -> list[Any]:
        if has_kernel(self._task.params) != kernel:
            raise AttributeError(f"{name} exists only with {'a kernel other than' if kernel else 'kernel'} 'linear'")
        return self._task.weights.unary
