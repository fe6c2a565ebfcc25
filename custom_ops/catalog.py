"""Every custom op, by name: ours, and those that plugins register."""

import onnx

from graphferry.custom_ops.declaration import DOMAIN, CustomOp
from graphferry.custom_ops.deformable_attention import DEFORMABLE_ATTENTION
from graphferry.custom_ops.distribute_fpn_proposals import DISTRIBUTE_FPN_PROPOSALS
from graphferry.custom_ops.generate_proposals import GENERATE_PROPOSALS
from graphferry.custom_ops.linalg import CHOLESKY, INVERSE, TRIANGULAR_SOLVE
from graphferry.custom_ops.matrix_nms import MATRIX_NMS
from graphferry.custom_ops.multiclass_nms import MULTICLASS_NMS, REGION_NMS
from graphferry.custom_ops.viterbi_decode import VITERBI_DECODE
from graphferry.custom_ops.yolo_box import YOLO_BOX
from graphferry.errors import GraphferryError

OPS: dict[str, CustomOp] = {
    op.name: op
    for op in [
        CHOLESKY,
        DEFORMABLE_ATTENTION,
        DISTRIBUTE_FPN_PROPOSALS,
        GENERATE_PROPOSALS,
        INVERSE,
        MATRIX_NMS,
        MULTICLASS_NMS,
        REGION_NMS,
        TRIANGULAR_SOLVE,
        VITERBI_DECODE,
        YOLO_BOX,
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
