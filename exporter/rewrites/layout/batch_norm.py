"""Write what scales and shifts an image's channels, and cannot be folded, as one BatchNormalization.

onnxruntime keeps images in a blocked layout between convolutions. It leaves that layout for a Mul or an Add,
at the cost of two copies, but not for a batch norm.
"""

from __future__ import annotations

import numpy as np
from onnx_ir import Node

from graphferry.exporter.rewrites.editor import (
    Editor,
    Replacement,
    at,
)
from graphferry.exporter.rewrites.fold.affine import AFFINE, LARGEST_MOVED_SHIFT, as_affine
from graphferry.exporter.rewrites.matching import (
    exclusive_producer,
    is_one_of,
    only_reader,
    rank_of,
)

_EPSILON = 2.0**-10  # some runtimes refuse 0; this one adds up to exactly 1 with the variance
_BLOCKED = ("AveragePool", "Conv", "GlobalAveragePool", "MaxPool")


@at(AFFINE, rounds=True)
def affine_to_batch_norm(op: Editor, node: Node) -> Replacement:
    """
    Before:  (x * a + b) * c ..., with constants for each channel
    After:   BatchNormalization(x, scale, shift, mean 0, variance 1)
    Needs:   a float32 image, and either several such nodes or a reader that works in the blocked layout
    """
    if rank_of(node.outputs[0]) != 4:
        return None
    affine = as_affine(node, 1)
    if affine is None:
        return None
    if as_affine(only_reader(node, *AFFINE), 1) is not None:
        return None  # The chain goes on, and its last node takes all of it.

    length = 1
    while earlier := as_affine(exclusive_producer(affine.x, node, *AFFINE), 1):
        joined = earlier.then(affine)
        if not joined.is_in_range() or abs(earlier.shift * affine.scale).max() > LARGEST_MOVED_SHIFT:
            break
        affine = joined
        length += 1

    feeds_blocked = any(is_one_of(reader, *_BLOCKED) for reader in node.outputs[0].consumers())
    is_faster = length > 1 or (feeds_blocked and node.op_type != "BatchNormalization")
    if not is_faster or not affine.shift.all():  # Adding 0 would lose the sign of a zero.
        return None
    scale = affine.scale.astype(np.float32)
    shift = affine.shift.astype(np.float32)
    mean = np.zeros_like(scale)
    variance = np.full_like(scale, 1 - _EPSILON)
    return op.BatchNormalization(affine.x, scale, shift, mean, variance, epsilon=_EPSILON)
