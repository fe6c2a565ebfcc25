"""What the reader leaves of variables and of control flow. Changes to a variable lie with their families."""

from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.types import STRING, DType


@tf.rule("VariableShape")
def variable_shape(op: Emitter, variable: Value, *, out_type: DType) -> Value:
    return op.cast(op.Shape(variable), out_type)


@tf.rule("ToBool")
def to_bool(op: Emitter, x: Value) -> Value:
    """A scalar is true unless it is zero or empty; any other tensor, if it has elements."""
    if x.type.shape:
        return op.Size(x) > 0
    elements = op.Reshape(x, [-1])
    truths = ~op.Equal(elements, "") if x.dtype == STRING else op.cast(elements, "bool")
    is_scalar = op.Equal(op.Size(op.Shape(x)), 0)
    return op.Where(is_scalar, op.ReduceSum(op.cast(truths, "int64"), keepdims=0), op.Size(x)) > 0


@tf.rule("IsVariableInitialized VarIsInitializedOp")
def is_initialized(op: Emitter, variable: Value) -> Value:
    """Pruning has refused a variable that has no value."""
    return op.constant(True)
