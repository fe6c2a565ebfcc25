"""Programs: build or hold one, train it, and prune it for inference."""

import importlib
from typing import TYPE_CHECKING, Any

from graphferry.ir.building.builder import assign, constant, data, parameter
from graphferry.ir.building.checks import check
from graphferry.ir.building.control_flow import cond, function, while_loop
from graphferry.ir.building.dependencies import control_dependencies
from graphferry.ir.building.include import include
from graphferry.ir.building.scan import scan
from graphferry.ir.building.scopes import (
    attribute_scope,
    cuda_graph_scope,
    device_scope,
    gradient_override,
    kernel_scope,
    name_scope,
    precision_scope,
    role_scope,
    stream_scope,
)
from graphferry.ir.operator import Block, Operator, Role
from graphferry.ir.program import Program
from graphferry.ir.types import Kind
from graphferry.ir.variable import Variable

if TYPE_CHECKING:
    import graphferry.ir.nn as nn
    import graphferry.ir.ops as ops
    import graphferry.ir.optim as optim
    from graphferry.ir.autodiff import gradients, register_gradient
    from graphferry.ir.building.composite import components, ragged_data, sparse_data, to_dense

__all__ = [
    "Block",
    "Kind",
    "Operator",
    "Program",
    "Role",
    "Variable",
    "assign",
    "attribute_scope",
    "check",
    "components",
    "cond",
    "constant",
    "control_dependencies",
    "cuda_graph_scope",
    "data",
    "device_scope",
    "function",
    "gradient_override",
    "gradients",
    "include",
    "kernel_scope",
    "name_scope",
    "nn",
    "ops",
    "optim",
    "parameter",
    "precision_scope",
    "ragged_data",
    "register_gradient",
    "role_scope",
    "scan",
    "sparse_data",
    "stream_scope",
    "to_dense",
    "while_loop",
]

# These need every ONNX schema read, which exporting a model file does not.
_HOMES = dict.fromkeys(["components", "ragged_data", "sparse_data", "to_dense"], "building.composite")
_HOMES |= dict.fromkeys(["gradients", "register_gradient"], "autodiff")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
