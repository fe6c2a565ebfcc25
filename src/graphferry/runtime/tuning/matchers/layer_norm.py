"""Normalize rows with vectors."""

import numpy as np

from graphferry.runtime.tuning.editor import Editor
from graphferry.runtime.tuning.graph import TUNED, Node
from graphferry.runtime.tuning.matcher import matcher


# onnxruntime also makes this node of a mean and a variance that are spelt out.
@matcher("LayerNormalization", given=["LayerNormalization", "ReduceMean"])
def layer_norm(edit: Editor, norm: Node) -> None:
    x, scale, shift = norm.input(0), norm.input(1), norm.input(2)
    if x.dtype != "float32" or scale.dtype != "float32" or len(norm.outputs) > 1:
        return
    if not x.shape or norm.attribute("axis", -1) not in (-1, len(x.shape) - 1):
        return
    width = x.shape[-1]
    if not isinstance(width, int) or width < edit.block or scale.shape != (width,):
        return
    if shift.name and shift.shape != (width,):
        return
    inputs = [x, scale, shift if shift.name else edit.constant(np.zeros(width))]
    epsilon = norm.attribute("epsilon", 1e-5)
    edit.replace(norm.output, edit.add(TUNED + "LayerNorm", inputs, block=edit.block, epsilon=epsilon))
