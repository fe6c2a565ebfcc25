"""Paddle's rules, by family. Importing a module registers its rules."""

from graphferry.exporter.paddle.rules import (
    activation,
    convolution,
    creation,
    detection,
    elementwise,
    indexing,
    linear,
    loss,
    normalization,
    reduction,
    resize,
    shape,
)

__all__ = [
    "activation",
    "convolution",
    "creation",
    "detection",
    "elementwise",
    "indexing",
    "linear",
    "loss",
    "normalization",
    "reduction",
    "resize",
    "shape",
]
