"""Reverse-mode differentiation. Gradients are ordinary operators, so they can be differentiated in turn."""

from graphferry.ir.autodiff import (
    elementwise,
    layers,
    movement,
    recurrent,
    reductions,
    tensor_arrays,
    windows,
)
from graphferry.ir.autodiff.backward import gradients
from graphferry.ir.autodiff.registry import RULES, Step, register_gradient

__all__ = [
    "RULES",
    "Step",
    "elementwise",
    "gradients",
    "layers",
    "movement",
    "recurrent",
    "reductions",
    "register_gradient",
    "tensor_arrays",
    "windows",
]
