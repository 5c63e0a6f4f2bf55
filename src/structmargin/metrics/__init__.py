"""Scores of predictions against references."""

from structmargin.base.metrics import LabelReport, Scores, confusions, token_report
from structmargin.naming import public
from structmargin.tasks.alignment.metrics import q_score
from structmargin.tasks.grammar.metrics import BracketScores, EvalbParameters, bracket_f1, bracket_scores
from structmargin.tasks.sequence.metrics import chunk_f1, chunk_report
from structmargin.tasks.taxonomy.metrics import TaxonomyScores, taxonomy_scores, tree_loss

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

for _definition in (BracketScores, LabelReport, Scores, TaxonomyScores, *map(globals().get, __all__)):
    public(_definition, __name__)
