"""The patterns that onnxruntime's passes get wrong. Importing this package lists them in `table.FAULTS`."""

from graphferry.runtime.optimizer.faults import arithmetic, indexing, norms, quantization

__all__ = ["arithmetic", "indexing", "norms", "quantization"]
