"""Matrix products, and the Fourier transform."""

from graphferry.exporter.composites.math import fourier, products
from graphferry.exporter.composites.tensor import movement
from graphferry.exporter.lowering import Complex, Emitter, Ints, Unsupported, Value
from graphferry.exporter.tensorflow.windows import with_rank
from graphferry.exporter.tflite.dialect import tflite


@tflite.rule("FULLY_CONNECTED", ignores="asymmetric_quantize_inputs")
def fully_connected(
    op: Emitter,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    keep_num_dims: bool = False,
    weights_format: str = "DEFAULT",
) -> Value:
    """`weight` is (out, in). Without `keep_num_dims`, x of any shape is cut into rows of that length."""
    if weights_format != "DEFAULT":
        raise Unsupported(
            f"has weights_format={weights_format}", "Convert the model again, without shuffling"
        )
    weight = with_rank(op, weight, 2)
    if bias is not None and bias.type.shape != weight.shape[:1]:
        bias = op.Reshape(bias, [-1])
    if keep_num_dims and (x.type.shape is None or x.rank != 2):
        y = x @ op.Transpose(weight, perm=[1, 0])
        return y if bias is None else y + bias
    return op.Gemm(movement.reshaped(op, x, op.ints(-1, op.size(weight, 1))), weight, bias, transB=1)


@tflite.rule("BATCH_MATMUL", ignores="asymmetric_quantize_inputs")
def batch_matmul(
    op: Emitter, x: Value, y: Value, *, adj_x: bool = False, adj_y: bool = False, output_dtypes: list[str]
) -> Value | Complex:
    return products.matmul(op, op.cast(x, output_dtypes[0]), op.cast(y, output_dtypes[0]), adj_x, adj_y)


@tflite.rule("RFFT2D")
def real_fourier_transform(op: Emitter, x: Value, lengths: Ints) -> Complex:
    """It cuts the last two axes to `lengths`, or fills them up with zeros."""
    excess = op.Shape(x, start=-2) - lengths
    if excess.constant is None or excess.constant.any():
        x = op.Pad(x, op.ints(0, 0, -excess), None, [-2, -1])
        x = movement.reshaped(op, x, op.ints(op.Shape(x, end=-2), lengths))
    # The converter writes a transform of one axis as that of a single row.
    return fourier.from_real(op, x, [-1] if op.Gather(lengths, 0).constant == 1 else [-2, -1])
