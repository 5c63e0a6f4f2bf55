"""The paper's losses on the scores of any PyTorch network. They need the extra `torch`."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ModuleNotFoundError("structmargin.torch needs PyTorch: pip install torch", name="torch")

from .alignment import AlignmentLoss
from .chain import Chain
from .graph import GraphLoss
from .span_tree import SpanTreeLoss
from .taxonomy import TaxonomyLoss

__all__ = ["AlignmentLoss", "Chain", "GraphLoss", "SpanTreeLoss", "TaxonomyLoss"]
