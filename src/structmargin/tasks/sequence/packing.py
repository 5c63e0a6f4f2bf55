"""Opens a large tagger for prediction alone, in a fraction of the memory.

Most weights of text features are zero, and about half of the features have no other. Both are left out while the
file is read, so the whole matrix and the whole list of names are never built.
"""

from structmargin.engine.scoring.packed import PackedScorer
from structmargin.storage.migrations import State

from .features.strings import count_stored, select_stored


def packed(features: State, weights: State, n_labels: int) -> PackedScorer | None:
    """The scorer of the named features that have a weight, or None if packing does not pay.

    The other features' names are removed from `features`, the encoder's stored state.
    """
    indexes, stored = features["indexes"], weights["unary"][0]
    if not indexes or "names" not in indexes[0] or "support" in stored:
        return None
    n_features = count_stored(indexes[0]["names"])
    if not PackedScorer.suits(stored, n_features, n_labels):
        return None
    scorer, kept = PackedScorer.from_state(stored, n_features, n_labels).without_unweighted()
    indexes[0]["names"] = select_stored(indexes[0]["names"], kept)
    return scorer
