"""What a user does with a SequenceSVM: rules, pins, ranking, confidence, explanations, files and bad input."""

import copy
import pickle
from itertools import pairwise, product

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from structmargin import InputError, InputWarning, LimitError, ModelFileError, SequenceSVM, load
from structmargin.tasks.sequence.chunks import chunks
from structmargin.tasks.sequence.metrics import chunk_report
from structmargin.tasks.sequence.model import SequenceModel
from tests.stored import sequence as stored

SCHEMES = {
    "bio": ["B-A I-A O B-B", "O B-B I-B B-B B-A"],
    "iob1": ["I-A I-A B-A O I-B", "O I-B I-A"],
    "bioes": ["B-A I-A E-A O S-B", "S-A B-A E-A"],
    "bilou": ["B-A I-A L-A O U-B", "U-A B-A L-A"],
    "none": ["N V N", "V N"],
}


def tagged(*lines):
    sentences = [[token.rsplit("/", 1) for token in line.split()] for line in lines]
    return [[word for word, _ in s] for s in sentences], [[tag for _, tag in s] for s in sentences]


def random_model(scheme, seed=0, **params):
    rng, y = np.random.default_rng(seed), [line.split() for line in SCHEMES[scheme]]
    return SequenceSVM(**params).fit([rng.normal(size=(len(tags), 3)) for tags in y], y)


def noisy_entities(n, seed):
    rng = np.random.default_rng(seed)
    pieces = [["O"], ["O"], ["B-A"], ["B-A", "I-A"]]
    y = [[tag for piece in rng.integers(0, 4, 6) for tag in pieces[piece]] for _ in range(n)]
    return [(np.array(tags)[:, None] == ["O", "B-A", "I-A"]) + rng.normal(size=(len(tags), 3)) / 2 for tags in y], y


def well_formed(scheme, tags):
    """Whether every token outside O lies in a chunk that the strict scorer accepts."""
    name = {"bio": "IOB2", "iob1": "IOB1", "bioes": "IOBES", "bilou": "IOBES"}.get(scheme)
    return name is None or chunks(tags) == chunks(tags, strict=True, scheme=name)


def all_scores(model, x, keep):
    unary, scores = x @ model.coef_.T + model.intercept_, {}
    for path in product(range(len(model.classes_)), repeat=len(x)):
        if keep(tags := tuple(model.classes_[list(path)].tolist())):
            pairs = sum(model.transitions_[pair] for pair in pairwise(path))
            scores[tags] = unary[range(len(x)), path].sum() + pairs + model.first_[path[0]] + model.last_[path[-1]]
    return scores


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scheme", SCHEMES)
def test_constrained_decoding_ranking_and_margins_equal_brute_force(scheme, seed):
    model, x = random_model(scheme, seed), 3 * np.random.default_rng(seed + 9).normal(size=(4, 3))
    assert model.constraints_ == scheme.replace("bilou", "bioes")
    labels = model.classes_.tolist()
    pins = [None, {1: labels[-1]}, [None, set(labels[1:]), None, labels[-2:]]][seed]

    def keep(tags):
        pinned = [True, tags[1] == labels[-1], tags[1] in labels[1:] and tags[3] in labels[-2:]][seed]
        return pinned and well_formed(scheme, tags)

    scores = all_scores(model, x, keep)
    ranked = sorted(scores, key=scores.get, reverse=True)
    best = scores[ranked[0]]
    assert model.predict([x], [pins]) == [list(ranked[0])]
    found = model.predict_kbest([x], 10_000, [pins])[0]
    assert {tuple(tags): score for tags, score in found} == pytest.approx(scores)
    assert [score for _, score in found] == pytest.approx([scores[tags] for tags in ranked])

    def best_where(condition):
        return next((scores[tags] for tags in ranked if condition(tags)), -np.inf)

    expected = [[best_where(lambda tags, t=t, j=j: tags[t] == j) for j in labels] for t in range(4)]
    np.testing.assert_allclose(model.max_marginals([x], [pins])[0], expected)
    for t, token in enumerate(model.predict_tokens([x], [pins])[0]):
        margin = best - best_where(lambda tags, t=t: tags[t] != ranked[0][t])
        assert token == (ranked[0][t], pytest.approx(margin), None)
    if scheme != "none":
        spans = model.predict_spans([x], [pins])[0]
        assert [span[:3] for span in spans] == chunks(ranked[0])
        for span in spans:
            margin = best - best_where(lambda tags, span=span: span[:3] not in chunks(tags))
            assert span.margin <= margin + 1e-9 if scheme == "iob1" else span.margin == pytest.approx(margin)


def test_k_above_the_number_of_taggings():
    model, x = random_model("none"), np.zeros((2, 3))
    found, empty = model.predict_kbest([x, x[:0]], 10)
    assert len({tuple(tags) for tags, _ in found}) == len(found) == 4
    assert all(a[1] >= b[1] for a, b in pairwise(found))
    assert [found[0][0], []] == model.predict([x, x[:0]])
    assert empty == [([], 0.0)]


def test_an_unseen_illegal_transition_is_never_predicted():
    X, y = tagged("Ann/B-PER Lee/I-PER", "New/B-LOC York/I-LOC")
    inputs = [["Ann", "York"], ["York"], ["York", "Lee", "York"]]
    assert all(well_formed("bio", tags) for tags in SequenceSVM(C=1).fit(X, y).predict(inputs))
    assert not all(well_formed("bio", tags) for tags in SequenceSVM(C=1, constraints="none").fit(X, y).predict(inputs))


def test_a_rare_illegal_tag_is_repaired_with_a_warning():
    X, y = tagged(*["Ann/B-PER Lee/I-PER left/O"] * 12, "to/O New/I-LOC York/I-LOC")
    with pytest.warns(InputWarning, match="repaired 1 .* sample 12, token 1, where 'I-LOC' became 'B-LOC'"):
        model = SequenceSVM().fit(X, y)
    assert model.predict(X[-1:]) == [["O", "B-LOC", "I-LOC"]]
    assert y[-1] == ["O", "I-LOC", "I-LOC"]


def test_tags_of_no_scheme_are_left_alone_with_a_warning():
    X, y = tagged("a/B-X b/O c/I-X", "d/I-X e/O f/B-X")
    with pytest.warns(InputWarning, match="follow none of"):
        model = SequenceSVM().fit(X, y)
    assert (model.constraints_, model.predict(X)) == ("none", y)


def test_shards_that_lack_labels_agree_with_the_whole():
    X, y = tagged("a/O b/O", *["Ann/B-PER Lee/I-PER"] * 12, "to/O Rome/I-LOC")
    task = SequenceModel(SequenceSVM().get_params())
    task.adopt([task.survey(X[lo:hi], y[lo:hi]) for lo, hi in pairwise([0, 1, 1, 13, 14])])
    assert (task.scheme, task.classes) == ("bio", ["B-LOC", "B-PER", "I-LOC", "I-PER", "O"])
    assert task.problem(X[:1], y[:1]).space.size == task.problem(X[1:3], y[1:3]).space.size


def test_costs_trade_precision_for_recall():
    (X, y), (X_test, y_test) = noisy_entities(100, 0), noisy_entities(200, 1)
    costs = ("hamming", {("B-A", "O"): 8, ("I-A", "O"): 8})
    plain, eager = (chunk_report(y_test, SequenceSVM(C=0.1, loss=c).fit(X, y).predict(X_test)) for c in costs)
    assert eager.n_predicted > 1.1 * plain.n_predicted
    assert eager.precision < plain.precision


def test_calibrated_probabilities_match_new_data(tmp_path):
    model = SequenceSVM(C=0.1).fit(*noisy_entities(100, 0)).calibrate(*noisy_entities(1000, 1))
    X, y = noisy_entities(1000, 2)
    tokens = zip(model.predict_tokens(X), y, strict=True)
    spans = zip(model.predict_spans(X), map(chunks, y), strict=True)
    for outcomes in (
        [(token.probability, token.label == tag) for pair in tokens for token, tag in zip(*pair, strict=True)],
        [(span.probability, span[:3] in truth) for found, truth in spans for span in found],
    ):
        quarters = [part.mean(axis=0) for part in np.array_split(np.array(sorted(outcomes, key=lambda o: o[0])), 4)]
        assert all(abs(claimed - right) < 0.05 for claimed, right in quarters)
        assert quarters[0][0] + 0.25 < quarters[-1][0]
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").predict_spans(X[:9]) == model.predict_spans(X[:9])
    assert model.fit(X[:20], y[:20]).predict_tokens(X[:1])[0][0].probability is None


def test_explanations_add_up_to_the_margin():
    model = stored.train()
    for x in stored.INPUTS[:3]:
        for position, token in enumerate(model.predict_tokens([x])[0]):
            for top in (None, 1):
                why = model.explain(x, position, top)
                assert (why.label, why.margin) == (token.label, pytest.approx(token.margin))
                assert sum(amount for _, amount in why.features) == pytest.approx(why.margin)
    why = model.explain([["Oslo", "N"]], 0)
    weights = dict(zip(model.classes_, model.coef_[:, model.feature_names_.index("U0:Oslo")], strict=True))
    assert dict(why.features)["U0:Oslo"] == pytest.approx(weights[why.label] - weights[why.rival])
    only = SequenceSVM().fit(*tagged("a/B-X b/I-X"))
    assert only.explain(["a"], 0) == ("B-X", None, np.inf, [])


@pytest.mark.parametrize("labels", [[-7, 900], [False, True], [2.0, 40.0], [":", "#"]])
def test_labels_come_back_as_given(labels, tmp_path):
    X, y = [["note", "9:30", "note"], ["9:30"]], [[*labels, labels[0]], labels[1:]]
    SequenceSVM(C=10).fit(X, y).save(tmp_path / "model")
    assert repr(load(tmp_path / "model").predict(X)) == repr(y)


def test_a_feature_with_a_negative_sum_is_kept():
    X, y = [[{"t": -3.0}], [{"t": 2.0}]] * 5, [["cold"], ["warm"]] * 5
    assert SequenceSVM(C=1, min_count=2).fit(X, y).score(X, y) == 1


def test_score_weighs_each_token_by_its_sequence():
    model = SequenceSVM(C=10).fit(*tagged("a/X b/Y"))
    X, y = tagged("a/X b/Y", "a/Z")
    assert (model.score(X, y), model.score(X, y, [1, 6])) == (pytest.approx(2 / 3), 0.25)


def test_threads_change_nothing():
    X, y = noisy_entities(1500, 0)
    one, *others = (SequenceSVM(C=0.01, rescaling="slack", tol=0.05, n_jobs=n).fit(X, y) for n in (1, 2, 4))
    for model in others:
        assert np.array_equal(model.coef_, one.coef_)
        assert model.predict(X) == one.predict(X)
    assert one.predict(X)[-3:] == one.predict(X[-3:])
    with pytest.raises(InputError, match="sample 1499: the constraints allow no tagging"):
        others[0].predict(X, [None] * 1499 + [{0: "I-A"}])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_clone_pickle_and_save(kernel, tmp_path):
    X, y = noisy_entities(20, 0)
    model = pickle.loads(pickle.dumps(SequenceSVM(C=3, kernel=kernel, forbidden=[("I-A", "I-A")])))
    with pytest.raises(NotFittedError):
        model.predict(X)
    model.fit(X, y).save(tmp_path / "model")
    assert "C=3" in repr(clone(model))
    assert not hasattr(clone(model), "classes_")
    for twin in (pickle.loads(pickle.dumps(model)), load(tmp_path / "model")):
        assert np.array_equal(np.vstack(twin.max_marginals(X)), np.vstack(model.max_marginals(X)))
        assert kernel == "linear" or np.array_equal(twin.support_, model.support_)


def test_grid_search_in_processes():
    search = GridSearchCV(SequenceSVM(), {"C": [0.01, 0.1]}, cv=2, n_jobs=2, error_score="raise")
    assert search.fit(*noisy_entities(40, 0)).best_score_ > 0.75


def test_a_pruned_model_with_edges_is_saved_whole(tmp_path):
    model = stored.train()
    before, n_features = model.predict_kbest(stored.INPUTS, 3), len(model.feature_names_)
    assert model.prune().predict_kbest(stored.INPUTS, 3) == before
    model.prune(12).save(tmp_path / "model")
    assert 0 < np.count_nonzero(model.coef_) + np.count_nonzero(model.edge_coef_) <= 12
    assert len(model.feature_names_) < n_features
    assert load(tmp_path / "model").predict_kbest(stored.INPUTS, 3) == model.predict_kbest(stored.INPUTS, 3)


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state.update(scheme="other"),
        lambda state: state.update(labels=state["labels"][1:]),
        lambda state: state["weights"].update(links=state["weights"]["links"][1:]),
        lambda state: state["weights"].update(edges=None),
        lambda state: state["weights"].update(unary=[]),
        lambda state: state["calibrations"]["spans"]["probabilities"].fill(2),
    ],
)
def test_stored_state_is_checked(damage):
    task = stored.train()._model
    damage(state := copy.deepcopy(task.to_state()))
    with pytest.raises(ModelFileError):
        SequenceModel(task.params).restore(state)


WORDS = [["a", "b"], ["c"]]
TAGS = [["B-X", "I-X"], ["O"]]


@pytest.mark.parametrize(
    ("params", "X", "y", "message"),
    [
        ({}, WORDS, [["a", "a"], ["a"]], "only one class, 'a'"),
        ({}, WORDS, TAGS[:1], "X has 2 examples but y has 1"),
        ({}, WORDS, [TAGS[0], TAGS[0]], r"sample 1: has 1 token\(s\) but 2 label"),
        ({}, WORDS, ["BI", "O"], "sample 0: expected a list of labels"),
        ({}, WORDS, [["a", None], [["b"]]], "sample 1, token 0: Unknown label type"),
        ({}, WORDS, [[1, np.inf], [0]], "sample 0, token 1: the label is infinite"),
        ({}, ["a b", "c"], TAGS, "sample 0: expected a list of tokens"),
        ({}, [[], []], [[], []], "no tokens"),
        ({}, [[{"len": 1}], [{"len": np.nan}]], [[0], [1]], "sample 1, token 0: .*len"),
        ({"loss": "f1"}, WORDS, TAGS, "loss must be"),
        ({"loss": {("O", "B-Y"): 2}}, WORDS, TAGS, "'B-Y', which is not a training label"),
        ({"kernel": "precomputed"}, WORDS, TAGS, "is for classes"),
        ({"constraints": "iob3"}, WORDS, TAGS, "constraints must be one of"),
        ({"constraints": "bio"}, WORDS, [["N", "V"], ["N"]], "needs chunk tags"),
        ({"constraints": "bio"}, WORDS, [["B-X", "E-X"], ["O"]], "takes B, I and O tags"),
        ({"constraints": "bioes"}, WORDS, TAGS, "sample 0, token 1: 'I-X' followed by the end breaks the bioes"),
        ({"forbidden": [(None, "O")]}, WORDS, TAGS, "sample 1, token 0: the start followed by 'O' is forbidden"),
        ({"forbidden": [("O", "Z")]}, WORDS, TAGS, "forbidden names 'Z'"),
        ({"forbidden": ("O", "O")}, WORDS, TAGS, "pairs of labels"),
        ({"forbidden": 3}, WORDS, TAGS, "pairs of labels"),
    ],
)
def test_bad_training_input(params, X, y, message):
    with pytest.raises(InputError, match=message):
        SequenceSVM(**params).fit(X, y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.predict(WORDS, [None]), "an entry for each of the 2"),
        (lambda m: m.predict(WORDS, [None, ["O", "O"]]), "sample 1: allowed must be"),
        (lambda m: m.predict(WORDS, [None, {1: "O"}]), "sample 1: allowed names position 1"),
        (lambda m: m.predict(WORDS, [{1: "Z"}, None]), "sample 0, token 1: allowed names 'Z'"),
        (lambda m: m.predict(WORDS, [None, {0: []}]), "sample 1: the constraints allow no tagging"),
        (lambda m: m.predict_spans(WORDS, [["O", "I-X"], None]), "sample 0: the constraints allow no tagging"),
        (lambda m: m.predict_kbest(WORDS, 0), "k must be"),
        (lambda m: m.explain(WORDS[0], 2), "position 2"),
        (lambda m: m.calibrate(WORDS, [[1, 2], [3]]), "calibration needs"),
        (lambda m: m.calibrate(WORDS, TAGS[::-1]), "sample 0: has 1 true labels but 2"),
        (lambda m: m.prune(0), "max_weights must be"),
        (lambda m: m.prune(threshold=np.nan), "threshold must be"),
        (lambda m: random_model("none").prune(3), "this model has none"),
        (lambda m: random_model("none", kernel="rbf").explain(np.ones((1, 3)), 0), "needs the linear kernel"),
        (lambda m: random_model("none").predict([np.ones((1, 3)), np.full((1, 3), np.inf)]), "sample 1, token 0"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises(InputError, match=message):
        call(SequenceSVM().fit(WORDS, TAGS))


def test_scores_that_overflow_are_refused():
    model = SequenceSVM(C=10).fit([np.array([[0.2]]), np.array([[-0.2]])], [[0], [1]])
    for huge in ([[1e308]], [[3e307]] * 9):
        with pytest.raises(InputError, match=r"sample 1, token 0: .* overflow"):
            model.predict([np.ones((1, 1)), np.array(huge)])


def test_a_sequence_beyond_the_memory_limit_is_refused(monkeypatch):
    model = SequenceSVM().fit(WORDS, TAGS)
    monkeypatch.setenv("STRUCTMARGIN_MAX_SEARCH_BYTES", "10000")
    with pytest.raises(LimitError, match=r"sample 1: .*STRUCTMARGIN_MAX_SEARCH_BYTES"):
        model.predict([["a"], ["a"] * 100])


def test_no_sequences_and_empty_ones():
    model = stored.train()
    for method in (model.predict, model.predict_tokens, model.predict_spans):
        assert (method([]), method([[], []])) == ([], [[], []])
    assert model.max_marginals([[]])[0].shape == (0, 5)
