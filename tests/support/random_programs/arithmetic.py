"""Motifs of elementwise arithmetic, reductions and products. Each adds a few steps, and returns a value."""

import math

import numpy as np

from support.random_programs.builder import require

_COMPARISONS = ("lt", "le", "gt", "ge", "equal", "not_equal")


def _broadcasts(x, y):
    pairs = zip(reversed(x.sizes), reversed(y.sizes), strict=False)
    return all(a == b or 1 in (a, b) for ours, theirs in pairs for a, b in zip(ours, theirs, strict=True))


def along_one_axis(g, x, low=-1, high=1):
    """A weight that varies along one axis of x, usually that of the channels."""
    require(x.rank)
    axis = g.d.pick(1 if g.channels_first and x.rank == 4 else -1, g.axis(x)) % x.rank
    shape = [1] * g.d.pick(0, 0, axis, axis + g.chance(0.2)) + [x.shape[axis]] + [1] * (x.rank - axis - 1)
    return g.weight(shape, x.dtype, low, high)


def partner(g, x):
    """A tensor that broadcasts with x: an earlier result, a new input or a weight."""
    earlier = [y for y in g.pool if y is not x and y.dtype == x.dtype and _broadcasts(x, y)]
    if earlier and g.chance(0.6):
        return g.d.pick(*earlier)
    if x.rank and g.chance(0.5):
        return along_one_axis(g, x)
    sizes = [g.d.pick(pair, pair, pair, (1, 1)) for pair in x.sizes[g.d.pick(0, 0, g.d.int(0, x.rank)) :]]
    if g.has_unknown_sizes and sizes and g.chance(0.15):  # It broadcasts in one run only.
        sizes[0] = (sizes[0][0], 1)
    return g.input([(2, 2)] * g.chance(0.1) + sizes, x.dtype)


def either_order(g, operator, a, b):
    return g.apply(operator, *g.d.pick((a, b), (a, b), (b, a)))


def activation(g, x=None):
    x = x or g.choose()
    return g.d.pick(
        lambda: g.relu(x),
        lambda: g.relu(x),
        lambda: g.apply(g.d.pick("relu6", "sigmoid", "tanh"), x),
        lambda: g.apply(g.d.pick("elu", "softplus", "silu", "gelu", "erf", "sin", "exp"), x),
        lambda: g.leaky_relu(x, g.d.pick(0.1, 0.25, 1.5)),
        lambda: g.clip(g.relu(x) if g.d.flag() else x, g.d.pick(-1.0, 0.0, 0.5), g.d.pick(0.5, 6.0)),
    )()


def unary(g):
    x = g.choose("fi")
    if x.kind == "i":
        return g.apply(g.d.pick("neg", "abs", "identity"), x)
    if g.chance(0.35):
        return g.apply(g.d.pick("sqrt", "rsqrt", "log", "reciprocal"), g.abs(x) + g.scalar(0.5, x))
    return g.apply(g.d.pick("neg", "abs", "square", "floor", "ceil", "sign", "identity"), x)


def binary(g):
    x = g.choose("fi")
    operator = g.d.pick("add", "add", "sub", "mul", "mul", "maximum", "minimum", "squared_difference")
    return either_order(g, operator, x, x if g.chance(0.05) else partner(g, x))


def with_scalar(g, x=None):
    x = x or g.choose()
    number = g.scalar(g.d.pick(0, 1, 1, -1, 2, 0.5, 3, 0.1, -0.75), x)
    return either_order(g, g.d.pick("add", "sub", "mul", "mul", "truediv"), x, number)


def affine(g, x=None):
    x = x or g.choose()
    for _ in range(g.d.int(1, 3)):
        operator = g.d.pick("add", "sub", "mul", "mul", "truediv")
        if g.chance(0.3):
            x = with_scalar(g, x)
        else:
            x = either_order(
                g, operator, x, along_one_axis(g, x, 0.5 if operator == "truediv" else -1.5, 1.5)
            )
    return x


def division(g):
    x = g.choose()
    below = g.abs(partner(g, x)) + 0.5
    return g.d.pick(
        lambda: x / below,
        lambda: either_order(g, "mul", x, g.scalar(1, below) / below),
        lambda: either_order(g, "mul", x, g.reciprocal(below)),
        lambda: below ** g.scalar(g.d.pick(0.5, -0.5, -1, 1, 2, 3), x),
    )()


def integer_arithmetic(g):
    x = g.choose("i")
    if g.chance(0.3):
        return g.apply(g.d.pick("floordiv", "mod"), x, g.abs(partner(g, x)) + 1)
    operator = g.d.pick("add", "sub", "mul", "floordiv", "mod")
    return g.apply(operator, x, g.scalar(g.d.pick(1, 2, 2, 3, -1, -2), x))


def cast(g):
    x = g.choose("fib")
    for _ in range(g.d.pick(1, 1, 2, 3)):
        x = g.cast(x, g.d.pick("float32", "float32", "float32", "int32", "int64", "bool", "float64"))
    return x


def comparison(g, x=None):
    x = x or g.choose("fi")
    other = partner(g, x) if g.d.flag() else g.constant(np.array(g.d.pick(0, 0, 1, -1), x.dtype))
    return either_order(g, g.d.pick(*_COMPARISONS), x, other)


def logic(g):
    x = g.choose("b")
    if g.d.flag():
        return g.logical_not(x)
    return either_order(g, g.d.pick("logical_and", "logical_or"), x, partner(g, x))


def masking(g):
    x = g.choose("fi")
    mask = comparison(g, x) if g.chance(0.7) else g.choose("b", where=lambda y: _broadcasts(x, y))
    if g.chance(0.3):
        mask = g.logical_not(mask)
    if g.chance(0.25):
        return x * g.cast(mask, x.dtype)
    other = g.d.pick(lambda: partner(g, x), lambda: g.zeros_like(x), lambda: -x)()
    return g.where(mask, *g.d.pick((x, other), (other, x)))


def reduction(g):
    x = g.choose("fib")
    operators = {"f": "sum mean mean max min prod", "i": "sum max min", "b": "any all"}[x.kind]
    y = g.apply(g.d.pick(*operators.split()), x, g.axes(x), g.d.flag())
    if x.kind != "b" and y.rank == x.rank and g.d.flag():
        return either_order(g, g.d.pick("sub", "mul", "equal"), x, y)
    return y


def along_axis(g):
    x = g.choose("fi")
    if x.kind == "f" and g.d.flag():
        return g.apply(g.d.pick("softmax", "softmax", "log_softmax"), x, g.d.pick(-1, g.axis(x)))
    if x.rank and g.chance(0.2):
        return g.top_k(x, g.d.int(1, max(min(x.sizes[-1]), 1)))
    return g.apply(g.d.pick("argmax", "argmin", "cumsum"), x, g.axis(x))


def norm_by_hand(g):
    """A layer norm, an instance norm or an RMS norm, or something close to one."""
    x, d = g.choose(ranks=range(1, 7)), g.d
    axes = d.pick([-1], [-1], [x.rank - 1], [-2, -1], g.axes(x))
    keep = g.chance(0.95)
    mean = g.mean(x, axes, keep)
    centred = d.pick(lambda: x - mean, lambda: x - mean, lambda: x - mean, lambda: mean - x, lambda: x)()
    squares = d.pick(
        lambda: g.square(centred),
        lambda: centred * centred,
        lambda: centred ** g.scalar(d.pick(2, 2, 2, 4), x),
        lambda: g.squared_difference(x, mean),
    )()
    variance = g.mean(squares, axes if g.chance(0.9) else g.axes(x), keep)
    variance = either_order(g, "add", variance, g.scalar(d.pick(1e-5, 1e-3, 0.1), x))

    def as_tensorflow_does():
        scale = g.rsqrt(variance) * along_one_axis(g, x)
        return x * scale + (along_one_axis(g, x) - mean * scale)

    y = d.pick(
        lambda: centred / g.sqrt(variance),
        lambda: centred / g.sqrt(variance),
        lambda: either_order(g, "mul", centred, g.rsqrt(variance)),
        lambda: centred * variance**-0.5,
        as_tensorflow_does,
    )()
    for operator in ("mul", "add"):
        if g.chance(0.6):
            y = either_order(
                g, operator, y, along_one_axis(g, y) if d.flag() else g.weight(y.shape[-1:], y.dtype)
            )
    return y


def layer_norm(g):
    x = g.choose(ranks=range(2, 6))
    if g.d.flag():
        x = x + partner(g, x)
    gain, bias = (g.weight(x.shape[-1:], x.dtype) for _ in range(2))
    y = g.layer_norm(x, gain, bias, g.d.pick(1e-5, 1e-3))
    return affine(g, y) if g.d.flag() else y


def activation_by_hand(g):
    x, d = g.choose(), g.d
    if g.chance(0.3):
        x = x + along_one_axis(g, x)

    def about(number):
        return g.scalar(number if g.chance(0.9) else number * 1.1, x)

    def product(*factors):
        a, b, c = (factors[i] for i in d.random.permutation(3))
        return a * b * c

    def softmax():
        axis = g.axis(x)
        powers = g.exp(x - g.max(x, [axis], True))
        return powers / g.sum(powers, [d.pick(axis, axis, g.axis(x))], True)

    return d.pick(
        lambda: product(x, about(0.5), g.erf(x / about(math.sqrt(2))) + about(1)),
        lambda: product(
            x, about(0.5), about(1) + g.tanh(about(0.7978845608) * (x + about(0.044715) * x**3.0))
        ),
        lambda: product(x, about(1 / 6), g.relu6(x + about(3))),
        lambda: x * g.clip(x + about(3), 0.0, 6.0) / about(6),
        lambda: either_order(g, "mul", x, g.sigmoid(x * about(1.702) if d.flag() else x)),
        lambda: g.maximum(x, x * about(0.2)),
        softmax,
    )()


def dense(g):
    x = g.choose(ranks=range(2, 5))
    if g.chance(0.25):
        x = affine(g, x)
    inputs = x.shape[-1]
    require(inputs)
    outputs = g.d.pick(1, 3, 4, 8, inputs, inputs, 72)
    if g.d.flag():
        y = g.dense(x, g.weight([inputs, outputs], x.dtype, fan_in=inputs), g.weight([outputs], x.dtype))
    else:
        transposed = g.chance(0.3)
        weight = g.weight([outputs, inputs] if transposed else [inputs, outputs], x.dtype, fan_in=inputs)
        y = g.matmul(x, weight, False, transposed)
    return g.d.pick(lambda: y, lambda: affine(g, y), lambda: activation(g, y), lambda: y + partner(g, y))()


def _swapped(g, x):
    return g.transpose(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])


def product(g):
    """Two computed matrices, with transposes and scales on any side."""
    a, d = g.choose(ranks=range(2, 5)), g.d
    b = d.pick(lambda: a, lambda: partner(g, a), lambda: g.input(a.sizes[d.int(0, a.rank - 2) :], a.dtype))()
    require(b.rank >= 2)
    flags = d.pick([False, True], [True, False])
    operands = []
    for side, x in enumerate((a, b)):
        if g.chance(0.25):
            x = with_scalar(g, x)
        if g.chance(0.4):
            x, flags[side] = _swapped(g, x), not flags[side]
        operands.append(x)
    y = g.matmul(*operands, *flags)
    return d.pick(lambda: y, lambda: with_scalar(g, y), lambda: _swapped(g, y), lambda: y + partner(g, y))()


def einsum(g):
    x = g.choose(ranks=[3])
    equation, sizes = g.d.pick(
        ("bik,bjk->bij", x.sizes),
        ("bik,bik->bi", x.sizes),
        ("bik,kj->bji", [x.sizes[2], (3, 3)]),
        ("bik,khd->bihd", [x.sizes[2], (2, 2), (3, 3)]),
        ("bik,k->bi", x.sizes[2:]),
    )
    return g.einsum(equation, x, g.input(sizes, x.dtype))


def attention(g):
    x = g.choose(ranks=[3], where=lambda x: x.shape[2] and x.shape[2] % 2 == 0)
    batch, length, width = g.size_of(x, 0), g.size_of(x, 1), x.shape[2]

    def heads(order):
        y = g.matmul(x, g.weight([width, width], x.dtype, fan_in=width), False, False) if g.d.flag() else x
        return g.transpose(g.reshape(y, [batch, length, 2, width // 2]), order)

    scores = g.matmul(heads([0, 2, 1, 3]), heads([0, 2, 3, 1]), False, False) / g.scalar(math.sqrt(width), x)
    if g.d.flag():
        places = g.range(0, length, 1, g.index_dtype)
        mask = g.expand_dims(places, 1) >= places
        scores = g.where(mask, scores, g.constant(np.array(g.d.pick(-1e9, -np.inf), x.dtype)))
    mixed = g.matmul(g.softmax(scores, -1), heads([0, 2, 1, 3]), False, False)
    return g.reshape(g.transpose(mixed, [0, 2, 1, 3]), [batch, g.d.pick(length, -1), width])


MOTIFS = {
    activation: 3,
    unary: 2,
    binary: 5,
    with_scalar: 2,
    affine: 2,
    division: 1.5,
    integer_arithmetic: 4,
    cast: 3,
    comparison: 1.5,
    logic: 2,
    masking: 2.5,
    reduction: 4,
    along_axis: 2,
    norm_by_hand: 3,
    layer_norm: 1,
    activation_by_hand: 2,
    dense: 3,
    product: 3,
    einsum: 1,
    attention: 2,
}
