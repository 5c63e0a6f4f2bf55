"""Trees whose score is the sum over their labelled spans."""

import numpy as np
from torch import Tensor

from structmargin import limits
from structmargin.errors import ExampleError, InputError, LimitError
from structmargin.parameters import require_choice, require_flag
from structmargin.tasks.grammar.problem import make_batch
from structmargin.tasks.grammar.search.cky import CHAIN, END, START, Batch, chart_bytes
from structmargin.tasks.grammar.search.most_violated import (
    LOSSES,
    Oracle,
    best_trees,
    needs_one_parse,
    worst_case_steps,
)

from .loss import StructuredLoss, blaming
from .span_grammar import N_RULES, chain_labels, derivation, span_grammar
from .tensors import IGNORED, Scores, Terms, Values, eager, integers_of, lengths_of, require_scores, searchable


class SpanTreeLoss(StructuredLoss):
    """The structured hinge loss of trees. A tree is any set of labelled spans that do not cross, one label to a span.

    `scores[b, i, j, label]` scores a phrase over `words[i:j]`. A span that is no phrase scores 0.

    Parameters
    ----------
    loss : "brackets", "f1" or "zero_one"
        Spurious plus missed labelled spans, 1 − F₁, or 1 for any other tree.
    inclusive : bool
        Whether j is instead the phrase's last word.
    binary : bool
        Allow only binary trees, in which each of the 2n − 1 spans has a label.
    exact : bool
        False saves much time with "f1", slack rescaling or a quadratic penalty, and may then give less than the slack.
    """

    def __init__(
        self,
        *,
        loss: str = "brackets",
        inclusive: bool = False,
        binary: bool = False,
        rescaling: str = "margin",
        penalty: str = "linear",
        reduction: str = "mean",
        exact: bool = True,
    ) -> None:
        require_choice("loss", loss, LOSSES)
        require_flag("inclusive", inclusive)
        require_flag("binary", binary)
        super().__init__(loss, rescaling, penalty, reduction, exact)
        self.inclusive, self.binary = bool(inclusive), bool(binary)

    @eager
    def forward(self, scores: Tensor, labels: Values, lengths: Values | None = None) -> Tensor:
        """The slack of (batch, start, end, labels) scores.

        `labels` is (batch, start, end), with each phrase's label, and a negative number for every other span.
        `lengths` has each sentence's number of words.
        """
        charts = _Charts(self, scores, lengths)
        given = integers_of("labels", labels, charts.shape[:3])
        truths, rivals, losses = [], [], np.zeros(len(given))
        for example, n in enumerate(charts.lengths.tolist()):
            with blaming(example):
                truth = charts.derivation(example, given[example])
                rival, losses[example] = self._most_violated(charts, example, truth) if n else (truth, 0.0)
            truths.append(charts.places(example, truth))
            rivals.append(charts.places(example, rival))
        return self._slacks(charts.scores, Terms.difference_of_lists(rivals, truths), losses)

    @eager
    def decode(self, scores: Tensor, lengths: Values | None = None) -> Tensor:
        """The best trees as (batch, start, end), with each phrase's label, and -100 for every other span."""
        charts = _Charts(self, scores, lengths)
        best = np.full(charts.shape[:3], IGNORED)
        for example in np.flatnonzero(charts.lengths).tolist():
            with blaming(example):
                trees = best_trees(charts.tables, charts.batch(example, None))
                if not trees.found[0]:
                    raise InputError("every tree has a score of -inf")
            spans, labels = np.divmod(charts.places(example, trees.nodes), charts.n_labels)
            best.reshape(-1)[spans] = labels
        return charts.scores.integers(best)

    def _most_violated(self, charts: "_Charts", example: int, truth: np.ndarray) -> tuple[np.ndarray, float]:
        """A derivation and its loss, which are the truth and 0 if none is violated."""
        if self._exact and not needs_one_parse(self._loss_name, self._objective):
            length = charts.lengths[example : example + 1]
            steps = int(100 * worst_case_steps(charts.tables, length, self._loss_name)[0])  # as for `GrammarSVM`
            try:
                limits.PARSE_STEPS.check(steps, f"{length[0]} words")
            except LimitError as error:
                raise LimitError(f"{error} Or give exact=False.") from None
        oracle = Oracle(charts.tables, charts.batch(example, truth), self._loss_name, self._objective)
        if oracle.true_score[0] == -np.inf:
            raise InputError("a true phrase has a score of -inf")
        found = [(trees.nodes, float(loss[0])) for trees, loss in oracle.search(self._exact) if trees.found[0]]
        if len(found) < 2:
            return found[0] if found else (truth, 0.0)

        def violation(candidate: tuple[np.ndarray, float]) -> float:
            score = charts.scores.values[charts.places(example, candidate[0])].sum(dtype=np.float64)
            return self._objective.violation(candidate[1], float(oracle.true_score[0] - score))

        return max(found, key=violation)


class _Charts:
    """A batch's scores, and each sentence as the parser takes it."""

    def __init__(self, loss: SpanTreeLoss, scores: Tensor, lengths: Values | None) -> None:
        self.shape = require_scores("scores", scores, "batch", "start", "end", "labels")
        n, n_starts, n_ends, self.n_labels = self.shape
        self.shift, self.binary = int(loss.inclusive), loss.binary  # A span's end is its column plus the shift.
        if not self.n_labels or not n_ends or n_ends - n_starts not in (0, 1 - self.shift):
            wanted = "n, n" if loss.inclusive else "n or n + 1, n + 1"
            raise InputError(f"scores for n words must have the shape (batch, {wanted}, labels), not {self.shape}")
        try:
            self.lengths = lengths_of("lengths", lengths, n, 0, n_ends - 1 + self.shift)
        except ExampleError as error:
            raise ExampleError(error.example, error.cause + self._advice) from None
        self.scores, self.tables = Scores(scores=scores), span_grammar(self.n_labels, loss.binary)

    @property
    def _advice(self) -> str:
        return "" if self.shift else ". If a span's end is its last word, give inclusive=True"

    def derivation(self, example: int, chart: np.ndarray) -> np.ndarray:
        """The derivation of the true phrases, once they are checked."""
        n = int(self.lengths[example])
        starts, columns = np.nonzero(chart >= 0)
        spans = list(
            zip(starts.tolist(), (columns + self.shift).tolist(), chart[starts, columns].tolist(), strict=True)
        )
        for i, j, label in spans:
            place = f"labels[{example}, {i}, {j - self.shift}] is {label}"
            if not i < j <= n:
                cause = f"{place}, but that is no span of {n} word(s), so it must be negative"
                raise InputError(cause + (self._advice if i == j else ""))
            if label >= self.n_labels:
                raise InputError(f"{place}, which is not among the labels 0 to {self.n_labels - 1}")
        nodes = derivation(spans, n, self.n_labels) if n else []
        if self.binary and len(spans) < len(nodes):
            raise InputError(f"a binary tree over {n} word(s) has {len(nodes)} labelled spans, not {len(spans)}")
        return np.array(nodes, np.int32).reshape(-1, 5)

    def batch(self, example: int, truth: np.ndarray | None) -> Batch:
        """One sentence that is not empty."""
        n = int(self.lengths[example])
        limits.PARSE_LENGTH.check(n, "the sentence")
        limits.SEARCH_BYTES.check(chart_bytes(self.tables, n), f"parsing a sentence of {n} words")
        lasts, starts = np.tril_indices(n)  # in the order of `span_number`
        own = self.scores.array("scores")[example, starts, lasts + 1 - self.shift]
        spans = searchable(own, lambda at, cause: InputError(f"{cause} for words {starts[at]} to {lasts[at]}"))
        scores = spans, np.zeros((n + 1, 3 * self.n_labels)), np.zeros((n + 1, 1))
        return make_batch(np.array([n]), np.zeros(n, np.int32), np.zeros(N_RULES), scores, truth)

    def places(self, example: int, nodes: np.ndarray) -> np.ndarray:
        """Of the scores that a derivation adds up."""
        labels = chain_labels(nodes[:, CHAIN], self.n_labels)
        nodes = nodes[labels >= 0]
        return np.ravel_multi_index(
            (example, nodes[:, START], nodes[:, END] - self.shift, labels[labels >= 0]), self.shape
        )
