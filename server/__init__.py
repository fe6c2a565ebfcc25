"""Serve ONNX models over the Open Inference Protocol.

A call comes in through a port (`transport`) to one of the `protocols`, which makes a job of it. The `core`
queues the job, and runs it together with others if `row_analysis` has shown that to be safe. The
`repository` keeps the loaded versions in step with the files, and `lifecycle` starts and stops it all.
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
