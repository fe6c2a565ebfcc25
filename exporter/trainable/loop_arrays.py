"""Paddle's recurrent loops read their state from tensor arrays, which gradients cannot pass."""

from __future__ import annotations

from onnx_ir import Graph, Node, Value

from graphferry.exporter.rewrites.editor import Editor
from graphferry.exporter.rewrites.matching import attribute, made_by, operands, past_copies, scalar_of
from graphferry.ir.onnx.emit.value import set_type, type_of
from graphferry.ir.onnx.traits import RESHAPES


def carry_last_elements(op: Editor) -> None:
    """
    Before:  h = states[i]; states[i + 1] = cell(h)
    After:   h = last; last = cell(h); states.append(last)
    Needs:   a loop in which `i` counts the steps, and an array that starts with `i + 1` elements
    """
    for loop in op.nodes_of(["Loop"]):
        if loop.graph is not None and len(loop.outputs) == len(loop.inputs) - 2:  # It stacks no rows.
            for position in range(2, len(loop.inputs)):
                _simplify(op, loop, position)


def _simplify(op: Editor, loop: Node, position: int) -> None:
    body: Graph = attribute(loop, "body")
    array, items = body.inputs[position], _first_items(loop.inputs[position])
    write = made_by(past_copies(body.outputs[position - 1]), "If")
    if items is None or write is None or (written := _written_by(write, array)) is None:
        return
    item, index = written
    if _at_first_step(loop, index) != len(items):
        return
    op.rewrite(lambda op, _: op.SequenceInsert(array, item), [write])

    reads = [node for node, _ in array.uses() if node.op_type == "SequenceAt"]
    reads = [node for node in reads if _at_first_step(loop, operands(node)[1]) == len(items) - 1]
    if not (items and reads):
        return
    state_type = type_of(items[-1]).merged(type_of(item))
    last = op.graph.parameter(state_type)
    body.inputs.append(last)
    body.outputs.append(item)
    loop.resize_inputs(len(loop.inputs) + 1)
    loop.replace_input_with(len(loop.inputs) - 1, items[-1])
    loop.resize_outputs(len(loop.outputs) + 1)
    set_type(loop.outputs[-1], state_type)
    op.rewrite(lambda op, _: op.Identity(last), reads)


def _first_items(array: Value | None) -> list[Value] | None:
    items: list[Value] = []
    while (node := made_by(array, "SequenceInsert")) and len(operands(node)) == 2:
        array, item = operands(node)
        items.insert(0, item)
    return items if made_by(array, "SequenceEmpty") else None


def _written_by(branch: Node, array: Value) -> tuple[Value, Value] | None:
    """Return the item and the index of a write, which replaces an element if it has one, and else appends."""
    erase = made_by(past_copies(attribute(branch, "then_branch").outputs[0]), "SequenceErase")
    insert = erase and made_by(erase.inputs[0], "SequenceInsert")
    check = made_by(branch.inputs[0], "Less")
    length = check and made_by(check.inputs[1], "SequenceLength")
    if not (insert and check and length) or len(branch.outputs) != 1 or len(operands(insert)) != 3:
        return None
    target, item, index = operands(insert)
    is_write = (
        target is array is length.inputs[0] and index is check.inputs[0] and item.graph is not insert.graph
    )
    return (item, index) if is_write else None


def _at_first_step(loop: Node, index: Value) -> float | None:
    """Return an index's first value, if it then grows by one in each step."""
    body: Graph = attribute(loop, "body")
    counter, offset = _before_adding(index)
    if counter not in body.inputs[2:]:
        return None
    position = body.inputs.index(counter)
    first = scalar_of(loop.inputs[position])
    counts = _before_adding(body.outputs[position - 1]) == (counter, 1)
    return first + offset if counts and first is not None else None


def _before_adding(value: Value) -> tuple[Value, float]:
    offset = 0.0
    while node := made_by(value, *RESHAPES, "Add", "Cast"):
        addend = scalar_of(node.inputs[1]) if node.op_type == "Add" else 0
        if addend is None or str(type_of(node.inputs[0]).dtype) not in ("int32", "int64"):
            break
        offset += addend
        value = operands(node)[0]
    return value, offset
