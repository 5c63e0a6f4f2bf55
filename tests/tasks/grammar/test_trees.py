"""Reading and writing trees, and binarising them."""

import io
import tarfile
from itertools import product

import nltk
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structmargin import InputError, LimitError, Tree, read_treebank
from structmargin.io.source import Source, sources
from structmargin.tasks.grammar.binarising import Derivations, derive
from structmargin.tasks.grammar.formats import detect_format, read_sentences, write_trees
from structmargin.tasks.grammar.grammar import Grammar, RuleCounts
from tests.tasks.grammar import brute

PENN = """\
( (S-TPC=2
    (NP-SBJ-1 (-LRB- -LRB-) (NNS Cats) (-RRB- -RRB-))
    (VP (VBP try)
      (S (NP-SBJ (-NONE- *-1)) (VP (TO to) (VP (VB nap) (NP (-NONE- *))))))
    (. .) ))
"""
CLEAN = "( (S (NP (-LRB- -LRB-) (NNS Cats) (-RRB- -RRB-)) (VP (VBP try) (S (VP (TO to) (VP (VB nap))))) (. .)))"


def read(text):
    return read_treebank(Source.from_text(text, "bank.mrg"))


def undone(trees, *settings):
    derivations = Derivations.of(derive(tree, *settings) for tree in trees)
    grammar = Grammar(RuleCounts.of(derivations))
    words, lengths = [tree.words for tree in trees], np.array([len(tree.words) for tree in trees])
    return [tree.phrases for tree in grammar.trees(grammar.encode(derivations), words, words, lengths, None)]


def test_cleaning_drops_empty_elements_indices_and_function_tags():
    (tree,) = read(PENN)
    assert str(tree.cleaned()) == CLEAN
    assert [label for label, _, _ in tree.cleaned(function_tags=True).phrases[:2]] == ["S-TPC", "NP-SBJ"]
    assert tree.tagged()[:3] == [("(", "-LRB-"), ("Cats", "NNS"), (")", "-RRB-")]
    assert len(tree.words) == len(tree.tagged()) + 2


@pytest.mark.parametrize("top", ["", "TOP", "ROOT"])
def test_the_top_is_kept_but_is_no_phrase(top):
    tree = Tree.from_string(text := f"({top} (S (V go)) (. !))")
    assert (tree.wrapper, tree.phrases, str(tree)) == (top, (("S", 0, 1),), text)
    assert undone([tree], 1, None) == [tree.phrases]


def test_layout_makes_no_difference():
    one_line = " ".join(PENN.split())
    for text in (
        f"{one_line}{one_line}",
        f"# a note (\n\n{one_line}\r\n\r\n\r\n{PENN}",
        (one_line.replace("(", "( ").replace(")", " )").replace(" ", "\t") + "\n") * 2,
        one_line.replace(" ", "\n") + " " + PENN,
    ):
        assert read(text) == read(PENN) * 2


def test_a_folder_and_an_archive_are_read_in_order_of_name(tmp_path):
    (tmp_path / "bank").mkdir()
    with tarfile.open(tmp_path / "bank.tar.gz", "w:gz") as archive:
        for name in "ba":
            (tmp_path / "bank" / name).write_text(text := f"(S (N {name}))")
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    for path in ("bank", "bank.tar.gz"):
        assert [tree.words for tree in read_treebank(tmp_path / path)] == [("a",), ("b",)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(S (N a))\n\n(S (N b)\n  (V c)\n", "line 3: the tree that starts here lacks 1 closing"),
        ("(S (N a))\n(S (N b)\n(S (N c))\n(S (N d))\n", "line 2: the tree that starts here lacks 1 closing"),
        ("( (S (N a)) )\n( (S (N b)\n )\n( (S (N c)) )\n", "line 2: the tree that starts here is not closed"),
        ("(S (N a))\n(S\n (N b)))\n", r"line 2: the tree that starts here has a '\)' too many"),
        ("(S (N a))\n(S\n (N b))\n)\n", r"line 2: the tree that starts here has a '\)' too many"),
        ("(S (N a))\n(S\n (NP (N b)))\n (V c))\n", r"line 2: the tree that starts here has a '\)' too many"),
        ("\n(NP (N tea) or (N milk))", r"line 2: the word 'or' in \(NP \.\.\.\) has no tag"),
        ("(S (N a) (NP))", r"line 1: \(NP\) has no word"),
        ("(S (N a))\ncats nap\n", "line 2: 'cats' stands outside any tree"),
    ],
)
def test_a_fault_names_the_file_and_the_line_where_its_tree_starts(text, message):
    with pytest.raises(InputError, match=f"^bank.mrg, {message}"):
        read(text)


def test_a_tree_5000_deep_is_read_written_drawn_and_binarised():
    text = "(A " * 5000 + "(x p)" + ")" * 5000
    tree = Tree.from_string(text)
    assert str(tree) == text
    assert tree.draw().count("\n") == 5000
    assert Tree.from_nltk(tree.to_nltk()) == tree
    branching = Tree.from_string("(A (x p) " * 5000 + "(x p)" + ")" * 5000)
    assert undone([tree, branching], 1, None) == [tree.phrases, branching.phrases]


def test_a_deeper_tree_is_refused_by_name():
    with pytest.raises(LimitError, match=r"bank.mrg, line 2: the tree's depth.*STRUCTMARGIN_MAX_TREE_DEPTH"):
        read("\n" + "(A " * 200_000)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(
        st.lists(st.sampled_from([*"()- a#\n\t\xa0\u2028é\\", "LRB", "U0020"]), min_size=1).map("".join), min_size=1
    )
)
def test_any_words_survive_writing_and_reading(words):
    tree = Tree(tuple(words), ("X",) * len(words), (("S", 0, len(words)),))
    (back,) = read(write_trees([tree]))
    if not any("-LRB-" in word or "-U0020-" in word for word in words):  # which are spellings already
        assert back == tree
    assert str(back) == str(read(str(back))[0])
    assert len(back.words) == len(words)


def test_mutated_files_give_trees_or_a_clear_error():
    random, outcomes = np.random.default_rng(0), set()
    for _ in range(1000):
        characters = list(PENN * 2)
        for place in random.integers(len(characters), size=random.integers(1, 4)):
            characters[place] = random.choice(["", "(", ")", "()", " ", "\n", "x", "#"])
        try:
            trees = read("".join(characters))
        except InputError as error:
            assert str(error).startswith("bank.mrg, line ")
            outcomes.add("error")
        else:
            assert read(write_trees(trees)) == trees
            outcomes.add("trees")
    assert outcomes == {"error", "trees"}


def test_nltk_trees_go_in_and_out():
    theirs = nltk.Tree.fromstring(PENN)
    assert Tree.from_nltk(theirs) == Tree.from_string(PENN)
    assert Tree.from_string(PENN).to_nltk() == theirs
    assert Tree.from_nltk(nltk.Tree("S", [nltk.Tree("N", ["f(x) y"])])).words == ("f(x) y",)


def test_drawing():
    drawn = Tree.from_string("(S (NP (D the) (N cat)) (VP (V naps)))").draw()
    assert drawn.split("\n") == ["S", "├─ NP", "│  ├─ D the", "│  └─ N cat", "└─ VP", "   └─ V naps"]


@pytest.mark.parametrize("context", list(product((0, 1, 2), (0, 1, None))))
def test_binarising_is_undone_exactly(context):
    random = np.random.default_rng(0)
    trees = [brute.random_tree(random, n % 12 + 1, labels=["A", "B", "@A", "x"]) for n in range(40)]
    trees += map(Tree.from_string, ["(x p)", "( (x p) (y q) (x r))", "(A (x p) (y q) (B (x p)) (y q) (x r))"])
    assert undone(trees, *context) == [tree.phrases for tree in trees]


@pytest.mark.parametrize(
    ("archive", "n_trees", "n_words"),
    [
        ("craft/penn.tar.gz", 30_830, 793_651),
        ("ptb-sample/combined.tar.gz", 3_914, 94_084),
        ("gum/const.tar.gz", 15_492, 268_089),
    ],
)
def test_public_treebanks_have_their_known_sizes_and_survive_binarising(data, archive, n_trees, n_words):
    trees = [tree.cleaned() for tree in read_treebank(sources(data / archive))]
    assert (len(trees), sum(len(tree.words) for tree in trees)) == (n_trees, n_words)
    sample = trees[::20]  # benchmarks.quality.grammar takes them all
    assert undone(sample, 1, 1) == [tree.phrases for tree in sample]


PAIRS = [[("cats", "N"), ("nap", "V")], [("1/2", "N")]]
WORDS = [["cats", "nap"], ["1/2"]]


@pytest.mark.parametrize(
    ("text", "format", "sentences"),
    [
        ("(S (N cats) (V nap))\n(N 1/2)", "penn", PAIRS),
        ("# note\n(\n(S (N cats) (-NONE- *) (V nap)))\n(N 1/2)", "penn", PAIRS),
        ("cats/N\tnap/V\n\n1/2/N", "tagged", PAIRS),
        ("cats N B\nnap V B\n\n1/2 N O\n", "conll", PAIRS),
        ("cats\nnap\n\n1/2\n", "conll", WORDS),
        ("cats nap\n\n\n1/2\n", "text", WORDS),
        ("N V\nN V\n", "text", [["N", "V"]] * 2),
        ("and/or 1/2", "text", [["and/or", "1/2"]]),
        ("( A ) cats\n# nap", "text", [["(", "A", ")", "cats"], ["#", "nap"]]),
    ],
)
def test_sentences_to_parse_are_told_apart(text, format, sentences):
    source = Source.from_text(text)
    assert detect_format(source, {"N", "V"}) == format
    assert [tokens for _, tokens in read_sentences(source, format)] == sentences
