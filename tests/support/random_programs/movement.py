"""Motifs that move elements about, and compute sizes and indices."""

import numpy as np

from support.random_programs import arithmetic
from support.random_programs.builder import require

_SOME_AXES = range(1, 6)


def _tensor(g):
    return g.choose(g.d.pick("fi", "fi", "fib"), _SOME_AXES)


def _index(g, x, axis):
    """A number near the size of an axis: written out, computed, fed, or such as a loop's counter."""
    size = min(x.sizes[axis])
    if g.chance(0.5 if g.depth else 0.1):
        return g.choose("i", [0], lambda y: y.dtype == g.index_dtype)
    return g.d.pick(
        lambda: g.d.int(-size - 1, size + 1),
        lambda: g.d.int(0, size),
        lambda: g.d.pick(1, -1),
        lambda: g.size(x, axis, g.index_dtype) - g.d.int(1, 2),
        lambda: g.size(x, axis, g.index_dtype) // 2,
        lambda: g.fed(np.array(g.d.int(-1, size), g.index_dtype) for _ in range(2)),
    )()


def transpose(g):
    x = g.choose("fi", range(2, 6))
    order = g.d.random.permutation(x.rank).tolist()
    y = g.transpose(x, order)
    if g.chance(0.4):
        return y
    for _ in range(g.d.int(0, 2)):
        between = (arithmetic.binary, arithmetic.activation, arithmetic.reduction, arithmetic.along_axis)
        y = g.d.pick(*between, arithmetic.masking, pad, slicing, join, split, gather, tile, unit_axis)(g)
    back = np.argsort(order) if y.rank == x.rank and g.chance(0.7) else g.d.random.permutation(y.rank)
    require(y.rank)
    return g.transpose(y, back.tolist())


def reshape(g):
    x, d = _tensor(g), g.d
    axis = d.int(0, x.rank - 1)
    sizes = [g.size_of(x, i) for i in range(x.rank)]
    before, size, after = sizes[:axis], sizes[axis], sizes[axis + 1 :]
    sizes = d.pick(
        lambda: [*before, size * after[0], *after[1:]] if after else [size, *before],
        lambda: [*before, *d.pick([2, size // 2], [size // 2, 2]), *after],
        lambda: [*before, -1],
        lambda: [-1, size, *after],
        lambda: [*before, 1, size, *after],
        lambda: [sizes[i] for i in d.random.permutation(x.rank)],
    )()
    if g.chance(0.4) and not any(isinstance(size, int) and size == -1 for size in sizes):
        sizes[d.int(0, len(sizes) - 1)] = -1
    return g.reshape(x, sizes)


def reshape_and_back(g):
    x = g.choose(ranks=range(2, 6))
    shape = g.shape(x, g.index_dtype)
    g.reshape(x, g.d.pick([-1, g.size_of(x, -1)], [g.size_of(x, 0), -1], [g.size_of(x, 0), 2, -1]))
    y = g.d.pick(arithmetic.dense, arithmetic.norm_by_hand, arithmetic.activation, arithmetic.affine)(g)
    if g.d.flag():
        shape = g.concat([shape[:-1], g.constant(np.array([-1], g.index_dtype))], 0)
    return g.reshape(y, shape)


def unit_axis(g):
    x = g.choose("fib", range(5))
    units = [axis for axis, size in enumerate(x.shape) if size == 1]
    if units and g.chance(0.7):
        return g.squeeze(x, g.d.pick(*units) - g.d.pick(0, x.rank))
    return g.expand_dims(x, g.d.int(-x.rank - 1, x.rank))


def slicing(g):
    x, d = _tensor(g), g.d
    items = [slice(None)] * x.rank
    for axis in g.axes(x)[:2]:
        start, stop = (_index(g, x, axis) if d.flag() else None for _ in range(2))
        items[axis] = slice(start, stop, d.pick(None, None, None, 2, -1, -2))
        if g.chance(0.2):
            items[axis] = _index(g, x, axis)
    return x[tuple(items)]


def gather(g):
    x, d = _tensor(g), g.d
    axis = g.axis(x) % x.rank
    size, least = g.size_of(x, axis), min(x.sizes[axis])
    require(least)
    indices = d.pick(
        lambda: g.range(d.int(0, 1), size, d.pick(1, 1, 2), g.index_dtype),
        lambda: g.range(size - 1, d.pick(-1, 0), d.pick(-1, -2), g.index_dtype),
        lambda: g.range(0, _index(g, x, axis), 1, g.index_dtype),
        lambda: g.constant(np.asarray(d.random.integers(least, size=d.pick((), 1, 3)), g.index_dtype)),
        lambda: g.abs(g.choose("i", [0, 1])) % least,
    )()
    return g.gather(x, indices, axis)


def best_elements(g):
    x = g.choose("fi", range(2, 6))
    return g.take_along(x, g.expand_dims(g.argmax(g.abs(x), -1), -1))


def write_row(g):
    x = g.choose("fi", range(2, 6))
    index, source = (g.abs(g.choose("i", [0])) % min(x.sizes[0]) if g.d.flag() else 0 for _ in range(2))
    y = g.with_row(x, index, arithmetic.with_scalar(g, x[(source,)]) if x.kind == "f" else -x[(source,)])
    return y - x if g.chance(0.3) else y


def from_weight(g):
    """Steps on constants alone, which the exporter works out."""
    x = g.choose("fi", _SOME_AXES)
    g.identity(g.weight([size or 1 for size in x.shape], x.dtype))
    for _ in range(g.d.int(1, 2)):
        y = g.d.pick(
            arithmetic.unary, arithmetic.with_scalar, arithmetic.reduction, reorder, slicing, transpose
        )(g)
    require(y.dtype == x.dtype)
    return arithmetic.either_order(g, g.d.pick("add", "mul", "sub"), x, y)


def lookup(g):
    ids = g.abs(g.choose("i", range(1, 4))) % 5
    if g.d.flag():
        return g.one_hot(ids, 5)
    return g.gather(g.weight([5, 4], "float32"), ids, 0)


def pad(g):
    x = g.choose("fi", _SOME_AXES)
    widths = [(0, 0)] * x.rank
    for axis in g.axes(x):
        widths[axis] = (g.d.int(0, 2), g.d.int(0, 2))
    return g.pad(x, widths, "constant", g.d.pick(0, 0, 1, -2))


def join(g):
    x = _tensor(g)
    alike = [y for y in g.pool if y.dtype == x.dtype and y.sizes == x.sizes]
    pieces = [x, *(g.d.pick(*alike) for _ in range(g.d.int(1, 2)))]
    if g.chance(0.3):
        return g.stack(pieces, g.d.int(-x.rank - 1, x.rank))
    axis = g.axis(x)
    if g.chance(0.3):
        sizes = x.sizes
        sizes[axis] = (2, 2)
        pieces.insert(g.d.int(0, 2), g.input(sizes, x.dtype))
    return g.concat(pieces, axis)


def split(g):
    x = g.choose("fi", _SOME_AXES)
    axis = g.axis(x)
    if x.shape[axis] in (2, 3) and g.d.flag():
        pieces = g.unstack(x, x.shape[axis], axis)
    elif g.chance(0.3) and x.shape[axis] in (2, 3, 4):
        pieces = [g.gather(x, g.constant(np.array(i, "int64")), axis % x.rank) for i in range(x.shape[axis])]
    else:
        pieces = g.split(x, g.d.pick(2, 2, 3), axis)
    return g.d.pick(
        lambda: pieces[-1],
        lambda: pieces[0] * pieces[-1],
        lambda: g.concat(pieces[:: g.d.pick(1, -1)], g.axis(pieces[0])),
    )()


def tile(g):
    x = _tensor(g)
    if g.d.flag():
        return g.tile(x, [g.d.pick(1, 1, 2) for _ in range(x.rank)])
    other = g.choose("fib", _SOME_AXES)
    sizes = [g.size_of(other, 0) if size == 1 else g.size_of(x, axis) for axis, size in enumerate(x.shape)]
    return g.broadcast_to(x, [g.d.pick(1, 2)] * g.d.flag() + sizes)


def reorder(g):
    x = g.choose("fi", _SOME_AXES)
    if x.rank > 1 and g.chance(0.3):
        return g.tril(x)
    return g.flip(x, g.axis(x)) if g.d.flag() else g.roll(x, g.d.int(-3, 3), g.axis(x))


def from_sizes(g):
    """Sizes as numbers: a mean by hand, positions, or a tensor of the same shape."""
    x = g.choose("fi", _SOME_AXES)
    axis = g.axis(x)
    size = g.size(x, axis, g.index_dtype)

    def scaled_size():
        scaled = g.cast(size, "float32") * g.d.pick(0.5, 1.5, 0.75)
        rounded = g.apply(g.d.pick("floor", "ceil", "identity"), scaled)
        return g.range(0, g.cast(rounded, g.index_dtype), 1, g.index_dtype)

    return g.d.pick(
        lambda: g.cast(g.sum(x, [axis], g.d.flag()), "float32") / g.cast(size, "float32"),
        lambda: x + g.cast(g.range(0, g.size_of(x, -1), 1, g.index_dtype), x.dtype),
        lambda: x * g.fill([g.size_of(x, i) for i in range(x.rank)], g.d.pick(1, 2), x.dtype),
        lambda: g.ones_like(x) - x,
        lambda: g.shape(x, g.index_dtype),
        lambda: (size + g.d.int(-3, 3)) // 2,
        scaled_size,
    )()


def select_rows(g):
    """A size that depends on the values."""
    x = g.choose("fi", _SOME_AXES)
    return g.select(x, x[(slice(None), *[0] * (x.rank - 1))] > g.d.pick(0, -1))


MOTIFS = {
    transpose: 6,
    reshape: 7,
    reshape_and_back: 3,
    unit_axis: 3,
    slicing: 7,
    gather: 4,
    best_elements: 0.5,
    write_row: 2,
    from_weight: 2,
    lookup: 1.5,
    pad: 2,
    join: 3,
    split: 3,
    tile: 2,
    reorder: 1.5,
    from_sizes: 3,
    select_rows: 1,
}
