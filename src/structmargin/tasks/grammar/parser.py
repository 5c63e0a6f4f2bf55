"""Parsing tagged sentences with a trained grammar: the best tree, the k best, and the score of a given one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress, pairwise, starmap
from typing import TypeVar

import numpy as np

from structmargin import limits
from structmargin.engine.scoring.scorers import Weights
from structmargin.errors import ExampleError
from structmargin.native.threads import Threads
from structmargin.ragged import offsets_of

from .binarising import FOREST
from .constraints import Constraints, chain_masks
from .features.spans import SpanFeatures
from .grammar import Grammar
from .inputs import Sentences
from .problem import make_batch, parse_nanoseconds
from .search import cky, sparse_cky
from .search.most_violated import Trees, best_trees, tree_scores
from .trees import UNPARSED, Phrase, Tree

T = TypeVar("T")
Ranking = list[tuple[Tree, float]]
Allowed = Sequence[Constraints | None] | None  # for each sentence; None if no sentence has constraints

_CALL_NANOSECONDS = 1e8  # each step of a call first has to fill the processor's caches


@dataclass
class Parser:
    """Takes sentences that have both words and tags. It parses none that has more than `max_length` words."""

    grammar: Grammar
    features: SpanFeatures | None
    weights: Weights
    wrapper: str | None
    n_jobs: int | None
    max_length: int | None = None

    def best(self, sentences: Sentences, allowed: Allowed = None) -> list[Tree]:
        """The best tree for each sentence, or a fallback where there is none or the sentence is too long."""
        lengths = np.diff(offsets_of(sentences.tags))
        fits = self._within_limits(lengths, dense=allowed is not None)
        nodes, found = Trees.joined(self._map(lambda _, batch: self._search(batch), sentences, lengths, fits, allowed))
        if fits.all() and found.all():
            return self.grammar.trees(nodes, *sentences, lengths, self.wrapper)
        made = self.grammar.trees(nodes, *sentences.chosen(fits), lengths[fits], self.wrapper)
        trees = dict(zip(np.flatnonzero(fits)[found].tolist(), compress(made, found), strict=True))
        self._refuse_impossible(sentences, allowed, fits, [s for s in range(len(fits)) if s not in trees])
        return [trees.get(s) or self.fallback(*own) for s, own in enumerate(zip(*sentences, strict=True))]

    def k_best(self, sentences: Sentences, k: int, allowed: Allowed = None) -> list[Ranking]:
        """Each sentence's k best trees with their scores. It has none where `best` gives a fallback."""
        lengths = np.diff(offsets_of(sentences.tags))
        fits = self._within_limits(lengths, dense=allowed is not None or k > 1)
        found = chain.from_iterable(self._map(partial(self._rank, k=k), sentences, lengths, fits, allowed))
        empty = self.fallback((), ()), 0.0
        rankings = [next(found) if fit else [] if n else [empty] for fit, n in zip(fits, lengths, strict=True)]
        self._refuse_impossible(sentences, allowed, fits, [s for s, ranking in enumerate(rankings) if not ranking])
        return rankings

    def scores(self, sentences: Sentences, trees: Sequence[Tree]) -> np.ndarray:
        """The score of each sentence's cleaned tree: that of its best derivation, or −inf where it has none."""
        lengths = np.diff(offsets_of(sentences.tags))
        fits = self._within_limits(lengths, dense=True)
        for s in np.flatnonzero(~fits & (lengths > 0)).tolist():
            raise ExampleError(s, f"with {lengths[s]:,} words, the sentence is too long to parse, and so to score")
        allowed, scores = [Constraints.only(tree.phrases) for tree in trees], np.zeros(len(lengths))

        def score(_: Sentences, batch: cky.Batch) -> np.ndarray:
            return tree_scores(self.grammar.tables, batch, self._search(batch))

        scores[fits] = np.concatenate([[], *self._map(score, sentences, lengths, fits, allowed)])
        return scores

    def fallback(self, words: tuple[str, ...], tags: tuple[str, ...]) -> Tree:
        return Tree(words, tags, ((UNPARSED, 0, len(words)),) if words else (), self.wrapper)

    @property
    def _index(self) -> sparse_cky.Index | None:
        return None if self.features else self.grammar.index

    def _within_limits(self, lengths: np.ndarray, dense: bool) -> np.ndarray:
        """Which sentences can be parsed. With `dense`, they need the chart of `cky` even if the model has an index."""
        longest = limits.PARSE_LENGTH.value
        fits = (lengths > 0) & (lengths <= min(longest, self.max_length or longest))
        chart_bytes = (cky if dense or self._index is None else sparse_cky).chart_bytes
        return fits & (chart_bytes(self.grammar.tables, lengths * fits) <= limits.SEARCH_BYTES.value)

    def _map(
        self,
        search: Callable[[Sentences, cky.Batch], T],
        sentences: Sentences,
        lengths: np.ndarray,
        fits: np.ndarray,
        allowed: Allowed,
    ) -> list[T]:
        """Score the sentences that fit, in groups on threads, and search each group."""
        if not fits.all():
            sentences, lengths = sentences.chosen(fits), lengths[fits]
            allowed = allowed and list(compress(allowed, fits))

        def run(group: slice) -> T:
            own = Sentences(sentences.words[group], sentences.tags[group])
            rows = self.features.rows(list(zip(*own, strict=True))) if self.features else []
            scores = [scorer.scores(block) for scorer, block in zip(self.weights.blocks, rows, strict=True)]
            batch = make_batch(lengths[group], self.grammar.tag_symbols(own.tags), self.weights.plain, scores, None)
            if allowed and any(allowed[group]):
                batch = batch._replace(masks=chain_masks(allowed[group], lengths[group], self.grammar.chain_labels))
            return search(own, batch)

        with Threads(self.n_jobs) as threads:
            return threads.map(run, self._groups(lengths))

    def _groups(self, lengths: np.ndarray) -> list[slice]:
        """Sentences in groups worth a call."""
        if len(lengths) == 1:
            return [slice(0, 1)]
        costs = parse_nanoseconds(self.grammar.tables, lengths, bool(self.features)) / (1 if self._index is None else 8)
        starts = np.flatnonzero(np.diff(np.cumsum(costs) // _CALL_NANOSECONDS, prepend=-1))
        return list(starmap(slice, pairwise([*starts.tolist(), len(lengths)])))

    def _search(self, batch: cky.Batch) -> Trees:
        if len(batch.masks.of_span):
            return best_trees(self.grammar.tables, batch)
        return best_trees(self.grammar.tables, batch, self.grammar.plan if self.features else self.grammar.index)

    def _rank(self, sentences: Sentences, batch: cky.Batch, k: int) -> list[Ranking]:
        """The first tree is always that of `best`, even where rounding would let another that ties with it win."""
        from .search.kbest import k_best

        grammar, best = self.grammar, self._search(batch)
        trees = grammar.trees(best.nodes, *sentences, np.diff(batch.word_start), self.wrapper)
        scores = tree_scores(grammar.tables, batch, best).tolist()
        rankings = [[(tree, score)] if score > -np.inf else [] for tree, score in zip(trees, scores, strict=True)]
        if k > 1:
            for ranking, others in zip(rankings, k_best(grammar.tables, grammar.chain_labels, batch, k), strict=True):
                for score, phrases in others:
                    if len(ranking) < k and phrases != ranking[0][0].phrases:
                        ranking.append((self._with_phrases(ranking[0][0], phrases), min(score, ranking[-1][1])))
        return rankings

    def _with_phrases(self, tree: Tree, phrases: tuple[Phrase, ...]) -> Tree:
        several_tops = len(tree.words) > 1 and not (phrases and phrases[0][1:] == (0, len(tree.words)))
        return Tree(tree.words, tree.tags, phrases, FOREST if several_tops and self.wrapper is None else self.wrapper)

    def _refuse_impossible(self, sentences: Sentences, allowed: Allowed, fits: np.ndarray, failed: list[int]) -> None:
        """A fallback may stand in only where it breaks no constraint, and no constraint is the cause of it."""
        for s in failed:
            if allowed is None or (constraints := allowed[s]) is None:
                continue
            if fits[s] and self.best(Sentences([sentences.words[s]], [sentences.tags[s]]))[0].parsed:
                raise ExampleError(s, "the grammar has no tree for the sentence that obeys its constraints")
            if constraints.pins:
                cause = "has no parse even without constraints" if fits[s] else "is too long to parse"
                raise ExampleError(s, f"the sentence {cause}, so its brackets cannot be pinned")
