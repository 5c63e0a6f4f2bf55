import math
from itertools import product

import numpy as np
import pytest
import torch

import structmargin as sm
from structmargin.torch import AlignmentLoss
from tests.tasks.alignment.brute import events, every_path, pairs_of, word
from tests.torch.brute import assert_close, each_formulation, normal, slack

LENGTHS = [(0, 0), (0, 2), (3, 0), (1, 1), (1, 3), (2, 1), (3, 4), (3, 3), (3, 4), (2, 4)]


def score_of(path, m, n, table, inner, ends):
    """`inner` has each sequence's gap scores by position."""
    total = 0.0
    for kind, *where in events(path, m, n):
        if kind == "pair":
            total += table[where[0]][where[1]]
        else:
            side, at, is_end = where
            total += (ends if is_end else inner[side][at - 1])[kind == "extend"]
    return total


@each_formulation
@pytest.mark.parametrize("name", ["pairs", "q", "zero_one"])
@pytest.mark.parametrize("mode", ["global", "semiglobal", "local"])
@pytest.mark.parametrize("form", ["shared", "by example", "by position"])
def test_slacks_and_decoding_equal_brute_force(formulation, name, mode, form):
    random, count = np.random.default_rng(len(name) + len(form)), len(LENGTHS)
    scores, ends = torch.full((count, 3, 4), math.nan, dtype=torch.float64), None
    if form == "by position":
        gaps = inner = [normal(random, count, size, 2) - 0.5 for size in (3, 4)]
    else:
        gaps = normal(random, *[count][: form != "shared"], 2) - 0.5
        inner = [gaps.reshape(-1, 1, 2).expand(count, 4, 2)] * 2
    if mode == "global" and form != "shared":
        ends = normal(random, count, 2)
    end_scores = (torch.zeros(2) if mode != "global" else gaps if ends is None else ends).expand(count, 2).tolist()
    references, expected, (partners, best) = [], [], torch.full((2, count, 3), -100)
    for k, (m, n) in enumerate(LENGTHS):
        paths = every_path(m, n, mode == "local")
        rich = [path for path in paths if len(pairs_of(path)) >= min(m, n, 2) and "ID" not in path[2]]
        truth = rich[random.integers(len(rich))]
        pairs = pairs_of(truth)
        for i, j in product(range(m), range(n)):
            shift = k % 3 * 1.5 if (i, j) in pairs else 0 if random.random() < 0.9 else -math.inf
            scores[k, i, j] = random.standard_normal() + shift
        trusted = [at or k < 8 for at in map(bool, range(len(pairs)))]
        references.append(sm.Alignment("a" * m, "b" * n, pairs, trusted))
        wanted = {pair for pair, is_trusted in zip(pairs, trusted, strict=True) if is_trusted}
        own = scores[k].tolist(), [side[k].tolist() for side in inner], end_scores[k]
        totals = {path: score_of(path, m, n, *own) for path in paths}
        missed = {path: len(wanted - set(pairs_of(path))) for path in paths}
        true_score = totals[truth] if all(trusted) else max(totals[path] for path in paths if not missed[path])
        losses = [{"pairs": x, "q": x / max(len(wanted), 1), "zero_one": min(x, 1)}[name] for x in missed.values()]
        expected.append(slack(zip(losses, totals.values(), strict=True), true_score, **formulation))
        for into, some in ((partners, pairs), (best, pairs_of(max(totals, key=totals.get)))):
            for i, j in some:
                into[k, i] = j
    loss = AlignmentLoss(mode=mode, loss=name, reduction="none", **formulation)
    assert 1 < np.count_nonzero(expected) < count
    assert_close(loss(scores, gaps, references, end_gaps=ends), expected)
    assert_close(loss(scores, gaps, partners, LENGTHS, end_gaps=ends)[:8], expected[:8])
    assert torch.equal(loss.decode(scores, gaps, LENGTHS, end_gaps=ends), best)


@each_formulation
@pytest.mark.parametrize(("name", "mode"), [("pairs", "global"), ("q", "local"), ("zero_one", "semiglobal")])
def test_an_estimators_scores_give_its_slacks(formulation, name, mode):
    random = np.random.default_rng(1)
    X = [(word(random, 19), word(random, 23)) for _ in range(5)]
    y = [sm.Aligner(gap_open=-random.random() - 0.5).align(a, b) for a, b in X]
    options = {"loss": name, "mode": mode, **formulation}
    svm = sm.AlignmentSVM(end_gaps=mode == "global", tol=0.1, **options).fit(X, y)
    table = torch.tensor([[svm.substitution_[x, z] for z in "ABC"] for x in "ABC"], dtype=torch.float64)
    a, b = (torch.tensor([list(map("ABC".index, each)) for each in side]) for side in zip(*X, strict=True))
    scores, found = table[a[:, :, None], b[:, None]], svm.gap_scores_
    gaps = found["gap_open"], found["gap_extend"]
    ends = (found["end_gap_open"], found["end_gap_extend"]) if mode == "global" else None
    assert svm.slacks_.any()
    assert_close(AlignmentLoss(reduction="none", **options)(scores, gaps, y, end_gaps=ends), svm.slacks_)


def test_two_scalar_parameters_serve_as_gap_scores():
    gaps = [torch.tensor(value, requires_grad=True) for value in (-2.0, -1.0)]
    AlignmentLoss()(torch.ones(1, 3, 3), gaps, [[0, -1, -1]]).backward()
    assert [each.grad.item() for each in gaps] == [-2, -2]


def test_faults_are_named(monkeypatch):
    loss, scores, gaps, good = AlignmentLoss(), torch.zeros(2, 3, 4), torch.zeros(2), [[0, 1, 2], [1, -1, 2]]
    with_nan, barred = scores.clone(), scores.clone()
    with_nan[1, 2, 0], barred[1, 2, 2] = math.nan, -math.inf
    by_position, short = (torch.zeros(2, 3, 2), torch.zeros(2, 4, 2)), sm.Alignment("ab", "ab", [])
    monkeypatch.setenv("STRUCTMARGIN_MAX_ALIGNMENT_CELLS", "10")
    for call, message in [
        (lambda: loss(scores[0], gaps, good), "scores must have the shape"),
        (lambda: loss(scores, gaps[:1], good), "gaps must hold"),
        (lambda: loss(scores, by_position[::-1], good), r"gaps\[0\] must have the shape \(2, 3, 2\)"),
        (lambda: loss(scores, by_position, good), "give end_gaps too"),
        (lambda: AlignmentLoss(mode="local")(scores, gaps, good, end_gaps=gaps), "needs mode='global'"),
        (lambda: loss(scores, gaps, good, [(3, 4), (4, 4)]), "sample 1: the lengths"),
        (lambda: loss(scores, gaps, [short]), "but 1 Alignment"),
        (lambda: loss(scores, gaps, [short, short], [(2, 2), (2, 3)]), "sample 1: .* not those of its Alignment"),
        (lambda: loss(scores, gaps, [[0, 1, 2], [1, -1, 4]]), r"sample 1: the pair \(2, 4\) lies outside"),
        (lambda: loss(scores, gaps, [[0, 1, 2], [1, -1, 1]]), "sample 1: pairs must rise"),
        (lambda: loss(with_nan, gaps, good), "sample 1: a score is NaN at position 2"),
        (lambda: loss(barred, gaps, good), r"sample 1: the true pair \(2, 2\) has a score of -inf"),
        (lambda: loss(scores, torch.tensor([[0, 0], [0, math.nan]]), good), "sample 1: a gap score is NaN"),
        (lambda: AlignmentLoss(rescaling="slack")(scores, gaps, good), "sample 0: .* above the limit.* exact=False"),
    ]:
        with pytest.raises(sm.InputError, match=message):
            call()
