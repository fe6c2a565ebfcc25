"""The operands that a CUDA kernel has in the host's memory: sizes, axes, conditions and the like."""

import onnx_ir as ir

from graphferry.custom_ops.catalog import OPS
from graphferry.runtime.cuda.placement.marks import is_on_host

_REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare".split()
_SECOND = """
    CumSum Expand OneHot Reshape SequenceAt SequenceErase Split Squeeze Tile TopK Trilu Unsqueeze Upsample
""".split()
_HOST_INPUTS = {
    **dict.fromkeys([*_SECOND, *(f"Reduce{name}" for name in _REDUCTIONS)], (1,)),
    **dict.fromkeys(["GRU", "LSTM", "RNN"], (4,)),
    "ConstantOfShape": (0,),
    "Dropout": (1, 2),
    "If": (0,),
    "Loop": (0, 1),
    "NonMaxSuppression": (2, 3, 4),
    "Pad": (1, 2, 3),
    "Range": (0, 1, 2),
    "Resize": (1, 2, 3),
    "SequenceInsert": (2,),
    "Slice": (1, 2, 3, 4),
}
_HOST_OUTPUTS = ("SequenceLength", "Shape", "Size")


def reads_on_host(node: ir.Node, position: int) -> bool:
    if not node.domain:
        return position in _HOST_INPUTS.get(node.op_type, ())
    op = OPS.get(node.op_type)
    declared = op.input_tensors if op and op.domain == node.domain else ()
    return position < len(declared) and declared[position].on_host


def writes_on_host(node: ir.Node) -> bool:
    return not node.domain and node.op_type in _HOST_OUTPUTS


def comes_from_host(value: ir.Value | None) -> bool:
    producer = value.producer() if value else None
    return producer is not None and (is_on_host(producer) or writes_on_host(producer))
