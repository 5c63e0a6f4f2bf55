"""Scores that are there to forbid a column: huge ones, and minus infinity."""

from itertools import product

import numpy as np
import pytest
from Bio.Align import substitution_matrices

from structmargin import Aligner, Alignment, AlignmentSVM, HomologySVM, InputError, SubstitutionMatrix, load
from structmargin.tasks.alignment.alphabet import Alphabet
from structmargin.tasks.alignment.batch import Batch
from structmargin.tasks.alignment.references import anchors_of, completed
from tests.cli.commands import run
from tests.tasks.alignment import brute
from tests.tasks.alignment.test_aligner import MODES, biopython, random_scores, rescored

HUGE = [-1e9, -1e15, -1e30, -1e99, -np.inf]
PLACES = ["gap_extend", "gap_open", "gap_open gap_extend", "end_gap_extend", "end_gap_open end_gap_extend", "matrix"]
CASES = [(mode, places) for mode, places in product(MODES, PLACES) if mode == "global" or "end_" not in places]


def scores_with(huge, places, mode, random):
    matrix, gaps = random_scores(random, mode, False)
    if places == "matrix":
        return SubstitutionMatrix("ABC", np.where(random.random((3, 3)) < 0.4, huge, matrix.values)), gaps
    return matrix, gaps | dict.fromkeys(places.split(), huge)


def assert_best(aligner, a, b, best, rescore):
    if best == -np.inf:
        with pytest.raises(InputError, match=r"every alignment of these sequences.* scores -inf"):
            aligner.align(a, b)
        return
    found = aligner.align(a, b)
    assert [found.score, rescore(brute.path_of(found))] == pytest.approx([best] * 2, rel=1e-12, abs=1e-9)


@pytest.mark.parametrize(("mode", "places"), CASES)
def test_equals_brute_force(mode, places):
    random = np.random.default_rng(0)
    for huge, (m, n) in product(HUGE, [(0, 2), (1, 1), (3, 3), (3, 4), (4, 2), (2, 9)]):
        a, b, (matrix, gaps) = brute.word(random, m), brute.word(random, n), scores_with(huge, places, mode, random)

        def rescore(path):
            return rescored(path, a, b, mode, matrix, gaps)  # noqa: B023

        best = max(map(rescore, brute.every_path(m, n, mode == "local")))
        assert_best(Aligner(matrix, mode=mode, **gaps), a, b, best, rescore)


@pytest.mark.parametrize(("mode", "places"), CASES)
def test_equals_biopython(mode, places):
    random = np.random.default_rng(1)
    for huge, longer in product(HUGE, [0, 0, 1, -3, 11]):
        a, b = brute.word(random, 30), brute.word(random, 30 + longer)
        matrix, gaps = scores_with(huge, places, mode, random)
        if mode == "local":  # Biopython lets a local alignment end in a gap that pays
            gaps = {name: -abs(score) for name, score in gaps.items()}
        finite = {name: max(score, -1e200) for name, score in gaps.items()}  # Biopython errs on infinite end gaps
        best = biopython(substitution_matrices.Array("ABC", 2, matrix.values), mode, finite).score(a, b)

        def rescore(path):
            return rescored(path, a, b, mode, matrix, gaps)  # noqa: B023

        assert_best(Aligner(matrix, mode=mode, **gaps), a, b, best if best > -1e199 else -np.inf, rescore)


@pytest.mark.parametrize(("mode", "huge"), list(product(MODES, [-1e4, -32768, -65536, *HUGE])))
def test_a_batch_large_enough_for_integers(mode, huge, monkeypatch):
    monkeypatch.setattr("structmargin.tasks.alignment.aligner._NARROW_CELLS", 0)
    random = np.random.default_rng(2)
    pairs = [(brute.word(random, 40), brute.word(random, 40)) for _ in range(10)]
    for name in ("gap_extend", "gap_open", "mismatch"):
        ordinary = {"match": 3, "mismatch": -1, "gap_open": -1, "gap_extend": -1, "mode": mode}
        expected, found = (Aligner(**ordinary | {name: score}).align_pairs(pairs) for score in (-150, huge))
        assert [one.score for one in found] == [one.score for one in expected]


def test_the_ratio_to_the_other_scores_is_what_counts():
    found = Aligner(match=1e-20, mismatch=-9e-20, gap_open=-1e-21, gap_extend=-1).align("ACGT", "ACAGTT")
    assert found.score == pytest.approx(3.8e-20, rel=1e-9, abs=0)


def test_the_pair_without_an_alignment_is_named():
    with pytest.raises(InputError, match=r"sample 1: every alignment of these sequences, of 2 and 3 residues"):
        Aligner(gap_open=-np.inf).align_pairs([("AC", "AG"), ("AC", "ACG")])


@pytest.mark.parametrize("score", [np.inf, np.nan, -1e300])
def test_other_extremes_are_refused(score):
    with pytest.raises(InputError, match=r"gap_extend must be .* or -inf"):
        Aligner(gap_extend=score)


def test_a_matrix_shows_its_forbidden_pairs():
    matrix = SubstitutionMatrix("AB", [[2, -np.inf], [-1, 3]])
    assert str(matrix).split() == ["A", "B", "A", "2", "-inf", "B", "-1", "3"]
    assert ">3<" in matrix._repr_svg_() and "nan" not in matrix._repr_svg_()


@pytest.mark.parametrize(("huge", "name"), list(product(HUGE, ["gap_open", "gap_extend", "mismatch"])))
def test_a_reference_is_completed_through_its_trusted_pairs(huge, name):
    random, alphabet = np.random.default_rng(3), Alphabet("ABC")
    for _ in range(6):
        a, b = brute.word(random, 4), brute.word(random, 5)
        reference, batch = Alignment(a, b, [(0, 0), (2, 1)], [False, True]), Batch([(a, b)])
        given = {"mismatch": -0.7, "gap_open": -0.4, "gap_extend": -0.3}
        scores, sequences = Aligner(**given | {name: huge})._scores(alphabet), batch.encode(alphabet, "error")
        [found] = completed([reference], anchors_of([reference]), batch, scores, sequences, None)
        given[name] = -1000
        matrix = SubstitutionMatrix("ABC", np.where(np.eye(3), 1, given["mismatch"]))
        through = [path for path in brute.every_path(4, 5, False) if (2, 1) in brute.pairs_of(path)]
        totals = {path: rescored(path, a, b, "global", matrix, given) for path in through}
        assert totals[brute.path_of(found)] == pytest.approx(max(totals.values()))


ROWS = [("phil-ip", "f-ilpip"), ("ralph", "ralf-"), ("carl", "karl"), ("stephan", "stef--n")]
PAIRS = [(a.replace("-", ""), b.replace("-", "")) for a, b in ROWS]
CANDIDATES = [("carl", ["earl", "karl"]), ("philip", ["philo", "filip"]), ("stephan", ["stephy", "stefan"])]
ESTIMATORS = [(AlignmentSVM, (PAIRS, ROWS)), (HomologySVM, (CANDIDATES, [1, 1, 1]))]


@pytest.mark.parametrize(("make", "data"), ESTIMATORS)
@pytest.mark.parametrize("huge", HUGE)
def test_a_start_may_forbid_gaps(make, data, huge, tmp_path):
    model, mild = (make(start=Aligner(gap_open=score), tol=1e-3).fit(*data) for score in (huge, -100))
    assert model.converged_ and model.primal_ == pytest.approx(mild.primal_, rel=2e-3)
    model.save(tmp_path / "model.ssvm")
    assert load(tmp_path / "model.ssvm").start == Aligner(gap_open=huge)


@pytest.mark.parametrize(("make", "data"), ESTIMATORS)
@pytest.mark.parametrize(("huge", "name"), list(product(HUGE, ["gap_extend", "mismatch"])))
def test_a_prior_that_would_swamp_the_objective_is_refused(make, data, huge, name):
    with pytest.raises(InputError, match=r"the prior has a score of -.*too large"):
        make(prior=Aligner(**{name: huge})).fit(*data)


@pytest.mark.parametrize("huge", ["-1e15", "-inf"])
def test_on_the_command_line(huge, tmp_path):
    data, matrix, model = tmp_path / "pairs.csv", tmp_path / "scores.mat", tmp_path / "model.ssvm"
    data.write_text("AC-GT,ACCGT\nAGGT,A--T\nCAT,CGT\n")
    matrix.write_text(f"  A C G T\nA 1 -1 -1 {huge}\nC -1 1 -1 -1\nG -1 -1 1 -1\nT {huge} -1 -1 1\n")
    train = ("train", "alignment", data, "-o", model)
    for scores in (("BLOSUM62", "--gap-extend", huge), (matrix,)):
        assert run(*train, "--json", "--start", *scores).json["converged"]
        assert run("inspect", model, "--json").json
        refused = run(*train, "--prior", *scores)
        assert refused.status != 0 and "too large to regularise towards" in refused.err
