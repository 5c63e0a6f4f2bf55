"""Parsing as a problem for the solvers: the scores of a batch of sentences, and δΨ of the violated trees."""

from collections.abc import Sequence

import numpy as np

from structmargin import limits
from structmargin.engine.objective import Objective
from structmargin.engine.problem import PLAIN, Candidates, Problem, fingerprint
from structmargin.engine.scoring.rows import SparseRows
from structmargin.engine.scoring.space import Block, Space
from structmargin.errors import InputError, LimitError
from structmargin.native.jit import inline, no_alloc_kernel
from structmargin.ragged import bounds_of, ranges

from .grammar import Grammar
from .search.cky import BINARY, CHAIN, END, PART, SPLIT, START, TOP, WEIGHT, Batch, Tables, chart_bytes, span_number
from .search.most_violated import Oracle, Trees, needs_one_parse, worst_case_steps

# The blocks of weights: span features by label, boundary features by label, and boundary features by frequent rule.
SPANS, ENDS, JOINED = range(3)
_CHEAP_STEPS = 3e6  # after pruning, an exact search of this worst-case size is as fast as the approximate one
_CALL_NANOSECONDS = 5e6  # the work in one call on a thread: enough to repay the call, and little enough to balance
# With span features, the solver is told that a search costs only this share of its time, so that it searches more
# often. Stored constraints are soon satisfied then, and sweeping them does not use threads.
_SPAN_COST_SHARE = 0.03


def block_widths(grammar: Grammar) -> tuple[int, int, int]:
    """The number of parts in each block. A label has three in ENDS: for its start, its split point and its end."""
    return grammar.n_parts, 3 * grammar.n_parts, grammar.n_columns


def make_batch(
    lengths: np.ndarray, tags: np.ndarray, rules: np.ndarray, scores: Sequence[np.ndarray], truth: np.ndarray | None
) -> Batch:
    """Lay out sentences for the parser. `scores` has an array for each block, and is empty without span features."""
    word_start, span_start = bounds_of(lengths), bounds_of(lengths * (lengths + 1) // 2)
    truth = np.zeros((0, 5), np.int32) if truth is None else truth
    spans, ends, joined = scores or (np.zeros((0, 0)),) * 3
    joined[:, :1] = 0.0
    by_role = ends.reshape(len(ends), 3, spans.shape[1])
    return Batch(word_start, span_start, tags, np.append(rules, 0.0), spans, by_role, joined, truth)


def parse_nanoseconds(tables: Tables, lengths: np.ndarray, featured: bool) -> np.ndarray:
    """Estimate the time to parse each sentence, as a fixed cost plus costs for each span and each split point."""
    per_span = 0.5 * len(tables.binary) + len(tables.root) + 1000 * featured
    return 5000 + lengths**2 / 2 * per_span + lengths**3 / 6 * 0.5 * len(tables.hook_start)


class GrammarProblem(Problem):
    """Ψ counts a derivation's rules, and joins span features with its labels and rules.

    `tags` and `truth` hold the concatenated sentences' tags and true derivations. `rows` has the feature rows of the
    three blocks, and is empty for a model without span features.
    """

    def __init__(
        self,
        grammar: Grammar,
        lengths: np.ndarray,
        tags: np.ndarray,
        truth: np.ndarray,
        rows: list[SparseRows],
        loss: str,
    ) -> None:
        self.grammar, self.lengths, self.tags, self.truth, self.loss = grammar, lengths, tags, truth, loss
        self.n_examples = len(lengths)
        self.space = Space(list(map(Block, rows, block_widths(grammar))), grammar.n_rules)
        self.word_start, self.span_start = bounds_of(lengths), bounds_of(lengths * (lengths + 1) // 2)
        longest = int(lengths.max())
        limits.SEARCH_BYTES.check(chart_bytes(grammar.tables, longest), f"parsing a sentence of {longest} words")
        self._cost = float(parse_nanoseconds(grammar.tables, lengths, bool(rows)).mean())
        self._steps = worst_case_steps(grammar.tables, lengths, loss)
        self.grain = int(np.clip(2 ** np.floor(np.log2(_CALL_NANOSECONDS / self._cost)), 1, self.batch_size))

    def check(self, objective: Objective, certify: bool) -> None:
        if not certify or needs_one_parse(self.loss, objective):
            return
        try:  # Ctrl-C cannot interrupt one sentence's search, so that may take only a hundredth of the limit
            steps = int(max(self._steps.sum(), 100 * self._steps.max()))
            limits.PARSE_STEPS.check(steps, f"{self.n_examples:,} sentences of up to {self.lengths.max()} words")
        except LimitError as error:
            raise InputError(
                f"the exact search for loss={self.loss!r} with {objective.rescaling} rescaling and a "
                f"{objective.penalty} penalty is too costly for {error} Or use loss='brackets' with margin rescaling "
                "and a linear penalty, shorter sentences (--max-length), or certify=False."
            ) from None

    def has_shortcut(self, objective: Objective) -> bool:
        return not needs_one_parse(self.loss, objective) and bool(self._steps.mean() > _CHEAP_STEPS)

    def search_cost(self, objective: Objective) -> float:
        share = _SPAN_COST_SHARE if self.space.blocks else 1.0
        return share * self._cost * (1 if needs_one_parse(self.loss, objective) else 3)

    def search(self, examples: np.ndarray, w: np.ndarray, objective: Objective, exact: bool) -> Candidates:
        simple = needs_one_parse(self.loss, objective)
        if simple or len(examples) == 1 or self._steps[examples].sum() < 64 * _CHEAP_STEPS:
            return self._search(examples, w, objective, exact or not self.has_shortcut(objective))
        halves = np.array_split(examples, 2)  # smaller batches keep the parse forests small
        return Candidates.join([self.search(half, w, objective, exact) for half in halves])

    def _search(self, examples: np.ndarray, w: np.ndarray, objective: Objective, exact: bool) -> Candidates:
        first, stop = self.word_start[examples], self.word_start[examples + 1]
        span_row, boundary_row = self.span_start[examples], first + examples
        scores = []
        if self.space.blocks:
            spans = ranges(span_row, self.span_start[examples + 1])
            boundaries = ranges(boundary_row, stop + examples + 1)
            scores = [self.space.scores(w, b, rows) for b, rows in enumerate((spans, boundaries, boundaries))]
        truth = self.truth.take(ranges(2 * first - examples, 2 * stop - examples - 1), axis=0)
        batch = make_batch(stop - first, self.tags[ranges(first, stop)], self.space.plain(w), scores, truth)
        results = Oracle(self.grammar.tables, batch, self.loss, objective).search(exact)
        return self._candidates(examples, batch, results, np.stack([span_row, boundary_row]))

    def _candidates(
        self, examples: np.ndarray, batch: Batch, results: list[tuple[Trees, np.ndarray]], first_rows: np.ndarray
    ) -> Candidates:
        nodes = np.stack([trees.nodes for trees, _ in results])
        sentence, attempt = np.nonzero(np.stack([trees.found for trees, _ in results], axis=1))
        losses = np.stack([loss for _, loss in results])[attempt, sentence]
        chosen = np.stack([sentence, attempt])
        n_labels = np.diff(self.grammar.tables.label_start)
        # A node has fewer than ten cells for its rule and chain, and three for each label in its chain.
        capacity = 10 * nodes[..., 0].size + 3 * int(n_labels[nodes[..., CHAIN]].sum())
        capacity += len(results) * (10 * len(batch.truth) + 3 * int(n_labels[batch.truth[:, CHAIN]].sum()))
        start, cells, signs = np.zeros(len(losses) + 1, np.int64), np.empty((capacity, 3), np.int32), np.empty(capacity)
        _differences(self.grammar.tables, batch, nodes, chosen, first_rows, start, cells, signs)
        return Candidates(examples[sentence], losses, start, cells[: start[-1]].copy(), signs[: start[-1]].copy())

    def fingerprints(self) -> np.ndarray:
        tables, bases = self.grammar.tables, 2 * self.word_start - np.arange(self.n_examples + 1)
        shared = fingerprint(self.loss, self.grammar.symbols, *tables, len(self.space.blocks))
        places = zip(bases.tolist(), bases[1:].tolist(), self.span_start.tolist(), strict=False)
        return np.array([fingerprint(shared, row, a, self.truth[a:b]) for a, b, row in places], np.uint64)


@inline
def _add_cell(cells: np.ndarray, count: int, block: int, row: int, part: int) -> int:
    cells[count, 0], cells[count, 1], cells[count, 2] = block, row, part
    return count + 1


@no_alloc_kernel
def _differences(
    g: Tables,
    batch: Batch,
    nodes: np.ndarray,
    chosen: np.ndarray,
    first_rows: np.ndarray,
    start: np.ndarray,
    cells: np.ndarray,
    signs: np.ndarray,
) -> None:
    """Write the cells of Ψ(truth) − Ψ(tree) for each chosen (sentence, attempt), omitting rules that both share.

    `first_rows` holds each sentence's first span row and first boundary row. Both derivations are in preorder, so one
    pass finds, for each node, the other derivation's node over the same span.
    """
    n_parts, count = batch.spans.shape[1], 0
    for candidate in range(chosen.shape[1]):
        s = chosen[0, candidate]
        base, stop = 2 * batch.word_start[s] - s, 2 * batch.word_start[s + 1] - s - 1
        for side in range(2):
            own = nodes[chosen[1, candidate]] if side else batch.truth
            other = batch.truth if side else nodes[chosen[1, candidate]]
            before, match, row = count, base, first_rows[1, s]
            count = _add_cell(cells, count, PLAIN, 0, g.root[g.chain[own[base, CHAIN], TOP]])
            for node in range(base, stop):
                i, j, rule, u = own[node, START], own[node, END], own[node, BINARY], own[node, CHAIN]
                while other[match, START] < i or (other[match, START] == i and other[match, END] > j):
                    match += 1
                shared = other[match, START] == i and other[match, END] == j
                if rule >= 0 and not (
                    shared and other[match, BINARY] == rule and other[match, SPLIT] == own[node, SPLIT]
                ):
                    count = _add_cell(cells, count, PLAIN, 0, rule)
                    if n_parts:
                        count = _add_cell(
                            cells, count, ENDS, row + own[node, SPLIT], SPLIT * n_parts + g.binary[rule, PART]
                        )
                    for role in range(3):
                        if n_parts and g.binary[rule, role]:
                            count = _add_cell(cells, count, JOINED, row + own[node, role], g.binary[rule, role])
                if shared and other[match, CHAIN] == u:
                    continue
                if g.chain[u, WEIGHT] < g.n_rules:
                    count = _add_cell(cells, count, PLAIN, 0, g.chain[u, WEIGHT])
                for role in range(3):
                    if n_parts and g.chain[u, role]:
                        count = _add_cell(cells, count, JOINED, row + own[node, role], g.chain[u, role])
                for place in range(g.label_start[u], g.label_start[u + 1 if n_parts else u]):
                    part = g.part[g.labels[place]]
                    count = _add_cell(cells, count, SPANS, first_rows[0, s] + span_number(i, j), part)
                    count = _add_cell(cells, count, ENDS, row + i, START * n_parts + part)
                    count = _add_cell(cells, count, ENDS, row + j, END * n_parts + part)
            for cell in range(before, count):
                signs[cell] = 1.0 - 2.0 * side
        start[candidate + 1] = count
