"""Turn the weights that a forward pass reads and then changes into inputs and outputs."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from graphferry.errors import GraphferryError
from graphferry.ir.operator import CORE, Block, Operator
from graphferry.ir.passes.demand import reloaded_weights, writes_at_loading
from graphferry.ir.passes.likely_outputs import ask_for_outputs
from graphferry.ir.passes.liveness import Liveness
from graphferry.ir.passes.prune import as_dense, bound_values, inference_form, input_values, output_variable
from graphferry.ir.program import Output, Program
from graphferry.ir.types import Kind, Type, as_dtype
from graphferry.ir.variable import Variable
from graphferry.runtime.state_mark import StateMark, StatePair

ADDED_NAME = re.compile(r"sequence_start|state_(in|out)_\d+")  # of the inputs and outputs for the state


def find_state(
    program: Program, outputs: Sequence[str] | None, inputs: Sequence[str] | None, bind: Mapping[str, Any]
) -> list[str]:
    """Return the weights through which one call's answer depends on the calls before it.

    The arguments are those of `prune`.
    """
    names = [output.name for output in program.outputs] if outputs is None else as_dense(program, outputs)
    if not names:
        raise GraphferryError(ask_for_outputs(program))
    fetched = [output_variable(program, name) for name in names]
    fed = [program.canonical_name(name) for name in as_dense(program, inputs or ())]
    bound = bound_values(program, bind)

    # Give each weight a new value where a call begins, to see which of those are read.
    probe = program.clone()
    supplied = {*fed, *bound, *reloaded_weights(program, fetched)}
    weights = [v for v in program.variables() if v.persistable and v.name not in supplied]
    before = {v.name: _declare(probe, f"{v.name}/before", v.type) for v in weights}
    copies = [Operator(CORE, "copy", (name,), (before[name],)) for name in before]
    loading, call = _loading_and_call(probe)
    probe.rewrite([*loading.operators, *copies, *call.operators])
    form = inference_form(probe, fetched, fed, bound)
    first_value = {op.outputs[0]: op.inputs[0] for op in form.block.operators if op.is_core("copy")}
    changed = {
        name: first_value[copy] for name, copy in before.items() if first_value[copy] != form.last_value[name]
    }

    given = {*input_values(probe, form, fed, bound), *changed.values()}
    wanted = [form.resolve(name) for name in fetched]
    state: list[str] = []
    while True:  # The next value of some state may need more state.
        live = Liveness(form.block, [*wanted, *(form.last_value[name] for name in state)], given)
        needed = [name for name, value in changed.items() if value in live]
        if needed == state:
            return state
        state = needed


def with_state_outside(program: Program, state: Collection[str]) -> tuple[Program, StateMark]:
    """Return a program that takes and gives these weights, and starts from their saved values when told to.

    y = Add(x, total)      ->    total = if(sequence_start) the saved total, else state_in_0
    total = copy(y)              y = Add(x, total)
                                 total = copy(y)
                                 state_out_0 = copy(total)

    The state is numbered, since frameworks name a retrained model's weights differently.
    """
    result = program.clone()
    start = _declare(result, "sequence_start", Type(as_dtype("bool"), (1,)), is_data=True)
    saved, pairs = {}, []
    for number, name in enumerate(state):
        weight = result[name]
        saved[name] = weight.copy_to(result, result.unique_name(f"{name}/saved")).name
        weight.type = _state_type(weight)
        incoming = _declare(result, f"state_in_{number}", weight.type, is_data=True)
        outgoing = _declare(result, f"state_out_{number}", weight.type)
        result.append(Operator(CORE, "copy", (name,), (outgoing,)))
        pairs.append(StatePair(incoming, outgoing, name))

    sides = Block((), results=tuple(saved.values())), Block((), results=tuple(pair.input for pair in pairs))
    choice = Operator(CORE, "if", (start,), tuple(state), blocks=sides)
    loading, call = _loading_and_call(result)
    result.rewrite([*loading.renamed(saved).operators, choice, *call.operators])
    result.outputs += tuple(Output(pair.output, pair.output) for pair in pairs)
    return result, StateMark(start, tuple(pairs))


def _state_type(weight: Variable) -> Type:
    if weight.kind not in (Kind.DENSE, Kind.STRING) or weight.type.dtype is None or weight.shape is None:
        raise GraphferryError(f"{weight.name!r} is {weight.type}, but state is a tensor of a known rank")
    free_axes = weight.meta.get("free_axes", ())
    sizes = [None if axis in free_axes else size for axis, size in enumerate(weight.shape)]
    return replace(weight.type.without_value(), shape=tuple(sizes))


def _declare(program: Program, name: str, value_type: Type, *, is_data: bool = False) -> str:
    variable = Variable(program, program.unique_name(name), value_type.without_value(), is_data=is_data)
    return program.add(variable).name


def _loading_and_call(program: Program) -> tuple[Block, Block]:
    """A TensorFlow program begins with its initializers, which run once and not in each call."""
    operators = program.main.operators
    loading = set(writes_at_loading(program))
    ends = [n for n, each in enumerate(operators, start=1) if not loading.isdisjoint(Block((each,)).walk())]
    position = max(ends, default=0)
    return Block(operators[:position]), Block(operators[position:])
