"""What `GrammarSVM` takes and gives: one tree for each sentence, or a clear error."""

import copy

import nltk
import numpy as np
import pytest

from structmargin import GrammarSVM, InputError, InputWarning, ModelFileError, Tree, load
from structmargin.storage import container

NAP = "(S (N cats) (V nap))"
TREES = [
    "(ROOT (S (NP-SBJ (D the) (N cat)) (VP (V eats) (NP (N fish)))))",
    "(ROOT (S (NP-SBJ-1 (N dogs)) (VP (V nap) (NP (-NONE- *)))))",
    "(ROOT (S (NP-SBJ (N dogs)) (VP (V chase) (NP (D the) (N cat)))))",
]
PAIRS = [Tree.from_string(tree).tagged() for tree in TREES]
CLEANED = [Tree.from_string(tree).cleaned() for tree in TREES]


@pytest.fixture(scope="module")
def model():
    return GrammarSVM(C=1).fit(PAIRS, TREES)


def test_a_sentence_with_no_parse_is_flagged_and_counts_against_recall():
    good, bad = [("cats", "N"), ("nap", "V")], [("nap", "V")] * 3
    model = GrammarSVM().fit([good], [NAP])
    trees = model.predict([good, bad, good])
    assert list(map(str, trees)) == [NAP, "(UNPARSED (V nap) (V nap) (V nap))", NAP]
    assert [tree.parsed for tree in trees] == [True, False, True]
    assert model.score([good, bad, good], [NAP, "(S (V nap) (V nap) (V nap))", NAP]) == 0.8


@pytest.mark.parametrize(("limit", "value"), [("PARSE_LENGTH", "3"), ("SEARCH_BYTES", "1")])
def test_a_sentence_above_a_limit_gets_a_fallback(model, limit, value, monkeypatch):
    monkeypatch.setenv(f"STRUCTMARGIN_MAX_{limit}", value)
    long, short = model.predict(PAIRS[:2])
    assert (long.parsed, long.tagged(), short.parsed) == (False, PAIRS[0], limit == "PARSE_LENGTH")
    with pytest.raises(InputError, match=f"STRUCTMARGIN_MAX_{limit}"):
        GrammarSVM().fit(PAIRS, TREES)


def test_empty_input(model):
    assert model.predict([]) == []
    (tree,) = model.predict([[]])
    assert (tree.words, Tree.from_string(str(tree)).words) == ((), ())


def test_unknown_words_and_tags_are_parsed_and_come_back_as_given(model):
    sentence = [("a", "D"), ("f(x)", "N"), ("two words", "NEW(TAG)"), (":-)", "N")]
    (tree,) = model.predict([sentence])
    assert tree.phrases == CLEANED[0].phrases
    assert tree.tagged() == sentence
    assert Tree.from_string(str(tree)).words == tree.words


def test_with_all_scores_tied_a_tree_of_the_grammar_comes_out_every_time():
    model = GrammarSVM().fit([["x"] * 3] * 2, ["(A (x p) (A (x p) (x p)))", "(A (A (x p) (x p)) (x p))"])
    model._model.weights.plain[:] = 0
    first, second = model.predict([["x"] * 6] * 2)
    assert first == second
    assert len(first.phrases) == 5


def test_every_form_of_tree_and_sentence_trains_the_same_model(model):
    forms = [
        (PAIRS, list(map(nltk.Tree.fromstring, TREES))),
        ([nltk.Tree.fromstring(tree).pos() for tree in TREES], CLEANED),
        ((np.array(pairs) for pairs in PAIRS), np.array(TREES)),
    ]
    for X, y in forms:
        assert GrammarSVM(C=1).fit(X, y).rule_weights_ == model.rule_weights_
    assert model.predict(PAIRS) == CLEANED


def test_tags_alone_give_the_papers_model():
    tags = [tree.tags for tree in CLEANED]
    model = GrammarSVM(C=1).fit(tags, TREES)
    assert set(model.rule_weights_) == {"S -> NP VP", "NP -> D N", "NP -> N", "VP -> V NP", "VP -> V", "<root> -> S"}
    assert model.rule_weights_ == GrammarSVM(C=1, features="rules").fit(PAIRS, TREES).rule_weights_
    assert str(model.predict([["N", "V"]])[0]) == "(ROOT (S (NP (N N)) (VP (V V))))"
    assert model.score(tags, TREES) == 1


def test_a_phrase_under_a_chain_has_its_own_rules_where_siblings_are_kept():
    X, y = [["N", "N"]] * 2, ["(TITLE (NP (N a) (N b)))", "(NP (N a) (N b))"]
    for siblings in (1, "all"):
        rules = GrammarSVM(siblings=siblings).fit(X, y).rule_weights_
        assert {"TITLE -> NP^TITLE", "NP^TITLE -> N N", "NP -> N N"} < set(rules)
    assert "TITLE -> NP" in GrammarSVM(siblings=0).fit(X, y).rule_weights_


def test_context_and_function_tags_show_in_the_rules_but_only_the_tags_in_the_trees():
    tree = "(S (NP-SBJ-1 (D a) (A big) (A old) (N cat)) (V naps))"
    X = [Tree.from_string(tree).tagged()]
    model = GrammarSVM(parents=1, siblings=1, function_tags=True).fit(X, [tree])
    assert "NP-SBJ^S -> D @NP-SBJ^S[A]" in model.rule_weights_
    assert str(model.predict(X)[0]) == tree.replace("-1", "")


def test_plain_words_are_tagged_by_the_carried_tagger():
    words = [list(tree.words) for tree in CLEANED]
    model = GrammarSVM(C=1, input="words").fit(words, TREES)
    assert model.predict(words) == CLEANED
    assert model.predict([[("the", "N"), ("cat", "V")]])[0].tags == ("N", "V")
    assert GrammarSVM(input="words").fit([["a", "b"]], ["(S (X a) (X b))"]).predict([["c", "d"]])[0].parsed


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("the cat", "X must be a list of sentences"),
        ([PAIRS[0], "the cat"], "sample 1: a sentence must be a list of tokens, not str"),
        ([[("the", "D"), "cat"]], "sample 0, token 1: strings and .* pairs are mixed"),
        ([[("the", "D"), ("cat", None)]], "sample 0, token 1: a token must be"),
        ([[("the", "D"), ("", "N")]], "sample 0, token 1: a token must be"),
        ([[("the", "D", "B-NP")]], "sample 0, token 0: a token must be"),
        ([[float("nan")]], "sample 0, token 0: a token must be"),
        ([["D", "N"]], "sample 0: span features need words"),
    ],
)
def test_a_bad_sentence_is_named(model, X, message):
    with pytest.raises(InputError, match=message):
        model.predict(X)


def test_words_taken_for_tags_draw_a_warning():
    words = [list(tree.words) for tree in CLEANED]
    with pytest.warns(InputWarning, match="input='words'"):
        GrammarSVM().fit(words, TREES)


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        (NAP[:-1], "line 1: .* lacks 1 closing"),
        (NAP + NAP, "expected one bracketed tree, but found 2"),
        ("(S (N cats))", "the sentence has 2 tokens, but its tree has 1 words"),
        ("(S (-NONE- *))", "the tree has no words"),
        ("(UNPARSED (N cats) (V nap))", "the tree is a parser's fallback"),
        (None, "a tree must be a bracketed string"),
    ],
)
def test_a_bad_tree_is_named(tree, message):
    with pytest.raises(InputError, match=f"sample 2: {message}"):
        GrammarSVM().fit([[("cats", "N"), ("nap", "V")]] * 3, [NAP, NAP, tree], [1, 0, 1])


@pytest.mark.parametrize(
    "params",
    [
        {"loss": "hamming"},
        {"input": "text"},
        {"features": None},
        {"parents": -1},
        {"siblings": 1.5},
        {"siblings": [1]},
        {"function_tags": "no"},
    ],
)
def test_a_bad_parameter_is_named(params):
    with pytest.raises(InputError, match=f"^{next(iter(params))} must be"):
        GrammarSVM(**params).fit(PAIRS, TREES)


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state["grammar"]["binaries"].__setitem__((0, 1), 10**6),
        lambda state: state["grammar"]["binaries"].__setitem__((0, 1), 0),  # a tag as a parent
        lambda state: state["grammar"]["chains"].append([1, -1]),
        lambda state: state["grammar"]["symbols"][0].__setitem__(1, 7),
        lambda state: state.update(rules=state["rules"][1:]),
        lambda state: state["rules"].fill(1e308),
        lambda state: state["blocks"].pop(),
        lambda state: state["features"].reverse(),
        lambda state: state.update(wrapper="S"),
    ],
)
def test_a_model_with_wrong_shapes_or_indices_is_refused(model, damage, tmp_path):
    model.save(path := tmp_path / "parser.ssvm")
    with container.reading(path, "model") as state:
        state = copy.deepcopy(state)
    damage(state["fitted"])
    container.write(path, "model", state)
    with pytest.raises(ModelFileError, match=r"parser\.ssvm"):
        load(path)
