"""Learned scores as other programs and people read them."""

import re

import numpy as np
import pytest
from Bio.Align import PairwiseAligner, substitution_matrices

from structmargin import Aligner, AlignmentSVM, InputError, read_matrix, write_matrix
from tests.cli.commands import run

pytestmark = pytest.mark.usefixtures("in_empty_folder")
ROWS = [("MKVLA-GW", "MRIL-AGW"), ("DEKW--", "DQRWHH"), ("CCAP", "C-AP")]
PAIRS = [tuple(row.replace("-", "") for row in rows) for rows in ROWS]


def test_integers_keep_the_gaps_on_the_scale_of_the_matrix():
    model = AlignmentSVM(end_gaps=True, symmetric=True, C=1).fit(PAIRS, ROWS)
    model.export_matrix("whole.mat", integers=True)
    rounded, gaps = read_matrix("whole.mat"), model.gap_scores_
    exact = np.append(model.substitution_.values, list(gaps.values()))
    written = np.append(rounded.matrix.values, [getattr(rounded, name) for name in gaps])
    assert written.tolist() == np.round(100 * exact / np.abs(exact).max()).tolist()
    with open("whole.mat") as file:
        assert not re.search(r"\d\.\d|-0\b", "".join(line for line in file if "multiplied" not in line))
    peer = PairwiseAligner(substitution_matrix=substitution_matrices.read("whole.mat"))
    peer.open_gap_score, peer.extend_gap_score = rounded.gap_open, rounded.gap_extend
    peer.open_end_gap_score, peer.extend_end_gap_score = rounded.end_gap_open, rounded.end_gap_extend
    assert peer.score(*PAIRS[0]) == rounded.align(*PAIRS[0]).score

    model.save("m")
    assert run("inspect", "m", "--export", "ten.mat", "--integers", "--factor", 10).status == 0
    assert np.array_equal(read_matrix("ten.mat").matrix.values, np.round(10 * model.substitution_.values))
    assert "belong to --export" in run("inspect", "m", "--integers").err


@pytest.mark.parametrize(
    ("gap", "factor", "message"),
    [(-np.inf, None, "-inf"), (-11, 0.01, "every score rounds to 0"), (-11, -1, "positive")],
)
def test_what_cannot_be_rounded(gap, factor, message):
    with pytest.raises(InputError, match=message):
        write_matrix(Aligner("BLOSUM62", gap_open=gap), "a.mat", integers=True, factor=factor)


@pytest.mark.parametrize("prior", [None, "BLOSUM62"])
def test_inspect_leaves_out_pairs_that_training_never_saw(prior):
    AlignmentSVM(prior=prior, C=10).fit(PAIRS, ROWS).save("m")
    text = run("inspect", "m", "--top", 1000).out
    shown = set(re.findall(r"'(.)' with '(.)'", text))
    assert shown and shown <= {(x, y) for a, b in PAIRS for x in a for y in b}
    n_left_out, n_pairs = map(int, re.search(r"Left out: (\d+) of (\d+) pairs", text).groups())
    assert n_left_out == n_pairs - len(shown)
