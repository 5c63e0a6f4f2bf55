import math
from functools import cache
from itertools import combinations, product

import numpy as np
import pytest
import torch

import structmargin as sm
from structmargin.torch import SpanTreeLoss
from tests.torch.brute import assert_close, each_formulation, normal, slack


@cache
def every_tree(n, n_labels, binary):
    """Each set of (start, end, label) without crossing spans."""
    spans, trees = list(combinations(range(n + 1), 2)), []
    for size in [max(2 * n - 1, 0)] if binary else range(2 * n + 1):
        for chosen in combinations(spans, size):
            if not any(a < i < b < j for a, b in chosen for i, j in chosen):
                for labels in product(range(n_labels), repeat=size):
                    trees.append(frozenset((*span, label) for span, label in zip(chosen, labels, strict=True)))
    return trees


def loss_of(name, truth, tree):
    errors = len(truth ^ tree)
    return {"brackets": errors, "f1": errors / max(len(truth) + len(tree), 1), "zero_one": min(errors, 1)}[name]


def chart_of(trees, size):
    chart = torch.full((len(trees), size, size), -100)
    for n, tree in enumerate(trees):
        for i, j, label in tree:
            chart[n, i, j] = label
    return chart


@each_formulation
@pytest.mark.parametrize("name", ["brackets", "f1", "zero_one"])
@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(("n_labels", "lengths"), [(2, [0, 1, 1, 2, 2, 3, 3, 3, 3]), (1, [4, 4, 4, 3, 4, 4])], ids=str)
def test_slacks_and_decoding_equal_brute_force(formulation, name, binary, n_labels, lengths):
    random, size = np.random.default_rng(len(name)), max(lengths) + 1
    scores = torch.full((len(lengths), size, size, n_labels), math.nan, dtype=torch.float64)
    truths, best, expected = [], [], []
    for example, n in enumerate(lengths):
        trees = every_tree(n, n_labels, binary)
        truths.append(truth := trees[random.integers(len(trees))])
        own = {}
        for (i, j), label in product(combinations(range(n + 1), 2), range(n_labels)):
            shift = (example % 3 - 0.5) * (1 if (i, j, label) in truth else -1)
            shift = shift if (i, j, label) in truth or random.random() < 0.9 else -math.inf
            scores[example, i, j, label] = own[i, j, label] = random.standard_normal() + shift
        totals = {tree: sum(map(own.get, tree)) for tree in trees}
        outputs = [(loss_of(name, truth, tree), total) for tree, total in totals.items()]
        expected.append(slack(outputs, totals[truth], **formulation))
        best.append(max(totals, key=totals.get))
    options, chart = {"loss": name, "binary": binary, "reduction": "none", **formulation}, chart_of(truths, size)
    assert any(expected)
    assert_close(SpanTreeLoss(**options)(scores, chart, lengths), expected)
    assert_close(SpanTreeLoss(**options)(scores[:, :-1], chart[:, :-1], lengths), expected)
    assert_close(SpanTreeLoss(inclusive=True, **options)(scores[:, :-1, 1:], chart[:, :-1, 1:], lengths), expected)
    quick = SpanTreeLoss(exact=False, **options)(scores, chart, lengths)
    assert quick.any() and (quick <= torch.tensor(expected, dtype=torch.float64) + 1e-9).all()
    assert torch.equal(SpanTreeLoss(**options).decode(scores, lengths), chart_of(best, size))
    decoded = SpanTreeLoss(inclusive=True, **options).decode(scores[:, :-1, 1:], lengths)
    assert torch.equal(decoded, chart_of(best, size)[:, :-1, 1:])


def test_a_long_sentence_with_many_labels_gets_the_best_tree():
    n, scores = 21, normal(np.random.default_rng(0), 1, 22, 22, 40) - 2
    gains, inside = scores[0].max(dim=2).values.clamp(min=0).numpy(), {}
    for i, j in sorted(combinations(range(n + 1), 2), key=lambda span: span[1] - span[0]):
        inside[i, j] = gains[i, j] + max((inside[i, k] + inside[k, j] for k in range(i + 1, j)), default=0)
    chart = SpanTreeLoss().decode(scores)
    assert scores[chart >= 0, chart[chart >= 0]].sum().item() == pytest.approx(inside[0, n])
    assert SpanTreeLoss(loss="zero_one")(1e6 * scores, chart) == 0


def bracketing(random, words):
    if len(words) == 1:
        return f"(X (T {words[0]}))"
    split = random.integers(1, len(words))
    return f"(X {bracketing(random, words[:split])} {bracketing(random, words[split:])})"


@each_formulation
@pytest.mark.parametrize("name", ["brackets", "f1", "zero_one"])
def test_an_estimators_weights_give_its_slacks(formulation, name):
    """The grammar of all binary trees with one label has scores that are sums over spans. They are solved for here."""
    random = np.random.default_rng(1)
    y = [sm.Tree.from_string(bracketing(random, random.choice(list("abc"), n))) for n in [3, 4, 5, 6, 6] * 2]
    options = {"parents": 0, "siblings": 0, "features": "spans", "tol": 0.1}
    svm = sm.GrammarSVM(loss=name, **options, **formulation).fit([tree.tagged() for tree in y], y)
    scores = torch.zeros(len(y), 7, 7, 1, dtype=torch.float64)
    for own, ranking in zip(scores, svm.predict_kbest([tree.tagged() for tree in y], 42), strict=True):
        spans = chart_of([[(i, j, 0) for _, i, j in tree.phrases] for tree, _ in ranking], 7).flatten(1) >= 0
        own[:] = torch.from_numpy(np.linalg.lstsq(spans.double(), [score for _, score in ranking])[0]).reshape(7, 7, 1)
    chart = chart_of([[(i, j, 0) for _, i, j in tree.phrases] for tree in y], 7)
    loss = SpanTreeLoss(loss=name, binary=True, reduction="none", **formulation)
    assert svm.slacks_.any()
    assert_close(loss(scores, chart, [len(tree.words) for tree in y]), svm.slacks_)


def test_faults_are_named(monkeypatch):
    loss, scores = SpanTreeLoss(), torch.zeros(2, 5, 5, 3)
    with_nan, barred, good = scores.clone(), scores.clone(), chart_of([[], [(1, 3, 0)]], 5)
    with_nan[1, 1, 3, 2], barred[1] = math.nan, -math.inf
    monkeypatch.setenv("STRUCTMARGIN_MAX_PARSE_STEPS", "10")
    for call, message in [
        (lambda: loss(scores[0], good), "must have the shape"),
        (lambda: loss(scores[:, :3], good), "scores for n words must have the shape"),
        (lambda: loss(scores, good[:1]), "labels must have the shape"),
        (lambda: loss(scores, good, [4, 5]), "sample 1: lengths has 5.* give inclusive=True"),
        (lambda: loss(scores, good, [4, 2]), r"sample 1: labels\[1, 1, 3\] is 0, but that is no span of 2"),
        (lambda: loss(scores, chart_of([[], [(2, 2, 0)]], 5)), "sample 1: .* give inclusive=True"),
        (lambda: loss(scores, chart_of([[], [(0, 2, 3)]], 5)), "sample 1: .* not among the labels 0 to 2"),
        (lambda: loss(scores, chart_of([[], [(0, 2, 0), (1, 4, 0)]], 5)), "sample 1: .* 0 to 1 and words 1 to 3 cross"),
        (lambda: loss(with_nan, good), "sample 1: a score is NaN for words 1 to 2"),
        (lambda: loss(barred, good), "sample 1: a true phrase has a score of -inf"),
        (lambda: SpanTreeLoss(binary=True)(scores, good, [0, 4]), "sample 1: .* has 7 labelled spans, not 1"),
        (lambda: SpanTreeLoss(binary=True).decode(barred), "sample 1: every tree"),
        (lambda: SpanTreeLoss(loss="f1")(scores, good), "sample 0: .* above the limit.* exact=False"),
    ]:
        with pytest.raises(sm.InputError, match=message):
            call()
