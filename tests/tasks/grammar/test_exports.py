"""Treebanks and sentences as other tools write them."""

from pathlib import Path

import pytest

from structmargin import GrammarSVM, InputError, Tree, load
from structmargin.metrics import EvalbParameters, bracket_scores
from tests.cli.commands import run

pytestmark = pytest.mark.usefixtures("in_empty_folder")

BANK = """
(S (NP (DT The) (NN firm)) (VP (VBD did) (RB n't) (VP (VB sell) (NP (PRP$ its) (NNS shares)))) (. .))
(S (S (NP (DT The) (NN firm)) (VP (VBD did) (RB n't) (VP (VB sell) (NP (PRP$ its) (NNS shares)))))
   (, ,) (NP (NNS analysts)) (VP (VBD said)) (. .))
(S (`` ``) (NP (NNP Mr.) (NNP Bo)) ('' '') (VP (VBD said) (NP (CD 1,200))) (. .))
"""
RAW = "The firm didn't sell its shares, analysts said."
WORDS = ("The", "firm", "did", "n't", "sell", "its", "shares", ",", "analysts", "said", ".")


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def parsed_words(text, *options):
    trees = run("predict", "m", "-", "--json", *options, stdin=text.encode()).json["predictions"]
    return [Tree.from_string(tree["tree"]).words for tree in trees]


def train_parser(*options):
    outcome = run("train", "grammar", write("bank", BANK), "--input", "words", "-C", 1, "-o", "m", *options)
    assert outcome.status == 0, outcome.err
    return outcome.err


def test_a_raw_sentence():
    assert "Tokenizer: treebank" in train_parser()
    assert "Tokenizer: treebank" in run("inspect", "m").out
    assert parsed_words(f"{RAW}\n{' '.join(WORDS)}\n") == [WORDS] * 2
    assert parsed_words('"Mr. Bo" said 1,200.') == [("``", "Mr.", "Bo", "''", "said", "1,200", ".")]
    assert parsed_words("The cafe\u0301.") == [("The", "caf\u00e9", ".")]
    assert tuple(load("m").tokenize(RAW).words) == WORDS
    assert parsed_words(RAW, "--tokenizer", "whitespace") == [tuple(RAW.split())]


def test_a_chosen_tokenizer_is_stored():
    train_parser("--tokenizer", r"pattern:\w+")
    assert (load("m").tokenizer, parsed_words("its, shares.")) == (r"pattern:\w+", [("its", "shares")])
    with pytest.raises(InputError, match="the tokenizer must be"):
        GrammarSVM(tokenizer="penn").fit([["N"]], ["(S (N a))"])


@pytest.mark.parametrize("text", ["Yes , analysts said .", "The CD firm said", "(analysts said)"])
def test_a_sentence_alone_is_not_taken_for_another_format(text):
    train_parser()
    assert parsed_words(text) == parsed_words(f"{RAW}\n{RAW}\n{text}")[2:]


def test_a_parser_of_format_1_still_cuts_at_spaces():
    (path,) = (Path(__file__).parents[2] / "stored/format-1").glob("grammar.ssvm")
    assert load(path).tokenize("tea,\tand\u00a0rice. ").words == ["tea,", "and\u00a0rice."]


def test_evalb_skips_a_sentence_of_punctuation():
    trees = ["(X (. .))", "(S (NP (N cats)) (VP (V nap)))"]
    scores = bracket_scores(trees, [trees[0], "(S (N cats) (V nap))"], "evalb")
    assert (scores.n_sentences, scores.n_exact, scores.n_errors) == (1, 0, 0)


def test_evalb_obeys_quote_labels():
    possessive = "(S (NP (NP (N cats) (POS ')) (N toys)) (VP (V fell)))"
    quotation = possessive.replace("POS", "''")
    plain = "DELETE_LABEL ''\n"
    quoting = EvalbParameters.from_text(plain + "QUOTE_LABEL POS\nQUOTE_LABEL ''\n")
    for pair in ([possessive], [quotation]), ([quotation], [possessive]):
        assert bracket_scores(*pair, "evalb", EvalbParameters.from_text(plain)).n_errors == 1
        scores = bracket_scores(*pair, "evalb", quoting)
        assert (scores.n_errors, scores.n_matched, scores.n_words, scores.n_right_tags) == (0, 4, 4, 3)
    assert bracket_scores([quotation], [quotation], "evalb", quoting).n_words == 3
