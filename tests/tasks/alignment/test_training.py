import pickle
from itertools import product

import numpy as np
import pytest
from Bio.Align import substitution_matrices
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from structmargin import (
    Aligner,
    Alignment,
    AlignmentSVM,
    HomologySVM,
    InputError,
    InputWarning,
    LimitError,
    ModelFileError,
    Profile,
    load,
    read_matrix,
)
from structmargin.engine.objective import Objective
from tests import qp
from tests.tasks.alignment import brute
from tests.tasks.alignment.outputs import enumerated
from tests.tasks.alignment.problems import TIGHT, assert_exact, examples_for, tiny
from tests.tasks.alignment.test_aligner import MODES, biopython

PROTEINS = [("MKVLAAGIWHE-DPST", "MRILA-GLYHEQDPNT"), ("GC-FWNQLK", "GCAYW-ELR"), ("ACDEFGHIKL", "SCNEYG-VRM")]


@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
@pytest.mark.parametrize(("loss", "mode", "solver"), list(product(["pairs", "q", "zero_one"], MODES, qp.SOLVERS)))
def test_alignment_brackets_the_optimum(rescaling, penalty, loss, mode, solver):
    X, y = tiny(len(loss) + len(mode))
    model = AlignmentSVM(C=2, rescaling=rescaling, penalty=penalty, loss=loss, mode=mode, solver=solver, **TIGHT)
    assert_exact(model.fit(X, y), *enumerated(model, y))


@pytest.mark.parametrize("shape", [{"symmetric": True}, {"end_gaps": True}, {"gaps": "linear", "end_gaps": True}])
def test_tied_and_separate_weights(shape):
    (X, y), weights = tiny(1), [1, 0.5, 2, 0, 1, 3]
    model = AlignmentSVM(**shape, **TIGHT).fit(X, y, weights)
    assert_exact(model, *enumerated(model, y), sample_weight=weights)


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
def test_a_prior(rescaling):
    (X, y), prior = tiny(2), Aligner(match=2, mismatch=-0.5, gap_open=-3, gap_extend=0.5)
    model = AlignmentSVM(prior=prior, rescaling=rescaling, **TIGHT).fit(X, y)
    names, examples = enumerated(model, y)
    centre = [getattr(prior, key) if isinstance(key, str) else 2 if key[0] == key[1] else -0.5 for key in names]
    assert_exact(model, names, examples, prior=np.array(centre))


@pytest.mark.parametrize(("rescaling", "solver"), list(product(["margin", "slack"], qp.SOLVERS)))
def test_a_hard_margin(rescaling, solver):
    y = [Alignment.from_gapped(*rows) for rows in [("ABC", "A-C"), ("-BA", "CBA"), ("CA", "CB")]]
    model = AlignmentSVM(C=np.inf, rescaling=rescaling, solver=solver, **TIGHT).fit([(r.a, r.b) for r in y], y)
    qp.assert_brackets(model, qp.optimum(enumerated(model, y)[1], np.inf, rescaling))


@pytest.mark.parametrize(("mode", "symmetric", "rescaling"), list(product(MODES, [False, True], ["margin", "slack"])))
def test_profiles_bracket_the_optimum(mode, symmetric, rescaling):
    (X, y), random = tiny(3), np.random.default_rng(0)
    rows = [[random.normal(size=(len(sequence), 2)) for sequence in pair] for pair in X]
    profiles = [tuple(map(Profile, pair, both)) for pair, both in zip(X, rows, strict=True)]
    model = AlignmentSVM(C=0.3, mode=mode, symmetric=symmetric, rescaling=rescaling, **TIGHT).fit(profiles, y)
    assert_exact(model, *enumerated(model, y, rows=rows))


@pytest.mark.parametrize("mode", MODES)
def test_a_partial_reference_is_completed_through_its_trusted_pairs(mode):
    given = [Alignment("ABCA", "ABA", [(0, 1), (2, 2)], [False, True]), Alignment("CAB", "CB", [(0, 0), (2, 1)])]
    complete = [Alignment("ABCA", "ABA", [(0, 0), (1, 1), (2, 2)]), given[1]]
    model = AlignmentSVM(mode=mode, **TIGHT).fit([(r.a, r.b) for r in given], given)
    assert_exact(model, *enumerated(model, complete, trusted=[[(2, 2)], [(0, 0), (2, 1)]]))


@pytest.mark.parametrize("kind", [AlignmentSVM, HomologySVM])
def test_clone_pickle_save_and_search(kind, tmp_path):
    (X, y), model = examples_for(kind, 12), kind(C=3, start=Aligner(gap_open=-2), tol=0.1)
    assert "C=3" in repr(pickle.loads(pickle.dumps(model)))
    expected = list(model.fit(X, y).predict(X))
    model.save(tmp_path / "m.ssvm")
    for copy in (pickle.loads(pickle.dumps(model)), load(tmp_path / "m.ssvm"), clone(model).fit(X, y)):
        assert (list(copy.predict(X)), copy.get_params()) == (expected, model.get_params())
    assert not hasattr(clone(model), "gap_")
    assert GridSearchCV(model, {"C": [0.01, 0.1]}, cv=2, error_score="raise").fit(X, y).best_score_ > 0.3


@pytest.mark.parametrize("model", [AlignmentSVM(context=True), AlignmentSVM(rescaling="slack"), HomologySVM()])
def test_threads_do_not_change_the_model(model):
    X, y = examples_for(type(model), 70)
    weights = [clone(model).set_params(C=1e-4, tol=0.2, n_jobs=n).fit(X, y)._model.weights for n in (1, 2, 4)]
    assert np.array_equal(weights[0], weights[1])
    assert np.array_equal(weights[0], weights[2])


@pytest.mark.parametrize("model", [AlignmentSVM(context=True), HomologySVM()])
def test_shards_give_the_same_constraints(model):
    X, y = examples_for(type(model), 6)
    X[0], y[0] = (("Z", "A"), ("Z", "A")) if isinstance(model, AlignmentSVM) else (("Z", ["A", "B"]), (0, ("Z", "A")))
    whole, merged = model._new_model(), model._new_model()
    shards = [(X[:1], y[:1]), (X[1:], y[1:])]
    problem = whole.prepare(X, y)
    merged.adopt([merged.survey(*shard) for shard in shards])
    assert merged.survey(*shards[0]).counts.keys() < set(merged.alphabet.symbols)
    w = np.random.default_rng(0).normal(size=problem.space.size)
    expected = problem.search(np.arange(1, 6), w, Objective(), True)
    found = pickle.loads(pickle.dumps(merged)).problem(*shards[1]).search(np.arange(5), w, Objective(), True)
    assert all(np.array_equal(one, other) for one, other in zip(expected[1:], found[1:], strict=True))


def test_a_warm_start_drops_constraints_of_changed_examples():
    X, y = tiny(4)
    model = AlignmentSVM(warm_start=True, **TIGHT).fit(X, y)
    y[0] = Alignment(*X[0], [(2, 0)])
    assert_exact(model.set_params(C=3).fit(X, y), *enumerated(model, y))


def fit_rows(rows, **params):
    return AlignmentSVM(**params).fit([tuple(row.replace("-", "") for row in pair) for pair in rows], rows)


@pytest.mark.parametrize("params", [{"mode": "local"}, {"mode": "semiglobal"}, {"end_gaps": True}, {"gaps": "linear"}])
def test_an_exported_matrix_gives_the_same_scores_in_biopython(params, tmp_path):
    X, y = examples_for(AlignmentSVM)
    model = AlignmentSVM(C=0.01, **params).fit(X[:16], y[:16])
    model.export_matrix(tmp_path / "matrix")
    peer = biopython(substitution_matrices.read(str(tmp_path / "matrix")), model.mode, model.gap_scores_)
    found = model.predict(X)
    assert [one.score for one in found] == pytest.approx([peer.score(*pair) for pair in X], abs=1e-9)
    assert read_matrix(tmp_path / "matrix") == model.to_aligner()
    assert model.to_aligner().align_pairs(X) == found


def test_context_learns_what_a_matrix_cannot():
    # Of two equal letters, the one after X is dropped; and the one before Y.
    rows = [("XAAB", "X-AB"), ("BAAY", "BA-Y"), ("XCCB", "X-CB"), ("BCCY", "BC-Y")]
    X = [tuple(row.replace("-", "") for row in pair) for pair in rows]
    assert fit_rows(rows, C=100).score(X, rows) < 1
    model = fit_rows(rows, C=100, context=True)
    assert model.score(X * 300, rows * 300) == 1
    assert model.context_weights_["gap opening after 'X' here"] > 0
    with pytest.raises(InputError, match="depend on context"):
        model.to_aligner()


@pytest.mark.parametrize("context", [False, True])
def test_lower_case_and_unknown_residues(context, tmp_path):
    model = fit_rows(PROTEINS, context=context, symmetric=True)
    assert ("hydrophobicity here × hydrophobicity here" in model.context_weights_) == context
    assert fit_rows([(a.lower(), b) for a, b in PROTEINS], context=context, symmetric=True).primal_ == model.primal_
    model.save(tmp_path / "m.ssvm")
    (found,), (lowered,) = model.predict([("MKVLW", "MRLW")]), load(tmp_path / "m.ssvm").predict([("mkvlw", "MRLW")])
    assert (found.score, found.cigar) == (lowered.score, lowered.cigar)
    with pytest.warns(InputWarning, match="score 0 with any residue: 'U'"):
        model.predict([("MUW", "MKW")])
    with pytest.raises(InputError, match="sample 1: the second sequence has 'U' as residue 3"):
        fit_rows(PROTEINS, context=context, unknown="error").predict([("M", ""), ("MK", "MKU")])


def test_a_large_alphabet_brackets_the_optimum():
    X, y = tiny(6)
    many = "".join(map(chr, range(0x4E00, 0x4E28)))
    X, y = [*X, (many, "")], [*y, Alignment(many, "", [])]
    model = AlignmentSVM(**TIGHT).fit(X, y)
    assert model._model.layout.first_dense > 0
    assert_exact(model, *enumerated(model, y))


def test_a_proteins_context_is_its_own():
    random, model = np.random.default_rng(0), fit_rows(PROTEINS, context=True, unknown="ignore")
    pairs = [
        tuple(brute.word(random, size, "ACDEFGHIKLMNPQRSTVWY") for size in two)
        for two in random.integers(0, 40, (70, 2))
    ]
    together = model.set_params(n_jobs=2).predict(pairs)
    assert [one.score for one in together] == [model.predict([pair])[0].score for pair in pairs]


def test_case_can_matter():
    assert fit_rows([("Aa", "aB")], ignore_case=False).substitution_.symbols == ("A", "B", "a")


def test_a_wide_profile_has_a_weight_for_equal_columns():
    (X, y), random = tiny(5), np.random.default_rng(0)
    profiles = [tuple(Profile(sequence, random.normal(size=(len(sequence), 40))) for sequence in pair) for pair in X]
    model = AlignmentSVM().fit(profiles, y)
    assert {"column 3 × column 3", "column 3 × column 4"} & set(model.context_weights_) == {"column 3 × column 3"}
    with pytest.raises(InputError, match=r"sample 0: the first sequence has a profile of 0 columns, and .* needs 40"):
        model.predict(X)


def test_a_costly_exact_search_needs_certify_false(monkeypatch):
    monkeypatch.setenv("STRUCTMARGIN_MAX_ALIGNMENT_CELLS", "1000")
    with pytest.raises(LimitError, match=r"sample 0: sequences of 15 and 15 residues.*certify=False"):
        fit_rows(PROTEINS, rescaling="slack")
    assert np.isnan(fit_rows(PROTEINS, rescaling="slack", certify=False).gap_)
    assert fit_rows(PROTEINS).gap_ <= 0.01


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (AlignmentSVM(), [("AC", "A")], [("AC", "A")], "sample 0: the two rows have 2 and 1 columns"),
        (AlignmentSVM(), [("A", "A"), ("AC", "A")], [("A", "A"), ("AG", "A-")], "sample 1: .*differ at residue 2"),
        (AlignmentSVM(), [("ACAC", "AC")], [("AC", "AC")], "occurs twice"),
        (AlignmentSVM(), [("", "")], [("", "")], "all the training sequences are empty"),
        (AlignmentSVM(), ["AC"], [("A", "C")], "sample 0: expected a pair of sequences"),
        (AlignmentSVM(loss="hamming"), [("A", "A")], [("A", "A")], "loss must be one of"),
        (AlignmentSVM(mode="local", end_gaps=True), [("A", "A")], [("A", "A")], "end_gaps needs mode='global'"),
        (HomologySVM(), [("A", ["A", "C"])], [2], "sample 0: the homologue's index is 2"),
        (HomologySVM(), [("A", "AC")], [0], "sample 0: expected a list of candidates"),
        (HomologySVM(), [("A", [])], [0], "sample 0: the list of candidates is empty"),
        (HomologySVM(), [("A", ["A"])], [0], "no example has a decoy"),
        (HomologySVM(), [("A", ["A", "C"]), ("A", ["A", None])], [0, 0], "sample 1: a sequence must be"),
        (HomologySVM(max_rounds=0), [("A", ["A", "C"])], [0], "max_rounds"),
    ],
)
def test_bad_input_is_named(model, X, y, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, y)


def test_a_profile_with_nan_is_refused():
    with pytest.raises(InputError, match="position 1, column 0 of a profile is nan"):
        Profile("AC", [[0.0], [np.nan]])


@pytest.mark.parametrize(
    "change",
    [
        {"weights": np.zeros(500)},
        {"symbols": ["A", "A"]},
        {"symbols": list(range(100_000))},
        {"context": {"protein": True, "neighbours": [], "width": 0}},
        {"context": {"protein": False, "neighbours": [], "width": 10**12}},
    ],
)
def test_a_stored_state_is_checked(change):
    model = fit_rows(PROTEINS)
    with pytest.raises(ModelFileError):
        model._new_model().restore(model._model.to_state() | change)
