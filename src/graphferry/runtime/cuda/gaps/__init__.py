"""Where a kernel of the CUDA provider fails, or answers otherwise than the CPU's, or is missing.

Each reason ends with how we know: "seen" over a stand-in for CUDA, which runs all of a kernel's code on the
host, or "read" in the source, the manuals or the bug reports of onnxruntime and cuDNN.
"""

import onnx_ir as ir

from graphferry.runtime.cuda import placement
from graphferry.runtime.cuda.gaps import elementwise, layers, movement, ordering, reductions, substitutes
from graphferry.runtime.cuda.gaps.builder import Builder, Gap
from graphferry.runtime.cuda.gaps.host_only import is_host_only
from graphferry.runtime.cuda.gaps.uploads import pass_sizes_as_arguments

__all__ = ["has_substitute", "keep_misfits_on_host", "pass_sizes_as_arguments", "rewrite"]

# Each row sees the nodes that those before it have written.
_GAPS = (*substitutes.GAPS, *ordering.GAPS, *reductions.GAPS, *movement.GAPS, *layers.GAPS, *elementwise.GAPS)


def keep_misfits_on_host(model: ir.Model) -> None:
    for node in model.graph.all_nodes():
        if not node.domain and is_host_only(node):
            placement.keep_on_host(node)


def has_substitute(model: ir.Model, node: ir.Node) -> bool:
    """Whether `rewrite` lets the GPU do the work of a node that has no kernel there."""
    return any(gap.covers(node) and _opset(model) >= gap.since for gap in substitutes.GAPS)


def rewrite(model: ir.Model) -> None:
    """Mend the nodes that are placed on the GPU. One that cannot be mended goes to the host."""
    nodes = list(model.graph.all_nodes())
    for gap in _GAPS:
        for node in [node for node in nodes if node.graph is not None and gap.covers(node)]:
            if not placement.is_on_host(node):
                nodes += _mend(gap, node, _opset(model))


def _mend(gap: Gap, node: ir.Node, opset: int) -> list[ir.Node]:
    op = Builder(node, opset)
    results = gap.write(op, node) if opset >= gap.since else None
    if results is None:
        placement.keep_on_host(node)
    else:
        op.replace_with(results if isinstance(results, list) else [results])
    return op.nodes


def _opset(model: ir.Model) -> int:
    return model.opset_imports.get("", 1)
