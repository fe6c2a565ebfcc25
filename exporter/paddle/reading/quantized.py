"""The weights and scales of a legacy program, as Paddle's quantization tools store them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.exporter.paddle.reading.operators import in_slot, legacy_operator, out_slot, rewritten
from graphferry.ir.operator import Operator
from graphferry.ir.program import Program
from graphferry.ir.types import Type
from graphferry.ir.variable import Variable
from graphferry.ir.weights import Weight

_SCALES = ("InScale", "Scale", "Scales", "ZeroPoint")
_BY_CHANNEL = "fake_channel_wise_quantize_abs_max"
# The slot of each layer's weight, and the axis of its output channels.
_WEIGHTS = {
    "conv2d": ("Filter", 0),
    "conv2d_transpose": ("Filter", 1),
    "depthwise_conv2d": ("Filter", 0),
    "matmul": ("Y", -1),
    "matmul_v2": ("Y", -1),
    "mul": ("Y", -1),
}


def declare_as_stored(program: Program, stored: Mapping[str, Weight]) -> None:
    """The tools store levels as integers, and scales in other shapes, and leave the declarations alone."""
    for operator in program.main.walk():
        levels = [name for name in operator.inputs if f"{name}_quant_scale" in operator.attributes]
        slots = _SCALES if "quantize" in operator.type else ()
        scales = [name for slot in slots for name in in_slot(operator, slot)]
        if operator.type == "dequantize_linear":
            levels += in_slot(operator, "X")
        for name in levels:
            if name in stored and stored[name].dtype in ("int8", "int16"):
                program[name].type = replace(program[name].type, dtype=stored[name].dtype)
        for name in scales:
            if name in stored and program[name].type.element_count == math.prod(stored[name].shape):
                program[name].type = replace(program[name].type, shape=stored[name].shape)


def settle_quantization(program: Program) -> None:
    """Give layers float weights, and quantizers that were never frozen their stored scales."""
    operators = program.operators()
    for operator in operators:
        if operator.type in _WEIGHTS:
            _widen_weight(program, operator)
    if any(operator.type == _BY_CHANNEL for operator in operators):
        program.rewrite(rewritten(program.main, lambda op: _with_stored_scales(program, op)).operators)


def _with_stored_scales(program: Program, operator: Operator) -> Operator:
    """In test mode, this operator reads the scales that it wrote in training."""
    scales = out_slot(operator, "OutScale")
    if operator.type != _BY_CHANNEL or "inference" not in operator.meta:
        return operator
    if not scales or program[scales[0]].weight is None:
        return operator
    defaults = {"bit_length": 8, "quant_axis": 0, "round_type": 1}
    inference = legacy_operator(
        "quantize_linear",
        {"X": in_slot(operator, "X"), "Scale": scales},
        {"Y": out_slot(operator, "Out")},
        **{name: operator.attributes.get(name, default) for name, default in defaults.items()},
    )
    return replace(operator, meta=operator.meta | {"inference": inference})


def _widen_weight(program: Program, layer: Operator) -> None:
    """Paddle Lite takes such weights. With no scale, a later operator scales the layer's result."""
    slot, axis = _WEIGHTS[layer.type]
    operands = [program[name] for name in in_slot(layer, "Input") + in_slot(layer, "X")]
    for weight in (program[name] for name in in_slot(layer, slot)):
        if not _holds_levels(weight) or any(str(x.type.dtype) != "float32" for x in operands):
            continue
        scales = layer.attributes.get(f"{weight.name}_quant_scale", [1.0])
        channels = np.moveaxis(weight.numpy(), axis, -1).astype("float32")
        is_numbers = isinstance(scales, list) and all(isinstance(scale, float) for scale in scales)
        if not is_numbers or len(scales) not in (1, channels.shape[-1]):
            raise GraphferryError(f"{weight.name!r} is {weight.type}, which its stored scales do not fit")
        weight.weight = np.ascontiguousarray(np.moveaxis(channels * np.array(scales, "float32"), -1, axis))
        weight.type = Type(weight.weight.dtype, weight.weight.shape)


def _holds_levels(variable: Variable) -> bool:
    return variable.weight is not None and variable.dtype in ("int8", "int16") and variable.rank > 1
