"""Making a model fail on a GPU where it fails on the CPU, and in the same words.

Given an index out of range, a CPU kernel fails, while a CUDA kernel answers with zeros, or with another
element. Our own run-time checks are such indices. So unless its indices are sure to be in range, an
operator gets a probe (`probes`), which runs on the host in one of two places:

- before the model, if the inputs are enough to compute it (`hoisting`). The GPU's graph stays as it is;
- otherwise inside the graph, and the operator waits for it.
"""

import itertools

import onnx_ir as ir

from graphferry.runtime.cuda import placement
from graphferry.runtime.cuda.checks.bounds import Bounds
from graphferry.runtime.cuda.checks.builder import Builder
from graphferry.runtime.cuda.checks.hoisting import InputChecks
from graphferry.runtime.cuda.checks.probes import PROBES, first_opset
from graphferry.runtime.cuda.checks.sizes import Sizes

# Its kernel takes a negative token id, which a Gather counts from the end, as an offset into memory.
PASSES_OFF = ("EmbedLayerNormFusion",)


def add_checks(model: ir.Model) -> ir.Model | None:
    """Put probes into a model, and return those that run before it as a model of their own."""
    suspects = [node for node in model.graph.all_nodes() if _is_suspect(node)]
    if not suspects:
        return None
    sizes = Sizes(model)
    bounds = Bounds(model, sizes)
    numbers = itertools.count()
    before = InputChecks(model, sizes, numbers)
    inside = []
    for node in suspects:
        if bounds.is_safe(node):
            continue
        if model.opset_imports.get("", 1) < first_opset(node):
            placement.keep_on_host(node)
            continue
        op = Builder(sizes, numbers)
        result = PROBES[node.domain, node.op_type](op, node)
        if node.graph is model.graph and before.can_compute(op.nodes):
            before.add(result)
            op.discard()
        else:
            inside.append((node, op, result))
    for node, op, result in inside:  # only now, or these probes would stand in the way of the others
        _wait_for(op, node, result)
    return before.finish()


def _is_suspect(node: ir.Node) -> bool:
    if (node.domain, node.op_type) not in PROBES or placement.is_on_host(node):
        return False
    data, dtypes = node.inputs[0], [x.dtype for x in node.inputs if x is not None and x.dtype is not None]
    if node.op_type in ("Div", "Mod"):
        return any(dtype.is_integer() for dtype in dtypes)
    return data is not None and data.dtype != ir.DataType.STRING  # which stay on the host


def _wait_for(op: Builder, node: ir.Node, result: ir.Value) -> None:
    """Reshape an operand to its own shape plus the probe's 0. A Reshape takes that from the host."""
    position = _position_to_delay(op.sizes, node)
    operand = node.inputs[position]
    assert operand is not None and node.graph is not None
    zero = op("Cast", op("ReduceSum", op.floats(result), keepdims=0), to=ir.DataType.INT64)
    shape = op("Add", op("Shape", operand), zero)
    for added in op.nodes:
        measures_an_operand = added.op_type == "Shape" and added.inputs[0] in node.inputs
        if not measures_an_operand:  # which would have to be copied
            placement.keep_on_host(added)
    delayed = op("Reshape", operand, shape)
    delayed.type, delayed.shape = operand.type, op.sizes.fixed_shape(operand)
    node.graph.insert_before(node, op.nodes)
    node.replace_input_with(position, delayed)


def _position_to_delay(sizes: Sizes, node: ir.Node) -> int:
    """Pass over a constant, since onnxruntime would reshape a small one on the host, and then copy it."""
    variables = (i for i, x in enumerate(node.inputs) if x is not None and sizes.constant(x) is None)
    return next(variables, 0)
