"""Rules for operators that read or write elements at indices."""

from graphferry.server.row_analysis.facts import Fact, NotBatchable, Shape, or_unknown
from graphferry.server.row_analysis.node import Node, rule


@rule("Gather")
def gather(node: Node) -> Fact:
    x, indices = node.moved(), node.data(1)
    axis = x.axis(node.integer("axis", 0))
    if x.elements and indices.elements and all(i and not i.symbols for i in indices.elements):
        return Fact(indices.shape, tuple(x.elements[index] for index in node.constants("indices", 1)))
    node.data()
    return Fact(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])


@rule("GatherElements")
def gather_elements(node: Node) -> Fact:
    x, indices = node.data(0), node.data(1)
    axis = x.axis(node.integer("axis", 0))
    _require_same_rows(_without(x.shape, axis), _without(indices.shape, axis))
    return Fact(indices.shape)


@rule("ScatterElements")
def scatter_elements(node: Node) -> Fact:
    x, indices, updates = node.data(0), node.data(1), node.data(2)
    x.axis(node.integer("axis", 0))
    _require_same_rows(x.shape, indices.shape)
    _require_same_rows(x.shape, updates.shape)
    if x.elements is None or not indices.elements:
        return Fact(x.shape)
    # Exports build pads so. The places that no index names keep their values.
    places = node.numbers("indices", 1) or ()
    written = (
        range(len(x.elements)) if None in places else [i % len(x.elements) for i in places if i is not None]
    )
    return Fact(x.shape, tuple(None if i in written else size for i, size in enumerate(x.elements)))


@rule("GatherND")
def gather_slices(node: Node) -> Fact:
    x, indices, first = node.data(0), node.data(1), node.integer("batch_dims", 0)
    depth = indices.shape[-1].number
    if depth is None or first < 0:
        raise NotBatchable("takes sizes that are only known when it runs")
    for axis in range(first, first + depth):
        x.axis(axis)
    # Where these differ, onnxruntime may still deal the indices out evenly.
    if x.shape[:first] != indices.shape[:first] and not (x.is_shared and indices.is_shared):
        raise NotBatchable("lines rows up with an axis that is not the rows'")
    return Fact(indices.shape[:-1] + x.shape[first + depth :])


@rule("OneHot")
def one_hot(node: Node) -> Fact:
    shape = list(node.data().shape)
    (depth,) = node.numbers("depth", 1) or [None]
    shape.insert(node.integer("axis", -1) % (len(shape) + 1), or_unknown(depth))
    return Fact(tuple(shape))


def _without(shape: Shape, axis: int) -> Shape:
    return shape[:axis] + shape[axis + 1 :]


def _require_same_rows(shape: Shape, other: Shape) -> None:
    """Indices may be shorter than what they index, so the run would not notice."""
    if any(a != b and (a.counts_rows or b.counts_rows) for a, b in zip(shape, other, strict=True)):
        raise NotBatchable("lines rows up with an axis that is not the rows'")
