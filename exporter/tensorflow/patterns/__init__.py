"""Groups of TensorFlow's operators that one operator computes better. They are replaced before lowering.

A pattern gets one operator of such a group, most often the last. It returns what takes that operator's place,
with the same outputs, or None. Where no existing operator will do, the pattern's module has a rule for a new
one, whose name is in lower case, unlike any of TensorFlow's.
"""

from __future__ import annotations

from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.patterns.dilation import dilated_convolution
from graphferry.exporter.tensorflow.patterns.dropout import mask_by_keep_prob, mask_by_rate
from graphferry.exporter.tensorflow.patterns.features import bins_of_fixed_count, dense_cross
from graphferry.exporter.tensorflow.patterns.gelu import gelu_by_erfc
from graphferry.exporter.tensorflow.patterns.loops import count_loops
from graphferry.exporter.tensorflow.patterns.matching import Matcher, Pattern
from graphferry.exporter.tensorflow.patterns.resizing import bilinear_before_rounding
from graphferry.ir.program import Program

# By the type of the operator that is replaced.
PATTERNS: dict[str, Pattern] = {
    "BatchToSpace": dilated_convolution,
    "BatchToSpaceND": dilated_convolution,
    "DenseBincount": bins_of_fixed_count,
    "Floor": mask_by_keep_prob,
    "GreaterEqual": mask_by_rate,
    "Mul": gelu_by_erfc,
    "ResizeBilinear": bilinear_before_rounding,
    "SparseToDense": dense_cross,
}


def replace_patterns(program: Program) -> Program:
    return Matcher(program).rewritten(PATTERNS)


tf.passes += [replace_patterns, count_loops]
