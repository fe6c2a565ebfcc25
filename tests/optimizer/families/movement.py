"""Slices, reshapes and transposes."""

import math

import numpy as np

from optimizer.choices import activated, any_number_type, pooled, resized
from optimizer.sketch import END


def gather_by_range(g):
    """GatherToSliceFusion"""
    x = g.input([g.between(3, 5) for _ in range(g.between(1, 3))], any_number_type(g))
    axis = g.axis(x.rank)
    size = x.shape[axis]
    dtype = g.usually("int64", "int32")

    def bound(value):
        from_shape = lambda: g.Cast(g.Gather(g.Shape(x), axis), to=dtype) + (value - size)  # noqa: E731
        return g.pick(lambda: g.constant(value, dtype), lambda: g.fed(value, dtype), from_shape)()

    start = g.pick(0, 0, size - 1, g.between(-size, size - 1))
    limit = g.pick(size, -1, 0, g.between(-size, size))
    step = g.pick(1, 1, 2, -1, -2)
    return g.Gather(x, g.Range(bound(start), bound(limit), bound(step)), axis=axis)


def pieces(g):
    """GatherSliceToSplitFusion"""
    x = g.input(
        [g.between(2, 4) for _ in range(g.between(1, 3))], g.usually(g.dtype, "int64", "bool", "int8")
    )
    axis = g.axis(x.rank)
    size = x.shape[axis]
    results, start = [], 0
    while start < size:
        first = g.usually(start, start - size, 0)
        if g.chance(0.5):
            results.append(g.Gather(x, g.pick(first, [first]), axis=g.rarely(axis, 0)))
            start += 1
        else:
            start += g.between(1, 2)
            steps = g.usually([], [[1]], [[2]], [[-1]], [None])
            ends = [g.rarely(start, END, -1)]
            _note_backward_ends(g, ends, *steps)
            results.append(g.Slice(x, [first], ends, g.rarely([axis], None), *steps))
    return g.shuffled(results)


def space_to_depth(g):
    """SliceConcatToSpaceToDepthFusion"""
    x = g.input([g.size(), g.size(), g.usually(4, 2, 1, 5), g.usually(4, 2, 1, 6)], any_number_type(g))
    phases = g.pick(list, g.shuffled)([(0, 0), (0, 1), (1, 0), g.rarely((1, 1), (0, 0))])
    ends = g.usually([END, END], x.shape[2:], [4, 4], [-1, -1], [2**31 - 1] * 2)
    axes = g.usually([2, 3], [3, 2], [-2, -1], [1, 2])
    return g.Concat(
        *(g.Slice(x, list(phase), ends, axes, [2, 2]) for phase in phases), axis=g.usually(1, -3, 0)
    )


def computed_shape(g):
    """ReshapeFusion, of a shape that is put together from sizes"""
    x = g.input(g.sizes(g.between(2, 4)))
    sizes = g.usually(x.shape, g.shuffled(x.shape))
    if g.chance(0.5):
        sizes = [*sizes[:-2], math.prod(sizes[-2:])]

    def part(position, size):
        source = g.usually(lambda: x, lambda: g.input(sizes), lambda: g.input(g.shuffled(x.shape)))()
        ways = [lambda: g.constant([size]), lambda: g.Unsqueeze(g.fed(size), [0])]
        if size in source.shape:
            axis = position if source.shape[position : position + 1] == [size] else source.shape.index(size)
            ways += [
                lambda: g.Unsqueeze(g.Gather(g.Shape(source), g.usually(axis, axis - source.rank)), [0]),
                lambda: g.Unsqueeze(g.Gather(g.Shape(source), axis), [0]),
                lambda: g.Unsqueeze(g.Gather(g.Shape(source, start=axis), 0), [0]),
                lambda: g.Slice(g.Shape(source), [axis], [axis + 1]),
                lambda: g.Unsqueeze(g.Gather(g.Shape(source), axis) * 1, [0]),
            ]
        return g.pick(*ways)()

    parts = [part(position, size) for position, size in enumerate(sizes)]
    if g.chance(0.3):
        parts[g.axis(len(parts))] = g.constant([-1])
    return g.Reshape(x, g.Concat(*parts, axis=0), allowzero=g.usually(None, 1))


def _reshaped(g, x):
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    ways = [
        lambda: g.Reshape(x, g.shuffled(x.shape), allowzero=g.usually(None, 1)),
        lambda: g.Reshape(x, g.pick([-1], [0, -1], [1, -1], [-1, *x.shape[-1:]])),
        lambda: g.Unsqueeze(x, [g.axis(x.rank + 1)]),
        lambda: g.Flatten(x, axis=g.between(0, x.rank)),
    ]
    if ones:
        ways.append(lambda: g.Squeeze(x, g.usually([g.pick(*ones)], None)))
    return g.pick(*ways)()


def reshapes(g):
    """ReshapeFusion, of several in a row; UnsqueezeElimination"""
    y = g.usually(g.input, g.weight)(g.sizes(g.between(1, 3)), any_number_type(g))
    for _ in range(g.between(1, 3)):
        y = _reshaped(g, y)
    if g.chance(0.3):
        shape = g.Reshape(g.fed([[g.size()], [2]]), [2])
        return [y, g.Reshape(g.input([2, *g.feeds[list(g.feeds)[-1]].flat[:1]]), shape)]
    return y * g.input([1], y.dtype)


def _note_backward_ends(g, ends, steps=None):
    if any(step < 0 and end in (END, 2**31 - 1) for end, step in zip(ends, steps or (), strict=False)):
        g.follows_onnx = False


def _sliced(g, x):
    axes = g.shuffled(range(x.rank))[: g.between(1, 2)]
    starts = [g.usually(0, 1, -1, -9) for _ in axes]
    ends = [g.usually(END, -1, 2, 2**31 - 1, -END) for _ in axes]
    steps = g.pick(None, [g.pick(1, 1, 2, -1) for _ in axes])
    _note_backward_ends(g, ends, steps)
    return g.Slice(x, starts, ends, g.usually(axes, None, [axis - x.rank for axis in axes]), steps)


def idle_movement(g):
    """EliminateSlice, ExpandElimination, EliminateIdentity, EliminateDropout"""
    x = g.input(g.sizes(g.between(1, 3)))
    return g.pick(
        lambda: _sliced(g, x),
        lambda: g.Expand(x, [g.usually(size, 1, 0, 3) for size in g.near(x.shape, x.shape)] or [1]),
        lambda: [g.Identity(x), g.Identity(g.Identity(x))],
        lambda: g.several("Dropout", g.pick(1, 2), x, np.float32(g.pick(0, 0.5)), np.False_),
    )()


def _reduced(g, x):
    op_type = "Reduce" + g.pick("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp")
    axes = g.usually([g.axis(x.rank)], None, np.zeros(0, "int64"), g.shuffled(range(x.rank))[:2])
    return g.apply(op_type, x, axes, keepdims=g.pick(0, 1), noop_with_empty_axes=g.usually(None, 1))


def _padded(g, x):
    axes = g.usually(None, g.shuffled(range(x.rank))[: g.between(1, x.rank)])
    pads = [g.between(0, 1) for _ in 2 * (axes or x.shape)]
    return g.Pad(x, pads, *([None, axes] if axes else []), mode=g.usually(None, "edge"))


def _quantized(g, x):
    axis = g.axis(x.rank)
    shape, block = g.pick(([], None), ([x.shape[axis]], None), (x.shape, 1))
    scale, zero = g.weight(shape, positive=True), g.constant(np.zeros(shape, "int8"))
    levels = g.QuantizeLinear(x, scale, zero, axis=axis, block_size=block)
    return g.DequantizeLinear(levels, scale, zero, axis=axis, block_size=block)


def transposes(g):
    """TransposeOptimizer"""
    rank = g.pick(2, 3, 3, 4, 4)
    order = g.pick(g.shuffled(range(rank)), [0, rank - 1, *range(1, rank - 1)])

    def transposed(shape):
        return g.Transpose(g.input([shape[order.index(axis)] for axis in range(rank)]), perm=order)

    def partner(x):
        if x.rank == rank and g.chance(0.5):
            return transposed(x.shape)
        return g.pick(g.input, g.weight)(g.near(x.shape, x.shape))

    y = transposed(g.sizes(rank))
    others = []
    for _ in range(g.between(1, 2)):
        y, *more = _listed(
            g.pick(
                lambda y: g.apply(g.pick("Add", "Mul", "Sub", "Max", "Sum", "Mean", "PRelu"), y, partner(y)),
                lambda y: g.Where(g.Greater(y, partner(y)), y, partner(y)),
                lambda y: g.Concat(y, partner(y), axis=g.axis(y.rank)),
                lambda y: g.several("Split", 2, y, axis=g.axis(y.rank), num_outputs=2),
                lambda y: g.apply(
                    g.pick("Softmax", "LogSoftmax", "Hardmax"), y, axis=g.usually(g.axis(y.rank), None)
                ),
                lambda y: g.Cast(
                    g.ArgMax(
                        y, axis=g.axis(y.rank), keepdims=g.pick(0, 1), select_last_index=g.usually(None, 1)
                    ),
                    to=y.dtype,
                ),
                lambda y: [y, g.Shape(y, start=g.pick(None, 1, -1, 9), end=g.pick(None, -1, 2, 0))],
                lambda y: g.Tile(y, [g.between(1, 2) for _ in y.shape]),
                lambda y: g.Gather(y, g.pick(0, -1, [0], [[0, 0]]), axis=g.axis(y.rank)),
                lambda y: g.Expand(y, g.near(y.shape, y.shape) or [1]),
                *(lambda y, f=f: f(g, y) for f in (_sliced, _reduced, _padded, _reshaped, _quantized)),
                *(lambda y, f=f: f(g, y) for f in (activated, resized, pooled)),
            )(y)
        )
        others += more
    undone = np.argsort(order).tolist() if y.rank == rank else g.shuffled(range(y.rank))
    return [g.Transpose(y, perm=g.usually(undone, None)) if y.rank and g.chance(0.8) else y, *others]


def _listed(results):
    return results if isinstance(results, list) else [results]
