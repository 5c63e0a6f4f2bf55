"""The k best trees, the scores of given trees, and pinned and barred brackets."""

import numpy as np
import pytest

from structmargin import GrammarSVM, InputError, Tree, load_predictor
from tests.tasks.grammar import brute
from tests.tasks.grammar.test_search import SETTINGS, few_parts, treebank, weights_to_try  # noqa: F401

TREES = [
    "(S (NP (N cooks)) (VP (V cut) (NP (N bread)) (PP (P with) (NP (N knives)))))",
    "(S (NP (N guests)) (VP (V ate) (NP (NP (N soup)) (PP (P with) (NP (N lentils))))))",
    "(S (NP (N guests)) (VP (V left)))",
]
X = [Tree.from_string(tree).tagged() for tree in TREES]
NO_PARSE = [("with", "P"), ("with", "P")]


@pytest.fixture(scope="module")
def model():
    return GrammarSVM(C=1).fit(X, TREES)


def every_tree(setting, seed):
    """For each of several weights: the model, sentences, and each one's trees with the score of their best derivation.

    The tag "?" is unknown, so that a tree can have several derivations.
    """
    task, problem = brute.prepared(treebank(seed), **SETTINGS[setting])
    random = np.random.default_rng(seed)
    trees = [*treebank(seed)[:6], *(brute.random_tree(random, n, tags="xy?") for n in (1, 1, 2, 3, 3, 4))]
    outputs = [brute.derivations(task.grammar, tree.tags) for tree in trees]
    features = [brute.joint_features(task, *pair) for pair in zip(trees, outputs, strict=True)]
    phrases = [list(map(brute.phrases, some)) for some in outputs]
    for w in weights_to_try(problem.space.size, seed)[2:]:
        task.finish(problem.space.unpack(w))
        scored = [sorted(zip((psi @ w).tolist(), own, strict=True)) for psi, own in zip(features, phrases, strict=True)]
        yield task, [tree.tagged() for tree in trees], [{tree: score for score, tree in own} for own in scored]


def assert_are_best(ranking, scores, k):
    assert [score for _, score in ranking] == pytest.approx(sorted(scores.values(), reverse=True)[:k])
    assert [scores[tree.phrases] for tree, _ in ranking] == pytest.approx([score for _, score in ranking])
    assert len({str(tree) for tree, _ in ranking}) == len(ranking)
    assert all(Tree.from_string(str(tree)) == tree for tree, _ in ranking)


@pytest.mark.usefixtures("few_parts")
@pytest.mark.parametrize("setting", range(len(SETTINGS)))
def test_the_k_best_trees_and_their_scores_equal_brute_force(setting):
    n_cut_short = n_whole = 0
    for task, sentences, expected in every_tree(setting, setting % 3):
        best = task.predict(sentences)
        for k in (1, 2, 60):
            for ranking, scores, first in zip(task.predict_kbest(sentences, k), expected, best, strict=True):
                assert_are_best(ranking, scores, k)
                assert ranking[0][0] == first if scores else not first.parsed
                n_cut_short, n_whole = n_cut_short + (len(scores) > k > 1), n_whole + (1 < len(scores) < k)
        random = np.random.default_rng(setting)
        for x, scores in zip(sentences, expected, strict=True):
            given = [*list(scores)[::7][:20], *(brute.random_tree(random, len(x)).phrases for _ in range(4))]
            found = task.score_trees([x] * len(given), [Tree(*zip(*x, strict=True), own) for own in given])
            assert found.tolist() == pytest.approx([scores.get(own, -np.inf) for own in given])
    assert n_cut_short and n_whole


def random_entry(random, length, labels):
    entry = {}
    for _ in range(random.integers(1, 4)):
        span, label = tuple(sorted(random.choice(length + 1, 2, replace=False))), str(random.choice(labels))
        forms = [(span, True), (span, False), (span, label), (span, set(labels))]
        entry.update([[*forms, ((label, *span), True), ((label, *span), False)][random.integers(6)]])
    return entry


def obeys(phrases, entry):
    def holds(bracket, value):
        labels = {label for label, *span in phrases if tuple(span) == bracket[-2:]}
        if isinstance(value, bool):
            return value == (bracket[0] in labels if len(bracket) == 3 else bool(labels))
        return bool(labels & set(value))

    return all(holds(*item) for item in entry.items())


@pytest.mark.usefixtures("few_parts")
@pytest.mark.parametrize("setting", range(len(SETTINGS)))
def test_constrained_parses_equal_brute_force(setting):
    random, n_changed, n_refused = np.random.default_rng(setting), 0, 0
    for task, sentences, expected in every_tree(setting, (setting + 1) % 3):
        possible = []
        for x, scores in [pair for pair in zip(sentences, expected, strict=True) if pair[1]] * 4:
            entry = random_entry(random, len(x), sorted(task.grammar.phrase_labels))
            if kept := {tree: score for tree, score in scores.items() if obeys(tree, entry)}:
                possible += [(x, entry, kept), (x, None, scores)]
                n_changed += max(kept.values()) < max(scores.values())
            else:
                n_refused += 1
                with pytest.raises(InputError, match=r"^sample 1: "):
                    task.predict([x, x], [None, entry])
        chosen, allowed, kept = zip(*possible, strict=True)
        found = zip(task.predict(chosen, allowed), task.predict_kbest(chosen, 4, allowed), kept, strict=True)
        for tree, ranking, scores in found:
            assert_are_best(ranking, scores, 4)
            assert tree == ranking[0][0]
    assert n_changed > 5 and n_refused > 5


def test_sentences_without_words_or_parses_keep_their_places(model):
    sentences = [[], NO_PARSE, X[2]]
    empty, none, one = model.predict_kbest(sentences, 5, [None, {(0, 1): False}, {}])
    assert empty == [(Tree((), (), ()), 0.0)] and none == [] and [str(tree) for tree, _ in one] == [TREES[2]]
    trees = model.predict(sentences, [{}, {(0, 1): False}, {(0, 1): "NP"}])
    assert trees == model.predict(sentences)
    assert model.score_trees(sentences, trees).tolist() == pytest.approx([0, -np.inf, one[0][1]])
    assert model.predict_kbest([], 2, []) == [] == model.score_trees([], []).tolist()


def test_a_predictor_obeys_constraints(model, tmp_path):
    model.save(tmp_path / "model")
    predictor = load_predictor(tmp_path / "model")
    low, flat = predictor.predict(X[:2], allowed=[{(2, 5): "NP"}, {("NP", 2, 5): False}])
    assert ("NP", 2, 5) in low.phrases and ("NP", 2, 5) not in flat.phrases
    (ranking,) = predictor.predict_kbest(X[:1], 2)
    assert [str(tree) for tree, _ in ranking] == [TREES[0], str(low)]
    with_function_tags = f"(TOP {TREES[0].replace('(NP', '(NP-SBJ', 1)})"
    scores = predictor.score_trees(X[:1] * 2, [with_function_tags, low])
    assert scores.tolist() == pytest.approx([score for _, score in ranking])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({(0, 3): True, ("NP", 2, 5): True}, r"brackets \(0, 3\) and \(2, 5\) cross"),
        ({(2, 5): False, ("NP", 2, 5): True}, "both pinned and barred"),
        ({(2, 5): "NP", ("NP", 2, 5): False}, "both pinned and barred"),
        ({(3, 4): "NP"}, "no tree for the sentence that obeys"),
        ({(2, 6): False}, "end ≤ 5"),
        ({(2, 2): True}, "start < end"),
        ({("N", 0, 1): False}, "'N', which is not a phrase label"),
        ({(0, 1): {"NP", 3}}, "3, which is not a phrase label"),
        ({(0, 1): set()}, "a label or a set of labels"),
        ({("NP", 0, 1): "NP"}, "True or False"),
        ({(0.0, 1): True}, r"must be \(start, end\)"),
        ([(0, 1)], "None or a dict"),
    ],
)
def test_bad_constraints_name_their_sentence(model, entry, message):
    for predict in (model.predict, lambda *given: model.predict_kbest(given[0], 2, given[1])):
        with pytest.raises(InputError, match=f"^sample 1: .*{message}"):
            predict([[], X[0]], [None, entry])


def test_other_refusals(model, monkeypatch):
    for call, message in [
        (lambda: model.predict(X, [None]), "3 sentences, but allowed has 1"),
        (lambda: model.predict(X[:1], {(0, 1): True}), "an entry for each sentence"),
        (lambda: model.predict([NO_PARSE], [{(0, 2): True}]), "sample 0: .* no parse even without"),
        (lambda: model.predict_kbest(X, 0), "k must be"),
        (lambda: model.score_trees(X[:1], TREES[0]), "a list of trees"),
        (lambda: model.score_trees(X[:2], TREES[1:]), "sample 1: .* 5 tokens"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    monkeypatch.setenv("STRUCTMARGIN_MAX_PARSE_LENGTH", "4")
    assert model.predict_kbest(X[:1], 2) == [[]]
    for call in (lambda: model.predict(X[:1], [{(0, 1): True}]), lambda: model.score_trees(X, TREES)):
        with pytest.raises(InputError, match=r"sample 0: .* too long"):
            call()


def test_deep_trees_and_many_unknown_tags(monkeypatch):
    bank = [f"(A ({a} w) (A ({b} w) (A ({a} w) ({b} w))))" for a in "xyz" for b in "xyz"] + ["(A (A (x w)) (y w))"]
    trees = list(map(Tree.from_string, bank))
    model = GrammarSVM(siblings=0).fit([tree.tags for tree in trees], trees)
    (ranking,) = model.predict_kbest([["?"] * 400], 3)  # each tree has up to 3⁴⁰⁰ derivations
    assert len({tree.phrases for tree, _ in ranking}) == 3
    monkeypatch.setenv("STRUCTMARGIN_MAX_SEARCH_BYTES", "1e6")
    with pytest.raises(InputError, match="1,000,000,000 best trees of a sentence of 30 words"):
        model.predict_kbest([["?"] * 30], 10**9)
