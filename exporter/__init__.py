"""Read a model, prune it, and write it as ONNX."""

from graphferry.exporter.pipeline import Export, export
from graphferry.exporter.loading import load

__all__ = ["Export", "export", "load"]
