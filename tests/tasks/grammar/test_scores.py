"""Bracket scores, against EVALB's own results and small cases worked out in the comments."""

import re

import pytest

from structmargin import InputError
from structmargin.metrics import EvalbParameters, bracket_f1, bracket_scores

GOLD = "(S (NP (N cats)) (VP (V give) (PRT (RP up))) (. .))"


def counts(scores):
    return scores.n_matched, scores.n_true, scores.n_predicted


def test_evalb_mode_gives_evalbs_results_for_each_sentence_and_in_all(data):
    folder = data / "formats" / "evalb"
    gold, test = ((folder / name).read_text().splitlines() for name in ("sample.gld", "sample.tst"))
    parameters = EvalbParameters.from_text((folder / "sample.prm").read_text())
    rows = [
        line.split() for line in (folder / "sample.rsl").read_text().splitlines() if re.match(r" +\d+ +\d+ +\d ", line)
    ]
    for true, predicted, row in zip(gold, test, rows, strict=True):
        scores = bracket_scores([true], [predicted], "evalb", parameters)
        assert (scores.n_errors + 2 * scores.n_unparsed, *counts(scores)) == tuple(int(row[k]) for k in (2, 5, 6, 7))
    scores = bracket_scores(gold, test, "evalb", parameters)
    assert (scores.n_sentences, scores.n_errors, scores.n_unparsed) == (17, 5, 2)
    shares = (scores.recall, scores.precision, scores.exact_match, scores.tag_accuracy)
    assert [round(100 * share, 2) for share in shares] == [87.76, 90.53, 52.94, 98.15]


def test_the_default_parameters_are_those_of_collins(data):
    theirs = EvalbParameters.from_text((data / "formats" / "evalb" / "COLLINS.prm").read_text())
    assert theirs == EvalbParameters()


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        ("(S (NP-SBJ=1 (N cats)) (VP (V give) (ADVP (RP up)) (. .)))", (4, 4, 4)),  # tags, PRT and stops are no matter
        ("(S (NP (NP (N cats))) (VP (V give) (PRT (RP up))) (X (. .)))", (4, 4, 5)),  # NP twice; X is emptied
        ("(S (VP (N cats)) (V give) (RP up) (. .))", (1, 4, 2)),
    ],
)
@pytest.mark.parametrize("mode", ["all", "evalb"])
def test_brackets_are_matched_as_multisets(predicted, expected, mode):
    scores = bracket_scores([GOLD], [predicted], mode)
    assert counts(scores) == expected
    assert scores.n_exact == (expected == (4, 4, 4))


@pytest.mark.parametrize(("top", "extra"), [("TOP", 0), ("ROOT", 1), ("", 1)])
def test_only_evalb_mode_counts_the_top(top, extra):
    trees = [f"({top} {GOLD})"]
    assert [bracket_scores(trees, trees, mode).n_true for mode in ("all", "evalb")] == [4, 4 + extra]


@pytest.mark.parametrize("failed", [None, "", "()", "(())", "(UNPARSED (N cats) (V give) (RP up) (. .))"])
def test_a_failed_parse_counts_against_recall_except_in_evalb_mode(failed):
    counted, skipped = (bracket_scores([GOLD, GOLD], [GOLD, failed], mode) for mode in ("all", "evalb"))
    assert (counted.precision, counted.recall, counted.exact_match, counted.n_unparsed) == (1, 0.5, 0.5, 1)
    assert (skipped.recall, skipped.exact_match, skipped.n_unparsed) == (1, 1, 1)


def test_the_true_tags_decide_what_is_punctuation():
    true = "(NP (NP (NNS dogs) (POS ')) (NN bowl))"
    predicted = true.replace("POS", "''")
    assert bracket_f1([true], [predicted]) == 1
    assert bracket_scores([true], [predicted], "evalb").n_errors == 1


def test_nothing_to_score_divides_by_no_zero():
    assert bracket_f1([], []) == bracket_f1(["(N a)"], ["(N a)"]) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([GOLD, GOLD], [GOLD, "(S (N a))"]), "sample 1: the true tree has 4 words and the predicted 1"),
        (([GOLD], [GOLD[:-1]]), "sample 0: line 1: .* lacks 1 closing"),
        (([GOLD], []), "same length"),
        (([GOLD], [GOLD], "EVALB"), "mode must be"),
    ],
)
def test_trees_that_cannot_be_compared_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        bracket_scores(*arguments)
