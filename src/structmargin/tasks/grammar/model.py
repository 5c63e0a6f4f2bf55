"""The parsing model: a grammar, its span features, their weights, and perhaps a tagger."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from numbers import Integral
from operator import add
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from structmargin import limits
from structmargin.base.examples import weighted_examples
from structmargin.base.model import Model
from structmargin.base.parameters import Parameters, Params, parameters
from structmargin.engine.scoring.scorers import LinearScorer, Weights
from structmargin.errors import ExampleError, InputError
from structmargin.io.tokenizers import PATTERN, Tokenizer, Tokens, choose_tokenizer, count_tokens
from structmargin.parameters import require_choice, require_flag, require_whole
from structmargin.ragged import bounds_of, offsets_of
from structmargin.storage import checks
from structmargin.storage.migrations import State

from .binarising import Derivations, derive
from .constraints import read_allowed
from .features.spans import Counts, SpanFeatures
from .grammar import Grammar, RuleCounts
from .inputs import Sentences, as_sentences, given_trees, training_trees
from .metrics import bracket_f1, bracket_scores
from .parser import Allowed, Parser, Ranking
from .predictor import GrammarPredictor
from .problem import GrammarProblem, block_widths
from .search import most_violated as tree_search
from .search.cky import END, START
from .trees import WRAPPERS, Tree

if TYPE_CHECKING:
    from structmargin.base.trainer import Trainer
    from structmargin.tasks.sequence.model import SequenceModel

    from .carrying import GrammarCarrier

_CHOICES = {"loss": tree_search.LOSSES, "input": ("tags", "words"), "features": ("auto", "spans", "rules")}
_TOPS = (None, *WRAPPERS)
_LARGEST_WEIGHT = 1e100  # no sum of such weights overflows


@dataclass
class _Survey:
    rules: RuleCounts
    wrappers: Counter[str | None]
    features: list[Counts] | None
    words: Counter[str]


@dataclass
class _Shard:
    trees: list[Tree]
    derivations: Derivations
    featured: bool


@parameters
class GrammarParameters(Parameters):
    """The defaults. `GrammarSVM` describes each parameter."""

    C: float = 0.01
    loss: str = "brackets"
    input: str = "tags"
    features: str = "auto"
    parents: int = 0
    siblings: int | str = "auto"
    function_tags: bool = False
    tokenizer: str = "auto"


class GrammarModel(Model[_Survey]):
    name = "grammar"
    parameter_class = GrammarParameters
    predictor_class = GrammarPredictor

    grammar: Grammar
    features: SpanFeatures | None
    wrapper: str | None  # what most training trees have at the top, and so all predictions
    weights: Weights
    tagger: "SequenceModel | None" = None  # where the input is words and the trees have several tags
    tokenizer: Tokenizer  # for raw text

    def __init__(self, params: Params) -> None:
        super().__init__(params)
        for name, choices in _CHOICES.items():
            require_choice(name, params[name], choices)
        if not _is_count(params["parents"]):
            raise InputError(f"parents must be a whole number, 0 or more, not {params['parents']!r}")
        if not (_is_count(params["siblings"]) or str(params["siblings"]) in ("auto", "all")):
            raise InputError(f"siblings must be 'auto', 'all' or a whole number, not {params['siblings']!r}")
        require_flag("function_tags", params["function_tags"])
        if params.get("tokenizer", "auto") != "auto":
            Tokenizer(params["tokenizer"])

    def learn(self, trainer: "Trainer") -> None:
        """Where the input is words, train a tagger on the same trees before the parser."""
        trainer.prepare(self)
        if self.params["input"] == "words" and len(self.grammar.tags) > 1:
            from structmargin.tasks.sequence.model import SequenceModel

            seed = self.params["random_state"] if isinstance(self.params["random_state"], int) else 0
            tagger = SequenceModel.with_defaults(
                C=0.1, tol=0.1, constraints="none", min_count=2, n_jobs=self.params["n_jobs"], random_state=seed
            )
            tagger = trainer.fit_other(tagger, lambda X, y: self.tagging_examples(self.true_trees(X, y)))
            self.tagger = tagger
        self.finish(trainer.train())

    def true_trees(self, X: object, y: Any) -> list[Tree]:
        """The checked and cleaned trees of training examples."""
        return training_trees(as_sentences(X, self.params["input"]), y, self.params["function_tags"])

    def _read(self, X: object, y: Any, features: str | None = None) -> _Shard:
        sentences, wanted = as_sentences(X, self.params["input"]), features or self.params["features"]
        trees = training_trees(sentences, y, self.params["function_tags"])
        if not trees:
            raise InputError("there are no trees to train on")
        featured = wanted == "spans" or (wanted == "auto" and any(sentences.words))
        if featured:
            _require_words(sentences)
        siblings = {"auto": 0 if featured else None, "all": None}.get(self.params["siblings"], self.params["siblings"])
        return _Shard(trees, Derivations.of(derive(tree, self.params["parents"], siblings) for tree in trees), featured)

    def survey(self, X: object, y: object) -> _Survey:
        return _survey(self._read(X, y), self.params["n_jobs"])

    def adopt(self, surveys: list[_Survey]) -> None:
        counts = [survey.features for survey in surveys if survey.features is not None]
        if 0 < len(counts) < len(surveys):
            raise InputError("some shards have words, and others only tags")
        self.grammar = Grammar(reduce(add, (survey.rules for survey in surveys)))
        limits.LABELS.check(len(self.grammar.tables.counted) + len(self.grammar.tags), "the trees")
        self.features = SpanFeatures.merge(counts) if counts else None
        self.wrapper = max(_TOPS, key=lambda top: sum(survey.wrappers[top] for survey in surveys))
        words = sum((survey.words for survey in surveys), Counter[str]())
        self.tokenizer = choose_tokenizer(words, self.params["tokenizer"])

    def problem(self, X: object, y: object) -> GrammarProblem:
        return self._encode(self._read(X, y))

    def prepare(self, X: object, y: object) -> GrammarProblem:
        shard = self._read(X, y)
        self.adopt([_survey(shard, self.params["n_jobs"])])
        return self._encode(shard)

    def _encode(self, shard: _Shard) -> GrammarProblem:
        truth = self.grammar.encode(shard.derivations)
        sentences = [(tree.words, tree.tags) for tree in shard.trees]
        rows = self.features.rows(sentences, self.params["n_jobs"]) if self.features else []
        tags = [tree.tags for tree in shard.trees]
        lengths, symbols = np.diff(offsets_of(tags)), self.grammar.tag_symbols(tags)
        return GrammarProblem(self.grammar, lengths, symbols, truth, rows, self.params["loss"])

    def finish(self, weights: Weights) -> None:
        self.weights = weights

    def predict(self, X: object, allowed: object = None, max_length: int | None = None) -> list[Tree]:
        sentences = self._completed(X)
        return self._parser(max_length).best(sentences, self._constraints(allowed, sentences))

    def predict_kbest(self, X: object, k: int, allowed: object = None, max_length: int | None = None) -> list[Ranking]:
        require_whole("k", k)
        sentences = self._completed(X)
        return self._parser(max_length).k_best(sentences, int(k), self._constraints(allowed, sentences))

    def score_trees(self, X: object, y: object) -> np.ndarray:
        sentences = self._completed(X)
        return self._parser().scores(sentences, given_trees(sentences, y, self.params["function_tags"]))

    def fallbacks(self, X: object) -> list[Tree]:
        """The flat trees that stand in for parses."""
        return list(map(self._parser().fallback, *self._completed(X)))

    def _parser(self, max_length: int | None = None) -> Parser:
        return Parser(self.grammar, self.features, self.weights, self.wrapper, self.params["n_jobs"], max_length)

    def _constraints(self, allowed: object, sentences: Sentences) -> Allowed:
        if allowed is None:
            return None
        constraints = read_allowed(allowed, np.diff(offsets_of(sentences.tags)), self.grammar.phrase_labels)
        return constraints if any(constraints) else None

    def score(self, X: object, y: Sequence[object], sample_weight: ArrayLike | None = None) -> float:
        if sample_weight is None:
            return bracket_f1(y, self.predict(X))
        X, y, weights, _ = weighted_examples(X, y, sample_weight)
        each = [bracket_scores([true], [tree]) for true, tree in zip(y, self.predict(X), strict=True)]
        matched, total = weights @ [(scores.n_matched, scores.n_true + scores.n_predicted) for scores in each]
        return float(2 * matched / total) if total else 0.0

    def tokenize(self, text: str) -> Tokens:
        """Accents are composed, as treebanks have them, except in what a user's own pattern matches."""
        if self.tokenizer.name == "words":  # it would cut up the spellings of brackets; the offsets stay true
            text = text.replace("-LRB-", "(    ").replace("-RRB-", ")    ")
        if self.tokenizer.name.startswith(PATTERN) or unicodedata.is_normalized("NFC", text):
            return self.tokenizer(text)
        words, offsets = self.tokenizer(text)
        return Tokens([unicodedata.normalize("NFC", word) for word in words], offsets)

    def _completed(self, X: object) -> Sentences:
        """Check sentences, give tags to plain words, and let plain tags stand for their words."""
        sentences = as_sentences(X, self.params["input"])
        if self.features:
            _require_words(sentences)
        words, tags = sentences
        if None in tags:
            tagged = iter(self.tag([own for own, given in zip(words, tags, strict=True) if given is None]))
            tags = [tuple(next(tagged)) if given is None else given for given in tags]
        if not any(words):
            return Sentences(tags, tags)
        return Sentences([own or given for own, given in zip(words, tags, strict=True)], tags)

    def tag(self, sentences: Sequence[Sequence[str]]) -> list[list[str]]:
        """The carried tagger's tags for lists of words."""
        if self.tagger is not None:
            return self.tagger.predict([_for_tagger(words) for words in sentences])
        if len(self.grammar.tags) > 1:
            raise InputError("the model carries no tagger, so give it (word, tag) pairs")
        return [[*self.grammar.tags] * len(words) for words in sentences]

    @staticmethod
    def tagging_examples(trees: list[Tree]) -> tuple[list[list[str]], list[list[str]]]:
        return [_for_tagger(tree.words) for tree in trees], [list(tree.tags) for tree in trees]

    def loss(self, true: Tree, predicted: Tree) -> float:
        """The model's own loss. A fallback tree has no brackets."""
        wanted, given = (
            true.cleaned(self.params["function_tags"]).phrases,
            predicted.phrases if predicted.parsed else (),
        )
        if self.params["loss"] == "zero_one":
            return float(wanted != given or not predicted.parsed)
        counts = np.array([(Counter(wanted) & Counter(given)).total(), len(given), len(wanted)])
        return float(tree_search.bracket_loss(self.params["loss"], *counts))

    def rule_weights(self) -> dict[str, float]:
        return dict(zip(self.grammar.rule_names(), self.weights.plain.tolist(), strict=True))

    def carrier(self, old: "GrammarModel") -> "GrammarCarrier":
        from .carrying import GrammarCarrier  # prediction needs no solver

        return GrammarCarrier(old, self)

    def to_state(self) -> State:
        tagger = self.tagger and {"params": self.tagger.params | {"n_jobs": None}, "state": self.tagger.to_state()}
        return {
            "grammar": self.grammar.to_state(),
            "features": self.features and self.features.to_state(),
            "wrapper": self.wrapper,
            "rules": self.weights.plain,
            "blocks": [scorer.to_state() for scorer in self.weights.blocks],
            "tagger": tagger,
            "tokenizer": self.tokenizer.to_state(),
        }

    def restore(self, state: State) -> None:
        self.grammar, self.wrapper = Grammar.from_state(state["grammar"]), state["wrapper"]
        self.features = None if state["features"] is None else SpanFeatures.from_state(state["features"])
        self.tokenizer = Tokenizer.from_state(state["tokenizer"])
        sizes = self.features.sizes if self.features else []
        checks.require(self.wrapper in _TOPS and len(state["blocks"]) == len(sizes), "the parser is malformed")
        blocks = list(map(LinearScorer.from_state, state["blocks"], sizes, block_widths(self.grammar)))
        self.weights = Weights(blocks, checks.floats(state["rules"], (self.grammar.n_rules,), "the rules' weights"))
        for values in (self.weights.plain, *(block["values"] for block in state["blocks"])):
            checks.require(np.abs(values).max(initial=0) < _LARGEST_WEIGHT, "a weight is too large")
        checks.require(all(block.intercept is None for block in blocks), "the parser has an intercept")
        if state["tagger"] is not None:
            from structmargin.tasks.sequence.model import SequenceModel

            self.tagger = SequenceModel(state["tagger"]["params"])
            self.tagger.restore(state["tagger"]["state"])
            checks.require(all(isinstance(tag, str) for tag in self.tagger.labels.classes), "a tag is not text")

    @property
    def n_features(self) -> int:
        return self.grammar.n_rules + (sum(self.features.sizes) if self.features else 0)


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0


def _require_words(sentences: Sentences) -> None:
    if None in sentences.words:
        cause = "span features need words: give (word, tag) pairs, or train with input='words' or features='rules'"
        raise ExampleError(sentences.words.index(None), cause)


def _for_tagger(words: Sequence[str]) -> list[str]:
    return [{"-LRB-": "(", "-RRB-": ")"}.get(word, word) for word in words]


def _survey(shard: _Shard, n_jobs: int | None) -> _Survey:
    features = None
    if shard.featured:
        lengths = np.array([len(tree.words) for tree in shard.trees], np.int64)
        span_start = bounds_of(lengths * (lengths + 1) // 2)
        start, end = shard.derivations.nodes[:, [START, END]].T.astype(np.int64)
        true_spans = np.zeros(span_start[-1], bool)
        true_spans[np.repeat(span_start[:-1], 2 * lengths - 1) + end * (end - 1) // 2 + start] = True
        features = SpanFeatures.survey([(tree.words, tree.tags) for tree in shard.trees], true_spans, n_jobs)
    words = count_tokens(chain.from_iterable(tree.words for tree in shard.trees))
    return _Survey(RuleCounts.of(shard.derivations), Counter(tree.wrapper for tree in shard.trees), features, words)
