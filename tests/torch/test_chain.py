import math
import warnings
from itertools import pairwise, product

import numpy as np
import pytest
import torch
import torchcrf

import structmargin as sm
from structmargin.torch import Chain
from tests.torch.brute import assert_close, costs, each_formulation, normal, slack

BIO = ["O", "B-X", "I-X"]


def random_chain(random, names=3, **options):
    chain = Chain(names, dtype=torch.float64, reduction="none", **options)
    chain.load_state_dict({name: normal(random, *value.shape) for name, value in chain.state_dict().items()})
    return chain


def taggings(chain, emissions):
    """The score of each legal tagging of one sequence without holes."""
    rows, pairs, first, last = (each.tolist() for each in (emissions, *chain.parameters()))
    found = {}
    for tags in product(range(3), repeat=len(rows)):
        if chain.constraints == "none" or (0, 2) not in pairwise((0, *tags)):
            ends = first[tags[0]] + last[tags[-1]] if tags else 0
            inner = sum(pairs[a][b] for a, b in pairwise(tags))
            found[tags] = sum(row[tag] for row, tag in zip(rows, tags, strict=True)) + inner + ends
    return found


def ragged(random, n=10):
    """Scores with NaN in the holes, and a mask with an empty row and a full one."""
    emissions, mask = normal(random, n, 5, 3), torch.from_numpy(random.random((n, 5)) < 0.7)
    mask[0], mask[1] = False, True
    emissions[~mask] = math.nan
    return emissions, mask


@each_formulation
@pytest.mark.parametrize("loss", ["hamming", "zero_one", "costs"])
@pytest.mark.parametrize("known", ["all", "some", "choices"])
@pytest.mark.parametrize("names", [3, BIO], ids=["free", "bio"])
def test_slacks_equal_brute_force(formulation, loss, known, names):
    random = np.random.default_rng(len(loss) + len(known))
    matrix = costs(random, 3) if loss == "costs" else 1 - np.eye(3)
    chain = random_chain(random, names, loss=matrix if loss == "costs" else loss, unknown_index=-1, **formulation)
    (emissions, mask), expected = ragged(random), []
    labels, choices = torch.full(mask.shape, -100), torch.zeros(emissions.shape, dtype=torch.bool)
    for n, own in enumerate(mask):
        legal = list(taggings(chain, emissions[n, own]))
        truth = torch.tensor(legal[random.integers(len(legal))], dtype=torch.long)
        marks = torch.eye(3, dtype=torch.bool)[truth]
        rows = emissions[n, own] + n % 3 * 2 * marks
        rows[~marks & torch.from_numpy(random.random(marks.shape) < 0.1)] = -math.inf
        if known != "all":
            marks |= torch.from_numpy(random.random((len(truth), 1 if known == "some" else 3)) < 0.4)
        emissions[n, own], choices[n, own], labels[n, own] = rows, marks, truth.masked_fill(marks.all(dim=1), -1)
        scores, charges = taggings(chain, rows), [matrix[row].min(axis=0) for row in marks.numpy()]
        true_score = max(score for tags, score in scores.items() if marks.numpy()[range(len(tags)), tags].all())
        losses = [sum(charge[tag] for charge, tag in zip(charges, tags, strict=True)) for tags in scores]
        losses = [min(each, 1) for each in losses] if loss == "zero_one" else losses
        expected.append(slack(zip(losses, scores.values(), strict=True), true_score, **formulation))
    assert 2 < np.count_nonzero(expected) < len(expected)
    if known == "choices":
        assert_close(chain(emissions, choices, mask), expected)
    else:
        assert_close(chain(emissions, labels), expected)
        assert_close(chain(emissions, labels.masked_fill(~mask, 77), mask.long()), expected)


@pytest.mark.parametrize("pins", ["none", "numbers", "choices"])
def test_decoding_equals_brute_force(pins):
    random = np.random.default_rng(1)
    chain, (emissions, mask) = random_chain(random, BIO), ragged(random)
    marks, allowed = torch.ones(emissions.shape, dtype=torch.bool), None
    if pins == "numbers":
        allowed = torch.from_numpy(random.choice([-100, -100, 0, 1], mask.shape))
        marks = (allowed[..., None] == torch.arange(3)) | (allowed[..., None] < 0)
    elif pins == "choices":
        allowed = marks = torch.from_numpy(random.random(marks.shape) < [0.5, 1, 0.5])
    methods = chain.decode, chain.max_marginals, chain.margins
    best, marginals, margins = (method(emissions, mask, allowed=allowed) for method in methods)
    paths, totals = chain.decode_kbest(emissions, 6, mask, allowed=allowed)
    assert (best[~mask] == -100).all() and (paths[:, 0] == best).all() and not margins[~mask].any()
    for n, own in enumerate(mask):
        scores = taggings(chain, emissions[n, own].masked_fill(~marks[n, own], -math.inf))
        ranked = sorted((tags for tags in scores if scores[tags] > -math.inf), key=scores.get, reverse=True)[:6]
        assert list(map(tuple, paths[n, : len(ranked), own].tolist())) == ranked
        assert_close(totals[n], [*map(scores.get, ranked), *[-math.inf] * (6 - len(ranked))])
        assert (paths[n, len(ranked) :] == -100).all()
        for t, label in enumerate(ranked[0]):
            row = [max((s for tags, s in scores.items() if tags[t] == k), default=-math.inf) for k in range(3)]
            assert_close(marginals[n, own][t], row)
            assert margins[n, own][t].item() == pytest.approx(row.pop(label) - max(row))


def test_the_scores_of_the_k_best_have_gradients():
    random = np.random.default_rng(2)
    chain = random_chain(random)
    assert torch.autograd.gradcheck(lambda x: chain.decode_kbest(x, 3)[1], normal(random, 2, 3, 3).requires_grad_())


@each_formulation
@pytest.mark.parametrize("loss", ["hamming", "zero_one", {("O", "B-X"): 3.0}], ids=["hamming", "zero_one", "costs"])
def test_a_chain_from_an_estimator_has_its_slacks_and_predictions(formulation, loss):
    random = np.random.default_rng(3)
    y = [["O", "B-X", "I-X", "O"], ["B-X", "I-X", "I-X"], ["O", "O"], ["B-X", "O", "B-X", "I-X", "O"], ["O"]] * 2
    X = [random.standard_normal((len(tags), 4)) + np.array([[BIO.index(tag)] for tag in tags]) for tags in y]
    svm = sm.SequenceSVM(C=0.1, loss=loss, forbidden=[("B-X", None)], tol=0.1, **formulation).fit(X, y)
    chain = Chain.from_estimator(svm, reduction="none", dtype=torch.float64)
    layer = torch.nn.Linear(4, 3, dtype=torch.float64)
    layer.load_state_dict({"weight": torch.tensor(svm.coef_), "bias": torch.tensor(svm.intercept_)})
    pad = torch.nn.utils.rnn.pad_sequence
    emissions = layer(pad(list(map(torch.tensor, X)), True))
    labels = pad([torch.tensor(list(map(chain.classes.index, tags))) for tags in y], True, -100)
    assert svm.slacks_.any() and chain.constraints == "bio"
    assert_close(chain(emissions, labels), svm.slacks_)
    decoded = chain.decode(emissions, labels != -100).tolist()
    assert [[chain.classes[k] for k in row if k >= 0] for row in decoded] == svm.predict(X)


def test_only_a_sequence_model_with_plain_transitions_gives_a_chain():
    with warnings.catch_warnings(action="ignore"):
        svm = sm.SequenceSVM(features=sm.Template("U0:%x[0,0]\nB0:%x[0,0]")).fit([[["a"], ["b"]]], [["x", "y"]])
    with pytest.raises(sm.InputError, match="depend on features"):
        Chain.from_estimator(svm)
    with pytest.raises(sm.InputError, match="not MulticlassSVM"):
        Chain.from_estimator(sm.MulticlassSVM())
    with pytest.raises(ValueError, match="not fitted"):
        Chain.from_estimator(sm.SequenceSVM())


def test_the_state_of_pytorch_crf_loads_and_decodes_alike():
    torch.manual_seed(0)
    crf, chain = torchcrf.CRF(7, batch_first=True), Chain(7)
    chain.load_state_dict(crf.state_dict())
    emissions, mask = torch.randn(6, 9, 7) / 10, torch.arange(9) < torch.tensor([9, 1, 4, 7, 2, 9])[:, None]
    assert [row[row >= 0].tolist() for row in chain.decode(emissions, mask)] == crf.decode(emissions, mask)
    labels = torch.zeros(6, 9, dtype=torch.long)
    total = Chain(7, reduction="sum")(emissions, labels, mask)
    assert torch.isclose(Chain(7, reduction="token_mean")(emissions, labels, mask), total / 32)


def test_a_chain_can_be_built_on_the_meta_device_and_loaded_later():
    random = np.random.default_rng(4)
    trained, emissions = random_chain(random, BIO), normal(random, 4, 5, 3)
    with torch.device("meta"):
        chain = Chain(BIO)
    assert chain.transitions.is_meta
    with pytest.raises(sm.InputError, match="emissions is on cpu but transitions is on meta"):
        chain.decode(emissions)
    chain.load_state_dict(trained.state_dict(), assign=True)
    assert torch.equal(chain.decode(emissions), trained.decode(emissions))


@pytest.mark.parametrize(
    ("names", "scheme"),
    [
        (3, "none"),
        (["NOUN", "VERB"], "none"),
        (["O", "I-X"], "none"),
        (np.array(BIO), "bio"),
        ({2: "I-X", 0: "O", 1: "B-X"}, "bio"),
        (["O", "B-X", "I-X", "L-X", "U-X"], "bioes"),
    ],
)
def test_the_names_decide_the_scheme(names, scheme):
    chain = Chain(names)
    assert chain.constraints == scheme and (scheme != "bio" or chain.classes == BIO)


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (0, {}, "positive number"),
        ({"O", "B-X"}, {}, "list of names"),
        ({"O": 0}, {}, "from the numbers"),
        (["a", "a"], {}, "distinct"),
        (["0", "B-X", "I-X", "B-Y"], {}, "but not '0'"),
        (10**6, {}, "above the limit"),
        (3, {"constraints": "bio"}, "needs chunk tags"),
        (3, {"loss": "f1"}, "loss must be"),
        (3, {"loss": torch.ones(3, 3)}, "must be 0"),
        (3, {"unknown_index": 2}, "unknown_index"),
        (3, {"forbidden": [(0, 3)]}, "forbidden names 3"),
    ],
)
def test_a_wrong_setting_is_refused(names, options, message):
    with pytest.raises(sm.InputError, match=message):
        Chain(names, **options)


@pytest.mark.parametrize(
    ("labels", "score", "message"),
    [
        ([0, -100, 3], 0, "sample 1, token 2: the label 3 is not among the labels 0 to 2"),
        ([-1, 0, 0], 0, "sample 1, token 0: the label -1"),
        ([0, -100, 2], 0, "sample 1, token 2: 'O' followed by 'I-X' breaks the bio scheme"),
        ([-100, 2, 0], 0, "sample 1, token 1: the start followed by 'I-X' breaks"),
        ([0, 1, -100], 0, "sample 1, token 1: 'B-X' followed by the end is forbidden"),
        ([-100, 1, 1], 0, "sample 1, token 2: 'B-X' followed by 'B-X' is forbidden"),
        ([9, 0, 2], 0, "sample 1: no legal tagging agrees"),
        ([0, -100, 0], math.nan, "sample 1, token 2: a score is NaN"),
        ([0, -100, 0], math.inf, "sample 1, token 2: a score is too large"),
        ([0, -100, 0], torch.finfo().min, "sample 1, token 2: the true label 'O' has a score of -inf"),
    ],
)
def test_an_error_names_the_example_and_the_token(labels, score, message):
    chain, emissions = Chain(BIO, forbidden=[("B-X", None), ("B-X", "B-X")], unknown_index=9), torch.zeros(2, 3, 3)
    emissions[1, 2, 0] = score
    with pytest.raises(sm.InputError, match=message):
        chain(emissions, torch.tensor([[0, 0, 0], labels]))


def test_other_faults_are_named():
    chain, emissions, labels = Chain(BIO), torch.zeros(2, 4, 3), torch.zeros(2, 4, dtype=torch.long)
    for arguments, message in [
        ((emissions[0], labels), r"emissions must have the shape \(batch, tokens, 3\), not \(4, 3\)"),
        ((emissions[..., :2], labels), "emissions must have the shape"),
        ((emissions.long(), labels), "tensor of floats"),
        ((emissions, labels.T), r"labels must be integers of the shape \(2, 4\)"),
        ((emissions, labels.float()), "labels must be integers, not float32"),
        ((emissions, [[0], [0, 0]]), "padded to one length"),
        ((emissions, labels, labels[:, :3]), "mask must have the shape"),
        ((emissions, labels, labels - 10_000.0), "sample 0: the mask must be 1"),
        ((emissions, emissions.bool()), "sample 0, token 0: the choice of labels leaves none"),
    ]:
        with pytest.raises(sm.InputError, match=message):
            chain(*arguments)
    with pytest.raises(sm.InputError, match="sample 1: the constraints allow no tagging"):
        chain.decode(emissions, allowed=[[0, 0, 0, 0], [0, 2, -100, -100]])
    chain.transitions.data[1, 1] = math.nan
    with pytest.raises(sm.InputError, match="transitions: a score is NaN"):
        chain(emissions, labels)


def test_an_exact_search_beyond_the_limit_is_refused_and_the_quick_one_goes_on(monkeypatch):
    random = np.random.default_rng(5)
    emissions, labels = normal(random, 8, 60, 3), torch.from_numpy(random.integers(3, size=(8, 60)))
    emissions += 2.5 * torch.eye(3)[labels]
    exact, quick = (Chain(3, rescaling="slack", reduction="none", exact=each) for each in (True, False))
    slacks = exact(emissions, labels)
    monkeypatch.setenv("STRUCTMARGIN_MAX_SEARCH_BYTES", "100")
    with pytest.raises(sm.LimitError, match=r"sample \d: .* exact=False"):
        exact(emissions, labels)
    found = quick(emissions, labels)
    assert (found <= slacks + 1e-9).all() and (found > slacks / 2).all()
