"""Write what scales and shifts an image's channels, and cannot be folded, as one BatchNormalization.

onnxruntime keeps images in a blocked layout between convolutions. It leaves that layout for a Mul or an Add,
at the cost of two copies, but not for a batch norm.
"""

from __future__ import annotations

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import Editor, at
from graphferry.exporter.rewrites.fold.affine import AFFINE, LARGEST_MOVED_SHIFT, as_affine
from graphferry.exporter.rewrites.matching import is_one_of, only_reader, private_source, shape_of

_EPSILON = 2.0**-10  # some runtimes refuse 0; this one adds up to exactly 1 with the variance
_BLOCKED = ("AveragePool", "Conv", "GlobalAveragePool", "MaxPool")


@at(AFFINE)
def spell_as_batch_norm(op: Editor, node: Node) -> Value | None:
    affine = as_affine(node, 1) if len(shape_of(node.outputs[0])) == 4 else None
    if affine is None or as_affine(only_reader(node, *AFFINE), 1):  # start from a chain's end
        return None
    length = 1
    while earlier := as_affine(private_source(affine.x, node, *AFFINE), 1):
        joined = earlier.then(affine)
        if not joined.is_tame() or abs(earlier.shift * affine.scale).max() > LARGEST_MOVED_SHIFT:
            break
        affine, length = joined, length + 1
    feeds_blocked = any(is_one_of(reader, *_BLOCKED) for reader in node.outputs[0].consumers())
    is_better = length > 1 or (feeds_blocked and node.op_type != "BatchNormalization")
    if not is_better or not affine.shift.all():  # adding 0 would lose the sign of a zero
        return None
    zeros = np.zeros_like(affine.scale)
    vectors = (
        vector.astype(np.float32) for vector in (affine.scale, affine.shift, zeros, zeros + 1 - _EPSILON)
    )
    return op.BatchNormalization(affine.x, *vectors, epsilon=_EPSILON)
