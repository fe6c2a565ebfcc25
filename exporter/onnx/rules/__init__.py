"""Rules for the operators that opset 21 lacks, or has with another meaning."""

from graphferry.exporter.onnx.rules import newer, older, other_domains

__all__ = ["newer", "older", "other_domains"]
