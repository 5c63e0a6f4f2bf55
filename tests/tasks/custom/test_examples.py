"""The structures in examples/: their searches against brute force, and their programs on generated data."""

import re
from itertools import permutations, product

import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from examples import dependencies, matching, ranking
from structmargin import StructuralSVM, check_structure
from tests import qp

pytestmark = pytest.mark.filterwarnings("error")


def printed(capsys):
    """The percentages that a program printed; the last is its gap."""
    *scores, gap = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out))
    assert gap <= 1
    return scores


def is_tree(heads):
    ancestors = np.r_[0, heads]
    for _ in heads:
        ancestors = ancestors[ancestors]
    return not ancestors.any()


def all_trees(x):
    tables = product(range(len(x) + 1), repeat=len(x))
    return [np.array(heads) for heads in tables if heads.count(0) == 1 and is_tree(heads)]


def test_dependency_trees_against_brute_force(monkeypatch):
    monkeypatch.setattr(dependencies, "SIZE", 512)
    y = [np.array(heads) for heads in ([0], [2, 0], [3, 0, 2], [3, 4, 0, 3])]
    X = [dependencies.arc_features("abcd"[: len(heads)], "NVNA"[: len(heads)]) for heads in y]
    check_structure(dependencies.DependencyTrees(), X, y, outputs=all_trees)


@pytest.mark.parametrize("seed", range(12))
def test_the_spanning_tree_equals_that_of_networkx(seed):
    n = 2 + seed
    scores = np.random.default_rng(seed).integers(-4, 5, (n, n)).astype(float)
    scores += scores.T * (seed % 2)  # near symmetry makes many cycles
    graph = nx.DiGraph((h, d, {"weight": scores[d, h] + 100}) for d, h in permutations(range(n), 2) if d)
    heads = dependencies.spanning_tree(scores.copy())[1:]
    assert is_tree(heads)
    best = nx.maximum_spanning_arborescence(graph).size("weight") - 100 * (n - 1)
    assert scores[np.arange(1, n), heads].sum() == best


def test_the_parser_learns_a_small_grammar(tmp_path, capsys):
    rng = np.random.default_rng(0)
    shapes = [("DET NOUN VERB", "230"), ("NOUN VERB DET NOUN", "2042"), ("DET ADJ NOUN VERB NOUN", "33404")]
    for name in ("train", "test"):
        lines = []
        for tags, heads in shapes * 4:
            words = enumerate(zip(tags.split(), heads, strict=True), 1)
            lines += ["# text", "1-2\tboth" + "\t_" * 8]
            lines += [*(f"{i}\tw{rng.integers(99)}\t_\t{tag}\t_\t_\t{head}\t_\t_\t_" for i, (tag, head) in words), ""]
        (tmp_path / name).write_text("\n".join(lines))
    dependencies.main([str(tmp_path / "train"), str(tmp_path / "test")])
    assert printed(capsys) == [100]


def queries(seed):
    rng = np.random.default_rng(seed)
    y = [np.array(grades) for grades in ([1], [0, 0], [0, 1], [1, 0, 0, 1, 0], [0, 1, 1, 1, 0], [0, 0, 0, 1])]
    return [rng.integers(-2, 3, (len(grades), 2)) + 0.5 * grades[:, None] for grades in y], y


def all_rankings(x):
    return np.array(list(permutations(range(len(x)))))


@pytest.mark.parametrize("seed", [0, 1])
def test_ranking_against_brute_force_and_the_qp(seed):
    (X, y), structure = queries(seed), ranking.AveragePrecision()
    check_structure(structure, X, y, outputs=all_rankings, n_examples=len(X))
    psi = structure.joint_feature
    outputs = [
        [(structure.loss(t, grades), psi(x, t, t) - psi(x, grades, t)) for grades in all_rankings(x)]
        for x, t in zip(X, y, strict=True)
    ]
    qp.assert_brackets(StructuralSVM(structure, C=5, tol=1e-5).fit(X, y), qp.optimum(outputs, 5))


def test_the_ranking_loss_is_one_less_average_precision():
    rng = np.random.default_rng(0)
    truth, grades = rng.integers(2, size=30), rng.normal(size=30)
    assert ranking.AveragePrecision().loss(truth, grades) == pytest.approx(1 - average_precision_score(truth, grades))
    assert ranking.AveragePrecision().loss(np.array([1, 0]), np.zeros(2)) == 0.5


def test_ranking_finds_the_eights(capsys):
    ranking.main()
    assert printed(capsys)[0] > 70  # a random order gives about 12


def test_matching_against_brute_force():
    rng = np.random.default_rng(0)
    X = [(rng.normal(size=(n, 2)), rng.normal(size=(m, 3))) for n, m in ((0, 1), (1, 1), (2, 4), (4, 4))]
    y = [rng.permutation(len(right))[: len(left)] for left, right in X]

    def outputs(x):
        return [np.array(partners, int) for partners in permutations(range(len(x[1])), len(x[0]))]

    check_structure(matching.Matching(), X, y, outputs=outputs)


def test_matching_joins_the_halves_of_digits(capsys):
    matching.main()
    assert printed(capsys)[0] > 55  # a random matching gives 10
