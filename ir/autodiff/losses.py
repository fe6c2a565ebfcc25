"""Gradients of ONNX's own losses."""

from __future__ import annotations

from graphferry.ir import ops
from graphferry.ir.autodiff.registry import Step, filled_like, register_gradient
from graphferry.ir.variable import Variable


@register_gradient("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
def _likelihood(s: Step) -> Variable:
    s.only_for_first_input()
    labels, ignored = s.input(1), s.attributes.get("ignore_index")
    shares = ops.cast(filled_like(labels, 1), to=s.x.dtype)
    if ignored is not None:
        shares, labels = ops.where(labels == ignored, 0, shares), ops.where(labels == ignored, 0, labels)
    if s.optional(2) is not None:
        shares = shares * ops.gather(s.input(2), labels)
    if s.attributes.get("reduction", "mean") == "mean":
        shares = shares / ops.reduce_sum(shares, keepdims=0)
    picked = (s.g * shares)[:, None]
    g = ops.scatter_elements(filled_like(s.x, 0), labels[:, None], -picked, axis=1)
    return g if s.op_type == "NegativeLogLikelihoodLoss" else g + ops.softmax(s.x, axis=1) * picked
