"""A frozen graph names no outputs. But freezing keeps only what they need, so they are its loose ends."""

from __future__ import annotations

from collections.abc import Mapping

from graphferry.exporter.tensorflow.reading.guards import kind
from graphferry.exporter.tensorflow.reading.nodes import Node, Tensor, ancestors
from graphferry.exporter.tensorflow.reading.state import VARIABLES
from graphferry.exporter.tensorflow.reading.writer import Writer
from graphferry.ir.operator import Role
from graphferry.ir.passes.loose_ends import from_inputs
from graphferry.ir.program import Program
from graphferry.ir.types import Kind
from graphferry.protos import tensorflow as messages

_BRANCHES = ("If", "StatelessIf", "Case", "StatelessCase")


def is_frozen(program: Program, nodes: Mapping[str, Node]) -> bool:
    has_variables = any(node.op in VARIABLES for node in nodes.values())
    return not has_variables and all(operator.role is Role.FORWARD for operator in program.main.operators)


def outputs(writer: Writer, graph: messages.GraphDef, nodes: Mapping[str, Node]) -> list[str]:
    """Return the results that depend on an input, of the graph's own nodes that no other waits for."""
    program = writer.program
    unread = {node.name for node in graph.node} - {need for node in nodes.values() for need in node.needs()}
    always_computed = {name for operator in program.main.operators for name in operator.outputs}
    ends = []
    for node in ancestors(nodes, nodes).values():
        if node.name not in unread or _only_steers(node):
            continue
        joins_branches = kind(node) in ("Merge", *_BRANCHES)
        names = writer.names(_results(node))
        ends += [name for name in names if joins_branches or name in always_computed]
    reached = from_inputs(program)
    return [name for name in ends if name in reached and program[name].kind is not Kind.OPAQUE]


def _only_steers(node: Node) -> bool:
    """`tf.cond` makes these whether or not its branches read them."""
    return kind(node) == "Switch" or (node.op == "Identity" and node.name.endswith("/pred_id"))


def _results(node: Node) -> list[Tensor]:
    """Most operators' further outputs are by-products. A call's are results like its first."""
    gives_several = node.op in ("IdentityN", "While", "StatelessWhile", *_BRANCHES)
    return node.outputs if gives_several else node.outputs[:1]
