"""Make a program of the live part of a single-assignment form."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from graphferry.errors import GraphferryError
from graphferry.ir.operator import Block
from graphferry.ir.passes.liveness import Liveness
from graphferry.ir.passes.single_assignment import SingleAssignment
from graphferry.ir.program import Output, Program
from graphferry.ir.variable import Variable


def extract(
    form: SingleAssignment,
    live: Liveness,
    inputs: Sequence[str],
    outputs: Sequence[Output],
    into: Program,
    spellings: Mapping[str, str] | None = None,
) -> Program:
    """Fill the blank program `into` with the live operators, and declare a variable for each of their values.

    `inputs` and the variables of `outputs` are values of `form`. `spellings` has the names that the user
    gave to inputs.
    """
    renamed = _usual_names(form)
    for value, spelling in (spellings or {}).items():
        if spelling != form.variable_of[value].name:
            renamed[value] = spelling
    main = Block(tuple(live.sweep(form.block)))
    if renamed:
        main = main.renamed(renamed)

    for value in inputs:
        _declare_input(into, renamed.get(value, value), form.variable_of[value])
    computed = _computed_in(main)
    for value, original in form.variable_of.items():
        name = renamed.get(value, value)
        if name in computed:
            _declare_computed(into, name, original)
        elif value in live and name not in into:
            _declare_weight(into, original)

    into.append(*main.operators)
    into.inputs = tuple(renamed.get(value, value) for value in inputs)
    into.outputs = tuple(Output(name, renamed.get(value, value)) for name, value in outputs)
    return into


def _usual_names(form: SingleAssignment) -> dict[str, str]:
    """The first write took each variable's name. Swap it with the write that users mean by that name.

    h   = Relu(x)   ->   h_1 = Relu(x)
    h_1 = Neg(h)         h   = Neg(h_1)
    """
    renamed = {}
    for name, value in form.value_meant_by.items():
        variable = form.variable_of[name]
        if value != name and not (variable.is_data or variable.persistable):
            renamed[value] = name
            renamed[name] = value
    return renamed


def _computed_in(main: Block) -> set[str]:
    computed: set[str] = set()
    for operator in main.walk():
        computed.update(operator.outputs)
        for block in operator.blocks:
            computed.update(block.parameters)
    return computed


def _declare_input(program: Program, name: str, original: Variable) -> None:
    variable = original.copy_to(program, name)
    if not variable.is_data:  # The program is cut here, so the caller may feed any value.
        variable.type = variable.type.without_value()
        variable.need_check_feed = True
    variable.is_data = True
    variable.persistable = False
    variable.weight = None


def _declare_computed(program: Program, name: str, original: Variable) -> None:
    """What is written to an input or a weight is an ordinary value too."""
    variable = original.copy_to(program, name)
    variable.is_data = False
    variable.need_check_feed = False
    variable.persistable = False
    variable.weight = None
    variable.block = None
    variable.meta.pop("default", None)


def _declare_weight(program: Program, original: Variable) -> None:
    if original.weight is None:
        raise GraphferryError(f"the weight {original.name!r} is needed, but the model holds no value for it")
    original.copy_to(program)
