"""Find the values of an optimized graph that our kernels must not compute.

They round differently from onnxruntime's: Winograd's sum of nine fives is not quite 45. So, as in the
exporter, a value is exact if it leads to a step function and is not blurred by trained weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from graphferry.runtime.exactness import SHARPENING, STEPS, looks_trained
from graphferry.runtime.optimizer.graph import Node, Value
from graphferry.runtime.tuning.editor import Types
from graphferry.runtime.tuning.graph import FUSED
from graphferry.runtime.tuning.weights import Weights

_FLOATS = {1: "float32", 10: "float16", 11: "float64", 16: None}  # by ONNX's number; NumPy lacks bfloat16


@dataclass(frozen=True)
class Exactness:
    exact: frozenset[str]
    # The main graph's blurred values that these, or step functions, read. They show an error that a step
    # would hide, as when a detector finds no box in noise.
    witnesses: frozenset[str]


def find_exact(nodes: Sequence[Node], types: Types, weights: Weights) -> Exactness:
    """`nodes` are those of every graph, each after those that it reads."""

    def may_be_float(value: Value) -> bool:
        dtype = value.dtype or types.get(value.name, (None,))[0]
        return dtype in _FLOATS.values() and not value.made_by("Shape Size")

    pending = [value for node in nodes if _is_step(node) for value in node.inputs]
    blurred: set[Value] = set()
    for node in nodes if pending else ():
        if node.op_type not in SHARPENING and not _is_step(node):
            floats = list(filter(may_be_float, node.inputs))
            is_blurred = node.op_type == "DequantizeLinear" or not blurred.isdisjoint(floats)
            if is_blurred or any(_is_trained(value, weights) for value in floats):
                blurred.update(node.outputs)

    # For a loop's state, all that enters the loop and all that its body returns count as sources.
    owners = {x: node for node in nodes for inner in node.inner for x in inner.inputs if x.tensor is None}
    reached: set[Value] = set()
    while pending:
        value = pending.pop()
        if value not in reached and may_be_float(value):
            reached.add(value)
            if value not in blurred and (source := value.producer or owners.get(value)):
                pending += source.inputs
                pending += (x for inner in source.inner for x in inner.outputs if x.is_output)
    witnesses = (x for x in reached & blurred if x.producer and x.producer.depth == 0)
    return Exactness(frozenset(x.name for x in reached - blurred), frozenset(x.name for x in witnesses))


def _is_step(node: Node) -> bool:
    if node.op_type == "Cast":
        return node.attribute("to") not in _FLOATS
    if node.op_type == "QuantizeLinear":  # A product sums many levels, so no single one decides an answer.
        levels = node.output
        return levels.is_output or levels.readers != levels.read_by(FUSED + "MatMulIntegerToFloat")
    gives_positions = node.op_type == "MaxPool" and len(node.outputs) > 1
    is_custom = "." in node.op_type and not node.op_type.startswith(FUSED)
    return node.op_type in STEPS or gives_positions or is_custom or "DynamicQuantize" in node.op_type


def _is_trained(value: Value, weights: Weights) -> bool:
    array = None if value.tensor is None else weights.read(value.tensor)
    return array is not None and looks_trained(array.size, lambda: array)
