"""The patterns that onnxruntime's passes get wrong. Importing this package lists them in `table.FAULTS`."""

from graphferry.runtime.optimizer.faults import (
    activations,
    arithmetic,
    indexing,
    integer_layers,
    norms,
    pooling,
    quantization,
    subgraphs,
)

__all__ = [
    "activations",
    "arithmetic",
    "indexing",
    "integer_layers",
    "norms",
    "pooling",
    "quantization",
    "subgraphs",
]
