"""Scores of predictions against references."""

from structmargin.base.metrics import confusions, token_report
from structmargin.tasks.alignment.metrics import q_score
from structmargin.tasks.grammar.metrics import EvalbParameters, bracket_f1, bracket_scores
from structmargin.tasks.sequence.metrics import chunk_f1, chunk_report
from structmargin.tasks.taxonomy.metrics import taxonomy_scores, tree_loss

__all__ = [
    "EvalbParameters",
    "bracket_f1",
    "bracket_scores",
    "chunk_f1",
    "chunk_report",
    "confusions",
    "q_score",
    "taxonomy_scores",
    "token_report",
    "tree_loss",
]
