"""Read a model, prune it, and write it as ONNX."""

from graphferry.exporter.loading import load
from graphferry.exporter.pipeline import Export, export

__all__ = ["Export", "export", "load"]
