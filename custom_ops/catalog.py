"""Every op of the native library, by name."""

from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.multiclass_nms import MULTICLASS_NMS

OPS: dict[str, CustomOp] = {op.name: op for op in [MULTICLASS_NMS]}
