"""The first pass in integers gives the derivations of the parser in doubles, and declines any that it cannot prove."""

import numpy as np
import pytest

from structmargin.tasks.grammar.problem import block_widths, make_batch
from structmargin.tasks.grammar.search import fixed_point
from structmargin.tasks.grammar.search.most_violated import Trees, best_trees
from tests.tasks.grammar import brute
from tests.tasks.grammar.test_search import few_parts  # noqa: F401

LENGTHS = np.array([1, 2, 2, 3, 3, 4, 5, 6, 8, 15, 16, 17, 31, 32, 33, 49])


def grammar_of(n_trees, labels, **params):
    random = np.random.default_rng(n_trees)
    trees = [brute.random_tree(random, random.integers(1, 9), labels, "xyz") for _ in range(n_trees)]
    return brute.prepared(trees, **params)


def batch_of(grammar, lengths, draw, random):
    shapes = zip(((lengths * (lengths + 1) // 2).sum(), *[(lengths + 1).sum()] * 2), block_widths(grammar), strict=True)
    tags = random.integers(grammar.tables.n_tags, size=lengths.sum()).astype(np.int32)
    return make_batch(lengths, tags, draw(grammar.n_rules), list(map(draw, shapes)), None)


def proven_and_parsed(tables, batch):
    """Check the first pass, alone and with its fallback. It starts from a chart that is full of extreme values."""
    plan, trees, expected = fixed_point.Plan.of(tables), Trees.room_for(batch), best_trees(tables, batch)
    chart = fixed_point.Chart.room_for(tables, plan, batch)
    for array in chart:
        array[...] = 10**9
    fixed_point.parse(tables, plan, batch, chart, *trees)
    n_nodes = 2 * np.diff(batch.word_start) - 1
    for own in (trees, best_trees(tables, batch, plan)):
        rows = own.found.repeat(n_nodes)
        assert not (own.found & ~expected.found).any() and np.array_equal(own.nodes[rows], expected.nodes[rows])
    assert np.array_equal(own.found, expected.found)
    return trees.found, expected.found


@pytest.mark.usefixtures("few_parts")
@pytest.mark.parametrize(
    ("n_trees", "labels", "params"), [(6, "AB", {}), (80, "ABCD", {}), (60, "ABC", {"siblings": 1, "parents": 1})]
)
def test_it_proves_most_parses_and_changes_none(n_trees, labels, params):
    grammar, random = grammar_of(n_trees, labels, **params)[0].grammar, np.random.default_rng(0)
    for mean, scale in [(0, 1), (0, 1e-30), (0, 1e90), (-3, 1), (3, 1)]:
        batch = batch_of(grammar, LENGTHS, lambda size: scale * random.normal(mean, 1, size), random)  # noqa: B023
        proven, parsed = proven_and_parsed(grammar.tables, batch)
        assert proven.sum() >= 0.7 * parsed[1:].sum() > 0


@pytest.mark.parametrize("noise", [0, 1e-12, 1e-7, 1e-6, 1e-5])
@pytest.mark.parametrize("steps", [(0, 0), (-1, 1), (7, 7), (-7, -7), (-9, 9)])
def test_ties_and_choices_within_the_rounding_error_are_left_to_doubles(noise, steps):
    """Equal scores also reach the bound that keeps the integers from overflowing."""
    grammar, random = grammar_of(30, "AB")[0].grammar, np.random.default_rng(1)

    def draw(size):
        return random.integers(*steps, size, endpoint=True) / 10 + random.normal(0, noise, size)

    proven_and_parsed(grammar.tables, batch_of(grammar, np.tile(LENGTHS[:11], 6), draw, random))


def test_unknown_tags_and_long_sentences_are_left_to_doubles():
    grammar, random = grammar_of(30, "AB")[0].grammar, np.random.default_rng(2)
    batch = batch_of(
        grammar, np.array([5, fixed_point.MOST_WORDS + 1, 5]), lambda size: random.normal(size=size), random
    )
    batch.tags[2] = -1
    proven, parsed = proven_and_parsed(grammar.tables, batch)
    assert proven.tolist() == [False, False, True] and parsed.all()


def test_a_model_with_a_large_grammar_uses_it(monkeypatch):
    (task, problem), random = grammar_of(200, "ABCD"), np.random.default_rng(3)
    task.finish(problem.space.unpack(random.normal(size=problem.space.size)))
    X = [brute.random_tree(random, n, tags="xyz").tagged() for n in (4, 9, 20)]
    with monkeypatch.context() as patch:
        patch.delattr("structmargin.tasks.grammar.search.derivations.parse")
        trees = task.predict(X)
    task.grammar.plan = None
    assert trees == task.predict(X) and grammar_of(6, "AB")[0].grammar.plan is None
