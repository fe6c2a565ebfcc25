"""The probes that need a value or a size from inside the model, as nodes on the host."""

import onnx_ir as ir

from graphferry.runtime.cuda import placement
from graphferry.runtime.cuda.checks.bounds import Bounds
from graphferry.runtime.cuda.checks.builder import Builder
from graphferry.runtime.cuda.checks.hoisting import is_cheap
from graphferry.runtime.cuda.checks.sizes import INDEX_TYPES
from graphferry.runtime.cuda.graphs import operand

_MOST_REPEATED = 64  # nodes


def insert(op: Builder, node: ir.Node, result: ir.Value, bounds: Bounds) -> None:
    """Put a probe before its operator, and make that wait for it."""
    assert node.graph is not None
    probe, op.nodes = op.nodes, []
    for x in dict.fromkeys(node.inputs):
        reads = [(added, i) for added in probe for i, read in enumerate(added.inputs) if read is x]
        reads = [(added, i) for added, i in reads if added.op_type != "Shape"]
        if x is not None and reads:
            on_host = _without_a_copy(op, node, x, bounds)
            for added, position in reads:
                added.replace_input_with(position, on_host)
    op.nodes += probe

    position = _position_to_delay(op, node)
    x = operand(node, position)
    delayed = op.after(result, x)
    delayed.type = x.type
    if x.shape is not None:
        delayed.shape = _not_quite_fixed(x.shape)
    added_values = {value for added in op.nodes for value in added.outputs}
    for added in op.nodes[:-1]:
        if added.op_type != "Shape" or added.inputs[0] in added_values:  # A tensor is measured where it is.
            placement.keep_on_host(added)
    node.graph.insert_before(node, op.nodes)
    node.replace_input_with(position, delayed)


def _position_to_delay(op: Builder, node: ir.Node) -> int:
    """Choose the indices, unless they are constant: those would be reshaped on the host, and copied."""
    variables = [(i, x) for i, x in enumerate(node.inputs) if x is not None and op.sizes.constant(x) is None]
    indices = [i for i, x in variables if x.dtype in INDEX_TYPES]
    return [*indices, *(i for i, _ in variables), 0][0]


def _not_quite_fixed(shape: ir.Shape) -> ir.Shape:
    """onnxruntime would merge a Reshape of a fixed shape with one before it, and so forget the wait."""
    sizes = [size if isinstance(size, int) else None for size in shape]
    return ir.Shape([None, *sizes[1:]] if sizes and None not in sizes else sizes)


def _without_a_copy(op: Builder, node: ir.Node, indices: ir.Value, bounds: Bounds) -> ir.Value:
    """Return indices that fail as these do, computed again from sizes alone if that is possible."""
    parts, safe = bounds.parts_of(indices), bounds.safe_columns(node)
    if not parts or len(parts) != len(safe):
        parts, safe = [indices], [False]
    sources = [
        None if is_safe else _made_of_sizes(op, x, node) for x, is_safe in zip(parts, safe, strict=True)
    ]
    if any(nodes is None and not is_safe for nodes, is_safe in zip(sources, safe, strict=True)):
        return indices
    columns = []
    for x, nodes in zip(parts, sources, strict=True):
        copies: dict[ir.Value, ir.Value] = {}
        for original in nodes or ():
            op.repeat(original, copies)
        columns.append(op("Expand", 0, op.shape(x)) if nodes is None else copies.get(x, x))
    return columns[0] if len(columns) == 1 else op("Concat", *columns, axis=-1)


def _made_of_sizes(op: Builder, x: ir.Value, reader: ir.Node) -> list[ir.Node] | None:
    """Return the nodes, in order, that compute `x` from sizes and constants. None if it takes more."""
    nodes: dict[ir.Node, None] = {}

    def visit(value: ir.Value | None, depth: int) -> bool:
        if value is None or value in op.sizes.held or op.sizes.constant(value) is not None:
            return True
        node = value.producer()
        if node is None or node.graph is not reader.graph or not is_cheap(node):
            return False
        if node in nodes or placement.writes_on_host(node):
            return True
        if len(nodes) + depth > _MOST_REPEATED or not all(visit(read, depth + 1) for read in node.inputs):
            return False
        nodes[node] = None
        return True

    return list(nodes) if visit(x, 0) else None
