"""A sequence stays on one side. No operator copies one, so nothing would make its download wait."""

from collections import defaultdict

import onnx_ir as ir

from graphferry.runtime.cuda.graphs import subgraphs
from graphferry.runtime.cuda.placement.marks import is_on_host, keep_on_host


def keep_sequences_together(model: ir.Model) -> None:
    """Move to the host all nodes that handle a sequence, or an optional, which one there handles."""
    handled = {node: _sequences_of(node) for node in model.graph.all_nodes()}
    handlers = defaultdict(list)
    for node, sequences in handled.items():
        for sequence in sequences:
            handlers[sequence].append(node)
    pending = list(filter(is_on_host, handled))
    while pending:
        for sequence in handled[pending.pop()]:
            for node in handlers.pop(sequence, ()):
                keep_on_host(node)
                pending.append(node)


def _sequences_of(node: ir.Node) -> list[ir.Value]:
    carried = [value for inner in subgraphs(node) for value in (*inner.inputs, *inner.outputs)]
    values = (*node.inputs, *node.outputs, *carried)
    return [x for x in values if x and isinstance(x.type, ir.SequenceType | ir.OptionalType)]
