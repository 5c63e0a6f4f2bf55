"""structmargin's speed beside its peers', on Linux.

Each module in `AREAS` has a list `ROWS` of `Race`, `Growth` and `Limit` entries (see `rows.py`).
"""

AREAS = (
    "sequence",
    "sequence_shapes",
    "one_call",
    "multiclass",
    "multilabel",
    "joint_kernels",
    "structure",
    "alignment",
    "grammar",
    "torch_chain",
    "startup",
    "scaling",
    "kernels",
)
