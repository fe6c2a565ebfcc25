"""What a call to a signature does, besides computing its outputs."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from graphferry.exporter.formats.format import Call
from graphferry.exporter.tensorflow.reading.nodes import Node
from graphferry.ir.passes.demand import idle_writes
from graphferry.ir.passes.single_assignment import SingleAssignment
from graphferry.ir.program import Program

# An export leaves these out, so it could not refuse the shapes that they do.
_CHECKS = ("Assert", "EnsureShape")


def call_to(program: Program, nodes: Mapping[str, Node], random_states: Collection[str]) -> Call:
    """`nodes` are those that the outputs wait for. Each call draws `random_states` anew."""
    fetched = [output.variable for output in program.outputs]
    needed, used, written = set(fetched), set(fetched), set[str]()
    checks_shapes = any(node.op in _CHECKS for node in nodes.values())
    for operator in reversed(program.main.operators):
        writes = operator.writes()
        if any(name in needed and not program[name].persistable for name in writes):
            inner = [each for block in operator.blocks for each in block.walk()]
            checks_shapes |= any(each.type in _CHECKS for each in inner)
            needed.update(operator.reads(), *(each.meta.get("after", ()) for each in (operator, *inner)))
            used.update(operator.reads(), writes)
            written.update(writes)
    weights = {variable.name for variable in program.variables() if variable.persistable}
    weights -= set(random_states)
    changed = written & weights
    if changed:  # but perhaps only in a branch for training, whose condition is a constant
        idle = idle_writes(program, fetched, given=())
        changed &= SingleAssignment(program, inference=False, bound={}, idle=idle).changed_weights
    return Call(program, used & weights, changed, takes_other_shapes=not checks_shapes)
