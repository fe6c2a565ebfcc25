"""Every custom op, by name: ours, and those that plugins register."""

import onnx

from graphferry.custom_ops.declaration import DOMAIN, CustomOp
from graphferry.custom_ops.deformable_attention import DEFORMABLE_ATTENTION
from graphferry.custom_ops.multiclass_nms import MULTICLASS_NMS, REGION_NMS
from graphferry.errors import GraphferryError

OPS: dict[str, CustomOp] = {
    op.name: op
    for op in [
        DEFORMABLE_ATTENTION,
        MULTICLASS_NMS,
        REGION_NMS,
    ]
}


def register(op: CustomOp) -> CustomOp:
    """Make a user's op known to the exporter, under a name and in a domain that are its own."""
    if op.name in OPS or onnx.defs.has(op.name):
        raise GraphferryError(f"there is already an op named {op.name}: choose another name")
    if op.domain == DOMAIN:
        raise GraphferryError(
            f"{op.name} needs a domain other than {DOMAIN!r}, such as domain='com.example': "
            "onnxruntime lets only one library of a session use each"
        )
    OPS[op.name] = op
    return op
