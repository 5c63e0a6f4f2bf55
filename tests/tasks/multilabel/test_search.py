from itertools import combinations, product

import numpy as np
import pytest

from structmargin.tasks.multilabel.search import sets as choosing
from structmargin.tasks.multilabel.search.counts import F1, HAMMING, ZERO_ONE, Goal
from structmargin.tasks.multilabel.search.margins import label_margins
from structmargin.tasks.multilabel.search.sets import SetSearch
from tests import qp
from tests.tasks.multilabel import brute

CODES = {"weighted_hamming": HAMMING, "hamming": HAMMING, "f1": F1, "zero_one": ZERO_ONE}


def drawn(kind, seed, k):
    """Scores with ties, pairs of either sign, and truths that include the empty and the full set."""
    random = np.random.default_rng(seed)
    names = random.permutation(k)
    tree = [sorted((names[at], names[random.integers(at)])) for at in range(1, k)]
    pairs = {"none": [], "tree": tree, "forest": tree[::2], "full": list(combinations(range(k), 2))}[kind]
    scores = random.normal(-0.5, 1, (6, k)) * random.choice([0.1, 1, 4], (6, 1))
    scores[2], scores[3] = scores[2].round(), -np.abs(scores[3]) - 1
    truth = random.random((6, k)) < 0.3
    truth[0], truth[1] = False, True
    return scores, truth, np.array(pairs, np.int64).reshape(-1, 2), random.normal(size=len(pairs))


def sizes(k):
    return [(0, k), (1, k), (0, 2), (2, 3), (k, k), (0, 0)]


def violations(name, rescaling, penalty, truth, sets, *scoring):
    loss = brute.losses(name, truth, sets) ** (1 if penalty == "linear" else 0.5)
    margins = brute.totals(truth, *scoring) - brute.totals(sets, *scoring)
    return loss - (loss if rescaling == "slack" else 1) * margins, margins


@pytest.mark.parametrize("loss", brute.LOSSES)
@pytest.mark.parametrize(("kind", "k"), [("none", 7), ("tree", 8), ("forest", 7), ("full", 4), ("full", 10)])
def test_the_most_violated_set_is_that_of_brute_force(kind, k, loss, monkeypatch):
    monkeypatch.setattr(choosing, "_ALWAYS_LISTED", 0)
    for seed, ((fewest, most), (rescaling, penalty)) in enumerate(product(sizes(k), qp.FORMULATIONS)):
        scores, truths, pairs, weights = drawn(kind, seed, k)
        cost = brute.MISS_COST if loss == "weighted_hamming" else 1.0
        goal = Goal(fewest, most, CODES[loss], cost, rescaling == "slack", penalty == "quadratic")
        found, bounds = SetSearch(k, pairs).most_violated(scores, truths, weights, goal, 3)
        assert bounds is None
        allowed = brute.all_sets(k, fewest, most)
        for row, truth in enumerate(truths.astype(int)):
            how, scoring, held = (loss, rescaling, penalty, truth), (scores[row], pairs, weights), found.value[row] > 0
            worst = violations(*how, allowed, *scoring)[0].max(initial=0)
            assert max(found.value[row, 0], 0) == pytest.approx(worst, abs=1e-9)
            sets = found.sets[row, held].astype(int)
            values, margins = violations(*how, sets, *scoring)
            assert np.allclose(values, found.value[row, held]) and np.allclose(margins, found.margin[row, held])
            assert all(fewest <= size <= most for size in sets.sum(axis=1))


@pytest.mark.parametrize(("kind", "k"), [("none", 6), ("tree", 11), ("forest", 11), ("full", 9)])
def test_predictions_and_margins_are_those_of_brute_force(kind, k):
    for seed, (fewest, most) in enumerate(sizes(k)):
        scores, _, pairs, weights = drawn(kind, seed, k)
        best, allowed = SetSearch(k, pairs).best(scores, weights, fewest, most), brute.all_sets(k, fewest, most)
        margins = label_margins(scores, best, pairs, weights, fewest, most)
        for row, chosen in enumerate(best.astype(int)):
            totals = brute.totals(allowed, scores[row], pairs, weights)
            assert fewest <= chosen.sum() <= most
            assert brute.totals(chosen, scores[row], pairs, weights) == pytest.approx(totals.max())
            is_near = ((allowed @ (1 - chosen) <= 1) & ((1 - allowed) @ chosen <= 1)) | (kind == "none")
            with_it, without = (np.where(is_near & (bit == allowed.T), totals, -np.inf).max(axis=1) for bit in (1, 0))
            assert np.allclose(margins[row], with_it - without)


def test_with_cycles_among_many_labels_the_bound_is_never_below_the_maximum(monkeypatch):
    monkeypatch.setattr(choosing, "MOST_LISTED", 0)
    k, n_loose = 14, 0
    for seed, (fewest, most) in enumerate(sizes(k)):
        scores, truths, pairs, weights = drawn("full", seed, k)
        goal, allowed = Goal(fewest, most, HAMMING, brute.MISS_COST), brute.all_sets(k, fewest, most)
        found, bounds = SetSearch(k, pairs).most_violated(scores, truths, weights, goal, 3)
        for row, truth in enumerate(truths.astype(int)):
            how, scoring = ("weighted_hamming", "margin", "linear", truth), (scores[row], pairs, weights)
            worst = violations(*how, allowed, *scoring)[0].max()
            assert found.value[row] == pytest.approx(violations(*how, found.sets[row].astype(int), *scoring)[0])
            assert fewest <= found.sets[row].sum() <= most and bounds[row] >= worst - 1e-9
            n_loose += bounds[row] > worst + 1e-6
    assert 0 < n_loose < 36
