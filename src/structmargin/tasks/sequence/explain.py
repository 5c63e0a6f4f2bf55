"""Why one token got its label."""

from collections import defaultdict

import numpy as np

from structmargin.engine.scoring.rows import SparseRows

from .features.sequences import EncodedSequences, SequenceEncoder
from .search.chain import split_links
from .weights import ChainWeights


def contributions(
    weights: ChainWeights,
    encoder: SequenceEncoder,
    encoded: EncodedSequences,
    token: int,
    paths: tuple[np.ndarray, np.ndarray],
    margin: float,
    top: int | None,
) -> list[tuple[str, float]]:
    """Split the margin between a sequence's best path and a rival path into the contributions of a token's features.

    `paths` holds the best path and then the rival. The `top` largest contributions are named, and the rest are summed.
    """
    scorers, k = weights.linear("explain"), weights.n_labels
    labels = [path[token] for path in paths]
    named: dict[str, float] = defaultdict(float)

    def add_block(names: list[str], values: np.ndarray, matrix: np.ndarray, parts: list[int]) -> None:
        for name, amount in zip(names, (values * (matrix[:, parts[0]] - matrix[:, parts[1]])).tolist(), strict=True):
            named[name] += amount

    if encoded.sparse is not None:
        indices, values = _row(encoded.sparse, token)
        add_block(encoder.feature_names(indices), values, scorers[0].matrix[indices], labels)
    if encoded.dense is not None:
        names = encoder.feature_names(encoder.n_sparse + np.arange(encoder.n_dense))
        add_block(names, encoded.dense[token], scorers[-1].matrix, labels)
    if weights.edges is not None and encoded.edges is not None:
        for t in range(max(token, 1), min(token + 2, len(paths[0]))):
            indices, values = _row(encoded.edges, t)
            label_pairs = [path[t - 1] * k + path[t] for path in paths]
            add_block(encoder.edge_names(indices), values, weights.edges.matrix[indices], label_pairs)

    ranked = sorted(named.items(), key=lambda item: -abs(item[1]))
    shown = ranked[:top]
    shown.append(("(other features)", sum(amount for _, amount in ranked[len(shown) :])))
    if (intercept := scorers[0].intercept) is not None:
        shown.append(("(intercept)", float(intercept[labels[0]] - intercept[labels[1]])))
    shown.append(("(transitions)", _transition_score(weights, paths[0]) - _transition_score(weights, paths[1])))
    if np.count_nonzero(paths[0] != paths[1]) > 1:
        shown.append(("(other tokens)", margin - sum(amount for _, amount in shown)))
    return sorted((item for item in shown if item[1]), key=lambda item: -abs(item[1]))


def _row(rows: SparseRows, token: int) -> tuple[np.ndarray, np.ndarray]:
    entries = slice(rows.indptr[token], rows.indptr[token + 1])
    indices = rows.indices[entries]
    return indices, rows.values[entries] if len(rows.values) else np.ones(len(indices))


def _transition_score(weights: ChainWeights, path: np.ndarray) -> float:
    pairs, first, last = split_links(weights.links, weights.n_labels)
    return float(first[path[0]] + pairs[path[:-1], path[1:]].sum() + last[path[-1]])
