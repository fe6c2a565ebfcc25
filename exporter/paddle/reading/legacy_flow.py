"""Legacy control flow and tensor arrays, in terms that pruning and lowering understand."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from graphferry.exporter.paddle.reading.operators import (
    Writer,
    in_slot,
    legacy_operator,
    out_slot,
    with_input,
)
from graphferry.ir.onnx.schemas import element_type
from graphferry.ir.operator import CORE, Block, Operator
from graphferry.ir.program import Program
from graphferry.ir.types import Kind

# What `to_static` puts in a Python variable that is not bound yet, whatever its later dtype and shape.
_UNBOUND = (1.77113e27, 1.77113e279)

Scope = ChainMap[str, str]  # a name in the file -> the variable that it means in one block


def new_arrays(program: Program, declared: Iterable[str]) -> list[Operator]:
    """An array is empty from the start of the block that declares it."""
    arrays = (program[name] for name in declared if program[name].kind is Kind.TENSOR_ARRAY)
    return [legacy_operator("create_array", {}, {"Out": [v.name]}, dtype=str(v.type.dtype)) for v in arrays]


def structured(operator: Operator, program: Program, inner_scopes: Sequence[Scope]) -> Writer:
    """Return what takes the operator's place, which is nothing for an ordinary one."""
    writer = Writer(program, operator)
    if operator.type == "recurrent" and len(inner_scopes) == 1:
        _static_rnn(writer, operator, inner_scopes[0])
    elif operator.type in _REWRITES:
        _REWRITES[operator.type](writer, operator)
    return writer


def _loop(writer: Writer, operator: Operator) -> None:
    """A block runs over the outer variables; the slots that list those add nothing."""
    condition = in_slot(operator, "Condition")
    if len(operator.blocks) == len(condition) == 1:
        writer.core("while", condition, (), replace(operator.blocks[0], results=condition))


def _branch(writer: Writer, operator: Operator) -> None:
    conditions = in_slot(operator, "Cond")
    if len(operator.blocks) != 1 or not conditions:
        return
    if not operator.attributes.get("is_scalar_condition"):  # It runs unless some input is empty.
        sizes = (writer.onnx("Size", name) for name in in_slot(operator, "Input") or conditions)
        conditions = (writer.onnx("Min", *sizes),)
    writer.core("if", conditions[:1], (), operator.blocks[0], Block())


def _select_input(writer: Writer, operator: Operator) -> None:
    """A branch, because the choices that did not run are not set."""
    choices, mask = in_slot(operator, "X"), in_slot(operator, "Mask")
    if not choices or len(mask) != 1 or len(operator.outputs) != 1:
        return
    chosen, *others = choices
    for number, choice in enumerate(others, 1):
        is_chosen = mask[0] if len(choices) == 2 else writer.equals(mask[0], number)
        sides = Block(results=(choice,)), Block(results=(chosen,))
        chosen = writer.variable(writer.program[choice].type)
        writer.core("if", (is_chosen,), (chosen,), *sides)
    writer.core("copy", (chosen,), operator.outputs)


def _select_output(writer: Writer, operator: Operator) -> None:
    x, mask = in_slot(operator, "X"), in_slot(operator, "Mask")
    for number, output in enumerate(operator.outputs if len(x) == len(mask) == 1 else ()):
        write = Block((Operator(CORE, "copy", x, (output,)),))
        writer.core("if", (writer.equals(mask[0], number),), (), write, Block())


def _forward_block(writer: Writer, operator: Operator) -> None:
    if operator.blocks:
        writer.core("call", (), (), operator.blocks[0])


def _assign(writer: Writer, operator: Operator) -> None:
    if len(operator.inputs) == len(operator.outputs) == 1:
        writer.core("copy", operator.inputs, operator.outputs)


def _unbound(writer: Writer, operator: Operator) -> None:
    attributes = operator.attributes
    listed = attributes.get("fp32_values") or attributes.get("fp64_values") or attributes.get("values")
    values = listed if isinstance(listed, list) else [attributes.get("value")]
    number = values[0] if len(values) == 1 and isinstance(values[0], float) else 0.0
    is_marked = any(math.isclose(number, mark, rel_tol=1e-7) for mark in _UNBOUND)
    # The result of `x[i] = y` inside a block is declared outside it, by filling it with a single 0.
    is_reserved = attributes.get("shape") == [] and all(n.startswith("set_value_") for n in operator.outputs)
    if is_marked or is_reserved:
        writer.core("undefined", (), operator.outputs)


def _write_to_array(writer: Writer, operator: Operator) -> None:
    writer.add(with_input(operator, "Array", operator.outputs))


def _slice(writer: Writer, operator: Operator) -> None:
    def is_array(names: Sequence[str]) -> bool:
        return any(name and writer.program[name].kind is Kind.TENSOR_ARRAY for name in names)

    if is_array(in_slot(operator, "Input")):
        writer.add(
            replace(operator, type="slice_array" if is_array(operator.outputs) else "slice_array_dense")
        )


def _static_rnn(writer: Writer, operator: Operator, inner: Scope) -> None:
    """Inside the block, the name of an input or an output means one step of it."""
    spelling = {variable: name for scope in inner.maps for name, variable in scope.items()}
    inputs, outputs = in_slot(operator, "inputs"), out_slot(operator, "outputs")
    first = in_slot(operator, "initial_states")
    before, after = (operator.attributes.get(key, ()) for key in ("ex_states", "states"))
    names = [*(spelling.get(variable) for variable in (*inputs, *outputs)), *before, *after]
    if (
        not inputs
        or len(before) != len(after)
        or len(after) != len(first)
        or any(n not in inner for n in names)
    ):
        return
    zero, one = writer.constant(0), writer.constant(1)
    steps = writer.onnx("Gather", writer.onnx("Shape", inputs[0]), zero)
    empty = [writer.onnx("SequenceEmpty", dtype=element_type(writer.program[name].dtype)) for name in outputs]

    body = Writer(writer.program, operator)
    count, arrays = body.variable(), [body.variable() for _ in outputs]
    done = body.onnx("Add", count, one)
    is_reversed = operator.attributes.get("reverse")
    time = body.onnx("Sub", steps, done) if is_reversed else count
    for name in inputs:
        body.core("copy", (body.onnx("Gather", name, time),), (inner[spelling[name]],))
    body.operators += operator.blocks[0].operators
    longer = [
        body.onnx("SequenceInsert", array, inner[spelling[name]], zero if is_reversed else count)
        for array, name in zip(arrays, outputs, strict=True)
    ]
    results = body.onnx("Less", done, steps), done, *longer, *(inner[name] for name in after)
    parameters = count, *arrays, *(inner[name] for name in before)
    block = Block(tuple(body.operators), parameters, results, operator.blocks[0].local | body.variables)

    last = [writer.variable() for _ in parameters]
    writer.core("while", (writer.onnx("Less", zero, steps), zero, *empty, *first), last, block)
    for array, name in zip(last[1:], outputs, strict=False):
        writer.core("copy", (writer.onnx("ConcatFromSequence", array, axis=0, new_axis=1),), (name,))


_REWRITES: dict[str, Callable[[Writer, Operator], None]] = {
    "assign": _assign,
    "assign_value": _unbound,
    "conditional_block": _branch,
    "conditional_block_infer": _branch,
    "fill_constant": _unbound,
    "pylayer": _forward_block,
    "select_input": _select_input,
    "select_output": _select_output,
    "slice": _slice,
    "strided_slice": _slice,
    "while": _loop,
    "write_to_array": _write_to_array,
}
