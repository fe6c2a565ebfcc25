"""The uses of an operator that only the CPU's kernel gets right. All are rare in a network."""

import onnx_ir as ir

from graphferry.runtime.cuda.gaps.facts import (
    constant,
    follows_a_selection,
    is_integer,
    may_be_empty,
    optional,
    rank,
)
from graphferry.runtime.cuda.gaps.reductions import may_have_no_axes, may_reduce_nothing
from graphferry.runtime.cuda.graphs import operand

_MOST_AXES = 8
_TAKE_ANY_RANK = ("Identity", "If", "Loop", "Reshape", "Shape", "Size", "Squeeze", "Unsqueeze")


def is_host_only(node: ir.Node) -> bool:
    ranks = [rank(value) or 0 for value in (*node.inputs, *node.outputs)]
    if max(ranks, default=0) > _MOST_AXES and node.op_type not in _TAKE_ANY_RANK:
        return True  # Kernels keep strides in arrays of that length (seen).
    given = node.attributes
    match node.op_type:
        case "Attention":  # It returns the scores only as they are before the mask (seen).
            return len(node.outputs) > 3 and bool(given.get_int("qk_matmul_output_mode", 0))
        case "BatchNormalization" | "InstanceNormalization":  # The provider refuses both (seen).
            return ranks[0] > 5 or bool(given.get_int("training_mode", 0))
        case "DequantizeLinear" | "QuantizeLinear":  # It has blocks only for 4 bits (seen).
            levels = node.outputs[0] if node.op_type == "QuantizeLinear" else operand(node)
            return bool(given.get_int("block_size", 0)) and (not levels.dtype or levels.dtype.bitwidth != 4)
        case "EyeLike" | "Shrink":  # They launch an empty grid (seen).
            return may_be_empty(operand(node))
        case "Gelu":  # It refuses a scalar (seen).
            return rank(operand(node)) == 0
        case "LRN":  # These are past cuDNN's limits (read).
            is_tiny = given.get_float("bias", 1) < 1e-5 or given.get_float("beta", 0.75) < 0.01
            return is_tiny or given.get_int("size", 0) > 16
        case "Pow":  # It truncates a float64 power that may be a hair too small (read).
            return is_integer(operand(node))
        case "ReduceL1" | "ReduceL2" | "ReduceSumSquare":  # Over no axes they only copy (seen).
            return may_have_no_axes(node)
        case "ReduceLogSum" | "ReduceLogSumExp":  # Of nothing they give 0, not -inf (seen).
            return may_have_no_axes(node) or may_reduce_nothing(node)
        case "Resize":  # It refuses more axes (seen), and interpolates only floats, channels first (read).
            interpolates = given.get_string("mode", "nearest") != "nearest"
            return ranks[0] > 5 or (interpolates and (is_integer(operand(node)) or _has_channels_last(node)))
        case "ReverseSequence":  # It launches an empty grid (seen).
            return follows_a_selection(node)
        case "ScatterND":  # It combines no other dtypes (seen).
            combines = given.get_string("reduction", "none") != "none"
            return combines and operand(node).dtype not in (ir.DataType.FLOAT, ir.DataType.FLOAT16)
    return False


def _has_channels_last(node: ir.Node) -> bool:
    """Whether a Resize may change the second of four axes."""
    before, after = operand(node).shape, node.outputs[0].shape
    if axes := node.attributes.get_ints("axes"):
        return rank(operand(node)) in (4, None) and bool({1, -3} & {*axes})
    scales = constant(optional(node, 2))
    if scales is not None and scales.size:
        return bool(scales.size == 4 and scales[1] != 1)
    if before is None or after is None or len(before) != 4 or len(after) != 4:
        return False
    if not isinstance(before[1], int):  # The number of channels is known, as a rule.
        return isinstance(before[3], int)
    return isinstance(after[1], int) and before[1] != after[1]
