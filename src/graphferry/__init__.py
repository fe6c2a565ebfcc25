"""Prune a model for inference, export it to ONNX and serve it over gRPC."""

import os

from graphferry.errors import GraphferryError

# onnxruntime reads this when it is imported, and otherwise reports usage to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = ["GraphferryError"]
