"""Make a program of the live part of a single-assignment form."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from graphferry.errors import GraphferryError
from graphferry.ir.operator import Block
from graphferry.ir.passes.liveness import Liveness
from graphferry.ir.passes.single_assignment import SingleAssignment
from graphferry.ir.program import Output, Program


def extract(
    form: SingleAssignment,
    live: Liveness,
    inputs: Sequence[str],
    outputs: Sequence[Output],
    into: Program,
    spellings: Mapping[str, str] | None = None,
) -> Program:
    """Fill the blank program `into`. `inputs` and the variables of `outputs` are values of `form`.

    `spellings` has the names that the user gave to inputs.
    """
    renamed = _usual_names(form)
    renamed |= {value: name for value, name in (spellings or {}).items() if name != form.origin[value].name}
    main = Block(tuple(live.sweep(form.block)))
    if renamed:
        main = main.renamed(renamed)
    for value in inputs:
        variable = form.origin[value].copy_to(into, renamed.get(value, value))
        if not variable.is_data:
            variable.type, variable.need_check_feed = variable.type.without_value(), True
        variable.is_data, variable.persistable, variable.weight = True, False, None

    written = {name for operator in main.walk() for name in operator.outputs}
    written.update(name for operator in main.walk() for block in operator.blocks for name in block.parameters)
    for value, origin in form.origin.items():
        name = renamed.get(value, value)
        if name in written:
            variable = origin.copy_to(into, name)
            variable.is_data = variable.need_check_feed = variable.persistable = False
            variable.weight = variable.block = None
        elif value in live and name not in into:
            if origin.weight is None:
                raise GraphferryError(
                    f"the weight {origin.name!r} is needed, but the model holds no value for it"
                )
            origin.copy_to(into)

    into.append(*main.operators)
    into.inputs = tuple(renamed.get(value, value) for value in inputs)
    into.outputs = tuple(Output(name, renamed.get(value, value)) for name, value in outputs)
    return into


def _usual_names(form: SingleAssignment) -> dict[str, str]:
    """The first write took each variable's name. Swap it with the write that users mean by that name."""
    renamed = {}
    for name, value in form.meaning.items():
        if value != name and not (form.origin[name].is_data or form.origin[name].persistable):
            renamed[value], renamed[name] = name, value
    return renamed
