"""Making a model fail on a GPU where it fails on the CPU, and in the same words.

Given an index out of range, a CPU kernel fails, while a CUDA kernel answers with zeros, or with another
element. Our own run-time checks are such indices. So unless its indices are sure to be in range
(`bounds`), an operator gets a probe (`probes`), which runs on the host in one of two places:

- before the model, if the inputs are enough to compute it (`hoisting`). The GPU's graph stays as it is;
- otherwise inside the graph (`inserting`), and the operator waits for it.
"""

import itertools
from collections.abc import Iterator

import onnx_ir as ir

from graphferry.runtime.cuda import graphs, placement
from graphferry.runtime.cuda.checks.bounds import Bounds
from graphferry.runtime.cuda.checks.builder import Builder
from graphferry.runtime.cuda.checks.hoisting import InputChecks
from graphferry.runtime.cuda.checks.inserting import insert
from graphferry.runtime.cuda.checks.probes import PROBES, first_opset
from graphferry.runtime.cuda.checks.sizes import Sizes

# A Gather counts a negative token id from the end. The fused kernel does not, and on CUDA it does not fail.
PASSES_OFF = ("EmbedLayerNormFusion",)


def add_checks(model: ir.Model) -> ir.Model | None:
    """Put probes into a model, and return those that run before it as a model of their own."""
    suspects = [node for node in _in_running_order(model.graph) if _is_suspect(node)]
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
            before.add(op.nodes)
            op.discard()
        else:
            inside.append((node, op, result))
    for node, op, result in inside:  # only now, or these probes would stand in the way of the others
        insert(op, node, result, bounds)
    return before.finish()


def _is_suspect(node: ir.Node) -> bool:
    if (node.domain, node.op_type) not in PROBES or placement.is_on_host(node):
        return False
    data, dtypes = node.inputs[0], [x.dtype for x in node.inputs if x is not None and x.dtype is not None]
    if node.op_type in ("Div", "Mod"):
        return any(dtype.is_integer() for dtype in dtypes)
    return data is not None and data.dtype != ir.DataType.STRING  # which stay on the host


def _in_running_order(graph: ir.Graph) -> Iterator[ir.Node]:
    """One bad index may fail several nodes. The CPU names the first, and goes depth first from the end."""
    numbers = {node: number for number, node in enumerate(graph)}
    inside = {node: [x for inner in graphs.subgraphs(node) for x in inner.all_nodes()] for node in graph}
    sources = {
        node: {source for x in (node, *inner) for source in x.predecessors() if source in numbers}
        for node, inner in inside.items()
    }
    read = set().union(*sources.values())
    pending, seen = [(node, False) for node in graph if node not in read], set()
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            yield from (node, *inside[node])
        elif node not in seen:
            seen.add(node)
            pending += [(node, True), *((x, False) for x in sorted(sources[node], key=numbers.__getitem__))]
