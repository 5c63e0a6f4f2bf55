"""The stated limits on input. An environment variable raises each."""

import os
from dataclasses import dataclass

from .errors import InputError, LimitError


@dataclass(frozen=True)
class Limit:
    """An upper bound, which `STRUCTMARGIN_MAX_<name>` overrides."""

    name: str
    what: str
    default: int

    @property
    def variable(self) -> str:
        return f"STRUCTMARGIN_MAX_{self.name}"

    @property
    def value(self) -> int:
        text = os.environ.get(self.variable)
        if text is None:
            return self.default
        try:
            return int(float(text))
        except (ValueError, OverflowError):
            raise InputError(f"{self.variable} must be a number, not {text!r}") from None

    def check(self, amount: int, place: str) -> None:
        """Refuse an amount above the limit, naming the place where it occurs."""
        if amount > (value := self.value):
            raise LimitError(
                f"{place}: {self.what} is {amount:,}, above the limit of {value:,}. Set {self.variable} to raise it."
            )


FEATURE_INDEX = Limit("FEATURE_INDEX", "the feature index", 100_000_000)
LINE_LENGTH = Limit("LINE_LENGTH", "the line's length in characters", 100_000_000)
SEQUENCE_LENGTH = Limit("SEQUENCE_LENGTH", "the sequence's length", 1_000_000)
TREE_DEPTH = Limit("TREE_DEPTH", "the tree's depth", 10_000)
LABELS = Limit("LABELS", "the number of labels", 100_000)
UNPACKED_BYTES = Limit("UNPACKED_BYTES", "the unpacked size in bytes", 8 * 2**30)
WEIGHT_BYTES = Limit("WEIGHT_BYTES", "the memory needed for the weights in bytes", 8 * 2**30)
SEARCH_BYTES = Limit("SEARCH_BYTES", "the memory needed for one search in bytes", 2 * 2**30)
TABLE_CELLS = Limit(
    "TABLE_CELLS", "the number of cells in an ARFF, JSON or Parquet table, empty ones included", 500_000_000
)
PARSE_LENGTH = Limit("PARSE_LENGTH", "the number of words to parse", 400)
PARSE_STEPS = Limit("PARSE_STEPS", "the worst-case number of steps in an exact search for trees", 200_000_000_000)
ALIGNMENT_CELLS = Limit("ALIGNMENT_CELLS", "the number of cells in an exact search for this objective", 2_000_000_000)
OUTPUTS = Limit("OUTPUTS", "the number of outputs that a structure lists for one input", 1_000_000)
ALIGNMENT_PAIRS = Limit("ALIGNMENT_PAIRS", "the number of pairs drawn from one file", 2_000_000)
