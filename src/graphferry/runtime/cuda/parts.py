"""Cutting a model into smaller ones, which hand their results to each other."""

from collections.abc import Callable, Iterable, Iterator

import onnx_ir as ir

_T = ir.DataType
_NUMPY_TYPES = {_T.BOOL, _T.FLOAT16, _T.FLOAT, _T.DOUBLE}
_NUMPY_TYPES |= {_T.INT8, _T.INT16, _T.INT32, _T.INT64, _T.UINT8, _T.UINT16, _T.UINT32, _T.UINT64}


def is_numeric(value: ir.Value) -> bool:
    return isinstance(value.type, ir.TensorType) and value.dtype in _NUMPY_TYPES


def operands(node: ir.Node) -> Iterator[ir.Value]:
    """Yield a node's inputs, and the values of its graph that its subgraphs read."""
    for inner in ir.traversal.RecursiveGraphIterator([node]):  # type: ignore[arg-type]
        yield from (x for x in inner.inputs if x is not None and x.graph is node.graph)


def closure(
    own: Iterable[ir.Node], outputs: Iterable[ir.Value], is_handed_over: Callable[[ir.Value], bool]
) -> tuple[set[ir.Node], list[ir.Value]]:
    """Return a part's nodes with those that it must repeat, and the values that it takes."""
    nodes = set(own := list(own))
    pending = [*outputs, *(x for node in own for x in operands(node))]
    taken: dict[ir.Value, None] = {}
    while pending:
        value = pending.pop()
        producer = value.producer()
        if producer in nodes:
            continue
        if producer is None or is_handed_over(value):
            taken[value] = None
        else:
            nodes.add(producer)
            pending += operands(producer)
    return nodes, list(taken)


def extracted(
    model: ir.Model, nodes: set[ir.Node], taken: list[ir.Value], outputs: Iterable[ir.Value]
) -> ir.Model:
    graph = model.graph
    inputs = [x for x in taken if x.is_graph_input() or not x.is_initializer()]
    part = ir.GraphView(
        inputs,
        list(outputs),
        nodes=[node for node in graph if node in nodes],
        initializers=[x for x in taken if x.is_initializer()],
        opset_imports=graph.opset_imports,
        name=graph.name,
    ).clone()
    for original, value in zip(inputs, part.inputs, strict=True):
        # onnxruntime holds inputs to their shapes, and files declare wrong ones for inner values.
        if not original.is_graph_input() and value.shape is not None:
            value.shape = ir.Shape([None] * value.shape.rank())
    return ir.Model(part, ir_version=model.ir_version, functions=list(model.functions.values()))
