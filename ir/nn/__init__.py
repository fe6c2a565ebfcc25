"""Layers and losses. Each makes its weights in a name scope of its own; `name=` names its output."""

from graphferry.ir.nn.attention import attention, cached_attention, multi_head_attention
from graphferry.ir.nn.layer import shared
from graphferry.ir.nn.layers import (
    avg_pool2d,
    batch_norm,
    conv2d,
    conv_transpose2d,
    dropout,
    flatten,
    global_avg_pool2d,
    group_norm,
    layer_norm,
    linear,
    max_pool2d,
)
from graphferry.ir.nn.lookups import embedding, embedding_bag, sparse_matmul
from graphferry.ir.nn.losses import binary_cross_entropy, cross_entropy, huber_loss, l1_loss, mse_loss
from graphferry.ir.nn.recurrent import gru, lstm

__all__ = [
    "attention",
    "avg_pool2d",
    "batch_norm",
    "binary_cross_entropy",
    "cached_attention",
    "conv2d",
    "conv_transpose2d",
    "cross_entropy",
    "dropout",
    "embedding",
    "embedding_bag",
    "flatten",
    "global_avg_pool2d",
    "group_norm",
    "gru",
    "huber_loss",
    "l1_loss",
    "layer_norm",
    "linear",
    "lstm",
    "max_pool2d",
    "mse_loss",
    "multi_head_attention",
    "shared",
    "sparse_matmul",
]
