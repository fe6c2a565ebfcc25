"""Exact ways to keep on the GPU what the provider has no kernel for (seen), and so would copy to the host."""

import numpy as np
import onnx_ir as ir

from graphferry.runtime.cuda.gaps.builder import Builder, Gap
from graphferry.runtime.cuda.gaps.facts import constant, optional
from graphferry.runtime.cuda.graphs import operand

_T = ir.DataType
_BYTES = dict.fromkeys([_T.INT8, _T.UINT8], _T.INT32)
_AS_FLOATS = {_T.INT8: _T.FLOAT, _T.UINT8: _T.FLOAT, _T.INT32: _T.DOUBLE}
_COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
_WIDER = {
    **dict.fromkeys([*_COMPARISONS, "Max", "Min"], _BYTES),
    **dict.fromkeys(["ArgMax", "ArgMin", "Pad"], _AS_FLOATS),
    "ReduceMax": {_T.BOOL: _T.UINT8},
    "ReduceMin": {_T.BOOL: _T.UINT8},
    "Clip": {_T.INT32: _T.INT64},
    "GatherND": {_T.INT32: _T.INT64, _T.INT8: _T.INT64, _T.UINT8: _T.INT64},
    "Tile": _BYTES | {_T.BOOL: _T.INT32},
}
_END = 2**63 - 1


def _is_narrow(node: ir.Node) -> bool:
    return operand(node).dtype in _WIDER[node.op_type] and not node.attributes.get_int("select_last_index", 0)


def _widened(op: Builder, node: ir.Node) -> ir.Value:
    narrow = operand(node).dtype
    assert narrow is not None
    wide = _WIDER[node.op_type][narrow]
    operands = []
    for position, x in enumerate(node.inputs):
        is_axes = node.op_type == "Pad" and position == 3
        operands.append(op.cast(x, wide) if x and x.dtype == narrow and not is_axes else x)
    (y,) = op.again(*operands)
    return y if node.op_type in (*_COMPARISONS, "ArgMax", "ArgMin") else op.cast(y, narrow)


def _pads_int64(node: ir.Node) -> bool:
    fill = optional(node, 2)
    return operand(node).dtype == _T.INT64 and (fill is None or constant(fill) is not None)


def _pad_halves(op: Builder, node: ir.Node) -> ir.Value:
    """A float64 holds 32 bits exactly."""
    x, fill = operand(node), constant(optional(node, 2))
    number = 0 if fill is None else fill.item()
    high = op("Div", x, 2**32)
    halves = [(high, number >> 32), (op("Sub", x, op("Mul", high, 2**32)), number % 2**32)]
    high, low = (
        op.cast(
            op.again(op.cast(half, _T.DOUBLE), node.inputs[1], float(part), *node.inputs[3:])[0], _T.INT64
        )
        for half, part in halves
    )
    return op("Add", op("Mul", high, 2**32), low)


def _uneven_pads(node: ir.Node) -> tuple[list[int], list[int]] | None:
    """Return what a ConvTranspose cuts from the start and end of each axis, if the provider refuses it."""
    given, weights = node.attributes, operand(node, 1).shape
    if weights is None or not weights.is_static() or "output_shape" in given:
        return None
    count, mode = len(weights) - 2, given.get_string("auto_pad", "NOTSET")
    if not mode.startswith("SAME"):
        pads = list(given.get_ints("pads", [])) if mode == "NOTSET" else []
        return (pads[:count], pads[count:]) if pads[:count] != pads[count:] else None
    strides, dilations = (np.array(given.get_ints(name, [1] * count)) for name in ("strides", "dilations"))
    total = (np.array(weights.numpy()[2:]) - 1) * dilations + 1 - strides
    if (total < 0).any() or any(given.get_ints("output_padding", [])):
        return None
    less, more = (total // 2).tolist(), (total - total // 2).tolist()
    return (less, more) if mode == "SAME_UPPER" else (more, less)


def _cut_afterwards(op: Builder, node: ir.Node) -> ir.Value:
    pads = _uneven_pads(node)
    assert pads is not None
    even = np.minimum(*pads)
    before, after = np.subtract(pads, even)
    (y,) = op.again(*node.inputs, pads=even.tolist() * 2, auto_pad=None)
    return op("Slice", y, before, np.where(after, -after, _END), np.arange(len(even)) + 2)


GAPS = [
    Gap(" ".join(_WIDER), _is_narrow, _widened, since=12),
    Gap("Pad", _pads_int64, _pad_halves),
    Gap("ConvTranspose", lambda node: _uneven_pads(node) is not None, _cut_afterwards),
]
