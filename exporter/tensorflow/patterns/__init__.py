"""Groups of TensorFlow's operators that one operator computes faster. They are replaced before lowering.

A pattern gets the operator that ends such a group. It returns what takes that operator's place, with the
same outputs, or None. Where no existing operator will do, the pattern's module has a rule for a new one,
whose name is in lower case, unlike any of TensorFlow's.
"""

from __future__ import annotations

from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.patterns.dilation import dilated_convolution
from graphferry.exporter.tensorflow.patterns.dropout import mask_by_keep_prob, mask_by_rate
from graphferry.exporter.tensorflow.patterns.gelu import gelu_by_erfc
from graphferry.exporter.tensorflow.patterns.matching import Matcher, Pattern
from graphferry.ir.program import Program

# By the type of the operator that ends them.
PATTERNS: dict[str, Pattern] = {
    "BatchToSpace": dilated_convolution,
    "BatchToSpaceND": dilated_convolution,
    "Floor": mask_by_keep_prob,
    "GreaterEqual": mask_by_rate,
    "Mul": gelu_by_erfc,
}


def replace_patterns(program: Program) -> Program:
    return Matcher(program).rewritten(PATTERNS)


tf.passes.append(replace_patterns)
