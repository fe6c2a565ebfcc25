"""TensorFlow's dialect. A rule has an operand for each input argument, and a result for each output one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.lowering.rules import Dialect, Rule, by_name
from graphferry.exporter.lowering.slots import Slots
from graphferry.exporter.tensorflow.definitions import Definition, definition
from graphferry.exporter.tensorflow.left_out import LEFT_OUT
from graphferry.exporter.tensorflow.tensors import numpy_dtype
from graphferry.ir.operator import Operator

NEW_VALUE = "new value"  # the slot after a node's own outputs, for the variable or table that it changes

# The only ranks that these operators accept for their first operands. Many placeholders state none.
_RANKS = {
    **dict.fromkeys(["Conv2D", "DepthwiseConv2dNative"], (4, 4)),
    **dict.fromkeys(["Conv3D", "AvgPool3D", "MaxPool3D"], (5,)),
    **dict.fromkeys(["MatMul", "SoftmaxCrossEntropyWithLogits"], (2, 2)),
    **dict.fromkeys(["StatelessMultinomial", "EncodeWav"], (2,)),
    **dict.fromkeys(["EncodeJpeg", "EncodeJpegVariableQuality"], (3,)),
    **dict.fromkeys(
        "AvgPool CropAndResize DepthToSpace Dilation2D ExtractImagePatches LRN MaxPool MaxPoolV2 ResizeArea "
        "ResizeBicubic ResizeBilinear ResizeNearestNeighbor SpaceToDepth".split(),
        (4,),
    ),
}


@dataclass(frozen=True)
class _DefinedRule(Rule):
    definition: Definition

    def is_neutral(self, name: str, value: Any) -> bool:
        defaults = self.definition.defaults
        return name in self.definition.implied or (name in defaults and repr(value) == repr(defaults[name]))

    def apply(self, op: Emitter, operator: Operator, inputs: Sequence[Any]) -> Sequence[Any]:
        ranked = [_with_rank(x, rank) for x, rank in zip(inputs, _RANKS.get(operator.type, ()), strict=False)]
        # A list of no tensors has no slot, so its operand comes from the attribute of its name.
        lists = (a.name for a in self.definition.inputs if a.number_attr or a.type_list_attr)
        operator = replace(operator, attributes={**{name: [] for name in lists}, **operator.attributes})
        return super().apply(op, operator, [*ranked, *inputs[len(ranked) :]])

    def results(self, op: Emitter, operator: Operator, given_operands: Sequence[Any]) -> tuple[Any, ...]:
        known = self.definition
        attributes = {
            name: _typed(known.attribute_types.get(name), value)
            for name, value in {**known.defaults, **operator.attributes}.items()
        }
        return super().results(op, replace(operator, attributes=attributes), given_operands)


def _with_rank(x: Any, rank: int) -> Any:
    is_unknown = isinstance(x, Value) and x.type.shape is None
    return replace(x, type=replace(x.type, shape=(None,) * rank)) if is_unknown else x


def _typed(attribute_type: str | None, value: Any) -> Any:
    if attribute_type == "list(type)" and isinstance(value, list):
        return [_typed("type", item) for item in value]
    dtype = numpy_dtype(value) if attribute_type == "type" else None
    return value if dtype is None else dtype


class _TensorFlowDialect(Dialect):
    def completed(self, op_type: str, rule: Rule) -> Rule:
        known = definition(op_type)
        if known is None:  # a user's operator, whose operands go by position
            return rule
        slots = Slots(tuple((a.name,) for a in known.inputs), (*(a.name for a in known.outputs), NEW_VALUE))
        return _DefinedRule(self, rule.function, slots, rule.spelling, rule.ignores, known)


tf = _TensorFlowDialect(
    "tf",
    left_out=by_name(LEFT_OUT),
    rank_by_data={"DecodeImage": "GIF and WebP have 4, and other pictures 3"},
    # Where and how it runs, and hints for gradients.
    irrelevant={"use_cudnn_on_gpu", "use_locking", "grad_a", "grad_b", "grad_x", "grad_y"},
)
