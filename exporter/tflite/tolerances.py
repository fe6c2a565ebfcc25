"""The operators that take any shape, since TensorFlow Serving resizes a file's inputs to those of a call.

See `lowering/lenient.py`.
"""

from graphferry.exporter.lowering.tolerance import same_shape
from graphferry.exporter.tflite.dialect import tflite

tflite.tolerances |= dict.fromkeys(
    """ABS CAST CEIL COS ELU EXP FLOOR GELU HARD_SWISH LEAKY_RELU LOG LOGICAL_NOT LOGISTIC NEG RELU RELU6
    RELU_N1_TO_1 ROUND RSQRT SIN SQRT SQUARE TANH
    ADD DIV EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM MUL NOT_EQUAL
    POW SQUARED_DIFFERENCE SUB""".split(),
    same_shape,
)
