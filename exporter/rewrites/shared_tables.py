"""Store a vocabulary once, however many nodes look things up in it.

A LabelEncoder holds its table in attributes, which nodes cannot share. A function that holds the node can be
called from anywhere, and a runtime inlines it as it loads the model.
"""

from __future__ import annotations

import hashlib
from collections import defaultdict

import onnx_ir
from onnx_ir import Node

from graphferry.ir.onnx.runtime import ML_DOMAIN
from graphferry.ir.onnx.schemas import IR_VERSION

TABLES_DOMAIN = "graphferry.tables"
_LEAST_SAVED = 1 << 16  # bytes


def share_tables(model: onnx_ir.Model) -> None:
    """
    Before:  LabelEncoder(a, table), LabelEncoder(b, table)
    After:   f(a), f(b), and a function f(x) that is LabelEncoder(x, table)
    """
    readers: dict[tuple[bytes, int], list[Node]] = defaultdict(list)
    for node in model.graph.all_nodes():
        if (node.domain, node.op_type) == (ML_DOMAIN, "LabelEncoder"):
            readers[_digest_and_size(node)].append(node)
    shared = [nodes for (_, size), nodes in readers.items() if size * (len(nodes) - 1) >= _LEAST_SAVED]
    for number, nodes in enumerate(shared):
        function = _as_function(nodes[0], f"table{number}", model.opset_imports[ML_DOMAIN])
        model.functions[function.identifier()] = function
        model.opset_imports[TABLES_DOMAIN] = 1
        model.ir_version = max(model.ir_version, IR_VERSION)  # for overloads
        for node in nodes:
            node.domain = function.domain
            node.overload = function.overload
            node.attributes.clear()


def _digest_and_size(node: Node) -> tuple[bytes, int]:
    protos = (onnx_ir.serde.serialize_attribute(given) for given in node.attributes.values())
    table = b"".join(proto.SerializeToString() for proto in protos)
    return hashlib.sha256(table).digest(), len(table)


def _as_function(encoder: Node, overload: str, version: int) -> onnx_ir.Function:
    keys = onnx_ir.Value(name="keys")
    values = onnx_ir.Value(name="values")
    body = Node(ML_DOMAIN, encoder.op_type, [keys], encoder.attributes.values(), outputs=[values])
    graph = onnx_ir.Graph([keys], [values], nodes=[body], opset_imports={ML_DOMAIN: version})
    return onnx_ir.Function(TABLES_DOMAIN, encoder.op_type, overload, graph=graph, attributes=())
