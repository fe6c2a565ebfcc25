"""The rule for custom ops. What an op does with rows comes from its installed declaration, never the file."""

from graphferry.custom_ops import has_library
from graphferry.custom_ops.declaration import DOMAIN, CustomOp
from graphferry.protos import onnx_outline
from graphferry.server.row_analysis.boxes import counts_of
from graphferry.server.row_analysis.facts import ROWS, Fact, Mark, NotBatchable, Size, common
from graphferry.server.row_analysis.node import Node

# Ours that treat each image on its own, and give its boxes in turn, their indices in the batch, and a count.
DETECTORS = ("MatrixNms", "MulticlassNms")


def declaration_of(node: onnx_outline.Node, model: onnx_outline.Model, has_user_library: bool) -> CustomOp:
    """Return the declaration of the kernel that will run the node, if it says that rows are independent."""
    from graphferry.custom_ops.catalog import OPS  # it takes a while, and most models have no custom op

    op = OPS.get(node.op_type)
    if op is None or op.domain != node.domain or (op.row_axis is None and not _is_detector(op)):
        raise NotBatchable("is not known to keep rows apart")
    # onnxruntime prefers a kernel. Without one it runs the file's own function, which could do anything.
    has_kernel = has_library() if op.domain == DOMAIN or op.python else has_user_library
    has_function = any((f.domain, f.name) == (op.domain, op.name) for f in model.functions)
    if has_function and not has_kernel:
        raise NotBatchable("has no kernel here, and its body in the file is not known to keep rows apart")
    return op


def custom_op(op: CustomOp, node: Node) -> list[Fact]:
    """Rows may lie only along the declared axis. An input that lacks that axis must be shared."""
    if _is_detector(op):
        return _detections(node)
    sizes_by_axis: dict[str, list[Size]] = {}
    for index, tensor in enumerate(op.input_tensors):
        fact = node.data(index) if op.row_axis in tensor.axes else node.shared(index)
        for axis, size in zip(tensor.axes, fact.shape, strict=True):
            if size.counts_rows and axis != op.row_axis:
                raise NotBatchable("works along the axis of the rows")
            sizes_by_axis.setdefault(axis, []).append(size)
    known = {axis: common(sizes) for axis, sizes in sizes_by_axis.items()}

    def output_size(axis: str) -> Size:
        if axis.isdigit():
            return Size(int(axis))
        return known.setdefault(axis, Size.unknown())  # a formula, an attribute or what the kernel finds

    return [Fact(tuple(map(output_size, tensor.axes))) for tensor in op.output_tensors]


def _is_detector(op: CustomOp) -> bool:
    return op.domain == DOMAIN and op.name in DETECTORS


def _detections(node: Node) -> list[Fact]:
    if any(node.data(index).shape[0] != ROWS for index in (0, 1)):
        raise NotBatchable("does not take one image for each row")
    found = Size.of_boxes()
    return [Fact((found, Size.unknown())), Fact((), mark=Mark.MIXED), counts_of(found)]
