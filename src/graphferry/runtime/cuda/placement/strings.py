"""Strings are objects in the host's memory, yet the provider claims Size, Loop and others for them."""

import onnx_ir as ir

from graphferry.runtime.cuda.graphs import subgraphs
from graphferry.runtime.cuda.placement.marks import keep_on_host

_DECLARE_NEW_STRINGS = ("", "com.microsoft")  # In other domains, a result without a type may be anything.


def keep_strings_on_host(model: ir.Model) -> None:
    _visit(model.graph, set())


def _visit(graph: ir.Graph, suspects: set[ir.Value]) -> bool:
    """Return whether the graph handles strings. `suspects` are the values without a type that may be some."""

    def may_be_strings(value: ir.Value | None) -> bool:
        return value is not None and (value.dtype == ir.DataType.STRING or value in suspects)

    found = False
    for node in graph:
        has_strings = any(map(may_be_strings, node.inputs))
        for inner in subgraphs(node):
            if has_strings:
                suspects.update(value for value in inner.inputs if value.dtype is None)
            has_strings |= _visit(inner, suspects)
        if has_strings or node.domain not in _DECLARE_NEW_STRINGS:
            suspects.update(value for value in node.outputs if value.name and value.dtype is None)
        if has_strings or any(value.dtype == ir.DataType.STRING for value in node.outputs):
            keep_on_host(node)
            found = True
    return found
