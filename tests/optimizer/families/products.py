"""Matrix products, and what onnxruntime merges into them."""

import numpy as np

from optimizer.choices import activated, any_number_type, batch_normalized


def _factor_shapes(g):
    rows, inner, columns = g.sizes(3)
    batch = g.sizes(g.pick(0, 0, 1, 2))
    left = g.usually([*batch, rows, inner], [inner], [rows, inner])
    right = g.usually([inner, columns], [inner], [*batch, inner, columns], [*batch, inner, columns])
    return left, right


def _transposed_input(g, shape, dtype=None):
    """Return a Transpose whose result has this shape."""
    axes = list(range(len(shape)))
    last_two_swapped = axes[:-2] + axes[-2:][::-1]
    batch_first = [*axes[1:-1], 0, *axes[-1:]][: len(axes)]
    order = g.pick(last_two_swapped, last_two_swapped, axes, batch_first, [*axes[1:], 0], g.shuffled(axes))
    if g.chance(0.1):
        return g.Transpose(g.input(shape[::-1], dtype))
    return g.Transpose(g.input([shape[order.index(axis)] for axis in axes], dtype), perm=order)


def biased_product(g):
    """MatMulAddFusion, GemmActivationFusion, MatMulActivationFusion"""
    left, right = _factor_shapes(g)
    dtype = any_number_type(g)
    y = g.input(left, dtype) @ g.pick(g.weight, g.input)(right, dtype)
    if g.chance(0.8):
        y = y + g.pick(g.weight, g.input)(g.near(g.pick(y.shape[-1:], y.shape), y.shape), dtype)
    return activated(g, y) if y.dtype.kind == "f" and g.chance(0.5) else y


def scaled_product(g):
    """MatMulScaleFusion"""
    left, right = _factor_shapes(g)
    dtype = np.dtype(any_number_type(g))
    if dtype == "float32" and g.chance(0.3):
        magnitude = g.pick(1e20, 1e-25, 1e30)
        a, b = (g.fed(g.array(shape) * magnitude, dtype, sized=True) for shape in (left, right))
        undo = g.pick(lambda x: x / magnitude, lambda x: x * (1 / magnitude))
        return undo(a) @ g.pick(undo, lambda x: x)(b)

    def scaled(x):
        scale = g.number(g.pick(2, 3) if dtype.kind == "i" else g.pick(0.5, 0.1, 3.0, -2.0, 0.0), dtype)
        return g.pick(lambda: x, lambda: x * scale, lambda: x / g.number(4, dtype), lambda: scale * x)()

    first = g.usually(g.input, lambda shape, dtype: _transposed_input(g, shape, dtype))(left, dtype)
    y = scaled(scaled(first) @ scaled(g.input(right, dtype)))
    return activated(g, y) if dtype.kind == "f" and g.chance(0.3) else scaled(y)


def transposed_product(g):
    """MatmulTransposeFusion"""
    dtype = any_number_type(g)

    def factor(shape):
        return g.pick(
            lambda: g.input(shape, dtype),
            lambda: _transposed_input(g, shape, dtype),
            lambda: _transposed_input(g, shape, dtype),
            lambda: g.Cast(_transposed_input(g, shape, g.pick("float16", "float64", "int32")), to=dtype),
        )()

    left, right = _factor_shapes(g)
    y = factor(left) @ factor(right)
    return y + g.weight(y.shape[-1:], dtype) if g.chance(0.3) else y


def gemm(g):
    """GemmSumFusion, GemmTransposeFusion, GemmActivationFusion"""
    rows, inner, columns = g.sizes(3)
    flips = {"transA": g.pick(0, 1), "transB": g.pick(0, 1)}

    def factor(shape, is_flipped):
        shape = shape[::-1] if is_flipped else shape
        return g.pick(g.input, g.weight, lambda shape: _transposed_input(g, shape))(shape)

    a, b = factor([rows, inner], flips["transA"]), factor([inner, columns], flips["transB"])
    c = g.pick(lambda: None, lambda: g.weight([columns]), lambda: _transposed_input(g, [rows, columns]))()
    y = g.Gemm(
        a,
        b,
        *[c][: g.usually(c is not None, 1)],
        alpha=g.usually(None, 0.5),
        beta=g.usually(None, 2.0, 0.0),
        **flips,
    )
    for _ in range(g.between(1, 2)):
        y = g.pick(
            lambda y: g.Sum(y, g.input(g.near(y.shape, y.shape))),
            lambda y: g.Transpose(y, perm=g.usually(None, g.shuffled(range(y.rank)))),
            lambda y: activated(g, y),
        )(y)
    return y


def normalized_product(g):
    """MatMul_BatchNormalization_Fusion"""
    rows, inner, columns = g.size(), g.size(), g.pick(2, 3)
    rows = g.pick(rows, columns, 2 * columns)
    y = g.input([*g.sizes(g.usually(0, 1)), rows, inner]) @ g.weight([inner, columns])
    for _ in range(g.between(0, 2)):
        if g.chance(0.5):
            y = g.Transpose(y, perm=g.shuffled(range(y.rank)))
        else:
            y = g.Reshape(y, g.pick([-1, columns], [1, columns, -1], [-1, columns, 1], [1, -1, columns]))
    return batch_normalized(g, y)
