"""Write an operator that has a rule, with what the rule need not know: its activation and its rounding."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphferry.exporter.tflite.dialect import tflite
from graphferry.exporter.tflite.levels import level_range
from graphferry.exporter.tflite.reading.flatbuffer import Damaged
from graphferry.exporter.tflite.reading.flexbuffer import custom_attributes
from graphferry.exporter.tflite.reading.model_file import Step, Tensor
from graphferry.exporter.tflite.reading.operands import Operands
from graphferry.exporter.tflite.reading.scope import ROUNDING, Scope, attributes_of, real_type
from graphferry.ir.operator import ABSENT, CORE, OperatorMeta
from graphferry.ir.types import Type

# The operands that hold a recurrent operator's state. Its rule returns their next values after its results.
_STATE = {
    **dict.fromkeys(["RNN", "SVDF", "UNIDIRECTIONAL_SEQUENCE_RNN"], (4,)),
    **dict.fromkeys(["LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"], (18, 19)),
    "BIDIRECTIONAL_SEQUENCE_LSTM": (35, 36, 37, 38),
    "BIDIRECTIONAL_SEQUENCE_RNN": (4, 8),
}
_STATE_OF_BASIC_LSTM = (1, 4)
_ACTIVATIONS = {"RELU": (0, np.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}
# Their kernels copy or compare levels, and take no notice of scales.
_COPYING = frozenset(
    "BATCH_TO_SPACE_ND BROADCAST_TO DEPTH_TO_SPACE DYNAMIC_UPDATE_SLICE EMBEDDING_LOOKUP EXPAND_DIMS FILL "
    "GATHER GATHER_ND MAXIMUM MINIMUM MIRROR_PAD PACK RESHAPE RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SELECT "
    "SELECT_V2 SLICE SPACE_TO_DEPTH SPLIT SPLIT_V SQUEEZE STRIDED_SLICE TILE TOPK_V2 TRANSPOSE "
    "UNPACK".split()
)
_ON_LEVELS = ("BITCAST", "CAST", "ZEROS_LIKE")
_GIVING_INTEGERS = ("ARG_MAX", "ARG_MIN", "RANK", "SHAPE", "TOPK_V2")
_RANDOM = ("MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM")


def compute(step: Step, scope: Scope, operands: Operands) -> None:
    attributes = dict(step.options) if step.custom_options is None else custom_attributes(step.custom_options)
    if _works_on_levels(step):
        inputs = [scope.stored(x) if x else ABSENT for x in step.inputs]
        outputs = [scope.new_stored(y) for y in step.outputs]
        _add(step, scope, inputs, outputs, attributes)
        for y, name in zip(step.outputs, outputs, strict=True):
            scope.take(y, name)
        return

    inputs = operands.of(step, scope)
    state = _state(step)
    activation = "NONE" if step.type in _STATE else attributes.pop("fused_activation_function", "NONE")
    if any(x and x.is_quantized for x in state):
        attributes["state_grids"] = [
            attributes_of(x.grid, x.element) if x and x.grid else None for x in state
        ]
    stages = [_stages(y, activation) for y in step.outputs]
    outputs = [_next_variable(scope, y, later) for y, later in zip(step.outputs, stages, strict=True)]
    next_state = [scope.new_real(x) if x and x.is_variable else ABSENT for x in state]
    _add(step, scope, inputs, outputs, attributes, next_state, _refusal(step, activation))
    for y, name, later in zip(step.outputs, outputs, stages, strict=True):
        _finish(scope, y, name, later)


def convert(step: Step, scope: Scope) -> None:
    """QUANTIZE and DEQUANTIZE keep the real numbers, as far as their result can hold them."""
    if len(step.inputs) != 1 or step.inputs[0] is None or len(step.outputs) != 1:
        raise Damaged(f"a {step.type} does not have one operand and one result")
    x, y = step.inputs[0], step.outputs[0]
    is_wide = x.grid and not x.is_quantized
    real = scope.dequantized(scope.stored(x), x, x.grid) if x.grid and is_wide else scope.real(x)
    if y.is_quantized:
        scope.round(real, y)
    elif y.grid:
        scope.take(y, scope.quantized(real, y, y.grid))
    elif x.grid and y.element == "float32":
        scope.writer.add(CORE, "copy", [real], [scope.new_real(y)])
    elif "float" in y.element and (x.grid or "float" in x.element):  # as for a weight in float16
        _add(replace(step, type="CAST"), scope, [real], [scope.new_real(y)], {})
    else:
        raise Damaged(f"the {step.type} of {x.name!r}, from {x.element} to {y.element}, lacks a scale")


def _works_on_levels(step: Step) -> bool:
    """Real numbers serve as well if all have one scale. A constant table stays in bytes, though."""
    if step.type not in _COPYING:
        return step.type in _ON_LEVELS
    tensors = [x for x in (*step.inputs, *step.outputs) if x]
    first = next((x for x in tensors if x.is_quantized), None)
    if first is None or not step.outputs or step.outputs[0].type.dtype != first.type.dtype:
        return False
    alike = [x for x in tensors if x.type.dtype == first.type.dtype]
    return first.is_constant or any(x.grid != first.grid for x in alike)


def _state(step: Step) -> list[Tensor | None]:
    is_basic = step.options.get("kernel_type") == "BASIC"
    positions = _STATE_OF_BASIC_LSTM if is_basic else _STATE.get(step.type, ())
    return [step.inputs[position] if position < len(step.inputs) else None for position in positions]


def _stages(y: Tensor, activation: str) -> list[str]:
    """Return the operators between a rule's result and the tensor.

    A quantized result is rounded first, since an integer kernel has no activation.
    """
    if not (y.grid and y.is_quantized):
        return [activation] if activation in _ACTIVATIONS else []
    if activation in _ACTIVATIONS:
        step, (lowest, highest) = np.maximum(y.grid.scale, 1e-30), level_range(y.element)
        low, high = (np.rint(end / step) + y.grid.zero_point for end in _ACTIVATIONS[activation])
        if np.any(low > lowest) or np.any(high < highest):  # Most ranges do the activation's work.
            return [ROUNDING, activation, ROUNDING]
    return [ROUNDING]


def _next_variable(scope: Scope, y: Tensor, later: Sequence[str]) -> str:
    if not later:
        return scope.new_real(y)
    return scope.writer.temporary(f"{y.name}/before_{later[0].lower()}", real_type(y))


def _finish(scope: Scope, y: Tensor, name: str, stages: Sequence[str]) -> None:
    for number, stage in enumerate(stages, 1):
        if y.grid and stage == ROUNDING:
            attributes = attributes_of(y.grid, y.element)
        else:
            attributes = {"output_dtypes": [_dtype_name(real_type(y))]}
        earlier, name = name, _next_variable(scope, y, stages[number:])
        scope.writer.add(tflite.name, stage, [earlier], [name], attributes)


def _refusal(step: Step, activation: str) -> str | None:
    if activation not in ("NONE", *_ACTIVATIONS):
        return f"it has the fused activation {activation}, which TFLite's kernels do not apply"
    takes_reals = any(x and x.is_quantized for x in step.inputs) and step.type not in _GIVING_INTEGERS
    for y in step.outputs if takes_reals and step.custom_options is None else ():
        if "int" in y.element and not y.is_quantized and step.type != "WHERE":
            return f"it takes quantized tensors, and gives plain {y.element}. Quantize its result too"
    return None


def _add(
    step: Step,
    scope: Scope,
    inputs: Sequence[str],
    outputs: Sequence[str],
    attributes: Mapping[str, Any],
    next_state: Sequence[str] = (),
    refusal: str | None = None,
) -> None:
    types = [scope.writer.program[name].type for name in outputs]
    declared: dict[str, Any] = {"output_dtypes": [_dtype_name(each) for each in types]}
    if step.type.startswith("STABLEHLO_") or step.custom_options is not None:
        declared["output_shapes"] = [[-1 if n is None else n for n in each.shape or ()] for each in types]
    meta = OperatorMeta(refusal=refusal) if refusal else OperatorMeta()
    if step.type in _RANDOM:
        meta["note"] = "is random, so answers differ from call to call"
    scope.writer.add(
        tflite.name, step.type, inputs, [*outputs, *next_state], {**attributes, **declared}, meta=meta
    )


def _dtype_name(value_type: Type) -> str:
    return str(value_type).partition("[")[0]
