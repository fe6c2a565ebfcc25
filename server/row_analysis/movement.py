"""Rules for operators that move elements, or make tensors from sizes."""

import itertools

from graphferry.server.row_analysis.facts import (
    ONE,
    ROWS,
    ZERO,
    Fact,
    Mark,
    NotBatchable,
    Shape,
    Size,
    broadcast,
    common,
    or_unknown,
    product,
    vector,
)
from graphferry.server.row_analysis.node import MAX_ELEMENTS, Node, rule

_INFERRED = Size(-1)
_TO_THE_END = 2**31 - 1


@rule("Identity")
def identity(node: Node) -> Fact:
    return node.moved()


@rule("Shape")
def shape_of(node: Node) -> Fact:
    x = node.moved()
    return vector(x.shape[node.integer("start", 0) : node.integer("end", x.rank)])


@rule("Size")
def size_of(node: Node) -> Fact:
    return Fact((), (product(node.moved().shape),))


@rule("ConstantOfShape")
def constant_of_shape(node: Node) -> Fact:
    return Fact(tuple(map(or_unknown, node.sizes(0))))


@rule("Range")
def count_up(node: Node) -> Fact:
    start, limit, step = (node.sizes(index) for index in range(3))
    if (start, limit, step) == ((ZERO,), (ROWS,), (ONE,)):
        return Fact((ROWS,), mark=Mark.ROW_NUMBERS)
    for index in range(3):
        node.shared(index)
    return Fact((Size.unknown(),))


@rule("Expand")
def expand(node: Node) -> Fact:
    return Fact(broadcast(node.data().shape, tuple(map(or_unknown, node.sizes(1)))))


@rule("Tile")
def tile(node: Node) -> Fact:
    pairs = list(zip(node.data().shape, map(or_unknown, node.sizes(1)), strict=True))
    if any(size.counts_rows and times != ONE for size, times in pairs):
        raise NotBatchable("repeats the rows")
    return Fact(tuple(size * times for size, times in pairs))


@rule("Reshape")
def reshape(node: Node) -> Fact:
    x, wanted = node.moved(), list(node.sizes(1))
    if x.row_axis is not None and wanted[x.row_axis : x.row_axis + 1] == [None]:  # a 0 would copy the rows
        raise NotBatchable("takes sizes that are only known when it runs")
    copies = not node.integer("allowzero", 0)
    shape = [
        x.shape[axis] if copies and size == ZERO else or_unknown(size) for axis, size in enumerate(wanted)
    ]
    if _INFERRED in shape:
        others = product(size for size in shape if size != _INFERRED)
        shape[shape.index(_INFERRED)] = or_unknown(product(x.shape).divided_by(others))
    return _reshaped(node, x, tuple(shape))


@rule("Flatten")
def flatten(node: Node) -> Fact:
    x, axis = node.moved(), node.integer("axis", 1)
    return _reshaped(node, x, (product(x.shape[:axis]), product(x.shape[axis:])))


@rule("Squeeze")
def squeeze(node: Node) -> Fact:
    x, axes = node.moved(), node.constants("axes", 1)
    if not axes:
        if any(size.number is None for size in x.shape):
            raise NotBatchable("drops whichever axes happen to have size 1")
        axes = [axis for axis, size in enumerate(x.shape) if size == ONE]
    gone = set(map(x.axis, axes))
    return _with_elements(node, x, tuple(size for axis, size in enumerate(x.shape) if axis not in gone))


@rule("Unsqueeze")
def unsqueeze(node: Node) -> Fact:
    x, axes = node.moved(), node.constants("axes", 1)
    shape = list(x.shape)
    for axis in sorted(axis % (x.rank + len(axes)) for axis in axes):
        shape.insert(axis, ONE)
    return _with_elements(node, x, tuple(shape))


def _reshaped(node: Node, x: Fact, shape: Shape) -> Fact:
    """Rows stay apart if what comes before their axis holds as many elements as it did."""
    result = _with_elements(node, x, shape)
    before, after = (None if t.row_axis is None else product(t.shape[: t.row_axis]) for t in (x, result))
    if before != after:
        raise NotBatchable("may move elements from one row to another")
    return result


def _with_elements(node: Node, x: Fact, shape: Shape) -> Fact:
    if x.elements is not None and shape in ((), (Size(len(x.elements)),)):
        return Fact(shape, x.elements)
    node.data()
    return Fact(shape)


@rule("Transpose")
def transpose(node: Node) -> Fact:
    x = node.data()
    return Fact(tuple(x.shape[axis] for axis in node.integers("perm", range(x.rank)[::-1])))


@rule("Concat")
def concat(node: Node) -> Fact:
    parts = [node.moved(index) for index in node.given()]
    are_short = all(part.rank == 1 and part.shape[0].number in range(MAX_ELEMENTS + 1) for part in parts)
    if are_short or any(part.holds_row_count for part in parts) or all(part.elements for part in parts):
        return vector(tuple(size for index in node.given() for size in node.sizes(index)))
    (axis,) = {part.axis(node.integer("axis", 0)) for part in parts}
    shape = [common(list(sizes)) for sizes in zip(*(part.shape for part in parts), strict=True)]
    lengths = [part.shape[axis] for part in parts]
    is_known = not any(length.symbols for length in lengths)
    shape[axis] = or_unknown(sum(length.factor for length in lengths) if is_known else None)
    return Fact(tuple(shape))


@rule("Split")
def split(node: Node) -> list[Fact]:
    x = node.moved()
    axis = x.axis(node.integer("axis", 0))
    even = x.shape[axis].divided_by(Size(node.output_count))
    lengths = [*map(or_unknown, node.numbers("split", 1) or ())] or [
        or_unknown(even) for _ in range(node.output_count)
    ]
    if x.elements is None or any(length.symbols for length in lengths):
        return [node.data().resized({axis: length}) for length in lengths]
    elements = iter(x.elements)
    return [Fact((length,), tuple(itertools.islice(elements, length.factor))) for length in lengths]


@rule("Slice")
def slice_(node: Node) -> Fact:
    x = node.moved()
    starts = node.numbers("starts", 1) or []
    ends = node.sizes(2) if node.has(2) else tuple(map(Size, node.integers("ends", ())))
    axes = node.constants("axes", 3) or range(len(starts))
    steps = node.numbers("steps", 4) or [1] * len(starts)
    for axis, start, limit, step in zip(axes, starts, ends, steps, strict=True):
        end = limit.number if limit else None
        if start == 0 and step == 1 and (limit == x.shape[axis] or (end or 0) >= _TO_THE_END):
            continue
        if limit and limit.counts_rows:
            raise NotBatchable("computes with the number of rows")
        axis = x.axis(axis)
        length = x.shape[axis].number
        if length is None or start is None or end is None or step is None or step < 1:
            node.data()
            x = x.resized({axis: Size.unknown()})
        else:
            shape = x.resized({axis: Size(len(range(length)[start:end:step]))}).shape
            x = Fact(shape, x.elements and x.elements[start:end:step])
    return x


@rule("Pad")
def pad(node: Node) -> Fact:
    x, pads = node.data(), node.numbers("pads", 1) or []
    axes = node.constants("axes", 3) or range(x.rank)
    sizes = {}
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        if (before, after) != (0, 0):
            length = x.shape[x.axis(axis)].number
            padded = None if length is None or before is None or after is None else before + length + after
            sizes[x.axis(axis)] = or_unknown(padded)
    return x.resized(sizes)
