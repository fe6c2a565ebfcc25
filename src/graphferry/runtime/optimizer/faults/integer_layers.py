"""Faults in the passes that give a convolution, a matrix product or a pool to an integer kernel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphferry.runtime.optimizer.faults.quantization import MOVING
from graphferry.runtime.optimizer.graph import Node, Value
from graphferry.runtime.optimizer.table import Edge, fault

_LAYERS = "Conv ConvTranspose Gemm MatMul"
_FOLDED = "Add BatchNormalization Clip Mul Relu"  # into a layer, by other passes
_BOTH = "DequantizeLinear QuantizeLinear"


@dataclass(frozen=True)
class _Layer:
    node: Node

    def source(self, position: int) -> Node | None:
        """Return the DequantizeLinear that gives an operand."""
        return self.node.input(position).before(MOVING).made_by("DequantizeLinear")

    @property
    def bias(self) -> Value:
        if self.node.op_type != "MatMul":
            return self.node.input(2)
        sums = self.node.output.read_by("Add")
        return sums[0].other_input(self.node.output) if sums else Value("")

    @property
    def rounding(self) -> Node | None:
        """The QuantizeLinear of the result."""
        results = self.node.output.after(f"{_FOLDED} {MOVING}")
        return next((reader for value in results for reader in value.read_by("QuantizeLinear")), None)

    @property
    def sum_step(self) -> NDArray[Any] | None:
        """What one unit of the kernel's integer sums stands for, in each channel."""
        x, weights = self.source(0), self.source(1)
        if x is None or weights is None:
            return None
        step, steps = x.input(1).scalar, weights.input(1).array
        return None if step is None or steps is None else steps.ravel().astype(np.float64) * float(step)


@fault("WeightBiasQuantization", at=_LAYERS, needs=_BOTH)
def float_weights_between_quantizers(node: Node) -> Edge | None:
    """Weights that the model keeps as floats are rounded to 8 bits, with one scale for all of them."""
    layer = _Layer(node)
    return (node, 0) if node.input(1).is_constant and layer.source(0) and layer.rounding else None


@fault("WeightBiasQuantization", at=_LAYERS, needs=_BOTH)
def float_bias_that_does_not_fit(node: Node) -> Edge | None:
    """A bias is rounded to int32 units of the sums. It may overflow, or move by over a result's step."""
    layer = _Layer(node)
    bias, step, rounding = layer.bias, layer.sum_step, layer.rounding
    x, weights = layer.source(0), layer.source(1)
    if not (bias.is_constant and x and weights and rounding):
        return None
    if not (x.input(1).is_constant and weights.input(1).is_constant):
        return node, 0
    if step is None or bias.array is None or step.size not in (1, bias.array.size):
        return None
    overflows = np.any(np.abs(bias.array.ravel()) >= np.abs(step) * 2**30)
    error = np.abs(step).max(initial=0) / 2 * abs(node.attribute("beta", 1))
    is_coarse = error > abs(rounding.input(1).scalar or np.inf)
    return (node, 0) if overflows or is_coarse else None


@fault("QDQSelectorActionTransformer", at=_LAYERS, needs="DequantizeLinear")
def steps_that_the_kernel_cannot_take(node: Node) -> Edge | None:
    """The kernel takes one step for the input, one for each output, and a bias in units of the sums."""
    layer = _Layer(node)
    x, weights = layer.source(0), node.input(1).made_by("DequantizeLinear")
    if x is None or weights is None or node.op_type == "ConvTranspose":
        return None
    if not _has_one_step(x) or not (_has_one_step(weights) or _has_step_for_each_output(node, weights)):
        return node, 0
    bias, step = layer.bias.made_by("DequantizeLinear"), layer.sum_step
    if bias is None or bias.input(0).dtype != "int32":
        return None
    given, zero = bias.input(1).array, bias.input(2).array
    if zero is not None and zero.any():
        return node, 0
    if given is None or step is None:  # Many steps are taken on trust, but not those that a caller gives.
        is_stored = all(source.input(1).is_constant for source in (x, weights, bias))
        return None if is_stored else (node, 0)
    is_comparable = 1 in (given.size, step.size) or given.size == step.size
    return None if is_comparable and np.allclose(given.ravel(), step, rtol=1e-3, atol=0) else (node, 0)


def _has_one_step(dequantize: Node) -> bool:
    return dequantize.input(1).shape in ((), (1,))


def _has_step_for_each_output(layer: Node, weights: Node) -> bool:
    rank = weights.output.rank
    if not rank or weights.attribute("block_size") or (layer.op_type == "MatMul" and rank != 2):
        return False
    outputs_axis = 0 if layer.op_type == "Conv" or layer.attribute("transB") else 1
    return bool(weights.attribute("axis", 1) % rank == outputs_axis)


@fault("", at="Gemm MatMul", needs="DequantizeLinear")
def floats_by_stored_levels(node: Node) -> Edge | None:
    """Floats are rounded to 8 bits before they meet quantized weights. `Runner` has a setting for that."""
    weights, x = node.input(1).before("Transpose").made_by("DequantizeLinear"), _Layer(node).source(0)
    if weights is None or not weights.input(0).is_constant:
        return None
    if x is None or x.depth != node.depth or x.input(0).dtype not in ("int8", "uint8"):
        return node, 1
    # Not if they come straight from 8-bit levels. A constant step is copied across reshapes.
    is_copied = x.input(1).scalar is not None and (x.input(2).is_constant or not x.input(2).name)
    is_direct = x.output is node.input(0) and (x.output.rank == 2 or not _Layer(node).bias.name)
    return None if is_copied or is_direct else (node, 1)


@fault("QDQSelectorActionTransformer", at="AveragePool Where", needs=_BOTH)
def more_than_the_integer_kernel_takes(node: Node) -> Edge | None:
    """That of AveragePool refuses `dilations`. That of Where crashes on steps that are not constants."""
    if node.op_type == "AveragePool" and node.attribute("dilations") is None:
        return None
    for position, value in enumerate(node.inputs):
        source = value.before(MOVING).made_by("DequantizeLinear")
        if source and (node.op_type == "AveragePool" or not all(x.is_constant for x in source.inputs[1:])):
            return node, position
    return None


@fault("MatMulIntegerToFloatFusion", at="MatMulInteger", needs="Cast Mul")
def almost_scaled_integer_product(node: Node) -> Edge | None:
    """Any two factors of the result are taken for the operands' steps, and any row after them for a bias."""
    for floats in (cast.output for cast in node.output.read_by("Cast")):
        for scaling in floats.read_by("Mul"):
            steps = scaling.other_input(floats).made_by("Mul")
            if steps and not steps.output.is_constant and not _is_scaled_product(node, steps, scaling):
                return scaling, scaling.inputs.index(floats)
    return None


def _is_scaled_product(product: Node, steps: Node, scaling: Node) -> bool:
    a, b = product.input(0), product.input(1)
    if (a.dtype, b.dtype) == ("int8", "uint8") or b.shape is None or len(b.shape) != 2:
        return False
    scalars, row = ((), (1,)), b.shape[1:]
    first, second = (value.shape for value in steps.inputs)
    if not isinstance(row[0], int) or not any(
        x in scalars and y in (*scalars, row) for x, y in ((first, second), (second, first))
    ):
        return False
    biases = [add.other_input(scaling.output) for add in scaling.output.read_by("Add")]
    return all(bias.shape == row for bias in biases if bias.is_constant)
