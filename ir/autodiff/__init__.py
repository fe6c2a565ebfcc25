"""Reverse-mode differentiation. Gradients are ordinary operators, so they can be differentiated in turn."""

from graphferry.ir.autodiff import (
    einsum,
    elementwise,
    fourier,
    layers,
    losses,
    matrices,
    movement,
    normalization,
    recurrent,
    reductions,
    resizing,
    sampling,
    scatters,
    tensor_arrays,
    windows,
)
from graphferry.ir.autodiff.backward import gradients
from graphferry.ir.autodiff.registry import RULES, Step, register_gradient

__all__ = [
    "RULES",
    "Step",
    "einsum",
    "elementwise",
    "fourier",
    "gradients",
    "layers",
    "losses",
    "matrices",
    "movement",
    "normalization",
    "recurrent",
    "reductions",
    "register_gradient",
    "resizing",
    "sampling",
    "scatters",
    "tensor_arrays",
    "windows",
]
