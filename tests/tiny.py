"""A tiny training set for each estimator. The last examples have a label, residue or rule that the others lack."""

import numpy as np
import pandas as pd

import structmargin as sm
from tests.tasks.custom import own_structures


def multiclass():
    rng = np.random.default_rng(0)
    y = [*"abab" * 3, *"cc"]
    size = rng.normal(size=len(y)) + [ord(label) - 97 for label in y]
    note = [f"{rng.choice(['red', 'green'])} {label * 3} thing number {k % 4}" for k, label in enumerate(y)]
    features = sm.TableFeatures(kinds={"note": "text"})
    return sm.MulticlassSVM(features=features, class_weight="balanced"), pd.DataFrame({"size": size, "note": note}), y


def taxonomy():
    y = [*["men/shoes", "women/shoes", "men/hats"] * 4, "home", "home/lamps"]
    return sm.TaxonomySVM(), np.random.default_rng(1).normal(size=(len(y), 3)), y


def multilabel():
    y = [*[["a"], ["a", "b"], [], ["b", "c"]] * 3, ["d"], ["a", "d"]]
    X = np.random.default_rng(2).normal(size=(len(y), 4)) + [[3 * (k in labels) for k in "abcd"] for labels in y]
    return sm.MultiLabelSVM(pairs="tree"), X, y


def sequence():
    lines = ["Ann/B-PER Lee/I-PER left/O", "Bo/B-PER sees/O Ann/B-PER", "left/O", "Lee/B-PER sees/O"] * 3
    lines += ["in/O Oslo/B-LOC", "Bo/B-PER left/O New/B-LOC York/I-LOC"]
    X, y = ([[token.split("/")[side] for token in line.split()] for line in lines] for side in (0, 1))
    return sm.SequenceSVM(min_count=2), X, y


def alignment():
    y = [("ACGA-C", "AC-AGC"), ("CCGA", "C-GG"), ("GA-", "GAC"), ("AACG", "-ACC")] * 3 + [("ATG", "A-G"), ("TT", "TC")]
    return sm.AlignmentSVM(), [tuple(row.replace("-", "") for row in rows) for rows in y], y


def homology():
    X = [("abca", ["ccc", "abba"]), ("bbac", ["bbcc", "aaa"]), ("cab", ["bb", "caa"])] * 4
    X += [("dda", ["ddb", "cc"]), ("abd", ["c", "abdd"])]
    return sm.HomologySVM(), X, [*[1, 0, 1] * 4, 0, 1]


def search():
    X = ["abcab", "abcb", "abab", "cbacc", "cbcc", "bacc"] * 2 + ["ddab", "ddac"]
    return sm.SearchSVM(), X, [*"xxxyyy" * 2, *"zz"]


def grammar():
    trees = [
        "(S (NP (N cats)) (VP (V see) (NP (NP (N dogs)) (PP (P with) (NP (N tails))))))",
        "(S (NP (N cats)) (VP (V see) (NP (N dogs)) (PP (P with) (NP (N eyes)))))",
        "(S (NP (N dogs)) (VP (V nap)))",
    ] * 4 + ["(S (NP (D the) (N cats)) (VP (V nap)))", "(S (VP (V go) (ADVP (R now))))"]
    X = [[word.rstrip(")") for word in tree.split() if word.endswith(")")] for tree in trees]
    return sm.GrammarSVM(input="words"), X, trees


def graph():
    rng = np.random.default_rng(0)
    y = [list(labels) for labels in ["aabb", "bbba", "aaab"] * 4 + ["aacc", "ccbb"]]
    ring = [(0, 1), (1, 2), (2, 3), (3, 0)]
    X = [(np.eye(3)[[ord(label) - 97 for label in labels]] + rng.normal(size=(4, 3)) / 4, ring) for labels in y]
    return sm.GraphSVM(), X, y


def structural():
    return sm.StructuralSVM(own_structures.Served()), *own_structures.problem(0, n=14)


ALL = [multiclass, taxonomy, multilabel, sequence, alignment, homology, search, grammar, graph, structural]
