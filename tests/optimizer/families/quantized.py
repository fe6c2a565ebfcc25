"""Operators between QuantizeLinear and DequantizeLinear, and products of integers."""

import numpy as np

from optimizer.choices import clipped, pooled, resized, window

_TOO_LARGE_TO_FOLD = (64, 72)  # An export computes smaller weights at once.


def _grid(g, dtype=None):
    """Return a step and a zero point. No two steps are in a simple ratio, which would make ties common."""
    dtype = np.dtype(dtype or g.rarely(g.pick("uint8", "int8"), "uint16", "int16"))
    middle = 0 if dtype.kind == "i" else 128
    zero = g.pick(middle, middle, middle + 9, middle - 128, middle + 127)
    return np.float32(g.rarely(1, -1) * g.pick(0.0131, 0.0293, 0.0517, 0.2113)), np.asarray(zero, dtype)


def _rounded(g, x, grid):
    step, zero = grid
    operands = [g.constant(step), g.constant(zero)]
    if zero.dtype == "uint8" and g.chance(0.1):
        operands.pop()
    levels = g.QuantizeLinear(x, *operands, output_dtype=g.rarely(None, zero.dtype))
    return g.DequantizeLinear(levels, *g.rarely(operands, _grid(g, zero.dtype)))


def _result(g, x, grid):
    """Round a result that was computed. The integer kernels may round it to the neighbouring level."""
    g.step = max(abs(float(grid[0])), g.step)
    if g.chance(0.3):
        x = g.pick(g.Relu, lambda x: clipped(g, x))(x)
    step, zero = (g.constant(part) for part in grid)
    return g.DequantizeLinear(g.QuantizeLinear(x, step, zero), step, zero)


def _floats(g, shape):
    g.dtype = "float32"
    return g.input(shape)


def rounded_twice(g):
    """DoubleQDQPairsRemover, QDQFinalCleanupTransformer, QDQS8ToU8Transformer, EnsureUniqueDQForNodeUnit"""
    y = _floats(g, g.sizes(2))
    grid = _grid(g)
    for _ in range(g.between(1, 3)):
        y = _rounded(g, y, g.pick(grid, _grid(g, grid[1].dtype), _grid(g)))
    return y


def bounded_then_rounded(g):
    """ClipQuantRewrite, ReluQuantRewrite"""
    x = _floats(g, g.sizes(2)) * 4.0
    return _rounded(g, g.pick(g.Relu, lambda x: clipped(g, x))(x), _grid(g))


def _moved(g, x):
    return g.pick(
        lambda: g.Transpose(x, perm=g.shuffled(range(x.rank))),
        lambda: g.Reshape(x, g.shuffled(x.shape)),
        lambda: g.Squeeze(g.Unsqueeze(x, [0]), [0]),
        lambda: g.Slice(x, [1], [9], [-1]),
        lambda: g.Gather(x, [0, 0], axis=g.axis(x.rank)),
        lambda: g.MaxPool(x, **window(g, x.rank - 2, pooling=True)),
        lambda: g.several("Split", 2, x, axis=-1, num_outputs=2)[0],
        lambda: g.Pad(x, [0, 0, 1, 1] * 2, g.pick(None, np.float32(1))),
        lambda: g.Tile(x, [1, 2, 1, 1]),
        lambda: g.Expand(x, [2, 1, 1, 1]),
        lambda: g.apply(g.pick("ReduceMax", "ReduceMin"), x, [g.axis(x.rank)]),
        lambda: g.apply(g.pick("Abs", "Neg", "Relu"), x),
        lambda: g.several("TopK", 2, x, [1], largest=g.pick(0, 1))[0],
        lambda: g.Cast(g.pick(g.ArgMax, g.ArgMin)(x, axis=g.axis(x.rank)), to="float32"),
    )()


def moved_levels(g):
    """QDQPropagationTransformer, and QDQSelectorActionTransformer where it drops the conversions"""
    y = _floats(g, [g.pick(1, 2), 2, 4, 4])
    grid = _grid(g)
    if g.chance(0.8):
        y = _rounded(g, y, grid)
    for _ in range(g.between(1, 2)):
        y = _moved(g, y)
    return _rounded(g, y, g.usually(grid, _grid(g))) if g.chance(0.7) else y


def integer_kernel(g):
    """QDQSelectorActionTransformer, WhereDummyDq, NhwcTransformer"""
    grid = _grid(g)
    x = _rounded(g, _floats(g, [g.pick(1, 2), g.pick(1, 3), 4, g.pick(4, 5)]), grid)

    def partner(shape):
        other = _rounded(g, g.pick(g.input, g.weight)(shape), g.pick(grid, _grid(g, grid[1].dtype)))
        return g.usually(other, g.weight([]))

    y = g.pick(
        lambda: g.pick(g.Add, g.Mul)(x, partner(g.near(x.shape, x.shape))),
        lambda: g.Concat(x, partner(x.shape), axis=g.axis(4)),
        lambda: g.Where(g.input(g.near(x.shape, x.shape), "bool"), *g.shuffled([x, partner(x.shape)])),
        lambda: g.Softmax(x, axis=g.usually(g.axis(4), None)),
        lambda: g.pick(g.Sigmoid, g.LeakyRelu)(x),
        lambda: pooled(g, x),
        lambda: resized(g, x),
    )()
    return _result(g, y, g.pick(grid, _grid(g, grid[1].dtype), _grid(g)))


def _stored(g, shape, axis):
    """Return weights as a quantized model may hold them, and their steps."""
    dtype = g.usually("int8", "uint8")
    axis = g.rarely(axis, g.axis(len(shape)))
    each = g.pick([], [shape[axis]])
    step = np.asarray(g.numbers.uniform(0.003, 0.01, each) * g.rarely(1, 1e-9, 100), "float32")
    zero = np.full(each, 0 if dtype == "int8" else 128, dtype) + g.usually(0, g.array(each, dtype) % 5)
    zero = g.usually(np.asarray(zero), None)
    levels = g.pick(
        lambda: None,
        lambda: g.weight(shape, dtype),
        lambda: g.weight(shape, dtype),
        lambda: g.QuantizeLinear(g.weight(shape), step, zero, axis=axis),
    )()
    if levels is None:
        return g.weight(shape), np.float32(1)
    if g.chance(0.1):
        turned = g.DequantizeLinear(g.Transpose(levels), step, zero, axis=-1 - axis % len(shape))
        return g.Transpose(turned, perm=list(range(len(shape)))[::-1]), step
    return g.DequantizeLinear(levels, step, zero, axis=axis), step


def quantized_layer(g):
    """WeightBiasQuantization, QDQSelectorActionTransformer, MatMulNBitsFusion, NhwcTransformer"""
    op_type = g.pick("Conv", "Conv", "ConvTranspose", "Gemm", "Gemm", "MatMul", "MatMul")
    inner, count = g.usually((g.pick(2, 4, 32), g.pick(1, 2, 4)), _TOO_LARGE_TO_FOLD)
    if op_type.startswith("Conv"):
        attributes = window(g, 2)
        x = _floats(g, [g.pick(1, 2), inner, 5, 5])
        axis = int(op_type == "ConvTranspose")
        shape = [*([inner, count] if axis else [count, inner]), *attributes["kernel_shape"]]
    else:
        scales = {"alpha": g.usually(None, 0.5), "beta": g.usually(None, 2.0), "transB": g.pick(0, 1)}
        attributes = scales if op_type == "Gemm" else {}
        x = _floats(g, [*g.sizes(1 if attributes else g.between(0, 2)), inner])
        axis = 1 - attributes.get("transB", 0)
        shape = [inner, count] if axis else [count, inner]
    grid = _grid(g)
    if g.chance(0.85):
        x = _rounded(g, x, grid)
    elif g.chance(0.3):
        x = g.DequantizeLinear(
            g.input(x.shape, "uint8"), g.weight(x.shape[-1:], positive=True) * 0.01, axis=-1
        )
    weights, step = _stored(g, shape, axis)

    def stored_bias():
        levels = g.numbers.integers(-3000, 3000, [count]).astype("int32")
        return g.DequantizeLinear(levels, np.asarray(step * grid[0] * g.usually(1, 2), "float32"), axis=0)

    bias = g.pick(list, lambda: [g.weight([count])], lambda: [stored_bias()])()
    if op_type == "MatMul":
        y = sum(bias, start=x @ weights)
    else:
        y = g.apply(op_type, x, weights, *bias, **attributes)
    return _result(g, y, _grid(g, g.usually(grid[1].dtype, None))) if g.chance(0.75) else y


def blockwise_weights(g):
    """QDQSelectorActionTransformer where it makes a MatMulNBits, and MatMulNBitsFusion"""
    inner, count = g.pick((g.pick(32, 40), g.pick(1, 4)), _TOO_LARGE_TO_FOLD)
    block = g.pick(16, 32)
    steps = g.numbers.uniform(0.003, 0.01, [-(-inner // block), count]).astype("float32")
    levels = g.weight([inner, count], g.pick("int8", "uint8"))
    y = _floats(g, [*g.sizes(g.between(0, 2)), inner]) @ g.DequantizeLinear(
        levels, steps, axis=0, block_size=block
    )
    return y + g.weight(g.near([count], y.shape)) if g.chance(0.5) else y


def integer_product(g):
    """MatMulIntegerToFloatFusion, DynamicQuantizeMatMulFusion"""
    rows, inner, columns = (
        g.size(),
        g.between(1, 4),
        g.size(),
    )  # With no terms, the kernel leaves its sums unset.
    shape = [*g.sizes(g.usually(0, 1)), rows, inner]
    if g.chance(0.5):
        a, step, zero = g.several("DynamicQuantizeLinear", 3, _floats(g, shape))
    else:
        a = g.input(shape, g.usually("uint8", "int8"))
        step, zero = g.input(g.near([], [rows, columns]), "float32"), g.input([], a.dtype)
    dtype = g.pick("uint8", "int8")
    b = g.usually(g.weight, g.input)(g.rarely([inner, columns], [inner], [2, inner, columns]), dtype)
    zeros = g.usually([zero, g.weight(g.pick([], [columns]), dtype)], [zero], [])
    product = g.Cast(g.MatMulInteger(a, b, *zeros), to="float32")
    y = product * (step * g.weight(g.near(g.pick([], [columns]), product.shape), "float32"))
    return y + g.weight(g.near([columns], y.shape), "float32") if g.chance(0.5) else y
