"""Decoding a single sequence of named features, as a service does on each request.

It runs the readers, scorer and search of a batch, without the steps that cut batches and join their rows. For a few
tokens those would take more time than all the rest. Whatever it declines, faults included, takes the general path.
"""

import math

import numpy as np

from structmargin.engine.scoring.scorers import LinearScorer
from structmargin.limits import SEQUENCE_LENGTH

from .features.attributes import TokenError
from .features.sequences import SequenceEncoder
from .search.chain import Lattice, Sweep
from .weights import ChainWeights, check_lengths, overflows


def decode_one(X: object, encoder: SequenceEncoder, weights: ChainWeights, barriers: np.ndarray) -> Sweep | None:
    """The decoded sweep, if X is a list of one list of tokens and the model is linear in their named features alone."""
    if type(X) is not list or len(X) != 1 or type(tokens := X[0]) is not list or not tokens:
        return None
    scorer = weights.unary[0]
    if not encoder.reads_names_alone or not isinstance(scorer, LinearScorer):
        return None
    starts = np.array((0, len(tokens)), np.int64)
    SEQUENCE_LENGTH.check(len(tokens), "sample 0")
    check_lengths(starts, scorer.n_parts, has_edges=False)
    try:
        unary = scorer.scores(encoder.named_rows(tokens, starts))
    except TokenError:
        return None
    if overflows(unary):
        return None
    sweep = Sweep(Lattice.build(starts, unary, weights.links + barriers))
    return sweep if sweep.decode().item() > -math.inf else None
