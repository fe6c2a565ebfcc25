"""Casts, constants and repeated work."""

import numpy as np

from graphferry.ir.types import Type

_DTYPES = ("float16", "float32", "float64", "int8", "uint8", "int32", "int64", "bool")


def casts(g):
    """CastElimination, RemoveDuplicateCastTransformer, PreShapeNodeElimination"""
    # Every dtype holds these, as a cast that overflows has no defined result.
    y = g.fed(g.numbers.uniform(0, g.pick(2, 100), g.sizes(2)), g.pick(*_DTYPES), sized=True)
    results = []
    for _ in range(g.between(1, 4)):
        y = g.Cast(y, to=g.pick(*_DTYPES))
        if g.chance(0.2):
            results.append(g.Shape(g.usually(lambda y: y, g.Transpose)(y)))
    return [y, *results]


def twins(g):
    """ConstantSharing, CommonSubexpressionElimination"""
    x = g.input(g.sizes(2), positive=True)
    first, second = g.pick((0.0, -0.0), (2.0, 2.0), (1.0, 1 + 1e-9), (1e-50, 0.0), (np.inf, -np.inf))
    shape = g.pick([], [1], [1, 1, 1])

    def twin(value):
        filled = np.full(g.usually(shape, [], [1, 1]), value, x.dtype)
        return [
            lambda: g.Sign(x / g.constant(filled)),
            lambda: g.Min(x * g.constant(filled), 9.0),
            lambda: g.LeakyRelu(g.Neg(x), alpha=g.pick(0.5, 0.25)),
            lambda: g.Sign(x / g.ConstantOfShape(g.Shape(x), value=filled.reshape(1))),
            lambda: g.ReduceSum(x, [g.axis(2)], keepdims=g.pick(0, 1)),
            lambda: g.several("Split", 2, x, num_outputs=2)[g.pick(0, 1)],
            lambda: g.Clip(x, *g.shuffled([None, np.ones((), x.dtype)])),
        ]

    which = g.axis(len(twin(first)))
    return [twin(first)[which](), twin(second)[which]()]


def folded(g):
    """ConstantFolding"""
    x = g.input(g.sizes(g.between(1, 3)))
    known = g.pick(
        lambda: g.Shape(x, start=g.pick(None, 1, -1, 9, -9), end=g.pick(None, -1, 1, 0, 9)),
        lambda: g.Size(x),
        lambda: g.Shape(g.NonZero(g.Relu(x))),
        lambda: g.Shape(x + g.input(g.near(x.shape, x.shape))),
        lambda: g.Shape(g.Slice(x, [g.between(-3, 3)], [g.between(-6, 6)], [0], [g.pick(1, 2, -1)])),
        lambda: g.Shape(g.Range(0.0, g.constant(g.pick(0.3, 0.6, 1.0), "float32"), g.pick(0.1, 0.2, 0.3))),
        lambda: g.Floor(g.weight([3]) * 7.0 / g.weight([3], positive=True)),
        lambda: g.ReduceSum(g.weight(g.sizes(2)), [g.axis(2)]),
    )()
    return [g.Cast(known, to=x.dtype) + g.input([]), x]


def label_encoders(g):
    """LabelEncoderFusion"""
    kinds = {"int64s": [0, 1, 2, 3], "floats": [0.0, 1.0, 2.0, float("nan")], "strings": ["a", "b", "c", "d"]}
    dtypes = {"int64s": "int64", "floats": "float32", "strings": "object"}
    y = g.fed(g.numbers.integers(0, 5, [6]), sized=True)
    keys = "int64s"
    for values in [*(g.pick(*kinds) for _ in range(g.between(1, 2))), g.pick("int64s", "floats")]:
        table = {
            f"keys_{keys}": g.shuffled(kinds[keys])[:3],
            f"values_{values}": [g.pick(*kinds[values]) for _ in range(3)],
        }
        if g.chance(0.7):
            table[f"default_{values[:-1]}"] = g.pick(*kinds[values])
        y = g.unchecked("ai.onnx.ml:LabelEncoder", [y], Type(np.dtype(dtypes[values]), (6,)), **table)
        keys = values
    return y
