"""Layers and losses. Each makes its weights in a name scope of its own; `name=` names its output."""

from graphferry.ir.nn.attention import attention, multi_head_attention
from graphferry.ir.nn.layer import shared
from graphferry.ir.nn.layers import (
    avg_pool2d,
    batch_norm,
    conv2d,
    dropout,
    embedding,
    flatten,
    global_avg_pool2d,
    layer_norm,
    linear,
    max_pool2d,
)
from graphferry.ir.nn.losses import binary_cross_entropy, cross_entropy, huber_loss, l1_loss, mse_loss

__all__ = [
    "attention",
    "avg_pool2d",
    "batch_norm",
    "binary_cross_entropy",
    "conv2d",
    "cross_entropy",
    "dropout",
    "embedding",
    "flatten",
    "global_avg_pool2d",
    "huber_loss",
    "l1_loss",
    "layer_norm",
    "linear",
    "max_pool2d",
    "mse_loss",
    "multi_head_attention",
    "shared",
]
