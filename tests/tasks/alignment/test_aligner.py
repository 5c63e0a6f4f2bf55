import pickle
from itertools import product

import numpy as np
import pytest
from Bio.Align import PairwiseAligner, substitution_matrices
from Bio.Seq import Seq

from structmargin import Aligner, Alignment, InputError, LimitError, SubstitutionMatrix
from structmargin.metrics import q_score
from structmargin.tasks.alignment.alphabet import Alphabet
from structmargin.tasks.alignment.batch import Batch
from structmargin.tasks.alignment.search.arrays import Anchors
from structmargin.tasks.alignment.search.dynamic_programming import most_violated_alignments
from tests.tasks.alignment import brute

MODES = ["global", "local", "semiglobal"]


def random_scores(random, mode, whole, letters="ABC"):
    """Scores of either sign. Whole ones make ties."""
    numbers = random.normal(size=len(letters) ** 2 + 4) * 2
    numbers = numbers.round() if whole else numbers
    names = ["gap_open", "gap_extend", "end_gap_open", "end_gap_extend"][: 4 if mode == "global" else 2]
    gaps = dict(zip(names, numbers.tolist(), strict=False))
    return SubstitutionMatrix(letters, numbers[4:].reshape(len(letters), -1)), gaps


def rescored(path, a, b, mode, matrix, gaps):
    return brute.score(brute.counts(path, a, b, mode, end_gaps="end_gap_open" in gaps), matrix, gaps)


def biopython(matrix, mode, gaps):
    peer = PairwiseAligner(mode="local" if mode == "local" else "global", substitution_matrix=matrix)
    peer.open_gap_score, peer.extend_gap_score = gaps["gap_open"], gaps["gap_extend"]
    if mode == "semiglobal":
        peer.end_gap_score = 0
    elif "end_gap_open" in gaps:
        peer.open_end_gap_score, peer.extend_end_gap_score = gaps["end_gap_open"], gaps["end_gap_extend"]
    return peer


@pytest.mark.parametrize(("mode", "whole"), list(product(MODES, [False, True])))
def test_equals_brute_force(mode, whole):
    random = np.random.default_rng(0)
    for m, n in [*product(range(5), repeat=2), (1, 17), (2, 9), (9, 2), (2, 8), (2, 7)] * 2:
        a, b, (matrix, gaps) = brute.word(random, m), brute.word(random, n), random_scores(random, mode, whole)
        scores = {path: rescored(path, a, b, mode, matrix, gaps) for path in brute.every_path(m, n, mode == "local")}
        found = Aligner(matrix, mode=mode, **gaps).align(a, b)
        assert found.score == pytest.approx(max(scores.values()))
        assert found.score == pytest.approx(scores[brute.path_of(found)])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("gap_scores", [(-11, -1), (-4, -4), (-1, -3), (-10, -0.5)])
def test_equals_biopython_under_blosum62(mode, gap_scores):
    random, gaps = np.random.default_rng(1), dict(zip(("gap_open", "gap_extend"), gap_scores, strict=True))
    matrix = substitution_matrices.load("BLOSUM62")
    pairs = [tuple(brute.word(random, size, matrix.alphabet) for size in random.integers(1, 90, 2)) for _ in range(30)]
    pairs += [(a, a[:5] + b[:20] + a[9:]) for a, b in pairs]
    peer = biopython(matrix, mode, gaps)
    for (a, b), found in zip(pairs, Aligner("BLOSUM62", mode=mode, **gaps).align_pairs(pairs), strict=True):
        assert found.score == peer.score(a, b) == rescored(brute.path_of(found), a, b, mode, matrix, gaps)


@pytest.mark.parametrize("mode", ["global", "semiglobal"])
def test_long_pairs_with_scores_of_either_sign(mode):
    random = np.random.default_rng(2)
    for _ in range(30):
        a, b, (matrix, gaps) = brute.word(random, 41), brute.word(random, 67), random_scores(random, mode, False)
        found = Aligner(matrix, mode=mode, **gaps).align(a, b)
        peer = biopython(substitution_matrices.Array("ABC", 2, matrix.values), mode, gaps)
        assert found.score == pytest.approx(peer.score(a, b))
        assert found.score == pytest.approx(rescored(brute.path_of(found), a, b, mode, matrix, gaps))


@pytest.mark.parametrize("mode", MODES)
def test_the_counting_search_is_exact_where_the_hull_is_not(mode):
    random, hull_misses = np.random.default_rng(3), 0
    for trial in range(120):
        m, n = [(4, 4), (3, 4), (2, 10), (5, 3), (0, 2), (1, 1)][trial % 6]
        a, b, (matrix, gaps) = brute.word(random, m), brute.word(random, n), random_scores(random, mode, trial % 4 == 0)
        count = min(m, n) - (min(m, n) > 2) * (trial % 5 < 3)
        anchors = np.column_stack([np.sort(random.choice(size, count, replace=False)) for size in (m, n)])
        losses = np.arange(count + 1.0)
        p, q = [(1, 1), (0, 0.5), (0.5, 0.5)][trial // 6 % 3]
        offsets, scales = losses**q - losses**p * random.normal() * 3 + 8 * random.random(count + 1), losses**p

        def violation(path):
            missed = count - len(set(brute.pairs_of(path)) & set(map(tuple, anchors.tolist())))  # noqa: B023
            return missed, offsets[missed] + scales[missed] * rescored(path, a, b, mode, matrix, gaps)  # noqa: B023

        best = max(violation(path)[1] for path in brute.every_path(m, n, mode == "local"))
        batch, alphabet = Batch([(a, b)]), Alphabet("ABC")
        inputs = (Aligner(matrix, mode=mode, **gaps)._scores(alphabet), batch.encode(alphabet, "error"), batch.pairs)
        for exact in (False, True):
            paths, missed = most_violated_alignments(
                *inputs,
                Anchors(np.ascontiguousarray(anchors, np.int64), np.array([[0, len(anchors)]])),
                offsets[None],
                scales[None],
                exact,
            )
            path = brute.path_of(batch.alignments(slice(1), paths, np.zeros(1), mode == "local")[0])
            assert path in brute.every_path(m, n, mode == "local")
            assert violation(path)[0] == missed[0]
            hull_misses += not exact and max(violation(path)[1], 0) < best - 1e-9
        assert max(violation(path)[1], 0) == pytest.approx(max(best, 0))
    assert hull_misses > 0


@pytest.mark.parametrize("mode", MODES)
def test_the_search_in_integers_gives_the_same_alignments(mode, monkeypatch):
    random, narrowed = np.random.default_rng(6), 0
    for trial in range(90):
        matrix, gaps = random_scores(random, mode, True)
        scale, longest = [(1, 40), (0.25, 70), (25, 40), (12, 100), (300, 3), (1, 18)][trial % 6]
        matrix, gaps = SubstitutionMatrix("ABC", scale * matrix.values), {k: scale * v for k, v in gaps.items()}
        sizes = random.integers(0, longest, (8, 2))
        pairs = [(brute.word(random, m), brute.word(random, n)) for m, n in sizes]
        pairs += [(x * sizes[:, 0].max(), y * sizes[:, 1].max()) for x, y in product("ABC", repeat=2)]  # the extremes
        aligner = Aligner(matrix, mode=mode, **gaps)
        narrowed += aligner._scores(Alphabet("ABC")).narrowed(*sizes.max(axis=0))[0].table.dtype == np.int16
        expected = aligner.align_pairs(pairs)
        with monkeypatch.context() as patch:
            patch.setattr("structmargin.tasks.alignment.aligner._NARROW_CELLS", 0)
            found = aligner.align_pairs(pairs)
        assert found == expected
        assert [one.score for one in found] == [one.score for one in expected]
    assert 60 < narrowed < 90


def test_large_or_fractional_scores_stay_in_double_precision():
    pairs = [("W" * 3500, "W" * 3500)]
    assert Aligner("BLOSUM62").align_pairs(pairs)[0].score == 38_500
    assert Aligner(match=0.1).align_pairs(pairs)[0].score == pytest.approx(350)


def test_results_do_not_depend_on_threads_or_company():
    random = np.random.default_rng(4)
    pairs = [tuple(brute.word(random, size) for size in random.integers(0, 700, 2)) for _ in range(90)]
    aligner = Aligner(random_scores(random, "local", False)[0], gap_open=-2.3, gap_extend=-0.7)
    alone = [aligner.align(*pair) for pair in pairs]
    for together in (aligner.align_pairs(pairs), aligner.align_pairs(pairs[::-1], n_jobs=3)[::-1]):
        assert together == alone
        assert [one.score for one in together] == [one.score for one in alone]


def test_a_local_alignment_keeps_its_first_pair_either_way_round():
    aligner = Aligner("BLOSUM62", gap_open=-4, mode="local")
    forward, backward = aligner.align("PKWCD", "GRWCL"), aligner.align("DCWKP", "LCWRG")
    assert (forward.score, forward.gapped, forward.coordinates) == (22, ("KWC", "RWC"), ((1, 4), (1, 4)))
    assert (backward.score, backward.gapped) == (22, ("CWK", "CWR"))


def test_nothing_aligns_locally():
    found = Aligner(gap_open=-2, mode="local").align("CCCC", "GG")
    assert (found.score, found.gapped, found.cigar, found.identity, found.pairs.shape) == (0, ("", ""), "", 0, (0, 2))


def test_case_and_unknown_residues():
    aligner = Aligner("BLOSUM62", gap_open=-11, gap_extend=-1)
    found = aligner.align("mkw", Seq("MKW"))
    assert (found.score, found.identities, found.gapped) == (21, 3, ("mkw", "MKW"))
    with pytest.raises(InputError, match="sample 1: the first sequence has 'U' as residue 2"):
        aligner.align_pairs([("MKW", ""), ("MUW", "MKW")])


def test_opening_cheaper_than_extending():
    found = Aligner(match=2, mismatch=-10, gap_open=-1, gap_extend=-4).align("ACCCT", "AT")
    assert (found.score, found.gapped, found.cigar) == (-5, ("ACCCT", "A---T"), "1M3D1M")


def test_all_scores_tied():
    found = Aligner(match=0, mismatch=0, gap_open=0).align("AB" * 100, "BC" * 100)
    assert (found.score, found.cigar) == (0, "200M")


def test_empty_sequences():
    assert Aligner(gap_open=-3, gap_extend=-1).align("", "ACG").score == -5
    assert Aligner().align("", "").gapped == ("", "")
    assert Aligner().align_pairs([]) == []


def test_tokens_and_other_scripts():
    found = Aligner().align(["the", "big", "cat", 7], ("the", "cat", np.int64(7)))
    assert found.gapped == (["the", "big", "cat", 7], ["the", None, "cat", 7])
    assert Aligner().align("Москва", "мосва").cigar == "3M1D2M"
    many = [([k, k + 1, -1], [k + 1, -1]) for k in range(600)]
    assert {one.cigar for one in Aligner().align_pairs(many)} == {"1D2M"}


def test_a_pair_too_long_is_refused_at_once():
    with pytest.raises(LimitError, match=r"sequences of 200,000 and 200,000 .*STRUCTMARGIN_MAX_SEARCH_BYTES"):
        Aligner().align("A" * 200_000, "C" * 200_000)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Aligner(mode="glocal"), "mode must be"),
        (lambda: Aligner(gap_open=float("nan")), "gap_open must be a finite number"),
        (lambda: Aligner(mode="local", end_gap_open=0), "only in global mode"),
        (lambda: Aligner("PAM30"), "read_matrix"),
        (lambda: Aligner({("A", "A"): 1, ("A", "B"): 0}), "no score for .'B', 'B'"),
        (lambda: SubstitutionMatrix("AB", [[1, np.inf], [0, 1]]), "'A', 'B'. is inf"),
        (lambda: SubstitutionMatrix("AA", np.eye(2)), "twice"),
        (lambda: Aligner().align_pairs(["AC", "AG"]), "sample 0: expected a pair"),
        (lambda: Aligner().align_pairs([("A", "C"), ("A", float("nan"))]), "sample 1: a sequence must be"),
        (lambda: Aligner().align(["a", 1.5], ["a"]), "token 1 is 1.5"),
        (lambda: Alignment("AB", "AB", [(0, 1), (1, 1)]), r"\(1, 1\) follows \(0, 1\)"),
        (lambda: Alignment("AB", "AB", [(0, 2)]), "outside"),
        (lambda: Alignment("AB", "AB", [(0, 0)], [True, True]), "a boolean for each"),
        (lambda: Alignment.from_gapped("A-B", "AB"), "3 and 2 columns"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_an_alignment_from_pairs_or_rows():
    given = Alignment("ACGT", "TCT", [(1, 1), (3, 2)])
    assert given.gapped == ("A-CGT", "-TC-T")
    assert given == Alignment.from_gapped("A--CGT", "-T-C-T") == pickle.loads(pickle.dumps(given))
    assert (given.cigar, given.identity, given.pairs.tolist()) == ("1D1I1M1D1M", 0.4, [[1, 1], [3, 2]])
    local = Alignment("ACGT", "TCT", given.pairs, local=True)
    assert (local.gapped, local.coordinates) == (("CGT", "C-T"), ((1, 4), (1, 3)))
    assert str(local) == "identity 2/3 (66.7%)\n\n2 CGT 4\n  | |\n2 C-T 3"


def test_case_is_trust_only_on_request():
    assert Alignment.from_gapped("aCGt", "AC-T").trusted.all()
    marked = Alignment.from_gapped("aCGt", "AC.T", trust="upper", gaps=".")
    assert (marked.a, marked.trusted.tolist()) == ("ACGT", [False, True, False])
    assert Alignment.from_gapped("acgt", "ac-t", trust="upper").trusted.all()


def test_text_stays_text():
    found = Aligner().align("<b>\x1b", "<b>")
    assert "\x1b" not in str(found)
    assert "<b>" not in found._repr_html_()


def test_q_averages_over_references_with_trusted_pairs():
    references = [("ACG", "ACG"), Alignment("AC", "AC", [(0, 0), (1, 1)], [0, 1]), Alignment("A", "C", [])]
    predictions = [("AC-G", "A-CG"), ("A-C", "-AC"), ("A", "C")]
    assert q_score(references, predictions) == pytest.approx((2 / 3 + 1) / 2)
    with pytest.raises(InputError, match="sample 0: the alignment's second row is not the second sequence"):
        q_score([("ACG", "ACT")], [("ACG", "ACG")])
