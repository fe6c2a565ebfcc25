"""Serve ONNX models over the Open Inference Protocol.

A call comes in through one of the `endpoints` to the `service`, which checks it (`protocol`) and queues it
on its model's `models.batcher`. That thread runs what has queued, stacked if `rows` has shown that to be
safe, and answers. `models.repository` keeps the loaded versions in step with the files.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphferry.server.settings import Settings

if TYPE_CHECKING:
    from graphferry.server.lifecycle import Server
    from graphferry.server.protocols.open_inference.client import Client

__all__ = ["Client", "Server", "Settings"]

# Imported on first use: the command line's help needs neither, and a client needs no onnxruntime.
_MODULES = {"Client": "protocols.open_inference.client", "Server": "lifecycle"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
