"""CKY and the oracles against brute force, and against a plain chart parser on sentences too long for that."""

from functools import cache
from itertools import product

import numpy as np
import pytest

from structmargin import Tree
from structmargin.engine.objective import Objective
from structmargin.engine.problem import PLAIN
from structmargin.tasks.grammar import grammar as grammar_module
from structmargin.tasks.grammar.binarising import derive
from tests.qp import FORMULATIONS
from tests.tasks.grammar import brute

SETTINGS = [
    {"features": "rules"},
    {"features": "rules", "siblings": 0},
    {"features": "rules", "siblings": 1, "parents": 1},
    {"features": "spans"},
    {"features": "spans", "siblings": "all", "parents": 1},
]
CASES = list(product(range(len(SETTINGS)), range(3)))


@cache
def treebank(seed):
    random = np.random.default_rng(seed)
    return [brute.random_tree(random, n) for n in (1, 2, 3, 3, 4, 4, 5 if seed < 2 else 2)] + [
        Tree.from_string("( (x p) (A (y q)) )")
    ]


def weights_to_try(size, seed):
    """Both signs at three scales, whole numbers that tie often, tenths that tie but for rounding, and zeros."""
    random = np.random.default_rng(seed)
    normal = [random.normal(0, s, size) for s in (0.05, 0.3, 2)]
    return [*normal, random.integers(-1, 2, size) / 1, random.integers(-3, 4, size) / 10, np.zeros(size)]


def margins(space, w, found):
    scores = [space.scores(w, b, np.arange(len(block.rows))) for b, block in enumerate(space.blocks)]
    cells = [w[part] if block == PLAIN else scores[block][row, part] for block, row, part in found.cells]
    return np.diff(np.concatenate([[0], np.cumsum(found.coefficients * cells)])[found.start])


@pytest.fixture
def few_parts(monkeypatch):
    """So that even tiny grammars have labels that share a part, and rules that are not joined with words."""
    monkeypatch.setattr(grammar_module, "MAX_PARTS", 3)
    monkeypatch.setattr(grammar_module, "MAX_COLUMNS", 20)


@pytest.mark.parametrize(("setting", "seed"), CASES)
def test_the_parser_finds_the_best_of_all_trees(setting, seed, few_parts):
    task, problem = brute.prepared(treebank(seed), **SETTINGS[setting])
    random = np.random.default_rng(seed)
    trees = [*treebank(seed), *(brute.random_tree(random, n, tags="xyxy?") for n in (1, 2, 3, 4))]
    outputs = [brute.derivations(task.grammar, tree.tags) for tree in trees]
    features = [brute.joint_features(task, *pair) for pair in zip(trees, outputs, strict=True)]
    phrases = [list(map(brute.phrases, some)) for some in outputs]
    for w in weights_to_try(problem.space.size, seed):
        task.finish(problem.space.unpack(w))
        for tree, known, psi in zip(task.predict([t.tagged() for t in trees]), phrases, features, strict=True):
            assert tree.parsed == bool(known)
            if known:
                scores = psi @ w
                assert scores[[own == tree.phrases for own in known]].max() == pytest.approx(scores.max())


@pytest.mark.parametrize(("setting", "seed"), CASES)
def test_each_oracle_finds_the_most_violated_of_all_trees(setting, seed, few_parts, monkeypatch):
    monkeypatch.setattr("structmargin.tasks.grammar.problem._CHEAP_STEPS", 1)  # so that the shortcut is used
    trees = treebank(seed)
    task, problem = brute.prepared(trees, **SETTINGS[setting])
    wrong, examples = [brute.wrong_outputs(task, tree) for tree in trees], np.arange(len(trees))
    assert max(len(others) for others, _ in wrong) > 1
    tried = weights_to_try(problem.space.size, seed)
    towards_truth = sum(differences.mean(axis=0) for others, differences in wrong if others)
    for name in ("brackets", "f1", "zero_one"):
        problem.loss = name
        losses = [np.array([brute.loss(name, t.phrases, p) for p in w[0]]) for t, w in zip(trees, wrong, strict=True)]
        for w, formulation in product([*tried, towards_truth / 5 + tried[0] / 10], FORMULATIONS):
            objective = Objective(1.0, *formulation)
            every = [objective.violation(loss, psi @ w) for loss, (_, psi) in zip(losses, wrong, strict=True)]
            for exact in (True, False):
                found = problem.search(examples, w, objective, exact)
                violations = objective.violation(found.loss, margins(problem.space, w, found))
                for example, violation in zip(found.example, violations, strict=True):
                    assert np.isclose(every[example], violation).any()
                if exact:
                    worst = [violations[found.example == example].max(initial=0) for example in examples]
                    assert worst == pytest.approx([own.max(initial=0) for own in every], abs=1e-9)


def plain_cky(task, tree, w):
    """The best score, from each step's own Ψ."""
    grammar, n = task.grammar, len(tree.tags)
    root = (0, 0, 1, None, (grammar.roots[0],))

    def scores(steps):
        psi = brute.joint_features(task, tree, [(root,), *((root, step) for step in steps)]) @ w
        return dict(zip(steps, psi[1:] - psi[0], strict=True))

    spans = [(i, i + width) for width in range(1, n + 1) for i in range(n - width + 1)]
    nothing = grammar.chains[0]
    assert len(nothing) == 1
    chains = scores([(i, i, j, None, chain) for i, j in spans for chain in grammar.chains])
    rules = scores([(i, k, j, rule, nothing) for i, j in spans for k in range(i + 1, j) for rule in grammar.binaries])
    above = {}
    for i, j in spans:
        below = {grammar.symbols[grammar.tags[tree.tags[i]]]: 0.0} if j == i + 1 else {}
        for k, rule in product(range(i + 1, j), grammar.binaries):
            score = above.get((rule[1], i, k), -np.inf) + above.get((rule[2], k, j), -np.inf)
            below[rule[0]] = max(below.get(rule[0], -np.inf), score + rules[i, k, j, rule, nothing])
        for chain in grammar.chains:
            score = below.get(chain[-1], -np.inf) + chains[i, i, j, None, chain]
            above[chain[0], i, j] = max(above.get((chain[0], i, j), -np.inf), score)
    first = grammar.n_rules - len(grammar.roots)
    return max(above[symbol, 0, n] + w[index] for index, symbol in enumerate(grammar.roots, first))


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize("features", ["rules", "spans"])
def test_sentences_longer_than_a_vector_get_the_best_tree_too(features, scale):
    random = np.random.default_rng(7)
    trees = [brute.random_tree(random, n) for n in (17, 7, 8, 9)]
    siblings = None if features == "rules" else 0
    task, problem = brute.prepared(trees, features=features)
    w = random.normal(size=problem.space.size)
    task.finish(problem.space.unpack(scale * w))
    for tree in task.predict([tree.tagged() for tree in trees]):
        psi = brute.joint_features(task, tree, [derive(tree, 0, siblings)])
        assert (psi @ w)[0] == pytest.approx(plain_cky(task, tree, w))
