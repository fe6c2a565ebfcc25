"""Recognise the activations that our kernels can apply to their results."""

from typing import Any

import numpy as np

from graphferry.runtime.tuning.graph import FUSED, Node, Value

Activation = dict[str, Any]  # a tuned node's attributes

NO_ACTIVATION: Activation = {"activation": "Identity"}

_SIXTH = float(np.float32(1 / 6))
_PARAMETER_COUNTS = {
    "Identity": 0,
    "Relu": 0,
    "Sigmoid": 0,
    "HardSwish": 0,
    "LeakyRelu": 1,
    "Clip": 2,
    "HardSigmoid": 2,
}


def own_activation(conv: Node) -> Activation | None:
    """Return what onnxruntime has fused into a convolution, or None if our kernels lack it."""
    kind = conv.attribute("activation", "Identity")
    if kind not in _PARAMETER_COUNTS:
        return None
    parameters = conv.attribute("activation_params", [])[: _PARAMETER_COUNTS[kind]]
    return _activation(kind, *parameters) if len(parameters) == _PARAMETER_COUNTS[kind] else None


def activation_after(value: Value) -> tuple[Activation, Value]:
    """Return the activation that alone reads `value`, and its result; or else NO_ACTIVATION and `value`."""
    node = value.only_reader
    if node and node.input(0) is value and (activation := _computed_by(node)):
        return activation, node.output
    # onnxruntime spells a hard swish out.
    gates, products = value.read_by("HardSigmoid"), value.read_by("Mul")
    if len(value.readers) == 2 and not value.is_output and gates and products:
        is_hard_swish = _computed_by(gates[0]) == _activation("HardSigmoid", _SIXTH, 0.5)
        if is_hard_swish and gates[0].output.only_reader is products[0]:
            return _activation("HardSwish"), products[0].output
    return NO_ACTIVATION, value


def _computed_by(node: Node) -> Activation | None:
    if node.op_type in ("Relu", "Sigmoid", "HardSwish"):
        return _activation(node.op_type)
    if node.op_type == "LeakyRelu":
        return _activation("LeakyRelu", node.attribute("alpha", 0.01))
    if node.op_type == "HardSigmoid":
        return _activation("HardSigmoid", node.attribute("alpha", 0.2), node.attribute("beta", 0.5))
    if node.op_type == "Clip" and None not in (node.input(1).scalar, node.input(2).scalar):
        return _activation("Clip", node.input(1).scalar, node.input(2).scalar)
    if node.op_type == FUSED + "QuickGelu" and node.attribute("alpha") == 1:
        return _activation("Swish")
    if node.op_type in ("Gelu", FUSED + "Gelu"):
        return _activation("TanhGelu" if node.attribute("approximate") == "tanh" else "Gelu")
    if node.op_type == FUSED + "FastGelu" and not node.input(1).name:
        return _activation("TanhGelu")
    return None


def _activation(kind: str, *parameters: float) -> Activation:
    if not parameters:
        return {"activation": kind}
    return {"activation": kind, "activation_params": [float(number) for number in parameters]}
