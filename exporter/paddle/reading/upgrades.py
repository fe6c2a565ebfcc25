"""Operators as older releases wrote them, in the form that the rules take."""

from __future__ import annotations

from dataclasses import replace

from graphferry.exporter.paddle.reading.operators import Writer, in_slot, out_slot
from graphferry.ir.operator import Operator
from graphferry.ir.program import Program

_RENAMED = {  # attributes and slots
    "cudnn_lstm": {"last_c": "LastC", "last_h": "LastH"},
    "flip": {"dims": "axis"},
    "roi_align": {"RoisLod": "ROIs.lod"},
    "roi_pool": {"RoisLod": "ROIs.lod"},
    "roll": {"dims": "axis"},
    "trace": {"dim1": "axis1", "dim2": "axis2"},
}
_DENSE_LAYERS = frozenset({"fc", "matmul", "mul"})  # whose weights may fix the size of an image
_WITH_RANK_0 = 2_005_000  # the release from which a single number has no axis
_MAY_GIVE_A_NUMBER = frozenset(
    "accuracy allclose arg_max arg_min auc bce_loss determinant dist dot equal_all frobenius_norm is_empty "
    "kldiv_loss kthvalue l1_norm logsumexp matmul_v2 mean mode nll_loss p_norm reduce_all reduce_amax "
    "reduce_amin reduce_any reduce_max reduce_mean reduce_min reduce_prod reduce_sum size slice "
    "squared_l2_norm squeeze squeeze2 strided_slice trace".split()
)


def respelled(operator: Operator) -> Operator:
    if operator.type == "multiclass_nms" and out_slot(operator, "Index"):  # One kernel served both versions.
        return replace(operator, type="multiclass_nms2")
    if (renamed := _RENAMED.get(operator.type)) is None:
        return operator
    attributes = {renamed.get(name, name): value for name, value in operator.attributes.items()}
    meta = operator.meta.copy()
    for side in "input_slots", "output_slots":
        meta[side] = tuple(renamed.get(slot, slot) for slot in meta[side])
    return replace(operator, attributes=attributes, meta=meta)


def free_image_sizes(program: Program) -> None:
    """Paddle 1 demanded a size for an image but did not check it, and a convolutional model takes any."""
    if not 0 < program.meta["paddle_version"] < 2_000_000:
        return
    if any(operator.type in _DENSE_LAYERS for operator in program.main.walk()):
        return
    convolved = {
        name
        for operator in program.main.walk()
        if operator.type == "conv2d" and operator.attributes.get("data_format") != "NHWC"
        for name in in_slot(operator, "Input")
    }
    for image in (program[name] for name in program.inputs if name in convolved):
        if image.shape is not None and len(image.shape) == 4 and not image.need_check_feed:
            image.type = replace(image.type, shape=(*image.shape[:2], None, None))


def write_upgraded(writer: Writer, operator: Operator) -> None:
    """Add the operator, and whatever keeps the answers that its own release gave."""
    program = writer.program
    version = program.meta["paddle_version"]  # 0 for a build between releases
    slope = operator.attributes.get("alpha") if operator.type == "leaky_relu" else None
    if 0 < version < 2_000_000 and isinstance(slope, float) and slope > 1:  # It was max(x, slope * x).
        mirrored = writer.onnx("LeakyRelu", writer.onnx("Neg", *operator.inputs), alpha=slope)
        writer.core("copy", (writer.onnx("Neg", mirrored),), operator.outputs)
        return
    writer.add(operator)
    if version < _WITH_RANK_0 and operator.type in _MAY_GIVE_A_NUMBER:
        for name in operator.outputs:
            if name and program[name].shape == (1,):
                writer.core("copy", (writer.onnx("Reshape", name, writer.constant([-1])),), (name,))
