"""Problems whose inputs are strings of symbols: alignment, homology and grammar.

Their features are counts, so only profiles have a scale. "Separable" means here that a fixed rule made the outputs.
"""

import numpy as np

from structmargin import Aligner, Alignment, AlignmentSVM, GrammarSVM, HomologySVM, Profile, Tree
from tests.tasks.alignment.brute import word
from tests.tasks.alignment.outputs import decoy_outputs, enumerated
from tests.tasks.grammar import brute


def random_word(case):
    return word(case.random, case.count((2, 4), (5, 10)), "ABCDEF" if case.large else "ABC")


def related_pair(case, mode):
    """A word aligned to a changed copy of it: by fixed scores if the problem is separable, and otherwise at random."""
    a = random_word(case)
    b = "".join(case.pick(letter, letter, letter, "A", "B") for letter in a)
    cut = case.random.integers(len(b))
    b = case.pick(b, b[:cut] + b[cut + 1 :], (b[:cut] + "C" + b[cut:])[: len(b)])
    if case.separable:
        teacher = Aligner(match=2, mismatch=-0.7, gap_open=-1.1, gap_extend=-1.1, mode=mode)
        return Alignment(a, b, teacher.align_pairs([(a, b)])[0].pairs)
    n_pairs = max(1, min(len(a), len(b)) - case.pick(0, 1))
    columns = [np.sort(case.random.choice(len(each), n_pairs, replace=False)) for each in (a, b)]
    return Alignment(a, b, np.column_stack(columns))


def profile_rows(case, words):
    """A matrix for each word, or None. Ψ multiplies two words' rows, so their scale is that of degree 2."""
    if not case.chance(0.4, "profiles"):
        return None
    ends = np.cumsum(list(map(len, words)))
    return np.split(case.scaled(case.random.normal(size=(ends[-1], 2)), (10,), degree=2), ends[:-1])


def finish_aligning(case, estimator, X, y, enumerate_outputs, has_profiles):
    case.option("gaps", "linear", "affine")
    case.option("symmetric", False, False, True)
    prior = Aligner(match=2, mismatch=-0.5, gap_open=-1.5, gap_extend=-1.5) if case.chance(0.3, "prior") else None
    model, names = estimator(prior=prior, **case.params), []

    def prior_weight(name):
        if isinstance(name, str):
            return -1.5
        return 0 if len(name) > 2 else 2 if name[0] == name[1] else -0.5

    def outputs():
        names[:], examples = enumerate_outputs(model)
        return {"examples": examples, "prior": None if prior is None else list(map(prior_weight, names))}

    def weights():
        return [model.gap_scores_[name] if isinstance(name, str) else model.substitution_[name] for name in names]

    if not case.large:
        case.outputs, case.weights = outputs, None if has_profiles else weights
    case.finish(model, X, y)


def alignment(case):
    mode = case.option("mode", "global", "global", "local", "semiglobal")
    case.option("loss", "pairs", "pairs", "q", "zero_one")
    if mode == "global":
        case.option("end_gaps", False, True)
    y = [related_pair(case, mode) for _ in range(case.count((3, 6), (100, 150)))]
    X = [(truth.a, truth.b) for truth in y]
    if rows := profile_rows(case, [each for pair in X for each in pair]):
        rows = list(zip(rows[::2], rows[1::2], strict=True))
        X = [tuple(map(Profile, pair, both)) for pair, both in zip(X, rows, strict=True)]
    finish_aligning(case, AlignmentSVM, X, y, lambda model: enumerated(model, y, rows=rows), bool(rows))


def homology(case):
    words, y = [], []
    for _ in range(case.count((3, 6), (100, 150))):
        truth, index = related_pair(case, "local"), case.pick(0, 1, 2)
        decoys = [random_word(case) for _ in range(2)]
        if case.separable:
            decoys = [decoy.translate(str.maketrans("ABCD", "WXYZ")) for decoy in decoys]
        words.append((truth.a, [*decoys[:index], truth.b, *decoys[index:]]))
        y.append((index, Alignment(truth.a, truth.b, truth.pairs, local=True)))
    X = words
    if rows := profile_rows(case, [each for a, candidates in words for each in (a, *candidates)]):
        rows = [(rows[k], rows[k + 1 : k + 4]) for k in range(0, len(rows), 4)]
        X = [(Profile(a, r), list(map(Profile, bs, rs))) for (a, bs), (r, rs) in zip(words, rows, strict=True)]
    finish_aligning(case, HomologySVM, X, y, lambda model: decoy_outputs(model, words, y, rows), bool(rows))


def ruled_tree(case, length):
    """A tree that branches to the right, in which a phrase's first tag decides its label."""
    tag = case.pick("x", "y")
    rest = ruled_tree(case, length - 1) if length > 1 else ""
    return f"({'A' if tag == 'x' else 'B'} ({tag} {case.pick(*'pqr')}) {rest})"


def grammar(case):
    features, loss = case.option("features", "rules", "spans"), case.option("loss", "brackets", "f1", "zero_one")
    lengths = [case.count((2, 3), (2, 5)) for _ in range(case.count((3, 6), (100, 120)))]
    trees = [
        Tree.from_string(ruled_tree(case, length)) if case.separable else brute.random_tree(case.random, length)
        for length in lengths
    ]

    def outputs():
        task = brute.prepared(trees, features=features)[0]
        wrong = [brute.wrong_outputs(task, tree) for tree in trees]
        used = np.unique(np.concatenate([[0], *(differences.indices for _, differences in wrong)]))
        examples = []
        for tree, (others, differences) in zip(trees, wrong, strict=True):
            losses = [0, *(brute.loss(loss, tree.phrases, other) for other in others)]
            examples.append(list(zip(losses, [np.zeros(len(used)), *differences[:, used].toarray()], strict=True)))
        return {"examples": examples}

    if not case.large:
        case.outputs = outputs
    case.finish(GrammarSVM(**case.params), [tree.tagged() for tree in trees], trees)
