"""A rewrite builds with the emitter, so it has all that a rule has."""

import numpy as np

from graphferry.exporter.rewrites.editor import at, run_passes
from graphferry.ir import ops
from support.rewriting import rewritten


def applying(rewrite):
    return lambda model: run_passes(model, [rewrite])


def test_a_rewrite_folds_constants_and_works_around_missing_kernels():
    @at("Neg")
    def through_tangent(op, node):
        x = op.value(node.inputs[0])
        return op.Tan(op.Atan(x)) * (op.constant(2, x.dtype) - 3)  # onnxruntime has neither in float64

    def build(sketch):
        return -sketch.input(5, values=sketch.floats(5).astype("float64"))

    counts = rewritten(build, change=applying(through_tangent), tolerance=1e-12)
    assert (counts["Neg"], counts["Tan"]) == (0, 0)


def test_a_rewrite_can_emit_a_custom_op_with_its_body():
    @at("Reciprocal")
    def as_matrices(op, node):
        (inverses,) = op.custom("Inverse", op.value(node.inputs[0]))
        return inverses

    def build(sketch):
        return ops.reciprocal(sketch.input(3, 1, 1, values=np.array([[[2]], [[4]], [[-5]]], "float32")))

    assert rewritten(build, change=applying(as_matrices)) == {"Inverse": 1}
