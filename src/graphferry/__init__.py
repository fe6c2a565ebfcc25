"""Prune a model for inference, export it to ONNX and serve it over gRPC."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from graphferry.errors import GraphferryError

if TYPE_CHECKING:
    from graphferry import custom_ops, ir, pipelines
    from graphferry.exporter import export, load
    from graphferry.server import Client
    from graphferry.session import Session

# onnxruntime reads this when it is imported, and otherwise reports usage to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = ["Client", "GraphferryError", "Session", "custom_ops", "export", "ir", "load", "pipelines"]

# Imported on first use: onnx alone takes longer to import than the server takes to start.
_HOMES = {"Client": "server", "export": "exporter", "load": "exporter", "Session": "session"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"graphferry.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"graphferry.{name}")
    raise AttributeError(f"module 'graphferry' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
