"""Alignments, treebanks and sentences as other tools write them."""

from pathlib import Path

import pytest

from structmargin import GrammarSVM, InputError, InputWarning, Tree, load, read_alignments
from structmargin.metrics import EvalbParameters, bracket_scores
from structmargin.tasks.homology.formats import read_queries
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


def trusted_pairs(path, **options):
    return [each.pairs[each.trusted].tolist() for each in read_alignments(path, **options)[1]]


def test_a2m_without_dots():
    text = ">h1\nMKaVLAAG\n>h2\nMKVLAAgG\n"
    right = [[[0, 0], [1, 1], [3, 2], [4, 3], [5, 4], [6, 5], [7, 7]]]
    assert trusted_pairs(write("a.a2m", text)) == trusted_pairs(write("a", text), format="a2m") == right
    assert trusted_pairs(write("dots.a2m", ">h1\nMKaVLAA.G\n>h2\nMK.VLAAgG\n")) == right
    assert trusted_pairs("a.a2m", pairing="consecutive") == right
    assert read_alignments("a.a2m")[0] == [("MKAVLAAG", "MKVLAAGG")]
    ((_, _, (_, alignment), *_),) = read_queries("a.a2m", {}, "train")
    assert [alignment.pairs.tolist()] == right


def test_a3m():
    text, right = ">q\nMKVLA\n>r\nMKggVLA\n", [[[0, 0], [1, 1], [2, 4], [3, 5], [4, 6]]]
    assert trusted_pairs(write("a.a3m", text)) == right
    assert trusted_pairs(write("b.a3m", "#5\t1\n>ss_pred\nCHHHC\n>ss_conf\n97789\n" + text)) == right
    with pytest.warns(InputWarning, match="read as A3M"):
        assert trusted_pairs(write("a.fa", text)) == right
    assert trusted_pairs(write("c.a3m", ">q\nMa-K\n>r\nMggVK\n"), trust="all") == [[[0, 0], [2, 4]]]
    with pytest.raises(InputError, match=r"line 3: record 'r' has 4 match columns and 'q' has 5.*--format fasta"):
        read_alignments(write("d.a3m", ">q\nMKVLA\n>r\nMKvLA\n"))


@pytest.mark.parametrize("text", ["# STOCKHOLM 1.0\na MK_LA\nb MKVLA\n//\n", ">a\nMK_LA\n>b\nMKVLA\n"])
def test_an_underscore_is_a_gap(text):
    assert read_alignments(write("a", text))[1][0].gapped == ("MK-LA", "MKVLA")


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
    (path,) = (Path(__file__).parents[1] / "stored/format-1").glob("grammar.ssvm")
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
