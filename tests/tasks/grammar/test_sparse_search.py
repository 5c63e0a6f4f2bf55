"""The parser for rules alone gives the general parser's trees, ties included, and the trees are ordinary objects."""

import gc
import pickle
import sys
from itertools import groupby

import numpy as np
import pytest

from structmargin import GrammarSVM, Tree
from structmargin.tasks.grammar.problem import make_batch
from structmargin.tasks.grammar.search import sparse_cky
from structmargin.tasks.grammar.search.most_violated import best_trees
from tests.tasks.grammar import brute
from tests.tasks.grammar.test_search import weights_to_try


@pytest.mark.parametrize(
    ("n_trees", "labels", "params", "n_rules"),
    [
        (3, "AB", {}, 1),
        (60, "ABC", {"siblings": 0}, 64),
        (150, "ABCD", {"siblings": 1}, 512),
        (900, "ABCDEFGH", {"parents": 1}, 4096),  # more than the 64 words that one word can point to
    ],
)
def test_both_parsers_find_the_same_derivations(n_trees, labels, params, n_rules):
    random = np.random.default_rng(n_trees)
    trees = [brute.random_tree(random, random.integers(1, 13), labels, "wxyz") for _ in range(n_trees)]
    task, problem = brute.prepared(trees, features="rules", **params)
    tables = task.grammar.tables
    assert len(tables.binary) > n_rules
    lengths = np.concatenate([problem.lengths[:20], random.integers(1, 10, 20)])
    tags = random.integers(-1, tables.n_tags, lengths.sum()).astype(np.int32)
    known = problem.lengths[:20].sum()
    tags[:known] = problem.tags[:known]
    for w in weights_to_try(tables.n_rules, n_trees):
        batch = make_batch(lengths, tags, np.round(w * 1024) / 1024, [], None)  # so that sums are exact in any order
        expected, (nodes, found) = best_trees(tables, batch), best_trees(tables, batch, sparse_cky.Index.of(tables))
        assert found[: min(n_trees, 20)].all() and np.array_equal(found, expected.found)
        assert np.array_equal(nodes, expected.nodes)


def test_a_grammar_whose_symbols_have_many_rules_gets_the_general_parser():
    random = np.random.default_rng(0)
    trees = [brute.random_tree(random, 8, "ABCD", "wxyz") for _ in range(100)]
    few, many = (brute.prepared(trees, features="rules", siblings=own)[0].grammar for own in ("all", 0))
    assert few.index is not None and many.index is None


def test_a_grammar_of_single_words_has_no_binary_rule():
    model = GrammarSVM().fit([["x"], ["y"]], ["(A (x p))", "(B (y q))"])
    trees = model.predict([["y"], ["x", "y"], [], ["x"]])
    assert [str(tree) for tree in trees] == ["(B (y y))", "(UNPARSED (x x) (y y))", "()", "(A (x x))"]


def test_predicted_trees_are_ordinary_and_leak_nothing():
    trees = ["(TOP (S (NP (N a)) (VP (V b) (NP (N c)))))", "(TOP (S (NP (N a)) (VP (V b))))"]
    X = [("N", "V", "N"), ("N", "V")]
    model = GrammarSVM(C=10).fit(X, trees)
    predicted = model.predict(X * 50)
    made = Tree(X[1], X[1], (("S", 0, 2), ("NP", 0, 1), ("VP", 1, 2)), "TOP")
    assert predicted[1] == made == pickle.loads(pickle.dumps(predicted[99])) and hash(predicted[1]) == hash(made)
    with pytest.raises(AttributeError):
        predicted[0].words = ()
    watched = X[0], predicted[0].phrases[1][0], predicted[0].wrapper, Tree
    del predicted
    gc.collect()
    before, blocks = list(map(sys.getrefcount, watched)), sys.getallocatedblocks()
    for _ in range(20):
        model.predict(X * 500)
    gc.collect()
    assert list(map(sys.getrefcount, watched)) == before and sys.getallocatedblocks() < blocks + 2000


def test_lazy_sentences_are_read_in_turn():
    model = GrammarSVM().fit([["x", "y"], ["y"]], ["(A (x p) (y q))", "(B (y q))"])

    def refilled(sentence):
        for tags in ("xy", "y"):
            sentence[:] = tags
            yield sentence

    for X in ((group for filled, group in groupby(["x", "y", "", "y"], bool) if filled), refilled([])):
        assert [str(tree) for tree in model.predict(X)] == ["(A (x x) (y y))", "(B (y y))"]
