"""Parsing `craft` against NLTK's ViterbiParser with the same PCFG, and the span parser."""

import math
from functools import partial
from inspect import signature
from pathlib import Path

import numpy as np

from structmargin import GrammarSVM, load_predictor
from structmargin.metrics import bracket_scores
from structmargin.tasks.grammar.binarising import TAG, Derivations, derive
from structmargin.tasks.grammar.problem import make_batch
from structmargin.tasks.grammar.search import cky
from structmargin.tasks.grammar.search import derivations as cky_derivations
from structmargin.tasks.grammar.search.most_violated import best_trees

from . import machine
from .measure import Outcome, Work, timed
from .rows import Contender, Limit, Race

N_REPEATS = 100  # of our call, which takes milliseconds


def _trees(work: Work, part: str, max_length: int) -> list:
    from benchmarks.datasets.grammar import craft

    trees = work.cached(f"craft-{part}-{max_length}", partial(craft, work.data, part, max_length))
    return trees[:150] if work.quick else trees


def _pcfg(work: Work):
    """The PCFG, and all test sentences that it derives. NLTK refuses the others."""
    from benchmarks.paper.parsing import pcfg, tags

    task = pcfg(_trees(work, "train", 10))
    trees = task.predict([own for own in tags(_trees(work, "test", 10)) if set(own) <= task.grammar.tags.keys()])
    return task, [list(tree.tags) for tree in trees if tree.parsed]


def ours(work: Work) -> Outcome:
    task, sentences = _pcfg(work)
    with timed() as outcome:
        for _ in range(N_REPEATS):
            trees = task.predict(sentences)
    tables, weights = task.grammar.tables, np.append(task.weights.plain, 0.0)
    derivations = Derivations.of(derive(tree, 0, None) for tree in trees)
    rules, chains = task.grammar.encode(derivations)[:, cky.BINARY :].T
    roots = tables.root[tables.chain[chains[derivations.starts[:-1]], cky.TOP]]
    total = weights[np.concatenate([rules, tables.chain[chains, cky.WEIGHT], roots])].sum()
    outcome.amount, outcome.note = (
        N_REPEATS * len(trees),
        f"{len(trees):,} sentences; log probabilities sum to {total:.3f}",
    )
    return outcome


def viterbi(work: Work) -> Outcome:
    from nltk import PCFG, Nonterminal, ProbabilisticProduction, ViterbiParser

    task, sentences = _pcfg(work)
    grammar, top = task.grammar, Nonterminal("top")
    item = {s: s[1] if s[0] == TAG else Nonterminal(str(number)) for number, s in enumerate(grammar.symbols)}
    rules = [
        *((item[parent], [item[left], item[right]]) for parent, left, right in grammar.binaries),
        *((item[chain[0]], [item[chain[-1]]]) for chain in grammar.unaries),
        *((top, [item[symbol]]) for symbol in grammar.roots),
    ]
    weighted = zip(rules, np.exp(task.weights.plain).tolist(), strict=True)
    patient = {"max_time": None} if "max_time" in signature(ViterbiParser).parameters else {}
    parser = ViterbiParser(PCFG(top, [ProbabilisticProduction(*rule, prob=p) for rule, p in weighted]), **patient)
    with timed() as outcome:
        trees = [next(parser.parse(sentence)) for sentence in sentences]
    outcome.amount = len(trees)
    outcome.note = f"log probabilities sum to {sum(math.log(tree.prob()) for tree in trees):.3f}"
    return outcome


def _span_parser(work: Work) -> Path:
    """A model trained on half of `craft`, which has nearly the whole one's grammar and as many features."""
    path = work.scratch / "span-parser.ssvm"
    if not path.exists():
        trees = _trees(work, "train", 40)[::2]
        GrammarSVM(tol=0.2).fit([tree.tagged() for tree in trees], trees).save(path)
    return path


def span_parsing(work: Work, one_a_call: bool = False) -> Outcome:
    model, true = load_predictor(_span_parser(work)), _trees(work, "test", 40)[:: 4 if one_a_call else 1]
    X = [tree.tagged() for tree in true]
    model.predict([*X[:5], X[0][:1]])  # loads the compiled code
    with timed() as outcome:
        trees = [model.predict([x])[0] for x in X] if one_a_call else model.predict(X)
    outcome.amount, outcome.note = len(X), f"{len(X):,} sentences, F1 {100 * bracket_scores(true, trees).f1:.2f}"
    return outcome


def training(work: Work, n_jobs: int) -> Outcome:
    trees = _trees(work, "train", 40)[:: 1 if work.quick else 10]
    X = [tree.tagged() for tree in trees]
    GrammarSVM().fit(X[:5], trees[:5])  # loads the compiled code
    with timed() as outcome:
        model = GrammarSVM(n_jobs=n_jobs).fit(X, trees)
    outcome.note = f"{model.n_iter_} passes, primal {model.primal_:.6g}"
    return outcome


def kernel(work: Work) -> Outcome:
    """Filling and tracing charts under random weights, against what plain CKY needs for the rules with two phrases."""
    trees = _trees(work, "train", 40)
    task = GrammarSVM(features="rules", siblings=0)._new_model()
    problem = task.prepare([tree.tags for tree in trees], trees)
    tables, lengths = task.grammar.tables, problem.lengths[:100]
    weights = np.random.default_rng(0).normal(size=tables.n_rules)
    batch = make_batch(lengths, problem.tags[: lengths.sum()], weights, [], None)
    operations = 2 * int(tables.hook_start[-1] * (lengths**3 - lengths).sum()) // 6
    outcome = machine.repeated(partial(best_trees, tables, batch), operations)
    outcome.note = work.cached("code-cky", partial(machine.vector_instructions, cky_derivations.parse), ours=True)
    return outcome


ROWS = [
    Race(
        "parse-nltk",
        "Parsing `craft` up to 10 words with one PCFG",
        Contender("structmargin", ours, prepare=ours),
        Contender("NLTK's ViterbiParser", viterbi, "nltk"),
        unit="sentences",
    ),
    Race(
        "parse-spans",
        "Parsing `craft` up to 40 words with span features",
        Contender("structmargin", span_parsing, prepare=span_parsing),
        None,
        unit="sentences",
    ),
    Race(
        "parse-spans-call",
        "The same, one sentence a call",
        Contender("structmargin", partial(span_parsing, one_a_call=True), prepare=span_parsing),
        None,
        unit="sentences",
    ),
    Race(
        "threads-parser",
        "Two threads against one, training the span parser on a tenth of `craft`",
        Contender("two threads", partial(training, n_jobs=2), cores=2),
        Contender("one thread", partial(training, n_jobs=1)),
    ),
    Limit(
        "kernel-cky",
        "CKY, up to 40 words",
        Contender("structmargin", kernel, prepare=kernel),
        machine.VECTORS["float64"],
        "op",
        "2 operations for each split and rule with two phrases",
    ),
]
