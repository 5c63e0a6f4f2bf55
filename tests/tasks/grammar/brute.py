"""Every derivation of a tiny grammar, with its loss and joint features worked out one step at a time."""

from collections import Counter
from functools import cache

import numpy as np
from scipy import sparse

from structmargin import GrammarSVM, Tree
from structmargin.tasks.grammar.binarising import chain_labels
from structmargin.tasks.grammar.model import GrammarModel
from structmargin.tasks.grammar.search import cky


def random_tree(random, length, labels="AB", tags="xy"):
    """Phrases have up to three children, and some form unary chains, which may repeat a label."""

    def pick(choices):
        return choices[random.integers(len(choices))]

    def build(n):
        if n == 1:
            text = f"({pick(tags)} {pick('pqr')})"
        else:
            cuts = np.sort(random.choice(np.arange(1, n), min(n - 1, pick([1, 1, 2])), replace=False))
            text = f"({pick(labels)} {' '.join(map(build, np.diff([0, *cuts, n])))})"
        while random.random() < 0.2:
            text = f"({pick(labels)} {text})"
        return text

    return Tree.from_string(build(length))


def prepared(trees, **params):
    task = GrammarModel(GrammarSVM(**params).get_params())
    return task, task.prepare([tree.tagged() for tree in trees], trees)


def derivations(grammar, tags):
    """As tuples of steps, parents first and left first. A tag that the grammar lacks may be any that it has."""

    @cache
    def above(symbol, i, j):
        return [
            ((i, k, j, rule, chain), *rest)
            for chain in grammar.chains
            if chain[0] == symbol
            for k, rule, rest in below(chain[-1], i, j)
        ]

    @cache
    def below(symbol, i, j):
        if j == i + 1:
            fits = (
                symbol[1] in grammar.tags and symbol[0] == 0 and (symbol[1] == tags[i] or tags[i] not in grammar.tags)
            )
            return [(i, None, ())] * fits
        return [
            (k, rule, left + right)
            for rule in grammar.binaries
            if rule[0] == symbol
            for k in range(i + 1, j)
            for left in above(rule[1], i, k)
            for right in above(rule[2], k, j)
        ]

    return [steps for root in grammar.roots for steps in above(root, 0, len(tags))]


def phrases(steps):
    return tuple((label, i, j) for i, _, j, _, chain in steps for label in chain_labels(chain))


def loss(name, true, predicted):
    if name == "zero_one":
        return float(true != predicted)
    errors = (Counter(true) - Counter(predicted)).total() + (Counter(predicted) - Counter(true)).total()
    return errors if name == "brackets" else errors / max(1, len(true) + len(predicted))


def joint_features(task, tree, outputs):
    """A sparse row of Ψ for each derivation, laid out as the flat weights are."""
    grammar, tables = task.grammar, task.grammar.tables
    rules = {
        rule: k for k, rule in enumerate([*(("2", r) for r in grammar.binaries), *grammar.unaries, *grammar.roots])
    }
    groups = task.features.rows([(tree.words, tree.tags)]) if task.features else []
    widths = [grammar.n_parts, 3 * grammar.n_parts, grammar.n_columns][: len(groups)]
    offsets = np.cumsum([grammar.n_rules, *(rows.n_features * w for rows, w in zip(groups, widths, strict=True))])

    def cell(block, row, part):
        features = groups[block].indices[groups[block].indptr[row] : groups[block].indptr[row + 1]]
        return (offsets[block] + features * widths[block] + part).tolist()

    @cache
    def of_step(step):
        i, k, j, rule, chain = step
        found = [rules[key] for key in (("2", rule), chain) if key in rules]
        if not groups:
            return found
        u = grammar.chains.index(chain)
        joints = [(i, tables.chain[u, cky.START]), (j, tables.chain[u, cky.END])]
        for part in tables.part[tables.labels[tables.label_start[u] : tables.label_start[u + 1]]]:
            found += cell(0, j * (j - 1) // 2 + i, part) + cell(1, i, part) + cell(1, j, 2 * grammar.n_parts + part)
        if rule:
            row = tables.binary[rules["2", rule]]
            found += cell(1, k, grammar.n_parts + row[cky.PART])
            joints += zip((i, k, j), row[:3], strict=True)
        return found + [index for boundary, column in joints if column for index in cell(2, boundary, column)]

    rows = [[rules[steps[0][4][0]], *(index for step in steps for index in of_step(step))] for steps in outputs]
    indptr, indices = np.cumsum([0, *map(len, rows)]), np.array([index for row in rows for index in row], int)
    return sparse.csr_array((np.ones(len(indices)), indices, indptr), shape=(len(rows), offsets[-1]))


def wrong_outputs(task, tree):
    """The phrases of every other tree of the sentence, and a sparse row of δΨ for each."""
    outputs = derivations(task.grammar, tree.tags)
    trees, psi = list(map(phrases, outputs)), joint_features(task, tree, outputs)
    assert len(set(trees)) == len(trees), "a tree has two derivations"
    true = trees.index(tree.phrases)
    others = [k for k in range(len(trees)) if k != true]
    return [trees[k] for k in others], psi[[true] * len(others)] - psi[others]


def flat_weights(task):
    return np.concatenate([task.weights.plain, *(block.matrix.ravel() for block in task.weights.blocks)])
